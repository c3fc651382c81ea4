"""What each of the page's gestures does to the marks, and the words that say so."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from vadkit.data.detections.footage import Footage
from vadkit.data.labels.marks import Mark, Verdict, editing_marks
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError, some
from vadkit.report.cards import Card
from vadkit.report.pages import clock
from vadkit.review.live_folder import LiveFolder, Snapshot

_SLACK_SECONDS = 1.0  # people round a video's length up, and two moments this close are one


class MarkChange(msgspec.Struct):
    add: list[Mark] = []
    remove: list[Mark] = []


class Outcome(msgspec.Struct):
    said: str  # the line that the page shows
    undo: MarkChange | None = None  # if anything changed


def spell_mark(mark: Mark) -> str:
    times = f"{clock(mark.start)} to {clock(mark.end)}" if mark.end else clock(mark.start)
    return f"{times} of {mark.video}"


def _is_verdict_on(mark: Mark, card: Card) -> bool:
    """Tell a verdict on the incident, even as it was earlier, from something typed inside it or over much more."""
    start, end = card.incident.start, card.incident.end
    overlap = min(mark.last, end) - max(mark.start, start)
    if abs(mark.start - start) < 1e-2 and 0 < overlap >= (mark.last - mark.start) / 2:
        return True
    return overlap >= (max(mark.last, end) - min(mark.start, start)) / 2


def _repeats(mark: Mark, earlier: Mark) -> bool:
    slack = _SLACK_SECONDS if mark.end is None else 0.0
    is_within = earlier.start - slack <= mark.start and mark.last <= earlier.last + slack
    return is_within and mark.verdict == earlier.verdict


class MarkEditor:
    def __init__(self, folder: LiveFolder) -> None:
        self._folder = folder

    def change(self, said: str, add: Sequence[Mark] = (), remove: Sequence[Mark] = ()) -> Outcome:
        with editing_marks(self._folder.marks_file) as marks:
            had = set(marks)
            marks[:] = [*(mark for mark in marks if mark not in remove), *add]
        undo = MarkChange([mark for mark in remove if mark in had], [mark for mark in add if mark not in had])
        return Outcome(said, undo if undo.add or undo.remove else None)

    def judge(self, card: Card, verdict: Verdict, shown_end: float) -> Outcome:
        """Mark an incident as far as the page showed it. An earlier verdict gives way, and passes on its note."""
        incident, video = card.incident, card.video.id
        end = round(min(incident.end, shown_end), 3)
        new = Mark(escape_bytes(video), round(incident.start, 3), end, verdict, incident.box)
        before = self._folder.now()
        earlier = [mark for mark in before.marked.by_video.get(video, ()) if _is_verdict_on(mark, card)]
        changed = [replace(mark, verdict=verdict, end=max(mark.last, end)) for mark in earlier]
        where = f"#{card.number}, {spell_mark(new)}"
        said = f"Confirmed {where}." if verdict == "event" else f"Marked {where}, as a false alarm."
        if earlier and changed == earlier:
            return Outcome(said)
        outcome = self.change(said, changed or [new], earlier)
        if others := [
            f"#{each.number}" for each in self._judged_since(before, card.video) if each.number != card.number
        ]:
            outcome.said += f" That also holds for {some(others)}, at the same time."
        return outcome

    def _judged_since(self, before: Snapshot, video: Footage) -> list[Card]:
        """A mark is about footage, which an event and something unusual may share."""
        states = {card.number: before.state(card) for card in before.cards if card.video is video}
        now = self._folder.now()
        return [card for card in now.cards if card.number in states and now.state(card) != states[card.number]]

    def mark(self, video: Footage, start: float, end: float | None, verdict: Verdict) -> Outcome:
        """Mark a moment or a stretch of one video, unless the marks already say that."""
        length, last = video.times[-1], start if end is None else end
        if last < start:
            raise VadkitError("The mark ends before it starts. Correct its end, or leave that empty for a moment.")
        if last > length + _SLACK_SECONDS:
            raise VadkitError(f"Nothing is marked: {video.id} ends at {clock(length)}, before {clock(last)}.")
        # Spelled as the file holds it, so that the undoing finds its row.
        start, last = round(min(start, length), 3), round(min(last, length), 3)
        new = Mark(escape_bytes(video.id), start, last if last > start else None, verdict)
        meaning = "an event" if verdict == "event" else "normal"
        for earlier in self._folder.now().marked.by_video.get(video.id, ()):
            if _repeats(new, earlier):
                return Outcome(f"{spell_mark(earlier)} is already marked as {meaning}.")
        return self.change(f"Marked {spell_mark(new)} as {meaning}.", [new])
