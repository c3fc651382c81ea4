"""Finding and opening files that someone else may have made."""

import hashlib
import os
import tokenize
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vadkit.errors import VadkitError

MAX_TEXT_BYTES = 100_000_000
# A thousand times the longest feature vector in use, with its ten crops.
MAX_CLIP_VALUES = 1 << 25


def walk_files(root: Path, *endings: str) -> Iterator[str]:
    """Yield the paths below `root`, with `/`, of the visible files with these endings in any letter case."""
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # a link that leads in a circle
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (prefix + name for name in sorted(names) if name.lower().endswith(endings) and name[0] != ".")


def check_inside(path: Path, root: Path) -> Path:
    target, real_root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    if not any(target.is_relative_to(folder) for folder in [real_root, *_hub_blob_folders(real_root)]):
        raise VadkitError(f"{path}: is a link that leads out of {root}. If you trust it, copy the folder with cp -rL.")
    return path


def _hub_blob_folders(root: Path) -> Iterator[Path]:
    """In the Hub's cache, the files of `REPOSITORY/snapshots/COMMIT` are links into its `blobs`, or the cache's."""
    for folder in root.parents:
        if folder.name == "snapshots":
            yield folder.parent / "blobs"
            yield folder.parent.parent / "blobs"


def map_array(path: Path) -> np.ndarray:
    """Memory-map a .npy file. One that is shorter than its header claims, or holds a pickle, is refused unread."""
    try:
        if not path.is_file():
            raise VadkitError(f"{path}: is missing. Extract or download it again.")
        with np.errstate(over="ignore"):  # numpy's own sum of an absurd size overflows
            array = np.lib.format.open_memmap(path, mode="r")
        if array.size > MAX_CLIP_VALUES * max(array.shape[:1], default=1):
            raise ValueError(f"a row of shape {array.shape[1:]} is past the limit of {MAX_CLIP_VALUES:,} values")
        return array
    except VadkitError:
        raise
    except (OSError, ValueError, EOFError, OverflowError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise VadkitError(
            f"{path}: is cut short or is no array of numbers ({error}). Extract or download it again."
        ) from error


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise VadkitError(f"{path}: is over {MAX_TEXT_BYTES // 10**6} MB, so no label file. Check the path.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VadkitError(f'{path}: is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except OSError as error:
        raise VadkitError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(paths: list[Path]) -> str:
    """Tell, without reading them, whether files have changed."""
    marks = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in paths]
    return hashlib.sha256(repr(marks).encode()).hexdigest()[:16]
