"""The detections folder of a watch: each incident is entered whole, and the oldest leave when it is full."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vadkit._io.drafts import publish, remove_dead_drafts
from vadkit.data.detections.folder import MEDIA, Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.data.features.steps import STEP_ARRAYS
from vadkit.data.features.store import array_path, meta_path, step_array_path
from vadkit.errors import VadkitError
from vadkit.report.detection_page import write_detection_page
from vadkit.watch.evidence import WATCHED_ID

log = logging.getLogger(__name__)

_REMIND_SECONDS = 60.0


class Archive:
    """No failure to write stops the watch. Any thread may call it."""

    def __init__(self, detections: Detections, max_bytes: float) -> None:
        self._detections, self.folder, self._max_bytes = detections, detections.folder, max_bytes
        self._lock, self._warned_at, self._is_page_stale = threading.Lock(), -_REMIND_SECONDS, True
        own = [each for each in detections.videos.values() if WATCHED_ID.fullmatch(each.id)]
        self._bytes = {each.id: self._size(each) for each in sorted(own, key=lambda each: (each.began, each.id))}
        detections.summary = {
            **{"model": "vadkit watch", "threshold": 0.0, "threshold_source": "no camera has had an incident yet"},
            **{"events": None, "warnings": [], "failed": {}, **detections.summary},
        }
        (self.folder / MEDIA).mkdir(exist_ok=True)
        for folder in (self.folder / MEDIA, *self.folder.glob("features/*")):
            remove_dead_drafts(folder)
        kept = {path for each in own for path in self._files(each)}
        with self.trying():
            for path in set(self.folder.glob("features/watch-*/*/*")) - kept:  # what a kill left half entered
                path.unlink()
            self._write()
            detections.sweep_media()

    @contextmanager
    def trying(self) -> Iterator[None]:
        try:
            yield
        except (OSError, VadkitError) as error:
            if time.monotonic() - self._warned_at >= _REMIND_SECONDS:
                self._warned_at, cause = time.monotonic(), error.__cause__ or error
                cause = getattr(cause, "strerror", None) or error
                log.warning("%s: evidence is not being kept (%s). Alerts go on. Free some space.", self.folder, cause)

    def put(self, path: str, content: bytes | None) -> str | None:
        """Write one file of an incident, and give its path if it is there."""
        with self.trying():
            if content:
                publish(self.folder / path, content)
        return path if (self.folder / path).exists() else None

    def enter(
        self, footage: Footage, files: Mapping[str, bytes], write_store: Callable[[Path], None], summary: dict[str, Any]
    ) -> None:
        """Add a video or replace it, without those of its files that cannot be written."""
        written, found = [self.put(*file) for file in files.items()], footage.incidents[0]
        stills = tuple(still for still in found.stills if still[0] in written)
        footage.incidents = [replace(found, stills=stills, excerpt=found.excerpt if found.excerpt in written else None)]
        stores, footage.features = footage.features, []
        for store in stores:
            with self.trying():
                write_store(self.folder / store)
                footage.features.append(store)
        with self._lock:
            self._detections.add(footage)
            self._detections.summary |= summary
            with self.trying():
                self._write()
            self._bytes[footage.id] = self._size(footage)
            with self.trying():
                self._make_room(footage.id)

    def refresh(self) -> None:
        """Bring the page up to date, and write what a full disk refused."""
        with self.trying():
            with self._lock:
                if self._detections.unwritten or self._detections.is_outdated:
                    self._write()
                copy = Detections(self.folder, dict(self._detections.summary), dict(self._detections.videos))
                is_stale, self._is_page_stale = self._is_page_stale, False
            if is_stale:
                write_detection_page(copy, self.folder)

    def _write(self) -> None:
        with self._detections.committing() as stage:
            self._detections.write(stage)
        self._is_page_stale = True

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
        if (excess := sum(self._bytes.values()) - self._max_bytes) <= 0:
            return
        try:
            marked = Marked.read(self._detections).named
        except VadkitError as error:
            log.warning("No old incident is deleted until the marks can be read. %s", error)
            return
        leaving = []
        for video in [each for each in self._bytes if each not in marked and each != newest]:  # as they were entered
            if excess > 0:
                excess -= self._bytes.pop(video)
                leaving.append(self._detections.videos.pop(video))
        for footage in leaving:  # first, since the disk may be full
            for path in self._files(footage):
                path.unlink(missing_ok=True)
        if leaving:
            self._write()
        if excess > 0 and marked:
            log.warning(
                "%s: is past max_gigabytes, since marked incidents stay. Raise it, or forget some.", self.folder
            )
