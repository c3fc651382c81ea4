"""Which videos and incidents of a detections folder have marks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.features.ids import IdIndex, bare_name
from vadkit.data.labels.marks import MARKS_FILE, Mark, Verdict, as_spreadsheets_keep, secure_marks
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError, some

_SLACK_SECONDS = 1.0  # people round a video's length up


def _spans(marks: Sequence[Mark]) -> np.ndarray:
    """Give their starts and their ends, (2, marks). One video may have thousands of marks, and of incidents."""
    return np.array([(mark.start, mark.last) for mark in marks]).reshape(-1, 2).T


class Names:
    """Finds the ids that a mark's name can mean."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = {escape_bytes(video): video for video in ids}

    @cached_property
    def _index(self) -> IdIndex:
        """Only typed names need it."""
        return IdIndex(self._ids)

    @cached_property
    def _garbled(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for name in self._ids:
            ids[as_spreadsheets_keep(bare_name(name))].append(name)
            if "/" in name:
                ids[name.strip()].append(name)
        return ids

    def find(self, name: str) -> list[str]:
        name = escape_bytes(name)
        if name in self._ids:
            return [self._ids[name]]
        found = self._index.find(name) or self._garbled.get(as_spreadsheets_keep(name), [])
        return [self._ids[each] for each in found]


class Marked:
    """Marks joined to a folder's videos."""

    def __init__(self, detections: Detections, marks: Iterable[Mark]) -> None:
        self.by_video: dict[str, list[Mark]] = defaultdict(list)  # by id, with the names as they were typed
        self.faults: list[str] = []  # one message for each mark that fits no video
        self.named: set[str] = set()  # every video that a mark touches or may mean, even a mark that does not fit
        self.parts: list[tuple[Mark, Mark]] = []  # each mark with its share of one video, which that names by id
        self._videos, self._following = detections.videos, detections.following()
        self._carried: dict[str, list[Mark]] = defaultdict(list)
        self._spans: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        names = Names(self._videos)
        for mark in marks:
            ids = names.find(mark.video)
            self.named.update(ids)
            if len(ids) != 1:
                cause = f"could be {some(ids)}. Write its folder too" if ids else "is no video here. Check its name"
                self.faults.append(f"{mark.origin}: {mark.video!r} {cause}.")
            elif mark.start > (seconds := self._videos[ids[0]].times[-1]) + _SLACK_SECONDS:
                self.faults.append(
                    f"{mark.origin}: starts at {mark.start:g} s, but {ids[0]} lasts {seconds:.1f} s. "
                    "Write seconds (83.5) or minutes:seconds (1:23.5) from the start of the video. "
                    "A spreadsheet turns 1:23 into 01:23:00, which is hours."
                )
            else:
                self.by_video[ids[0]].append(mark)
                for part in self._parts(self._videos[ids[0]], mark):
                    self._carried[part.video].append(part)
                    self.parts.append((mark, part))
                    self.named.add(part.video)

    @classmethod
    def read(cls, detections: Detections) -> Self:
        """Take the folder's own marks.csv, if it has one."""
        return cls(detections, secure_marks(detections.folder / MARKS_FILE))

    def _parts(self, footage: Footage, mark: Mark) -> Iterator[Mark]:
        if mark.video == footage.id and mark.last <= footage.times[-1]:
            yield mark
            return
        for video, start, end in footage.stretches(mark.start, mark.last, self._following):
            start, end = min(start, video.times[-1]), min(end, video.times[-1])
            yield replace(mark, video=video.id, start=start, end=end if end > start else None)

    def refuse_faults(self) -> None:
        if self.faults:
            more = [f"… and {len(self.faults) - 5} more."] if len(self.faults) > 5 else []
            raise VadkitError("\n".join([*self.faults[:5], *more]))

    def verdict(self, footage: Footage, found: Incident) -> Verdict | None:
        """Go by the last mark that spans most of it, or else that lies in it, or else that covers its peak."""
        if footage.id not in self._carried:
            return None
        own, carried = self.by_video.get(footage.id, []), self._carried[footage.id]
        if footage.id not in self._spans:
            self._spans[footage.id] = _spans(own), _spans(carried)
        (starts, ends), (carried_starts, carried_ends) = self._spans[footage.id]
        # Mostly within it is enough, since an incident's ends move a little from one detection to the next.
        overlaps = np.minimum(ends, found.end) - np.maximum(starts, found.start)
        is_within = 2 * overlaps >= ends - starts
        for is_chosen in (is_within & (2 * (ends - starts) >= found.end - found.start), is_within):
            if is_chosen.any():
                return own[np.flatnonzero(is_chosen)[-1]].verdict
        peak = min(found.peak, footage.times[-1])
        covering = {
            carried[place].verdict for place in np.flatnonzero((carried_starts <= peak) & (peak <= carried_ends))
        }
        return "event" if "event" in covering else next(iter(covering), None)
