"""The one way in which a command writes a folder: alone, and so that a failure leaves what was there whole."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vadkit._io.drafts import SUFFIX, Draft
from vadkit.errors import VadkitError

_STAGE = ".staged"


class FolderTaken(VadkitError):
    """The folder is another writer's, or holds someone else's files."""


@contextmanager
def writing(path: Path, stage: Path | None = None) -> Iterator[None]:
    """Refuse in words when a write to `path` fails. Files below `stage` are named as they would have been."""
    try:
        yield
    except OSError as error:
        failed = Path(os.fsdecode(error.filename or path))
        if stage and failed.is_relative_to(stage):
            failed = path / failed.relative_to(stage)
        if failed.name.endswith(SUFFIX):
            failed = failed.with_name(failed.name.removeprefix(".").removesuffix(SUFFIX))
        raise VadkitError(
            f"{failed}: cannot be written ({error.strerror or error}). Free some space or choose a writable --out, "
            "then run the command again. Earlier results are whole."
        ) from error


def _claim(lock: Path, path: Path) -> Draft:
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        return Draft.claim(lock, wait=False)
    except BlockingIOError:
        raise FolderTaken(f"{path}: another vadkit is writing it. Wait for that, or choose another --out.") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and refuse a second writer until the block ends or its process dies."""
    with writing(folder), _claim(folder / ".lock", folder):
        yield


@contextmanager
def _stage(stage: Path, final: Path) -> Iterator[None]:
    shutil.rmtree(stage, ignore_errors=True)  # a dead writer's
    try:
        with writing(final, stage):
            stage.mkdir()
            yield
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def staged(folder: Path, last: str) -> Iterator[Path]:
    """Yield a folder to fill, whose files replace those of a locked `folder` only if the block succeeds.

    The file `last`, which says what the others are, comes after them.
    """
    with _stage(stage := folder / _STAGE, folder):
        yield stage
        names = [path.relative_to(stage) for path in stage.rglob("*") if path.is_file()]
        for parent in {name.parent for name in names}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for name in sorted(names, key=lambda name: name == Path(last)):
            (stage / name).replace(folder / name)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `path` only if the block succeeds."""
    whole = Path(os.path.abspath(path))
    with writing(path), _claim(whole.with_name(f".{whole.name}.lock"), path):
        for dead in whole.parent.glob(f".{glob.escape(whole.name)}.{'[0-9a-f]' * 8}{SUFFIX}"):
            shutil.rmtree(dead, ignore_errors=True)
        with _stage(stage := whole.with_name(f".{whole.name}.{os.urandom(4).hex()}{SUFFIX}"), path):
            yield stage
            stage.rename(whole)
