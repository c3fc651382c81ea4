"""Reading a feature store."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Required, TypedDict

import numpy as np

from vadkit._io.documents import heading, read_json, read_versioned
from vadkit._io.files import map_array, walk_files
from vadkit.data.features.arrays import Bag, as_bag
from vadkit.data.features.base import LABELS_FILE, Features
from vadkit.data.features.meta import Meta
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.timeline import Row

STORE_VERSION = 3
STORE_FILE = "store.json"


class Imported(TypedDict, total=False):
    dataset: str | None
    convention: str | None


class StoreFile(TypedDict, total=False):
    recipe: Required[dict[str, Any] | None]
    pooled: bool
    weights_file: str
    imported: Imported


def read_store_file(folder: Path) -> StoreFile:
    document = read_versioned(folder / STORE_FILE, StoreFile, kind="store", newest=STORE_VERSION)
    read_recipes(document["recipe"], folder / STORE_FILE)
    return document


def store_heading(step_arrays: Collection[str]) -> dict[str, Any]:
    """Give the oldest version that can say it. An older reader would take the arrays of the steps for videos."""
    if "looks" in step_arrays:
        return heading("store", 3)
    return heading("store", 2 if step_arrays else 1)


def read_meta(folder: Path, video: str) -> Meta:
    return read_json(meta_path(folder, video), Meta, remedy="Extract or import the video again to restore it.")


def array_path(folder: Path, video: str) -> Path:
    return folder / f"{video}.npy"


def step_array_path(folder: Path, video: str, name: str) -> Path:
    return folder / f"{video}.{name}.npy"


def meta_path(folder: Path, video: str) -> Path:
    return folder / f"{video}.meta.json"


def step_array_of(video: str, step_arrays: Collection[str]) -> str | None:
    """Tell which array of another video's steps this id's file would be taken for."""
    return next((name for name in step_arrays if video.lower().endswith(f".{name}")), None)


def open_array(path: Path) -> Bag:
    """Memory-map one video's features as (clips, crops, dim)."""
    return as_bag(map_array(path), str(path))


class FeatureStore(Features):
    kind = "store"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        document = read_store_file(path)
        self.recipe, self.row = document["recipe"], Row.SEGMENT if document.get("pooled") else Row.CLIP
        self.weights_files = [document["weights_file"]] if document.get("weights_file") else []
        if "imported" in document and (path / LABELS_FILE).exists():
            self.label_files = [path / LABELS_FILE]
            self.dataset, self.convention = document["imported"].get("dataset"), document["imported"].get("convention")
        names = sorted(walk_files(path, ".npy"), key=lambda name: name.split("/"))
        ids = (name[: -len(".npy")] for name in names)
        self._entries = dict.fromkeys(video for video in ids if not step_array_of(video, self.step_arrays))

    def files(self, video: str) -> list[Path]:
        return [array_path(self.path, video), *(step_array_path(self.path, video, name) for name in self.step_arrays)]

    def _open(self, video: str) -> Bag:
        return open_array(array_path(self.path, video))

    def _open_step_array(self, video: str, name: str) -> np.ndarray:
        return map_array(step_array_path(self.path, video, name))

    def _meta(self, video: str) -> Meta:
        return read_meta(self.path, video)
