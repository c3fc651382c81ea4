"""The maps of a run's test videos. They are larger than all else in it, so each is read only when it is asked for."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from vadkit._io.drafts import publish
from vadkit.data.runs.folders import REMEDY
from vadkit.errors import VadkitError

MAPS_VERSION = 1
MAPS_FILE = "maps.npz"
MOST_MAP_VALUES = 50_000_000  # 100 MB before compression


def as_stored(cells: np.ndarray) -> np.ndarray:
    limit = np.finfo(np.float16).max
    return cells.clip(-limit, limit).astype(np.float16)


def write_maps(folder: Path, maps: Sequence[np.ndarray]) -> None:
    """Each is (steps, rows, columns), and is named by its video's place among the test videos."""
    arrays: dict = {str(number): own for number, own in enumerate(maps)}
    np.savez_compressed(content := io.BytesIO(), format_version=MAPS_VERSION, **arrays)
    publish(folder / MAPS_FILE, content.getbuffer())


class StoredMaps(Mapping[str, np.ndarray]):
    """It is empty where the run keeps none."""

    def __init__(self, folder: Path, videos: Sequence[str]) -> None:
        self._path = folder / MAPS_FILE
        self._numbers = {video: number for number, video in enumerate(videos)} if self._path.exists() else {}

    def __getitem__(self, video: str) -> np.ndarray:
        number = self._numbers[video]
        try:
            with np.load(self._path, allow_pickle=False) as file:
                version, maps = file["format_version"], file[str(number)]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise VadkitError(f"{self._path}: is damaged. {REMEDY}") from error
        if version > MAPS_VERSION:
            raise VadkitError(f"{self._path}: has a later format version. Upgrade vadkit.")
        return maps

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)
