"""How a running watch and its review page talk: through files in the detections folder, each with one writer.

The watch writes `status.json` and each camera's latest picture. The page writes `adjustments.json`.
"""

import hashlib
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from vadkit._io.documents import Count, Positive, encode_json, heading, read_versioned
from vadkit._io.drafts import publish

STATUS_FILE, STATUS_VERSION = "status.json", 1
ADJUSTMENTS_FILE, ADJUSTMENTS_VERSION = "adjustments.json", 1
HEARTBEAT_SECONDS = 5.0  # the watch writes its status and pictures at least this often
Region = tuple[Count, Count, Positive, Positive]  # x, y, width and height, in pixels of the camera's `size`


class CameraStatus(msgspec.Struct, kw_only=True):
    state: str  # watching, learning, behind, connecting, down, failed or stopped
    time: datetime  # when this was written
    cause: str | None = None  # of its being down or failed
    learn_minutes_left: int | None = None
    size: tuple[Count, Count] | None = None  # of its picture, in pixels
    run: str | None = None  # the absolute path of the run that scores it now
    given_run: str | None = None  # the one that it was told to use, from which it may since have learnt `run`
    ignore: list[Region] = []  # all that it ignores now, whoever asked for it
    refusal: str | None = None  # why its adjustment, or a changed site file, was not taken up
    open_incidents: list[str] = []  # the ids of those that have not ended
    kept_since: datetime | None = None  # from when on it can still give footage that raised no incident
    false_alarms_asked: float | None = None  # this and the next are an hour
    false_alarms_given: float | None = None
    not_yet_seen: list[str] = []  # such as "night"
    warnings: list[str] = []  # what fails for the whole watch, such as a receiver that takes no alerts
    reconnections: int = 0
    dropped_seconds: int = 0

    @property
    def silent_seconds(self) -> float:
        return (datetime.now(UTC) - self.time.astimezone(UTC)).total_seconds()


class Adjustment(msgspec.Struct, kw_only=True):
    """What the page asks of one camera, over what the site file says."""

    runs: list[str] = []  # the last is to be used, and those before it are what going back leads to
    ignore: list[Region] = []  # besides the site file's and the run's
    keep: list[tuple[datetime, datetime]] = []  # footage to enter in the folder, so that it can be marked


class _Status(msgspec.Struct):
    cameras: dict[str, CameraStatus]


class _Adjustments(msgspec.Struct):
    cameras: dict[str, Adjustment]


def picture_path(folder: Path, camera: str) -> Path:
    """Give the place of a camera's latest picture, a JPEG whose time is that of its file."""
    return folder / "latest" / f"{hashlib.sha256(camera.encode()).hexdigest()[:20]}.jpg"


def read_status(folder: Path) -> dict[str, CameraStatus]:
    """Give each camera's status, or none where no watch has written to the folder."""
    if not (folder / STATUS_FILE).exists():
        return {}
    document = read_versioned(folder / STATUS_FILE, _Status, kind="status", newest=STATUS_VERSION)
    return msgspec.convert(document, _Status).cameras


def read_adjustments(folder: Path) -> dict[str, Adjustment]:
    if not (folder / ADJUSTMENTS_FILE).exists():
        return {}
    document = read_versioned(folder / ADJUSTMENTS_FILE, _Adjustments, kind="adjustments", newest=ADJUSTMENTS_VERSION)
    return msgspec.convert(document, _Adjustments).cameras


def write_adjustments(folder: Path, cameras: dict[str, Adjustment]) -> None:
    document = {**heading("adjustments", ADJUSTMENTS_VERSION), "cameras": msgspec.to_builtins(cameras)}
    publish(folder / ADJUSTMENTS_FILE, encode_json(document))
