"""A detections folder and its marks as they stand, while `detect`, `watch` or an editor may be changing them."""

import threading
from collections import Counter
from functools import cached_property
from pathlib import Path

from vadkit.data.detections.folder import SUMMARY_FILE, Detections, file_state
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.data.labels.marks import MARKS_FILE
from vadkit.errors import VadkitError
from vadkit.report.cards import Card, State, cards_of, state_of
from vadkit.report.detection_page import read_marks_or_fault

_GONE = "is no longer in this folder. Reload the page."


class Snapshot:
    def __init__(self, detections: Detections, cards: list[Card], marked: Marked | None = None) -> None:
        self.detections, self.cards = detections, cards
        self.marked = marked or read_marks_or_fault(detections)

    @cached_property
    def _states(self) -> dict[int, State]:
        return {card.number: state_of(card, self.marked) for card in self.cards}

    def state(self, card: Card) -> State:
        return self._states[card.number]

    @cached_property
    def incident_counts(self) -> Counter[str]:
        """By video, with those that began in an earlier one."""
        return Counter(span.video.id for card in self.cards for span in card.spans)

    def video(self, name: str) -> Footage:
        if name not in self.detections.videos:
            raise VadkitError(f"{name}: {_GONE}")
        return self.detections.videos[name]

    def card(self, number: int) -> Card:
        for card in self.cards:
            if card.number == number:
                return card
        raise VadkitError(f"Incident #{number} {_GONE}")


class LiveFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.marks_file = path, path / MARKS_FILE
        self.arrivals = 0  # how many incidents have come since it was opened
        self.last_arrival: Card | None = None
        self._lock, self._seen = threading.Lock(), self.stamps()
        detections = Detections.read(path)
        self._snapshot = Snapshot(detections, cards_of(detections))

    def stamps(self) -> tuple[object, object]:
        """Give what changes with the incidents, and what changes with the marks."""
        return file_state(self.path / SUMMARY_FILE), file_state(self.marks_file)

    def now(self) -> Snapshot:
        with self._lock:
            stamps = self.stamps()
            if stamps == self._seen:
                return self._snapshot
            detections, cards = self._snapshot.detections, self._snapshot.cards
            if stamps[0] != self._seen[0]:
                try:
                    detections = Detections.read(self.path, detections)
                except VadkitError:
                    if self.stamps()[0] == stamps[0]:
                        raise
                    return self._snapshot  # a writer removed a record as we read: the next request sees it whole
                cards = cards_of(detections)
                self._note_arrivals(cards)
            self._snapshot, self._seen = Snapshot(detections, cards), stamps
            return self._snapshot

    def _note_arrivals(self, cards: list[Card]) -> None:
        known = {card.number for card in self._snapshot.cards}
        if new := [card for card in cards if card.number not in known]:
            self.arrivals += len(new)
            self.last_arrival = new[0]
