"""What is known of each step of a video: its cells, the things in it, and the network's looks at them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from vadkit.data.features.arrays import is_finite, name_of, release_pages
from vadkit.errors import VadkitError

_STEPS_AT_ONCE = 128
STEP_ARRAYS = "cells", "tracks", "looks"
NO_TRACK = -1

# One thing in one step. A box is left, top, right and bottom, as shares of the picture.
TRACK = np.dtype(
    [
        ("step", "<i4"),
        ("track", "<i4"),  # the same for as long as the thing is followed
        ("box", "<f4", 4),
        ("speed", "<f4"),  # picture heights a second
        ("seconds", "<f4"),  # since it was first seen
        ("still_seconds", "<f4"),  # for which it has stayed in its place
        ("travelled", "<f4"),  # picture heights, as it came to where it is; leaves and water go nowhere
        ("solidity", "<f4"),  # from 0 for light that falls on the background, to 1 for a thing that hides it
    ]
)


class LookKind(IntEnum):
    WHOLE = 0  # the whole picture
    MOVER = 1  # a crop around a thing that moves
    STOPPED = 2  # a crop around a thing that has stopped
    EMPTY = 3  # the same crop of the background, from before that thing came


def look_record(dim: int) -> np.dtype:
    """One picture that the network saw. The box is the thing's, and the vector has unit length."""
    return np.dtype([("step", "<i4"), ("track", "<i4"), ("kind", "<i4"), ("box", "<f4", 4), ("vector", "<f2", (dim,))])


def no_tracks() -> np.ndarray:
    return np.empty(0, TRACK)


def no_looks() -> np.ndarray:
    return np.empty(0, look_record(0))


def renumbered(records: np.ndarray, by: int) -> np.ndarray:
    """Copy tracks or looks, with `by` added to their steps."""
    records = np.array(records)
    records["step"] += by
    return records


@dataclass(frozen=True, eq=False)
class Steps:
    """Consecutive steps. Tracks and looks are in the order of their `step`, which counts from the first of these."""

    cells: np.ndarray  # (steps, rows, columns, dim)
    tracks: np.ndarray = field(default_factory=no_tracks)
    looks: np.ndarray = field(default_factory=no_looks)

    @property
    def has_tracks(self) -> bool:
        """Whether things were followed, so that a step without tracks is known to hold none."""
        return self.looks["vector"].shape[1] > 0

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, steps: slice) -> "Steps":
        first, end, stride = steps.indices(len(self))
        assert stride == 1, "steps are consecutive"

        def within(records: np.ndarray) -> np.ndarray:
            # np.searchsorted would copy the whole column, and so read all of a mapped file.
            start, stop = bisect_left(records["step"], first), bisect_left(records["step"], end)
            return renumbered(records[start:stop], -first)

        return Steps(self.cells[first:end], within(self.tracks), within(self.looks))

    @classmethod
    def join(cls, parts: Sequence["Steps"]) -> "Steps":
        firsts = np.cumsum([0, *map(len, parts[:-1])])
        tracks = [renumbered(part.tracks, first) for part, first in zip(parts, firsts, strict=True)]
        looks = [renumbered(part.looks, first) for part, first in zip(parts, firsts, strict=True)]
        return cls(np.concatenate([part.cells for part in parts]), np.concatenate(tracks), np.concatenate(looks))

    def blocks(self, name: str) -> Iterator["Steps"]:
        """Yield them in blocks of bounded size, whose cells are float32 and checked."""
        first = 0
        for cells in step_blocks(self.cells, name):
            block = self[first : first + len(cells)]
            for records in (self.tracks, self.looks):
                release_pages(records)
            if not (is_finite(block.tracks) and is_finite(block.looks)):
                raise VadkitError(f"{name}: has non-finite tracks or looks. Delete it and extract the video again.")
            yield Steps(cells, block.tracks, block.looks)
            first += len(cells)


def step_blocks(cells: np.ndarray, name: str) -> Iterator[np.ndarray]:
    """Yield checked float32 blocks (steps, rows, columns, dim) of bounded size."""
    for first in range(0, len(cells), _STEPS_AT_ONCE):
        block = np.array(cells[first : first + _STEPS_AT_ONCE], np.float32)
        release_pages(cells)
        if not np.isfinite(block).all():
            raise VadkitError(f"{name_of(cells, name)}: has non-finite cells. Delete it and extract the video again.")
        yield block
