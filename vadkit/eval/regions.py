"""The region- and track-based detection criteria, RBDC and TBDC (Ramachandra and Jones, WACV 2020).

Regions are compared by their boxes, which are (top, left, bottom, right) in shares of the picture's height and width.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vadkit.data.features.timeline import Row, Timeline
from vadkit.errors import VadkitError

REGION_FIGURES = ("rbdc", "tbdc")
_LEAST_IOU = 0.1 - 1e-9  # the paper's beta, less what rounding may cost
_LEAST_TRACK_SHARE = 0.1 - 1e-9  # the paper's alpha
_MOST_THRESHOLDS, _MOST_SORTED_VALUES = 200, 5_000_000
_WITHIN_A_STEP = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])  # corners touch; steps do not


class TrueRegions(NamedTuple):
    """The anomalies of one video, frame by frame."""

    boxes: np.ndarray  # (regions, 4)
    frames: np.ndarray  # (regions,)
    tracks: np.ndarray  # (regions,): numbered from 0


class MappedVideo(NamedTuple):
    truth: TrueRegions
    maps: np.ndarray  # (steps, rows, columns), whose cells tile the picture
    borders: np.ndarray  # each step's first frame, and then the video's length


def _find_regions(is_flagged: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take (steps, rows, columns). Give the same with its regions numbered from 1, their steps in order, and boxes."""
    numbered, _ = ndimage.label(is_flagged, _WITHIN_A_STEP)
    extents = np.array(
        [
            (steps.start, rows.start, columns.start, rows.stop, columns.stop)
            for steps, rows, columns in ndimage.find_objects(numbered)
        ],
        int,
    ).reshape(-1, 5)
    return numbered, extents[:, 0], extents[:, 1:] / np.tile(is_flagged.shape[1:], 2)


def true_regions(masks: Iterable[np.ndarray]) -> TrueRegions:
    """A region is a connected part of a frame's mask. Regions that overlap in consecutive frames are one track."""
    boxes, frames, links = [np.empty((0, 4))], list[int](), [np.empty((2, 0), int)]
    before = None  # the last frame's pixels, by the number of their region in the whole video, or -1
    for frame, mask in enumerate(masks):
        numbered, _, own = _find_regions(mask[None])
        now = np.where(mask, numbered[0] - 1 + len(frames), -1)
        if before is not None and before.shape == now.shape:
            in_both = (before >= 0) & mask
            links.append(np.unique([before[in_both], now[in_both]], axis=1))
        boxes.append(own)
        frames += [frame] * len(own)
        before = now
    earlier, later = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(earlier)), (earlier, later)), shape=(len(frames), len(frames)))
    tracks = connected_components(graph, directed=False)[1] if frames else np.empty(0, int)
    return TrueRegions(np.concatenate(boxes), np.array(frames, int), tracks)


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = sides.clip(min=0).prod(axis=1)
    first_area, second_area = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second))
    return shared / (first_area + second_area - shared)


def _count(video: MappedVideo, threshold: float) -> tuple[int, int, int]:
    """Count the false regions over all its frames, the true regions that are found, and the tracks that are."""
    truth = video.truth
    _, steps, boxes = _find_regions(video.maps >= threshold)
    # Pair each true region with each flagged region of the step that holds its frame.
    true_steps = np.searchsorted(video.borders, truth.frames, side="right") - 1
    firsts, ends = (np.searchsorted(steps, true_steps, side=side) for side in ("left", "right"))
    counts = ends - firsts
    true = np.repeat(np.arange(len(counts)), counts)
    flagged = np.arange(counts.sum()) + np.repeat(firsts - (counts.cumsum() - counts), counts)
    is_hit = _iou(truth.boxes[true], boxes[flagged]) >= _LEAST_IOU

    right_regions = len(np.unique(flagged[is_hit] * video.borders[-1] + truth.frames[true[is_hit]]))
    is_found = np.bincount(true[is_hit], minlength=len(truth.frames)) > 0
    track_shares = np.bincount(truth.tracks, is_found) / np.bincount(truth.tracks)
    false_regions = np.diff(video.borders)[steps].sum() - right_regions
    return int(false_regions), int(is_found.sum()), int((track_shares >= _LEAST_TRACK_SHARE).sum())


