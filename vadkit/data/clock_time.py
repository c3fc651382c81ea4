"""The time of day at which each video began, and which videos continue one another.

A time with a zone is an instant, and is shown as local time with its offset. One without is what the recorder's own
clock read. It is shown as it stands, and that clock is taken to change for summer when this machine's does.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from itertools import accumulate
from typing import NamedTuple

from vadkit.errors import VadkitError

log = logging.getLogger(__name__)

# Separators must be consistent, so that no date or time is pieced together from two numbers that stand side by side.
_DATE = r"""
    (?<!\d) (?P<year>19[89]\d|20\d\d) (?P<date_mark>[-_./])?
    (?P<month>0[1-9]|1[0-2]) (?(date_mark)[-_./]?) (?P<day>0[1-9]|[12]\d|3[01])
"""
_TIME = r"""
    (?P<hour>[01]\d|2[0-3]|\d(?=[-_.:h])) (?P<mark>[-_.:]|(?P<letters>h))?
    (?P<minute>[0-5]\d) (?(letters)m|(?(mark)(?P=mark))) (?P<second>[0-5]\d) (?(letters)s?)
    (?P<fraction> [.,]\d{1,7} | \d{3} | \d{6} | [-_]\d{3}(?=Z) | (?<=-\d\d)-\d{6} )? (?!\d)
    (?: [\s_-]? (?P<half>[AaPp]) \.?[Mm] (?![A-Za-z]) )?
"""
# After a hyphen, only an offset that some place has: other numbers there count files, or are the time of the end.
_ZONE = r"""
    (?: [ _-]? (?P<zone>
        (?:UTC|GMT) (?: [+-][01]?\d (?:[-_.:]?[0-5]\d)? )?
        | Z
        | (?: \+(?:0\d|1[0-4]) | -(?:0[1-9]|1[0-2]) ) (?: 00|30|45 | [-_.:](?:00|30|45)(?![-_.:]\d\d(?!\d)) )
        | \+(?:0\d|1[0-4]) | (?<=:\d\d)-(?:0[1-9]|1[0-2])(?![-_.:]\d)
    ) (?![A-Za-z\d]) )?
