"""Removing videos, with all that was made of them."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from vadkit._io.drafts import publish
from vadkit._io.files import walk_files
from vadkit._io.folders import staged, writing
from vadkit._io.paths import PathLike, as_paths
from vadkit.data.detections.folder import PARTS, SUMMARY_FILE, Detections, claim_detections
from vadkit.data.detections.marked import Names
from vadkit.data.features.ids import IdIndex
from vadkit.data.features.meta import Origin
from vadkit.data.features.removing import remove_empty_folders, remove_videos, sources_in
from vadkit.data.features.store import STORE_FILE, FeatureStore
from vadkit.data.labels.csv_file import encode_label_csv, read_label_csv
from vadkit.data.labels.marks import MARKS_FILE, editing_marks
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError, some
from vadkit.report.detection_page import write_detection_page
from vadkit.review.sources import source_state

log = logging.getLogger(__name__)


def _stores_in(folder: Path) -> list[Path]:
    return [path.parent for path in sorted((folder / "features").rglob(STORE_FILE))]


def _sources(folder: Path) -> dict[str, Origin]:
    """Detections also keep the features of the videos that they no longer list."""
    if (folder / STORE_FILE).is_file():
        return sources_in(folder)
    if not (folder / SUMMARY_FILE).is_file():
        raise VadkitError(f"{folder}: is no store and holds no detections. Give the --out of extract, detect or watch.")
    sources: dict[str, Origin] = {name.removesuffix(".json"): {} for name in walk_files(folder / "records", ".json")}
    for store in _stores_in(folder):
        sources |= sources_in(store)
    return sources | {video.id: video.source for video in Detections.read(folder).videos.values()}


def _find(name: str, sources: Mapping[str, Origin], index: IdIndex) -> list[str]:
    """A path means only what was read from it, and never another day's file of the same name."""
    if name in sources:
        return [name]
    path = Path(os.path.abspath(name))
    if ids := [video for video, source in sources.items() if Path(source.get("path", "")).is_relative_to(path)]:
        return ids
    ids = index.find(name)
    ids = [video for video in ids if name.count("/") <= video.count("/") or not sources[video].get("path")]
    if len(ids) > 1:
        raise VadkitError(f"{name!r} could be {some(ids)}. Write its folder too. Nothing was removed.")
    return ids


def _forget_in_store(store: Path, videos: set[str]) -> None:
    names = set(map(escape_bytes, videos))
    for file in FeatureStore(store).label_files:
        if labels := [label for label in read_label_csv(file) if label.video not in names]:
            publish(file, encode_label_csv(labels))
        else:
            file.unlink()
    remove_videos(store, videos)


def _drop_mentions(detections: Detections, videos: set[str]) -> None:
    """Take them out of the summary, and out of the records of the videos before and after them."""
    summary, following = detections.summary, detections.following()
    paths = [each.source["path"] for each in detections.videos.values() if each.id in videos and "path" in each.source]
    named = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, [*videos, *paths]))})(?![\w/])")
    summary["warnings"] = [warning for warning in summary.get("warnings", []) if not named.search(warning)]
    summary["failed"] = {video: cause for video, cause in summary.get("failed", {}).items() if video not in videos}
    summary["kept"], summary["events"] = [video for video in summary.get("kept", []) if video not in videos], None
    for footage in [each for each in detections.videos.values() if each.id not in videos]:
        for place, found in enumerate(footage.incidents):
            if any(each.id in videos for each, *_ in footage.stretches(found.start, found.end, following)):
                footage.incidents[place] = msgspec.structs.replace(found, excerpt=None, stills=())
                detections.add(footage)
        if footage.continues in videos:
            footage.continues = None
            detections.add(footage)


def _forget_in_detections(folder: Path, videos: set[str], others: Sequence[Path]) -> None:
    with claim_detections(folder) as detections:
        index = Names({*detections.videos, *videos})
        with editing_marks(folder / MARKS_FILE) as marks:
            marks[:] = [mark for mark in marks if not set(index.find(mark.video) or [""]) <= videos]
        _drop_mentions(detections, videos)
        removed = [detections.videos.pop(video) for video in videos & set(detections.videos)]
        with staged(folder, SUMMARY_FILE) as stage:
            detections.write(stage)
            write_detection_page(detections, stage)
        detections.sweep(videos)
        for store in _stores_in(folder):
            remove_videos(store, videos)
        for part in PARTS:
            for video in videos:
                remove_empty_folders(folder / part / video, folder / part)
    outside = {Path(store).resolve() for each in removed for store in each.features if Path(store).is_absolute()}
    if outside := {store for store in outside if store.exists()} - {other.resolve() for other in others}:
        log.warning("%s: may still hold their features. Give it as --also.", some(sorted(outside)))


def forget(
    folders: PathLike | Sequence[PathLike], videos: PathLike | Iterable[PathLike] = (), *, gone: bool = False
) -> dict[str, Any]:
    """Remove videos from stores and detections folders, as `vadkit forget` does. Their source files are left alone.

    Args:
        folders: Stores, and folders that `detect` or `watch` wrote.
        videos: Ids, or the paths of their source files or of folders of those. With none, it only lists.
        gone: Whether to remove, too, every video whose source is gone.

    Returns:
        Under `folders`, for each one: the ids `removed`, and those that are left whose source is `gone` or `changed`.
    """
    sources = {folder: _sources(folder) for folder in as_paths(folders)}
    names = [os.fspath(name) for name in ([videos] if isinstance(videos, str | os.PathLike) else videos)]
    if not all(name.strip() for name in names):
        raise VadkitError("A video's name is empty. Give its id or its path. Nothing was removed.")
    indexes = {folder: IdIndex(own) for folder, own in sources.items()}
    found = {name: {folder: _find(name, own, indexes[folder]) for folder, own in sources.items()} for name in names}
    if unknown := [name for name, ids in found.items() if not any(ids.values())]:
        raise VadkitError(f"{some(sources)}: holds no video {some(unknown)}. Check the name. Nothing was removed.")
    results = {}
    for folder, own in sources.items():
        chosen = {video for ids in found.values() for video in ids[folder]}
        states = {video: source_state(source) for video, source in sorted(own.items()) if video not in chosen}
        chosen |= {video for video, state in states.items() if gone and state == "gone"}
        with writing(folder):
            if chosen and (folder / STORE_FILE).is_file():
                _forget_in_store(folder, chosen)
            elif chosen:
                _forget_in_detections(folder, chosen, list(sources))
        left = {
            state: [video for video in states if states[video] == state and video not in chosen]
            for state in ("gone", "changed")
        }
        results[str(folder)] = {"removed": sorted(chosen), **left}
    return {"folders": results}
