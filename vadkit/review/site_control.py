"""The page's side of a running watch: how each camera is doing, and what the page asks of it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vadkit._io.folders import writing
from vadkit.data.clock_time import spell_time
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.site_state import (
    HEARTBEAT_SECONDS,
    Adjustment,
    CameraStatus,
    Region,
    picture_path,
    read_adjustments,
    read_status,
    write_adjustments,
)
from vadkit.errors import VadkitError
from vadkit.review.live_folder import LiveFolder, Snapshot

_SILENT_SECONDS = 4 * HEARTBEAT_SECONDS
_KEEPING_SECONDS = 15.0  # for the watch to enter footage that the page asks for


class CameraTile(NamedTuple):
    name: str
    status: CameraStatus
    adjustment: Adjustment
    picture_time: datetime | None

    @property
    def state(self) -> str:
        """Believe no state that the watch has stopped renewing."""
        is_silent = self.status.state != "stopped" and self.status.silent_seconds > _SILENT_SECONDS
        return "silent" if is_silent else self.status.state

    @property
    def is_watched(self) -> bool:
        return self.state in ("watching", "behind")

    @property
    def is_waiting(self) -> bool:
        """Tell whether the watch has yet to take up what the page asked."""
        runs, regions = self.adjustment.runs, self.adjustment.ignore
        given = self.status.given_run or self.status.run
        return bool(runs and runs[-1] != given) or not set(regions) <= set(self.status.ignore)


def camera_tiles(folder: Path) -> list[CameraTile]:
    adjustments, tiles = read_adjustments(folder), []
    for name, status in read_status(folder).items():
        picture = picture_path(folder, name)
        taken = datetime.fromtimestamp(picture.stat().st_mtime).astimezone() if picture.exists() else None
        tiles.append(CameraTile(name, status, adjustments.get(name, Adjustment()), taken))
    return tiles


def video_at(snapshot: Snapshot, camera: str, when: datetime) -> tuple[Footage, float] | None:
    """Give the camera's video that holds a time of day, and the second in it."""
    found = []
    for video in snapshot.detections.videos.values():
        if video.camera == camera and video.began:
            for reading in (when.replace(fold=0), when.replace(fold=1)):
                seconds = reading.timestamp() - video.began.timestamp()
                if video.times[0] <= seconds < video.times[-1]:
                    found.append((reading.timestamp(), video, seconds))
    if len({instant for instant, _, _ in found}) > 1:
        raise VadkitError(f"{when} came twice, as the clocks went back. Choose the video, and mark it on its curve.")
    return found[0][1:] if found else None


class SiteControl:
    def __init__(self, folder: LiveFolder) -> None:
        self._folder, self._lock = folder, threading.Lock()

    def tile(self, camera: str) -> CameraTile:
        for tile in camera_tiles(self._folder.path):
            if tile.name == camera:
                return tile
        raise VadkitError(f"{camera}: is no camera of this watch. Reload the page.")

    @contextmanager
    def _adjusting(self, camera: str) -> Iterator[Adjustment]:
        with self._lock, writing(self._folder.path):
            adjustments = read_adjustments(self._folder.path)
            yield adjustments.setdefault(self.tile(camera).name, Adjustment())
            write_adjustments(self._folder.path, adjustments)

    def use_run(self, camera: str, run: str) -> None:
        with self._adjusting(camera) as adjustment:
            if run not in adjustment.runs[-1:]:
                adjustment.runs.append(run)

    def leave_run(self, camera: str, run: str) -> None:
        """Go back to the run before this one. It is named, so that a second click does not go further."""
        with self._adjusting(camera) as adjustment:
            if run in adjustment.runs[-1:]:
                adjustment.runs.pop()

    def ignore(self, camera: str, region: Region) -> None:
        x, y, width, height = region
        size = self.tile(camera).status.size
        if not size or x + width > size[0] or y + height > size[1]:
            raise VadkitError(f"The region does not lie within the picture of {camera}. Draw it again.")
        if width * height > 0.9 * size[0] * size[1]:
            raise VadkitError(f"That would leave almost nothing of {camera} watched. Draw a smaller region.")
        with self._adjusting(camera) as adjustment:
            if region not in adjustment.ignore:
                adjustment.ignore.append(region)

    def stop_ignoring(self, camera: str, region: Region) -> None:
        with self._adjusting(camera) as adjustment:
            adjustment.ignore = [each for each in adjustment.ignore if each != region]

    def find_footage(self, camera: str, start: datetime, end: datetime) -> tuple[Footage, float]:
        """Give the video and the second of `start`. A watch stores only incidents, so it is asked for other times."""
        if found := video_at(self._folder.now(), camera, start):
            return found
        missing = f"This folder has no footage of {camera} at {spell_time(start)}"
        tiles = [tile for tile in camera_tiles(self._folder.path) if tile.name == camera]
        if not tiles or start.timestamp() > time.time():
            raise VadkitError(f"{missing}. Check the day and the time.")
        kept_since = tiles[0].status.kept_since
        if tiles[0].state in ("silent", "stopped") or not kept_since:
            raise VadkitError(f"{missing}, and no watch is running that could give it.")
        if start.timestamp() < kept_since.timestamp():
            raise VadkitError(f"{missing}, and the watch remembers only from {spell_time(kept_since)} on.")
        if found := self._ask_watch(camera, start, end):
            return found
        raise VadkitError(f"{missing}, and the watch gave none. The camera may have been down.")

    def _ask_watch(self, camera: str, start: datetime, end: datetime) -> tuple[Footage, float] | None:
        span = start.astimezone(), end.astimezone()
        with self._adjusting(camera) as adjustment:
            adjustment.keep.append(span)
        try:
            deadline = time.monotonic() + _KEEPING_SECONDS
            while time.monotonic() < deadline:
                if found := video_at(self._folder.now(), camera, start):
                    return found
                time.sleep(0.2)
            return None
        finally:
            with self._adjusting(camera) as adjustment:
                adjustment.keep = [each for each in adjustment.keep if each != span]
