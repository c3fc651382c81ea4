"""Marks: what a person said of stretches of footage. The review page writes them, and people type them.

Anyone may save `marks.csv` at any time, so its history is kept beside it. The last heading that vadkit writes names the
revision. A spreadsheet carries that along, which tells a row that its user deleted from one that it never saw.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from vadkit._io.documents import Count, encode_json, heading, read_versioned
from vadkit._io.drafts import SUFFIX, Draft, publish
from vadkit._io.folders import writing
from vadkit.data.labels.sheet import Sheet
from vadkit.data.labels.values import LABEL_WORDS, escape_bytes, parse_name, parse_seconds, spreadsheet_text
from vadkit.errors import VadkitError

MARKS_FILE, HISTORY_VERSION = "marks.csv", 1
Verdict = Literal["event", "normal"]
_IS_EVENT = LABEL_WORDS | {"event": 1, "confirmed": 1, "missed": 1, "false alarm": 0}
_BOX = "x", "y", "width", "height"
_REVISION = re.compile(r"(?i)revision[\W_]*([0-9]{1,9})")
_TIME_OF_DAY = re.compile(r"\s*[0-9]+:[0-9]{2}:00\s*")  # what a spreadsheet makes of minutes:seconds


@dataclass(frozen=True)
class Mark:
    """Times are seconds from the start of the video. A mark with no end is a single moment."""

    video: str
    start: float
    end: float | None
    verdict: Verdict
    box: tuple[int, int, int, int] | None = None
    event_class: str = ""
    note: str = ""
    origin: str = field(default="", compare=False)  # where a message should point: a file and a line
    extra: tuple[tuple[str, str], ...] = ()  # the user's own columns that are filled in, with their text

    @property
    def last(self) -> float:
        return self.start if self.end is None else self.end

    @property
    def digest(self) -> str:
        """Stands for what it teaches, without telling of it."""
        said = self.video, float(self.start), float(self.last), self.verdict, self.box
        return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def as_spreadsheets_keep(name: str) -> str:
    """Give what is left of a video's name without the spaces around it and, in a number, the zeros."""
    name = name.strip()
    return (
        f"{float(name.replace(',', '.')):.15g}" if re.fullmatch(r"[0-9]+([.,][0-9]*)?([eE]\+?[0-9]+)?", name) else name
    )


def _parse_video(text: str) -> str:
    return re.sub(r"^%20|%20$", " ", parse_name(text)).replace("%0A", "\n")


def _spell_video(video: str) -> str:
    """A cell would lose a space at either end, and cannot hold a line break."""
    return spreadsheet_text(re.sub(r"^ | \Z", "%20", escape_bytes(video).replace("\n", "%0A")))


def _parse_note(text: str) -> str:
    first_line, line_break, rest = text.partition("\n")
    return parse_name(first_line) + line_break + rest


def _parse_verdict(text: str) -> Verdict:
    if (word := re.sub(r"[\s_-]+", " ", text.casefold())) not in _IS_EVENT:
        raise ValueError("is no verdict. Write event or normal")
    return "event" if _IS_EVENT[word] else "normal"


def _parse_pixels(text: str) -> int | None:
    if re.fullmatch(r"[1-9][0-9]?[.,][0-9]{3}", text) or not re.fullmatch(r"([0-9]{1,5}([.,][0-9]*)?)?", text):
        raise ValueError("is no number of pixels. Write a whole number without separators")
    return round(float(text.replace(",", "."))) if text else None


_COLUMNS: dict[str, Callable[[str], Any]] = {
    "video": _parse_video,
    "start": parse_seconds,
    "end": parse_seconds,
    "verdict": _parse_verdict,
    **dict.fromkeys(_BOX, _parse_pixels),
    "class": parse_name,
    "note": _parse_note,
}


def _mark(values: dict[str, Any], origin: str) -> Mark:
    video, start, end = values["video"], values["start"], values.get("end")
    if not video or start is None:
        raise ValueError(f"it has no {'start' if video else 'video'}. Fill that in on every row")
    if end is not None and end < start:
        raise ValueError(f"end {end:g} is before start {start:g}. Correct it, or leave it empty for a single moment")
    box: Any = tuple(map(values.get, _BOX))
    if box != (None,) * 4 and (None in box or 0 in box[2:]):
        raise ValueError("its box needs x, y, and a width and height above 0. Fill in all four, or none")
    texts = values.get("class", ""), values.get("note", "")
    return Mark(video, start, None if end == start else end, values["verdict"], box[2] and box, *texts, origin)


