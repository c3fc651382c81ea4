"""What moved between two frames.

Only the blocks that changed are followed, by Lucas and Kanade's method. That costs little on a quiet picture, and it
keeps hold of small, fast movers, which dense flow smooths away. A mover that leaps too far for that, such as a car or a
sprinter near the camera, is searched for in the whole picture.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.scene.measuring.grid import BLOCK_PIXELS, CELL_PIXELS, pool, quantile
from vadkit.scene.measuring.steadying import camera_motion, follow, match_lamps, match_moving_light, match_tones

_BLOCKS_A_SIDE = CELL_PIXELS // BLOCK_PIXELS
_HEADINGS = layout.DIRECTIONS.stop - layout.DIRECTIONS.start


@dataclass(frozen=True)
class FlowConfig:
    """These decide the stored values, so a change needs a new version of the steps."""

    least_change: float = 2.5  # levels of 255
    least_change_of_bright: float = 0.035  # as a share of the picture's bright parts
    times_noise: float = 2.5  # by which a block must change
    times_noise_to_start: float = 3.8  # among thousands of blocks, noise alone takes a few past `times_noise`
    still_levels: float = 7.0  # the mean change of a picture in which no block stands out
    cut_gain: float = 0.15  # the logarithm of a cell's change of light
    cut_share: float = 0.3  # of the cells, whose light changes that much at a cut or the flick of a switch
    most_points: int = 400  # that are followed between two frames
    least_pixels: float = 0.4  # of movement
    most_leapers: int = 2
    least_leaper_blocks: int = 8
    leap_patch_pixels: int = 10  # of the half-size picture
    shortest_leap_pixels: int = 6  # likewise; anything shorter was lost for another reason
    longest_leap: float = 2.5  # lengths of the mover; a small patch matches look-alikes, such as another walker's legs


CONFIG = FlowConfig()


class _Change(NamedTuple):
    difference: np.ndarray  # the mean of each block, in levels
    blocks: np.ndarray  # bool


def _change(before: np.ndarray, after: np.ndarray, times_noise: float, slack: np.ndarray | float = 0.0) -> _Change:
    """A block has changed if it differs by so many times the noise, and by enough to be seen."""
    difference = pool(cv2.absdiff(before, after), BLOCK_PIXELS)
    bright = quantile(after[::8, ::8].astype(np.float32), 0.9)
    noise = quantile(difference[::2, ::2], 0.5)
    least = max(CONFIG.least_change, CONFIG.least_change_of_bright * bright, times_noise * noise)
    return _Change(difference, difference > least + slack)


def _hold_camera(before: np.ndarray, after: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Move `before` with the camera. Give it, the error to allow in each block, and the distance in pixels."""
    height, width = size = before.shape
    moved = cv2.warpAffine(before, transform, size[::-1], borderMode=cv2.BORDER_REPLICATE)
    corners = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]])
    shifts = corners @ transform.T - corners[:, :2]
    slack = 0.15 * pool(cv2.morphologyEx(after, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)), BLOCK_PIXELS)
    # What has just come into view has nothing to be compared with.
    x, y = 1 + np.ceil(np.abs(shifts).max(axis=0) / BLOCK_PIXELS).astype(int)
    slack[:y] = slack[-y:] = slack[:, :x] = slack[:, -x:] = np.inf
    return moved, slack, float(np.hypot(*shifts.T).mean())


