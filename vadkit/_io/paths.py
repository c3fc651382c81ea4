"""Paths as callers give them."""

import os
from collections.abc import Callable, Iterable
from itertools import chain, count
from pathlib import Path

PathLike = str | os.PathLike[str]


def as_paths(given: PathLike | Iterable[PathLike] | None) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]


def unused_path(wanted: Path) -> Path:
    paths = chain([wanted], (wanted.with_name(f"{wanted.name}-{number}") for number in count(2)))
    return next(path for path in paths if not path.exists())


def find_moved(path: Path, folder: Path, is_it: Callable[[Path], bool] = Path.exists) -> Path | None:
    """Look for what `folder` knows by an absolute path, in case a folder above both has been moved or renamed."""
    for above in Path(os.path.abspath(folder)).parents:
        for first in range(1, len(path.parts)):
            if is_it(candidate := above.joinpath(*path.parts[first:])):
                return candidate
    return None
