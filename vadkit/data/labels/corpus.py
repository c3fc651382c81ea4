"""Features together with their labels, checked against each other."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vadkit.data.features.arrays import as_bag, check_finite
from vadkit.data.features.base import Features
from vadkit.data.features.foreign import AmbiguousAxes
from vadkit.data.features.opening import open_features
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.data.labels.lengths import settle_rows
from vadkit.data.labels.loading import Labels, NoLabels, load_labels
from vadkit.data.labels.splits import Split, split_videos
from vadkit.data.labels.truth import Truth, settle_truth
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)


class Corpus(NamedTuple):
    store: Features
    folders: list[Path]
    labels: Labels
    split: Split
    truth: list[Truth]  # of the test videos


def open_corpus(
    features: Sequence[Path],
    label_files: Sequence[Path],
    *,
    dataset: str | None,
    convention: str | None,
    axes: str | None,
    pooled: bool,
    seed: int,
    normal: str | Sequence[str] | None = None,
    is_normal: bool = False,
) -> Corpus:
    """Whatever is wrong with a video comes out here, not after the training.

    With `is_normal`, videos that nothing labels are taken for normal.
    """
    folders = list(features) or [only_store()]
    if not (store := open_features(folders, axes=axes)):
        raise VadkitError(f"{store.path}: holds no finished video. Run vadkit-extract again.")
    try:
        labels = load_labels(store, label_files, dataset, convention, normal=normal)
    except NoLabels:
        if not is_normal:
            raise
        labels = Labels([VideoLabel(video=video, label=0, origin=str(store.path)) for video in store])
    split = split_videos(labels.videos, seed)
    if all(video.label for video in split.train):
        raise VadkitError(
            f"{some(labels.files) or store.path}: no training video is normal, and a single class teaches "
            "nothing. Add at least one normal video to the training split."
        )
    _check_arrays_open(store, labels)
    settle_rows(store, labels, pooled=pooled)
    truth = [settle_truth(store, label) for label in split.test]
    _check_test_features(store, split)
    for folder, recipe in zip(folders, store.recipes, strict=True):
        if recipe is None:
            log.warning("%s: the recipe of these features is unknown, so new videos cannot be matched to it.", folder)
        elif recipe.random_weights:
            log.warning("%s: was extracted with random weights, so the figures say nothing of detection.", folder)
    return Corpus(store, folders, labels, split, truth)


def open_test_corpus(
    features: Sequence[Path],
    label_files: Sequence[Path],
    *,
    dataset: str | None,
    convention: str | None,
    axes: str | None,
    pooled: bool,
    normal: str | Sequence[str] | None = None,
) -> Corpus:
    """Take the labels' test videos, or all the videos where they give no split."""
    if not (store := open_features(features, axes=axes)):
        raise VadkitError(f"{store.path}: holds no finished video. Run vadkit-extract again.")
    labels = load_labels(store, label_files, dataset, convention, normal=normal)
    has_split = any(label.split for label in labels.videos)
    if not (tested := [label for label in labels.videos if label.split == "test" or not has_split]):
        raise VadkitError(f"{some(labels.files)}: has no test video. Give some the split test, or give no split.")
    _check_arrays_open(store, labels._replace(videos=tested))
    settle_rows(store, labels._replace(videos=tested), pooled=pooled)
    split = Split([], tested, "the labels' test videos" if has_split else "no split was given, so all the videos test")
    return Corpus(store, list(features), labels, split, [settle_truth(store, label) for label in tested])


def only_store() -> Path:
    stores = sorted(path for path in Path("features").glob("[!.]*") if path.is_dir())
    if not stores:
        raise VadkitError("features/ holds no store. Run vadkit-extract first, or give --features STORE.")
    if len(stores) > 1:
        raise VadkitError(f"There are several stores: {some(stores)}. Name one with --features, or repeat it to fuse.")
    return stores[0]


def _check_arrays_open(store: Features, labels: Labels) -> None:
    faults = []
    for label in labels.videos:
        try:
            store.bag(label.video)
        except AmbiguousAxes:
            raise
        except VadkitError as error:
            faults.append(str(error))
    if faults:
        rest = f"\n… and {len(faults) - 5} more, which vadkit release verify lists." if len(faults) > 5 else ""
        raise VadkitError("\n".join(faults[:5]) + rest)


def _check_test_features(store: Features, split: Split) -> None:
    _, crops, dim = store.bag(split.train[0].video).shape
    if all(store.bag(label.video).shape[1] == 1 for label in split.test):
        crops = 1  # some releases hold only the centre crop of their test videos
    for label in split.test:
        if (row := store.timeline(label.video).row) is not store.row:
            raise VadkitError(f"{store.path}: the test video {label.video} is pooled to {row}s. Add --pooled.")
        check_finite(as_bag(store.bag(label.video), label.video, crops=crops, dim=dim), label.video)
