"""Reading a data set's split lists and interval files."""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

from vadkit._io.files import read_text
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.data.labels.datasets.catalogue import CONVENTIONS, Dataset, recognise
from vadkit.data.labels.datasets.lines import Fields, parse_fields, split_line
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    path: Path
    rows: list[VideoLabel]  # in the file's order
    has_intervals: bool


def split_named(text: str) -> str | None:
    """Give the split that a file's or a folder's name speaks of."""
    found = set(re.findall(r"train|(?<!la)test", text.casefold()))
    return found.pop() if len(found) == 1 else None


def folder_split(video: str) -> str | None:
    return next(filter(None, map(split_named, video.split("/")[-2::-1])), None)


def data_lines(path: Path) -> list[tuple[int, str, list[str]]]:
    """Give each line's number, video and fields, passing over empty lines and a title or header."""
    lines: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        video, fields = split_line(line)
        is_title = not lines and number <= 10 and not (recognise(video) or re.search(r"\w/[^ ]*$", video))
        if video and not is_title:
            lines.append((number, video, fields))
    return lines


def named_label(video: str, dataset: Dataset, origin: str) -> VideoLabel:
    """Give the label and the classes that a video's name holds."""
    try:
        if (other := recognise(video)) not in (None, dataset):
            raise ValueError(f"its name is one of {other and other.name}")
        events = dataset.events(video)
    except ValueError as error:
        raise VadkitError(f"{origin}: {video!r} is no video of {dataset.name}: {error}. Check --dataset.") from None
    return VideoLabel(video=video, label=int(events is not None), origin=origin, classes=events or ())


def label_with(named: VideoLabel, fields: Fields, dataset: Dataset, convention: str) -> VideoLabel:
    """Add a line's fields to the label. Raise ValueError where they contradict it or each other."""
    if fields.label not in (None, named.label):
        raise ValueError(f"its name says that it is {'abnormal' if named.label else 'normal'}, and its class does not")
    if fields.frames is not None and fields.frames < 1:
        raise ValueError(f"it has {fields.frames} frames")
    numbers, (before, after) = fields.pairs or (), CONVENTIONS[convention]
    pairs = [pair for pair in zip(numbers[::2], numbers[1::2], strict=True) if pair != (-1, -1)]
    if not named.label and (dataset.name == "tad" or set(pairs) == {(0, 0)}):
        pairs = []  # TAD gives a normal video's whole length as its pair
    if pairs and not named.label:
        raise ValueError("it is normal, yet has an anomalous interval")
    if wrong := [pair for pair in pairs if not 0 <= pair[0] <= pair[1]]:
        raise ValueError(f"{wrong[0][0]} {wrong[0][1]} is no interval")
    intervals = [(max(0, start + before), end + after) for start, end in pairs]
    kept = tuple(dict.fromkeys(each for each in intervals if each[0] < each[1]))
    return replace(named, frames=fields.frames, intervals=kept, split=fields.split)


def read_listing(path: Path, dataset: Dataset, convention: str) -> Listing:
    rows: list[VideoLabel] = []
    has_intervals = False
    for number, video, texts in data_lines(path):
        origin = f"{path}, line {number}"
        named = named_label(video, dataset, origin)
        try:
            fields = parse_fields(texts, dataset.name)
            row = label_with(named, fields, dataset, convention)
        except ValueError as error:
            raise VadkitError(f"{origin}: {video}: {error}. Correct the line, or download the file again.") from None
        has_intervals |= fields.pairs is not None
        rows.append(row)
    if not rows:
        log.warning("%s: lists no video.", path)
    if is_per_crop := bool(re.search(r"__\d\.npy", read_text(path))):
        rows = list({row.video: row for row in rows}.values())
    split = split_named(path.stem)
    if has_intervals and dataset.name != "shanghaitech":  # whose intervals cover training videos too
        split = split or "test"
    elif not has_intervals and (dataset.name != "shanghaitech" or is_per_crop):
        folders = {folder_split(row.video) for row in rows} - {None}
        split = split or (folders.pop() if len(folders) == 1 else None)
    return Listing(path, [replace(row, split=row.split or split) for row in rows], has_intervals)
