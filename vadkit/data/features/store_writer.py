"""Writing a feature store, safely beside any number of other writers."""

import hashlib
import io
import logging
import os
import struct
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.documents import encode_json
from vadkit._io.drafts import SUFFIX, Draft
from vadkit._io.files import file_sha256
from vadkit.data.features.arrays import is_finite
from vadkit.data.features.recipe import Recipe, read_recipes
from vadkit.data.features.steps import Steps, renumbered
from vadkit.data.features.store import (
    STORE_FILE,
    array_path,
    meta_path,
    read_store_file,
    step_array_of,
    step_array_path,
    store_heading,
)
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 5.0
_HEADER_BYTES = 128
# Until a video is whole, the place of its .npy header holds: a hash of its inputs, the rows done, and
# the engine, device and precision that made them.
_CHECKPOINT = struct.Struct("<16sQ104s")
_PROVENANCE = ("engine", "device", "precision")


def create_store(folder: Path, recipe: Recipe, weights_file: str | None = None) -> None:
    """Start a store, or check that the one in `folder` has this recipe. The weights' file is a hint for detection."""
    folder.mkdir(parents=True, exist_ok=True)
    with Draft.claim(folder / f".store{SUFFIX}") as draft:
        stored = check_recipe(folder, recipe)
        if stored is None and (foreign := next(folder.rglob("*.npy"), None)):
            raise VadkitError(
                f"{folder}: holds arrays of an unknown recipe, such as {foreign.name}. Choose another --out."
            )
        if stored is None:
            hint = {"weights_file": weights_file} if weights_file not in (None, "random") else {}
            document = {**store_heading(recipe.step_arrays), "recipe": recipe.to_json(), **hint}
            draft.publish_bytes(folder / STORE_FILE, encode_json(document))
        elif recipe.response and not stored.response:
            log.warning("%s: does not record what the code of %s gave. From now on it does.", folder, recipe.backbone)
            document = {**read_store_file(folder), "recipe": recipe.to_json()}
            draft.publish_bytes(folder / STORE_FILE, encode_json(document))


def check_recipe(folder: Path, recipe: Recipe) -> Recipe | None:
    """Give the recipe of the store in `folder`, if there is one, unless its features would not mix with these."""
    if not (folder / STORE_FILE).exists():
        return None
    stored, *others = read_recipes(read_store_file(folder)["recipe"], folder)
    if stored is None or others:
        raise VadkitError(f"{folder}: holds imported features of an unknown recipe. Choose another --out.")
    if recipe.has_steps and stored.backbone == recipe.backbone and not stored.has_steps:
        raise VadkitError(f"{folder}: holds pooled features without their cells. Choose another --out.")
    if differences := stored.differences("in the store", recipe, "asked for"):
        raise VadkitError(
            f"{folder}: was made with another recipe.{differences}\nUse the store's settings, or choose another --out."
        )
    return stored


def draft_path(folder: Path, name: str) -> Path:
    return folder / f".{hashlib.sha256(os.fsencode(name)).hexdigest()[:24]}{SUFFIX}"


def write_meta(folder: Path, video: str, meta: Mapping[str, Any]) -> None:
    with Draft.claim(draft_path(folder, f"{video}.meta.json")) as draft:
        draft.publish_bytes(meta_path(folder, video), encode_json(meta))


def _header(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    """Its length does not depend on the number of rows, for which numpy leaves room."""
    header = io.BytesIO()
    described = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, described)
    return header.getvalue()


def step_draft_path(folder: Path, video: str, name: str) -> Path:
    return draft_path(folder, f"{video}/{name}")


class _GrowingArray:
    def __init__(self, folder: Path, video: str, name: str) -> None:
        self._final = step_array_path(folder, video, name)
        self.draft = Draft.claim(step_draft_path(folder, video, name), is_footage=True)  # cells hold a small picture
        self.rows = self._size = 0

    def append(self, rows: np.ndarray) -> None:
        self._dtype, self._row_shape = rows.dtype, rows.shape[1:]
        self._size = self._size or len(_header(rows.dtype, rows.shape))
        self.draft.write(rows.tobytes(), self._size)
        self.rows += len(rows)
        self._size += rows.nbytes

    def publish(self) -> str:
        """Give the file's checksum."""
        self.draft.write(_header(self._dtype, (self.rows, *self._row_shape)))
        self.draft.file.truncate(self._size)
        checksum = file_sha256(self.draft.path)
        self.draft.publish(self._final, self._size)
        return checksum


class StepsWriter:
    """The arrays of one video's steps, as they come. Only the holder of the video's lock may make one."""

    def __init__(self, folder: Path, video: str, names: Collection[str]) -> None:
        if name := step_array_of(video, names):
            raise VadkitError(f"its name ends in .{name}, which in this store marks the {name} of a video. Rename it.")
        self._arrays = {name: _GrowingArray(folder, video, name) for name in names}

    def write(self, steps: Steps) -> None:
        first = self._arrays["cells"].rows
        arrays = {
            "cells": steps.cells.astype("<f2"),
            "tracks": renumbered(steps.tracks, first),
            "looks": renumbered(steps.looks, first),
        }
        for name, stored in self._arrays.items():
            if not is_finite(arrays[name]):
                raise VadkitError(f"step {first} has {name} that are not finite. Check the weights.")
            stored.append(arrays[name])

    def publish(self) -> dict[str, str]:
        """Give the files' checksums, as the video's description holds them."""
        return {f"{name}_sha256": array.publish() for name, array in self._arrays.items()}

    def discard(self) -> None:
        for array in self._arrays.values():
            array.draft.discard()


