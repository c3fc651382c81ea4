"""The grid over the picture, and how each cell looks."""

import math

import cv2
import numpy as np

from vadkit.data.features.cells import COLOUR, DETAIL, DETAIL_PARTS, GREY, GREY_PARTS

CELL_PIXELS = 16
BLOCK_PIXELS = 4  # motion is measured in blocks, and then gathered by cell
_CELLS = 280
_LEAST_CELLS_A_SIDE = 4


def grid_shape(height: int, width: int) -> tuple[int, int]:
    """Give the rows and columns of about 280 nearly square cells."""
    widest = _CELLS / _LEAST_CELLS_A_SIDE**2
    aspect = min(max(width / height, 1 / widest), widest)
    return round(math.sqrt(_CELLS / aspect)), round(math.sqrt(_CELLS * aspect))


def shrink(rgb: np.ndarray, grid: tuple[int, int]) -> np.ndarray:
    """Resize a frame to `CELL_PIXELS` a cell."""
    height, width = grid[0] * CELL_PIXELS, grid[1] * CELL_PIXELS
    # Halving averages the pixels as INTER_AREA does, at a fraction of its cost.
    while rgb.shape[0] >= 2 * height and rgb.shape[1] >= 2 * width:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, (width, height))


def pool(image: np.ndarray, pixels: int) -> np.ndarray:
    """Average squares whose side is a power of two, as float32."""
    image = image.astype(np.float32, copy=False)
    for _ in range(pixels.bit_length() - 1):
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return image


def quantile(values: np.ndarray, share: float) -> float:
    """A tenth of the cost of `np.quantile` on a small array."""
    return float(np.sort(values, axis=None)[int(share * (values.size - 1))])


def _by_cell(parts: np.ndarray, side: int) -> np.ndarray:
    rows, columns = parts.shape[0] // side, parts.shape[1] // side
    return parts.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(rows, columns, side * side)


def describe_appearance(picture: np.ndarray, cells: np.ndarray) -> None:
    """Fill the appearance channels of `cells` from a shrunk RGB picture."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) / 255
    # The finest scale is left out, since it is mostly the sensor's and the codec's.
    half = pool(grey, 2)
    detail = np.abs(half - cv2.blur(half, (3, 3)))
    cells[..., GREY] = _by_cell(pool(half, CELL_PIXELS // GREY_PARTS // 2), GREY_PARTS)
    cells[..., DETAIL] = _by_cell(pool(detail, CELL_PIXELS // DETAIL_PARTS // 2), DETAIL_PARTS)
    colour = pool(cv2.resize(picture, half.shape[::-1]), CELL_PIXELS // 2) / 255
    cells[..., COLOUR] = colour[..., ::2] - cells[..., GREY].mean(axis=-1, keepdims=True)
