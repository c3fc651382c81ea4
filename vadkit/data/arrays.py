"""Checking and reading one video's features, which may be a memory map larger than memory."""

import mmap
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from vadkit.errors import VadkitError

_BLOCK_VALUES = 1 << 23


def _name(bag: ArrayLike, fallback: str) -> str:
    return str(getattr(bag, "filename", None) or fallback)


def as_bag(values: ArrayLike, name: str, *, crops: int | None = None, dim: int | None = None) -> np.ndarray:
    """View features as (clips, crops, dim), refusing other crops or another dim where those are given."""
    bag = np.asanyarray(values)
    if bag.ndim not in (2, 3) or bag.size == 0 or bag.dtype.kind not in "fiu":
        raise VadkitError(
            f"{_name(bag, name)}: holds {bag.dtype} of shape {bag.shape}, but features are numbers of shape "
            "(clips, crops, dim) or (clips, dim). Extract it again, or leave it out."
        )
    bag = bag if bag.ndim == 3 else bag[:, np.newaxis]
    for axis, found, expected in (("crops", bag.shape[1], crops), ("values a crop", bag.shape[2], dim)):
        if expected not in (None, found):
            raise VadkitError(
                f"{_name(bag, name)}: has {found} {axis}, where the training features have {expected}. "
                "Extract all the videos with one recipe."
            )
    return bag


def read_blocks(bag: np.ndarray, name: str) -> Iterator[np.ndarray]:
    """Yield a bag's clips in order as float32 blocks of bounded size, refusing values that are not finite."""
    clips = max(1, _BLOCK_VALUES // bag[0].size)
    for start in range(0, len(bag), clips):
        with np.errstate(over="ignore"):
            block = np.array(bag[start : start + clips], dtype=np.float32)
        _release_pages(bag)
        if not (finite := np.isfinite(block).all(axis=(1, 2))).all():
            raise VadkitError(
                f"{_name(bag, name)}: has non-finite features (NaN or infinity), first in clip "
                f"{start + finite.argmin()}. Delete it and extract the video again, or leave it out."
            )
        yield block


def _release_pages(bag: np.ndarray) -> None:
    """Pages read through a map stay charged to the process until it says that it is done with them."""
    if isinstance(bag, np.memmap) and bag.mode == "r" and hasattr(mmap, "MADV_DONTNEED"):
        bag._mmap.madvise(mmap.MADV_DONTNEED)  # type: ignore[attr-defined]
