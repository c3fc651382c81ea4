"""Taking snow and rain out of the picture, before anything is measured in it.

Flakes and streaks are thin, brighter than what is behind them, and somewhere else in each frame. So is a pale sleeve,
but not all over the picture at once, and only then are they removed.
"""

from collections import deque
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from vadkit.scene.measuring.grid import pool


@dataclass(frozen=True)
class PrecipitationConfig:
    """These decide the stored values, so a change needs a new version of the steps."""

    widest_pixels: int = 9  # of the shrunk picture; anything wider is a thing
    least_contrast: int = 14  # levels of 255
    regions: int = 6  # a side of the picture
    times_dark: float = 1.3  # by which bright specks must outnumber dark ones: a moving camera or crowd makes both
    starting_share: float = 0.62  # of the regions, which must hold a bright speck
    ending_share: float = 0.45
    memory_frames: int = 5  # over which that share is averaged


CONFIG = PrecipitationConfig()
_WIDEST = np.ones((CONFIG.widest_pixels, CONFIG.widest_pixels), np.uint8)


def _without_specks(picture: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Keep what is bright only if it is wide, or was there before."""
    return cv2.min(picture, cv2.max(cv2.morphologyEx(picture, cv2.MORPH_OPEN, _WIDEST), earlier))


def _specks_by_region(grey: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Give the share of each region that is newly bright and thin. A detail that moved by a pixel is not new."""
    contrast = grey - _without_specks(grey, cv2.dilate(earlier, np.ones((3, 3), np.uint8)))
    is_speck = pool(cv2.blur(contrast, (2, 2)) > CONFIG.least_contrast, 4)
    return cv2.resize(is_speck, (CONFIG.regions, CONFIG.regions), interpolation=cv2.INTER_AREA)


class PrecipitationFilter:
    """Takes one camera's shrunk RGB pictures in order, and gives them back unchanged in dry weather."""

    def __init__(self) -> None:
        self._earlier: deque[np.ndarray] = deque(maxlen=2)
        self._earlier_grey: np.ndarray | None = None
        self._shares: deque[float] = deque(maxlen=CONFIG.memory_frames)
        self._is_falling = self.has_just_begun = False

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        if self._earlier_grey is not None:
            self._note_specks(grey, self._earlier_grey)
        cleared = picture
        if self._is_falling:
            cleared = _without_specks(picture, cv2.min(self._earlier[0], self._earlier[-1]))
        self._earlier.append(picture)
        self._earlier_grey = grey
        return cleared

    def _note_specks(self, grey: np.ndarray, earlier: np.ndarray) -> None:
        if (gain := cv2.mean(grey)[0] / (cv2.mean(earlier)[0] + 1e-3)) > 1:  # more light makes no specks
            earlier = cv2.convertScaleAbs(earlier, alpha=gain)
        bright = _specks_by_region(grey, earlier)
        share = float(np.mean(bright > 0))
        if share > CONFIG.ending_share and bright.sum() < CONFIG.times_dark * _specks_by_region(~grey, ~earlier).sum():
            share = 0.0
        self._shares.append(share)
        least = CONFIG.ending_share if self._is_falling else CONFIG.starting_share
        is_falling = median(self._shares) > least
        self._is_falling, self.has_just_begun = is_falling, is_falling and not self._is_falling
