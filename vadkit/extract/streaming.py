"""Features of frames as they come, with the very values that a store gets."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vadkit.data.features.fusion import fuse
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.steps import Steps
from vadkit.errors import VadkitError
from vadkit.extract.engines import start_engines
from vadkit.extract.engines.base import Engine, Pixels
from vadkit.extract.settings import Settings
from vadkit.extract.stepwise import DescribedStep, StepJoiner, cut_for
from vadkit.video.cutting import Cut, Cutter, Piece
from vadkit.video.readers.base import Frame
from vadkit.video.sampling import Sampler, Sampling

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone


class FeatureRow(NamedTuple):
    start_frame: int
    end_frame: int
    start: float
    end: float
    values: np.ndarray  # float32: (crops, dim) for a clip, or (rows, columns, channels) for a step
    size: tuple[int, int]  # upright (width, height) in pixels
    step: DescribedStep | None = None  # all that is known of it, if it is a step

    @property
    def steps(self) -> Steps:
        assert self.step, "the row is a step"
        return self.step.steps


class Extractor:
    """Holds the engines for one or more streams of features, which it fuses as stores are fused."""

    def __init__(self, streams: Sequence[tuple[Settings, "FrozenBackbone"]], *, steps: bool) -> None:
        self._recipes = [backbone.recipe for _, backbone in streams]
        if steps and not (len(streams) == 1 and self._recipes[0].has_steps):
            raise VadkitError("Only the features of --backbone scene or motion, unfused, have steps. Ask for clips.")
        self.cut = cut_for(self._recipes)._replace(by_steps=steps)
        self._engines = [start_engines(backbone, settings, most=1)[0] for settings, backbone in streams]

    def pieces(self, frames: Iterable[Frame]) -> Iterator[Piece]:
        """Cut frames in this process, as a decoder process does."""
        return Cutter(self.cut).pieces(frames)

    def rows(self, pieces: Iterable[Piece]) -> Iterator[FeatureRow]:
        """Give a row for each piece of one unbroken stretch, as soon as it has come."""
        return self._step_rows(pieces) if self.cut.by_steps else self._clip_rows(pieces)

    def _step_rows(self, pieces: Iterable[Piece]) -> Iterator[FeatureRow]:
        stream = _StepStream(self._engines[0], self._recipes[0])
        for piece in pieces:
            (step,) = stream.steps(piece)
            cells = step.steps.cells[0].astype(np.float32)
            yield FeatureRow(piece.start_frame, piece.end_frame, piece.start, piece.end, cells, piece.size, step)

    def _clip_rows(self, pieces: Iterable[Piece]) -> Iterator[FeatureRow]:
        streams = [
            _StepStream(engine, recipe) if recipe.has_steps else _ClipStream(engine, self.cut, recipe)
            for engine, recipe in zip(self._engines, self._recipes, strict=True)
        ]
        for piece in pieces:
            parts = [stream.values(piece) for stream in streams]
            values = parts[0] if len(parts) == 1 else fuse([part[None] for part in parts])[:][0]
            yield FeatureRow(piece.start_frame, piece.end_frame, piece.start, piece.end, values, piece.size)


class _StepStream:
    def __init__(self, engine: Engine, recipe: Recipe) -> None:
        self._engine, self._joiner = engine, StepJoiner(recipe)

    def steps(self, piece: Piece) -> list[DescribedStep]:
        return self._joiner.add(piece, _run(self._engine, piece.pictures))

    def values(self, piece: Piece) -> np.ndarray:
        self.steps(piece)
        return self._joiner.clip()


class _ClipStream:
    def __init__(self, engine: Engine, cut: Cut, recipe: Recipe) -> None:
        self._engine, self._frames_sent, self._frames_used = engine, cut.frames_used, recipe.frames_used
        # Frames that several networks share come as they are, and each does here what its own decoder would do.
        self._sampler = None if cut.sampling.size else Sampler(Sampling.of(recipe))

    def values(self, piece: Piece) -> np.ndarray:
        """A still clip has the values of the one before it."""
        pixels = piece.pixels
        if pixels and self._sampler:
            frames = dict(zip(self._frames_sent, (frame for run in pixels for frame in run), strict=True))
            pixels = self._sampler.pack([self._sampler.shrink(frames[at]) for at in self._frames_used])
        if pixels:
            self._latest = _run(self._engine, [pixels])[0]
        return self._latest.copy()


def _run(engine: Engine, clips: list[Pixels]) -> np.ndarray:
    if not clips:
        return np.empty(0)
    # For this call alone, so that nothing is held while the caller or another stretch has the thread.
    with engine.running():
        return engine.submit(clips)()[0]
