"""What a detections folder records of each video."""

from collections.abc import Iterator, Mapping
from datetime import datetime

import msgspec
import numpy as np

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
    given: str | None = None  # the file or store that was scored, without which it cannot be scored again
    source: Origin = {}
    features: list[str] = []  # the stores that hold it under its id; those inside the folder are relative to it
    began: datetime | None = None
    continues: str | None = None  # the id of the video that it follows without a gap
    size: tuple[Count, Count] = (0, 0)  # in pixels, where that is known
    row: Row
    borders: list[Count]  # each row's first frame, and then the video's length
    times: list[float]  # the same in seconds
    scores: list[float]  # one a row
    incidents: list[Incident] = []

    def __post_init__(self) -> None:
        if not len(self.borders) == len(self.times) == len(self.scores) + 1 > 1:
            raise ValueError("`borders` and `times` must be one longer than `scores`")

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.row, np.array(self.borders), self.borders[-1], (self.borders, self.times))

    def stretches(
        self, start: float, end: float, following: Mapping[str, "Footage"]
    ) -> Iterator[tuple["Footage", float, float]]:
        """Give the part of each video that some seconds cover, where they go on into the camera's next ones."""
        yield (video := self), start, end
        while (end := end - video.times[-1]) > 1e-3 and video.id in following:
            video = following[video.id]
            yield video, video.times[0], (end := end + video.times[0])