def _cells(mark: Mark) -> dict[str, str]:
    times = ("" if each is None else f"{each:.6f}".rstrip("0").rstrip(".") for each in (mark.start, mark.end))
    texts = (spreadsheet_text(each.strip()) for each in (mark.event_class, mark.note))
    cells = _spell_video(mark.video), *times, mark.verdict, *map(str, mark.box or [""] * 4), *texts
    return dict(mark.extra) | dict(zip(_COLUMNS, cells, strict=True))


def _labels(sheet: Sheet) -> list[str]:
    """Give each column a name of its own, also where its heading is empty or repeats."""
    labels: list[str] = []
    for place, name in enumerate(sheet.columns, 1):
        labels.append(name if name and name not in labels and not _REVISION.fullmatch(name) else f"column {place}")
    return labels


def _parse_rows(sheet: Sheet) -> dict[int, Mark]:
    labels, marks = _labels(sheet), {}
    for line, mark in sheet.parse(_mark):
        cells = zip(labels, map(str.strip, sheet.rows[line]), strict=False)
        extra = sorted((label, cell) for label, cell in cells if cell and label not in _COLUMNS)
        marks[line] = replace(mark, extra=tuple(extra))
    return marks


class _MarksChange(msgspec.Struct):
    revision: Count
    time: str
    by: Literal["vadkit", "editor"]
    added: list[Mark]
    removed: list[Mark]


class _MarksHistory(msgspec.Struct):
    changes: list[_MarksChange] = []
    forgotten: list[str] = []  # the digests of marks that were erased from the changes

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.exists():
            return cls()
        return msgspec.convert(read_versioned(path, cls, kind="marks-history", newest=HISTORY_VERSION), cls)

    @property
    def revision(self) -> int:
        return self.changes[-1].revision if self.changes else 0

    def latest(self) -> dict[Mark, None]:
        marks: dict[Mark, None] = {}
        for change in self.changes:
            for mark in change.removed:
                marks.pop(mark, None)
            marks |= dict.fromkeys(change.added)
        return marks

    def record(self, marks: Iterable[Mark], by: Literal["vadkit", "editor"], after: int) -> None:
        """Enter how these differ from the latest, if they do, under a revision past `after`."""
        before, now = self.latest(), dict.fromkeys(marks)
        added = [replace(mark, origin="") for mark in now if mark not in before]
        removed = [mark for mark in before if mark not in now]
        if added or removed:
            time = datetime.now().astimezone().isoformat(timespec="seconds")
            self.changes.append(_MarksChange(max(after, self.revision) + 1, time, by, added, removed))


def _comparable(mark: Mark, start_factor: int = 1, end_factor: int = 1) -> Mark:
    end = None if mark.end is None else mark.end / end_factor
    return replace(mark, video=as_spreadsheets_keep(mark.video), start=mark.start / start_factor, end=end)


