"""Reading a feature store, or a plain folder of someone else's arrays."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vadkit.data.arrays import as_bag
from vadkit.data.documents import read_json, read_versioned
from vadkit.data.ids import without_extension
from vadkit.errors import VadkitError

STORE_VERSION = 1
STORE_FILE = "store.json"
CLIP_FRAMES = 16


def read_recipe(folder: Path) -> dict[str, Any] | None:
    """Return a store's recipe, or None where the folder is no store."""
    if not (folder / STORE_FILE).exists():
        return None
    return read_versioned(folder / STORE_FILE, kind="store", newest=STORE_VERSION, keys={"recipe"})["recipe"]


def array_path(folder: Path, video: str) -> Path:
    return folder / f"{video}.npy"


def meta_path(folder: Path, video: str) -> Path:
    return folder / f"{video}.meta.json"


def open_array(path: Path) -> np.ndarray:
    """Memory-map one video's features as (clips, crops, dim)."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise VadkitError(
            f"{path}: is cut short or is no array of numbers ({error}). Extract or download it again."
        ) from error
    return as_bag(array, str(path))


class FeatureStore(Mapping[str, np.ndarray]):
    """A read-only mapping from video id to a memory-mapped (clips, crops, dim) array.

    `recipe` says how the features were made, and is None for a plain folder of arrays.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe = read_recipe(path)
        self._files: dict[str, Path] = {}
        for file in sorted(_array_files(path)):
            name = file.relative_to(path).as_posix().removesuffix(".npy")
            video = name if self.recipe else without_extension(name)
            if self._files.setdefault(video, file) != file:
                raise VadkitError(f"{self._files[video]} and {file} are both {video!r}. Remove or rename one.")

    def __getitem__(self, video: str) -> np.ndarray:
        return open_array(self._files[video])

    def __contains__(self, video: object) -> bool:
        return video in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __repr__(self) -> str:
        return f"<FeatureStore {self.path}: {len(self)} videos>"

    def meta(self, video: str) -> dict[str, Any]:
        """Return what extraction recorded of a video; nothing for someone else's arrays."""
        if video not in self:
            raise KeyError(video)
        if self.recipe is None:
            return {}
        return read_json(meta_path(self.path, video), remedy="Run vadkit-extract again to restore it.")


def _array_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        yield from (Path(folder, name) for name in names if name.endswith(".npy") and name[0] != ".")


def open_features(path: str | os.PathLike[str]) -> FeatureStore:
    """Open a store, or any folder of `.npy` arrays, without reading the arrays."""
    folder = Path(path)
    if not folder.is_dir():
        raise VadkitError(f"{folder}: is not a folder. Give the folder that vadkit-extract wrote.")
    store = FeatureStore(folder)
    if store.recipe is None and not store:
        raise VadkitError(f"{folder}: holds no .npy features. Run vadkit-extract first.")
    return store
