"""Undoing what changes a whole picture between two frames: the camera's own motion, and the light."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from vadkit.scene.measuring.grid import pool, quantile


@dataclass(frozen=True)
class SteadyingConfig:
    """These decide the stored values, so a change needs a new version of the steps."""

    region_pixels: int = 16  # of the half-size picture; each region gives one landmark
    least_corner_strength: float = 2e-5  # the smaller eigenvalue of the gradients, as OpenCV scales it
    least_landmarks: int = 8
    still_pixels: float = 0.2  # a landmark that moved less stood still
    agreeing_pixels: float = 0.7  # from where the camera's motion would put a landmark
    least_spread: float = 0.13  # the standard deviation of the landmarks that agree, in picture sides
    least_tone_change: float = 1.5  # levels of 255
    tone_bands: tuple[float, ...] = (0, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 1)  # quantiles of brightness
    lamp_blocks: int = 21  # the side of a change that is taken for light, in blocks of 4 pixels
    outline_contrast: float = 0.045  # the logarithm by which a change must differ from its surroundings to be sharp
    outline_share: float = 0.25  # of their change, by which it must differ too
    least_lit_share: float = 0.01  # of the picture, which must change with no outline near for a light to be moving
    least_beam_contrast: float = 0.09  # a person's own soft shadow changes less
    beam_blocks: int = 5  # the side over which such a light is averaged


CONFIG = SteadyingConfig()
_AROUND_A_CORNER = np.mgrid[-3:4, -3:4].reshape(2, 1, -1)


def follow(start: np.ndarray, end: np.ndarray, points: np.ndarray, window: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """Find (n, 2) points of one grey picture in another, with each match's mean error (infinite if it is lost)."""
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03
    found, is_found, error = cv2.calcOpticalFlowPyrLK(
        start, end, points, points.copy(), winSize=(window, window), maxLevel=3, criteria=criteria
    )
    return found, np.where(is_found[:, 0], error[:, 0], np.inf)


def _landmarks(grey: np.ndarray) -> np.ndarray:
    """The best corner of each region, so that no one mover has many."""
    strength = cv2.cornerMinEigenVal(cv2.resize(grey, None, fx=0.5, fy=0.5), 3)
    side = CONFIG.region_pixels
    rows, columns = strength.shape[0] // side, strength.shape[1] // side
    regions: np.ndarray = strength[: rows * side, : columns * side].reshape(rows, side, columns, side)
    regions = regions.swapaxes(1, 2).reshape(rows * columns, -1)
    corners = np.divmod(np.arange(len(regions)), columns)
    y, x = np.array(corners) * side + np.divmod(regions.argmax(axis=1), side)
    return (2 * np.stack([x, y], axis=1) + 0.5).astype(np.float32)[regions.max(axis=1) > CONFIG.least_corner_strength]


def _mostly_unchanged(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> bool:
    """Whether most corners changed too little to have moved. This costs less than following them."""
    x, y = (points.astype(int).T[..., None] + _AROUND_A_CORNER).clip(0)
    old, new = (grey.take(y * grey.shape[1] + x, mode="clip").astype(np.float32) for grey in (before, after))
    return bool(np.mean(np.abs(new - old).mean(axis=1) < 0.4 + 0.025 * np.ptp(old, axis=1)) > 0.6)


def camera_motion(before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
    """Give the (2, 3) transform from `before` to `after`, or None if the camera stood still."""
    points = _landmarks(before)
    if len(points) < CONFIG.least_landmarks or _mostly_unchanged(before, after, points):
        return None
    found, error = follow(before, after, points, window=16)
    points, found = points[np.isfinite(error)], found[np.isfinite(error)]
    still = np.count_nonzero(np.hypot(*(found - points).T) < CONFIG.still_pixels)
    if len(points) < CONFIG.least_landmarks or still > len(points) / 2:
        return None
    transform, agrees = cv2.estimateAffinePartial2D(
        points, found, ransacReprojThreshold=CONFIG.agreeing_pixels, maxIters=200
    )
    if transform is None or agrees.sum() < max(CONFIG.least_landmarks, 1.5 * still, len(points) / 4):
        return None
    # A large mover before a plain wall has all the landmarks, but they are not spread over the picture.
    is_spread = (points[agrees[:, 0] > 0].std(axis=0) > CONFIG.least_spread * np.array(before.shape[::-1])).all()
    return transform if is_spread else None


def match_tones(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Give `before` the exposure and tone curve of `after`."""
    old, new = pool(before, 8).ravel(), pool(after, 8).ravel()
    if abs(quantile(new - old, 0.5)) < CONFIG.least_tone_change:
        return before
    order = old.argsort()
    borders = (len(old) * np.array(CONFIG.tone_bands)).astype(int)
    bands = [order[start:end] for start, end in pairwise(borders)]
    levels = np.array([quantile(old[band], 0.5) for band in bands])
    gains = [quantile((new[band] + 1) / (old[band] + 1), 0.5) for band in bands]
    curve = np.arange(1, 257) * np.interp(np.arange(256), levels, gains) - 1
    return cv2.LUT(before, curve.round().clip(0, 255).astype(np.uint8))


def match_lamps(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Give `before` the light of `after` wherever that changed over more than a person's width."""
    ratio = np.log((pool(after, 4) + 4) / (pool(before, 4) + 4))
    levels = cv2.medianBlur((128.5 + 64 * ratio).clip(0, 255).astype(np.uint8), CONFIG.lamp_blocks)
    if levels.min() >= 127 and levels.max() <= 129:
        return before
    gain = cv2.resize(np.exp((levels.astype(np.float32) - 128) / 64), before.shape[::-1])
    return ((before.astype(np.float32) + 4) * gain - 3.5).clip(0, 255).astype(np.uint8)


def match_moving_light(
    before: np.ndarray, after: np.ndarray, changed: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Undo a beam or a cloud's edge, which is too narrow for `match_lamps` but has no outline.

    `changed` marks blocks of 4 pixels. Give `before` in the new light and the blocks that have an outline, or None
    where no light is moving.
    """
    if changed.mean() < CONFIG.least_lit_share:
        return None
    ratio = np.log((pool(after, 2) + 16) / (pool(before, 2) + 16))
    surroundings = cv2.blur(ratio, (5, 5))
    least = np.maximum(CONFIG.outline_contrast, CONFIG.outline_share * np.abs(surroundings))
    is_sharp = pool(np.abs(ratio - surroundings) > least, 2) > 0
    is_near_outline = cv2.dilate(is_sharp.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    is_relit = np.abs(pool(ratio, 2)) > CONFIG.least_beam_contrast
    if np.mean(changed & is_relit & ~is_near_outline) < CONFIG.least_lit_share:
        return None
    is_lit, side = (~is_sharp).astype(np.float32), (CONFIG.beam_blocks, CONFIG.beam_blocks)
    light = cv2.blur(pool(ratio, 2) * is_lit, side) / (cv2.blur(is_lit, side) + 0.02)
    gain = cv2.resize(np.exp(light), before.shape[::-1])
    return ((before.astype(np.float32) + 16) * gain - 15.5).clip(0, 255).astype(np.uint8), is_sharp
