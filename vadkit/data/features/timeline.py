"""Which frames and seconds each row of a video's features, or of its scores, stands for."""

from collections import deque
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from statistics import median_low
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from vadkit.data.features.meta import Meta

CLIP_FRAMES = 16
ASSUMED_FPS = 30.0  # where nothing tells a video's rate
# Extractors pad or drop a video's tail, and lists count one too many; none is off by two clips.
MAX_FRAME_GAP = 2 * CLIP_FRAMES


class Row(StrEnum):
    """What a row is."""

    FRAME = "frame"
    STEP = "step"  # a fraction of a second, whatever the frame rate
    CLIP = "clip"
    SEGMENT = "segment"  # an equal division of its video


_FRAMES_A_ROW = {Row.FRAME: 1, Row.CLIP: CLIP_FRAMES}


class GapFinder:
    """Tells, row after row, how much of a row's time was seen.

    Recorders skip what is still, and the row before such a gap lasts until the footage goes on. A slow camera has long
    rows too, so each row is held against those before it.
    """

    SHORTEST_SECONDS = 1.0  # of a gap
    _FIRST_INTERVAL = 0.25  # seconds from frame to frame, until a row has shown the camera's own

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=5)

    def seen_seconds(self, seconds: float, frames: int) -> float:
        """Take the next row's length. Give that back, or less if the row holds a gap."""
        frames = max(1, frames)
        expected = frames * (median_low(self._intervals) if self._intervals else self._FIRST_INTERVAL)
        self._intervals.append(seconds / frames)
        return expected if seconds > 2 * expected + self.SHORTEST_SECONDS else seconds


def _recorded_clock(meta: Meta, row: Row) -> tuple[list[int], list[float]] | None:
    if (end := meta.get("seconds")) is None:
        return None
    if row is Row.STEP:
        known = dict(zip(meta["step_start_frames"], meta["step_start_seconds"], strict=False))
    elif clip_starts := meta.get("clip_start_seconds"):
        known = dict(zip(range(0, meta["frames"], CLIP_FRAMES), clip_starts, strict=False))
    else:
        return None
    known = dict(meta.get("uneven_frame_seconds", ())) | known | {meta["frames"]: end}
    return (frames := sorted(known)), [known[frame] for frame in frames]


@dataclass(frozen=True, eq=False)
class Timeline:
    row: Row
    borders: np.ndarray  # each row's first frame, and then the video's length
    covered: int | None  # frames that the rows stand for, with padding; None where nothing tells a length
    clock: tuple[ArrayLike, ArrayLike] | None = None  # some frames and their seconds, where those are known

    @classmethod
    def of(cls, row: Row, rows: int, frames: int | None = None) -> Self:
        """Lay rows over a video: padding is trimmed, and the last row extends over a dropped tail."""
        if row is Row.SEGMENT:
            return cls(row, -(-np.arange(rows + 1) * (frames or rows) // rows), frames)
        starts, covered = np.arange(rows) * _FRAMES_A_ROW[row], rows * _FRAMES_A_ROW[row]
        return cls(row, np.append(starts.clip(max=frames or covered), frames or covered), covered)

    @classmethod
    def of_steps(cls, borders: ArrayLike) -> Self:
        return cls(Row.STEP, steps := np.asarray(borders), int(steps[-1]))

    @classmethod
    def recorded(cls, meta: Meta, row: Row, rows: int, frames: int | None = None) -> Self:
        """Follow what extraction recorded. `frames` serves where it recorded no length."""
        frames = meta.get("frames") or frames or meta.get("clips_pooled", 0) * CLIP_FRAMES or None
        if row is Row.STEP:
            timeline = cls.of_steps([*meta["step_start_frames"], meta["frames"]])
        else:
            timeline = cls.of(Row.SEGMENT if meta.get("pooled") else row, rows, frames)
        return replace(timeline, clock=_recorded_clock(meta, row))

    def __len__(self) -> int:
        return len(self.borders) - 1

    @property
    def frames(self) -> int | None:
        return None if self.covered is None else int(self.borders[-1])

    @property
    def surplus(self) -> int:
        """Frames that the rows cover past the video's end; negative where they stop short."""
        return 0 if self.covered is None else self.covered - int(self.borders[-1])

    @property
    def fits(self) -> bool:
        return abs(self.surplus) < MAX_FRAME_GAP

    def with_padding(self) -> Self:
        """Count the last clip's padding as frames."""
        return self.of(self.row, len(self), self.covered) if self.surplus > 0 else self

    def at_rate(self, fps: float | None) -> Self:
        """Time the frames by a rate, unless timestamps already do."""
        end = self.borders[-1]
        return replace(self, clock=([0, end], [0, end / fps])) if fps and not self.clock else self

    @property
    def times(self) -> np.ndarray:
        """Each row's start in seconds, and then the video's end. It needs a clock."""
        return self.seconds_at(self.borders)

    @cached_property
    def seen_seconds(self) -> np.ndarray:
        """Each row's length in seconds, less any gap in the footage. It needs a clock."""
        seconds = np.diff(self.times)
        if seconds.max(initial=0) <= GapFinder.SHORTEST_SECONDS:
            return seconds
        return np.array(list(map(GapFinder().seen_seconds, seconds.tolist(), np.diff(self.borders).tolist())))

    @cached_property
    def gaps(self) -> np.ndarray:
        """Whether footage is missing within each row. It needs a clock."""
        return self.seen_seconds < np.diff(self.times)

    def seconds_at(self, frames: ArrayLike) -> np.ndarray:
        assert self.clock
        return np.interp(np.asarray(frames, float), *self.clock)  # type: ignore[arg-type]

    def frames_at(self, seconds: ArrayLike) -> np.ndarray:
        """Go by the timestamps, since frame ÷ rate is wrong wherever the rate varies. Past the end, the mean holds."""
        assert self.clock
        frames, times = map(np.asarray, self.clock)
        past_the_end = np.maximum(0, np.asarray(seconds) - times[-1]) * frames[-1] / (times[-1] - times[0])
        return np.rint(np.interp(np.asarray(seconds, float), times, frames) + past_the_end).astype(int)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each frame its row's value."""
        return values.repeat(np.diff(self.borders), axis=0)
