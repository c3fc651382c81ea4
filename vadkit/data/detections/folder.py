"""A detections folder. Its summary lists the videos, and each has a record from which the rest can be made again."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import msgspec
import numpy as np
from msgspec.structs import replace

from vadkit._io.documents import Count, encode_json, heading, read_json, read_versioned
from vadkit._io.drafts import SUFFIX, Draft, publish, remove_dead_drafts
from vadkit._io.folders import FolderTaken, locked, staged, writing
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import COLUMNS, Incident
from vadkit.data.detections.neighbours import as_opened, as_stored
from vadkit.data.detections.upgrading import from_version_1, from_version_2
from vadkit.data.features.release import is_safe_id
from vadkit.data.features.timeline import Timeline
from vadkit.data.labels.values import spreadsheet_text
from vadkit.errors import VadkitError

DETECTIONS_VERSION = 3  # 2 added the records; 3 gives each incident its kind, id and number, and has relative paths
SUMMARY_FILE, MEDIA = "detections.json", "media"
_OURS = ("incidents.csv", "report.html", "scores", "maps", "records", MEDIA, "features")
_USERS_TEXT = "video", "reason", "thing", "id", "camera"  # the columns that may hold some
PARTS = {"records": ".json", "scores": ".npy", "maps": ".npy"}
_MEDIA_NAME = re.compile(r"\.?[0-9a-f]{20}(\.webm|\.mp4|-\d\.jpg)")
_REMEDY = "Restore it from a copy, or detect again into another --out."


class _Summary(TypedDict):
    format_version: int
    videos: list[str]
    threshold: NotRequired[float]
    threshold_source: NotRequired[str]
    last_number: NotRequired[Count]
    fingerprints: NotRequired[dict[str, str]]
    warnings: NotRequired[list[str]]
    failed: NotRequired[dict[str, str]]


@dataclass
class Detections:
    folder: Path
    summary: dict[str, Any] = field(default_factory=dict)  # of the latest detection
    videos: dict[str, Footage] = field(default_factory=dict)
    unwritten: set[str] = field(default_factory=set)  # the videos whose records `write` has yet to store
    last_number: int = 0  # that an incident has been given, though it may be gone
    # By id, also where a record has been deleted, so that its marks never pass to other footage.
    fingerprints: dict[str, str] = field(default_factory=dict)
    _summary_state: object = field(default=(), repr=False)  # of its file when that was read or written
    _states: dict[str, object] = field(default_factory=dict, repr=False)  # of the records' files when they were read

    @classmethod
    def read(cls, folder: Path, earlier: "Detections | None" = None) -> Self:
        """Records that have not changed since an `earlier` reading are taken from it."""
        if not (folder / SUMMARY_FILE).is_file():
            raise VadkitError(f"{folder}: holds no detections. Give the --out of vadkit detect, or of vadkit watch.")
        state = file_state(folder / SUMMARY_FILE)
        document = read_versioned(folder / SUMMARY_FILE, _Summary, kind="detections", newest=DETECTIONS_VERSION)
        summary: dict[str, Any] = {key: value for key, value in document.items() if not key.startswith("format")}
        ids = list(filter(is_safe_id, summary["videos"]))
        version = document["format_version"]
        detections = cls(folder, summary, last_number=summary.pop("last_number", 0), _summary_state=state)
        detections.fingerprints = summary.pop("fingerprints", {})
        if version == 1:
            detections.videos = from_version_1(folder, summary, ids)
        else:
            detections._read_records(ids, earlier)
        if version < DETECTIONS_VERSION:
            detections.videos = {video: from_version_2(footage, folder) for video, footage in detections.videos.items()}
            detections.unwritten = set(ids)
        detections._give_numbers()
        return detections

    def _read_records(self, ids: Iterable[str], earlier: "Detections | None") -> None:
        for video in ids:
            path = self.folder / "records" / f"{video}.json"
            state = self._states[video] = file_state(path)
            if earlier and state and earlier._states.get(video) == state:
                self.videos[video] = earlier.videos[video]
            elif state:  # people delete old files to free space
                self.videos[video] = as_opened(_read_record(path), self.folder)

    def _give_numbers(self) -> None:
        """New incidents get the next, the highest score first."""
        ranked = self.ranked()
        # The records of a writer that was killed may be ahead of the summary.
        self.last_number = max([self.last_number, *(incident.number for _, incident in ranked)])
        for footage, incident in ranked:
            if not incident.number:
                self.last_number += 1
                place = next(place for place, each in enumerate(footage.incidents) if each is incident)
                footage.incidents[place] = replace(incident, number=self.last_number)

    def add(self, footage: Footage) -> None:
        """Enter a video. One whose id is taken must be that same footage."""
        if earlier := self.videos.get(footage.id):
            footage.succeed(earlier)
        self.videos[footage.id] = footage
        self.unwritten.add(footage.id)

    @property
    def is_outdated(self) -> bool:
        """Whether another writer has changed the folder."""
        return file_state(self.folder / SUMMARY_FILE) not in (self._summary_state, ())

    @contextmanager
    def committing(self) -> Iterator[Path]:
        """Wait for any other writer's commit, and take it up. Yield a stage, whose files are published all at once."""
        with writing(self.folder), Draft.claim(self.folder / ".commit"):
            if self.is_outdated:
                now = Detections.read(self.folder, self)
                self.videos = now.videos | {video: self.videos[video] for video in self.unwritten & set(self.videos)}
                self.summary, self.last_number = self.summary | now.summary, max(self.last_number, now.last_number)
                self.fingerprints, self._states, self._summary_state = now.fingerprints, now._states, now._summary_state
            with staged(self.folder, SUMMARY_FILE) as stage:
                yield stage
            self.unwritten.clear()
            self._summary_state = file_state(self.folder / SUMMARY_FILE)

    def ranked(self) -> list[tuple[Footage, Incident]]:
        """Give every incident, the highest score first."""
        found = [(footage, each) for footage in self.videos.values() for each in footage.incidents]
        return sorted(found, key=lambda pair: (-pair[1].score, pair[0].id))

    def following(self) -> dict[str, Footage]:
        """Give, for each video that another continues, that other."""
        return {footage.continues: footage for footage in self.videos.values() if footage.continues}

    def to_json(self) -> dict[str, Any]:
        rows = [
            {"video": footage.id, **found.to_row(footage.began)}
            | ({"source": footage.source["path"]} if "path" in footage.source else {})
            for footage, found in self.ranked()
        ]
        seconds = sum(float(footage.timeline.seen_seconds.sum()) for footage in self.videos.values())
        return {**self.summary, "videos": sorted(self.videos), "footage_seconds": seconds, "incidents": rows}

    def write(self, stage: Path) -> None:
        """Write into the folder's stage: the new videos' records and scores, incidents.csv and the summary."""
        self._give_numbers()
        for footage in (self.videos[video] for video in self.unwritten & set(self.videos)):
            path = stage / "records" / f"{footage.id}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            publish(path, encode_json(msgspec.to_builtins(as_stored(footage, self.folder))))
            write_frames(stage / "scores" / f"{footage.id}.npy", np.array(footage.scores), footage.timeline)
        document = self.to_json()
        publish(stage / "incidents.csv", _encode_incidents(document["incidents"]))
        self.fingerprints |= {each.id: each.fingerprint for each in self.videos.values() if each.fingerprint}
        own = {"last_number": self.last_number, "fingerprints": self.fingerprints}
        stored = {**heading("detections", DETECTIONS_VERSION), **document, **own}
        publish(stage / SUMMARY_FILE, encode_json(stored))

    def sweep_media(self) -> None:
        """Delete those that no incident has. Only the holder of the folder's claim may, after a commit."""
        wanted = {file for _, found in self.ranked() for file in found.media}
        for path in (self.folder / MEDIA).glob("*"):
            if f"{MEDIA}/{path.name}" not in wanted and _MEDIA_NAME.fullmatch(path.name):
                path.unlink()
        remove_dead_drafts(self.folder / MEDIA)


