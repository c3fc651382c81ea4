"""The labelled videos as a model takes them, and dealing them into folds that it can be fitted without."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from vadkit.data.cameras import Camera, IgnoredRegions, camera_of
from vadkit.data.clock_time import time_in_name
from vadkit.data.features.base import Features
from vadkit.data.features.timeline import Row
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.mil.video_model import VideoPart

Folds = list[list[VideoPart]]


def part_of(store: Features, label: VideoLabel, row: Row, frames: int | None = None) -> VideoPart:
    camera = Camera(camera_of(label.video, label.group, label.label_folder))
    whole = VideoPart.whole(store, label.video, row, camera, frames)
    return replace(whole, label=label.label, classes=tuple(label.classes), group=label.group)


def parts_of(store: Features, labels: Iterable[VideoLabel], row: Row, ignored: IgnoredRegions) -> list[VideoPart]:
    """The ignored regions are in the pixels of each camera's first video."""
    cameras: dict[str, Camera] = {}
    parts = []
    for label in labels:
        part = part_of(store, label, row)
        name = part.camera.name
        if name not in cameras:
            cameras[name] = part.camera.ignoring(ignored.of(name), part.size)
        parts.append(replace(part, camera=cameras[name]))
    return parts


def with_label(parts: Iterable[VideoPart], label: int) -> list[VideoPart]:
    return [part for part in parts if part.label == label]


def describe_cameras(parts: Sequence[VideoPart]) -> dict[str, dict[str, float]]:
    """Give each camera's normal footage, as a run records it."""
    videos: dict[str, set[str]] = defaultdict(set)
    seconds: dict[str, float] = defaultdict(float)
    for part in with_label(parts, 0):
        videos[part.camera.name].add(part.video)
        seconds[part.camera.name] += float(part.seconds.sum())
    return {name: {"videos": len(videos[name]), "seconds": round(seconds[name], 3)} for name in sorted(videos)}


def _cut_in_time(part: VideoPart, count: int) -> list[VideoPart]:
    borders = np.unique(np.linspace(0, len(part), count + 1).astype(int)).tolist()
    return [part[start:end] for start, end in pairwise(borders)]


def _with_abnormal(folds: Folds, abnormal: Sequence[VideoPart]) -> Folds:
    folds = [fold for fold in folds if fold]
    return [[*fold, *abnormal[place :: len(folds)]] for place, fold in enumerate(folds)]


def folds_of_groups(parts: Sequence[VideoPart], count: int) -> Folds:
    """Deal out the normal videos, a group at a time where there are several. Abnormal ones go with their group."""
    normal = with_label(parts, 0)
    if len(normal) == 1:
        return _with_abnormal([[piece] for piece in _cut_in_time(normal[0], count)], with_label(parts, 1))
    has_groups = len({part.group or part.video for part in normal}) > 1

    def key(part: VideoPart) -> tuple[bool, str]:
        return (True, part.group) if has_groups and part.group else (False, part.video)

    fold_of = {each: place % count for place, each in enumerate(sorted(set(map(key, normal))))}
    folds = [[part for part in parts if fold_of.get(key(part)) == fold] for fold in range(count)]
    return _with_abnormal(folds, [part for part in parts if key(part) not in fold_of])


def folds_within_cameras(parts: Sequence[VideoPart], count: int) -> Folds:
    """Give each fold some of every camera, for a model that is used on the cameras that it knows.

    A fold has consecutive recordings, since neighbouring minutes share their light and their people, and a model that
    has learnt one has as good as seen the next.
    """
    cameras = defaultdict(list)
    for part in with_label(parts, 0):
        cameras[part.camera.name].append(part)
    folds: Folds = [[] for _ in range(count)]
    for own in cameras.values():
        for fold, period in zip(sorted(folds, key=len), _periods(own, count), strict=False):
            fold += period
    return _with_abnormal(folds, with_label(parts, 1))


def _periods(parts: Sequence[VideoPart], count: int) -> Folds:
    """Divide one camera's footage in time, into whole recordings where it has two or more."""
    recordings: dict[str, list[VideoPart]] = defaultdict(list)
    for part in sorted(parts, key=_recorded_order):
        recordings[part.video].append(part)
    if len(recordings) == 1:
        pieces = [_cut_in_time(part, count) for part in parts]
        groups = [[piece] for piece in chain.from_iterable(pieces)]
    else:
        groups = list(recordings.values())
    borders = np.linspace(0, len(groups), min(count, len(groups)) + 1).round().astype(int).tolist()
    return [list(chain.from_iterable(groups[start:end])) for start, end in pairwise(borders)]


def _recorded_order(part: VideoPart) -> tuple[float, str]:
    began = time_in_name(part.video)
    return began.timestamp() if began else 0.0, part.video
