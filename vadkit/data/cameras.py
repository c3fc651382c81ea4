"""Whose footage a video is, however its folders are arranged, and which parts of the picture that camera ignores."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from vadkit.data.clock_time import without_times
from vadkit.data.features.ids import without_extension
from vadkit.data.labels.folders import LABEL_FOLDERS
from vadkit.data.labels.values import SPLIT_WORDS
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

Size = tuple[int, int]  # width and height, in pixels of the upright picture
Region = tuple[float, float, float, float]  # x, y, width and height, in pixels from the top left
RegionSpelling = str | Sequence[float]  # as a user gives it


class Edges(NamedTuple):
    """A rectangle in shares of the picture, which holds for every stream of a camera, whatever its size."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, region: Sequence[float], size: Size) -> Self:
        x, y, width, height = region
        return cls(x / size[0], y / size[1], (x + width) / size[0], (y + height) / size[1])

    def cells(self, grid: Sequence[int]) -> tuple[slice, slice]:
        """Give the rows and the columns of the cells that it touches."""
        rows, columns = grid
        # Rounded, so that an edge on a cell's border does not touch the next cell.
        left, top, right, bottom = (round(edge * side, 6) for edge, side in zip(self, (columns, rows) * 2, strict=True))
        return slice(math.floor(top), math.ceil(bottom)), slice(math.floor(left), math.ceil(right))


class Camera(NamedTuple):
    """Whose footage this is.

    Attributes:
        name: It is empty where nothing names the camera.
        ignored: The parts of the picture that must not influence any score.
    """

    name: str = ""
    ignored: tuple[Edges, ...] = ()

    def ignoring(self, regions: Iterable[Region], size: Size) -> Self:
        """Give the same camera with more regions ignored, which are in the pixels of a picture of `size`."""
        added = []
        for region in regions:
            if not all(size):
                raise VadkitError("--ignore is in pixels, but the picture's size is unknown. Extract the videos again.")
            if region[0] >= size[0] or region[1] >= size[1]:
                log.warning("--ignore %g,%g,%g,%g lies outside a picture of %d × %d.", *region, *size)
            added.append(Edges.of(region, size))
        return self._replace(ignored=(*self.ignored, *added))


def ignored_cells(ignored: Collection[Edges], grid: Sequence[int]) -> np.ndarray | None:
    """Mark the cells (rows, columns) that any rectangle touches, or give None where none does."""
    is_ignored = np.zeros(grid, bool)
    for edges in ignored:
        is_ignored[edges.cells(grid)] = True
    if is_ignored.all():
        raise VadkitError("--ignore covers the whole picture. Leave some of it.")
    return is_ignored if is_ignored.any() else None


def camera_of(video: str, group: str | None = None, label_folder: str | None = None) -> str:
    """Name a video's camera: the labels' group, or else what its id says besides its label, its split and its time.

    A file's own name counts only if it holds a time, since recorders write the camera beside that.
    """
    if group:
        return group
    *folders, name = video.split("/")
    says_nothing = LABEL_FOLDERS | SPLIT_WORDS
    folders = [folder for folder in folders if folder != label_folder and folder.casefold() not in says_nothing]
    parts = without_times("/".join([*folders, name])).split("/")
    return "/".join(parts[:-1] if parts[-1] == name else parts)


def camera_among(known: Collection[str], video: str, source: str | None) -> str:
    """Name new footage's camera as a run does. The folders above the input count if they name one of the run's."""
    name = camera_of(video)
    if name in known and name:
        return name
    whole = "/" + camera_of(without_extension(source)) if source else f"/{name}"
    return max((each for each in known if each and whole.endswith(f"/{each}")), key=len, default=name)


def read_regions(regions: Iterable[RegionSpelling]) -> list[Region]:
    """Take each as four numbers, or as the text X,Y,WIDTH,HEIGHT."""
    return [_read_region(region) for region in ([regions] if isinstance(regions, str) else regions)]


def _read_region(region: RegionSpelling) -> Region:
    try:
        x, y, width, height = map(float, region.replace(",", " ").split() if isinstance(region, str) else region)
    except (TypeError, ValueError):
        x = y = width = height = -1
    if not (min(x, y) >= 0 and min(width, height) > 0 and math.isfinite(x + y + width + height)):
        raise VadkitError(
            f"--ignore cannot be {region!r}. Give X,Y,WIDTH,HEIGHT in pixels from the top left, such as 0,0,400,40."
        )
    return x, y, width, height


class IgnoredRegions(NamedTuple):
    """What `train --ignore [CAMERA:]X,Y,WIDTH,HEIGHT` asks for."""

    entries: tuple[tuple[str | None, Region], ...] = ()  # a region without a name is every camera's

    @classmethod
    def read(cls, spellings: Iterable[RegionSpelling]) -> Self:
        entries: list[tuple[str | None, Region]] = []
        for spelling in [spellings] if isinstance(spellings, str) else spellings:
            if isinstance(spelling, str) and ":" in spelling:
                camera, _, region = spelling.rpartition(":")
                entries.append((camera.strip(), _read_region(region)))
            else:
                entries.append((None, _read_region(spelling)))
        return cls(tuple(entries))

    def spellings(self) -> list[str]:
        """Give what `read` takes."""
        return [
            ("" if camera is None else f"{camera}:") + ",".join(f"{side:g}" for side in region)
            for camera, region in self.entries
        ]

    def check_names(self, cameras: Collection[str]) -> None:
        if unknown := [name for name, _ in self.entries if name is not None and name not in cameras]:
            names = some(sorted(filter(None, cameras))) or "none with a name"
            raise VadkitError(f"--ignore names the camera {some(unknown)}, but the videos' cameras are: {names}.")

    def of(self, camera: str) -> list[Region]:
        return [region for name, region in self.entries if name in (None, camera)]
