"""Frames in, steps out; and the motion of some steps as one short vector."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.extract.stepwise import DescribedStep
from vadkit.scene.measuring.flow_helpers import FlowHelpers
from vadkit.scene.measuring.grid import CELL_PIXELS, describe_appearance, grid_shape, pool, quantile, shrink
from vadkit.scene.measuring.precipitation import PrecipitationFilter
from vadkit.video.cutting import MeasuredStep
from vadkit.video.readers.base import Frame

SUMMARY_DIM = 32
_SPEEDS = [layout.SPEED, *range(layout.MEASURED_DIM)[layout.VELOCITY]]
_RATES = [*_SPEEDS, layout.CAMERA_SPEED]


@dataclass(frozen=True)
class StepConfig:
    """These decide the stored values, so a change needs a new version of the steps."""

    longest_seconds: float = 0.5
    early_seconds: float = 0.01  # by which rounded timestamps may fall short
    repeat_seconds: float = 1.0  # for which an unchanged picture may be a slow camera's repeated frame
    frame_seconds: float = 1 / 25  # in a video of one frame
    visible_change: float = 0.04  # of brightness, from 0 to 1
    walking_speed: float = 0.05  # picture heights a second, far from the camera


CONFIG = StepConfig()


class GridStep(NamedTuple):
    start_frame: int
    end_frame: int  # excluded
    start: float  # seconds
    end: float
    cells: np.ndarray  # float32 (rows, columns, MEASURED_DIM)
    frame: np.ndarray  # the last one used, in RGB
    picture: np.ndarray  # that frame, shrunk: uint8 (16 × rows, 16 × columns, 3)
    moved: bool  # whether anything changed, however small or slow


def _is_visible(change: np.ndarray) -> bool:
    """Whether a change of brightness is more than noise, in one place or all over."""
    noise = quantile(np.abs(change), 0.5)
    return bool(
        np.abs(change).max() > max(CONFIG.visible_change, 8 * noise) or abs(change.mean()) > CONFIG.visible_change / 2
    )


class _Picture(NamedTuple):
    """A frame that is measured."""

    seconds: float
    frame: np.ndarray  # RGB
    shrunk: np.ndarray  # RGB, without its snow or rain
    grey: np.ndarray
    smooth: np.ndarray  # that, less its noise
    is_first_cleared: bool  # so that the picture before it still has its flakes


class _Border(NamedTuple):
    """A step is whole."""

    start_frame: int
    end_frame: int
    start: float
    end: float


class _MotionMeter:
    """Gathers the motion between the pictures that it is shown."""

    def __init__(self, first: _Picture, flow: FlowHelpers) -> None:
        self.latest = self._reference = first
        self._flow = flow
        self._pairs: list[tuple[np.ndarray, float]] = []  # motion, and the seconds that it took
        self._flickers: list[np.ndarray] = []
        rows, columns = (side // CELL_PIXELS for side in first.grey.shape)
        self._last = np.zeros((rows, columns, layout.MEASURED_DIM), np.float32)
        self._last_gap = self._unchanged_seconds = 0.0

    def show(self, picture: _Picture) -> None:
        self._flickers.append(pool(cv2.absdiff(self.latest.grey, picture.grey), CELL_PIXELS))
        self.latest, gap = picture, picture.seconds - self._reference.seconds
        if picture.is_first_cleared:
            self._reference = picture
            return
        motion = self._flow.measure(self._reference.smooth, picture.smooth)
        if motion is not None:
            self._pairs.append((motion, gap))
            self._last_gap, self._unchanged_seconds = gap, 0.0
        else:
            self._unchanged_seconds = gap
            # Keeping the older frame gives a repeated frame its true age, and lets a slow mover's change add up.
            if gap < CONFIG.repeat_seconds + CONFIG.early_seconds:
                return
            self._last_gap = 0.0
        self._reference = picture

    def read(self) -> np.ndarray:
        """Describe what was shown since the last reading."""
        cells = np.zeros_like(self._last)
        if self._pairs:
            motions, gaps = zip(*self._pairs, strict=True)
            cells[..., layout.MOTION] = np.mean(motions, axis=0)
            cells[..., _RATES] /= np.mean(gaps)
            cells[..., _SPEEDS] /= cells[..., [layout.MOVING]] + layout.FEW_MOVERS
        elif self._unchanged_seconds < self._last_gap + CONFIG.early_seconds:
            cells[...] = self._last  # the next new frame is not due yet
        cells[..., layout.FLICKER] = np.mean(self._flickers or [self._last[..., layout.FLICKER]], axis=0)
        describe_appearance(self.latest.shrunk, cells)
        self._pairs, self._flickers, self._last = [], [], cells
        return cells.copy()


class GridCutter:
    """Cuts one video into steps, causally and in constant memory.

    It looks at the frames at the start, middle and end of a step, which are the same moments at every usual frame
    rate. The frame at the end is also the next step's first.
    """

    def __init__(self, spare_cores: int = 0, *, clears_weather: bool = True) -> None:
        """With `clears_weather`, snow, rain and moving light are taken out before the motion is measured."""
        self._precipitation = PrecipitationFilter() if clears_weather else None
        self._flow = FlowHelpers(spare_cores, undoes_beams=clears_weather)
        self._waiting: deque[_Picture | _Border] = deque()
        self._frames = self._start_frame = 0
        self._start = self._seconds = 0.0
        self._interval = CONFIG.frame_seconds
        self._is_past_middle = False
        self._last_moved: np.ndarray | None = None

    def push(self, frame: Frame) -> list[GridStep]:
        """Take the next frame, and give the step that it completes, if any. With spare cores, steps come later."""
        assert frame.seconds is not None
        if not self._frames:
            self._start = self._seconds = frame.seconds
            self._grid = grid_shape(*frame.to_rgb().shape[:2])
            self._latest = self._picture(frame)
            self._meter = _MotionMeter(self._latest, self._flow)
        elif frame.seconds > self._seconds:
            self._interval, self._seconds = frame.seconds - self._seconds, frame.seconds
            age = self._seconds - self._start
            if age > layout.STEP_SECONDS - CONFIG.early_seconds or age + self._interval > CONFIG.longest_seconds + 1e-6:
                self._take(frame)
                self._end_step(self._seconds)
            elif age > layout.STEP_SECONDS / 2 - CONFIG.early_seconds and not self._is_past_middle:
                self._take(frame)
                self._is_past_middle = True
        self._frames += 1
        return self._catch_up(self._flow.lead)

    def finish(self) -> list[GridStep]:
        """Give the last steps. The very last may be short."""
        if self._frames > self._start_frame:
            self._end_step(self._seconds + self._interval)
        steps = self._catch_up(0)
        self._flow.close()
        return steps

    def _picture(self, frame: Frame) -> _Picture:
        rgb = frame.to_rgb()
        shrunk, is_first_cleared = shrink(rgb, self._grid), False
        if self._precipitation:
            shrunk, is_first_cleared = self._precipitation(shrunk), self._precipitation.has_just_begun
        grey = cv2.cvtColor(shrunk, cv2.COLOR_RGB2GRAY)
        return _Picture(self._seconds, rgb, shrunk, grey, cv2.GaussianBlur(grey, (3, 3), 0), is_first_cleared)

    def _take(self, frame: Frame) -> None:
        before, self._latest = self._latest, self._picture(frame)
        self._waiting.append(self._latest)
        if not self._latest.is_first_cleared:
            self._flow.expect(before.smooth, self._latest.smooth)

    def _end_step(self, end: float) -> None:
        self._waiting.append(_Border(self._start_frame, self._frames, self._start, end))
        self._start_frame, self._start, self._is_past_middle = self._frames, end, False

    def _catch_up(self, most_waiting: int) -> list[GridStep]:
        steps = []
        while len(self._waiting) > most_waiting:
            due = self._waiting.popleft()
            if isinstance(due, _Border):
                steps.append(self._cut(due))
            else:
                self._meter.show(due)
        return steps

    def _cut(self, border: _Border) -> GridStep:
        cells, picture = self._meter.read(), self._meter.latest
        grey = cells[..., layout.GREY]
        has_drifted = self._last_moved is not None and _is_visible(grey - self._last_moved)
        moved = bool(has_drifted or cells[..., layout.CHANGED].any())
        if moved or self._last_moved is None:
            self._last_moved = grey.copy()
        return GridStep(*border, cells, picture.frame, picture.shrunk, moved)


class CellCutter:
    """Gives each step's cells as they are stored. A subclass adds what else it measures."""

    def __init__(self, spare_cores: int = 0, *, clears_weather: bool = True) -> None:
        self._grid = GridCutter(spare_cores, clears_weather=clears_weather)

    def push(self, frame: Frame) -> list[MeasuredStep]:
        return [self._measure(step, is_last=False) for step in self._grid.push(frame)]

    def finish(self) -> list[MeasuredStep]:
        steps = self._grid.finish()
        return [self._measure(step, is_last=step is steps[-1]) for step in steps]

    def complete(self, step: GridStep, measured: MeasuredStep, *, is_last: bool) -> MeasuredStep:
        return measured

    def _measure(self, step: GridStep, *, is_last: bool) -> MeasuredStep:
        most = np.finfo(np.float16).max
        cells = step.cells.clip(-most, most).astype(np.float16)
        measured = MeasuredStep(step.start_frame, step.end_frame, step.start, step.end, cells)
        return self.complete(step, measured, is_last=is_last)


