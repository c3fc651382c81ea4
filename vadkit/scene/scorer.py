"""Judging a camera's steps as they come: by what is usual, and then by what labels and marks taught."""

from typing import NamedTuple

import numpy as np

from vadkit.alarms.tracker import Alarm
from vadkit.data.cameras import Size
from vadkit.data.detections.incident import Box, IncidentKind
from vadkit.mil.video_model import Block, Judgement, Scorer
from vadkit.scene.camera_scorer import CellScores
from vadkit.scene.cell_network import CellNetwork, InputMaker, Neighbours, StepInputs, blend
from vadkit.scene.corrections import Corrections
from vadkit.scene.faults import FAULTS
from vadkit.scene.look_knowledge import LookKnowledge
from vadkit.scene.look_probe import LookProbe, ProbeReader
from vadkit.scene.look_scorer import LookScorer
from vadkit.scene.recent_looks import RecentLooks
from vadkit.scene.recognition import RecognisingScorer
from vadkit.scene.sightings import SightingReader

LAG_STEPS = 2  # one for the networks' inputs, and one to smooth their scores
_NEIGHBOURS_SHARE = 1 / 6  # each; labels teach an event's peak, and its start and end lie beside that
_LIKE_LABELS = "movement like that in the abnormal videos"
_LOOKS_LIKE_LABELS = "a sight like those in the abnormal videos"
_TELLING_LOOKS = 0.5  # the logarithm of the odds that looks must add to give the reason
_LIKE_MARKS = "movement like that in the marked events"


class Taught(NamedTuple):
    """What a model knows besides what is usual."""

    network: CellNetwork | None = None  # from video labels
    trust: float = 0.0  # its share of the score
    corrections: Corrections | None = None  # from marks
    probe: LookProbe | None = None  # from video labels, on the looks

    @property
    def lag_steps(self) -> int:
        return LAG_STEPS if self.network or self.corrections else 0

    @property
    def has_labels(self) -> bool:
        """Whether video labels have a share in the scores, which are then on a scale of their own."""
        return bool(self.trust) or self.probe is not None

    def network_scores(self, step: StepInputs) -> np.ndarray:
        """Give the scores by labels and by marks, as (2, rows, columns)."""
        scores = np.zeros((2, *step.scored.map.shape), np.float32)
        if self.network:
            scores[0] = self.network.scores(step.inputs)
        if self.corrections and self.corrections.network:
            scores[1] = self.corrections.network.scores(step.inputs)
        if step.scored.ignored is not None:
            scores[:, step.scored.ignored] = 0
        return scores

    def rescored(self, step: StepInputs, by_labels: np.ndarray, by_marks: np.ndarray) -> StepInputs:
        scored = step.scored
        if scored.is_blind:  # nothing hides a fault of the camera
            return step
        scores = blend(scored.map, by_labels, self.trust)
        is_like_labels = self.trust * by_labels > scores / 2
        if self.probe:
            scores = self.probe.blend(scores, scored.by_looks)
        is_like_marks = np.zeros_like(is_like_labels)
        if self.corrections:
            scores = self.corrections.examples.lower(scores, step)
            raised = self.corrections.raised(by_marks, self.trust)
            is_like_marks = raised > scores
            scores = np.maximum(scores, raised)
        highest, reason = scores.argmax(), scored.reason
        if is_like_marks.flat[highest]:
            reason = _LIKE_MARKS
        elif self.probe and self.probe.mixing[1] * scored.by_looks > _TELLING_LOOKS:
            reason = _LOOKS_LIKE_LABELS
        elif is_like_labels.flat[highest]:
            reason = _LIKE_LABELS
        return step._replace(scored=scored._replace(map=scores.astype(np.float32), reason=reason))


class TaughtScorer:
    """Scores each step again, `LAG_STEPS` late."""

    def __init__(self, taught: Taught) -> None:
        self._taught, self._inputs = taught, InputMaker()
        self._smoothing: Neighbours[tuple[StepInputs, np.ndarray]] = Neighbours()
        self._sightings, self._recent_looks = SightingReader(), RecentLooks()
        self._probe = ProbeReader(taught.probe) if taught.probe else None

    def push(self, scored: CellScores) -> list[StepInputs]:
        if self._probe:
            sightings = self._sightings.push(scored.step.cells[0], scored.step.looks, scored.ignored)
            scored = scored._replace(by_looks=self._probe.push(sightings))
        return self._smooth(self._inputs.push(scored))

    def flush(self) -> list[StepInputs]:
        due = self._smooth(self._inputs.flush())
        self._recent_looks = RecentLooks()
        return due + [self._rescore(*three) for three in self._smoothing.flush()]

    def _smooth(self, steps: list[StepInputs]) -> list[StepInputs]:
        due = []
        for step in steps:
            self._recent_looks = self._recent_looks.after(step.scored.step)
            due += self._smoothing.push((step._replace(looks=self._recent_looks), self._taught.network_scores(step)))
        return [self._rescore(*three) for three in due]

    def _rescore(self, *three: tuple[StepInputs, np.ndarray]) -> StepInputs:
        (_, before), (step, now), (_, after) = three
        by_labels, by_marks = now + _NEIGHBOURS_SHARE * (before + after - 2 * now)
        return self._taught.rescored(step, by_labels, by_marks)


class SceneScorer(Scorer):
    """Its results are the same however the steps are split into blocks."""

    def __init__(self, usual: RecognisingScorer, taught: Taught, looks: LookKnowledge | None = None) -> None:
        self._usual = usual
        self._looks = LookScorer(looks, usual.signals, has_labels=taught.has_labels) if looks else None
        self._taught = TaughtScorer(taught) if taught.lag_steps else None
        self._size: Size = (0, 0)

    def push(self, block: Block) -> list[Judgement]:
        self._size, due = block.size, []
        for scored in self._usual.score(block):
            due += [step.scored for step in self._taught.push(scored)] if self._taught else [scored]
        self.unfamiliar_share = self._usual.unfamiliar_share
        return [self._judgement(scored) for scored in due]

    def finish(self) -> list[Judgement]:
        self._usual.interrupt()
        due = [self._judgement(step.scored) for step in self._taught.flush()] if self._taught else []
        if self._looks:
            self._looks.interrupt()
        return due

    def _judgement(self, scored: CellScores) -> Judgement:
        alarms = []
        if diagnosis := scored.diagnosis:
            fault = Alarm(
                kind=IncidentKind.FAULT,
                reason=diagnosis.fault.value,
                score=FAULTS.score if diagnosis.is_confirmed else 0.0,
                box=Box(0, 0, *self._size) if all(self._size) else None,
                is_confirmed=diagnosis.is_confirmed,
                is_blinding=diagnosis.is_blinding,
            )
            alarms.append(fault)
        judgement = Judgement(float(scored.map.max()), scored.map, reason=scored.reason, alarms=tuple(alarms))
        return self._looks.judge(judgement, scored, self._size) if self._looks else judgement
