"""One camera's rows of features through a model and the tracker, whether they come from files or live."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import label

from vadkit.alarms.tracker import Step, Tracker
from vadkit.data.cameras import Camera, Region, Size
from vadkit.data.detections.incident import Box, Incident
from vadkit.data.features.timeline import GapFinder
from vadkit.eval.incidents import Rule
from vadkit.mil.video_model import Block, Judgement, Scorer, VideoModel

if TYPE_CHECKING:
    from vadkit.extract.streaming import FeatureRow

log = logging.getLogger(__name__)

UNFAMILIAR = (
    "is unlike the footage that the run learnt from, so its rate of false alarms will not hold. Extract some normal "
    "footage of this camera, and run: vadkit train --from RUN --features STORE"
)
_UNFAMILIAR_SHARE = 0.5  # of the rows
_JUDGED_AFTER_SECONDS = 10.0  # of live footage
_REHEARSED_ROWS = 100  # that a model which takes over is shown first, so that it knows what moves and what has stayed


class TimedBlock(NamedTuple):
    block: Block
    frames: Sequence[int]  # each row's first, and then the end of the last
    starts: Sequence[float]  # each row's, in seconds


def box_of(scores: np.ndarray, size: Size) -> Box:
    """Frame the highest cell of (rows, columns), with the cells around it that have at least half its odds."""
    odds = scores / np.maximum(1 - scores, 1e-9)
    patches, _ = label(odds >= odds.max() / 2, np.ones((3, 3)))
    rows, columns = np.nonzero(patches == patches.flat[odds.argmax()])
    left, right = (round(int(edge) * size[0] / scores.shape[1]) for edge in (columns.min(), columns.max() + 1))
    top, bottom = (round(int(edge) * size[1] / scores.shape[0]) for edge in (rows.min(), rows.max() + 1))
    return Box(left, top, max(1, right - left), max(1, bottom - top))


class CameraStream:
    """What is known of the camera outlives a file or a connection. Make one with `Predictor.camera_stream`."""

    def __init__(
        self,
        model: VideoModel,
        rule: Rule,
        camera: str,
        ignored: Sequence[Region],
        identify: Callable[[Incident], Incident],
        *,
        is_live: bool,
    ) -> None:
        """The `ignored` regions are in the pixels of the first picture."""
        self._model, self._camera, self._ignored, self._is_live = model, camera, ignored, is_live
        self._tracker = Tracker(rule, identify, camera, model.lag_rows)
        self._scorer: Scorer | None = None
        self.shows_new_view = False  # whether its latest row is unlike any that the model learnt from
        self._first_size: Size = (0, 0)
        self._live_seconds, self._has_warned = 0.0, False
        self._latest: deque[Block] = deque(maxlen=_REHEARSED_ROWS if is_live else 0)
        self._handed_over: list[Judgement] = []  # of the rows that an earlier model was holding back
        self._rehearsed_to_come = 0  # judgements that the scorer still owes for rows that were only shown to it

    @property
    def is_unfamiliar(self) -> bool:
        """Whether most of its footage is unlike any that the model learnt from."""
        return self._scorer is not None and self._scorer.unfamiliar_share > _UNFAMILIAR_SHARE

    def judge(self, blocks: Iterable[TimedBlock], scorer: Scorer | None = None) -> Iterator[Step]:
        """Give a step for each row of one recording or connection. Then call `interrupt`.

        A `scorer` stands in for that of `new_scorer`, in a stream's first footage.
        """
        waiting: deque[Step] = deque()
        for block, frames, starts in blocks:
            if self._scorer is None:
                self._first_size, self._scorer = block.size, scorer or self.new_scorer(block.size)
            self._latest.append(block)
            for row, (seconds, has_gap) in enumerate(zip(block.seconds.tolist(), block.gaps.tolist(), strict=True)):
                end = starts[row] + seconds
                waiting.append(Step(starts[row], end, frames[row], frames[row + 1], 0.0, is_before_gap=has_gap))
            share_before, judgements = self._scorer.unfamiliar_share, self._scorer.push(block)
            self.shows_new_view = self._scorer.unfamiliar_share > share_before or self._scorer.unfamiliar_share == 1
            for judgement in self._due(judgements):
                yield self._track(waiting.popleft(), judgement, block.size)
        if self._scorer and waiting:
            for judgement in self._due(self._scorer.finish()):
                yield self._track(waiting.popleft(), judgement, block.size)

    def judge_live(self, rows: Iterable["FeatureRow"], name: str) -> Iterator[Step]:
        """As `judge`, for rows as they are extracted. `name` is the source's, for a warning."""
        for step in self.judge(_live_blocks(rows)):
            self._live_seconds += step.end - step.start
            if not self._has_warned and self._live_seconds > _JUDGED_AFTER_SECONDS and self.is_unfamiliar:
                self._has_warned = True
                log.warning("%s: %s", name, UNFAMILIAR)
            yield step

    def switch_to(self, other: "CameraStream") -> None:
        """Between two live rows, take the model, rule and ignored regions of an unused stream of the same features.

        Every row is still judged once, and open incidents go on. If it raises, nothing has changed.
        """
        if self._scorer:
            scorer = other.new_scorer(self._first_size)
            judged = sum(len(scorer.push(block)) for block in self._latest)
            self._handed_over = self._due(self._scorer.finish())
            self._scorer, self._rehearsed_to_come = scorer, len(self._latest) - judged
        self._model, self._ignored = other._model, other._ignored
        self._tracker.rule, self._tracker.lag_rows = other._tracker.rule, other._tracker.lag_rows

    def interrupt(self) -> list[Incident]:
        """Say that the footage has ended or broken off, and give the incidents that this ends."""
        if self._scorer:
            self._due(self._scorer.finish())
        self._latest.clear()
        return self._tracker.finish()

    def new_scorer(self, size: Size) -> Scorer:
        return self._model.scorer(Camera(self._camera).ignoring(self._ignored, size), is_live=self._is_live)

    def _due(self, judgements: list[Judgement]) -> list[Judgement]:
        """Give those that belong to the waiting rows, which differ from the scorer's just after a switch."""
        rehearsed = min(self._rehearsed_to_come, len(judgements))
        due = self._handed_over + judgements[rehearsed:]
        self._handed_over, self._rehearsed_to_come = [], self._rehearsed_to_come - rehearsed
        return due

    def _track(self, step: Step, judgement: Judgement, size: Size) -> Step:
        box = judgement.box
        if box is None and judgement.map is not None:
            box = box_of(judgement.map, size)
        judged = step._replace(
            score=judgement.score,
            box=box,
            reason=judgement.reason,
            map=judgement.map,
            thing=judgement.thing,
            alarms=judgement.alarms,
        )
        # A named event has an incident of its own, so the tracker must not see its score as unusual too.
        return self._tracker.add(judged)._replace(score=judgement.highest)


def _live_blocks(rows: Iterable["FeatureRow"]) -> Iterator[TimedBlock]:
    gaps = GapFinder()
    for row in rows:
        length = row.end - row.start
        seen = gaps.seen_seconds(length, row.end_frame - row.start_frame)
        block = Block(
            row.steps if row.step else row.values[None], np.array([seen]), np.array([seen < length]), row.size
        )
        yield TimedBlock(block, (row.start_frame, row.end_frame), (row.start,))
