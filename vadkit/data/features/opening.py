"""Opening features of any kind."""

from collections.abc import Sequence
from pathlib import Path

from vadkit._io.addresses import is_hub_address, safe_address
from vadkit._io.files import read_text
from vadkit._io.paths import PathLike, as_paths
from vadkit.data.features.base import Features
from vadkit.data.features.foreign import ForeignFeatures
from vadkit.data.features.fusion import FusedFeatures
from vadkit.data.features.hub import HubRelease
from vadkit.data.features.release import Release, is_release
from vadkit.data.features.store import STORE_FILE, FeatureStore
from vadkit.errors import VadkitError


def open_features(path: PathLike | Sequence[PathLike], *, axes: str | None = None) -> Features:
    """Open features as a mapping from id to (clips, crops, dim), without reading them.

    Args:
        path: A store, a release, a release's address `hf://datasets/OWNER/NAME`, or a folder of arrays. Several
            are fused.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
    """
    opened = [_open_folder(folder, axes) for folder in as_paths(path)]
    if not opened:
        raise VadkitError("No features were named. Give a store, a release or a folder of arrays.")
    return opened[0] if len(opened) == 1 else FusedFeatures(opened)


def _open_folder(folder: Path, axes: str | None) -> Features:
    if is_hub_address(folder):
        return HubRelease(safe_address(folder))
    if (folder / "snapshots").is_dir() and (folder / "refs" / "main").is_file():  # a repository in the Hub's cache
        folder = folder / "snapshots" / Path(read_text(folder / "refs" / "main").strip()).name
    if not folder.is_dir():
        raise VadkitError(f"{folder}: is not a folder. Give a store, a release or a folder of arrays.")
    if (folder / STORE_FILE).exists():
        return FeatureStore(folder)
    if is_release(folder):
        return Release(folder)
    if not (features := ForeignFeatures(folder, axes)):
        raise VadkitError(f"{folder}: holds no .npy features. Run vadkit-extract first.")
    return features
