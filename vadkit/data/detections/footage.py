"""What a detections folder records of each video."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import msgspec
import numpy as np
from msgspec.structs import replace

from vadkit._io.documents import Count
from vadkit.data.detections.incident import Incident
from vadkit.data.features.meta import Origin
from vadkit.data.features.timeline import Row, Timeline


class Footage(msgspec.Struct, kw_only=True):
    """One scored video."""

    id: str
    camera: str = ""
    run: str
    threshold: float
    source: Origin = {}
    features: list[str] = []  # the stores that hold it; those inside the folder are relative to it
    stored_as: str | None = None  # its name there, unless that is its id
    began: datetime | None = None
    continues: str | None = None  # the id of the video that it follows without a gap
    size: tuple[Count, Count] = (0, 0)  # in pixels, where that is known
    row: Row
    borders: list[Count]  # each row's first frame, and then the video's length
    times: list[float]  # the same in seconds
    scores: list[float]  # one a row
    incidents: list[Incident] = []
    retired: list[Incident] = []  # those that only earlier detections found, which get their ids back if they return
    written_in: str | None = None  # the absolute path that its folder had

    def __post_init__(self) -> None:
        if not len(self.borders) == len(self.times) == len(self.scores) + 1 > 1:
            raise ValueError("`borders` and `times` must be one longer than `scores`")

    @property
    def fingerprint(self) -> str:
        """Tells its content from any other's. It is empty for what a watch kept, whose id does that."""
        return self.source.get("fingerprint", "")

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.row, np.array(self.borders), self.borders[-1], (self.borders, self.times))

    def succeed(self, earlier: "Footage") -> None:
        """Give each incident that was found again its id, number and media from an earlier record of this footage."""
        known = [*earlier.incidents, *earlier.retired]
        places = {each.id: place for place, each in enumerate(known)}
        matches = {new: places[each.id] for new, each in enumerate(self.incidents) if each.id in places}
        starts, ends = np.array([(each.start, each.end) for each in known]).reshape(-1, 2).T
        causes, is_free = np.array([each.cause for each in known], str), np.ones(len(known), bool)
        is_free[list(matches.values())] = False
        for new, incident in sorted(enumerate(self.incidents), key=lambda pair: -pair[1].score):
            overlaps = np.minimum(ends, incident.end) - np.maximum(starts, incident.start)
            candidates = np.flatnonzero(is_free & (causes == incident.cause) & (overlaps > 0))
            if new not in matches and len(candidates):
                matches[new] = int(candidates[overlaps[candidates].argmax()])
                is_free[matches[new]] = False
        for new, place in matches.items():
            self.incidents[new] = self.incidents[new].in_place_of(known[place])
        self.retired = [replace(known[place], track=(), excerpt=None, stills=()) for place in np.flatnonzero(is_free)]

    def stretches(
        self, start: float, end: float, following: Mapping[str, "Footage"]
    ) -> Iterator[tuple["Footage", float, float]]:
        """Give the part of each video that some seconds cover, where they go on into the camera's next ones."""
        yield (video := self), start, end
        while (end := end - video.times[-1]) > 1e-3 and video.id in following:
            video = following[video.id]
            yield video, video.times[0], (end := end + video.times[0])
