"""Adding what the network saw to each step's judgement: its thing's name, what is no thing, and the named events."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from vadkit.alarms.tracker import Alarm
from vadkit.data.cameras import Size
from vadkit.data.detections.incident import Box, IncidentKind
from vadkit.mil.video_model import Judgement
from vadkit.scene.camera_scorer import CellScores
from vadkit.scene.events import EventWatcher
from vadkit.scene.look_knowledge import LookKnowledge
from vadkit.scene.sightings import SightingReader, cells_of
from vadkit.scene.signals import SignalSet
from vadkit.scene.things import NamedThing, ThingNamer
from vadkit.scene.thumbnails import grow

STRANGER = "not seen here before"


@dataclass(frozen=True)
class LookScoreConfig:
    nuisance_odds: float = 0.3  # the factor for what the network took for light or weather
    waiting_odds: float = 0.3  # and for staying, where people stand
    unseen_weight: float = 0.1  # of a signal that no look bears out
    likeness_margin: float = -0.005  # by which a look bears one out
    likeness_seconds: float = 30.0  # and for how long
    upright: float = 1.2  # the height over the width, in pixels, of a thing that stands
    stranger_score: float = 0.62  # of a thing that two looks took for a kind which the camera has never seen
    stranger_range: float = 0.06  # which its most unusual cell adds


LOOK_SCORES = LookScoreConfig()


def _in_pixels(box: np.ndarray, size: Size) -> Box | None:
    left, top, right, bottom = np.rint(box * np.tile(size, 2)).astype(int).tolist()
    return Box(left, top, max(1, right - left), max(1, bottom - top)) if all(size) else None


def _times_odds(scores: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return scores * factors / (1 + scores * (factors - 1))


def _marked(boxes: list[np.ndarray], grid: tuple[int, ...]) -> np.ndarray:
    is_marked = np.zeros(grid, bool)
    for box in boxes:
        is_marked[cells_of(box, grid)] = True
    return is_marked


def _is_upright(box: np.ndarray, grid: tuple[int, ...]) -> bool:
    return bool((box[3] - box[1]) * grid[0] >= LOOK_SCORES.upright * (box[2] - box[0]) * grid[1])


def _stands(thing: NamedThing, grid: tuple[int, ...]) -> bool:
    return thing.name == "people" or (thing.name == "a person" and _is_upright(thing.box, grid))


class LookScorer:
    """Takes one camera's steps in order."""

    def __init__(self, knowledge: LookKnowledge, signals: SignalSet, *, has_labels: bool) -> None:
        """With `has_labels`, video labels say what scores high, and so events and strangers do not."""
        self._vocabulary, self._signals, self._has_labels = knowledge.vocabulary, signals, has_labels
        self._knowledge = knowledge
        self.interrupt()

    def interrupt(self) -> None:
        """The tracks of what follows are numbered anew."""
        self._sightings = SightingReader()
        self._seconds_since_like = np.full(len(self._vocabulary.events), np.inf)  # a look was like each event
        self._namer, self._events = ThingNamer(self._vocabulary), EventWatcher(self._vocabulary)

    def judge(self, judgement: Judgement, scored: CellScores, size: Size) -> Judgement:
        sightings = self._sightings.push(scored.step.cells[0], scored.step.looks, scored.ignored)
        self._namer.step(sightings, scored.step.tracks)
        thresholds = self._knowledge.of_camera(scored.camera).thresholds
        findings = self._events.step(sightings, scored.step, scored.seconds, thresholds)
        self._seconds_since_like += scored.seconds
        for sighting in sightings:
            self._seconds_since_like[self._vocabulary.margins(sighting.vector) > LOOK_SCORES.likeness_margin] = 0
        if scored.is_blind:
            return judgement
        scored = self._without_unseen_signals(scored)
        scores, reason = self._lowered(scored), scored.reason
        if (is_stranger := self._find_strangers(scored)).any():
            # Its highest cell stays the highest, so that the incident points at it and not at a corner of its box.
            lift = LOOK_SCORES.stranger_range * scores / max(scores[is_stranger].max(), 1e-6)
            raised = is_stranger * (LOOK_SCORES.stranger_score + lift).astype(np.float32)
            reason = reason if scores.max() > raised.max() else STRANGER
            scores = np.maximum(scores, raised)
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        thing = self._namer.name_at(int(row), int(column), scores.shape)
        alarms = list(judgement.alarms)
        for event, score, box, is_confirmed in findings:
            alarms.append(
                Alarm(IncidentKind.EVENT, event.reason, score, _in_pixels(box, size), event.thing, is_confirmed)
            )
        confirmed = [finding.score for finding in findings if finding.is_confirmed and not self._has_labels]
        return Judgement(
            float(scores.max()),
            scores,
            reason=reason,
            thing=thing,
            alarms=tuple(alarms),
            event_score=max(confirmed, default=None),
        )

    def _without_unseen_signals(self, scored: CellScores) -> CellScores:
        signals, is_recent = self._signals, self._seconds_since_like < LOOK_SCORES.likeness_seconds
        seen = {None, *(event.thing for event in compress(self._vocabulary.events, is_recent))}
        unseen = [place for place, kind in enumerate(signals.kinds) if kind.seen_as not in seen]
        if not scored.signals[..., unseen].any():
            return scored
        lowered = scored.signals.copy()
        lowered[..., unseen] *= LOOK_SCORES.unseen_weight
        before, after = signals.weighed(scored.signals), signals.weighed(lowered)
        factors = (after.max(axis=-1) + 1e-6) / (before.max(axis=-1) + 1e-6)
        is_by_signal = scored.reason in (kind.reason for kind in signals.kinds)  # and not by labels or marks
        return scored._replace(
            map=scored.map if self._has_labels else _times_odds(scored.map, factors),
            signals=lowered,
            reason=signals.reason(after) if is_by_signal else scored.reason,
        )

    def _lowered(self, scored: CellScores) -> np.ndarray:
        scores, named = scored.map, self._namer.named
        if not named:
            return scores
        grid, factors = scores.shape, np.ones_like(scores)
        if standing := [thing.box for thing in named if _stands(thing, grid)]:
            is_staying = self._signals.are_about_staying[scored.signals.argmax(axis=-1)]
            is_near = grow(_marked(standing, grid).view(np.uint8)) > 0
            factors[is_staying & is_near] = LOOK_SCORES.waiting_odds
        if nuisances := [thing.box for thing in named if thing.is_nuisance]:
            is_thing = _marked([thing.box for thing in named if thing.name], grid)
            factors[_marked(nuisances, grid) & ~is_thing] = LOOK_SCORES.nuisance_odds
        return _times_odds(scores, factors)

    def _find_strangers(self, scored: CellScores) -> np.ndarray:
        is_known = not self._has_labels and scored.camera is not None
        names = self._knowledge.of_camera(scored.camera).strangers if is_known else frozenset()
        sure = [thing for thing in self._namer.named if len(thing.names_by_look) > 1 and not thing.is_guess]
        is_stranger = _marked([thing.box for thing in sure if names >= {*thing.names_by_look}], scored.map.shape)
        return is_stranger if scored.ignored is None else is_stranger & ~scored.ignored
