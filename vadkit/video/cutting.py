"""How frames become the pieces that features are computed from. Files, cameras and a user's frames share it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from statistics import median
from typing import NamedTuple, Protocol

import numpy as np

from vadkit.data.features.steps import no_looks, no_tracks
from vadkit.data.features.timeline import ASSUMED_FPS, CLIP_FRAMES
from vadkit.video.readers.base import Frame, last_frame_seconds
from vadkit.video.sampling import Sampler, Sampling


class MeasuredStep(NamedTuple):
    start_frame: int
    end_frame: int
    start: float
    end: float
    cells: np.ndarray  # float16 (rows, columns, channels)
    pictures: Sequence[np.ndarray] = ()  # for the network: uint8 RGB, of its size
    tracks: np.ndarray = no_tracks()
    looks: np.ndarray = no_looks()  # what each picture shows, as yet without its vector


class StepCutter(Protocol):
    """Cuts one unbroken stretch into steps, causally and in constant memory."""

    def push(self, frame: Frame) -> list[MeasuredStep]:
        """Take the next frame, and give the steps that it completes."""

    def finish(self) -> list[MeasuredStep]: ...


class Cut(NamedTuple):
    frames_used: tuple[int, ...] = ()  # the frames of each clip that some network sees
    step_cutter: Callable[[int], StepCutter] | None = None  # for a backbone that measures steps; given spare cores
    by_steps: bool = False  # whether a piece is one step rather than one clip
    sampling: Sampling = Sampling()  # of those frames; where several networks share them, they stay as they are


class Piece(NamedTuple):
    """A clip or a step. Frames and seconds count from the start of the stretch, and exclude the end."""

    start_frame: int
    end_frame: int  # of real frames: a video's last clip is padded
    start: float
    end: float
    size: tuple[int, int]  # upright (width, height) of the stretch's first frame
    pixels: list[np.ndarray]  # `frames_used`, as runs (n, height, width, 3) of one size each; none if it is still
    steps: list[MeasuredStep]  # those that start within it

    @property
    def pictures(self) -> list[list[np.ndarray]]:
        """The pictures of its steps, each as a clip of one frame."""
        return [[picture[None]] for picture in chain.from_iterable(step.pictures for step in self.steps)]

    @property
    def nbytes(self) -> int:
        arrays = chain(self.pixels, *self.pictures, (step.cells for step in self.steps))
        return sum(array.nbytes for array in arrays)


class _ClipCutter:
    def __init__(self, cut: Cut, sampler: Sampler, size: tuple[int, int], first_frame: int) -> None:
        self._used, self._sampler, self._size = cut.frames_used, sampler, size
        # Whether a clip is still depends on those before it, wanted or not.
        self._first_seen = 0 if cut.sampling.skips_still else first_frame
        self._pixels: dict[int, np.ndarray] = {}
        self._times: list[float] = []  # of the clip's frames so far
        self._start_frame, self._interval = 0, 0.0

    def push(self, frame: Frame) -> list[Piece]:
        """Convert only the frames that a backbone sees, each while it is fresh in the processor's cache."""
        self._latest = frame
        place = len(self._times)
        if place in self._used and self._start_frame >= self._first_seen:
            self._pixels[place] = self._sampler.shrink(frame.to_rgb())
        self._times.append(frame.seconds or 0.0)
        return self.finish() if len(self._times) == CLIP_FRAMES else []

    def finish(self) -> list[Piece]:
        """A short last clip repeats its last frame."""
        times, pixels, start_frame = self._times, self._pixels, self._start_frame
        count, runs = len(times), []
        self._times, self._pixels, self._start_frame = [], {}, start_frame + count
        if not count:
            return []
        if count > 1:
            usual = median(later - earlier for earlier, later in pairwise(times))
            self._interval = last_frame_seconds(mean=(times[-1] - times[0]) / (count - 1), usual=usual)
        if self._used and start_frame >= self._first_seen:
            if max(self._used) >= count and count - 1 not in pixels:
                pixels[count - 1] = self._sampler.shrink(self._latest.to_rgb())
            runs = self._sampler.pack([pixels[min(index, count - 1)] for index in self._used])
        return [Piece(start_frame, self._start_frame, times[0], times[-1] + self._interval, self._size, runs, [])]


class Cutter:
    """Cuts one unbroken stretch, causally and in constant memory."""

    def __init__(self, cut: Cut, first_frame: int = 0, spare_cores: int = 0) -> None:
        """Pieces before `first_frame` are not wanted, and may get no pixels. With `spare_cores`, pieces come later."""
        self._cut, self._first_frame, self._spare_cores = cut, first_frame, spare_cores
        self.sampler = Sampler(cut.sampling)
        self.size = 0, 0

    def pieces(self, frames: Iterable[Frame]) -> Iterator[Piece]:
        clips: deque[Piece] = deque()
        steps: list[MeasuredStep] = []
        measured = 0  # frames
        for new_clips, new_steps in self._cut_both(frames):
            if self._cut.by_steps:
                yield from (Piece(*step[:4], self.size, [], [step]) for step in new_steps)
                continue
            clips += new_clips
            steps += new_steps
            measured = steps[-1].end_frame if steps else measured
            # A clip waits for the step that holds its last frame.
            while clips and (not self._cut.step_cutter or clips[0].end_frame <= measured):
                clip = clips.popleft()
                within = sum(step.start_frame < clip.end_frame for step in steps)
                yield clip._replace(steps=steps[:within])
                del steps[:within]

    def _cut_both(self, frames: Iterable[Frame]) -> Iterator[tuple[list[Piece], list[MeasuredStep]]]:
        clips = None
        steps = self._cut.step_cutter(self._spare_cores) if self._cut.step_cutter else None
        origin = 0.0
        for index, frame in enumerate(frames):
            seconds = index / ASSUMED_FPS if frame.seconds is None else frame.seconds
            if clips is None:
                height, width, _ = frame.to_rgb().shape
                self.size, origin = (width, height), seconds
                clips = _ClipCutter(self._cut, self.sampler, self.size, self._first_frame)
            frame = frame._replace(seconds=seconds - origin)
            yield clips.push(frame), steps.push(frame) if steps else []
        if clips:
            yield clips.finish(), steps.finish() if steps else []
