"""The store of what a camera takes for normal: its first minutes, and a bounded sample of the days since."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from vadkit._io.paths import unused_path
from vadkit.data.cameras import camera_of
from vadkit.data.features.opening import open_features
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.removing import remove_videos
from vadkit.data.features.store import STORE_FILE
from vadkit.data.features.store_writer import check_recipe
from vadkit.errors import VadkitError
from vadkit.extract.streaming import FeatureRow
from vadkit.inference.shared_networks import SharingExtractor
from vadkit.watch.evidence import time_of_day
from vadkit.watch.stores import write_features

log = logging.getLogger(__name__)

SAMPLES_AN_HOUR = 7  # of the day, which in time are one from each day of the last week
_PARTS_OF_DAY = "night", "morning", "afternoon", "evening"  # of six hours each, from midnight
_VIDEOS_A_PART = 5  # from which a part of the day counts as seen
# The Unix time is in hexadecimal, since a name that holds a time would be taken for a camera's.
_TIMED_ID = re.compile(r".*/(first|later)_x([0-9a-f]+)_x[0-9a-f]{4}")


class UsualVideo(NamedTuple):
    id: str
    began: float | None  # Unix time, which an earlier release did not note
    seconds: float

    @property
    def is_sample(self) -> bool:
        """Whether it was taken after the first learning."""
        return "/later_" in self.id

    @property
    def hour(self) -> int:
        return time_of_day(self.began or 0).hour


def _began(video: str) -> float | None:
    found = _TIMED_ID.fullmatch(video)
    return int(found[2], 16) if found else None


def unseen_parts_of_day(videos: Iterable[str]) -> list[str]:
    """Name those that some videos of such a store hardly show. Of any other videos, nothing can be said."""
    times = [began for began in map(_began, videos) if began is not None]
    seen = [_PARTS_OF_DAY[time_of_day(began).hour // 6] for began in times]
    enough = min(_VIDEOS_A_PART, len(seen))
    return [part for part in _PARTS_OF_DAY if seen.count(part) < enough]


class UsualFootage:
    def __init__(self, out: Path, camera: str) -> None:
        self.store, folder = out / "learning" / camera, f"normal/{camera}"
        self._folder = folder if camera_of(f"{folder}/0") == camera else "normal"  # a camera may be called `test`
        self.videos: list[UsualVideo] = []
        if (self.store / STORE_FILE).exists():
            stored = open_features(self.store)
            self.videos = [UsualVideo(each, _began(each), stored.meta(each)["seconds"] or 0.0) for each in stored]

    def set_aside_unless(self, recipe: Recipe) -> None:
        """Start afresh if it holds other features, as those of another backbone or of an earlier release's."""
        try:
            check_recipe(self.store, recipe)
        except VadkitError:
            aside = unused_path(self.store.with_name(f"{self.store.name} (other features)"))
            self.store.rename(aside)
            self.videos = []
            log.warning("%s: holds other features, so it is moved to %s and learning starts afresh.", self.store, aside)

    @property
    def seconds(self) -> float:
        return sum(video.seconds for video in self.videos)

    @property
    def samples(self) -> list[UsualVideo]:
        """The oldest comes first."""
        return sorted((video for video in self.videos if video.is_sample), key=lambda video: video.began or 0)

    def add(self, rows: Sequence[FeatureRow], began: float, extractor: SharingExtractor, *, is_sample: bool) -> None:
        """A sample takes the place of the oldest from its hour of the day, once that has its share."""
        name = f"{'later' if is_sample else 'first'}_x{int(began):x}_x{os.urandom(2).hex()}"
        video = UsualVideo(f"{self._folder}/{name}", int(began), rows[-1].end - rows[0].start)
        write_features(self.store, video.id, rows, extractor)
        self.videos.append(video)
        by_hour = defaultdict(list)
        for sample in self.samples:
            by_hour[sample.hour].append(sample)
        self._remove(by_hour[video.hour][:-SAMPLES_AN_HOUR])

    def remove_within(self, spans: Sequence[tuple[float, float]]) -> bool:
        """Delete the videos that touch any of these spans of Unix time, and tell whether there were any."""
        touching = [
            video
            for video in self.videos
            if video.began is not None
            and any(start <= video.began + video.seconds + 1 and video.began <= end for start, end in spans)
        ]
        self._remove(touching)
        return bool(touching)

    def _remove(self, videos: Sequence[UsualVideo]) -> None:
        if videos:
            remove_videos(self.store, [video.id for video in videos])
            self.videos = [video for video in self.videos if video not in videos]
