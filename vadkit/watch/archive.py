"""The detections folder of a watch: each incident is entered whole, and the oldest leave when it is full."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vadkit._io.documents import encode_json, heading
from vadkit._io.drafts import publish, remove_dead_drafts
from vadkit._io.folders import FolderTaken
from vadkit.data.detections.folder import DETECTIONS_VERSION, MEDIA, SUMMARY_FILE, Detections, claim_detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.detections.marked import Marked
from vadkit.data.detections.site_state import STATUS_FILE
from vadkit.data.features.steps import STEP_ARRAYS
from vadkit.data.features.store import array_path, meta_path, step_array_path
from vadkit.errors import VadkitError
from vadkit.report.detection_page import write_detection_page
from vadkit.watch.evidence import WATCHED_ID

log = logging.getLogger(__name__)

_REMIND_SECONDS = 60.0
_COUNT_SECONDS = 300.0  # after which the folder is written for no other reason than the time that was watched
_FIRST_SUMMARY = {
    "model": "vadkit watch",
    "threshold": 0.0,
    "threshold_source": "no camera has had an incident yet",
    "events": None,
    "warnings": [],
    "failed": {},
}


class Archive:
    """No failure to read or write stops the watch, also at its start. Any thread may call it."""

    def __init__(self, folder: Path, max_bytes: float) -> None:
        self.folder, self.max_bytes = folder, max_bytes
        self.is_open = False  # until it is, videos wait in memory
        self._detections, self._claim = Detections(folder), ExitStack()
        self._bytes: dict[str, int] = {}  # of the watch's own videos, the oldest first
        self._lock, self._counting = threading.Lock(), threading.Lock()
        self._uncounted_seconds, self._written_at, self._is_page_stale = 0.0, -math.inf, True
        self._trouble, self._failed_at, self._warned_at = "", -math.inf, -math.inf
        self._marks_trouble: str | None = None
        try:
            self._write()
        except FolderTaken:
            raise
        except (OSError, VadkitError) as error:
            self._note(error)

    @property
    def trouble(self) -> str | None:
        """What has failed in the last minute."""
        return self._trouble if time.monotonic() - self._failed_at < _REMIND_SECONDS else self._marks_trouble

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except (OSError, VadkitError) as error:
            self._note(error)

    def _note(self, error: Exception) -> None:
        cause = getattr(error.__cause__ or error, "strerror", None)
        remedy = "Free some space, or check who may write there." if cause else str(error)
        self._trouble = (
            f"{self.folder}: evidence is not being kept ({cause or 'a damaged file'}). Alerts go on. {remedy}"
        )
        self._failed_at = time.monotonic()
        if self._failed_at - self._warned_at >= _REMIND_SECONDS:
            self._warned_at = self._failed_at
            log.warning("%s", self._trouble)

    def _open(self) -> None:
        if (self.folder / STATUS_FILE).exists() and not (self.folder / SUMMARY_FILE).exists():
            self._restore_summary()
        detections = self._claim.enter_context(claim_detections(self.folder))
        for footage in self._detections.videos.values():
            detections.add(footage)
        detections.summary = _FIRST_SUMMARY | detections.summary | self._detections.summary
        self._detections = detections
        own = [each for each in detections.videos.values() if WATCHED_ID.fullmatch(each.id)]
        with self.trying():
            self._bytes = {each.id: self._size(each) for each in sorted(own, key=lambda each: (each.began, each.id))}
            for folder in self.folder.glob("features/*"):
                remove_dead_drafts(folder)
            kept = {path for each in own for path in self._files(each)}
            for path in set(self.folder.glob("features/watch-*/*/*")) - kept:  # what a kill left half entered
                path.unlink()
            detections.sweep_media()
        self.is_open = True

    def _restore_summary(self) -> None:
        """Someone has deleted it to free space. The records hold all that matters."""
        records = self.folder / "records"
        videos = sorted(path.relative_to(records).as_posix().removesuffix(".json") for path in records.rglob("*.json"))
        publish(
            self.folder / SUMMARY_FILE, encode_json({**heading("detections", DETECTIONS_VERSION), "videos": videos})
        )

    def put(self, path: str, content: bytes | None) -> str | None:
        """Write one file of an incident, and give its path if it is there."""
        if not self.is_open:
            return None
        with self.trying():
            if content:
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                publish(self.folder / path, content)
        return path if os.path.exists(self.folder / path) else None

    def enter(
        self, footage: Footage, files: Mapping[str, bytes], write_store: Callable[[Path], None], summary: dict[str, Any]
    ) -> None:
        """Add a video or replace it, without those of its files that cannot be written."""
        missing = [path for path, content in files.items() if not self.put(path, content)]
        footage.incidents = [_without(incident, missing) for incident in footage.incidents]
        stores, footage.features = footage.features, []
        for store in stores if self.is_open else ():
            with self.trying():
                write_store(self.folder / store)
                footage.features.append(store)
        with self._lock:
            self._detections.add(footage)
            self._detections.summary |= summary
            with self.trying():
                self._write()
            with self.trying():
                self._bytes[footage.id] = self._size(footage)
                self._make_room(footage.id)

    def prolong(self, video: str, end: float) -> Incident | None:
        """Move the end of an incident that outlasts its video. Give it, unless it has been deleted or forgotten."""
        with self._lock:
            footage = self._detections.videos.get(video)
            if not (footage and footage.incidents):
                return None
            incident = replace(footage.incidents[0], end=max(end, footage.incidents[0].end))
            self._detections.add(replace(footage, incidents=[incident]))
            with self.trying():
                self._write()
            return incident

    def count_watched(self, seconds: float) -> None:
        with self._counting:
            self._uncounted_seconds += seconds

    def videos_of(self, camera: str) -> list[Footage]:
        return [footage for footage in self._snapshot().videos.values() if footage.camera == camera]

    def marked(self) -> Marked | None:
        """Read the folder's marks, if that can be done."""
        if not self.is_open:
            return None
        return self._read_marks(self._snapshot())

    def _read_marks(self, detections: Detections) -> Marked | None:
        try:
            marked = Marked.read(detections)
        except (VadkitError, OSError) as error:
            trouble = f"No old incident is deleted, and nothing is learnt, until the marks can be read. {error}"
            if trouble != self._marks_trouble:
                log.warning("%s", trouble)
            self._marks_trouble = trouble
            return None
        self._marks_trouble = None
        return marked

    def _snapshot(self) -> Detections:
        with self._lock:
            return Detections(self.folder, dict(self._detections.summary), dict(self._detections.videos))

    def refresh(self, *, is_last: bool = False) -> None:
        """Bring the page up to date, and write what a full disk refused."""
        with self.trying():
            with self._lock:
                is_due = is_last or time.monotonic() - self._written_at > _COUNT_SECONDS
                is_behind = not self.is_open or self._detections.unwritten or self._detections.is_outdated
                if is_behind or (is_due and self._uncounted_seconds):
                    self._write()
                is_stale, self._is_page_stale = self._is_page_stale, False
            if is_stale:
                write_detection_page(self._snapshot(), self.folder)

    def close(self) -> None:
        with self._claim:
            self.refresh(is_last=True)

    def _write(self) -> None:
        if not self.is_open:
            self._open()
        with self._detections.committing() as stage:
            with self._counting:
                seconds, self._uncounted_seconds = self._uncounted_seconds, 0.0
            summary = self._detections.summary
            summary["watched_seconds"] = round(summary.get("watched_seconds", 0.0) + seconds, 3)
            self._detections.write(stage)
        self._written_at, self._is_page_stale = time.monotonic(), True

    def _files(self, footage: Footage) -> Iterator[Path]:
        yield from (self.folder / "records" / f"{footage.id}.json", self.folder / "scores" / f"{footage.id}.npy")
        yield from (self.folder / MEDIA / Path(file).name for found in footage.incidents for file in found.media)
        for store in (self.folder / "features" / Path(name).name for name in footage.features):
            yield from (array_path(store, footage.id), meta_path(store, footage.id))
            yield from (step_array_path(store, footage.id, name) for name in STEP_ARRAYS)

    def _size(self, footage: Footage) -> int:
        return sum(path.stat().st_size for path in self._files(footage) if path.exists())

    def _make_room(self, newest: str) -> None:
        """Delete the oldest incidents that have no marks."""
        self._bytes = {video: size for video, size in self._bytes.items() if video in self._detections.videos}
        excess = sum(self._bytes.values()) - self.max_bytes
        if excess <= 0 or not (marked := self._read_marks(self._detections)):
            return
        named, leaving = marked.named, []
        for video in [each for each in self._bytes if each not in named and each != newest]:  # as they were entered
            if excess > 0:
                excess -= self._bytes.pop(video)
                leaving.append(self._detections.videos.pop(video))
        for footage in leaving:  # first, since the disk may be full
            for path in self._files(footage):
                path.unlink(missing_ok=True)
        if leaving:
            self._write()
        if excess > 0 and named:
            log.warning(
                "%s: is past max_gigabytes, since marked incidents stay. Raise it, or forget some.", self.folder
            )


def _without(incident: Incident, files: list[str]) -> Incident:
    stills = tuple(still for still in incident.stills if still[0] not in files)
    return replace(incident, stills=stills, excerpt=None if incident.excerpt in files else incident.excerpt)
