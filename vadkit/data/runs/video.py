"""A run folder: what was trained, on what, and how it scored. Opening one executes no code from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NotRequired, Required, TypedDict

import h5py
import msgspec
import numpy as np

from vadkit import __version__
from vadkit._io.addresses import safe_address
from vadkit._io.documents import Count, Positive, Rate, encode_json, heading, read_versioned
from vadkit._io.drafts import publish
from vadkit._io.hdf5 import new_hdf5
from vadkit._io.paths import PathLike
from vadkit.data.features.base import Features
from vadkit.data.features.recipe import Recipe, read_recipes
from vadkit.data.features.timeline import Row, Timeline
from vadkit.data.labels.truth import Truth
from vadkit.data.runs.figures import VideoFigures, read_figures, write_figures
from vadkit.data.runs.folders import REMEDY, RUN_FILE, is_table_run
from vadkit.data.runs.maps import StoredMaps, write_maps
from vadkit.data.runs.seeds import one_run
from vadkit.errors import VadkitError, some

RUN_VERSION = 2  # adds rows that are steps, with their borders


class _Threshold(TypedDict):
    threshold: float
    source: str


class _Config(TypedDict, total=False):
    model: Required[str]
    segments: Required[Positive]
    seed: Required[Count]
    settings: Required[dict[str, Any]]
    features: Required[list[str]]
    labels: Required[list[str]]
    pooled: Required[bool]
    alignment: Required[Literal["frame", "grid"]]
    split: Required[str]
    losses: list[float]
    axes: str | None
    weights_files: list[str]
    events: list[str]
    calibration: _Threshold | None


class _Truth(TypedDict):
    video: str
    label: Literal[0, 1]
    frames: Positive | None
    intervals: list[tuple[Count, Count]]
    classes: list[str]
    fps: Rate | None


class _RunFile(TypedDict):
    config: _Config
    recipe: dict[str, Any] | None
    row: NotRequired[Row]
    train_videos: list[str]
    truth: list[_Truth]
    predicted_classes: NotRequired[dict[str, str]]
    scored_classes: NotRequired[list[str]]


@dataclass(frozen=True, kw_only=True, repr=False)
class Run:
    """A trained model's folder, opened."""

    path: Path
    config: dict[str, Any]
    recipe: dict[str, Any] | None  # None where the features were someone else's
    train_videos: Sequence[str]
    truth: Sequence[Truth] = ()  # of the test videos
    scores: Mapping[str, np.ndarray] = field(default_factory=dict)  # of each test video: (rows, crops)
    row: Row  # what the model scores
    timelines: Mapping[str, Timeline] = field(default_factory=dict)  # of those rows
    metrics: dict[str, Any] = field(default_factory=dict)
    predicted_classes: Mapping[str, str] = field(default_factory=dict)  # where the model tells classes apart
    # Where the model has cells, each step's highest and the size of the grid: (steps, 4) as row, column, rows, columns.
    highest_cells: Mapping[str, np.ndarray] = field(default_factory=dict)
    maps: Mapping[str, np.ndarray] = field(default_factory=dict)  # (steps, rows, columns), of all test videos or none
    class_scores: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)  # by class and video: (rows,)

    @property
    def recipes(self) -> list[Recipe | None]:
        """One for each fused set of features."""
        return read_recipes(self.recipe, self.path / RUN_FILE) if self.recipe else [None] * len(self.config["features"])

    def check_features(self, store: Features, folders: Sequence[Path], remedy: str) -> list[str]:
        """Refuse features that were made otherwise than the run's, and give a warning where that cannot be told."""
        if len(store.recipes) != len(self.recipes):
            raise VadkitError(
                f"{some(folders)}: the run was trained on {len(self.recipes)} set of features. Give as many stores, "
                "in the same order."
            )
        warnings = []
        for folder, ours, theirs in zip(folders, self.recipes, store.recipes, strict=True):
            if ours is None or theirs is None:
                warnings.append(
                    f"{folder}: its recipe or the run's is unknown, so vadkit cannot check that they match."
                )
            elif differences := ours.differences("in the run", theirs, "in the store"):
                raise VadkitError(f"{folder}: was made with another recipe.{differences}\n{remedy}")
        return warnings

    @property
    def class_accuracy(self) -> float | None:
        """The share of abnormal test videos whose predicted class is one of theirs."""
        judged = [each for each in self.truth if each.classes and each.video in self.predicted_classes]
        return (
            float(np.mean([self.predicted_classes[each.video] in each.classes for each in judged])) if judged else None
        )

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.config['model']}>"


