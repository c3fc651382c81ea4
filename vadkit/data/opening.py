"""Opening features of any kind."""

from collections.abc import Sequence
from pathlib import Path

from vadkit.data.features import Features
from vadkit.data.foreign import ForeignFeatures
from vadkit.data.fusion import FusedFeatures
from vadkit.data.release import Release, is_release
from vadkit.data.runs import Run, open_video_run
from vadkit.data.store import STORE_FILE, FeatureStore
from vadkit.data.table_runs import TableRun, is_table_run
from vadkit.errors import VadkitError
from vadkit.paths import PathLike, as_paths


def open_features(path: PathLike | Sequence[PathLike], *, axes: str | None = None) -> Features:
    """Open a store, a release or a folder of someone else's arrays, without reading them. Several are fused."""
    opened = [_open_folder(folder, axes) for folder in as_paths(path)]
    if not opened:
        raise VadkitError("No features were named. Give a store, a release or a folder of arrays.")
    return opened[0] if len(opened) == 1 else FusedFeatures(opened)


def _open_folder(folder: Path, axes: str | None) -> Features:
    if not folder.is_dir():
        raise VadkitError(f"{folder}: is not a folder. Give a store, a release or a folder of arrays.")
    if (folder / STORE_FILE).exists():
        return FeatureStore(folder)
    if is_release(folder):
        return Release(folder)
    if not (features := ForeignFeatures(folder, axes)):
        raise VadkitError(f"{folder}: holds no .npy features. Run vadkit-extract first.")
    return features


def open_run(path: PathLike) -> Run | TableRun:
    """Read a run's configuration, metrics and test scores. Its model is read by `mil.load` or `detectors.load`."""
    return TableRun.read(Path(path)) if is_table_run(Path(path)) else open_video_run(path)
