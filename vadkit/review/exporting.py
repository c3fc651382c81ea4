"""One incident as an MP4 to hand over."""

import filecmp
import math
import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import av

from vadkit._io.drafts import SUFFIX, Draft
from vadkit._io.files import check_inside
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.errors import VadkitError
from vadkit.report.cards import Card, cards_of
from vadkit.review.sources import reading_source
from vadkit.video.excerpts.mp4 import WrittenMp4, write_mp4
from vadkit.video.excerpts.previews import VideoFile
from vadkit.video.sources import source_state

MARGIN_SECONDS = 2.0


def _name(card: Card) -> str:
    """Give the camera and the time of day or, where that is unknown, the video and the time within it."""
    minutes, tenths = divmod(round(card.incident.start * 10), 600)
    within = f"{card.video.id}_{minutes // 60}h{minutes % 60:02}m{tenths / 10:04.1f}s"
    name = f"{card.video.camera or card.video.id}_{card.time:%Y-%m-%d_%H-%M-%S%z}" if card.time else within
    return re.sub(r"[^\w.+-]+", "-", name).encode()[-200:].decode(errors="ignore").lstrip("-+.") + ".mp4"


def _around(detections: Detections, video: Footage, start: float, end: float) -> list[tuple[Footage, float]]:
    """Give the consecutive videos that some of a video's seconds reach, each with what takes its clock to that one."""
    videos, following = [(video, 0.0)], detections.following()
    while True:
        first, offset = videos[0]
        earlier = detections.videos.get(first.continues or "")
        if not earlier or start >= first.times[0] + offset - 1e-3:
            break
        videos.insert(0, (earlier, offset + first.times[0] - earlier.times[-1]))
    while True:
        last, offset = videos[-1]
        later = following.get(last.id)
        if not later or end <= last.times[-1] + offset + 1e-3:
            return videos
        videos.append((later, offset + last.times[-1] - later.times[0]))


def _files(detections: Detections, card: Card, margin: float) -> list[VideoFile]:
    """Give the files that show the incident and its margins, on the clock of the one in which it starts."""
    files = []
    start, end = card.incident.start, card.incident.end
    for video, offset in _around(detections, card.video, start - margin, end + margin):
        is_margin = video.times[-1] + offset <= start + 0.05 or video.times[0] + offset >= end - 0.05
        if video is card.video or not is_margin or source_state(video.source) == "same":
            with reading_source(video) as source:
                files.append(VideoFile(source, video.timeline, offset))
    return files


def write_incident(detections: Detections, card: Card, out: Path, margin: float = MARGIN_SECONDS) -> dict[str, Any]:
    file = out if out.suffix.lower() == ".mp4" else out / _name(card)
    excerpt = detections.folder / (card.incident.excerpt or "")
    # What watch cuts from a stream is all the original that there is.
    is_original = excerpt.suffix == ".mp4" and excerpt.is_file() and source_state(card.video.source) != "same"
    sources = [] if is_original else _files(detections, card, margin)
    if file.exists() and any(map(file.samefile, [excerpt] if is_original else [each.path for each in sources])):
        raise VadkitError(f"{file}: is the footage itself. Choose another --out.")
    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with Draft.claim(file.with_name(f".{file.name}{SUFFIX}")) as draft:
            if is_original:
                draft.path.write_bytes(check_inside(excerpt, detections.folder).read_bytes())
                written = WrittenMp4(card.incident.excerpt_start, is_copied=True)
            else:
                written = _write(sources, card.incident.start - margin, card.incident.end + margin, draft.path, margin)
            file = file if file == out else _beside_others(file, draft.path)
            draft.publish(file, draft.path.stat().st_size)
    return {
        "file": str(file),
        "video": card.video.id,
        "start": card.incident.start,
        "seconds_before": round(max(0.0, card.incident.start - written.start), 3),
        "copied": written.is_copied,
    }


def _beside_others(file: Path, written: Path) -> Path:
    """Two incidents can begin in the same second, and one must not replace the other."""
    names = chain([file], (file.with_stem(f"{file.stem}-{number}") for number in count(2)))
    return next(name for name in names if not name.exists() or filecmp.cmp(name, written, shallow=False))


def _write(sources: Sequence[VideoFile], start: float, end: float, file: Path, margin: float) -> WrittenMp4:
    try:
        return write_mp4(sources, start, end, file, slack=margin)
    except (VadkitError, av.FFmpegError) as error:
        if isinstance(error, OSError):
            raise
        raise VadkitError(f"{sources[0].path}: {error}") from error


def export_incident(
    folder: PathLike, incident: int | str, *, out: PathLike = ".", margin: float = MARGIN_SECONDS
) -> dict[str, Any]:
    """Write one incident as an MP4 in its original quality, as `vadkit clip` does.

    Args:
        folder: What `detect` or `watch` wrote.
        incident: Its `number`, which the pages show, or its `id`. Both are in `incidents.csv`, and never change.
        out: An `.mp4` file, or a folder in which the file is named by its camera and time.
        margin: The seconds to add on either side. The file may begin as much earlier again, at a key frame.

    Returns:
        The `file`, the incident's `video` and `start`, the `seconds_before` it at which the file begins, and whether
        the footage was `copied` or had to be encoded.
    """
    detections = Detections.read(Path(folder))
    wanted = str(incident).removeprefix("#")
    card = next((card for card in cards_of(detections) if wanted in (str(card.number), card.incident.id)), None)
    if card is None:
        raise VadkitError(f"{folder}: has no incident {incident}. Give a number or an id from its incidents.csv.")
    if not (margin >= 0 and math.isfinite(margin)):
        raise VadkitError(f"--margin cannot be {margin}. Give seconds, from 0 up.")
    return write_incident(detections, card, Path(out), margin)
