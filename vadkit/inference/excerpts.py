"""Choosing what shows each incident, and writing it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from msgspec.structs import replace

from vadkit._runtime.progress import progress_bar
from vadkit.data.detections.folder import MEDIA
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.errors import VadkitError
from vadkit.video.excerpts.output import edges_of
from vadkit.video.excerpts.previews import MAX_EXCERPT_SECONDS, Excerpt, Still, VideoFile, write_previews
from vadkit.video.sources import source_state

_MARGIN_SECONDS = 1.0
_BEFORE_END_SECONDS = 0.1  # of the last still, since the end itself is no part of the incident


class _Media(NamedTuple):
    """An incident's files, on the clock of its recording."""

    video: Footage
    place: int  # among the video's incidents
    offset: float  # of the video
    excerpt: Excerpt
    stills: list[Still]


def _box_at(incident: Incident, seconds: float) -> tuple[int, int, int, int] | None:
    if seconds == incident.peak:
        return incident.box
    earlier = [point for point in incident.track if point[0] <= seconds + 1e-3]
    return earlier[-1][1:] if earlier and all(earlier[-1][3:]) else None


def _plan(recording: Sequence[tuple[Footage, float]], video: Footage, place: int, folder: Path) -> _Media:
    """Show the whole incident with a margin, as far as the limit allows, and its start, peak and end as stills."""
    incident, offset = video.incidents[place], next(offset for each, offset in recording if each is video)
    (first, first_offset), (last, last_offset) = recording[0], recording[-1]
    start = max(incident.start - _MARGIN_SECONDS, first.times[0] + first_offset - offset)
    end = min(incident.end + _MARGIN_SECONDS, last.times[-1] + last_offset - offset, start + MAX_EXCERPT_SECONDS)
    moments = incident.start, incident.peak, max(incident.peak, incident.end - _BEFORE_END_SECONDS)
    boxes = [_box_at(incident, seconds) for seconds in moments]
    # Named by their content, so that a rerun finds them done and no user's text is in a link.
    shown = [
        each.fingerprint
        for each, at in recording
        if start + offset < each.times[-1] + at and each.times[0] + at < end + offset
    ]
    name = hashlib.sha256(ascii((video.id, shown, start, end, moments, boxes)).encode()).hexdigest()[:20]
    stills = [
        Still(folder / f"{name}-{number}.jpg", seconds + offset, edges_of(box, video.size))
        for number, (seconds, box) in enumerate(zip(moments, boxes, strict=True))
    ]
    return _Media(video, place, offset, Excerpt(folder / f"{name}.webm", start + offset, end + offset), stills)


def _recordings(videos: Sequence[Footage]) -> list[list[tuple[Footage, float]]]:
    """Give the runs of consecutive videos whose sources are at hand, each video with its offset in its run."""
    at_hand = {video.id: video for video in videos if source_state(video.source) == "same"}
    following = {video.continues: video for video in at_hand.values() if video.continues in at_hand}
    recordings = []
    for video in (each for each in at_hand.values() if each.continues not in at_hand):
        recording, offset = [(video, 0.0)], 0.0
        while later := following.get(video.id):
            offset += video.times[-1] - later.times[0]
            recording.append((later, offset))
            video = later
        recordings.append(recording)
    return recordings


def _enter(media: _Media) -> None:
    """Give the incident those of its files that were written."""
    incident, (path, start, end) = media.video.incidents[media.place], media.excerpt
    if path.is_file():
        start, end = round(start - media.offset, 6), round(end - media.offset, 6)
        incident = replace(incident, excerpt=f"{MEDIA}/{path.name}", excerpt_start=start, excerpt_end=end)
    stills = [
        (f"{MEDIA}/{each.path.name}", round(each.seconds - media.offset, 6))
        for each in media.stills
        if each.path.is_file()
    ]
    media.video.incidents[media.place] = replace(incident, stills=tuple(stills) or incident.stills)


def add_excerpts(detections_folder: Path, videos: Sequence[Footage], most: int, *, progress: bool) -> list[str]:
    """Give the `most` highest incidents of some videos their excerpts and stills. Return what failed."""
    incidents = [(video, place) for video in videos for place in range(len(video.incidents))]
    chosen = defaultdict(list)
    for video, place in sorted(incidents, key=lambda pair: -pair[0].incidents[pair[1]].score)[:most]:
        chosen[video.id].append(place)
    recordings = [each for each in _recordings(videos) if any(video.id in chosen for video, _ in each)]
    folder, faults = detections_folder / MEDIA, []
    with progress_bar("Excerpts", total=len(recordings), unit="videos", show=progress and bool(recordings)) as bar:
        for recording in recordings:
            planned = [_plan(recording, video, place, folder) for video, _ in recording for place in chosen[video.id]]
            files = [VideoFile(Path(video.source["path"]), video.timeline, offset) for video, offset in recording]
            try:
                folder.mkdir(exist_ok=True)
                stills = chain.from_iterable(media.stills for media in planned)
                write_previews(files, [*(media.excerpt for media in planned), *stills])
            except OSError as error:
                faults.append(
                    f"{error.filename}: {error.strerror}, so some excerpts of {planned[0].video.id} are missing. "
                    "Every incident is listed. Mend that, and detect again."
                )
            except (VadkitError, av.FFmpegError) as error:
                faults.append(f"{planned[0].video.source['path']}: some excerpts are missing: {error}")
            for media in planned:
                _enter(media)
            bar.update()
    return faults
