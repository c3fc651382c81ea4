"""Training videos pooled to a fixed number of segments, once."""

from collections.abc import Iterable
from tempfile import SpooledTemporaryFile

import numpy as np
from numpy.typing import ArrayLike

from vadkit.data.arrays import as_bag, read_blocks
from vadkit.errors import VadkitError
from vadkit.machine import cache_folder

_KEPT_IN_MEMORY_BYTES = 256 << 20


def pool(bag: np.ndarray, segments: int, name: str = "bag") -> np.ndarray:
    """Map (clips, crops, dim) to (segments, crops, dim): the mean of each part, or its clip if it has none."""
    borders = np.arange(segments + 1) * len(bag) // segments
    starts, ends = borders[:-1], np.maximum(borders[1:], borders[:-1] + 1)
    sums = np.zeros((segments, *bag.shape[1:]))
    offset = 0
    for block in read_blocks(bag, name):
        for segment in np.flatnonzero((starts < offset + len(block)) & (ends > offset)):
            part = block[max(0, starts[segment] - offset) : ends[segment] - offset]
            sums[segment] += part.sum(axis=0, dtype=float)
        offset += len(block)
    return (sums / (ends - starts)[:, None, None]).astype(np.float32)


class PooledBags:
    """Held in memory while small, and otherwise in a nameless file that the system caches as it can."""

    def __init__(self, bags: Iterable[tuple[str, ArrayLike]], segments: int) -> None:
        # Not the system's temporary folder, which is often memory itself.
        folder = cache_folder("pooled")
        self._file = SpooledTemporaryFile(_KEPT_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115 - see `close`
        crops = dim = None
        for name, values in bags:
            bag = as_bag(values, name, crops=crops, dim=dim)
            _, crops, dim = bag.shape
            try:
                self._file.write(pool(bag, segments, name).swapaxes(0, 1).tobytes())
            except OSError as error:
                raise VadkitError(
                    f"{folder}: has no room for the pooled features ({error.strerror}). Set VADKIT_CACHE to a "
                    "folder on a larger disk, or use fewer --segments."
                ) from error
        assert crops is not None and dim is not None
        self.shape = crops, segments, dim

    def read(self, indices: np.ndarray) -> np.ndarray:
        """Return (videos, crops, segments, dim)."""
        batch = np.empty((len(indices), *self.shape), np.float32)
        for bag, index in zip(batch, indices, strict=True):
            self._file.seek(int(index) * bag.nbytes)
            self._file.readinto(bag.data)
        return batch

    def close(self) -> None:
        self._file.close()
