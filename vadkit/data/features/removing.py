"""Taking videos out of a store, or out of the way of others."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from vadkit._io.drafts import Draft
from vadkit._io.files import walk_files
from vadkit.data.features.meta import Origin
from vadkit.data.features.steps import STEP_ARRAYS
from vadkit.data.features.store import FeatureStore, array_path, meta_path, read_meta, step_array_path
from vadkit.data.features.store_writer import draft_path, step_draft_path
from vadkit.errors import VadkitError


def sources_in(store: Path) -> dict[str, Origin]:
    """Give every video's source, also where its files are damaged or only some are left."""
    ids = {*FeatureStore(store), *(name.removesuffix(".meta.json") for name in walk_files(store, ".meta.json"))}
    sources: dict[str, Origin] = {video: {} for video in sorted(ids)}
    for video in sources:
        with suppress(VadkitError):
            sources[video] = read_meta(store, video).get("source", {})
    return sources


def remove_empty_folders(path: Path, root: Path) -> None:
    """Their names would tell of what was in them."""
    with suppress(OSError):
        for parent in path.relative_to(root).parents[:-1]:
            (root / parent).rmdir()


def remove_videos(store: Path, videos: Collection[str]) -> None:
    step_arrays = FeatureStore(store).step_arrays
    for video in videos:
        try:
            lock = Draft.claim(draft_path(store, f"{video}.npy"), wait=False)
        except BlockingIOError:
            raise VadkitError(f"{store}: another vadkit is extracting {video}. Wait for that.") from None
        with lock:
            array_path(store, video).unlink(missing_ok=True)
            for name in step_arrays:
                step_array_path(store, video, name).unlink(missing_ok=True)
                step_draft_path(store, video, name).unlink(missing_ok=True)
            meta_path(store, video).unlink(missing_ok=True)
        remove_empty_folders(array_path(store, video), store)


def rename_video(store: Path, video: str, name: str) -> None:
    """The array of clips comes last, since it says that a video is whole."""
    array_path(store, name).parent.mkdir(parents=True, exist_ok=True)
    meta_path(store, video).replace(meta_path(store, name))
    for array in STEP_ARRAYS:
        with suppress(FileNotFoundError):
            step_array_path(store, video, array).replace(step_array_path(store, name, array))
    with suppress(FileNotFoundError):
        array_path(store, video).replace(array_path(store, name))
