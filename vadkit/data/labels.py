"""Joining labels to a store's videos, by id."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vadkit.data.cells import LABEL_WORDS, SPLIT_WORDS
from vadkit.data.ids import IdIndex
from vadkit.data.label_csv import VideoLabel, read_label_csv
from vadkit.data.store import FeatureStore
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

# Folders called 0, 1, yes or no could mean anything.
_LABEL_FOLDERS = {word: label for word, label in LABEL_WORDS.items() if word.startswith(("norm", "a"))}


def load_labels(store: FeatureStore, files: Sequence[Path]) -> list[VideoLabel]:
    """Give one label a video, in the order of the ids, from CSV files or else from folder names."""
    labels = _from_files(store, files) if files else _from_folders(store)
    return sorted(labels, key=lambda label: label.video)


def _from_folders(store: FeatureStore) -> list[VideoLabel]:
    labels, unclear = [], []
    for video in store:
        folders = video.split("/")[:-1]
        words = [folder.casefold() for folder in folders]
        marks = [place for place, word in enumerate(words) if word in _LABEL_FOLDERS]
        if len({_LABEL_FOLDERS[words[place]] for place in marks}) != 1:
            unclear.append(video)
            continue
        label = _LABEL_FOLDERS[words[marks[-1]]]
        below = [folder for folder in folders[marks[-1] + 1 :] if folder.casefold() not in SPLIT_WORDS]
        split = next((SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS), None)
        classes = tuple(below[:1]) if label else ()
        labels.append(VideoLabel(video=video, label=label, origin=str(store.path), split=split, classes=classes))
    if unclear:
        raise VadkitError(
            f"{store.path}: the folders do not say whether these videos are normal or abnormal: {some(unclear)}. "
            "Give --labels FILE, or extract from a folder that holds normal/ and abnormal/."
        )
    return labels


def _from_files(store: FeatureStore, files: Sequence[Path]) -> list[VideoLabel]:
    index = IdIndex(store)
    labels: dict[str, VideoLabel] = {}
    missing: dict[str, None] = {}
    repeated = []
    for row in (row for file in files for row in read_label_csv(file)):
        matches = index.find(row.video)
        if len(matches) > 1:
            raise VadkitError(f"{row.origin}: {row.video!r} could be {some(matches)}. Write its folder too.")
        if not matches:
            missing[row.video] = None
        elif (earlier := labels.get(matches[0])) is None:
            labels[matches[0]] = replace(row, video=matches[0])
        else:
            labels[earlier.video] = _merge(earlier, row)
            if labels[earlier.video] == earlier:
                repeated.append(earlier.video)
    if missing:
        raise VadkitError(
            f"{some(files)}: {len(missing)} labelled videos have no features in {store.path}: "
            f"{some(missing, 50)}. Extract them, or remove their rows."
        )
    if repeated:
        log.warning("%s: listed twice, and counted once: %s.", some(files), some(repeated))
    if unlabelled := [video for video in store if video not in labels]:
        log.warning("%s: %d videos have no label, and are left out: %s.", store.path, len(unlabelled), some(unlabelled))
    return list(labels.values())


def _merge(first: VideoLabel, row: VideoLabel) -> VideoLabel:
    agreed = {}
    for field in ("label", "split", "frames", "group"):
        old, new = getattr(first, field), getattr(row, field)
        if None not in (old, new) and old != new:
            raise VadkitError(
                f"{row.origin}: {first.video!r} has {field} {new} here, and {old} at {first.origin}. Correct one."
            )
        agreed[field] = new if old is None else old
    for field in ("intervals", "timed_intervals", "classes"):
        agreed[field] = tuple(dict.fromkeys(getattr(first, field) + getattr(row, field)))
    return replace(first, **agreed)
