"""Finding everything that is wrong with a release, a store or a folder of arrays."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vadkit._io.files import check_inside, file_sha256, walk_files
from vadkit._io.paths import PathLike, as_paths
from vadkit._runtime.progress import progress_bar
from vadkit.data.features.arrays import check_finite, read_blocks, read_step_array
from vadkit.data.features.base import Features
from vadkit.data.features.foreign import AmbiguousAxes
from vadkit.data.features.opening import open_features
from vadkit.data.features.release import MANIFEST_FILE, SUMS_FILE, Release
from vadkit.data.features.store import FeatureStore, array_path
from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.data.labels.loading import read_label_files
from vadkit.errors import VadkitError, some


class _Faults(dict[str, str]):
    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        try:
            yield
        except AmbiguousAxes:
            raise
        except (VadkitError, OSError) as error:
            self[name] = str(error)


def verify(
    path: PathLike,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    axes: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Read every value and list each fault under `failed`, as `vadkit release verify` does.

    Args:
        path: A store, a release or a folder of arrays.
        labels: Label files to check against the features.
        dataset: The public data set that they belong to, such as `ucf-crime`.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
        progress: Whether to show a progress bar.
    """
    store, faults = open_features(path, axes=axes), _Faults()
    if isinstance(store, Release):
        checksummed = _check_release(store, faults, progress)
    else:
        checksummed = _check_arrays(store, faults, progress)
    with faults.of("labels"):
        _check_listed(store, as_paths(labels), dataset, faults)
    return {
        "path": str(store.path),
        "kind": store.kind,
        "videos": len(store),
        "checksummed": checksummed,
        "failed": dict(faults),
    }


def checksum_list(manifest: Mapping[str, Any], manifest_sha256: str) -> bytes:
    """Give the text that `sha256sum -c` reads."""
    described = {MANIFEST_FILE: {"sha256": manifest_sha256}, **manifest["files"], **manifest["shards"]}
    return "".join(f"{entry['sha256']}  {name}\n" for name, entry in described.items()).encode(errors="replace")


def _check_file(path: Path, folder: Path, sha256: str) -> None:
    if not check_inside(path, folder).is_file():
        raise VadkitError(f"{path}: is missing. Download it again.")
    if file_sha256(path) != sha256:
        raise VadkitError(f"{path}: is altered, since its checksum differs. Download or make it again.")


def _check_release(release: Release, faults: _Faults, progress: bool) -> int:
    folder, manifest = release.path, release.manifest
    with faults.of(MANIFEST_FILE):
        sums, expected = release.file(SUMS_FILE), checksum_list(manifest, file_sha256(folder / MANIFEST_FILE))
        if not sums.is_file():
            raise VadkitError(f"{sums}: is missing. Download it again.")
        if file_sha256(sums) != hashlib.sha256(expected).hexdigest():
            raise VadkitError(f"{folder / MANIFEST_FILE} or {sums}: is altered, since they disagree. Download both.")
    for file, entry in manifest["files"].items():
        with faults.of(file):
            _check_file(release.file(file), folder, entry["sha256"])
    by_shard = defaultdict(list)
    for video, entry in manifest["videos"].items():
        by_shard[entry["shard"]].append(video)
    with progress_bar("Verifying", total=len(manifest["videos"]), unit="videos", show=progress) as bar:
        for name, videos in by_shard.items():
            with faults.of(name):
                _check_shard(release, name, videos, faults)
            bar.update(len(videos))
    return len(release)


def _check_shard(release: Release, name: str, videos: list[str], faults: _Faults) -> None:
    try:
        if name in release.absent_shards:
            raise VadkitError(f"{release.path / name}: is missing. Download it.")
        shard = release.checked_shard(name)
    except VadkitError as error:
        raise VadkitError(f"{error} It holds {some(videos, len(videos))}.") from error
    for video in videos:
        with faults.of(video):
            bag, digest = release.bag(video), hashlib.sha256()
            try:
                for block in read_blocks(bag, video, bag.dtype):
                    digest.update(block.data)
            except VadkitError as error:
                raise VadkitError(f"{shard}: {video} has non-finite features. Download it again.") from error
            if digest.hexdigest() != release.manifest["videos"][video]["sha256"]:
                raise VadkitError(f"{shard}: {video} is altered, since its checksum differs. Download it again.")
            entry: Mapping[str, Any] = release.manifest["videos"][video]
            for part, array in release.arrays_of_steps(video).items():
                digest = hashlib.sha256()
                for block in read_step_array(array, part, video):
                    digest.update(block.tobytes())
                if digest.hexdigest() != entry[part]["sha256"]:
                    raise VadkitError(f"{shard}: the {part} of {video} are altered. Download it again.")
    _check_file(shard, release.path, release.manifest["shards"][name]["sha256"])


def _check_arrays(store: Features, faults: _Faults, progress: bool) -> int:
    shapes, checksummed = {}, 0
    with progress_bar("Verifying", total=len(store), unit="videos", show=progress) as bar:
        for video in store:
            with faults.of(video):
                file, *others = (check_inside(file, store.path) for file in store.files(video))
                bag, meta = store.bag(video), store.meta(video)
                check_finite(bag, str(file))
                if "sha256" in meta:
                    checksummed += 1
                    _check_file(file, store.path, meta["sha256"])
                _check_step_arrays(store, video, others)
                if not 0 <= store.timeline(video).surplus < CLIP_FRAMES:
                    raise VadkitError(f"{file}: has {len(bag)} clips for {meta['frames']} frames. Extract it again.")
                shapes[video] = bag.shape[1:]
            bar.update()
    for usual, _ in Counter(shapes.values()).most_common(1):
        for video, shape in shapes.items():
            # A folder of test videos may hold one numbered crop of each on purpose.
            is_one_crop = shape == (1, usual[1]) and store.files(video)[0].stem[-3:-1] == "__"
            if shape != usual and not is_one_crop:
                faults[video] = (
                    f"{store.files(video)[0]}: has {shape[0]} crops of {shape[1]} values, where most have "
                    f"{usual[0]} of {usual[1]}. Extract or download it again."
                )
    if isinstance(store, FeatureStore):
        for video in (name.removesuffix(".meta.json") for name in walk_files(store.path, ".meta.json")):
            if not array_path(store.path, video).exists():
                faults[video] = f"{array_path(store.path, video)}: is missing. Extract or import it again."
    return checksummed


def _check_step_arrays(store: Features, video: str, files: list[Path]) -> None:
    meta: Mapping[str, Any] = store.meta(video)
    for (name, array), file in zip(store.arrays_of_steps(video).items(), files, strict=False):
        for _ in read_step_array(array, name, video):
            pass
        if f"{name}_sha256" in meta:
            _check_file(file, store.path, meta[f"{name}_sha256"])


def _check_listed(store: Features, files: list[Path], dataset: str | None, faults: _Faults) -> None:
    read = read_label_files(files or ([] if isinstance(store, Release) else store.label_files), dataset, None)
    for row in [*read.rows, *(read.annotations.rows if read.annotations else ())]:
        if not store.index.find_anywhere(row.video):
            faults.setdefault(row.video, f"{row.video}: is missing, though {row.origin} lists it. Download it.")
