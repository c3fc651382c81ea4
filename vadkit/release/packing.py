"""Writing a release: shard by shard, so that an interrupted job loses at most one."""

import hashlib
import json
import logging
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from vadkit import __version__
from vadkit._io.documents import encode_json, heading, read_json
from vadkit._io.drafts import SUFFIX, Draft, publish
from vadkit._io.files import file_sha256, stamp
from vadkit._io.folders import locked, staged
from vadkit._io.hdf5 import fill_hdf5
from vadkit._io.paths import PathLike
from vadkit._runtime.progress import progress_bar
from vadkit.data.features.arrays import Bag, read_blocks, read_step_array
from vadkit.data.features.base import LABELS_FILE, Features
from vadkit.data.features.pooling import MAX_SEGMENTS, pool
from vadkit.data.features.release import (
    CARD_FILE,
    MANIFEST_FILE,
    RELEASE_VERSION,
    SUMS_FILE,
    ManifestEntry,
    Shard,
    is_safe_id,
    read_manifest,
)
from vadkit.data.features.timeline import Row
from vadkit.data.labels.csv_file import encode_label_csv
from vadkit.errors import VadkitError, check_choice
from vadkit.release.describing import data_card, info, licence_id, with_licence
from vadkit.release.sources import LabelledFeatures, open_source
from vadkit.release.verifying import checksum_list

log = logging.getLogger(__name__)

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12}
# Room for HDF5's own structures: for each video, and for a file.
_VIDEO_OVERHEAD, _FILE_OVERHEAD = 2048, 8192
_OWN_FILE = re.compile(rf"shard-\d+\.h5|\..*|{LABELS_FILE}|{CARD_FILE}|{SUMS_FILE}|{MANIFEST_FILE}")


class _ShardRecord(Shard):
    videos: dict[str, ManifestEntry]


class _Options(NamedTuple):
    dtype: str | None
    segments: int | None

    def stored(self, bag: Bag) -> tuple[tuple[int, ...], np.dtype]:
        dtype = self.dtype or (np.float32 if self.segments else bag.dtype)
        return (self.segments or len(bag), *bag.shape[1:]), np.dtype(dtype).newbyteorder("<")

    def keeps_cells(self, store: Features) -> bool:
        return store.has_cells and not self.segments

    def step_arrays(self, store: Features, video: str) -> dict[str, np.ndarray]:
        return store.arrays_of_steps(video) if self.keeps_cells(store) else {}

    def recipe(self, store: Features) -> dict[str, Any] | None:
        recipe = store.recipes[0]
        return recipe.without_cells().to_json() if recipe and store.has_cells and self.segments else store.recipe


