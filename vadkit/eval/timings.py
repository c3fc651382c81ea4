"""The lengths and times of videos of which only scores are given."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vadkit.data.detections.folder import SUMMARY_FILE, Detections
from vadkit.data.features.base import Features
from vadkit.data.features.ids import IdIndex
from vadkit.data.features.meta import Meta
from vadkit.data.features.timeline import CLIP_FRAMES, Timeline
from vadkit.data.labels.csv_file import VideoLabel


def find_timings(
    scores: Path, labels: Sequence[VideoLabel], features: Features | None, fps: float | None
) -> dict[str, Meta]:
    """Go by the scored features, or by the detections that the scores belong to. `fps` times the other videos."""
    if features is not None:
        return {label.video: _from_features(features, label, fps) for label in labels}
    known: dict[str, Timeline] = {}
    folder = scores.resolve().parent
    if fps is None and any(label.timed_intervals for label in labels) and (folder / SUMMARY_FILE).is_file():
        known = {video: footage.timeline for video, footage in Detections.read(folder).videos.items()}
    index = IdIndex(video for video, timeline in known.items() if timeline.clock)
    matches = {label.video: index.find_anywhere(label.video) for label in labels}
    return {video: _timing(known[found[0]]) if len(found) == 1 else {"fps": fps} for video, found in matches.items()}


def _from_features(features: Features, label: VideoLabel, fps: float | None) -> Meta:
    """Only labels in times need the timestamps, which a release keeps in its shards."""
    if len(found := features.index.find_anywhere(label.video)) != 1:
        return {"fps": fps}
    if label.timed_intervals and (timeline := features.timeline(found[0])).clock:
        return _timing(timeline)
    outline = features.outline(found[0])
    timing: Meta = {"fps": outline.fps or fps}
    if outline.frames and not label.frames:
        timing["frames"] = outline.frames
    return timing


def _timing(timeline: Timeline) -> Meta:
    frames = int(timeline.borders[-1])
    *starts, seconds = timeline.seconds_at(np.append(np.arange(0, frames, CLIP_FRAMES), frames)).tolist()
    return {"frames": frames, "seconds": seconds, "fps": frames / seconds, "clip_start_seconds": starts}