def clip_vector(steps: Sequence[DescribedStep]) -> np.ndarray:
    """Give the mean of how the whole picture looked in some steps, and then the summary of their motion."""
    overview = np.mean([step.overview for step in steps], axis=0)
    return np.concatenate([overview, summarise(np.concatenate([step.steps.cells for step in steps]))])


def _squash(speed: np.ndarray) -> np.ndarray:
    return np.log1p(speed / CONFIG.walking_speed) / 2


def summarise(cells: np.ndarray) -> np.ndarray:
    """Map (steps, rows, columns, dim) to (SUMMARY_DIM,): how much moves, how fast and which way, each about 0 to 1."""
    motion = np.asarray(cells[..., layout.MOTION], np.float32).reshape(len(cells), -1, layout.MOTION.stop)
    moving, speed = motion[..., layout.MOVING], motion[..., layout.SPEED]
    angles = np.arange(8) * np.pi / 4
    along = (motion[..., layout.VELOCITY] @ np.stack([np.cos(angles), np.sin(angles)])).clip(0)
    fastest = np.sort(speed, axis=1)[:, ::-1]
    by_step = np.stack(
        [
            *(_squash(fastest[:, :count].mean(axis=1)) for count in (1, 4, 16)),
            _squash((speed * moving).sum(axis=1) / (moving.sum(axis=1) + 1)),
            np.sqrt(moving.mean(axis=1)) * 2,
            np.sqrt(motion[..., layout.CHANGED].mean(axis=1)) * 2,
            (moving > layout.FEW_MOVERS).mean(axis=1) * 2,
            _squash(motion[:, 0, layout.CAMERA_SPEED]),
        ]
    )
    fastest_each_way = _squash(np.sort(along, axis=1)[:, -4:].mean(axis=1).max(axis=0))
    share_each_way = np.sqrt(motion[..., layout.DIRECTIONS].mean(axis=(0, 1))) * 4
    parts = by_step.mean(axis=1), by_step.max(axis=1), fastest_each_way, share_each_way
    return np.concatenate(parts).astype(np.float32)
