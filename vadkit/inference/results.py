"""Adding what a detection found to its folder. Only footage that is scored again has its results replaced."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.neighbours import moved_source
from vadkit.data.detections.stored_features import fingerprint_in, names_in_stores, remove_features
from vadkit.inference.excerpts import add_excerpts
from vadkit.inference.identity import give_ids
from vadkit.inference.inputs import Inputs
from vadkit.inference.recordings import Recording
from vadkit.report.detection_page import MAX_EXCERPTS, read_marks_or_fault, write_detection_page
from vadkit.report.pages import REPORT_FILE

log = logging.getLogger(__name__)

_SAME_END_SECONDS = 1.0


def footage_of(
    recordings: Sequence[Recording], inputs: Inputs, folder: Path, run: str, threshold: float
) -> list[Footage]:
    """Give the records of newly scored videos, named as their store names them."""
    inside, stores = Path(os.path.abspath(folder)), [Path(os.path.abspath(store)) for store in inputs.folders]
    features = [str(store.relative_to(inside) if store.is_relative_to(inside) else store) for store in stores]
    records = []
    for recording in recordings:
        for video, before in zip(recording.videos, [None, *recording.videos], strict=False):
            source = moved_source(video.source, stores[0])
            footage = Footage(
                id=video.id,
                camera=video.camera,
                run=os.path.abspath(run),
                threshold=threshold,
                source={**source, "fingerprint": fingerprint_in(inputs.store, video.id)},
                features=features,
                began=video.began,
                continues=before.id if before else None,
                size=video.size,
                row=video.timeline.row,
                borders=video.timeline.borders.tolist(),
                times=video.times.tolist(),
                scores=video.scores.tolist(),
                incidents=[each.incident for each in recording.findings if each.video is video],
            )
            records.append(footage)
    return records


def add_results(
    detections: Detections,
    scored: Sequence[Footage],
    summary: dict[str, Any],
    *,
    given: Sequence[Path] = (),
    maps: Mapping[str, Path] = {},
    excerpts: bool,
    progress: bool,
) -> dict[str, Any]:
    """Enter newly scored videos in a claimed folder, all at once, and write its page.

    Args:
        detections: What `claim_detections` gave.
        scored: The records, named as their store names them. Each takes the id that its footage has in the folder.
        summary: What to say of this detection.
        given: The inputs. Earlier results from below them are reported too.
        maps: The files of the videos' score maps, by those names. They are moved.
        excerpts: Whether to write stills and excerpts.
        progress: Whether to show a progress bar.

    Returns:
        What `detect --json` prints.
    """
    with detections.committing() as stage:
        ids = give_ids(detections, scored)
        replaced = [detections.videos[video] for video in ids.values() if video in detections.videos]
        videos = _enter(detections, scored, ids)
        faults = add_excerpts(detections.folder, videos, MAX_EXCERPTS, progress=progress) if excerpts else []
        kept = sorted(set(detections.videos) - set(ids.values()))
        detections.summary = summary | {"warnings": [*summary["warnings"], *faults], "kept": kept}
        for name, file in maps.items():
            (stage / "maps" / ids[name]).parent.mkdir(parents=True, exist_ok=True)
            file.replace(stage / "maps" / f"{ids[name]}.npy")
        detections.write(stage)
        write_detection_page(detections, stage)
    detections.sweep_media()
    for name in set(ids) - set(maps):
        (detections.folder / "maps" / f"{ids[name]}.npy").unlink(missing_ok=True)
    outdated = [name for footage in replaced for name in names_in_stores(footage)]
    remove_features(detections.folder, outdated, detections.videos.values())
    unmatched = read_marks_or_fault(detections).faults
    for fault in [*faults, *unmatched]:
        log.warning("%s", fault)
    result = _result(detections, set(ids.values()), given)
    return result | {"warnings": [*result["warnings"], *unmatched]}


def _enter(detections: Detections, scored: Sequence[Footage], ids: Mapping[str, str]) -> list[Footage]:
    rescored, following, videos = set(ids.values()), detections.following(), []
    for new in scored:
        video = replace(new, id=ids[new.id], continues=ids.get(new.continues or ""))
        video.stored_as = new.stored_as or (None if video.id == new.id else new.id)
        video.incidents = [incident.identified(video.fingerprint + video.id) for incident in new.incidents]
        earlier = detections.videos.get(video.id)
        if earlier and earlier.continues in detections.videos and earlier.continues not in rescored:
            _continue(detections.videos[earlier.continues], video)
        if earlier and video.id in following and following[video.id].id not in rescored:
            _keep_last_incidents(earlier, video)
        detections.add(video)
        videos.append(video)
    return videos


def _continue(before: Footage, video: Footage) -> None:
    """Keep a video that was scored alone joined to the one before it, which lists the incidents that they share."""
    video.continues, offset = before.id, before.times[-1] - video.times[0]
    for shared in (each for each in before.incidents if each.end > before.times[-1]):
        end = shared.end - offset + _SAME_END_SECONDS
        video.incidents = [each for each in video.incidents if each.kind is not shared.kind or each.end > end]


def _keep_last_incidents(earlier: Footage, video: Footage) -> None:
    """A video that was scored without the next must not cut short the incidents that go on there."""
    for shared in (each for each in earlier.incidents if each.end > video.times[-1] + 1e-3):
        others = [each for each in video.incidents if each.kind is not shared.kind or each.end <= shared.start]
        video.incidents = [*others, shared]


def _result(detections: Detections, scored: set[str], given: Sequence[Path]) -> dict[str, Any]:
    roots = [Path(os.path.abspath(path)) for path in given]
    own = {
        video.id: video
        for video in detections.videos.values()
        if video.id in scored or any(Path(video.source.get("path", "")).is_relative_to(root) for root in roots)
    }
    return as_result(Detections(detections.folder, detections.summary, own))


def as_result(detections: Detections) -> dict[str, Any]:
    return {**detections.to_json(), "out": str(detections.folder), "report": str(detections.folder / REPORT_FILE)}
