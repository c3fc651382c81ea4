"""A store's labels: from CSV files, from a public data set's own files, or from folder names."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vadkit.data.features.base import Features
from vadkit.data.features.ids import bare_name
from vadkit.data.labels.csv_file import NoHeader, VideoLabel, read_label_csv
from vadkit.data.labels.datasets.annotations import Annotations, find_annotation_files, guess_dataset, read_annotations
from vadkit.data.labels.datasets.catalogue import find_dataset
from vadkit.data.labels.datasets.masks import split_truth_vector
from vadkit.data.labels.folders import NoLabels, labels_from_folders
from vadkit.data.labels.joining import join_rows, suggest
from vadkit.errors import VadkitError, some

__all__ = ["LabelFiles", "Labels", "NoLabels", "join_labels", "load_labels", "read_label_files"]

log = logging.getLogger(__name__)


class Labels(NamedTuple):
    videos: list[VideoLabel]  # in the order of the ids
    files: Sequence[Path] = ()
    dataset: str | None = None
    convention: str | None = None


class LabelFiles(NamedTuple):
    """The files as read, before they meet any features."""

    files: Sequence[Path]
    rows: list[VideoLabel]  # of CSV files
    annotations: Annotations | None
    dataset: str | None


def read_label_files(files: Sequence[Path], dataset: str | None, convention: str | None) -> LabelFiles:
    rows, others, refusal = [], [], None
    for file in files:
        try:
            if file.is_dir() or file.suffix.lower() in (".npy", ".mat"):
                raise NoHeader(f"{file}: is no CSV file. For a public data set's own files, give --dataset.")
            rows += read_label_csv(file)
        except NoHeader as error:
            others.append(file)
            refusal = refusal or error
    chosen = find_dataset(dataset) if dataset else guess_dataset(others)
    if refusal and not chosen:
        raise refusal
    if rows and not others:
        if convention:
            raise VadkitError(f"{some(files)}: a CSV counts frames from 0, the end excluded. Leave out --convention.")
        return LabelFiles(files, rows, None, chosen.name if chosen else None)
    if rows and others:
        raise VadkitError(f"{some(files)}: some are CSV files and some are a data set's own. Give one kind.")
    if not chosen:
        return LabelFiles(files, rows, None, None)
    return LabelFiles(files, rows, read_annotations(others, chosen, convention), chosen.name)


def load_labels(
    store: Features,
    files: Sequence[Path],
    dataset: str | None = None,
    convention: str | None = None,
    only: set[str] | None = None,
    *,
    normal: str | Sequence[str] | None = None,
) -> Labels:
    """Give one label a video. Without files, take the labels that the features came with, or their folders'.

    With `only`, the labels of other videos are passed over. `normal` names the folders of normal videos.
    """
    if normal:
        if files or dataset:
            raise VadkitError("--normal takes the labels from folders, so it needs no --labels or --dataset. Give one.")
        return Labels(labels_from_folders(store, [normal] if isinstance(normal, str) else normal))
    if only is not None:
        found = join_labels(store, read := read_label_files(files, dataset, convention), lambda _row: True)
        if not (chosen := [label for label in found.videos if label.video in only]):
            hint = suggest(dict.fromkeys(row.video for row in read.rows), sorted(only))
            raise VadkitError(f"{some(files)}: labels none of these videos. {hint}Check the names in its video column.")
        return found._replace(videos=chosen)
    is_own = not files
    files = files or store.label_files
    if not files and dataset and store.path.is_dir() and find_annotation_files(store.path, find_dataset(dataset)):
        files = [store.path]
    if not files and not dataset:
        return Labels(labels_from_folders(store))
    found = join_labels(store, read_label_files(files, dataset, convention), lambda _row: is_own and store.is_partial)
    # A release's CSV was made from a data set's own files, and its videos stay that data set's whatever labels them.
    remembered = store.convention if list(files) == store.label_files else None
    return found._replace(dataset=found.dataset or store.dataset, convention=found.convention or remembered)


def join_labels(store: Features, read: LabelFiles, may_lack: Callable[[VideoLabel], bool]) -> Labels:
    source, annotations = some(read.files) or str(store.path), read.annotations
    if annotations:
        labels = _from_annotations(store, annotations, source, may_lack)
    else:
        labels = join_rows(store, read.rows, source, published=False, may_lack=may_lack)
    if unlabelled := [video for video in store if video not in labels]:
        log.warning("%s: %d videos have no label, and are left out: %s.", store.path, len(unlabelled), some(unlabelled))
    videos = sorted(labels.values(), key=lambda label: label.video)
    return Labels(videos, read.files, read.dataset, annotations.convention if annotations else None)


def _from_annotations(
    store: Features, annotations: Annotations, source: str, may_lack: Callable[[VideoLabel], bool]
) -> dict[str, VideoLabel]:
    def join(rows: list[VideoLabel]) -> dict[str, VideoLabel]:
        return join_rows(store, rows, source, published=True, may_lack=may_lack)

    # Rows without a split are ShanghaiTech's masks and intervals, which describe a video without choosing it.
    labels = join([row for row in annotations.rows if row.split])
    others = [video for video in store if video not in labels]
    labels |= {row.video: row for row in annotations.unlisted(others, source, all_are_tests=store.holds == "scores")}
    names = {bare_name(video) for video in labels}
    details = [row for row in annotations.rows + annotations.masks if not row.split and bare_name(row.video) in names]
    if vector := annotations.truth_vector:
        if len(lists := annotations.plain_lists("test")) != 1:
            raise VadkitError(f"{vector}: names no videos. Give the one test list that it was published with, too.")
        order = list(join(lists[0].rows).values())
        details += split_truth_vector(vector, order, lambda video: store.timeline(video).covered or 0)
    labels = join([*labels.values(), *details])
    _check_test_set(list(labels.values()), annotations, source)
    if annotations.dataset.name == "shanghaitech" and not any(label.split for label in labels.values()):
        return {video: replace(label, group=bare_name(video)[:2]) for video, label in labels.items()}
    return labels


def _check_test_set(labels: list[VideoLabel], annotations: Annotations, source: str) -> None:
    tests = [label for label in labels if label.split == "test"]
    untimed = [label.video for label in tests if label.label and not label.intervals]
    if untimed and any(label.intervals for label in tests):
        raise VadkitError(
            f"{source}: these abnormal test videos have no interval: {some(untimed, 50)}. Give the whole annotation."
        )
    if annotations.dataset.name == "xd-violence" and tests and all(label.label for label in tests):
        raise VadkitError(
            f"{source}: XD-Violence's annotation leaves out the normal test videos. Add its test list to --labels, "
            "or keep the test videos in a folder with test in its name."
        )