def _thresholds(videos: Sequence[MappedVideo]) -> np.ndarray:
    """Give the highest first. They lie densest there, where the few regions that matter appear."""
    stride = 1 + sum(video.maps.size for video in videos) // _MOST_SORTED_VALUES
    values = np.unique(np.concatenate([video.maps.ravel()[::stride] for video in videos]))[::-1]
    if len(values) <= _MOST_THRESHOLDS:
        return values
    return values[np.unique(np.geomspace(1, len(values), _MOST_THRESHOLDS).round().astype(int)) - 1]


def _area(false_rates: np.ndarray, found: np.ndarray) -> float:
    """Integrate up to one false region a frame. Regions merge as the threshold falls, so the best so far counts."""
    order = np.lexsort((found, false_rates))
    x, y = false_rates[order], np.maximum.accumulate(found[order])
    x, y = np.append(x[x < 1], 1), np.append(y[x < 1], np.interp(1, x, y))
    return float((np.diff(x) * (y[1:] + y[:-1]) / 2).sum())


def detection_criteria(videos: Sequence[MappedVideo]) -> dict[str, float | None]:
    """Lower the threshold until there is more than one false region a frame. Without a true region, both are None."""
    frames = sum(int(video.borders[-1]) for video in videos)
    regions = sum(len(video.truth.frames) for video in videos)
    tracks = sum(len(np.unique(video.truth.tracks)) for video in videos)
    if not regions:
        return dict.fromkeys(REGION_FIGURES)
    points = [np.zeros(3)]
    for threshold in _thresholds(videos):
        points.append(np.sum([_count(video, threshold) for video in videos], axis=0) / (frames, regions, tracks))
        if points[-1][0] > 1:
            break
    false_rates, found_regions, found_tracks = np.transpose(points)
    return {"rbdc": _area(false_rates, found_regions), "tbdc": _area(false_rates, found_tracks)}


def blind_criteria(videos: Sequence[MappedVideo]) -> dict[str, dict[str, float | None]]:
    """Give the criteria of maps that never see the footage, by what each does."""
    random, by_middle, by_chance = np.random.default_rng(0), [], []
    for video in videos:
        rows, columns = (abs(np.linspace(-1, 1, cells)) for cells in video.maps.shape[1:])
        by_middle.append(MappedVideo(video.truth, -np.maximum.outer(rows, columns)[None], video.borders[[0, -1]]))
        by_chance.append(video._replace(maps=random.random(video.maps.shape, np.float32)))
    return {"a box in the middle": detection_criteria(by_middle), "random cells": detection_criteria(by_chance)}


def evenly_mapped(video: str, truth: TrueRegions, maps: np.ndarray, frames: int) -> MappedVideo:
    """Take maps whose first axis divides the video evenly."""
    if maps.ndim != 3 or not maps.size or maps.dtype.kind not in "fiub" or len(maps) > frames:
        raise VadkitError(
            f"{video}: has {frames} frames, and maps of {maps.dtype} in the shape {maps.shape}. Give numbers as "
            "(frames or steps, rows, columns)."
        )
    if not np.isfinite(maps).all():
        raise VadkitError(f"{video}: its maps have values that are NaN or infinite. Check what made them.")
    return MappedVideo(truth, maps, Timeline.of(Row.SEGMENT, len(maps), frames).borders)


def region_metrics(masks: Mapping[str, ArrayLike], maps: Mapping[str, ArrayLike]) -> dict[str, float | None]:
    """Give `rbdc` and `tbdc`, the region- and track-based detection criteria, up to one false region a frame.

    Args:
        masks: Each test video's truth, (frames, height, width), which is above 0 on the anomalies.
        maps: Each test video's scores, (frames or steps, rows, columns). The first axis divides the video evenly, and
            the cells tile the picture.
    """
    videos = []
    for video, own in masks.items():
        truth = np.asarray(own) > 0
        if truth.ndim != 3 or video not in maps:
            raise VadkitError(f"{video}: needs masks of the shape (frames, height, width), and maps. Give both.")
        videos.append(evenly_mapped(video, true_regions(truth), np.asarray(maps[video]), len(truth)))
    return detection_criteria(videos)
