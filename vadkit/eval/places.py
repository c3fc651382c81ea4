"""Whether scores point at the right place: highest cells and whole maps against the truth's masks."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.files import map_array, walk_files
from vadkit._io.paths import PathLike
from vadkit.data.features.ids import IdIndex
from vadkit.data.features.timeline import Timeline
from vadkit.data.labels.truth import Truth
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError, some
from vadkit.eval.masks import find_masks, read_masks
from vadkit.eval.regions import (
    REGION_FIGURES,
    MappedVideo,
    TrueRegions,
    blind_criteria,
    detection_criteria,
    evenly_mapped,
    true_regions,
)

log = logging.getLogger(__name__)

_NO_MAPS = "the run keeps no maps of its test videos, since it is older than them or they are too large"


def with_places(figures: dict[str, Any], places: Mapping[str, Any]) -> dict[str, Any]:
    """Add the figures of place to the others, and their baselines and reasons to those of the others."""
    shared = ("baselines", "strongest_baselines", "reasons")
    return {**figures, **places, **{key: {**figures.get(key, {}), **places[key]} for key in shared if key in places}}


def _touched(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Map (height, width) to whether each cell (rows, columns) holds any of the mask."""
    for axis, cells in enumerate((rows, columns)):
        mask = np.maximum.reduceat(mask, np.arange(cells) * mask.shape[axis] // cells, axis=axis)
    return mask


def _on_mask(run: Run, files: Mapping[str, list[Path]]) -> dict[str, Any]:
    hits, chances = [], []
    for video, own in files.items():
        cells = run.timelines[video].spread(run.highest_cells[video])
        for mask, (row, column, *grid) in zip(read_masks(own, len(cells)), cells, strict=True):
            if mask.any():
                touched = _touched(mask, *grid)
                hits.append(touched[row, column])
                chances.append((touched.mean(), touched[grid[0] // 2, grid[1] // 2]))
    if not hits:
        return {"on_mask": None}
    random, middle = np.mean(chances, axis=0).tolist()
    return {
        "on_mask": float(np.mean(hits)),
        "baselines": {"random_cell_on_mask": random, "middle_cell_on_mask": middle},
    }


def _true_regions(files: Mapping[str, list[Path]], video: str, timeline: Timeline) -> TrueRegions:
    """A normal video needs no masks."""
    return true_regions(read_masks(files[video], int(timeline.borders[-1])) if video in files else ())


def _without_criteria(reason: str) -> dict[str, Any]:
    return {**dict.fromkeys(REGION_FIGURES), "reasons": dict.fromkeys(REGION_FIGURES, reason)}


def _criteria(videos: Sequence[MappedVideo]) -> dict[str, Any]:
    if (figures := detection_criteria(videos))["rbdc"] is None:
        return _without_criteria("the masks show no anomaly")
    blind, strongest = blind_criteria(videos), {}
    for name in REGION_FIGURES:
        values = {scorer: own[name] or 0.0 for scorer, own in blind.items()}
        strongest[name] = {"value": max(values.values()), "scorer": max(values, key=values.__getitem__)}
    baselines = {f"strongest_{name}": each["value"] for name, each in strongest.items()}
    return {**figures, "baselines": baselines, "strongest_baselines": strongest}


def _evaluate_run(run: Run, folder: Path) -> dict[str, Any]:
    files = find_masks(folder, [each.video for each in run.truth if each.label])
    if not run.maps:
        return with_places(_on_mask(run, files), _without_criteria(_NO_MAPS))
    videos = [
        MappedVideo(_true_regions(files, video, timeline), run.maps[video], timeline.borders)
        for video, timeline in run.timelines.items()
    ]
    return with_places(_on_mask(run, files), _criteria(videos))


def evaluate_places(run: Run, masks: PathLike | None) -> dict[str, Any]:
    """Without `masks`, take a folder of that name beside the run's labels, if it fits the abnormal test videos."""
    if masks is not None:
        if not run.highest_cells:
            raise VadkitError(
                f"{run.path}: says when, but not where. For --masks, train on --backbone scene and test it."
            )
        return _evaluate_run(run, Path(masks))
    beside = (Path(file).with_name("masks") for file in run.config["labels"] if Path(file).name)
    folder = next(filter(Path.is_dir, beside), None)
    if folder is None or not run.highest_cells or not any(each.label for each in run.truth):
        return {}
    try:
        return _evaluate_run(run, folder)
    except VadkitError as error:
        log.info("The masks beside the labels are not used. %s", error)
        return {}


def evaluate_map_files(
    truth: Sequence[Truth], timelines: Mapping[str, Timeline], maps: Path, masks: Path
) -> dict[str, Any]:
    """Judge another program's maps: a .npy for each test video, as `vadkit detect --maps` writes them."""
    names = {name[:-4]: name for name in walk_files(maps, ".npy")}
    index, files = IdIndex(names), find_masks(masks, [each.video for each in truth if each.label])
    found = {video: index.find_anywhere(video) for video in timelines}
    if missing := [video for video, own in found.items() if len(own) != 1]:
        raise VadkitError(f"{maps}: has no maps of {some(missing, 5)}. Save a .npy for each test video.")
    videos = []
    for video, timeline in timelines.items():
        path, regions = maps / names[found[video][0]], _true_regions(files, video, timeline)
        videos.append(evenly_mapped(str(path), regions, map_array(path), int(timeline.borders[-1])))
    return _criteria(videos)