def write_run(run: Run, folder: Path) -> None:
    has_steps = run.row is Row.STEP
    document = {
        **heading("run", RUN_VERSION if has_steps else 1),
        "vadkit": __version__,
        "config": run.config,
        "recipe": run.recipe,
        **({"row": run.row} if has_steps else {}),
        "train_videos": run.train_videos,
        "truth": [asdict(truth) for truth in run.truth],
        "predicted_classes": run.predicted_classes,
        **({"scored_classes": list(run.class_scores)} if run.class_scores else {}),
    }
    publish(folder / RUN_FILE, encode_json(document))
    write_figures(folder, run.metrics)
    if run.maps:
        write_maps(folder, [run.maps[truth.video] for truth in run.truth])
    scores = [run.scores[truth.video] for truth in run.truth]
    with new_hdf5(folder / "scores.h5") as file:
        # Flat, because HDF5 would read the slashes of an id as groups, and `a` may stand beside `a/b`.
        file["videos"] = np.array([os.fsencode(truth.video) for truth in run.truth], h5py.string_dtype())
        file["offsets"] = np.cumsum([0, *map(len, scores)])
        file["scores"] = np.concatenate(scores) if scores else np.empty((0, 1), np.float32)
        for number, own in enumerate(run.class_scores.values()):
            file[f"class_scores/{number}"] = np.concatenate([own[truth.video] for truth in run.truth])
        if has_steps:
            ends = [run.timelines[truth.video].borders[1:] for truth in run.truth]
            file["end_frames"] = np.concatenate([np.empty(0, int), *ends])
            unknown = {truth.video: np.zeros((len(run.scores[truth.video]), 4), np.int16) for truth in run.truth}
            cells = [run.highest_cells.get(truth.video, unknown[truth.video]) for truth in run.truth]
            file["highest_cells"] = np.concatenate([np.empty((0, 4), np.int16), *cells])


def _read_rows(path: Path, name: str) -> dict[str, np.ndarray]:
    try:
        with h5py.File(path, "r") as file:
            videos, offsets, rows = (file[each][()] for each in ("videos", "offsets", name))
        return {os.fsdecode(video): rows[offsets[i] : offsets[i + 1]] for i, video in enumerate(videos)}
    except (OSError, KeyError, IndexError) as error:
        raise VadkitError(f"{path}: is missing or damaged. {REMEDY}") from error


def open_video_run(path: PathLike) -> Run:
    folder = one_run(path)
    if not (folder / RUN_FILE).is_file():
        raise VadkitError(
            f"{safe_address(path)}: is no run, having no run.json. Give a folder that vadkit-train wrote."
        )
    if is_table_run(folder):
        raise VadkitError(f"{folder}: was trained on a table, and this needs a run on video. Give one.")
    document = read_versioned(folder / RUN_FILE, _RunFile, kind="run", newest=RUN_VERSION)
    read_recipes(document["recipe"], folder / RUN_FILE)
    truth = [msgspec.convert(each, Truth) for each in document["truth"]]
    scores = _read_rows(folder / "scores.h5", "scores")
    if unscored := [each.video for each in truth if each.video not in scores]:
        raise VadkitError(f"{folder / RUN_FILE}: `truth` names {some(unscored, 3)}, with no scores. {REMEDY}")
    row = Row(document.get("row", Row.SEGMENT if document["config"]["pooled"] else Row.CLIP))
    if row is Row.STEP:
        ends = _read_rows(folder / "scores.h5", "end_frames")
        timelines = {video: Timeline.of_steps(np.append(0, each)) for video, each in ends.items()}
    else:
        timelines = {each.video: Timeline.of(row, len(scores[each.video]), each.frames) for each in truth}
    highest_cells = _read_rows(folder / "scores.h5", "highest_cells") if row is Row.STEP else {}
    return Run(
        path=folder,
        config=dict(document["config"]),
        recipe=document["recipe"],
        train_videos=document["train_videos"],
        truth=truth,
        scores=scores,
        row=row,
        timelines=timelines,
        metrics=read_figures(folder, VideoFigures),
        predicted_classes=document.get("predicted_classes", {}),
        highest_cells={video: cells for video, cells in highest_cells.items() if cells.any()},
        maps=StoredMaps(folder, [each.video for each in truth]),
        class_scores={
            name: _read_rows(folder / "scores.h5", f"class_scores/{number}")
            for number, name in enumerate(document.get("scored_classes", ()))
        },
    )
