"""From the frames that a backbone samples to the pixels that its engine is given."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from vadkit.data.features.recipe import Recipe

# Resized frames are float32, so a frame with fewer times their pixels is smaller as it is.
_WORTH_SHRINKING = 4
# Every so many clips, one is computed however still it is, so that a decoder which starts there decides as any other.
MOST_CLIPS_A_REFERENCE = 32


class Sampling(NamedTuple):
    size: tuple[int, int] | None = None  # the recipe's (height, width); None leaves every frame as it is
    is_quick: bool = False  # whether a cheaper resize than the recipe's exact one will do
    skips_still: bool = False

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        return cls(recipe.resize, recipe.quick_feed, recipe.quick_feed)


class Sampler:
    """Serves one unbroken stretch. OpenCV takes a while to load, so it is imported only where there is work for it."""

    def __init__(self, sampling: Sampling) -> None:
        self._size, self._is_quick = sampling.size, sampling.is_quick
        self._shrink: Callable[[np.ndarray], np.ndarray] | None = None
        self._stillness = None
        if sampling.skips_still:
            from vadkit.video.stillness import Stillness

            self._stillness = Stillness()
        self._clips = self.still_clips = 0

    def shrink(self, rgb: np.ndarray) -> np.ndarray:
        if not self._size or rgb.shape[0] * rgb.shape[1] <= _WORTH_SHRINKING * self._size[0] * self._size[1]:
            return rgb
        if self._shrink is None:
            from vadkit.video.shrinking import ExactShrinker, shrink_quickly

            self._shrink = partial(shrink_quickly, size=self._size) if self._is_quick else ExactShrinker(self._size)
        return self._shrink(rgb)

    def pack(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Give a clip's shrunk frames as runs (n, height, width, 3) of one size each, or nothing if it is still."""
        if self._stillness and self._clips % MOST_CLIPS_A_REFERENCE == 0:
            self._stillness.forget()
        self._clips += 1
        if self._stillness and self._stillness.is_still(frames):
            self.still_clips += 1
            return []
        runs = groupby(frames, key=lambda frame: (frame.shape, frame.dtype))
        return [np.ascontiguousarray(np.stack(list(run))) for _, run in runs]
