"""Entering what a detection found in its folder, beside the earlier results that could not be made again."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.data.labels.marks import MARKS_FILE, editing_marks
from vadkit.errors import VadkitError, some
from vadkit.inference.excerpts import write_media
from vadkit.inference.inputs import Inputs
from vadkit.inference.recordings import Recording
from vadkit.report.detection_page import MAX_EXCERPTS
from vadkit.report.pages import REPORT_FILE

log = logging.getLogger(__name__)


def irreplaceable(detections: Detections) -> dict[str, Footage]:
    """Give the videos whose results must outlast another detection, since they have marks or their input is gone."""
    marked = Marked.read(detections).videos
    return {
        video: each
        for video, each in detections.videos.items()
        if video in marked or (each.given and not Path(each.given).exists())
    }


def _carry_marks(detections: Detections, scored: Sequence[Footage]) -> None:
    """Marks follow their footage to a new id, and never pass to other footage that takes their id."""
    ids = {each.source.get("fingerprint"): each.id for each in scored}
    renamed: dict[str, str] = {}
    now = {each.id: each.source.get("fingerprint") for each in scored}
    for video, own in Marked.read(detections).by_video.items():
        if not (fingerprint := detections.videos[video].source.get("fingerprint")):
            continue
        if now.get(video) != fingerprint and fingerprint in ids:
            renamed |= {mark.video: ids[fingerprint] for mark in own}
        elif now.get(video) not in (None, fingerprint):
            raise VadkitError(
                f"{detections.folder / MARKS_FILE}: has marks on {video}, which is other footage now. "
                "Choose another --out, or remove those rows."
            )
    if renamed:
        with editing_marks(detections.folder / MARKS_FILE) as marks:
            marks[:] = [replace(mark, video=renamed.get(mark.video, mark.video)) for mark in marks]


def enter(detections: Detections, scored: Sequence[Footage], inputs: Inputs) -> None:
    """Replace the earlier videos, but for the irreplaceable ones and those that failed this time."""
    earlier, moved = detections.videos, {each.source.get("fingerprint") for each in scored} - {None}
    kept = {
        video: each for video, each in irreplaceable(detections).items() if each.source.get("fingerprint") not in moved
    }
    _carry_marks(detections, scored)
    detections.videos = kept | {video: earlier[video] for video in inputs.failed if video in earlier}
    for footage in scored:
        detections.add(footage)
    detections.summary["kept"] = sorted(set(detections.videos) - {each.id for each in scored})
    if detections.summary["kept"]:
        log.info("Kept, since they have marks or could not be scored again: %s.", some(detections.summary["kept"], 3))
    if dropped := [
        video for video, each in earlier.items() if each.given != getattr(detections.videos.get(video), "given", None)
    ]:
        log.info("The earlier results of %s are replaced. To have both, give both inputs.", some(dropped, 3))


def footage_of(
    recordings: Sequence[Recording], inputs: Inputs, detections: Detections, *, excerpts: bool, progress: bool
) -> Iterator[Footage]:
    folder, summary = Path(os.path.abspath(detections.folder)), detections.summary
    findings = sorted((each for own in recordings for each in own.findings), key=lambda each: -each.incident.score)
    media, faults = write_media(findings[: MAX_EXCERPTS * excerpts], folder, progress=progress)
    for fault in faults:
        log.warning("%s", fault)
    summary["warnings"] += faults
    stores = [Path(os.path.abspath(store)) for store in inputs.folders]
    is_extracted = stores[0].is_relative_to(folder)
    for recording in recordings:
        incidents: dict[str, list[Any]] = {video.id: [] for video in recording.videos}
        for each in recording.findings:
            incidents[each.video.id].append(msgspec.structs.replace(each.incident, **media.get(each, {})))
        for video, before in zip(recording.videos, [None, *recording.videos], strict=False):
            yield Footage(
                id=video.id,
                camera=video.camera,
                run=os.path.abspath(summary["run"]),
                threshold=summary["threshold"],
                given=video.source["path"] if is_extracted else str(stores[0]),
                source=video.source,
                features=[str(store.relative_to(folder) if is_extracted else store) for store in stores],
                began=video.began,
                continues=before.id if before else None,
                size=video.size,
                row=video.timeline.row,
                borders=video.timeline.borders.tolist(),
                times=video.times.tolist(),
                scores=video.scores.tolist(),
                incidents=incidents[video.id],
            )


def as_result(detections: Detections) -> dict[str, Any]:
    return {**detections.to_json(), "out": str(detections.folder), "report": str(detections.folder / REPORT_FILE)}
