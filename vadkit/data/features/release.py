"""Reading a release in place. It is untrusted: arrays are mapped where the manifest says, and no HDF5 is parsed."""

import json
import logging
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
import numpy as np

from vadkit._io.documents import Count, Positive, Rate, checked, read_versioned
from vadkit._io.files import MAX_CLIP_VALUES, MAX_TEXT_BYTES, check_inside
from vadkit.data.features.arrays import Bag
from vadkit.data.features.base import LABELS_FILE, Features, Outline
from vadkit.data.features.meta import Meta
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.timeline import Row
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

RELEASE_VERSION = 1
MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
SUMS_FILE = "SHA256SUMS"

ShardName = Annotated[str, msgspec.Meta(pattern=r"^shard-[0-9]{5,9}\.h5\Z")]


class Checksummed(TypedDict):
    sha256: str


class Shard(Checksummed):
    bytes: Positive
    inputs: NotRequired[str]  # a hash of what was packed into it


class Cells(Checksummed):
    shape: tuple[Positive, Positive, Positive, Positive]
    dtype: Literal["<f2"]
    offset: Positive


class Records(Checksummed):
    """Tracks or looks, whose type follows from the recipe."""

    shape: tuple[Count]
    offset: Positive


class ManifestEntry(Checksummed):
    shard: ShardName
    shape: tuple[Positive, Positive, Positive]
    dtype: Annotated[str, msgspec.Meta(pattern=r"^(<f[248]|<[iu][248]|\|[iu]1)\Z")]
    offset: Positive
    meta_offset: Positive
    meta_bytes: Annotated[int, msgspec.Meta(gt=0, le=MAX_TEXT_BYTES)]
    cells: NotRequired[Cells]
    tracks: NotRequired[Records]
    looks: NotRequired[Records]
    # Copies from its description, so that scores can be evaluated without the shard.
    frames: NotRequired[Positive | None]
    fps: NotRequired[Rate | None]


class Manifest(TypedDict):
    recipe: dict[str, Any] | None
    pooled: bool
    dataset: NotRequired[str | None]
    convention: NotRequired[str | None]
    files: dict[Literal["labels.csv", "README.md"], Checksummed]
    shards: dict[ShardName, Shard]
    videos: dict[str, ManifestEntry]


def is_release(folder: Path) -> bool:
    if any(folder.glob("*shard-*.h5*")):
        return True
    return (folder / MANIFEST_FILE).exists() and not any(folder.rglob("*.npy"))


def is_safe_id(video: Any) -> bool:
    """Tell whether an id, used as a path, stays below its folder."""
    return isinstance(video, str) and "\0" not in video and not {"", ".", ".."} & set(re.split(r"[/\\]", video))


def _fault(video: str, entry: ManifestEntry, shards: dict[str, Shard]) -> str | None:
    if not is_safe_id(video):
        return f"the id {video[:80]!r} leads out of the folder"
    if entry["shard"] not in shards:
        return f"`shards` lacks {entry['shard']}"
    arrays: list[ManifestEntry | Cells] = [entry, entry["cells"]] if "cells" in entry else [entry]
    for array in arrays:
        shape = array["shape"]
        ends = array["offset"] + math.prod(shape) * int(array["dtype"][2]), entry["meta_offset"] + entry["meta_bytes"]
        if max(ends) > shards[entry["shard"]]["bytes"] or math.prod(shape[1:]) > MAX_CLIP_VALUES:
            return f"{video} claims the shape {shape}, more than its shard holds"
    return None


def read_manifest(folder: Path) -> Manifest:
    path = check_inside(folder / MANIFEST_FILE, folder)
    if not path.is_file():
        raise VadkitError(f"{path}: is missing. Download it or, if packing was interrupted, run that again.")
    manifest = read_versioned(path, Manifest, kind="release", newest=RELEASE_VERSION)
    read_recipes(manifest["recipe"], path)
    for video, entry in manifest["videos"].items():
        if fault := _fault(video, entry, manifest["shards"]):
            raise VadkitError(f"{path}: is damaged ({fault}). Download it again.")
    return manifest


class Release(Features):
    kind = "release"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.manifest = read_manifest(path)
        self.recipe, self.row = self.manifest["recipe"], Row.SEGMENT if self.manifest["pooled"] else Row.CLIP
        self.dataset, self.convention = self.manifest.get("dataset"), self.manifest.get("convention")
        if LABELS_FILE in self.manifest["files"]:
            self.label_files = [self.file(LABELS_FILE)]
        self.absent_shards = {name for name in self.manifest["shards"] if self._is_absent(name)}
        videos = self.manifest["videos"]
        self._entries = {video: entry for video, entry in videos.items() if entry["shard"] not in self.absent_shards}
        self.is_partial = bool(self.absent_shards)
        if self.is_partial:
            absent = some(sorted(self.absent_shards), 3)
            log.warning("%s: has %d of its %d videos, lacking %s.", path, len(self), len(videos), absent)

    def _is_absent(self, name: str) -> bool:
        return not (self.path / name).exists()

    def file(self, name: str) -> Path:
        """Give the path of one of its files, unless that is a link to something else."""
        return check_inside(self.path / name, self.path)

    def files(self, video: str) -> list[Path]:
        return [self.file(self._entries[video]["shard"])]

    def outline(self, video: str) -> Outline:
        entry = self._entries[self._id(video)]
        if "frames" not in entry:
            return super().outline(video)
        return Outline(tuple(entry["shape"]), np.dtype(entry["dtype"]), entry["frames"], entry.get("fps"))

    def checked_shard(self, name: str) -> Path:
        shard, expected = self.file(name), self.manifest["shards"][name]["bytes"]
        if (size := shard.stat().st_size) != expected:
            fault = "cut short" if size < expected else "altered"
            raise VadkitError(f"{shard}: is {fault}, having {size:,} bytes instead of {expected:,}. Download it again.")
        return shard

    def _open(self, video: str) -> Bag:
        return self._map(video, self._entries[video], self._entries[video]["dtype"])

    def _open_step_array(self, video: str, name: str) -> np.ndarray:
        array = self._entries[video].get(name)
        if array is None:
            raise VadkitError(f"{self.path / MANIFEST_FILE}: lists no {name} for {video}. Pack its store again.")
        return self._map(video, array, array["dtype"] if name == "cells" else self._record_type(name))

    def _map(self, video: str, array: ManifestEntry | Cells | Records, dtype: str | np.dtype) -> np.ndarray:
        shard, shape = self.checked_shard(self._entries[video]["shard"]), tuple(array["shape"])
        if array["offset"] + math.prod(shape) * np.dtype(dtype).itemsize > shard.stat().st_size:
            raise VadkitError(f"{self.path / MANIFEST_FILE}: claims more of {video} than there is. Download it again.")
        return np.memmap(shard, dtype, "r", array["offset"], shape) if shape[0] else np.empty(0, dtype)

    def _meta(self, video: str) -> Meta:
        entry = self._entries[video]
        shard = self.checked_shard(entry["shard"])
        try:
            meta = json.loads(np.fromfile(shard, np.uint8, entry["meta_bytes"], offset=entry["meta_offset"]).tobytes())
        except (ValueError, TypeError, RecursionError) as error:
            raise VadkitError(f"{shard}: the description of {video} is damaged. Download it again.") from error
        return checked(meta, Meta, f"{shard}: the description of {video}", "Download it again.")
