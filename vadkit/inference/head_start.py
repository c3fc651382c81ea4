"""Scoring one video's steps while it is still being extracted."""

from collections import deque
from collections.abc import Callable

import numpy as np

from vadkit.data.cameras import Size
from vadkit.data.features.steps import Steps
from vadkit.data.features.timeline import GapFinder
from vadkit.inference.camera_stream import box_of
from vadkit.mil.video_model import Block, Judgement, Scorer, VideoPart
from vadkit.video.cutting import MeasuredStep

_STEPS_AT_ONCE = 64  # one at a time, the scorer would find the processor's cache cold
_SAME_SECONDS = 1e-5  # a store rounds its times to a microsecond


class HeadStart(Scorer):
    """Takes the steps as they are stored. Given the stored video afterwards, it has most of its answers ready."""

    def __init__(self, new_scorer: Callable[[Size], Scorer], *, keeps_maps: bool) -> None:
        self._new_scorer, self._keeps_maps = new_scorer, keeps_maps
        self._gaps = GapFinder()
        self._waiting: list[tuple[Steps, float, bool]] = []  # each with its seconds, and whether it holds a gap
        self._seconds: list[float] = []  # of the steps that were scored
        self._ready: deque[Judgement] = deque()
        self._rows_given = 0

    def add(self, step: MeasuredStep, stored: Steps, size: Size) -> None:
        """The latest step always waits, since only the store knows when a video's last one ends."""
        if len(self._waiting) == _STEPS_AT_ONCE:
            self._score_waiting(size)
        length = step.end - step.start
        seen = self._gaps.seen_seconds(length, step.end_frame - step.start_frame)
        self._waiting.append((stored, seen, seen < length))

    def fits(self, part: VideoPart) -> bool:
        """Whether it has scored the start of this video, on the same clock. One extracted earlier gave it nothing."""
        if not self._seconds or len(self._seconds) + len(self._waiting) != len(part):
            return False
        return np.allclose(self._seconds, part.seconds[: len(self._seconds)], rtol=0, atol=_SAME_SECONDS)

    def push(self, block: Block) -> list[Judgement]:
        scored = min(len(block.seconds), len(self._seconds) - self._rows_given)
        self._rows_given += scored
        if scored == len(block.seconds):
            return [self._ready.popleft() for _ in range(min(scored, len(self._ready)))]
        rest = Block(block.steps[scored:], block.seconds[scored:], block.gaps[scored:], block.size)
        judgements = [*self._ready, *self._scorer.push(rest)]
        self.unfamiliar_share = self._scorer.unfamiliar_share
        return judgements

    def finish(self) -> list[Judgement]:
        return self._scorer.finish()

    def _score_waiting(self, size: Size) -> None:
        if not self._seconds:
            self._scorer = self._new_scorer(size)
        steps, seconds, gaps = zip(*self._waiting, strict=True)
        judgements = self._scorer.push(Block(Steps.join(steps), np.array(seconds), np.array(gaps), size))
        self._ready += (self._lightened(judgement, size) for judgement in judgements)
        self._seconds += seconds
        self._waiting = []

    def _lightened(self, judgement: Judgement, size: Size) -> Judgement:
        """A day's maps would take hundreds of megabytes."""
        if self._keeps_maps or judgement.map is None:
            return judgement
        return judgement._replace(map=None, box=judgement.box or box_of(judgement.map, size))
