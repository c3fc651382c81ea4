"""Frames in, steps out."""

from typing import NamedTuple

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.video.motion.grid import CELL_PIXELS, describe_look, grid_shape, pool, quantile, shrink
from vadkit.video.motion.movers import measure_motion
from vadkit.video.readers.base import Frame

_LONGEST_STEP = 0.5
_EARLY = 0.01  # seconds by which rounded timestamps may fall short
_LONGEST_REPEAT = 1.0  # seconds for which an unchanged picture may be a slow camera's repeated frame
_USUAL_INTERVAL = 1 / 25  # for a video of one frame
_VISIBLE_CHANGE = 0.04
_SPEEDS = [layout.SPEED, *range(layout.MEASURED_DIM)[layout.VELOCITY]]
_RATES = [*_SPEEDS, layout.CAMERA_SPEED]


class Step(NamedTuple):
    start_frame: int
    end_frame: int  # excluded
    start: float  # seconds
    end: float
    cells: np.ndarray  # float32 (rows, columns, MEASURED_DIM)
    picture: np.ndarray  # the last frame used, shrunk: uint8 (16 × rows, 16 × columns, 3)
    moved: bool  # whether anything changed, however small or slow


def _is_visible(change: np.ndarray) -> bool:
    """Whether a change of brightness is more than noise, in one place or all over."""
    noise = quantile(np.abs(change), 0.5)
    return bool(np.abs(change).max() > max(_VISIBLE_CHANGE, 8 * noise) or abs(change.mean()) > _VISIBLE_CHANGE / 2)


class _Meter:
    """Gathers the motion between the frames that it is shown."""

    def __init__(self, rgb: np.ndarray, seconds: float) -> None:
        self._grid = grid_shape(*rgb.shape[:2])
        self.picture = shrink(rgb, self._grid)
        self._grey = cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)
        self._reference, self._reference_seconds = cv2.GaussianBlur(self._grey, (3, 3), 0), seconds
        self._pairs: list[tuple[np.ndarray, float]] = []  # motion, and the seconds that it took
        self._flickers: list[np.ndarray] = []
        self._last = np.zeros((*self._grid, layout.MEASURED_DIM), np.float32)
        self._last_gap = self._unchanged_seconds = 0.0

    def show(self, rgb: np.ndarray, seconds: float) -> None:
        self.picture = shrink(rgb, self._grid)
        previous, self._grey = self._grey, cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)
        self._flickers.append(pool(cv2.absdiff(previous, self._grey), CELL_PIXELS))
        smooth, gap = cv2.GaussianBlur(self._grey, (3, 3), 0), seconds - self._reference_seconds
        motion = measure_motion(self._reference, smooth)
        if motion is not None:
            self._pairs.append((motion, gap))
            self._last_gap, self._unchanged_seconds = gap, 0.0
        else:
            self._unchanged_seconds = gap
            # Keeping the older frame gives a repeated frame its true age, and lets a slow mover's change add up.
            if gap < _LONGEST_REPEAT + _EARLY:
                return
            self._last_gap = 0.0
        self._reference, self._reference_seconds = smooth, seconds

    def read(self) -> np.ndarray:
        """Describe what was shown since the last reading."""
        cells = np.zeros_like(self._last)
        if self._pairs:
            motions, gaps = zip(*self._pairs, strict=True)
            cells[..., layout.MOTION] = np.mean(motions, axis=0)
            cells[..., _RATES] /= np.mean(gaps)
            cells[..., _SPEEDS] /= cells[..., [layout.MOVING]] + layout.FEW_MOVERS
        elif self._unchanged_seconds < self._last_gap + _EARLY:
            cells[...] = self._last  # the next new frame is not due yet
        cells[..., layout.FLICKER] = np.mean(self._flickers or [self._last[..., layout.FLICKER]], axis=0)
        describe_look(self.picture, cells)
        self._pairs, self._flickers, self._last = [], [], cells
        return cells.copy()


class StepCutter:
    """Cuts one video into steps, causally and in constant memory.

    It looks at the frames at the start, middle and end of a step, which are the same moments at every usual frame
    rate. The frame at the end is also the next step's first.
    """

    def __init__(self) -> None:
        self._meter: _Meter | None = None
        self._frames = self._start_frame = 0
        self._start = self._seconds = 0.0
        self._interval = _USUAL_INTERVAL
        self._is_past_middle = False
        self._last_moved: np.ndarray | None = None

    def push(self, frame: Frame) -> list[Step]:
        """Take the next frame, and give the step that it completes, if any."""
        assert frame.seconds is not None
        steps = []
        if self._meter is None:
            self._meter = _Meter(frame.to_rgb(), frame.seconds)
            self._start = self._seconds = frame.seconds
        elif frame.seconds > self._seconds:
            self._interval, self._seconds = frame.seconds - self._seconds, frame.seconds
            age = self._seconds - self._start
            if age > layout.STEP_SECONDS - _EARLY or age + self._interval > _LONGEST_STEP + 1e-6:
                self._meter.show(frame.to_rgb(), self._seconds)
                steps.append(self._cut(self._meter, self._seconds))
            elif age > layout.STEP_SECONDS / 2 - _EARLY and not self._is_past_middle:
                self._meter.show(frame.to_rgb(), self._seconds)
                self._is_past_middle = True
        self._frames += 1
        return steps

    def finish(self) -> list[Step]:
        """Give the last step, which may be short."""
        if self._meter is None or self._frames == self._start_frame:
            return []
        return [self._cut(self._meter, self._seconds + self._interval)]

    def _cut(self, meter: _Meter, end: float) -> Step:
        cells = meter.read()
        grey = cells[..., layout.GREY]
        has_drifted = self._last_moved is not None and _is_visible(grey - self._last_moved)
        moved = bool(has_drifted or cells[..., layout.CHANGED].any())
        if moved or self._last_moved is None:
            self._last_moved = grey.copy()
        step = Step(self._start_frame, self._frames, self._start, end, cells, meter.picture, moved)
        self._start_frame, self._start, self._is_past_middle = self._frames, end, False
        return step
