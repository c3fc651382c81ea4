"""Stored features through the predictor: a camera's consecutive videos as one recording."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np

from vadkit.data.cameras import Size, camera_among
from vadkit.data.detections.incident import Incident
from vadkit.data.features.meta import Origin
from vadkit.data.features.timeline import Timeline
from vadkit.inference.camera_stream import TimedBlock
from vadkit.inference.head_start import HeadStart
from vadkit.inference.predictor import Predictor
from vadkit.mil.video_model import VideoPart


@dataclass(eq=False)
class ScoredVideo:
    id: str
    camera: str
    size: Size
    scores: np.ndarray  # one a row of its timeline
    timeline: Timeline
    source: Origin  # as extraction recorded it; empty where that is unknown
    began: datetime | None  # by the clock
    offset: float  # the seconds of the files that it continues
    first_frame: int  # the same in frames
    maps: np.ndarray  # (rows, grid rows, grid columns), until they are written

    @property
    def times(self) -> np.ndarray:
        return self.timeline.times


class Finding(NamedTuple):
    """An incident, timed within the video where it starts."""

    video: ScoredVideo
    incident: Incident


class Recording(NamedTuple):
    videos: list[ScoredVideo]
    findings: list[Finding]
    is_unfamiliar: bool


def _blocks(parts: Sequence[VideoPart], first_frames: Sequence[int], offsets: Sequence[float]) -> Iterator[TimedBlock]:
    """Put consecutive videos on one clock."""
    for part, first_frame, offset in zip(parts, first_frames, offsets, strict=True):
        frames, times = (part.timeline.borders + first_frame).tolist(), (part.timeline.times + offset).tolist()
        first = 0
        for block in part.blocks():
            end = first + len(block.seconds)
            yield TimedBlock(block, frames[first : end + 1], times[first:end])
            first = end


def score_recording(
    predictor: Predictor,
    parts: Sequence[VideoPart],
    began: Mapping[str, datetime | None],
    *,
    keep_maps: bool,
    head_start: HeadStart | None,
) -> Recording:
    """Take whole videos, each of which has a clock and continues the one before."""
    store = parts[0].store
    sources = [store.meta(part.video).get("source", {}) for part in parts]
    camera = camera_among(predictor.model.cameras, parts[0].video, sources[0].get("path"))
    first_frames = list(accumulate((int(part.timeline.borders[-1]) for part in parts[:-1]), initial=0))
    # A video's clock may start after 0, where its sound comes first.
    lengths = [float(one.timeline.times[-1] - later.timeline.times[0]) for one, later in pairwise(parts)]
    offsets = list(accumulate(lengths, initial=0.0))

    stream = predictor.camera_stream(camera, stored=store.row)
    scorer = head_start if head_start and head_start.fits(parts[0]) else None
    steps = stream.judge(_blocks(parts, first_frames, offsets), scorer)
    videos, incidents = [], []
    for part, source, first_frame, offset in zip(parts, sources, first_frames, offsets, strict=True):
        scores, maps = np.empty(len(part), np.float32), []
        for row, step in enumerate(islice(steps, len(part))):
            scores[row] = step.score
            if keep_maps:
                maps.append(step.map)
            if step.closed:
                incidents.append(step.closed)
        video = ScoredVideo(
            id=part.video,
            camera=camera,
            size=part.size,
            scores=scores,
            timeline=part.timeline,
            source=source,
            began=began[part.video],
            offset=offset,
            first_frame=first_frame,
            maps=np.array(maps),
        )
        videos.append(video)
    incidents += stream.interrupt()
    incidents.sort(key=lambda incident: incident.start)
    return Recording(videos, [_finding(incident, videos) for incident in incidents], stream.is_unfamiliar)


def _finding(incident: Incident, videos: Sequence[ScoredVideo]) -> Finding:
    first = videos[bisect_right(videos, incident.start_frame, key=lambda video: video.first_frame) - 1]
    return Finding(first, incident.timed_from(first.offset, first.first_frame))
