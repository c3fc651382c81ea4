"""All that a model knows of its cameras' looks: its words, the normal looks, and those that were marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from vadkit.data.features.steps import LookKind
from vadkit.data.features.timeline import ASSUMED_FPS
from vadkit.data.sampling import evenly
from vadkit.mil.video_model import MarkedPart, VideoPart
from vadkit.scene.recognition import by_camera
from vadkit.scene.sightings import SIGHTINGS, EventThresholds, KnownLooks, Sighting, sightings_in
from vadkit.scene.vocabulary import PEOPLE, VEHICLES, Vocabulary


@dataclass(frozen=True)
class KnowledgeConfig:
    lead_in_steps: int = 10  # a look may come before the mark of what it saw
    most_marked: int = 1000  # looks
    # The first are strangers where they had no look, and the second had so many.
    strangers: tuple[tuple[frozenset[str], frozenset[str], int], ...] = (
        (PEOPLE, VEHICLES, 4),
        (VEHICLES, PEOPLE, 4),
        (frozenset({"a bicycle"}), PEOPLE, 50),
    )
    mistaken_share: float = 0.01  # of those looks, which may be taken for a stranger by mistake
    doubtful_lead: float = 0.01  # if by no more than this cosine
    moments_shown: int = 3
    weak_share: float = 0.1  # of the normal looks: a phrase that so many match cannot tell an event
    weak_looks: int = 3  # the fewest that can say so
    weak_margin: float = 0.04  # which few true events reach


KNOWLEDGE = KnowledgeConfig()


class CameraLooks(NamedTuple):
    """What one camera's normal looks and marks imply."""

    thresholds: EventThresholds
    strangers: frozenset[str]  # the kinds of thing that it has never seen, where it has seen enough of another


@dataclass(frozen=True, eq=False)
class LookKnowledge:
    vocabulary: Vocabulary
    normal: KnownLooks
    false_alarms: KnownLooks
    marked_events: KnownLooks
    _cameras: dict[str | None, CameraLooks] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def learn(cls, normal: Sequence[VideoPart], vocabulary: Vocabulary) -> Self:
        known = KnownLooks.learn(by_camera(normal), vocabulary)
        return cls(vocabulary, known, known.select([]), known.select([]))

    def adapted(self, normal: Sequence[VideoPart]) -> Self:
        """Add some cameras' normal looks. Those of a camera that was known stay, since they were normal too."""
        joined = KnownLooks.join([self.normal, KnownLooks.learn(by_camera(normal), self.vocabulary)])
        cameras = np.unique(joined.cameras)
        most = max(1, min(SIGHTINGS.most_kept, SIGHTINGS.most_kept_in_all // max(1, len(cameras))))
        own = [joined.select(joined.cameras == camera).thinned(self.vocabulary, most) for camera in cameras]
        return replace(self, normal=KnownLooks.join(own or [joined]))

    def corrected(self, marks: Sequence[MarkedPart]) -> Self:
        """These marks replace any earlier ones."""
        return replace(self, false_alarms=self._marked(marks, "normal"), marked_events=self._marked(marks, "event"))

    def _marked(self, marks: Sequence[MarkedPart], kind: str) -> KnownLooks:
        sightings = []
        for mark in (mark for mark in marks if mark.kind == kind):
            rows = mark.part.rows
            part = replace(mark.part, rows=range(max(0, rows.start - KNOWLEDGE.lead_in_steps), rows.stop))
            sightings += [each for _, each in sightings_in(part) if _is_within(each, mark)]
        dim = self.normal.vectors.shape[1]
        return KnownLooks.of(evenly(sightings, KNOWLEDGE.most_marked), None, dim, SIGHTINGS.marked_headroom)

    def of_camera(self, camera: str | None) -> CameraLooks:
        """A mark's look holds its camera's background, so it bears on little elsewhere."""
        if camera not in self._cameras:
            known = KnownLooks.join([self.normal.of_camera(camera), self.false_alarms])
            thresholds = EventThresholds(self.vocabulary, known, self.marked_events)
            self._cameras[camera] = CameraLooks(thresholds, self._strangers(known))
        return self._cameras[camera]

    def _strangers(self, known: KnownLooks) -> frozenset[str]:
        vectors = known.vectors[known.facts[:, 0] != LookKind.WHOLE].astype(np.float32)
        leads: list[tuple[str, float]] = []
        for vector in vectors:
            (name, best), (_, second), *_ = self.vocabulary.likeness_by_name(vector).items()
            leads.append((name, best - second))
        strangers: frozenset[str] = frozenset()
        for absent, present, least in KNOWLEDGE.strangers:
            seen = sum(name in present for name, _ in leads)
            own = [lead for name, lead in leads if name in absent]
            are_mistakes = len(own) <= KNOWLEDGE.mistaken_share * seen and max(own, default=0) < KNOWLEDGE.doubtful_lead
            if seen >= least and are_mistakes:
                strangers |= absent
        return strangers

    def matches(self, normal: Sequence[VideoPart]) -> list[dict[str, Any]]:
        """Say for each event what its words match in the normal footage, and whether they are too weak to use."""
        events, looks = self.vocabulary.events, 0
        least = np.array([event.least_margin for event in events])
        found: list[list[tuple[float, str, float]]] = [[] for _ in events]
        for part in normal:
            times = part.timeline.at_rate(ASSUMED_FPS).times
            for step, sighting in sightings_in(part):
                looks += 1
                margins = KnownLooks.of([sighting], None, len(sighting.vector), 0).margins(self.vocabulary)[0]
                for index in np.flatnonzero(margins >= least):
                    found[index].append((float(margins[index]), part.video, float(times[part.rows[step] + 1])))
        reports = []
        for event, own in zip(events, found, strict=True):
            own.sort(reverse=True)
            reports.append(
                {
                    "event": event.reason,
                    "phrase": event.phrases[0],
                    "looks": looks,
                    "matches": len(own),
                    "is_weak": _is_weak(np.array([margin for margin, _, _ in own]), looks),
                    "moments": [
                        {"video": video, "seconds": round(seconds, 1), "margin": round(margin, 4)}
                        for margin, video, seconds in own[: KNOWLEDGE.moments_shown]
                    ],
                }
            )
        return reports

    def weak_phrases(self, phrases: Sequence[str]) -> list[str]:
        """Tell from the normal looks that were kept."""
        weak = []
        for event, margins in zip(self.vocabulary.events, self.normal.margins(self.vocabulary).T, strict=True):
            if event.reason in phrases and _is_weak(margins[margins >= event.least_margin], len(margins)):
                weak.append(event.reason)
        return weak

    def state(self) -> dict[str, np.ndarray]:
        state = self.vocabulary.state() | self.normal.state("looks")
        return state | self.false_alarms.state("false_looks") | self.marked_events.state("event_looks")

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], vocabulary: Vocabulary) -> Self:
        return cls(vocabulary, *(KnownLooks.restore(state, each) for each in ("looks", "false_looks", "event_looks")))


def _is_weak(matches: np.ndarray, looks: int) -> bool:
    """Take the margins of those normal looks that match a phrase."""
    is_common = len(matches) >= max(KNOWLEDGE.weak_looks, KNOWLEDGE.weak_share * looks)
    return bool(is_common or np.sum(matches >= KNOWLEDGE.weak_margin) >= KNOWLEDGE.weak_looks)


def _is_within(sighting: Sighting, mark: MarkedPart) -> bool:
    if mark.region is None:
        return True
    region = np.array(mark.region)
    return bool((sighting.box[:2] < region[2:]).all() and (sighting.box[2:] > region[:2]).all())