def pack(
    store: PathLike,
    *,
    out: PathLike,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    normal: str | Sequence[str] | None = None,
    axes: str | None = None,
    pooled: bool = False,
    dtype: str | None = None,
    segments: int | None = None,
    shard_size: int | str = "2GB",
    license: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Pack features into a few checksummed files, as `vadkit release pack` does. A rerun resumes.

    Args:
        store: A store, or a folder of someone else's arrays.
        out: The folder to write. Packing into it again keeps its card, and its labels unless others are given.
        labels: CSV files, or a public data set's own files.
        dataset: The public data set that the labels belong to, such as `ucf-crime`.
        convention: How that data set counts frames: `1-inclusive`, `0-inclusive` or `0-exclusive`.
        normal: Instead of `labels`, the folders that hold the normal videos.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
        pooled: Whether the arrays' rows are equal divisions of each video instead of clips.
        dtype: `float16` or `float32`. By default the store's is kept.
        segments: Pools each video to so many equal parts.
        shard_size: The most bytes in a file, such as `500MB`.
        license: The licence for the card's header, by its id on the Hugging Face Hub, such as `cc-by-4.0`.
        progress: Whether to show a progress bar.

    Returns:
        The release's `info`.
    """
    check_choice("--dtype", dtype, (None, "float16", "float32"))
    if segments is not None and not 1 <= segments <= MAX_SEGMENTS:
        raise VadkitError(f"--segments cannot be {segments}. Give a whole number from 1 to {MAX_SEGMENTS:,}.")
    licence = None if license is None else licence_id(license)
    folder, options, limit = Path(out), _Options(dtype, segments), _parse_size(shard_size)
    source = open_source(
        store, folder, labels, dataset=dataset, convention=convention, normal=normal, axes=axes, pooled=pooled
    )
    plan = {f"shard-{number:05}.h5": videos for number, videos in enumerate(_plan(source, options, limit))}
    inputs = {name: _inputs(source.store, videos, options) for name, videos in plan.items()}
    with locked(folder):
        _check_folder(folder, inputs)
        if (folder / MANIFEST_FILE).exists():
            _keep_finished_shards(folder)
        shards: dict[str, Any] = {}
        entries: dict[str, Any] = {}
        with progress_bar("Packing", total=len(source.store), unit="videos", show=progress) as bar:
            for name, videos in plan.items():
                record = _finished(folder / name, inputs[name])
                record = record or _write_shard(folder / name, source, videos, options, inputs[name])
                entries |= record.pop("videos")
                shards[name] = record
                bar.update(len(videos))
        with staged(folder, MANIFEST_FILE) as stage:
            _write_documents(folder, stage, source, options, shards, entries, licence, relabel=bool(labels or dataset))
        for stale in [*folder.glob(".shard-*"), *(path for path in folder.glob("shard-*.h5") if path.name not in plan)]:
            stale.unlink()
    return info(folder)


def _parse_size(size: int | str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt]?)i?b?", str(size).strip().lower())
    if not match or (count := int(float(match[1]) * _UNITS[match[2]])) < 10_000:
        raise VadkitError(f"--shard-size cannot be {size!r}. Give 10kB or more, such as 500MB or 2GB.")
    return count


def _public_meta(source: LabelledFeatures, video: str, options: _Options) -> bytes:
    """Leave out what concerns only this machine's copy, such as the source's path."""
    left_out = ["sha256", "imported", *(f"{name}_sha256" for name in source.store.step_arrays)]
    if not options.keeps_cells(source.store):
        left_out += ["step_start_frames", "step_start_seconds", "looks_reused"]
    meta: dict[str, Any] = {key: value for key, value in source.store.meta(video).items() if key not in left_out}
    if isinstance(meta.get("source"), dict):
        meta["source"] = {key: value for key, value in meta["source"].items() if key in ("bytes", "fingerprint")}
    if options.segments and source.store.timeline(video).row is Row.CLIP:
        meta["clips_pooled"] = len(source.store.bag(video))
    return json.dumps(meta).encode()


def _plan(source: LabelledFeatures, options: _Options, limit: int) -> Iterator[list[str]]:
    videos: list[str] = []
    used = _FILE_OVERHEAD
    for video in source.store:
        if not is_safe_id(video):
            raise VadkitError(f"{source.store.path}: {video!r} cannot be an id in a release. Rename it.")
        shape, dtype = options.stored(source.store.bag(video))
        size = math.prod(shape) * dtype.itemsize + len(_public_meta(source, video, options)) + _VIDEO_OVERHEAD
        size += sum(array.nbytes + _VIDEO_OVERHEAD for array in options.step_arrays(source.store, video).values())
        if videos and used + size > limit:
            yield videos
            videos, used = [], _FILE_OVERHEAD
        if used + size > limit:
            log.warning("%s: is larger than --shard-size, and gets a shard to itself.", video)
        videos.append(video)
        used += size
    yield videos


def _inputs(store: Features, videos: list[str], options: _Options) -> str:
    files = None if options.keeps_cells(store) or not store.has_cells else 1  # dropped cells may even be missing
    marks = [(video, store.bag(video).shape, stamp(store.files(video)[:files])) for video in videos]
    return hashlib.sha256(repr((options, marks)).encode()).hexdigest()[:16]


def _check_folder(folder: Path, inputs: dict[str, str]) -> None:
    if (folder / MANIFEST_FILE).exists():
        if {name: shard.get("inputs") for name, shard in read_manifest(folder)["shards"].items()} != inputs:
            raise VadkitError(f"{folder}: holds another release, and vadkit overwrites none. Choose another --out.")
    else:
        names = [path.name for path in folder.iterdir()]
        was_interrupted = any(name.startswith((".shard-", ".packing")) for name in names)
        if not all(_OWN_FILE.fullmatch(name) and (was_interrupted or name[0] == ".") for name in names):
            raise VadkitError(f"{folder}: holds other files. Choose a new or empty folder as --out.")


def _record_path(shard: Path) -> Path:
    return shard.with_name(f".{shard.stem}.json")


def _keep_finished_shards(folder: Path) -> None:
    manifest = read_manifest(folder)
    for name, shard in manifest["shards"].items():
        videos = {video: entry for video, entry in manifest["videos"].items() if entry["shard"] == name}
        publish(_record_path(folder / name), encode_json({**shard, "videos": videos}))


def _finished(shard: Path, inputs: str) -> dict[str, Any] | None:
    if not (shard.exists() and _record_path(shard).exists()):
        return None
    record = read_json(_record_path(shard), _ShardRecord, remedy="Delete it, and pack again.")
    return dict(record) if (record.get("inputs"), record["bytes"]) == (inputs, shard.stat().st_size) else None


def _write_shard(
    shard: Path, source: LabelledFeatures, videos: list[str], options: _Options, inputs: str
) -> dict[str, Any]:
    shard.unlink(missing_ok=True)
    with Draft.claim(shard.with_name(f".{shard.name}{SUFFIX}")) as draft:
        # HDF5 only lays the file out, so that the values can be checksummed as they are written.
        entries = fill_hdf5(draft, lambda file: _lay_out(file, source, videos, options))
        for video, entry in entries.items():
            bag, name = source.store.bag(video), str(source.store.files(video)[0])
            bag = pool(bag, options.segments, name) if options.segments else bag
            entry["shard"] = shard.name
            _fill(draft, entry, read_blocks(bag, name, entry["dtype"]))
            for part, array in options.step_arrays(source.store, video).items():
                _fill(draft, entry[part], read_step_array(array, part, video))
        size, checksum = draft.path.stat().st_size, file_sha256(draft.path)
        record = {"bytes": size, "sha256": checksum, "inputs": inputs, "videos": entries}
        publish(_record_path(shard), encode_json(record))
        draft.publish(shard, size)
    return record


def _fill(draft: Draft, array: dict[str, Any], blocks: Iterable[np.ndarray]) -> None:
    digest, offset = hashlib.sha256(), array["offset"]
    for block in blocks:
        content = block.view(np.uint8).data.cast("B")
        draft.write(content, offset)
        digest.update(content)
        offset += block.nbytes
    array["sha256"] = digest.hexdigest()


def _reserve(file: h5py.File, name: str, video: str, shape: tuple[int, ...], dtype: np.dtype) -> dict[str, Any]:
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    array = file.create_dataset(name, shape, dtype, dcpl=creation, fill_time="never")
    array.attrs["video"] = np.bytes_(os.fsencode(video))
    # An empty array has no place in the file, and any offset serves it.
    return {"dataset": array.name, "shape": shape, "dtype": dtype.str, "offset": array.id.get_offset() or 1}


def _lay_out(
    file: h5py.File, source: LabelledFeatures, videos: list[str], options: _Options
) -> dict[str, dict[str, Any]]:
    entries = {}
    for number, video in enumerate(videos):
        # Numbered, because HDF5 would read the slashes of an id as groups, and `a` may stand beside `a/b`.
        entry = _reserve(file, f"features/{number}", video, *options.stored(source.store.bag(video)))
        meta = file.create_dataset(f"meta/{number}", data=np.frombuffer(_public_meta(source, video, options), "u1"))
        entries[video] = entry | {"meta_offset": meta.id.get_offset(), "meta_bytes": meta.size}
        entries[video] |= {key: source.store.meta(video).get(key) for key in ("frames", "fps")}
        for part, array in options.step_arrays(source.store, video).items():
            dtype = array.dtype if array.dtype.names else np.dtype("<f2")
            entries[video][part] = _reserve(file, f"{part}/{number}", video, array.shape, dtype)
    return entries


def _write_documents(
    folder: Path,
    stage: Path,
    source: LabelledFeatures,
    options: _Options,
    shards: dict[str, Any],
    entries: dict[str, Any],
    licence: str | None,
    *,
    relabel: bool,
) -> None:
    """A publisher writes the terms into the card and corrects the labels, and packs again to renew the checksums."""
    earlier: Any = read_manifest(folder) if (folder / MANIFEST_FILE).exists() else {}
    keepable = [CARD_FILE] if relabel else [CARD_FILE, LABELS_FILE]
    kept = {name: (folder / name).read_bytes() for name in keepable if earlier and (folder / name).exists()}
    manifest = {
        **heading("release", RELEASE_VERSION),
        "vadkit": __version__,
        "recipe": options.recipe(source.store),
        "pooled": source.store.pooled or options.segments is not None,
        **{
            key: earlier.get(key) if LABELS_FILE in kept else getattr(source.labels, key)
            for key in ("dataset", "convention")
        },
        "files": {},
        "shards": shards,
        "videos": entries,
    }
    files = {CARD_FILE: data_card(manifest, source.labels.videos).encode(errors="replace")}
    files |= ({LABELS_FILE: encode_label_csv(source.labels.videos)} if source.labels.videos else {}) | kept
    if licence:
        files[CARD_FILE] = with_licence(files[CARD_FILE], licence)
    elif CARD_FILE not in kept:
        log.info("%s: its card says that the licence is unknown. Before you publish it, pack with --license.", folder)
    manifest["files"] = {name: {"sha256": hashlib.sha256(content).hexdigest()} for name, content in files.items()}
    files[MANIFEST_FILE] = encode_json(manifest)
    files[SUMS_FILE] = checksum_list(manifest, hashlib.sha256(files[MANIFEST_FILE]).hexdigest())
    for name, content in files.items():
        publish(stage / name, content)