"""
_STAMP = rf"(?P<utc>PXL_|GMT)? {_DATE} (?: [-_ T.,@]{{1,3}} | \ at\  | (?(date_mark)(?!)) ) {_TIME} {_ZONE}"
_MINUTE_SECOND = r"(?P<minute>[0-5]\d) \. (?P<second>[0-5]\d)"
_FRIGATE_EXPORT = r"-\d{8}_\d{6}_[a-z\d]{6}$"  # after its start come its end and six random characters

# Each matches a time and whatever else changes from file to file, but for the group `camera`. The first to fit holds.
_LAYOUTS = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        # Frigate's recordings, which are in UTC since their folders are whole dates
        rf"(?P<utc>(?=\d{{4}}-\d\d-\d\d/))? {_DATE} / (?P<hour>\d\d) / (?P<camera>[^/]+) / {_MINUTE_SECOND} $",
        rf"{_DATE} / (?P<camera>\d+) /dav/\d\d/ (?P<hour>\d\d) \. {_MINUTE_SECOND} - [^/]* $",  # Dahua
        rf"(?P<camera>Rec[MS]\w\w) _ (?:DST)? {_STAMP} _\d{{6}} [^/]* $",  # Reolink
        rf"{_STAMP} {_FRIGATE_EXPORT}",
        rf"{_STAMP} (?=[^/]*$)",  # a time in a folder's name is that of an export, not of each file in it
        # The date as a folder and the time as the name, unless that may be a file's number or a short date
        rf"{_DATE} / (?:\d\d/)? (?!000(?!000)) {_TIME} {_ZONE} (?![-_ T]\d\d) (?=[^/]*$)",
        rf"{_DATE} / (?P<camera>(?:[^/]+/)?[^/\d]*) (?=\d\d\D) {_TIME} {_ZONE} (?![-_ T]\d\d) (?=[^/]*$)",
    )
]
# Seconds since 1970, from 2017 on, or their thousandths. Frigate adds six random characters to those of its events.
_UNIX_TIME = re.compile(r"(?<![^\W_])(1[5-9]\d{8})(?:(\d{3}|\d{6})|\.(\d+)(?:-[a-z\d]{6}$)?)?(?![^\W_])")
_OTHER_TIMES = [
    re.compile(pattern, re.VERBOSE)
    for pattern in (
        _STAMP,
        rf"{_DATE} (?: [AP]M | [-_/]?(?:[01]\d|2[0-3]) )? (?=/)",  # the folder of a day, of half a day or of an hour
        rf"{_DATE} (?: [-_ T] (?:[01]\d|2[0-3]) [-_.:h]? [0-5]\d )? (?!\d)",
        rf"(?<!\d) \d\d? (?P<between>[-_.]) \d\d? (?P=between) 20\d\d (?: [-_ ,]+ {_TIME} )? (?!\d)",
        r"(?<![^/]) 20\d\d [-_/] (?:0[1-9]|1[0-2]) (?=/)",
        rf"(?<!\d) (?=\d\d\D) {_TIME}",
    )
]
# After the time: a counter, random hexadecimal digits that are no MAC address, or what started the recording.
_PER_FILE = re.compile(
    r"(?<=[-_ ])(\d{3,5}|(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{4,10}|motion|alarm|event|continuous)(?=[-_ ]|$)", re.IGNORECASE
)
_CUT = "\0"  # stands where a time was, since no path holds it
_SUFFIX = re.compile(r"\.([A-Za-z]\w{0,4}|26[45]|3gp)$")
_DAY_SECONDS, _ZONE_STEP_SECONDS = 86_400, 900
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


def time_at(began: datetime, seconds: float = 0.0) -> datetime:
    """Give the time of day some seconds into a video, as it is shown everywhere, even across a change of clocks."""
    if began.tzinfo:
        return (began.astimezone(UTC) + timedelta(seconds=seconds)).astimezone()
    if (
        datetime.fromtimestamp(began.timestamp()) != began
    ):  # an hour that this machine skipped, and the recorder did not
        return began + timedelta(seconds=seconds)
    return datetime.fromtimestamp(began.timestamp() + seconds)


def spell_time(time: datetime) -> str:
    """Give a time as the terminal and the pages show it: `2026-03-01 14:05:00+01:00`, or bare with no known zone."""
    return time_at(time).isoformat(" ", "seconds")


def time_in_name(path: str) -> datetime | None:
    """Give the time that a recorder put in a file's name or folders."""
    name = _SUFFIX.sub("", path)
    if found := _find_layout(name):
        with suppress(ValueError):
            return _read_time(found.groupdict())
        return None
    return _unix_time(name.rpartition("/")[2])


def without_times(video: str) -> str:
    """Give a video's id less its dates and times, which leaves what is the same in all of one camera's ids.

    `gate/2026-03-01/14-05-00`, `2026-03-01/14/gate/05.00` and `gate_20260301_140500` all leave `gate`.
    """
    if found := _find_layout(video):
        camera = found.groupdict().get("camera") or ""
        video = f"{video[: found.start()]}{_CUT}{camera}{_CUT}{video[found.end() :]}"
    for pattern in (_UNIX_TIME, *_OTHER_TIMES):
        video = pattern.sub(_CUT, video)
    before, cut, after = video.rpartition(_CUT)
    if cut and "/" not in after:
        video = before + cut + _PER_FILE.sub(_CUT, after)
    names = []
    for part in video.split("/"):
        pieces = [piece.strip("-_ .,") for piece in part.split(_CUT)] if _CUT in part else [part]
        names.append("_".join(filter(None, pieces)))
    return "/".join(filter(None, names))


def _find_layout(name: str) -> re.Match[str] | None:
    return next(filter(None, (layout.search(name) for layout in _LAYOUTS)), None)


def _read_time(parts: Mapping[str, str | None]) -> datetime:
    year, month, day, hour, minute, second = (
        int(parts[key] or 0) for key in ("year", "month", "day", "hour", "minute", "second")
    )
    if (half := parts.get("half")) and 1 <= hour <= 12:
        hour = hour % 12 + (12 if half in "Pp" else 0)
    fraction = (parts.get("fraction") or "").lstrip(".,-_")
    zone = parts.get("zone") or ("Z" if parts.get("utc") is not None else None)
    microsecond = int(fraction.ljust(6, "0")[:6])
    return datetime(year, month, day, hour, minute, second, microsecond, _read_zone(zone) if zone else None)


def _read_zone(zone: str) -> timezone:
    if not (offset := re.search(r"([+-])(\d\d??)\D?(\d\d)?$", zone)):
        return UTC
    size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
    return timezone(-size if offset[1] == "-" else size)


