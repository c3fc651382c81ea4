"""Files that one process at a time writes, and that get their name only when whole."""

import errno
import fcntl
import io
import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from vadkit.errors import VadkitError

SUFFIX = ".partial"
_FOOTAGE_ENDINGS = (".jpg", ".mp4", ".webm")
# One byte that no file reaches: on SMB, a locked range cannot be read or written through another descriptor.
_LOCK = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 1 << 62, 1, 0)


def _lock(file: io.FileIO, *, wait: bool) -> None:
    """Not flock where it can be helped, since on GPFS that holds only within one node."""
    try:
        if sys.platform == "linux":
            fcntl.fcntl(file, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, _LOCK)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except PermissionError as error:  # how SMB says that it is taken
        raise BlockingIOError(errno.EAGAIN, error.strerror) from error


def footage_mode() -> int:
    """Give the permissions of a new file that holds footage: its owner's alone, unless the user says otherwise."""
    mode = os.environ.get("VADKIT_FOOTAGE_MODE") or "600"
    if not re.fullmatch(r"0?6[046]{2}", mode):
        raise VadkitError(f"VADKIT_FOOTAGE_MODE cannot be {mode!r}. Give 600 (you), 640 (your group) or 644 (all).")
    return int(mode, 8)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Say which file a write failed on, as the system does only when opening fails."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


class Draft:
    """A locked, unfinished file. The lock dies with its process, which tells a dead draft from a live one."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self.file = open(descriptor, "r+b", buffering=0)  # noqa: SIM115 - open for as long as the lock is held

    @classmethod
    def claim(cls, path: Path, *, wait: bool = True, is_footage: bool = False) -> Self:
        """Lock `path`, keeping what a dead writer left. Without `wait`, a live one raises BlockingIOError.

        A picture or a video is known for footage by its name. Any other file that holds some needs `is_footage`.
        """
        is_footage = is_footage or path.name.removesuffix(SUFFIX).lower().endswith(_FOOTAGE_ENDINGS)
        mode = footage_mode() if is_footage else 0o666
        while True:
            draft = cls(path, os.open(path, os.O_RDWR | os.O_CREAT, mode))
            try:
                _lock(draft.file, wait=wait)
            except BaseException:
                draft.release()
                raise
            # The last holder may have renamed or removed the file between our open and our lock.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(draft.file.fileno()), path.stat()):
                    return draft
            draft.release()

    def write(self, content: bytes | memoryview, offset: int = 0) -> None:
        rest = memoryview(content)
        with naming(self.path):
            while rest:
                written = os.pwrite(self.file.fileno(), rest, offset)
                rest, offset = rest[written:], offset + written

    def publish(self, final: Path, size: int) -> None:
        with naming(final):
            self.file.truncate(size)
            os.fsync(self.file.fileno())
        self.path.replace(final)
        self.release()

    def publish_bytes(self, final: Path, content: bytes | memoryview) -> None:
        with naming(final):
            self.write(content)
        self.publish(final, len(content))

    def release(self) -> None:
        """Unlock, leaving the file for the next writer."""
        self.file.close()

    def discard(self) -> None:
        if not self.file.closed:
            self.path.unlink(missing_ok=True)
            self.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()


def publish(path: Path, content: bytes | memoryview, *, is_footage: bool = False) -> None:
    """Replace a file all at once."""
    with Draft.claim(path.with_name(f".{path.name}{SUFFIX}"), is_footage=is_footage) as draft:
        draft.publish_bytes(path, content)


def remove_dead_drafts(folder: Path) -> None:
    for path in folder.glob(f".*{SUFFIX}"):
        with suppress(BlockingIOError, PermissionError):  # another user's is not ours to remove
            Draft.claim(path, wait=False).discard()
