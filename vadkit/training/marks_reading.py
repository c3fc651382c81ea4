"""From files of marks to stretches of the features that their detections folders hold."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from vadkit.data.cameras import Camera
from vadkit.data.detections.folder import SUMMARY_FILE, Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.data.detections.stored_features import StoredFeatures
from vadkit.data.features.base import Features
from vadkit.data.features.timeline import Row
from vadkit.data.labels.marks import Mark, secure_marks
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
_ROWS_BEFORE, _ROWS_AFTER = 20, 4  # as many as any model looks at around a mark


class MarkedRows(NamedTuple):
    """Rows of a detected video. Those `unmarked` near an event pass for normal, and those `unseen` teach nothing."""

    whole: VideoPart
    footage: Footage
    rows: slice
    kind: Kind
    mark: Mark | None = None  # that it stands for or lies near, as its file has it

    def part(self) -> VideoPart:
        return replace(self.whole[self.rows], label=int(self.kind == "event"))

    def in_context(self) -> VideoPart:
        """Add the rows around it on which its scores depend."""
        return self.whole[max(0, self.rows.start - _ROWS_BEFORE) : self.rows.stop + _ROWS_AFTER]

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


def _covered(footage: Footage, spans: Iterable[tuple[float, float]], margin: float = 0.0) -> np.ndarray:
    covered = np.zeros(len(footage.scores), bool)
    for start, end in spans:
        covered |= _rows_between(footage, start - margin, end + margin)
    return covered


def _runs(mask: np.ndarray, longest: int) -> Iterator[slice]:
    for start, end in np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2):
        for rows in np.array_split(np.arange(start, end), -((start - end) // longest)):
            yield slice(int(rows[0]), int(rows[-1]) + 1)


def _pieces(whole: VideoPart, footage: Footage, marks: Sequence[tuple[Mark, Mark]]) -> Iterator[MarkedRows]:
    """Take each mark with its share of this video."""
    events = {(share.start, share.last): mark for mark, share in marks if mark.verdict == "event"}
    incidents = [(found.start, found.end) for found in footage.incidents]
    spoken_for = _covered(footage, events, _UNSURE_SECONDS)
    for mark, share in marks:
        rows = _covered(footage, [(share.start, share.last)], _CLICK_SECONDS * (share.end is None))
        if mark.verdict == "normal":
            # A moment of a false alarm stands for all of it.
            rows |= _covered(footage, [each for each in incidents if each[0] <= share.start == share.last <= each[1]])
            rows &= ~_covered(footage, events)
        pieces = [MarkedRows(whole, footage, each, mark.verdict, mark) for each in _runs(rows, _LONGEST_ROWS)]
        yield from sorted(pieces, key=lambda piece: -piece.peak)[:_MOST_PIECES]
        spoken_for |= rows
    unmarked = _covered(footage, events, _NEAR_SECONDS) & ~spoken_for & ~_covered(footage, incidents)
    for near in _runs(unmarked, _LONGEST_ROWS):
        distances = {span: min(abs(end - footage.times[near.start]) for end in span) for span in events}
        yield MarkedRows(whole, footage, near, "unmarked", events[min(distances, key=distances.__getitem__)])
    learnt = spoken_for | _covered(footage, events, _NEAR_SECONDS)
    learnt |= _covered(footage, [each for each in incidents if learnt[_rows_between(footage, *each)].any()])
    yield from (MarkedRows(whole, footage, rows, "unseen") for rows in _runs(~learnt, _UNSEEN_ROWS))


def read_pieces(file: Path, run: Run, kept: Collection[str]) -> list[MarkedRows]:
    """Give the footage of the file's folder, cut by its marks. Those whose digests are `kept` need no features."""
    if not (file.parent / SUMMARY_FILE).is_file():
        raise VadkitError(f"{file}: lies in no detections folder. Put it beside the incidents.csv that it is about.")
    detections = Detections.read(file.parent)
    marked, by_video = Marked(detections, dict.fromkeys(secure_marks(file))), defaultdict(list)
    marked.refuse_faults()
    for mark, share in marked.parts:
        by_video[share.video].append((mark, share))
    features, mismatches = StoredFeatures(file.parent, run.config.get("axes")), {}
    pieces: list[MarkedRows] = []
    passed_over: list[str] = []
    for footage in detections.videos.values():
        own, store, folders = by_video.get(footage.id, []), features.store_of(footage), features.folders_of(footage)
        if store and folders not in mismatches:
            mismatches[folders] = _mismatch(store, folders, run)
        is_other_kind = (footage.row is Row.STEP) != (run.row is Row.STEP)
        if mismatch := "was scored by another kind of model." if is_other_kind else mismatches.get(folders):
            passed_over += [f"{mark.origin}: {footage.id}: {mismatch}" for mark, _ in own[:1]]
        elif whole := _whole(features, footage):
            pieces += _pieces(whole, footage, own)
        elif not footage.features:  # such as the time for which a camera was down
            passed_over += [f"{mark.origin}: {footage.id}: has no features to learn from." for mark, _ in own[:1]]
        elif unkept := [mark for mark, _ in own if mark.digest not in kept]:
            raise VadkitError(
                f"{unkept[0].origin}: the features of {footage.id} are gone, or are now those of other footage. Run "
                f"vadkit detect with {run.path} on the footage that was marked, or delete its marks."
            )
    if passed_over and not any(piece.mark for piece in pieces):
        raise VadkitError(passed_over[0])
    if passed_over:
        log.warning(
            "The marks of %d videos cannot teach this run, and are passed over. %s", len(passed_over), passed_over[0]
        )
    return pieces


def _mismatch(store: Features, folders: Sequence[Path], run: Run) -> str | None:
    """One folder may hold the results of several runs."""
    try:
        for warning in run.check_features(store, folders, "Run vadkit detect on these videos with this run."):
            log.warning("%s", warning)
    except VadkitError as error:
        return str(error)
    return None


def _whole(features: StoredFeatures, footage: Footage) -> VideoPart | None:
    store, name = features.store_of(footage), features.name_of(footage)
    if store is None or name is None:
        return None
    whole = VideoPart.whole(store, name, footage.row, Camera(footage.camera))
    return whole if len(whole) == len(footage.scores) else None


def by_mark(pieces: Iterable[MarkedRows]) -> dict[Mark, list[MarkedRows]]:
    marks = defaultdict(list)
    for piece in pieces:
        if piece.mark and piece.kind in ("event", "normal"):
            marks[piece.mark].append(piece)
    return marks


def sample(pieces: Sequence[MarkedRows], kind: Kind, most_rows: int) -> list[MarkedRows]:
    """Choose evenly among the pieces of a kind, but give up to half the rows to those with an incident."""
    own = [piece for piece in pieces if piece.kind == kind]
    count = max(2, most_rows * len(own) // max(1, sum(piece.rows.stop - piece.rows.start for piece in own)))
    flagged = [piece for piece in own if piece.peak >= piece.footage.threshold]
    quiet = [piece for piece in own if piece.peak < piece.footage.threshold]
    flagged = evenly(flagged, max(count // 2, count - len(quiet)))
    return flagged + evenly(quiet, count - len(flagged))
