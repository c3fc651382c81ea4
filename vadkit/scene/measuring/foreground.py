"""Telling things from the empty scene behind them, whatever the light.

Pictures are compared by the logarithm of each colour, in which light adds a level that varies smoothly. A thing has an
outline, where that level jumps. So a headlight's pool or a cloud's shadow is no foreground, and dark clothes on
asphalt are.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from vadkit.scene.measuring.grid import pool, quantile

Window = tuple[slice, slice]  # rows and columns of the shrunk picture


@dataclass(frozen=True)
class ForegroundConfig:
    """Contrasts are differences of logarithms, and pixels those of the shrunk picture, which has about 270 a side."""

    black_level: float = 16.0  # of 255, added before the logarithm, lest the noise of dark parts count as contrast
    outline_pixels: int = 11  # a change that is spread over more is light
    least_outline: float = 0.07  # contrast
    least_contrast: float = 0.11  # of a thing's inside
    times_noise: float = 4.0  # of the whole picture, by which an outline must stand out
    times_unrest: float = 2.0  # of its own place, such as leaves or water
    most_unrest: float = 0.25  # the contrast that one step may add to that
    edge_slack: float = 0.2  # the share of the background's own edges that shaking and codecs may change
    light_pixels: int = 36  # over which the light around a thing is averaged
    learning_seconds: float = 3.0  # for the background where nothing is
    hidden_learning_seconds: float = 40.0  # and behind movers, so that a mistake does not last
    unrest_seconds: float = 15.0
    ghost_ratio: float = 1.25  # how much sharper an outline must be in the background to be of a thing that left


CONFIG = ForegroundConfig()
_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + CONFIG.black_level)
_EVERYWHERE = slice(None), slice(None)
_SQUARE = np.ones((3, 3), np.uint8)
_UPRIGHT = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 7))  # a belt or a collar must not cut a person in two


def _largest_colour(contrasts: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(np.abs(contrasts))
    return cv2.max(cv2.max(red, green), blue)


def _grey(levels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(levels, cv2.COLOR_RGB2GRAY)


def _edges(grey: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _SQUARE)


def _sharp_part(levels: np.ndarray) -> np.ndarray:
    return levels - cv2.blur(levels, (CONFIG.outline_pixels, CONFIG.outline_pixels))


def _enclosed(outlines: np.ndarray) -> np.ndarray:
    """Fill the hull of each outline, which is often broken where a thing has the shade of the ground."""
    outlines = cv2.morphologyEx(cv2.medianBlur(outlines, 3), cv2.MORPH_CLOSE, _UPRIGHT)
    contours, _ = cv2.findContours(outlines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        cv2.fillConvexPoly(outlines, cv2.convexHull(contour), 1)
    return outlines


def _light(difference: np.ndarray, is_hidden: np.ndarray) -> np.ndarray:
    """Estimate the change of light at each pixel from the background around it."""
    is_seen = (pool(is_hidden, 4) == 0).astype(np.float32)
    small, side = pool(difference, 4) * is_seen[..., None], CONFIG.light_pixels // 4
    overall = small.sum(axis=(0, 1)) / (is_seen.sum() + 1)
    doubt = 0.01  # so that the middle of a large thing takes the light of the whole picture
    near = (cv2.blur(small, (side, side)) + doubt * overall) / (cv2.blur(is_seen, (side, side)) + doubt)[..., None]
    return cv2.resize(near.astype(np.float32), difference.shape[1::-1])


class Foreground:
    """Keeps the empty background of one camera, and compares each step's picture with it.

    Attributes:
        mask: uint8, 1 where something hides the background.
        is_changing: Where the picture differs from the one before it, other than by light.
    """

    def __init__(self, picture: np.ndarray) -> None:
        self._levels = self._levels_of(picture)
        self._background = self._levels.copy()
        self._unrest = np.zeros(picture.shape[:2], np.float32)
        self.mask: np.ndarray = np.zeros(picture.shape[:2], np.uint8)
        self.is_changing = self.mask > 0

    @staticmethod
    def _levels_of(picture: np.ndarray) -> np.ndarray:
        return cv2.LUT(cv2.GaussianBlur(picture, (3, 3), 0), _LOGARITHMS)

    def compare(self, picture: np.ndarray) -> None:
        before, self._levels = self._levels, self._levels_of(picture)
        difference = self._levels - self._background
        self._sharpness = _largest_colour(_sharp_part(difference))
        noise = quantile(self._sharpness[::4, ::4], 0.4)
        least = np.maximum(max(CONFIG.least_outline, CONFIG.times_noise * noise), CONFIG.times_unrest * self._unrest)
        self._greys = _grey(self._levels), _grey(self._background)
        self._empty_edges = _edges(self._greys[1])
        least += CONFIG.edge_slack * self._empty_edges
        enclosed = _enclosed((self._sharpness > least).astype(np.uint8))
        self._light = _light(difference, cv2.dilate(enclosed, _SQUARE))
        least *= CONFIG.least_contrast / CONFIG.least_outline
        mask = enclosed & (_largest_colour(difference - self._light) > least)
        self.mask = cv2.morphologyEx(cv2.medianBlur(mask, 3), cv2.MORPH_CLOSE, _UPRIGHT)
        self.is_changing = _largest_colour(self._levels - before - self._light) > least

    def learn(self, seconds: float, is_kept: np.ndarray) -> None:
        """Take the light everywhere, and the picture where it is empty. `is_kept` marks things that have stopped."""
        self._background += self._light
        is_near, is_free = cv2.dilate(self.mask, _UPRIGHT), ~is_kept
        for where, span in ((1 - is_near, CONFIG.learning_seconds), (is_near, CONFIG.hidden_learning_seconds)):
            cv2.accumulateWeighted(self._levels, self._background, min(1.0, seconds / span), where & is_free)
        # Only what keeps changing is unrest, or a person who lies still would come to be overlooked.
        unrest = np.minimum(self._sharpness, CONFIG.most_unrest) * self.is_changing
        self._unrest += (unrest - self._unrest) * min(1.0, seconds / CONFIG.unrest_seconds)

    def accept(self, where: np.ndarray, window: Window = _EVERYWHERE) -> None:
        """Make these pixels of a window part of the background."""
        np.copyto(self._background[window], self._levels[window] - self._light[window], where=where[..., None])
        self.mask[window][where] = 0

    def solidity(self, window: Window, mask: np.ndarray) -> float:
        """Give 0 where the background's pattern shows through, as under light or shadow, and 1 where it is hidden."""
        now, empty = (_sharp_part(grey[window])[mask] for grey in self._greys)
        now, empty = now - now.sum() / len(now), empty - empty.sum() / len(empty)
        correlation = now @ empty / (np.sqrt((now @ now) * (empty @ empty)) + 1e-6)
        return min(1.0, 1 - float(correlation))

    def is_ghost(self, window: Window, mask: np.ndarray) -> bool:
        """Whether this is the place of a thing that has left, whose outline is in the background alone."""
        outline = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, _SQUARE) > 0
        now, empty = _edges(self._greys[0][window])[outline].sum(), self._empty_edges[window][outline].sum()
        return bool(empty > CONFIG.ghost_ratio * now)
