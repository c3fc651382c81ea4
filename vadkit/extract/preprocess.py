"""Resizing and normalising, on whichever device holds the frames."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from vadkit.data.features.recipe import Recipe

# Frames become float32 this many values at a time, so that 4K video needs no gigabytes.
_FLOATS_AT_ONCE = 1 << 23


class Preprocessor:
    def __init__(self, recipe: Recipe, device: str) -> None:
        self._size = recipe.resize
        mean, std = (torch.tensor(values, device=device).view(3, 1, 1) for values in (recipe.mean, recipe.std))
        self._scale, self._shift = 1 / (255 * std), mean / std

    def __call__(self, runs: Sequence[Tensor]) -> Tensor:
        """Map a clip, as runs of frames (n, h, w, 3) from 0 to 255 of one size each, to float (3, T, H, W)."""
        resized = [
            self._resize(frames.permute(0, 3, 1, 2).float())
            for run in runs
            for frames in run.split(max(1, _FLOATS_AT_ONCE // run[0].numel()))
        ]
        return torch.cat(resized).contiguous().mul_(self._scale).sub_(self._shift).transpose(0, 1)

    def _resize(self, frames: Tensor) -> Tensor:
        if frames.shape[2:] == self._size:  # a decoder has shrunk them
            return frames
        return interpolate(frames, self._size, mode="bilinear", antialias=True)
