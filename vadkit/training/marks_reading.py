"""From files of marks to stretches of the features that their detections folders hold."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vadkit.data.cameras import Camera
from vadkit.data.detections.folder import SUMMARY_FILE, Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.data.features.base import Features
from vadkit.data.features.opening import open_features
from vadkit.data.features.timeline import Row
from vadkit.data.labels.marks import Mark, read_marks
from vadkit.data.runs.video import Run
from vadkit.data.sampling import evenly
from vadkit.errors import VadkitError
from vadkit.mil.video_model import VideoPart

log = logging.getLogger(__name__)

Kind = Literal["event", "normal", "unmarked", "unseen"]
_LONGEST_ROWS, _MOST_PIECES = 25, 4  # of one mark
_CLICK_SECONDS = 0.4  # by which a single moment may miss what it means
_UNSURE_SECONDS, _NEAR_SECONDS = 1.0, 10.0  # from a marked event
_UNSEEN_ROWS = 75


class Piece(NamedTuple):
    """Rows of a detected video. Those `unmarked` near an event pass for normal, and those `unseen` teach nothing."""

    store: Features
    footage: Footage
    rows: slice
    kind: Kind
    box: tuple[int, int, int, int] | None = None

    def part(self) -> VideoPart:
        whole = VideoPart.whole(self.store, self.footage.id, self.footage.row, Camera(self.footage.camera))
        return replace(whole[self.rows], label=int(self.kind == "event"))

    @property
    def times(self) -> np.ndarray:
        return np.array(self.footage.times[self.rows.start : self.rows.stop + 1])

    @property
    def peak(self) -> float:
        return max(self.footage.scores[self.rows])


def _rows_between(footage: Footage, start: float, end: float) -> np.ndarray:
    """Give a mask that holds at least one row."""
    times = np.array(footage.times)
    first = np.searchsorted(times[1:-1], start + 1e-3)  # times are written to the millisecond
    return ((rows := np.arange(len(times) - 1)) == first) | ((rows > first) & (times[:-1] < end - 1e-3))


def _covered(footage: Footage, spans: Sequence[tuple[float, float]], margin: float = 0.0) -> np.ndarray:
    covered = np.zeros(len(footage.scores), bool)
    for start, end in spans:
        covered |= _rows_between(footage, start - margin, end + margin)
    return covered


def _runs(mask: np.ndarray, longest: int) -> Iterator[slice]:
    for start, end in np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2):
        for rows in np.array_split(np.arange(start, end), -((start - end) // longest)):
            yield slice(int(rows[0]), int(rows[-1]) + 1)


def _pieces(store: Features, footage: Footage, marks: Sequence[Mark]) -> Iterator[Piece]:
    events = [(mark.start, mark.last) for mark in marks if mark.verdict == "event"]
    incidents = [(found.start, found.end) for found in footage.incidents]
    spoken_for = _covered(footage, events, _UNSURE_SECONDS)
    for mark in marks:
        rows = _covered(footage, [(mark.start, mark.last)], _CLICK_SECONDS * (mark.end is None))
        if mark.verdict == "normal":
            # A moment of a false alarm stands for all of it.
            rows |= _covered(footage, [each for each in incidents if each[0] <= mark.start == mark.last <= each[1]])
            rows &= ~_covered(footage, events)
        pieces = [Piece(store, footage, each, mark.verdict, mark.box) for each in _runs(rows, _LONGEST_ROWS)]
        yield from sorted(pieces, key=lambda piece: -piece.peak)[:_MOST_PIECES]
        spoken_for |= rows
    unmarked = _covered(footage, events, _NEAR_SECONDS) & ~spoken_for & ~_covered(footage, incidents)
    yield from (Piece(store, footage, rows, "unmarked") for rows in _runs(unmarked, _LONGEST_ROWS))
    learnt = spoken_for | _covered(footage, events, _NEAR_SECONDS)
    learnt |= _covered(footage, [each for each in incidents if learnt[_rows_between(footage, *each)].any()])
    yield from (Piece(store, footage, rows, "unseen") for rows in _runs(~learnt, _UNSEEN_ROWS))


def read_pieces(file: Path, run: Run) -> tuple[list[Mark], list[Piece]]:
    """Give the file's marks, and the footage of its folder."""
    if not (file.parent / SUMMARY_FILE).is_file():
        raise VadkitError(f"{file}: lies in no detections folder. Put it beside the incidents.csv that it is about.")
    detections = Detections.read(file.parent)
    marks, by_video = Marked(detections, read_marks(file)).within_videos(), defaultdict(list)
    for mark in dict.fromkeys(marks):
        by_video[mark.video].append(mark)

    @cache
    def open_store(*names: str) -> Features | None:
        if not (folders := [file.parent / name for name in names]) or not all(map(Path.is_dir, folders)):
            return None
        store = open_features(folders, axes=run.config.get("axes"))
        for warning in run.check_features(store, folders, "Run vadkit detect on these videos with this run."):
            log.warning("%s", warning)
        return store

    pieces: list[Piece] = []
    for footage in detections.videos.values():
        store, own = open_store(*footage.features), by_video.get(footage.id, [])
        if store and (fault := _misfit(store, footage, run)) is None:
            pieces += _pieces(store, footage, own)
        elif own:
            raise VadkitError(
                f"{own[0].origin}: {footage.id} {fault if store else 'has no features any more'}. "
                f"Run vadkit detect with {run.path} on it again, or delete its marks."
            )
    return marks, pieces


def _misfit(store: Features, footage: Footage, run: Run) -> str | None:
    if footage.id not in store:
        return "has no features any more"
    if (footage.row is Row.STEP) != (run.row is Row.STEP):
        return "was scored by another kind of model"
    rows = len(store.step_timeline(footage.id) if run.row is Row.STEP else store.bag(footage.id))
    return None if rows == len(footage.scores) else "has other features than when it was scored"


def sample(pieces: Sequence[Piece], kind: Kind, most_rows: int) -> list[Piece]:
    """Choose evenly among the pieces of a kind, but give up to half the rows to those with an incident."""
    own = [piece for piece in pieces if piece.kind == kind]
    count = max(2, most_rows * len(own) // max(1, sum(piece.rows.stop - piece.rows.start for piece in own)))
    flagged = [piece for piece in own if piece.peak >= piece.footage.threshold]
    quiet = [piece for piece in own if piece.peak < piece.footage.threshold]
    flagged = evenly(flagged, max(count // 2, count - len(quiet)))
    return flagged + evenly(quiet, count - len(flagged))