def _unix_time(name: str) -> datetime | None:
    """Give none for numbers that may be serial numbers: one in the future, or two that are no start and end."""
    times = [float(f"{each[1]}.{each[2] or each[3] or 0}") for each in _UNIX_TIME.finditer(name)]
    match times:
        case [start] if start <= datetime.now(UTC).timestamp() + _DAY_SECONDS:
            return datetime.fromtimestamp(start, UTC)
        case [start, end] if 0 <= end - start <= _DAY_SECONDS:
            return datetime.fromtimestamp(start, UTC)
    return None


def _own_time(video: Recorded) -> tuple[datetime | None, str]:
    """Give when it began, and what its camera's paths share."""
    name, named, created = _SUFFIX.sub("", video.path), time_in_name(video.path), None
    with suppress(ValueError):
        created = datetime.fromisoformat(video.created or "")
    if not named:
        return created, without_times(f"{os.path.dirname(video.path)}/")
    # A name outranks the container, whose time is often that of a copy. But Frigate names an export by its server's
    # clock, which is often UTC, and has the same time in the container with its zone.
    if created and re.search(_FRIGATE_EXPORT, name):
        offset = named.replace(tzinfo=UTC).timestamp() - int(created.timestamp())
        if offset % _ZONE_STEP_SECONDS == 0 and abs(offset) < _DAY_SECONDS:
            return created, without_times(name)
    return named, without_times(name)


def _natural(video: Recorded) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", video.id)]


def _from_given_time(videos: Sequence[Recorded], given: datetime) -> list[datetime]:
    """The first began then. The others keep the distances that their names give, or else follow without a gap."""
    named = [time_in_name(video.path) for video in videos]
    if all(named):
        instants = [each.timestamp() for each in named if each]
        first = min(instants)
        return [time_at(given, each - first) for each in instants]
    if len(videos) > 1:
        log.info("--start-time is that of %s. The next %d files are taken to follow it.", videos[0].id, len(videos) - 1)
    before = accumulate((video.seconds for video in videos[:-1]), initial=0.0)
    return [time_at(given, seconds) for seconds in before]


def join_consecutive(videos: Sequence[Recorded], given: datetime | None) -> list[dict[str, datetime | None]]:
    """Join each camera's consecutive files: give, for each unbroken recording, its videos and when they began."""
    cameras: dict[tuple[object, ...], list[tuple[Recorded, datetime | None]]] = defaultdict(list)
    for video in sorted(videos, key=_natural):
        began, camera = _own_time(video)
        cameras[camera, video.size].append((video, began))
    joined: list[dict[str, datetime | None]] = []
    for own in cameras.values():
        files = [video for video, _ in own]
        times = _from_given_time(files, given) if given else [began for _, began in own]
        joined += [{video.id: None} for video, began in zip(files, times, strict=True) if began is None]
        timed = _settle_repeated_hour({video: began for video, began in zip(files, times, strict=True) if began})
        joined += [{video.id: timed[video] for video in recording} for recording in _unbroken(timed)]
    return joined


def _shared_letters(first: str, second: str) -> int:
    return next((place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), len(first))


def _settle_repeated_hour(began: dict[Recorded, datetime]) -> dict[Recorded, datetime]:
    """When the clocks go back, an hour's names come twice. Files are of the second time if that closes a gap."""
    for recording in _unbroken(began):
        later = {video: began[video].replace(fold=1) for video in recording}
        if all(later[video].timestamp() > began[video].timestamp() for video in recording):
            moved = began | {video: time.astimezone() for video, time in later.items()}
            if len(_unbroken(moved)) < len(_unbroken(began)):
                began = moved
    return began


def _unbroken(began: Mapping[Recorded, datetime]) -> list[list[Recorded]]:
    starts = {video: time.timestamp() for video, time in began.items()}
    recordings: list[list[Recorded]] = []
    running: list[list[Recorded]] = []  # several, where cameras share a folder

    def gap(recording: list[Recorded], video: Recorded) -> float:
        return starts[video] - starts[recording[-1]] - recording[-1].seconds

    for video in sorted(starts, key=starts.__getitem__):
        running = [each for each in running if gap(each, video) <= _GAP_SECONDS]
        continued = [each for each in running if -gap(each, video) <= min(_GAP_SECONDS, each[-1].seconds / 2)]
        if continued:
            max(continued, key=lambda each: _shared_letters(each[-1].id, video.id)).append(video)
        else:
            recordings.append([video])
            running.append(recordings[-1])
    return recordings
