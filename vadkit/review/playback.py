"""Footage in a form that any browser plays, encoded a few seconds at a time as the player asks for it."""

from collections import OrderedDict
from pathlib import Path
from urllib.parse import quote

import av
import numpy as np

from vadkit.data.detections.folder import file_state
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.features.timeline import Row, Timeline
from vadkit.errors import VadkitError
from vadkit.report.cards import Clip, excerpt_clip
from vadkit.review.sources import is_at_hand, reading_source
from vadkit.video.excerpts.previews import encode_part
from vadkit.video.readers.seeking import open_video

PART_SECONDS = 6
_PARTS_KEPT = 16


def source_clip(video: Footage, offset: float) -> Clip | None:
    if not is_at_hand(video):
        return None
    src = f"part/PART?video={quote(video.id, errors='surrogateescape')}"
    start, end = video.times[0] + offset, video.times[-1] + offset
    return Clip(src=src, start=start, end=end, part_seconds=PART_SECONDS, zero=offset)


def excerpt_clips(folder: Path, video: Footage, incident: Incident) -> list[Clip]:
    """A watch's MP4 grows under one name, and holds the camera's own packets, whose codec a browser may not know."""
    clip = excerpt_clip(incident)
    state = file_state(folder / clip["src"]) if clip else ()
    if not (clip and state):
        return []
    is_mp4 = clip["src"].endswith(".mp4")
    clip["src"] += f"?version={hash(state)}"
    if not is_mp4:
        return [clip]
    start, end = clip["start"], clip["end"] or video.times[-1]
    return [clip, Clip(src=f"{clip['src']}&part=PART", start=start, end=end, part_seconds=PART_SECONDS, zero=start)]


def _timeline_of(excerpt: Path) -> Timeline:
    with open_video(excerpt) as (container, stream):
        stamps = sorted(packet.pts for packet in container.demux(stream) if packet.pts is not None)
        times = (np.array(stamps) - stamps[0]) * float(stream.time_base)
    step = np.median(np.diff(times)) if len(times) > 1 else 1.0
    borders = np.arange(len(times) + 1)
    return Timeline(Row.STEP, borders, len(times), (borders, np.append(times, times[-1] + step)))


class PartEncoder:
    """Keeps the latest parts, since the player asks for each one early and a browser asks again in ranges."""

    def __init__(self) -> None:
        self._parts: OrderedDict[tuple[Path, object, int], bytes] = OrderedDict()

    def _encode(self, file: Path, timeline: Timeline, part: int) -> bytes:
        key = file, file_state(file), part
        if key not in self._parts:
            self._parts[key] = encode_part(file, timeline, part * PART_SECONDS, (part + 1) * PART_SECONDS)
        if len(self._parts) > _PARTS_KEPT:
            self._parts.popitem(last=False)
        return self._parts[key]

    def of_source(self, video: Footage, part: int) -> bytes:
        with reading_source(video) as source:
            return self._encode(source, video.timeline, part)

    def of_excerpt(self, excerpt: Path, part: int) -> bytes:
        try:
            return self._encode(excerpt, _timeline_of(excerpt), part)
        except (av.FFmpegError, IndexError) as error:
            raise VadkitError(f"{excerpt}: is damaged ({error}).") from error
