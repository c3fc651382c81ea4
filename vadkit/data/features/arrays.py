"""Checking and reading one video's features, which may be larger than memory."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vadkit.errors import VadkitError

_BLOCK_VALUES = 1 << 23


class JoinedBag:
    """Arrays (clips, crops, dim) side by side along the crops or the dim, read only when sliced by clips.

    A part with one crop stands for every crop, and a part that ends early repeats its last clip.
    """

    ndim = 3
    shape: tuple[int, ...]
    dtype: np.dtype

    def __init__(
        self, parts: Sequence["Bag"], axis: int, each: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> None:
        self._parts, self._axis, self._each = parts, axis, each
        shapes = np.array([part.shape for part in parts])
        self.shape = tuple(int(sizes.sum() if at == axis else sizes.max()) for at, sizes in enumerate(shapes.T))
        self.dtype = np.result_type(*(each(np.ones((1, 1, 1), part.dtype)) for part in parts))
        self.size = int(np.prod(self.shape))
        self.filename = " + ".join(dict.fromkeys(name_of(part, "") for part in parts))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, clips: slice) -> np.ndarray:
        start, end, _ = clips.indices(len(self))
        pieces = []
        for part in self._parts:
            piece = self._each(np.array(part[min(start, len(part) - 1) : end]))
            release_pages(part)
            piece = piece[np.arange(end - start).clip(max=len(piece) - 1)]
            crops = piece.shape[1] if self._axis == 1 else self.shape[1]
            pieces.append(np.broadcast_to(piece, (end - start, crops, piece.shape[2])))
        return np.concatenate(pieces, axis=self._axis)


Bag = np.ndarray | JoinedBag


def name_of(bag: Any, fallback: str) -> str:
    return str(getattr(bag, "filename", None) or fallback)


def as_bag(values: ArrayLike | Bag, name: str, *, crops: int | None = None, dim: int | None = None) -> Bag:
    """View features as (clips, crops, dim), refusing other crops or another dim where those are given."""
    bag = values if isinstance(values, JoinedBag) else np.asanyarray(values)
    if bag.ndim not in (2, 3) or bag.size == 0 or bag.dtype.kind not in "fiu":
        raise VadkitError(
            f"{name_of(bag, name)}: holds {bag.dtype} of shape {bag.shape}, but features are numbers of shape "
            "(clips, crops, dim) or (clips, dim). Extract it again, or leave it out."
        )
    if isinstance(bag, np.ndarray) and bag.ndim == 2:
        bag = bag[:, np.newaxis]
    for axis, found, expected in (("crops", bag.shape[1], crops), ("values a crop", bag.shape[2], dim)):
        if expected not in (None, found):
            raise VadkitError(
                f"{name_of(bag, name)}: has {found} {axis}, where the training features have {expected}. "
                "Extract all the videos with one recipe."
            )
    return bag


def read_clips(bag: Bag, clips: slice, name: str, dtype: Any = np.float32) -> np.ndarray:
    """Copy some clips out of a bag, refusing values that are not finite."""
    with np.errstate(over="ignore", invalid="ignore"):
        block = np.array(bag[clips], dtype=dtype, order="C")
    release_pages(bag)
    if not (finite := np.isfinite(block).all(axis=(1, 2))).all():
        first = clips.start + finite.argmin()
        if np.isfinite(bag[first : first + 1]).all():
            raise VadkitError(f"{name_of(bag, name)}: clip {first} is too large for {block.dtype}. Scale it down.")
        raise VadkitError(
            f"{name_of(bag, name)}: has non-finite features (NaN or infinity), first in clip {first}. "
            "Delete it and extract the video again, or leave it out."
        )
    return block


def read_blocks(bag: Bag, name: str, dtype: Any = np.float32) -> Iterator[np.ndarray]:
    """Yield a bag's clips in order, as checked blocks of bounded size."""
    clips = max(1, _BLOCK_VALUES * len(bag) // bag.size)
    for start in range(0, len(bag), clips):
        yield read_clips(bag, slice(start, start + clips), name, dtype)


def is_finite(array: np.ndarray) -> bool:
    """Take numbers, or records of them."""
    columns = [array[name] for name in array.dtype.names] if array.dtype.names else [array]
    return all(np.isfinite(column).all() for column in columns)


def read_step_array(array: np.ndarray, name: str, video: str) -> Iterator[np.ndarray]:
    """Yield a video's cells, tracks or looks in order, as checked blocks of bounded size. Cells are float16."""
    rows = max(1, _BLOCK_VALUES * len(array) // max(1, array.nbytes))
    for start in range(0, len(array), rows):
        block = np.array(array[start : start + rows], None if array.dtype.names else "<f2", order="C")
        release_pages(array)
        if not is_finite(block):
            raise VadkitError(f"{name_of(array, video)}: {video} has non-finite {name}. Extract or download it again.")
        yield block


def check_finite(bag: Bag, name: str) -> None:
    for _ in read_blocks(bag, name):
        pass


def release_pages(bag: Bag) -> None:
    """Pages read through a map stay charged to the process until it says that it is done with them."""
    if isinstance(bag, np.memmap) and bag.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        owner: object = bag
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap):
            owner.madvise(mmap.MADV_DONTNEED)
