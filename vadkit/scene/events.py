"""Named events: from a camera's looks to alarms that last for as long as the event does."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vadkit.data.features.steps import NO_TRACK, LookKind, Steps
from vadkit.scene.measuring.looks import SURE_SOLIDITY
from vadkit.scene.measuring.tracks import overlap
from vadkit.scene.sightings import EventThresholds, Sighting, cells_of, event_margins
from vadkit.scene.thumbnails import Thumbnail
from vadkit.scene.vocabulary import Event, Vocabulary


@dataclass(frozen=True)
class EvidenceConfig:
    """Margins are differences of cosines."""

    single_look: float = 0.01  # the margin by which one look must pass the threshold, where two need only reach it
    holding: float = 0.012  # below the threshold, down to which an incident goes on
    same_place: float = 0.3  # the overlap of two boxes
    still_seconds: float = 0.75  # for which a thing must stay
    hidden_seconds: float = 4.0  # for which it may be out of sight
    same_picture: float = 0.9  # the correlation by which a thing is known to be still there, once its track is lost
    least_score: float = 0.8  # of an alarm, above nearly all that is merely unusual
    full_score_margin: float = 0.03


EVIDENCE = EvidenceConfig()
_FORGOTTEN = -2  # in place of a track's id


class EventFinding(NamedTuple):
    event: Event
    score: float
    box: np.ndarray  # left, top, right and bottom, as shares of the picture
    is_confirmed: bool


def _pattern(cells: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Give the picture in a box and just around it as a vector of unit length, whatever its light."""
    grey = Thumbnail.of(cells).grey
    rows, columns = cells_of(box, grey.shape)
    patch = grey[max(0, rows.start - 1) : rows.stop + 1, max(0, columns.start - 1) : columns.stop + 1].ravel()
    return (patch - patch.mean()) / (patch.std() * np.sqrt(patch.size) + 1e-6)


class _Subject:
    """A thing, or the whole picture, and what its looks have shown. Each array has a value for each event."""

    def __init__(self, sighting: Sighting, events: int) -> None:
        self.track, self.box, self.seen_at = sighting.track, sighting.box, sighting.box
        self.kind = sighting.kind
        self.latest = self.earlier = np.full(events, -np.inf)  # the margins of its last two looks, over the threshold
        self.of_background = np.zeros(events)  # the margins of its empty place
        self.looks = 0
        self._pattern = np.empty(0, np.float32)  # of its place, when it was last followed there
        self.since_look = self.hidden_seconds = self.moved_seconds = 0.0
        self.is_solid = self.has_stayed = self.is_same_stay = False

    @property
    def is_whole(self) -> bool:
        return self.track == NO_TRACK

    def see(self, sighting: Sighting, excess: np.ndarray) -> None:
        self.track, self.box, self.seen_at, self.kind = sighting.track, sighting.box, sighting.box, sighting.kind
        self.earlier, self.latest = self.latest, excess
        self.looks += 1
        self.since_look = self.hidden_seconds = self.moved_seconds = 0.0

    def follow(self, tracks: np.ndarray, cells: np.ndarray) -> None:
        """Find it by its track or, since people shift and tracks divide, by its place."""
        in_place = tracks[overlap(tracks["box"], self.seen_at) >= EVIDENCE.same_place]
        own = tracks[tracks["track"] == self.track]
        if len(own):
            self.box = np.array(own["box"][0])
        if len(own) or len(in_place):
            self.hidden_seconds = 0.0
        staying = in_place[in_place["still_seconds"] >= EVIDENCE.still_seconds]
        if len(staying):
            self.moved_seconds = 0.0
            self.has_stayed = True
            self.is_solid = bool(staying["solidity"].max() >= SURE_SOLIDITY)
            self._pattern = _pattern(cells, self.seen_at)
        if len(own) or len(staying):  # while it is hidden, nothing new is known
            self.is_same_stay = bool((own["still_seconds"] >= self.since_look).any())
        # A recorder's next file begins with a new background, of which he is a part.
        if self.track == _FORGOTTEN and not len(staying) and self._looks_the_same(cells):
            self.hidden_seconds = self.moved_seconds = 0.0
            self.is_same_stay = True

    def _looks_the_same(self, cells: np.ndarray) -> bool:
        pattern = _pattern(cells, self.seen_at)
        return pattern.shape == self._pattern.shape and bool(pattern @ self._pattern >= EVIDENCE.same_picture)

    def evidence(self) -> np.ndarray:
        """Give the margins over the threshold. A second look can move the latest by only so much."""
        slack = EVIDENCE.single_look
        mean = ((self.latest + self.earlier) / 2).clip(self.latest - slack, self.latest + slack)
        return mean - self.of_background

    def can_show(self, event: Event) -> bool:
        is_fresh = self.since_look < event.lasting_seconds
        if self.is_whole or not event.is_still:
            return is_fresh
        is_there = self.has_stayed and self.moved_seconds < EVIDENCE.hidden_seconds
        # What may be the lit background waits for a second look, before which the empty place is looked at.
        is_sure = self.kind is LookKind.STOPPED and (self.is_solid or self.looks > 1)
        return is_there and is_sure and (is_fresh or self.is_same_stay)