class _MarksFile:
    """The file as it was saved, and the marks that it stands for, given what its last editor cannot have seen."""

    def __init__(self, path: Path) -> None:
        self.path, self.history_path = path, path.with_name(f"{path.stem}-history.json")
        self.exists = path.exists() and path.stat().st_size > 0
        blank = Sheet(path, _COLUMNS, list(_COLUMNS), {}, [], ",")
        sheet = Sheet.read(path, _COLUMNS, ("video", "start", "verdict")) if self.exists else blank
        if not sheet:
            raise VadkitError(
                f"{path}: has no header with the columns video,start,end,verdict. Add that as its first line."
            )
        self.sheet, self.rows = sheet, _parse_rows(sheet)
        self.revision = next((int(match[1]) for match in map(_REVISION.fullmatch, sheet.columns) if match), 0)
        self.history = _MarksHistory.read(self.history_path)
        self.marks = self._merged() if self.exists else []

    def _merged(self) -> list[Mark]:
        latest, saved = self.history.latest(), set(self.rows.values())
        known = [mark for change in self.history.changes for mark in change.added]
        missing = {_comparable(mark): mark for mark in known if mark not in saved}
        marks = [mark if mark in latest else self._restored(line, missing) for line, mark in self.rows.items()]
        added: dict[Mark, None] = {}
        removed: set[Mark] = set()
        for change in self.history.changes:
            if change.by == "vadkit" and change.revision > self.revision:
                removed |= {mark for mark in change.removed if mark not in added and mark not in latest}
                added |= dict.fromkeys(change.added)
        present = set(marks)
        unseen = [mark for mark in added if mark in latest and mark not in present]
        return [mark for mark in marks if mark not in removed] + [
            replace(mark, origin=str(self.path)) for mark in unseen
        ]

    def _restored(self, line: int, missing: dict[Mark, Mark]) -> Mark:
        """Give a row's mark as it was before a spreadsheet took its name for a number, or its minutes for hours."""
        mark, cells = self.rows[line], dict(zip(self.sheet.columns, self.sheet.rows[line], strict=False))
        factors = [60 if _TIME_OF_DAY.fullmatch(cells.get(name, "")) else 1 for name in ("start", "end")]
        earlier = missing.get(_comparable(mark)) or missing.get(_comparable(mark, *factors))
        return replace(earlier, origin=mark.origin) if earlier else mark

    @property
    def is_recorded(self) -> bool:
        return set(self.marks) == set(self.rows.values()) == set(self.history.latest())

    def write(self, draft: Draft) -> None:
        """Write both files or neither. The rows that stay are written back as they were typed."""
        wanted, had, sheet = dict.fromkeys(self.marks), set(self.rows.values()), self.sheet
        if had == set(wanted):
            self.history.record(wanted, "vadkit", self.revision)
            return self._write_history()
        sheet.rows = {line: sheet.rows[line] for line, mark in self.rows.items() if mark in wanted}
        for cells in (_cells(mark) for mark in wanted if mark not in had):
            sheet.header += [name for name, cell in cells.items() if cell and name not in _labels(sheet)]
            sheet.rows[max(sheet.rows, default=0) + 1] = [cells.get(label, "") for label in _labels(sheet)]
        self.history.record(_parse_rows(sheet).values(), "vadkit", self.revision)  # as they will be read back
        self._name_revision()
        content = sheet.encode()
        draft.write(content)
        self._write_history()
        draft.publish(self.path, len(content))

    def _name_revision(self) -> None:
        sheet, name = self.sheet, f"revision {self.history.revision}"
        place = next(
            (place for place, each in enumerate(sheet.columns) if _REVISION.fullmatch(each)), len(sheet.header)
        )
        sheet.header[place : place + 1] = [name]
        for row in sheet.rows.values():
            row += [""] * (len(sheet.header) - len(row))

    def _write_history(self) -> None:
        document = {**heading("marks-history", HISTORY_VERSION), **msgspec.to_builtins(self.history)}
        publish(self.history_path, encode_json(document))


@contextmanager
def _editing(path: Path, *, wait: bool = True) -> Iterator[_MarksFile]:
    with writing(path), Draft.claim(path.with_name(f".{path.name}{SUFFIX}"), wait=wait) as draft:
        file = _MarksFile(path)
        was_recorded, before = file.is_recorded, list(file.marks)
        forgotten = len(file.history.forgotten)
        file.history.record(file.marks, "editor", file.revision)
        yield file
        if not was_recorded or file.marks != before or len(file.history.forgotten) > forgotten:
            file.write(draft)


@contextmanager
def editing_marks(path: Path) -> Iterator[list[Mark]]:
    """Lock the file, and yield its marks as a list to change. It is replaced all at once if the block succeeds."""
    with _editing(path) as file:
        yield file.marks


def read_marks(path: Path) -> list[Mark]:
    """Give one mark a row, its video named as the file names it, and none if there is no file."""
    return _MarksFile(path).marks


def secure_marks(path: Path) -> list[Mark]:
    """Read them, enter in the history what was typed, and put back in the file what was saved over."""
    file = _MarksFile(path)
    if file.exists and not file.is_recorded:
        with suppress(VadkitError), _editing(path, wait=False):  # a full or read-only folder can still be read
            pass
    return file.marks


def withdrawn_marks(path: Path) -> set[str]:
    """Give the digests of the marks that the file once had, and has no more."""
    file = _MarksFile(path)
    if not file.exists:
        return set()
    once = {mark.digest for change in file.history.changes for mark in change.added}
    return (once | set(file.history.forgotten)) - {mark.digest for mark in file.marks}


def forget_marks(path: Path, is_forgotten: Callable[[Mark], bool]) -> None:
    """Erase marks from the file and from its history."""
    with _editing(path) as file:
        file.marks[:] = [mark for mark in file.marks if not is_forgotten(mark)]
        for change in file.history.changes:
            file.history.forgotten += [mark.digest for mark in change.added if is_forgotten(mark)]
            change.added = [mark for mark in change.added if not is_forgotten(mark)]
            change.removed = [mark for mark in change.removed if not is_forgotten(mark)]
