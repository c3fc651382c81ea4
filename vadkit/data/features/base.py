"""What stores, releases and other people's folders have in common."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vadkit.data.features.arrays import Bag, name_of
from vadkit.data.features.ids import IdIndex
from vadkit.data.features.meta import Meta
from vadkit.data.features.recipe import Recipe, read_recipes
from vadkit.data.features.steps import TRACK, Steps, look_record
from vadkit.data.features.timeline import Row, Timeline
from vadkit.errors import VadkitError

LABELS_FILE = "labels.csv"


class Outline(NamedTuple):
    """What can be told of a video without its values. `frames` and `fps` are None where nothing recorded them."""

    shape: tuple[int, ...]
    dtype: np.dtype
    frames: int | None
    fps: float | None


class Features(Mapping[str, np.ndarray]):
    """A read-only mapping from video id to a (clips, crops, dim) array, memory-mapped where it is one file.

    `recipe` says how the features were made, and is None where that is unknown.
    """

    kind = "features"
    holds = "features"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe: dict[str, Any] | None = None
        self.row = Row.CLIP  # what a row is, as far as is known
        self.dataset: str | None = None  # the public data set that its own labels came from
        self.convention: str | None = None
        self.label_files: list[Path] = []  # the labels that it came with
        self.weights_files: list[str] = []  # where its backbone's weights were, if not the publisher's
        self.is_partial = False  # whether some of those may lack their features on purpose
        self._entries: dict[str, Any] = {}

    def bag(self, video: str) -> Bag:
        """Give a video's features without reading them, even where they lie in several files."""
        return self._open(self._id(video))

    def meta(self, video: str) -> Meta:
        """Return what extraction recorded of a video; nothing for someone else's arrays."""
        return self._meta(self._id(video))

    def outline(self, video: str) -> Outline:
        bag, meta = self.bag(video), self.meta(video)
        return Outline(bag.shape, np.dtype(bag.dtype), meta.get("frames"), meta.get("fps"))

    def timeline(self, video: str, frames: int | None = None) -> Timeline:
        """`frames` is the video's length by its labels, which serves where extraction recorded none."""
        return Timeline.recorded(self.meta(video), self.row, len(self.bag(video)), frames)

    @property
    def step_arrays(self) -> tuple[str, ...]:
        """The arrays that each video has beside its clips: none, its cells, or its cells, tracks and looks."""
        recipe, *others = self.recipes
        return recipe.step_arrays if recipe and not others else ()

    @property
    def has_cells(self) -> bool:
        """Whether each video also has a grid of cells for each step, as `--backbone scene` and `motion` write."""
        return "cells" in self.step_arrays

    @property
    def has_looks(self) -> bool:
        """Whether each video also has tracks of the things in it, and an image-text network's looks at them."""
        return "looks" in self.step_arrays

    def cells(self, video: str) -> np.ndarray:
        """Memory-map a video's cells: float16 (steps, rows, columns, dim)."""
        steps, dim = len(self.step_timeline(video)), self._steps_recipe.cell_dim
        cells = self._open_step_array(self._id(video), "cells")
        if cells.ndim != 4 or not cells.size or cells.dtype.kind != "f" or cells.shape[::3] != (steps, dim):
            raise VadkitError(
                f"{name_of(cells, video)}: holds {cells.dtype} of shape {cells.shape}, but the cells of {video} have "
                f"the shape ({steps}, rows, columns, {dim}). Delete it and extract the video again."
            )
        return cells

    def steps(self, video: str) -> Steps:
        """Memory-map a video's `cells`, `tracks` and `looks`. The last two are empty unless `has_looks`."""
        cells = self.cells(video)
        if not self.has_looks:
            return Steps(cells)
        return Steps(cells, self._records(video, "tracks", len(cells)), self._records(video, "looks", len(cells)))

    def arrays_of_steps(self, video: str) -> dict[str, np.ndarray]:
        """Give each of `step_arrays` by its name."""
        steps = self.steps(video) if self.has_cells else None
        return {name: getattr(steps, name) for name in self.step_arrays}

    @property
    def _steps_recipe(self) -> Recipe:
        recipe = self.recipes[0]
        assert recipe
        return recipe

    def _record_type(self, name: str) -> np.dtype:
        return TRACK if name == "tracks" else look_record(self._steps_recipe.look_dim)

    def _records(self, video: str, name: str, steps: int) -> np.ndarray:
        records = self._open_step_array(self._id(video), name)
        is_whole = records.ndim == 1 and records.dtype == self._record_type(name)
        if not is_whole or (len(records) and not 0 <= records[0]["step"] <= records[-1]["step"] < steps):
            raise VadkitError(
                f"{name_of(records, video)}: does not hold the {name} of the {steps} steps of {video}. Delete it and "
                "extract the video again."
            )
        return records

    def step_timeline(self, video: str) -> Timeline:
        """Give the frames and seconds of each step of a video's cells."""
        if not self.has_cells:
            raise VadkitError(
                f"{self.path}: has no cells. Only the features of --backbone scene or motion have them, and lose "
                "them when pooled or fused. Extract the videos with one of those."
            )
        meta = self.meta(video)
        starts, seconds = meta.get("step_start_frames", []), meta.get("step_start_seconds", [])
        is_in_order = starts[:1] == [0] and (np.diff([*starts, meta.get("frames", 0)]) > 0).all()
        if not is_in_order or len(seconds) != len(starts):
            raise VadkitError(f"{self.path}: the record of the steps of {video} is damaged. Extract it again.")
        return Timeline.recorded(meta, Row.STEP, len(starts))

    @property
    def pooled(self) -> bool:
        """What the files of a store or a release call rows that are segments."""
        return self.row is Row.SEGMENT

    @cached_property
    def recipes(self) -> list[Recipe | None]:
        return read_recipes(self.recipe, self.path)

    def files(self, video: str) -> list[Path]:
        raise NotImplementedError

    def _open(self, video: str) -> Bag:
        raise NotImplementedError

    def _open_step_array(self, video: str, name: str) -> np.ndarray:
        raise NotImplementedError

    def _meta(self, video: str) -> Meta:
        return {}

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self._entries)

    def _id(self, name: str) -> str:
        """Other people's features also answer to a name that only one video has, as their lists give it."""
        if name in self._entries:
            return name
        if self.recipe is None and isinstance(name, str) and len(found := self.index.find(name)) == 1:
            return found[0]
        raise KeyError(name)

    def __getitem__(self, video: str) -> np.ndarray:
        bag = self.bag(video)
        return bag if isinstance(bag, np.ndarray) else bag[:]

    def __contains__(self, video: Any) -> bool:
        try:
            return bool(self._id(video))
        except KeyError:
            return False

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.path}: {len(self)} videos>"