class EventWatcher:
    """Takes one camera's steps in order."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._subjects: list[_Subject] = []
        self._longest_seconds = max(event.lasting_seconds for event in vocabulary.events)

    def step(
        self, sightings: list[Sighting], step: Steps, seconds: float, thresholds: EventThresholds
    ) -> list[EventFinding]:
        """Give one finding for each reason that holds or nearly does."""
        tracks = step.tracks
        is_lost = (tracks["track"] == NO_TRACK).any()
        for subject in self._subjects:
            subject.since_look += seconds
            if not subject.is_whole:
                subject.hidden_seconds += seconds / 2 if is_lost else seconds
                subject.moved_seconds += seconds / 2 if is_lost else seconds
                if is_lost and subject.track not in tracks["track"]:  # and its id may be given again
                    subject.track = _FORGOTTEN
        for sighting in sightings:
            self._see(sighting, thresholds)
        # Most things show nothing, and are not worth following.
        self._subjects = [subject for subject in self._subjects if self._is_of_interest(subject)]
        for subject in self._subjects:
            if not subject.is_whole:
                subject.follow(tracks[tracks["track"] != NO_TRACK], step.cells[0])
        return self._findings()

    def _is_of_interest(self, subject: _Subject) -> bool:
        is_stale = subject.since_look > self._longest_seconds and not subject.is_same_stay
        if is_stale or subject.hidden_seconds > EVIDENCE.hidden_seconds:
            return False
        return bool(np.maximum(subject.latest, subject.evidence()).max() > -EVIDENCE.holding - EVIDENCE.single_look)

    def _see(self, sighting: Sighting, thresholds: EventThresholds) -> None:
        margins = event_margins(self._vocabulary, sighting.vector[None], np.array([sighting.facts]))[0]
        subject = self._subject_of(sighting)
        if sighting.kind is LookKind.EMPTY:
            if subject:
                subject.of_background = margins.clip(0)
            return
        if subject is None:
            subject = _Subject(sighting, len(margins))
            self._subjects.append(subject)
        subject.see(sighting, margins - thresholds(sighting.vector))

    def _subject_of(self, sighting: Sighting) -> _Subject | None:
        for subject in self._subjects:
            if subject.track == sighting.track:
                return subject
        things = [subject for subject in self._subjects if not subject.is_whole and sighting.track != NO_TRACK]
        return next((each for each in things if overlap(each.box, sighting.box) >= EVIDENCE.same_place), None)

    def _findings(self) -> list[EventFinding]:
        best: dict[str, tuple[tuple[bool, bool, float], EventFinding]] = {}
        for subject in self._subjects:
            for event, evidence in zip(self._vocabulary.events, subject.evidence().tolist(), strict=True):
                if evidence < -EVIDENCE.holding or not subject.can_show(event):
                    continue
                strength = math.tanh(max(0.0, evidence) / EVIDENCE.full_score_margin)
                score = EVIDENCE.least_score + 0.99 * (1 - EVIDENCE.least_score) * strength
                # A thing says where, which the whole picture does not.
                score -= 0.0 if not subject.is_whole else (score - EVIDENCE.least_score) / 2
                box = subject.seen_at if event.is_still else subject.box
                rank = evidence >= 0, not subject.is_whole, evidence
                if event.reason not in best or rank > best[event.reason][0]:
                    best[event.reason] = rank, EventFinding(event, score if evidence >= 0 else 0.0, box, evidence >= 0)
        return [finding for _, finding in best.values()]
