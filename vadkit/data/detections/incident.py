"""An incident, as it goes from the tracker to the file, the page and the alert."""

import hashlib
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

import msgspec
from msgspec.structs import replace

from vadkit._io.documents import Count
from vadkit.data.clock_time import time_at

COLUMNS = (
    *("video", "start", "end", "start_frame", "end_frame", "score"),
    *("time", "x", "y", "width", "height", "reason", "excerpt", "source"),
    *("kind", "thing", "alerted", "id", "number", "camera"),
)
MOST_TRACK_POINTS = 1500  # ten minutes of a box that moves at every step


class IncidentKind(StrEnum):
    """The most pressing comes first."""

    FAULT = "fault"  # the camera cannot do its job
    EVENT = "event"  # something that has a name
    UNUSUAL = "unusual"


class Box(NamedTuple):
    """In pixels of the upright picture, from its top left."""

    x: int
    y: int
    width: int
    height: int


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """It is timed from the start of the video in which it starts, and may go on into the camera's next ones.

    Times are in seconds and frames count from 0, the end excluded. `box`, `reason` and `thing` are its highest step's.
    """

    id: str = ""  # never changes
    number: Count = 0  # for people: from 1, given by its folder, and never given twice
    kind: IncidentKind = IncidentKind.UNUSUAL
    camera: str = ""
    start: float
    end: float
    start_frame: Count
    end_frame: Count
    score: float
    peak: float  # the middle of its highest step
    alerted: float | None = None  # when a watch alerted, or would have
    box: Box | None = None
    reason: str | None = None
    thing: str | None = None
    track: tuple[tuple[float, int, int, int, int], ...] = ()  # each second at which the box changed, and the new box
    excerpt: str | None = None  # this and the stills are paths below the folder
    excerpt_start: float = 0.0
    excerpt_end: float | None = None  # before `end` where the incident is longer than an excerpt may be
    stills: tuple[tuple[str, float], ...] = ()  # with their seconds

    @property
    def media(self) -> list[str]:
        excerpts = [self.excerpt] if self.excerpt else []
        return excerpts + [file for file, _ in self.stills]

    @property
    def cause(self) -> str:
        """What two detections must agree on to have found the same incident."""
        return (self.reason or "") if self.kind is IncidentKind.EVENT else self.kind.value

    def in_place_of(self, earlier: Self) -> Self:
        """Take its id and number, and its media if there are no others."""
        shown = self if self.media else earlier
        media = {name: getattr(shown, name) for name in ("excerpt", "excerpt_start", "excerpt_end", "stills")}
        return replace(self, id=earlier.id, number=earlier.number, **media)

    def followed_by(self, later: Self) -> Self:
        """Give the incident that lasts until a later one ends."""
        higher = later if later.score > self.score else self
        moves = later.track
        if moves and self.track and moves[0][1:] == self.track[-1][1:]:
            moves = moves[1:]
        return replace(
            self,
            end=later.end,
            end_frame=later.end_frame,
            track=(self.track + moves)[:MOST_TRACK_POINTS],
            score=higher.score,
            peak=higher.peak,
            box=higher.box,
            reason=higher.reason,
            thing=higher.thing or self.thing or later.thing,
        )

    def timed_from(self, seconds: float, frame: int) -> Self:
        """Give it on the clock of a video that starts at that second and frame of its present clock."""
        return replace(
            self,
            start=self.start - seconds,
            end=self.end - seconds,
            start_frame=self.start_frame - frame,
            end_frame=self.end_frame - frame,
            peak=self.peak - seconds,
            alerted=None if self.alerted is None else self.alerted - seconds,
            track=tuple(
                (round(second - seconds, 3), x, y, width, height) for second, x, y, width, height in self.track
            ),
        )

    def identified(self, footage: str) -> Self:
        """Give it an id. `footage` is whatever tells its video from every other, such as the file's fingerprint."""
        return replace(
            self, id=hashlib.sha256(ascii((footage, self.cause, self.start_frame)).encode()).hexdigest()[:12]
        )

    def to_row(self, began: datetime | None) -> dict[str, Any]:
        """Give its columns of incidents.csv, less those that are unknown."""
        row = {
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "start_frame": self.start_frame,
            "end_frame": self.end_frame,
            "score": self.score,
            "time": time_at(began, self.start).isoformat(timespec="milliseconds") if began else None,
            **(self.box._asdict() if self.box else {}),
            "reason": self.reason,
            "excerpt": self.excerpt,
            "kind": self.kind.value,
            "thing": self.thing,
            "alerted": None if self.alerted is None else round(self.alerted, 3),
            "id": self.id or None,
            "number": self.number or None,
            "camera": self.camera or None,
        }
        return {column: value for column, value in row.items() if value is not None}
