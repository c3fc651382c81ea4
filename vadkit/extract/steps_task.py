"""A video of a stepwise backbone on its way into the store."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vadkit.data.cameras import Size
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.steps import Steps
from vadkit.data.features.store_writer import VideoWriter
from vadkit.extract.progress import Progress
from vadkit.extract.stepwise import StepJoiner
from vadkit.extract.video_task import VideoTask
from vadkit.video.cutting import MeasuredStep, Piece
from vadkit.video.sources import Source

# Is told of a video's steps in order, each with what was stored of it and the picture's size.
StepListener = Callable[[MeasuredStep, Steps, Size], None]


class StepsTask(VideoTask):
    """A step may reuse an earlier look, so pieces that several engines finish out of turn wait for it."""

    def __init__(
        self, source: Source, writer: VideoWriter, progress: Progress, recipe: Recipe, listener: StepListener | None
    ) -> None:
        super().__init__(source, writer, progress)
        self._listener = listener
        self._joiner, self._arrays = StepJoiner(recipe), recipe.step_arrays
        self._early: dict[int, tuple[Piece, np.ndarray, dict[str, Any]]] = {}
        self._next_frame = self._reused = 0
        self._start_frames: list[int] = []
        self._start_seconds: list[float] = []

    def resume(self, fingerprint: str) -> int:
        """Start again, since each step depends on those before it."""
        with self._lock:
            if self.is_open:
                self._writer.start_steps(self._arrays)
        return 0

    def _store(self, piece: Piece, features: np.ndarray, record: dict[str, Any]) -> None:
        self._early[piece.start_frame] = piece, features, record
        while self._next_frame in self._early:
            piece, features, record = self._early.pop(self._next_frame)
            for step, described in zip(piece.steps, self._joiner.add(piece, features), strict=True):
                self._writer.write_steps(described.steps)
                self._start_frames.append(step.start_frame)
                self._start_seconds.append(step.start)
                self._reused += 0 if step.pictures else 1
                if self._listener:
                    self._listener(step, described.steps, piece.size)
            super()._store(piece, self._joiner.clip()[None], record)
            self._next_frame = piece.end_frame

    def _own_meta(self, meta: dict[str, Any]) -> dict[str, Any]:
        start = (meta["clip_start_seconds"] or [0.0])[0]  # pieces count from the first frame
        return {
            "step_start_frames": self._start_frames,
            "step_start_seconds": [round(start + seconds, 6) for seconds in self._start_seconds],
            "looks_reused": self._reused,
        }