@contextmanager
def claim_detections(folder: Path) -> Iterator[Detections]:
    """Lock a folder for writing, and yield what it holds."""
    if folder.is_file() or (not (folder / SUMMARY_FILE).exists() and any((folder / name).exists() for name in _OURS)):
        raise FolderTaken(f"{folder}: holds other files, which the results would replace. Choose another --out.")
    with locked(folder):
        if not (folder / SUMMARY_FILE).exists():  # so that a rerun knows the features of an interrupted one for ours
            publish(folder / SUMMARY_FILE, encode_json({**heading("detections", DETECTIONS_VERSION), "videos": []}))
        yield Detections.read(folder)


def file_state(path: Path) -> tuple[int, ...]:
    """Give what changes when a file is written or replaced, or nothing if it is missing."""
    try:
        return (status := path.stat()).st_ino, status.st_size, status.st_mtime_ns
    except FileNotFoundError:
        return ()


def _read_record(path: Path) -> Footage:
    return msgspec.convert(read_json(path, Footage, remedy=_REMEDY), Footage)


def write_frames(path: Path, values: np.ndarray, timeline: Timeline, frames: int = 1) -> None:
    """Write a timeline's values as a .npy with a row for each so many `frames`, in bounded memory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    counts, header = np.diff(timeline.borders) // frames, io.BytesIO()
    shape = int(counts.sum()), *values.shape[1:]
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with Draft.claim(path.with_name(f".{path.name}{SUFFIX}")) as draft:
        draft.write(header.getvalue())
        size = header.tell()
        for rows in (slice(first, first + 256) for first in range(0, len(values), 256)):
            draft.write(block := values[rows].astype("<f4").repeat(counts[rows], axis=0).tobytes(), size)
            size += len(block)
        draft.publish(path, size)


def _encode_incidents(rows: Iterable[dict[str, Any]]) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        texts = {column: spreadsheet_text(row[column]) for column in _USERS_TEXT if column in row}
        writer.writerow({**row, **texts, "score": str(np.float32(row["score"]))})
    return text.getvalue().encode(errors="replace")
