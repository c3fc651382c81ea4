"""How frames become the pieces that features are computed from. Files, cameras and a user's frames share it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from vadkit.data.features.recipe import Recipe
from vadkit.data.features.timeline import ASSUMED_FPS, CLIP_FRAMES
from vadkit.video.readers.base import Frame
from vadkit.video.sampling import Sampler, Sampling


class Cut(NamedTuple):
    frames_used: tuple[int, ...] = ()  # the frames of each clip that some network sees
    look_size: tuple[int, int] | None = None  # (height, width) of the pictures for `scene`, which also needs steps
    by_steps: bool = False  # whether a piece is one step rather than one clip
    sampling: Sampling = Sampling()  # of those frames; where several networks share them, they stay as they are

    @classmethod
    def serving(cls, recipes: Sequence[Recipe]) -> Self:
        look_size = next((recipe.resize for recipe in recipes if recipe.scene), None)
        clips = [recipe for recipe in recipes if not recipe.scene]
        if len(clips) == 1:
            return cls(clips[0].frames_used, look_size, sampling=Sampling.of(clips[0]))
        return cls(tuple(sorted({frame for recipe in clips for frame in recipe.frames_used})), look_size)


class SceneStep(NamedTuple):
    start_frame: int
    end_frame: int
    start: float
    end: float
    cells: np.ndarray  # float16 (rows, columns, MEASURED_DIM)
    picture: np.ndarray | None  # for the network; None where the last look still serves


class Piece(NamedTuple):
    """A clip or a step. Frames and seconds count from the start of the stretch, and exclude the end."""

    start_frame: int
    end_frame: int  # of real frames: a video's last clip is padded
    start: float
    end: float
    size: tuple[int, int]  # upright (width, height) of the stretch's first frame
    pixels: list[np.ndarray]  # `frames_used`, as runs (n, height, width, 3) of one size each; none if it is still
    steps: list[SceneStep]  # those that start within it

    @property
    def looks(self) -> list[list[np.ndarray]]:
        """The pictures of its steps, each as a clip of one frame."""
        return [[step.picture[None]] for step in self.steps if step.picture is not None]

    @property
    def nbytes(self) -> int:
        return sum(run.nbytes for runs in (self.pixels, *self.looks) for run in runs) + sum(
            step.cells.nbytes for step in self.steps
        )


class _ClipCutter:
    def __init__(self, cut: Cut, sampler: Sampler, size: tuple[int, int], first_frame: int) -> None:
        self._used, self._sampler, self._size = cut.frames_used, sampler, size
        # Whether a clip is still depends on those before it, wanted or not.
        self._first_seen = 0 if cut.sampling.skips_still else first_frame
        self._pixels: dict[int, np.ndarray] = {}
        self._start_frame = self._count = 0
        self._start = self._interval = 0.0

    def push(self, frame: Frame) -> list[Piece]:
        """Convert only the frames that a backbone sees, each while it is fresh in the processor's cache."""
        self._latest = frame
        if not self._count:
            self._start = frame.seconds or 0.0
        if self._count in self._used and self._start_frame >= self._first_seen:
            self._pixels[self._count] = self._sampler.shrink(frame.to_rgb())
        self._count += 1
        return self.finish() if self._count == CLIP_FRAMES else []

    def finish(self) -> list[Piece]:
        """A short last clip repeats its last frame."""
        count, pixels, start_frame = self._count, self._pixels, self._start_frame
        self._count, self._pixels, self._start_frame = 0, {}, start_frame + count
        if not count:
            return []
        last, runs = self._latest.seconds or 0.0, []
        self._interval = (last - self._start) / (count - 1) if count > 1 else self._interval
        if self._used and start_frame >= self._first_seen:
            if max(self._used) >= count and count - 1 not in pixels:
                pixels[count - 1] = self._sampler.shrink(self._latest.to_rgb())
            runs = self._sampler.pack([pixels[min(index, count - 1)] for index in self._used])
        return [Piece(start_frame, self._start_frame, self._start, last + self._interval, self._size, runs, [])]


class Cutter:
    """Cuts one unbroken stretch, causally and in constant memory."""

    def __init__(self, cut: Cut, first_frame: int = 0) -> None:
        """Pieces that start before `first_frame` are not wanted, and may get no pixels."""
        self._cut, self._first_frame = cut, first_frame
        self.sampler = Sampler(cut.sampling)
        self.size = 0, 0

    def pieces(self, frames: Iterable[Frame]) -> Iterator[Piece]:
        clips: deque[Piece] = deque()
        steps: list[SceneStep] = []
        measured = 0  # frames
        for new_clips, new_steps in self._cut_both(frames):
            if self._cut.by_steps:
                yield from (Piece(*step[:4], self.size, [], [step]) for step in new_steps)
                continue
            clips += new_clips
            steps += new_steps
            measured = steps[-1].end_frame if steps else measured
            # A clip waits for the step that holds its last frame.
            while clips and (not self._cut.look_size or clips[0].end_frame <= measured):
                clip = clips.popleft()
                within = sum(step.start_frame < clip.end_frame for step in steps)
                yield clip._replace(steps=steps[:within])
                del steps[:within]

    def _cut_both(self, frames: Iterable[Frame]) -> Iterator[tuple[list[Piece], list[SceneStep]]]:
        clips = steps = None
        if self._cut.look_size:
            from vadkit.video.looking import LookCutter  # here, since OpenCV takes a while to load

            steps = LookCutter(self._cut.look_size)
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