def _lost_movers(blocks: np.ndarray, is_followed: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Give the indices of the lost blocks of each patch in which little else was followed, the largest first."""
    lost = np.zeros(shape, np.uint8)
    lost[tuple(blocks[~is_followed].T)] = 1
    count, labels = cv2.connectedComponents(cv2.dilate(lost, np.ones((3, 3), np.uint8)))
    label = labels[tuple(blocks.T)]
    sizes = np.bincount(label[~is_followed], minlength=count)
    followed = np.bincount(label[is_followed], minlength=count)
    sizes[followed > 0.4 * sizes] = 0
    largest = np.argsort(-sizes, kind="stable")[: CONFIG.most_leapers]
    large = [each for each in largest if sizes[each] >= CONFIG.least_leaper_blocks]
    return [np.flatnonzero((label == each) & ~is_followed) for each in large]


def _search(before: np.ndarray, after: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Give the (x, y) shift of the patch with most contrast, of those at (n, 2) rows and columns."""
    side = CONFIG.leap_patch_pixels
    corners = (centres - side // 2).clip(0, np.array(after.shape) - side)
    patches = np.lib.stride_tricks.sliding_window_view(after, (side, side))[tuple(corners.T)]
    # A straight edge would match anywhere along itself.
    down, across = (np.square(np.diff(patches, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    best = np.minimum(down, across).argmax()
    _, _, origin, _ = cv2.minMaxLoc(cv2.matchTemplate(before, patches[best], cv2.TM_SQDIFF))
    return corners[best, ::-1] - origin


def _find_leap(
    before: np.ndarray, after: np.ndarray, blocks: np.ndarray, is_followed: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Take the (row, column) of the changed blocks. Give the indices of some that moved as one, and their shift.

    Only the best match counts, since the ground that a mover has uncovered often matches somewhere too.
    """
    shape = after.shape[0] // BLOCK_PIXELS, after.shape[1] // BLOCK_PIXELS
    movers = _lost_movers(blocks, is_followed, shape)
    if not movers:
        return None
    before, after, side = pool(before, 2), pool(after, 2), BLOCK_PIXELS // 2
    unmoved = pool(cv2.absdiff(before, after), side)
    leaps = []
    for mover in movers:
        shift = _search(before, after, blocks[mover] * side + side // 2)
        if np.hypot(*shift) < CONFIG.shortest_leap_pixels:
            continue
        moved = cv2.warpAffine(before, np.column_stack([np.eye(2), shift]), after.shape[::-1], borderValue=1000)
        here = tuple(blocks[mover].T)
        origins = tuple((blocks[mover] - np.rint(shift[::-1] / side).astype(int)).clip(0, np.array(shape) - 1).T)
        # A true origin has changed too, since the mover has left it.
        allowed = 0.4 * np.minimum(unmoved[here], unmoved[origins])
        agrees = cv2.blur(pool(cv2.absdiff(moved, after), side), (3, 3))[here] < allowed
        if agrees.sum() < max(CONFIG.least_leaper_blocks / 2, 0.2 * len(mover)):
            continue
        length = side * (np.ptp(blocks[mover[agrees]], axis=0).max() + 1)
        if np.hypot(*shift) <= CONFIG.longest_leap * length:
            leaps.append((mover[agrees], 2 * shift))
    return max(leaps, key=lambda leap: len(leap[0]), default=None)


def _follow_blocks(before: np.ndarray, after: np.ndarray, change: _Change) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the (row, column) of each block that was tried, its shift in pixels, and whether that can be trusted."""
    blocks = np.argwhere(change.blocks)
    if len(blocks) > CONFIG.most_points:
        # Multiples of the golden ratio thin the blocks evenly, with no stripes.
        blocks = blocks[np.arange(len(blocks)) * 0.6180339887 % 1 < CONFIG.most_points / len(blocks)]
    points = (blocks[:, ::-1] * BLOCK_PIXELS + (BLOCK_PIXELS - 1) / 2).astype(np.float32, order="C")
    origins, error = follow(after, before, points)
    shifts = points - origins
    distance = np.hypot(*shifts.T)
    unmoved_error = cv2.GaussianBlur(change.difference, (3, 3), 0)[tuple(blocks.T)]
    is_trusted = (distance > CONFIG.least_pixels) & (error < 0.8 * unmoved_error)
    if is_trusted.any():
        returned, error = follow(before, after, origins[is_trusted])
        missed = np.hypot(*(returned - points[is_trusted]).T)
        is_trusted[is_trusted] = np.isfinite(error) & (missed < 0.5 + 0.15 * distance[is_trusted])
    if leap := _find_leap(before, after, blocks, is_trusted):
        found, shift = leap
        shifts[found], is_trusted[found] = shift, True
    return blocks, shifts, is_trusted


def measure_motion(before: np.ndarray, after: np.ndarray, *, undoes_beams: bool) -> np.ndarray | None:
    """Compare two shrunk grey pictures, or give None if nothing changed.

    The result is (rows, columns, motion channels). Its speeds are still sums over the cell's movers, in picture
    heights between the two frames.
    """
    stands_out = _change(before, after, CONFIG.times_noise_to_start).blocks.any()
    if not stands_out and cv2.norm(before, after, cv2.NORM_L1) < CONFIG.still_levels * after.size:
        return None
    as_lit = pool(before, CELL_PIXELS)
    before = match_tones(before, after)
    height, width = after.shape
    motion = np.zeros((height // CELL_PIXELS, width // CELL_PIXELS, layout.MOTION.stop), np.float32)
    slack: np.ndarray | float = 0.0
    if (transform := camera_motion(before, after)) is not None:
        before, slack, distance = _hold_camera(before, after, transform)
        motion[..., layout.CAMERA_SPEED] = distance / height
        as_lit = cv2.warpAffine(
            as_lit, transform / [1, 1, CELL_PIXELS], as_lit.shape[::-1], borderMode=cv2.BORDER_REPLICATE
        )
    before = match_lamps(before, after)
    change = _change(before, after, CONFIG.times_noise, slack)
    evenly_lit = before
    if undoes_beams and (relit := match_moving_light(before, after, change.blocks)):
        before, has_outline = relit
        change = _change(before, after, CONFIG.times_noise, slack)
        change = change._replace(blocks=change.blocks & has_outline)
    if not change.blocks.any():
        return None if transform is None else motion
    motion[..., layout.CHANGED] = changed = pool(change.blocks, _BLOCKS_A_SIDE)
    gain = np.abs(np.log((pool(evenly_lit, CELL_PIXELS) + 8) / (as_lit + 8)))
    if np.mean(gain > CONFIG.cut_gain) > CONFIG.cut_share:
        return motion  # across a cut or the flick of a switch, matches are mostly false

    blocks, shifts, is_trusted = _follow_blocks(before, after, change)
    cell = np.ravel_multi_index(tuple(blocks.T // _BLOCKS_A_SIDE), changed.shape)
    tried = np.bincount(cell, minlength=changed.size)
    cell, shifts = cell[is_trusted], shifts[is_trusted] / height
    heading = np.arctan2(shifts[:, 1], shifts[:, 0])[:, None] * _HEADINGS / (2 * np.pi) - np.arange(_HEADINGS)
    values = np.zeros((len(cell), layout.MOTION.stop), np.float32)
    values[:, layout.MOVING] = 1
    values[:, layout.SPEED] = np.hypot(*shifts.T)
    values[:, layout.VELOCITY] = shifts
    values[:, layout.DIRECTIONS] = (1 - np.abs((heading + _HEADINGS / 2) % _HEADINGS - _HEADINGS / 2)).clip(0)
    share = (changed.ravel()[cell] / tried[cell]).astype(np.float32)
    np.add.at(motion.reshape(changed.size, -1), cell, values * share[:, None])
    return motion
