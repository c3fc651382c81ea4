"""The time of day at which each video began, and which videos continue one another."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

from vadkit.errors import VadkitError

log = logging.getLogger(__name__)

_DATE = r"(?<!\d)(?P<year>19[89]\d|20\d\d)[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"
_HOUR, _REST = r"(?P<hour>\d\d)", r"(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)"
_NAME = re.compile(
    rf"{_DATE}(?:[-_ T./]{{0,3}}| at ){_HOUR}[-_.:h]?{_REST}(?:\d{{3}})?(?!\d) ?(?P<mark>Z|[AP]M\b)?", re.I
)
_FRIGATE = re.compile(rf"{_DATE}/{_HOUR}/(?P<kept>[^/]+)/{_REST}(?P<mark>)\.mp4$")  # its folders are in UTC
_DAHUA = re.compile(rf"{_DATE}/(?P<kept>\d+)/dav/\d\d/{_HOUR}\.{_REST}-[^/]*$")
# Names give whole seconds, and recorders cut at a key frame.
_GAP_SECONDS = 2.0


class Recorded(NamedTuple):
    id: str
    path: str  # of its source, where that is known
    created: str | None  # by its container
    seconds: float
    size: tuple[int, int]


def parse_start_time(value: str | datetime | None) -> datetime | None:
    if value is None or isinstance(value, datetime):
        return value
    spelled = re.sub(r"^(\d{4})[/.](\d\d)[/.]", r"\1-\2-", value.strip().upper())
    with suppress(ValueError):
        if len(spelled) > len("2026-03-01"):
            return datetime.fromisoformat(re.sub(r"(?<=[ T])(\d:)", r"0\1", " ".join(spelled.split()), count=1))
    raise VadkitError(f'--start-time cannot be {value!r}. Give the year first, and a time: "2026-03-01 14:05:00".')


def time_in_name(path: str) -> tuple[datetime, str] | None:
    """Give the time that a recorder put in a path, and what stays the same in all that camera's paths."""
    # A time in the name of a folder above is that of an export, not of each file in it.
    in_last_part = (each for each in _NAME.finditer(path) if "/" not in path[each.end() :])
    if (found := _FRIGATE.search(path) or _DAHUA.search(path) or next(in_last_part, None)) is None:
        return None
    parts = found.groupdict()
    year, month, day, hour, minute, second = (
        int(parts[key]) for key in ("year", "month", "day", "hour", "minute", "second")
    )
    mark = "Z" if found.re is _FRIGATE else (parts.get("mark") or "").upper()
    hour = hour % 12 + 12 * (mark == "PM") if mark.endswith("M") else hour
    try:
        began = datetime(year, month, day, hour, minute, second, tzinfo=UTC if mark == "Z" else None)
    except ValueError:
        return None
    camera = path[: found.start()] + parts.get("kept", "") + _NAME.sub("", path[found.end() :])
    return began, re.sub(r"\d{4}[-_/]\d\d[-_/]\d\d|[0-9A-F]{6,}", "", camera)


def _own_time(video: Recorded) -> tuple[datetime | None, str]:
    """A name outranks the container, whose time is often that of an export."""
    if named := time_in_name(video.path):
        return named
    with suppress(ValueError):
        return datetime.fromisoformat(video.created or ""), os.path.dirname(video.path)
    return None, os.path.dirname(video.path)


def _natural(video: Recorded) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", video.id)]


def _from_given_time(videos: Sequence[Recorded], given: datetime) -> list[datetime]:
    """The first began then. The others keep the distances that their names give, or else follow without a gap."""
    named = [time_in_name(video.path) for video in videos]
    if len(own := [each[0].replace(tzinfo=None) for each in named if each]) == len(videos):
        return [given + (each - min(own)) for each in own]
    if len(videos) > 1:
        log.info("--start-time is that of %s. The next %d files are taken to follow it.", videos[0].id, len(videos) - 1)
    before = accumulate((video.seconds for video in videos[:-1]), initial=0.0)
    return [given + timedelta(seconds=seconds) for seconds in before]


def join_consecutive(videos: Sequence[Recorded], given: datetime | None) -> list[dict[str, datetime | None]]:
    """Join each camera's consecutive files: give, for each unbroken recording, its videos and when they began."""
    cameras: dict[tuple[object, ...], list[tuple[Recorded, datetime | None]]] = defaultdict(list)
    for video in sorted(videos, key=_natural):
        began, camera = _own_time(video)
        cameras[camera, video.size, given or (began and began.tzinfo is None)].append((video, began))
    joined: list[dict[str, datetime | None]] = []
    for own in cameras.values():
        files = [video for video, _ in own]
        times = _from_given_time(files, given) if given else [began for _, began in own]
        joined += [{video.id: None} for video, began in zip(files, times, strict=True) if began is None]
        joined += _unbroken({video: began for video, began in zip(files, times, strict=True) if began})
    return joined


def _shared_letters(first: str, second: str) -> int:
    return next((place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))


def _unbroken(began: Mapping[Recorded, datetime]) -> list[dict[str, datetime | None]]:
    recordings: list[list[Recorded]] = []
    running: list[list[Recorded]] = []  # several, where cameras share a folder

    def gap(recording: list[Recorded], video: Recorded) -> float:
        return (began[video] - began[recording[-1]]).total_seconds() - recording[-1].seconds

    for video in sorted(began, key=began.__getitem__):
        running = [each for each in running if gap(each, video) <= _GAP_SECONDS]
        continued = [each for each in running if -gap(each, video) <= min(_GAP_SECONDS, each[-1].seconds / 2)]
        if continued:
            max(continued, key=lambda each: _shared_letters(each[-1].id, video.id)).append(video)
        else:
            recordings.append([video])
            running.append(recordings[-1])
    return [{video.id: began[video] for video in recording} for recording in recordings]
