"""Pieces cross from a decoder's process through memory that both map.

The memory is an anonymous file, so the size of /dev/shm does not limit it, and no crash leaves it behind. It is
divided into blocks that are used again and again, since fresh pages cost more than the copy.
"""

import ctypes
import math
import mmap
import os
import pickle
import weakref
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

_ARENA_BYTES = 1 << 30  # of addresses: a page takes memory only once it is written
_LEAST_BYTES = 1 << 18  # less goes through the socket as quickly
_ALIGNMENT = 64  # and the room before a block's contents, whose first byte says that the block is in use
_CLOSE_ON_EXEC = 1  # Linux's MFD_CLOEXEC


class Parcel(NamedTuple):
    """A message whose arrays lie in the arena."""

    pickled: bytes
    block: int
    arrays: list[tuple[int, int]]  # start and end, from the start of the block


def _anonymous_file(name: str) -> int:
    """Ask the C library itself: conda's Pythons are built without `os.memfd_create`."""
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    return descriptor


class Arena:
    """The receiver's side, for one sending process. Where the system has no such memory, its `address` is None."""

    def __init__(self) -> None:
        self.address: str | None = None
        with suppress(AttributeError, OSError):  # no Linux, or a limit on the size of files or of the address space
            descriptor = _anonymous_file("vadkit-frames")
            weakref.finalize(self, os.close, descriptor)
            os.ftruncate(descriptor, _ARENA_BYTES)
            self._memory = mmap.mmap(descriptor, _ARENA_BYTES)
            self.address = f"/proc/{os.getpid()}/fd/{descriptor}"

    def unpack(self, parcel: Parcel) -> Any:
        """Give the message without copying its arrays. Their block is free again once the last of them is dropped."""
        block = np.frombuffer(self._memory, np.uint8, parcel.arrays[-1][1], parcel.block)
        weakref.finalize(block, self._memory.__setitem__, parcel.block, 0)
        return pickle.loads(parcel.pickled, buffers=[block[start:end].data for start, end in parcel.arrays])


class Packer:
    """The sender's side. It never waits: what finds no room goes through the socket."""

    def __init__(self, address: str | None) -> None:
        self._memory: mmap.mmap | None = None
        self._borders = [0]
        if address:
            with suppress(OSError), open(address, "r+b") as file:
                self._memory = mmap.mmap(file.fileno(), _ARENA_BYTES)

    def pack(self, message: object) -> object:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
        arrays, end = [], _ALIGNMENT
        for buffer in buffers:
            start = math.ceil(end / _ALIGNMENT) * _ALIGNMENT
            end = start + buffer.raw().nbytes
            arrays.append((start, end))
        if end < _LEAST_BYTES or self._memory is None:
            return message
        block = self._free_block(self._memory, end)
        if block is None:
            return message
        self._memory[block] = 1
        for buffer, (start, end) in zip(buffers, arrays, strict=True):
            self._memory[block + start : block + end] = buffer.raw()
        return Parcel(pickled, block, arrays)

    def _free_block(self, memory: mmap.mmap, size: int) -> int | None:
        for start, end in pairwise(self._borders):
            if end - start >= size and not memory[start]:
                return start
        # Sizes are powers of two, so that videos of many sizes share few blocks.
        if (end := self._borders[-1] + (1 << size.bit_length())) > _ARENA_BYTES:
            return None
        self._borders.append(end)
        return self._borders[-2]
