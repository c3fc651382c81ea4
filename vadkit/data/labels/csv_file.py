"""Reading vadkit's label CSV."""

import csv
import io
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vadkit.data.labels.sheet import Sheet
from vadkit.data.labels.values import (
    SPLIT_WORDS,
    escape_bytes,
    parse_frame,
    parse_label,
    parse_name,
    parse_seconds,
    parse_split,
    spreadsheet_text,
)
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

_COLUMNS: dict[str, Callable[[str], Any]] = {
    "video": parse_name,
    "label": parse_label,
    "split": parse_split,
    "frames": parse_frame,
    "start_frame": parse_frame,
    "end_frame": parse_frame,
    "start": parse_seconds,
    "end": parse_seconds,
    "class": parse_name,
    "group": parse_name,
}


@dataclass(frozen=True, kw_only=True)
class VideoLabel:
    """What is known of a video.

    Args:
        video: Its id.
        label: 1 if it is abnormal, and otherwise 0.
        origin: The file and line that say so, for messages.
        split: `train`, `validation` or `test`, where the labels give one.
        frames: Its length, where that is known.
        intervals: Its anomalous frames. Each pair counts from 0 and excludes its end.
        timed_intervals: Those that are given in seconds.
        classes: The names of its events.
        group: Videos with the same group are never split apart.
        label_folder: The folder whose name gave the label, and which therefore names no camera.
    """

    video: str
    label: int
    origin: str
    split: str | None = None
    frames: int | None = None
    intervals: tuple[tuple[int, int], ...] = ()
    timed_intervals: tuple[tuple[float, float], ...] = ()
    classes: tuple[str, ...] = ()
    group: str | None = None
    label_folder: str | None = None


class NoHeader(VadkitError):
    """The file may be a data set's own list."""


def _interval(values: dict[str, Any], start: str, end: str) -> tuple[Any, ...]:
    first, last = values.get(start), values.get(end)
    if first is None and last is None:
        return ()
    if first is None or last is None:
        raise ValueError(f"only one of {start} and {end} is given. Fill in both, or neither")
    if last <= first:
        raise ValueError(f"{end} {last:g} is not after {start} {first:g}. The end is excluded: correct it")
    if values["label"] == 0:
        raise ValueError("a normal video has an anomalous interval. Change its label, or clear the interval")
    return ((first, last),)


def _label(values: dict[str, Any], origin: str) -> VideoLabel:
    if not values["video"]:
        raise ValueError("it names no video. Fill that in on every row")
    if values.get("frames") == 0:
        raise ValueError("frames is 0. Give the video's length, or leave it empty")
    intervals = _interval(values, "start_frame", "end_frame")
    return VideoLabel(
        video=values["video"],
        label=values["label"],
        origin=origin,
        split=values.get("split"),
        frames=values.get("frames"),
        intervals=intervals,
        # Where a row has both, the frames are the exact ones.
        timed_intervals=() if intervals else _interval(values, "start", "end"),
        classes=(values["class"],) if values.get("class") and values["label"] else (),
        group=values.get("group") or None,
    )


def _name_the_split(sheet: Sheet) -> None:
    """A column of train and test is the split under any heading. Passing it over would train on the test videos."""
    columns = sheet.columns
    if "split" in columns:
        return
    for place, heading in enumerate(columns):
        words = {row[place].strip().casefold() for row in sheet.rows.values() if place < len(row)} - {""}
        if heading not in _COLUMNS and {SPLIT_WORDS.get(word) for word in words} - {"validation"} == {"train", "test"}:
            sheet.header[place] = "split"
            return


def read_label_csv(path: Path) -> list[VideoLabel]:
    """Return one label a row, its video named as the file names it."""
    if not (sheet := Sheet.read(path, _COLUMNS, ("video", "label"))):
        raise NoHeader(
            f"{path}: has no header with the columns video and label. Add one, such as video,label,start,end; or, "
            "for a public data set's own file, give --dataset."
        )
    _name_the_split(sheet)
    if unknown := [name for name in sheet.columns if name and name not in _COLUMNS]:
        log.warning("%s: ignoring the columns %s. The known ones: %s.", path, some(unknown), some(_COLUMNS))
    labels = [label for _, label in sheet.parse(_label)]
    if not labels:
        raise VadkitError(f"{path}: has a header and no rows. Add one row for each video.")
    return labels


def encode_label_csv(labels: Iterable[VideoLabel]) -> bytes:
    """Write what `read_label_csv` reads back as the same labels."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for label in labels:
        spans: list[tuple[Any, ...]] = [(*each, "", "") for each in label.intervals]
        spans += [("", "", f"{start:.6f}", f"{end:.6f}") for start, end in label.timed_intervals]
        for row in range(max(1, len(spans), len(label.classes))):
            span = spans[min(row, len(spans) - 1)] if spans else ("",) * 4
            event = label.classes[min(row, len(label.classes) - 1)] if label.classes else ""
            video, event, group = map(spreadsheet_text, (label.video, event, label.group or ""))
            writer.writerow([video, label.label, label.split, label.frames, *span, event, group])
    return escape_bytes(text.getvalue()).encode(errors="replace")
