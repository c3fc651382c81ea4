"""Removing videos, with all that was made of them."""

import errno
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vadkit._io.drafts import publish
from vadkit._io.files import walk_files
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike, as_paths
from vadkit.data.detections.folder import MEDIA, PARTS, SUMMARY_FILE, Detections
from vadkit.data.detections.marked import Marked, Names
from vadkit.data.detections.neighbours import moved_source
from vadkit.data.detections.stored_features import names_in_stores, own_stores, remove_features
from vadkit.data.features.ids import IdIndex
from vadkit.data.features.meta import Origin
from vadkit.data.features.removing import remove_empty_folders, remove_videos, sources_in
from vadkit.data.features.store import STORE_FILE, FeatureStore
from vadkit.data.labels.csv_file import encode_label_csv, read_label_csv
from vadkit.data.labels.marks import MARKS_FILE, Mark, forget_marks, read_marks, secure_marks
from vadkit.data.labels.values import escape_bytes
from vadkit.errors import VadkitError, some
from vadkit.report.detection_page import write_detection_page
from vadkit.report.pages import REPORT_FILE
from vadkit.video.sources import source_state

log = logging.getLogger(__name__)


def _sources(folder: Path) -> dict[str, Origin]:
    """Detections may also hold the features of videos that they do not list, and the names of those that they lost."""
    if (folder / STORE_FILE).is_file():
        return {video: moved_source(source, folder) for video, source in sources_in(folder).items()}
    if not (folder / SUMMARY_FILE).is_file():
        raise VadkitError(f"{folder}: is no store and holds no detections. Give the --out of extract, detect or watch.")
    detections = Detections.read(folder)
    sources: dict[str, Origin] = {video: {} for video in [*detections.summary["videos"], *detections.fingerprints]}
    sources |= {name.removesuffix(".json"): {} for name in walk_files(folder / "records", ".json")}
    listed = {name for video in detections.videos.values() for name in names_in_stores(video)}
    for store in own_stores(folder):
        sources |= {name: moved_source(each, folder) for name, each in sources_in(store).items() if name not in listed}
    return sources | {video.id: video.source for video in detections.videos.values()}


def _marked(sources: Mapping[Path, Mapping[str, Origin]]) -> set[str]:
    """Give the fingerprints of the videos that a mark touches or may mean, in any of the folders."""
    marked = set()
    for folder, own in sources.items():
        if (folder / SUMMARY_FILE).is_file():
            marks, names = secure_marks(folder / MARKS_FILE), Names(own)
            named = Marked(Detections.read(folder), marks).named.union(*(names.find(mark.video) for mark in marks))
            marked |= {own[video].get("fingerprint", video) for video in named}
    return marked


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
            end = max(found.end, found.excerpt_end or 0)
            is_shown = any(each.id in videos for each, *_ in footage.stretches(found.start, end, following))
            if is_shown or (footage.continues in videos and found.excerpt_start < footage.times[0]):
                footage.incidents[place] = replace(found, excerpt=None, stills=())
                detections.unwritten.add(footage.id)
        if footage.continues in videos:
            footage.continues = None
            detections.unwritten.add(footage.id)


class _Removal:
    """Takes videos out of a detections folder. It waits only for a commit, so a watch may be running."""

    def __init__(self, folder: Path, videos: set[str]) -> None:
        self._folder, self._videos, self._detections = folder, videos, Detections.read(folder)
        self._names = Names({*self._detections.videos, *videos})
        self.removed = [each for each in self._detections.videos.values() if each.id in videos]
        self._media = {file for each in self.removed for found in each.incidents for file in found.media}
        read_marks(folder / MARKS_FILE)  # which refuses before anything is deleted

    def unlist(self) -> None:
        """Write the lists, the page and the marks without them: all of those, or none."""
        detections = self._detections
        with detections.committing() as stage:
            before = {file for _, found in detections.ranked() for file in found.media}
            _drop_mentions(detections, self._videos)
            for video in self._videos:
                detections.videos.pop(video, None)
                detections.fingerprints.pop(video, None)
            self._media |= before - {file for _, found in detections.ranked() for file in found.media}
            detections.write(stage)
            staying = [mark for mark in read_marks(self._folder / MARKS_FILE) if not self._is_forgotten(mark)]
            write_detection_page(detections, stage, Marked(detections, staying))
            forget_marks(self._folder / MARKS_FILE, self._is_forgotten)

    def _is_forgotten(self, mark: Mark) -> bool:
        meant = self._names.find(mark.video)
        return bool(meant) and set(meant) <= self._videos

    def delete_files(self) -> None:
        for file in self._media:
            (self._folder / MEDIA / Path(file).name).unlink(missing_ok=True)
        for part, ending in PARTS.items():
            for video in self._videos:
                (self._folder / part / f"{video}{ending}").unlink(missing_ok=True)
                remove_empty_folders(self._folder / part / video, self._folder / part)
        names = [*self._videos, *(name for each in self.removed for name in names_in_stores(each))]
        remaining = [each for each in self._detections.videos.values() if each.id not in self._videos]
        remove_features(self._folder, names, remaining)


def _is_disk_full(error: BaseException | None) -> bool:
    while error and not isinstance(error, OSError):
        error = error.__cause__
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _forget_in_detections(folder: Path, videos: set[str], others: Sequence[Path]) -> None:
    removal = _Removal(folder, videos)
    try:
        removal.unlist()
    except VadkitError as error:
        if not _is_disk_full(error):
            raise
        # The videos' files and the page, which is made anew, take more room than the lists need.
        removal.delete_files()
        (folder / REPORT_FILE).unlink(missing_ok=True)
        try:
            removal.unlist()
        except VadkitError as again:
            raise VadkitError(
                f"{folder}: the footage and features of {some(sorted(videos))} are deleted, but the disk is still too "
                "full to take out their rows and marks. Free some space, and run the command again."
            ) from again
    removal.delete_files()
    outside = {
        Path(store).resolve() for each in removal.removed for store in each.features if Path(store).is_absolute()
    }
    if outside := {store for store in outside if store.exists()} - {other.resolve() for other in others}:
        log.warning("%s: may still hold their features. Give it as --also.", some(sorted(outside)))


def forget(
    folders: PathLike | Sequence[PathLike], videos: PathLike | Iterable[PathLike] = (), *, gone: bool = False
) -> dict[str, Any]:
    """Remove videos from stores and detections folders, as `vadkit forget` does. Their source files are left alone.

    Args:
        folders: Stores, and folders that `detect` or `watch` wrote.
        videos: Ids, or the paths of their source files or of folders of those. With none, it only lists.
        gone: Whether to remove, too, every video whose source is gone and that has no marks.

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
    results, marked = {}, _marked(sources) if gone else set()
    for folder, own in sources.items():
        chosen = {video for ids in found.values() for video in ids[folder]}
        states = {video: source_state(source) for video, source in sorted(own.items()) if video not in chosen}
        missing = {video for video, state in states.items() if gone and state == "gone"}
        spared = {video for video in missing if own[video].get("fingerprint", video) in marked}
        if spared:
            log.warning("%s: kept, since they have marks. Name them to remove them.", some(sorted(spared)))
        chosen |= missing - spared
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
