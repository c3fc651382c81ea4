"""Copying someone else's features, or a release, into a store."""

import io
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.documents import encode_json
from vadkit._io.drafts import Draft, publish, remove_dead_drafts
from vadkit._io.files import check_inside, file_sha256, stamp
from vadkit._io.folders import locked
from vadkit._io.paths import PathLike
from vadkit._runtime.progress import progress_bar
from vadkit.data.features.arrays import read_blocks
from vadkit.data.features.base import LABELS_FILE, Features
from vadkit.data.features.release import is_safe_id
from vadkit.data.features.store import (
    STORE_FILE,
    array_path,
    read_meta,
    read_store_file,
    step_array_path,
    store_heading,
)
from vadkit.data.features.store_writer import StepsWriter, draft_path, write_meta
from vadkit.data.labels.csv_file import encode_label_csv
from vadkit.errors import VadkitError
from vadkit.release.sources import LabelledFeatures, open_source


def import_features(
    folder: PathLike,
    *,
    out: PathLike,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    normal: str | Sequence[str] | None = None,
    axes: str | None = None,
    pooled: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Copy someone else's arrays, or a release, into a store, as `vadkit release import` does. A rerun resumes.

    Args:
        folder: The arrays, or a release.
        out: The store to write. Importing into it again keeps its labels, unless others are given.
        labels: CSV files, or a public data set's own files.
        dataset: The public data set that the labels belong to, such as `ucf-crime`.
        convention: How that data set counts frames: `1-inclusive`, `0-inclusive` or `0-exclusive`.
        normal: Instead of `labels`, the folders that hold the normal videos.
        axes: `clips-first` or `crops-first`, for arrays whose shapes do not tell.
        pooled: Whether the arrays' rows are equal divisions of each video instead of clips.
        progress: Whether to show a progress bar.

    Returns:
        The counts of videos, and those that `failed`.
    """
    target = Path(out)
    source = open_source(
        folder, target, labels, dataset=dataset, convention=convention, normal=normal, axes=axes, pooled=pooled
    )
    store, failed, copied = source.store, {}, 0
    with locked(target), progress_bar("Importing", total=len(store), unit="videos", show=progress) as bar:
        relabel = bool(source.labels.videos and (labels or dataset or not (target / LABELS_FILE).exists()))
        _start_store(target, source, axes, relabel=relabel)
        for video in store:
            try:
                copied += _copy(store, video, target)
            except VadkitError as error:
                failed[video] = str(error)
            bar.update()
        if relabel:
            publish(target / LABELS_FILE, encode_label_csv(source.labels.videos))
        remove_dead_drafts(target)
    return {
        "store": str(target),
        "videos": len(store) - len(failed),
        "copied": copied,
        "labelled": len(source.labels.videos),
        "pooled": source.store.pooled,
        "recipe": store.recipe or "unknown",
        "failed": failed,
    }


def _start_store(target: Path, source: LabelledFeatures, axes: str | None, *, relabel: bool) -> None:
    origin = {
        "from": str(source.store.path.resolve()),
        "axes": axes,
        "recipe": "known" if source.store.recipe else "unknown",
    }
    document = {
        **store_heading(source.store.step_arrays),
        "recipe": source.store.recipe,
        "pooled": source.store.pooled,
        "imported": {**origin, "dataset": source.labels.dataset, "convention": source.labels.convention},
    }
    if (target / STORE_FILE).exists():
        stored = read_store_file(target)
        is_same = origin.items() <= stored.get("imported", {}).items()
        if not is_same or (stored["recipe"], stored.get("pooled")) != (document["recipe"], document["pooled"]):
            raise VadkitError(f"{target}: holds other features, or these with other options. Choose another --out.")
        if not relabel:  # its labels stay, and so their data set
            return
    elif any(target.glob("[!.]*")):
        raise VadkitError(f"{target}: holds other files. Choose a new or empty folder as --out.")
    publish(target / STORE_FILE, encode_json(document))


def _copy(store: Features, video: str, target: Path) -> bool:
    """Return whether there was anything to do."""
    files = [check_inside(file, store.path) for file in store.files(video)]
    if not is_safe_id(video):
        raise VadkitError(f"{files[0]}: its name cannot be an id. Rename it.")
    steps = store.steps(video) if store.has_cells else None
    bag, final, source_stamp = store.bag(video), array_path(target, video), stamp(files)
    is_whole = final.exists() and all(step_array_path(target, video, name).exists() for name in store.step_arrays)
    with suppress(VadkitError):
        if read_meta(target, video).get("imported") == source_stamp and is_whole:
            return False
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": bag.dtype.str, "fortran_order": False, "shape": bag.shape})
    with Draft.claim(draft_path(target, f"{video}.npy")) as draft, ExitStack() as stack:
        draft.write(header.getvalue())
        size = header.tell()
        for block in read_blocks(bag, str(files[0]), bag.dtype):
            draft.write(block.data.cast("B"), size)
            size += block.nbytes
        draft.file.truncate(size)
        if steps is not None:
            writer = StepsWriter(target, video, store.step_arrays)
            stack.callback(writer.discard)
            for some_steps in steps.blocks(video):
                writer.write(some_steps)
        final.parent.mkdir(parents=True, exist_ok=True)
        final.unlink(missing_ok=True)
        meta = {**store.meta(video), "imported": source_stamp, "sha256": file_sha256(draft.path)}
        write_meta(target, video, meta if steps is None else meta | writer.publish())
        draft.publish(final, size)
    return True
