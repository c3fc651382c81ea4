"""Choosing the frames that show each incident, and writing them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np

from vadkit._runtime.progress import progress_bar
from vadkit.data.detections.folder import MEDIA
from vadkit.data.detections.incident import Incident
from vadkit.errors import VadkitError
from vadkit.inference.recordings import Finding, ScoredVideo
from vadkit.report.media import Excerpt, write_excerpts

_EXCERPT_SECONDS, _LEAD_SECONDS = 8, 1


def _excerpt(video: ScoredVideo, incident: Incident, size: tuple[int, int]) -> Excerpt | None:
    """Show the incident with a second on either side or, of a long one, the seconds around its peak."""
    path, borders = video.source.get("path"), video.timeline.borders
    if not (path and Path(path).exists()):
        return None
    lead, most = round(_LEAD_SECONDS * video.fps), max(1, round(_EXCERPT_SECONDS * video.fps))
    first, peak, end = incident.start_frame, int(video.timeline.frames_at(incident.peak)), incident.end_frame
    start = max(0, first - lead, min(peak - most // 2, end + lead - most))
    frames = range(start, min(int(borders[-1]), end + lead, start + most))
    stills = max(first, frames[0]), min(peak, frames[-1]), min(end - 1, frames[-1])
    boxes = video.boxes[np.searchsorted(borders, frames, "right") - 1]
    edges = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) / (size * 2) if boxes.any() and all(size) else None
    return Excerpt.of(video.source.get("fingerprint", path), frames, stills, edges)


def write_media(
    findings: Sequence[Finding], folder: Path, *, progress: bool
) -> tuple[dict[Finding, dict[str, Any]], list[str]]:
    """Write those that are not there yet. Give each incident's files as fields of an `Incident`, and what failed."""
    by_video: dict[ScoredVideo, dict[Finding, Excerpt]] = defaultdict(dict)
    for finding in findings:
        if excerpt := _excerpt(finding.peak_video, finding.at_peak, finding.peak_video.size):
            by_video[finding.peak_video][finding] = excerpt
    media, faults = folder / MEDIA, []
    with progress_bar("Excerpts", total=len(by_video), unit="videos", show=progress and bool(by_video)) as bar:
        for video, own in by_video.items():
            try:
                media.mkdir(exist_ok=True)
                write_excerpts(Path(video.source["path"]), list({*own.values()}), media, video.timeline)
            except (VadkitError, av.FFmpegError) as error:
                faults.append(f"{video.source['path']}: some excerpts are missing: {error}")
            except OSError as error:
                faults.append(
                    f"{error.filename}: {error.strerror}, so some excerpts of {video.id} are missing. "
                    "Every incident is listed. Mend that, and detect again."
                )
            bar.update()
    made = (pair for own in by_video.values() for pair in own.items() if pair[1].is_in(media))
    return {finding: _fields(finding, excerpt) for finding, excerpt in made}, faults


def _fields(finding: Finding, excerpt: Excerpt) -> dict[str, Any]:
    start, *stills = finding.seconds_at([excerpt.frames.start, *excerpt.stills]).tolist()
    files = [f"{MEDIA}/{name}" for name in excerpt.still_files]
    return {
        "excerpt": f"{MEDIA}/{excerpt.video_file}",
        "excerpt_start": start,
        "stills": tuple(zip(files, stills, strict=True)),
    }
