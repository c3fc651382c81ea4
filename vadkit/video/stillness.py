"""Telling when a clip shows the network nothing new."""

from collections.abc import Sequence

import cv2
import numpy as np

_MOST_PIXELS = 640 * 360  # still more than any built-in network sees
# A patch of 3 × 3 pixels has changed past this many times the picture's noise, within these bounds in levels of 255.
_TIMES_NOISE, _LEAST_CHANGE, _MOST_CHANGE = 4.0, 8.0, 16.0
_MOST_DRIFT = 3.0  # of the whole picture's brightness
_PATCH = np.ones((3, 3), np.uint8)


class Stillness:
    """Compares each clip with the last one that was not still, so that a slow mover's change adds up."""

    def __init__(self) -> None:
        self._reference: Sequence[np.ndarray] = ()

    def forget(self) -> None:
        """Make the next clip the reference."""
        self._reference = ()

    def is_still(self, frames: Sequence[np.ndarray]) -> bool:
        """Take the next clip's RGB frames."""
        if self._reference and not any(map(_has_changed, self._reference, frames)):
            return True
        self._reference = frames
        return False


def _has_changed(before: np.ndarray, after: np.ndarray) -> bool:
    """Go by the one patch that changed most, so that a small mover counts."""
    if before.shape != after.shape:
        return True
    while after.shape[0] * after.shape[1] > _MOST_PIXELS:
        half = (after.shape[1] + 1) // 2, (after.shape[0] + 1) // 2
        before, after = cv2.resize(before, half), cv2.resize(after, half)
    before, after = cv2.cvtColor(before, cv2.COLOR_RGB2YCrCb), cv2.cvtColor(after, cv2.COLOR_RGB2YCrCb)
    if abs(cv2.mean(after)[0] - cv2.mean(before)[0]) > _MOST_DRIFT:
        return True
    noise = cv2.mean(cv2.absdiff(before, after))[0]
    limit = min(max(_TIMES_NOISE * noise, _LEAST_CHANGE), _MOST_CHANGE)
    return _excess(after, before) > limit or _excess(before, after) > limit


def _excess(picture: np.ndarray, other: np.ndarray) -> float:
    """Count only what lies outside the range of the pixels around it, since each key frame redraws every edge."""
    above, below = cv2.subtract(picture, cv2.dilate(other, _PATCH)), cv2.subtract(cv2.erode(other, _PATCH), picture)
    excess = cv2.blur(cv2.max(above, below).clip(0), _PATCH.shape)
    return float(max(excess[..., 0].max(), excess.max() / 2))  # colour is the noisier
