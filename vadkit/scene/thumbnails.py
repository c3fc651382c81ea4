"""Small pictures made of cells, and how two of them compare whatever the light."""

from functools import cache, cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from vadkit.data.features import cells as layout

NUDGE = 3  # pixels of a thumbnail by which a view may shift and stay the same view
SAME_VIEW = 0.5  # likeness
BLACK_LEVEL = 0.02  # of full brightness, added before any ratio, so that dark pixels do not decide it
_PLAIN = 0.04  # a pattern's energy, below which pictures are alike for having none
_BANDS, _PIXELS_A_BAND = 8, 125  # of brightness, in each of which the exposure is measured
_LIGHT_PIXELS = 19  # the side of the square over which the light is measured
_LEVELS_A_LOG = 80  # OpenCV takes so wide a median of bytes only


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def grow(image: np.ndarray, size: int = 3) -> np.ndarray:
    return cv2.dilate(image, np.ones((size, size), np.uint8))


def resize(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Average when shrinking, and repeat when enlarging by a whole factor."""
    return cv2.resize(image.astype(np.float32, copy=False), shape[1::-1], interpolation=cv2.INTER_AREA)


def quantile(values: np.ndarray, share: float) -> float:
    """A tenth of the cost of `np.quantile` on a small array."""
    return float(np.sort(values, axis=None)[int(share * (values.size - 1))])


def seen_pixels(ignored: np.ndarray | None) -> np.ndarray | None:
    """Map the ignored cells (rows, columns) to a thumbnail's pixels: 1 where they count, and 0 where they do not."""
    if ignored is None:
        return None
    return np.kron(~ignored, np.ones((layout.GREY_PARTS, layout.GREY_PARTS), np.float32))


def _tile(parts: np.ndarray, side: int) -> np.ndarray:
    rows, columns = parts.shape[:2]
    return parts.reshape(rows, columns, side, side).swapaxes(1, 2).reshape(rows * side, columns * side)


class Match(NamedTuple):
    likeness: float  # 1 for the same picture, and about 0 for unrelated ones
    x: float  # where the other picture's content lies in this one, in pixels of a thumbnail
    y: float

    @property
    def shift(self) -> float:
        return max(abs(self.x), abs(self.y))


NO_MATCH, PERFECT_MATCH = Match(0, 0, 0), Match(1, 0, 0)


def _between(before: float, peak: float, after: float) -> float:
    """Give how far from the middle of three values the top of their parabola lies."""
    return (after - before) / (2 * (2 * peak - before - after) + 1e-6)


@cache
def _overlaps(shape: tuple[int, int], reach: int) -> np.ndarray:
    """Count the pixels that two pictures share at each shift, and at least half of them."""
    shifts, (height, width) = np.abs(np.arange(-reach, reach + 1)), shape
    return np.outer(height - shifts, width - shifts).clip(height * width / 2)


class Thumbnail:
    """A picture of 4 × 4 pixels a cell. `seen` is 1 where it counts, and 0 where it is ignored."""

    def __init__(self, grey: np.ndarray, detail: np.ndarray, seen: np.ndarray | None = None) -> None:
        if seen is not None:
            # A smooth filling has no edge that could be taken for part of the view.
            filling = cv2.blur(grey * seen, (21, 21)) + 1e-3 * grey[seen > 0].mean()
            grey = np.where(seen > 0, grey, filling / (cv2.blur(seen, (21, 21)) + 1e-3))
            detail = detail * resize(seen, detail.shape)
        self.grey, self.detail, self.seen = grey, detail, seen

    @classmethod
    def of(cls, cells: np.ndarray, seen: np.ndarray | None = None) -> Self:
        """Take one step's cells."""
        grey = _tile(cells[..., layout.GREY].astype(np.float32), layout.GREY_PARTS)
        return cls(grey, _tile(cells[..., layout.DETAIL].astype(np.float32), layout.DETAIL_PARTS), seen)

    @cached_property
    def bright(self) -> float:
        return quantile(self.grey[::2, ::2], 0.9) + BLACK_LEVEL

    @cached_property
    def edges(self) -> np.ndarray:
        return blur(self.grey, 0.7) - cv2.blur(self.grey, (7, 7))

    @cached_property
    def contrast(self) -> float:
        return float(np.abs(self.edges).mean())

    @cached_property
    def pattern(self) -> np.ndarray:
        """The edges, all made about equally strong, so that neither the light nor one large mover decides."""
        pattern = self.edges / (cv2.blur(np.abs(self.edges), (7, 7)) + 0.01 * self.bright + 0.002)
        return pattern if self.seen is None else pattern * self.seen

    @cached_property
    def energy(self) -> float:
        return float(np.square(self.pattern).mean()) + _PLAIN

    def match(self, other: "Thumbnail", reach: int = NUDGE) -> Match:
        """Find the best shift of up to `reach` pixels."""
        padded = cv2.copyMakeBorder(self.pattern, reach, reach, reach, reach, cv2.BORDER_CONSTANT, value=0)
        products = cv2.matchTemplate(padded, other.pattern, cv2.TM_CCORR) / _overlaps(self.grey.shape, reach)
        y, x = divmod(int(products.argmax()), products.shape[1])
        likeness = (products[y, x] + _PLAIN) / np.sqrt(self.energy * other.energy)
        if min(self.energy, other.energy) < 2 * _PLAIN:
            return Match(float(likeness), 0.0, 0.0)  # too plain to tell a shift from a mover
        dx = _between(*products[y, x - 1 : x + 2]) if 0 < x < 2 * reach else 0
        dy = _between(*products[y - 1 : y + 2, x]) if 0 < y < 2 * reach else 0
        return Match(float(likeness), float(x - reach + dx), float(y - reach + dy))

    @cached_property
    def _bands(self) -> tuple[np.ndarray, np.ndarray]:
        """Some pixels in each band of brightness, (bands, pixels), and each band's level."""
        order = self.grey.argsort(axis=None, kind="stable")
        order = order if self.seen is None else order[self.seen.ravel()[order] > 0]
        pixels = order[np.linspace(0, len(order) - 1, _BANDS * _PIXELS_A_BAND).astype(int)].reshape(_BANDS, -1)
        return pixels, self.grey.ravel()[pixels[:, pixels.shape[1] // 2]]

    def exposed_as(self, grey: np.ndarray) -> np.ndarray:
        """Give this picture with the exposure and tone curve of another."""
        pixels, levels = self._bands
        gains = np.sort((grey.ravel()[pixels] + 0.01) / (self.grey.ravel()[pixels] + 0.01))[:, pixels.shape[1] // 2]
        return (self.grey + 0.01) * np.interp(self.grey, levels, gains).astype(np.float32) - 0.01


def lit_as(expected: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """Give `expected` the light of `grey` wherever that differs over more than a person's width."""
    ratio = np.log((grey + BLACK_LEVEL) / (expected + BLACK_LEVEL))
    levels = cv2.medianBlur((128.5 + _LEVELS_A_LOG * ratio).clip(0, 255).astype(np.uint8), _LIGHT_PIXELS)
    return (expected + BLACK_LEVEL) * np.exp((levels.astype(np.float32) - 128) / _LEVELS_A_LOG) - BLACK_LEVEL


def shifted_back(image: np.ndarray, x: float, y: float) -> np.ndarray:
    transform = np.array([[1, 0, -x], [0, 1, -y]])
    return cv2.warpAffine(image, transform, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