class VideoWriter:
    """One video's rows on their way into a store. They may come in any order.

    Making one takes the video's lock, or raises BlockingIOError where a live process holds it.
    """

    def __init__(self, folder: Path, video: str, row_shape: tuple[int, int], dtype: str) -> None:
        self._folder, self._video = folder, video
        self._row_shape, self._dtype = row_shape, np.dtype(dtype)
        self._row_bytes = row_shape[0] * row_shape[1] * self._dtype.itemsize
        self._draft = Draft.claim(draft_path(folder, f"{video}.npy"), wait=False)
        self._inputs = b""
        self._steps: StepsWriter | None = None
        self._ahead: dict[int, bool] = {}  # rows past a missing one, and whether each is still to be copied
        self._makers: dict[str, set[str]] = {key: set() for key in _PROVENANCE}
        self._precision_error: float | None = None
        self._saved_at = time.monotonic()
        self.rows = 0  # every row before this one is written

    def resume(self, fingerprint: str) -> None:
        """Keep the rows that an interrupted writer saved for this very source."""
        self._inputs = hashlib.sha256(f"{fingerprint} {self._dtype}".encode()).digest()[:16]
        file = self._draft.file
        inputs, rows, makers = _CHECKPOINT.unpack(file.read(_CHECKPOINT.size).ljust(_CHECKPOINT.size, b"\0"))
        if inputs == self._inputs and os.fstat(file.fileno()).st_size >= self._offset(rows):
            self.rows = rows
            for key, names in zip(_PROVENANCE, makers.rstrip(b"\0").decode().split(), strict=False):
                self._makers[key].update(names.split(","))
        else:
            file.truncate(0)

    def start_steps(self, names: Collection[str]) -> None:
        """Write these arrays too, in place of `resume`: such a video keeps nothing when it is interrupted."""
        self._draft.file.truncate(0)
        self._steps = StepsWriter(self._folder, self._video, names)

    def write_steps(self, steps: Steps) -> None:
        assert self._steps
        self._steps.write(steps)

    def write(self, index: int, row: np.ndarray, record: dict[str, Any]) -> None:
        """Store the (crops, dim) features of clip `index`, and the engine's record of how it made them."""
        with np.errstate(over="ignore"):
            values = row.astype(self._dtype)
        if not np.isfinite(values).all():
            remedy = "Use --dtype float32." if np.isfinite(row).all() else "Check the weights."
            raise VadkitError(f"clip {index} has features that are not finite in {self._dtype}. {remedy}")
        # Take the blocks first: on a full disk this raises, where a store through the map would be SIGBUS.
        offset = self._offset(index)
        self._draft.write(bytes(self._row_bytes), offset)
        # A map of this row alone, so that resident memory does not grow with the video.
        np.memmap(self._draft.file, self._dtype, "r+", offset, self._row_shape)[:] = values
        for key in record.keys() & _PROVENANCE:
            self._makers[key].add(record[key])
        if "precision_error" in record:
            self._precision_error = max(self._precision_error or 0.0, record["precision_error"])
        self._advance(index, is_copy=False)

    def repeat(self, index: int) -> None:
        """Give clip `index` the row before it, once that has come."""
        self._advance(index, is_copy=True)

    def _advance(self, index: int, *, is_copy: bool) -> None:
        self._ahead[index] = is_copy
        while self.rows in self._ahead:
            if self._ahead.pop(self.rows):
                earlier = os.pread(self._draft.file.fileno(), self._row_bytes, self._offset(self.rows - 1))
                self._draft.write(earlier, self._offset(self.rows))
            self.rows += 1
        if not self._steps and time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self._checkpoint()

    def publish(self, meta: dict[str, Any]) -> None:
        final = array_path(self._folder, self._video)
        final.parent.mkdir(parents=True, exist_ok=True)
        self._draft.write(_header(self._dtype, (self.rows, *self._row_shape)))
        # A changed source's old array goes first, so that no crash leaves it beside the new description.
        final.unlink(missing_ok=True)
        if self._steps:
            meta = {**meta, **self._steps.publish()}
        provenance = {**self._provenance(), "precision_error": self._precision_error}
        self._draft.file.truncate(self._offset(self.rows))
        write_meta(self._folder, self._video, {**provenance, **meta, "sha256": file_sha256(self._draft.path)})
        self._draft.publish(final, self._offset(self.rows))

    def suspend(self) -> None:
        """Give up the lock, keeping the rows so far for the next run."""
        if self._steps:
            return self.discard()
        if self.rows:
            with suppress(OSError):  # a full disk may be why we stop; the last checkpoint still holds
                self._checkpoint()
        if os.fstat(self._draft.file.fileno()).st_size:
            self._draft.release()
        else:
            self._draft.discard()

    def discard(self) -> None:
        if self._steps:
            self._steps.discard()
        self._draft.discard()

    def _offset(self, row: int) -> int:
        return _HEADER_BYTES + row * self._row_bytes

    def _provenance(self) -> dict[str, str]:
        return {key: ",".join(sorted(names)) for key, names in self._makers.items()}

    def _checkpoint(self) -> None:
        os.fsync(self._draft.file.fileno())
        self._draft.write(_CHECKPOINT.pack(self._inputs, self.rows, " ".join(self._provenance().values()).encode()))
        self._saved_at = time.monotonic()
