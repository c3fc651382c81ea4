"""Motion in words. A still picture cannot tell a fight from an embrace, or a fall from lying down.

Each kind of motion has a measure on the cells, and a few phrases that describe it. The text half says how much any
other phrase speaks of each kind, so no phrase needs a rule of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter
from scipy.optimize import nnls

from vadkit.data.features import cells as layout

_WALKING = 0.05  # picture heights a second, far from the camera
_BODY_CELLS = 4  # the fastest cells stand for the fastest thing
_DOWNWARD_HEADINGS = slice(1, 4)  # among the cells' directions
_PERSON_EXTENT = 0.3  # the square root of the share of the picture that moves, for one person in a room
_MEMORY_STEPS = round(2.0 / layout.STEP_SECONDS)
_MOST_SPREADS = 3.0  # so that no motion outweighs a clear picture
# Names of things and postures reach a share of 0.25 by chance, and the kinds' own phrases are near 1.
_CHANCE_SHARE, _FULL_SHARE = 0.25, 0.5

STILL_PHRASES = ("standing still", "lying motionless", "a calm, quiet scene", "something at rest")


def _fastest(speeds: np.ndarray) -> np.ndarray:
    """Map (steps, rows, columns) to (steps,)."""
    return np.sort(speeds.reshape(len(speeds), -1), axis=1)[:, -_BODY_CELLS:].mean(axis=1)


def haste(cells: np.ndarray) -> np.ndarray:
    """Give each step the logarithm of the fastest thing's speed."""
    return np.log1p(_fastest(cells[..., layout.SPEED]) / _WALKING)


def agitation(cells: np.ndarray) -> np.ndarray:
    """Give each step the share of its motion that cancels out among neighbouring cells, from 0 to 1.

    What travels moves one way. What struggles or dances moves in all ways at once, at any distance from the camera.
    Motion slower than a distant walker's, such as fidgeting, counts for less.
    """
    by_heading = uniform_filter(cells[..., layout.DIRECTIONS], (1, 3, 3, 1), mode="constant")
    angles = np.linspace(0, 2 * np.pi, by_heading.shape[-1], endpoint=False, dtype=np.float32)
    net = np.hypot(by_heading @ np.cos(angles), by_heading @ np.sin(angles)).sum(axis=(1, 2))
    total = by_heading.sum(axis=(1, 2, 3))
    cancelled = (total - net) / (total + 1)  # less than one cell's worth of motion is mostly noise
    speed = (cells[..., layout.SPEED] * cells[..., layout.MOVING]).sum(axis=(1, 2)) / (total + 1)
    return cancelled * np.minimum(1, speed / _WALKING)


def descent(cells: np.ndarray) -> np.ndarray:
    """Give each step the logarithm of the fastest downward speed, in proportion to the size of what moves."""
    moving = cells[..., layout.MOVING]
    downward = cells[..., layout.DIRECTIONS][..., _DOWNWARD_HEADINGS].sum(axis=-1) / np.maximum(moving, 1e-6)
    extent = np.sqrt((moving > layout.FEW_MOVERS).mean(axis=(1, 2)) + 0.02)
    return np.log1p(_fastest(cells[..., layout.SPEED] * downward) * _PERSON_EXTENT / extent / _WALKING)


@dataclass(frozen=True, kw_only=True)
class MotionKind:
    phrases: tuple[str, ...]
    measure: Callable[[np.ndarray], np.ndarray]  # from float32 cells (steps, rows, columns, dim) to (steps,)
    is_sudden: bool  # whether its highest value in the last two seconds counts, and not its mean
    # The measure's mean and standard deviation over clips with and without such motion: the development parts of the
    # fights, or for `descent` of UR Fall.
    typical: float
    spread: float


MOTION_KINDS = {
    "haste": MotionKind(
        phrases=("running", "something rushing past", "moving at high speed", "racing away"),
        measure=haste,
        is_sudden=False,
        typical=1.45,
        spread=0.5,
    ),
    "agitation": MotionKind(
        phrases=("fast, violent movement", "flailing arms and legs", "a wild commotion", "struggling and shoving"),
        measure=agitation,
        is_sudden=False,
        typical=0.22,
        spread=0.09,
    ),
    "descent": MotionKind(
        phrases=("something dropping", "toppling over", "tumbling down", "plunging downwards"),
        measure=descent,
        is_sudden=True,
        typical=2.05,
        spread=0.35,
    ),
}


def motion_weights(phrases: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Say how much each phrase speaks of each kind of motion, from 0 to 1: (phrases, kinds).

    Args:
        phrases: Each phrase's vector less the mean of the ordinary things', (phrases, dim).
        kinds: The mean vector of each kind's phrases less that of `STILL_PHRASES`, (kinds, dim).
    """
    shares = np.array([nnls(kinds.T.astype(float), phrase.astype(float))[0] for phrase in phrases])
    return ((shares - _CHANCE_SHARE) / (_FULL_SHARE - _CHANCE_SHARE)).clip(0, 1).astype(np.float32)


class RecentMotion:
    """Follows one kind of motion through a camera's steps."""

    def __init__(self, kind: MotionKind) -> None:
        self._kind = kind
        self._earlier = np.zeros(_MEMORY_STEPS - 1, np.float32)

    def push(self, cells: np.ndarray) -> np.ndarray:
        """Give each step the last two seconds' motion, in spreads above the typical: (steps,)."""
        measured = np.concatenate([self._earlier, self._kind.measure(cells)])
        self._earlier = measured[-len(self._earlier) :]
        windows = sliding_window_view(measured, _MEMORY_STEPS)
        recent = windows.max(axis=1) if self._kind.is_sudden else windows.mean(axis=1)
        return _MOST_SPREADS * np.tanh((recent - self._kind.typical) / self._kind.spread / _MOST_SPREADS)
