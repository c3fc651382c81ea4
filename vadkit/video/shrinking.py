"""Making a large frame as small as its recipe wants, before it leaves the decoder's process."""

from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

_OUTPUTS_A_BAND = 4  # more would multiply mostly zeros


class _Band(NamedTuple):
    inputs: slice
    outputs: slice
    weights: np.ndarray  # float32 (outputs, inputs)


@lru_cache(maxsize=8)
def _bands(inputs: int, outputs: int, channels: int = 1) -> list[_Band]:
    """Cut the antialiased bilinear filter of one axis, whose channels are interleaved, into small dense matrices."""
    scale = np.float32(inputs) / np.float32(outputs)
    centres = scale * (np.arange(outputs, dtype=np.float32) + 0.5)  # rounded as torch rounds them
    weights = (1 - np.abs(np.arange(inputs) + 0.5 - centres[:, None]) / max(1, scale)).clip(0)
    weights /= weights.sum(axis=1, keepdims=True)
    bands = []
    for first in range(0, outputs, _OUTPUTS_A_BAND):
        own = weights[first : first + _OUTPUTS_A_BAND]
        start, last = np.flatnonzero(own.any(axis=0))[[0, -1]].tolist()
        bands.append(
            _Band(
                slice(channels * start, channels * (last + 1)),
                slice(channels * first, channels * (first + len(own))),
                np.kron(own[:, start : last + 1], np.eye(channels)).astype(np.float32, order="F"),
            )
        )
    return bands


class ExactShrinker:
    """The resize of `extract.preprocess`, to float32's rounding, at a fraction of its cost and without torch."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._before: np.ndarray = np.empty(0, np.uint8)
        self._result: np.ndarray = np.empty(0, np.float32)

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """Map uint8 (h, w, 3) to float32 (*size, 3). The caller must change neither afterwards."""
        height, width, _ = rgb.shape
        rows, bands = rgb.reshape(height, -1), _bands(height, self._size[0])
        if rows.shape == self._before.shape:  # a codec repeats whatever stood still, bit for bit
            bands = [band for band in bands if _differ(rows[band.inputs], self._before[band.inputs])]
        places = list(chain.from_iterable(range(band.outputs.start, band.outputs.stop) for band in bands))
        low, done = np.empty((len(places), 3 * width), np.float32), 0
        for inputs, _, weights in bands:  # a band's floats stay in the processor's cache, where a frame's would not
            np.matmul(weights, rows[inputs].astype(np.float32), out=low[done : done + len(weights)])
            done += len(weights)
        small: np.ndarray = np.empty((done, 3 * self._size[1]), np.float32)
        for inputs, outputs, weights in _bands(width, self._size[1], 3):
            np.matmul(low[:, inputs], weights.T, out=small[:, outputs])
        if done < self._size[0]:
            changed, small = small, self._result.copy()
            small[places] = changed
        self._before, self._result = rows, small
        return small.reshape(*self._size, 3)


def _differ(rows: np.ndarray, others: np.ndarray) -> bool:
    # One row settles it for most bands that changed.
    return rows[0].tobytes() != others[0].tobytes() or cv2.norm(rows, others, cv2.NORM_L1) > 0


def shrink_quickly(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Halve each side while it stays large enough, which averages its pixels, and interpolate the rest."""
    while rgb.shape[:2] != size:
        height, width = (max(wanted, side // 2) for side, wanted in zip(rgb.shape, size, strict=False))
        rgb = cv2.resize(rgb, (width, height))
    return rgb
