"""A detections folder and its marks as they stand, while `detect`, `watch` or an editor may be changing them."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from vadkit.data.detections.folder import SUMMARY_FILE, Detections, file_state
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked, is_about
from vadkit.data.labels.marks import MARKS_FILE, Mark, Verdict, editing_marks
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError
from vadkit.report.detection_page import Card, cards_of

STATES = {None: "unreviewed", "event": "confirmed", "normal": "false alarm"}
_GONE = "is no longer in this folder. Reload the page."
Change = dict[str, list[Mark]]  # what to "add" and to "remove"


class Snapshot:
    def __init__(self, detections: Detections, cards: list[Card]) -> None:
        self.detections, self.cards = detections, cards
        try:
            self.marked = Marked.read(detections)
        except VadkitError as error:  # the footage can still be watched
            self.marked = Marked(detections, [])
            self.marked.faults.append(str(error))

    @cached_property
    def states(self) -> list[str]:
        """One for each card."""
        return [STATES[self.marked.verdict(card.video, card.found)] for card in self.cards]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.states)

    def video(self, name: str) -> Footage:
        if name not in self.detections.videos:
            raise VadkitError(f"{name}: {_GONE}")
        return self.detections.videos[name]

    def card(self, video: str, start: float) -> Card:
        """Find an incident by where it starts, since its rank changes as others come."""
        for card in self.cards:
            if card.video.id == video and abs(card.found.start - start) < 1e-3:
                return card
        raise VadkitError(f"The incident at {start:g} s of {video} {_GONE}")


class LiveFolder:
    def __init__(self, folder: Path) -> None:
        self.folder, self.marks_file = folder, folder / MARKS_FILE
        self._lock, self._seen = threading.Lock(), self._stamps()
        self._snapshot = Snapshot(detections := Detections.read(folder), cards_of(detections))

    def _stamps(self) -> tuple[object, object]:
        return file_state(self.folder / SUMMARY_FILE), file_state(self.marks_file)

    @property
    def version(self) -> str:
        return str(hash(self._stamps()))

    def now(self) -> Snapshot:
        with self._lock:
            if (stamps := self._stamps()) != self._seen:
                detections, cards = self._snapshot.detections, self._snapshot.cards
                try:
                    if stamps[0] != self._seen[0]:
                        cards = cards_of(detections := Detections.read(self.folder, detections))
                except VadkitError:
                    if self._stamps()[0] == stamps[0]:
                        raise
                    return self._snapshot  # a writer removed a record as we read: the next request sees it whole
                self._snapshot, self._seen = Snapshot(detections, cards), stamps
            return self._snapshot

    def change(self, add: Sequence[Mark] = (), remove: Sequence[Mark] = ()) -> Change:
        """Give the change that undoes this one."""
        with editing_marks(self.marks_file) as marks:
            had, unwanted = set(marks), set(remove)
            marks[:] = [*(mark for mark in marks if mark not in unwanted), *add]
        return {"add": [mark for mark in remove if mark in had], "remove": [mark for mark in add if mark not in had]}

    def mark(self, mark: Mark) -> Change:
        """It is spelled as the file holds it, so that the undoing finds its row."""
        start, end = round(mark.start, 3), mark.end and round(mark.end, 3)
        mark = replace(mark, video=escape_bytes(mark.video), start=start, end=end, origin="The mark")
        if mark.last < mark.start:
            raise VadkitError("The mark ends before it starts. Correct its end, or leave that empty for a moment.")
        Marked(self.now().detections, [mark]).within_videos()
        return self.change([replace(mark, end=None if mark.end == mark.start else mark.end)])

    def judge(self, video: str, start: float, verdict: Verdict) -> Change:
        """Mark an incident, in place of any mark that says the opposite of it."""
        found = (snapshot := self.now()).card(video, start).found
        own = [mark for mark in snapshot.marked.by_video.get(video, ()) if is_about(mark, found)]
        new = Mark(escape_bytes(video), round(found.start, 3), round(found.end, 3), verdict, found.box)
        is_said = any(mark.verdict == verdict for mark in own)
        return self.change([] if is_said else [new], [mark for mark in own if mark.verdict != verdict])
