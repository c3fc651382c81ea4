"""Finding the videos below the user's paths, and telling when one has changed."""

import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from vadkit.data.features.ids import without_extension
from vadkit.data.features.meta import Origin
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

IMAGE_EXTENSIONS = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Previews, snapshots and deleted files, as Synology, QNAP, Asustor, Buffalo, Windows, macOS and fsck keep them.
_SYSTEM_FOLDERS = {
    *("@eadir", "@tmp", "@sharebin", "#recycle", "#snapshot"),
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode", "trashbox", "~snapshot"),
    *("$recycle.bin", "recycler", "system volume information"),
    *("__macosx", "network trash folder", "lost+found"),
}
_described: dict[str, Origin] = {}  # so that a file that was only touched is read through once
_NUMBER = re.compile(r"[0-9]+")


class Source(NamedTuple):
    id: str
    path: Path  # absolute: a video file, or a folder of frames


def _is_hidden(name: str) -> bool:
    # Dot files include the `._clip.mp4` that macOS leaves on shared disks.
    return name.startswith(".") or name.casefold() in _SYSTEM_FOLDERS


def _entries(folder: Path) -> list[Path]:
    return sorted(folder / name for name in os.listdir(folder) if not _is_hidden(name))


def _numbered_images(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in IMAGE_EXTENSIONS and _NUMBER.search(path.stem)]


def _nested_images(folder: Path) -> list[Path]:
    """Some copies of TAD keep a video's frames in numbered folders inside a folder named like a video."""
    if without_extension(folder.name) == folder.name:
        return []
    images = []
    for image in _numbered_images(sorted(folder.rglob("*"))):
        parts = image.relative_to(folder).parts
        if any(map(_is_hidden, parts)):
            continue
        if not all(part.isdecimal() for part in parts[:-1]):
            return []
        images.append(image)
    return images


def frame_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return a folder's frames in numeric order, and the numbered images that are named unlike them."""
    images = _nested_images(folder) or _numbered_images(_entries(folder))
    numbers_restart = len({path.name for path in images}) < len(images)
    patterns = {path: _NUMBER.sub("#", path.stem.casefold()) for path in images}
    commonest = max(Counter(patterns.values()).items(), key=lambda item: item[1], default=("", 0))[0]
    frames: dict[tuple[int, ...], Path] = {}
    for path in images:
        number = tuple(map(int, _NUMBER.findall(str(path.relative_to(folder)) if numbers_restart else path.stem)))
        if patterns[path] == commonest and frames.setdefault(number, path) != path:
            raise VadkitError(f"{frames[number].name} and {path.name} are the same frame. Remove one.")
    others = [path for path in images if patterns[path] != commonest]
    return [frames[number] for number in sorted(frames)], others


def _videos_below(folder: Path, others: list[Path], parents: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield video files and folders of frames, and add the files that are neither to `others`."""
    if (real := folder.resolve()) in parents:  # a link to a folder above it
        return
    try:
        entries = _entries(folder)
    except OSError:
        yield folder  # reading it will fail in its turn, and be named with the other failures
        return
    if _nested_images(folder):
        yield folder
        return
    videos: list[Path] = []
    for entry in entries:
        if entry.is_dir():
            videos += _videos_below(entry, others, parents | {real})
        elif without_extension(entry.name) != entry.name:
            videos.append(entry)
    images = _numbered_images(entries)
    if images and not videos:
        yield folder
    else:
        yield from videos
        others += (entry for entry in entries if entry.is_file() and without_extension(entry.name) == entry.name)


def find_sources(inputs: Iterable[str | os.PathLike[str]]) -> list[Source]:
    found: dict[str, Path] = {}
    others: list[Path] = []
    for given in inputs:
        root = Path(os.path.abspath(given))
        if not root.exists():
            raise VadkitError(f"{given}: no such file or folder. Give the videos, or a folder that holds them.")
        paths = list(_videos_below(root, others)) if root.is_dir() else [root]
        if not paths:
            raise VadkitError(
                f"{given}: holds no videos and no numbered images. Check the folder, or name a video of an "
                "unusual extension directly."
            )
        for path in paths:
            video = without_extension(path.name if path == root else path.relative_to(root).as_posix())
            if found.setdefault(video, path) != path:
                raise VadkitError(
                    f"{found[video]} and {path} would both be stored as {video!r}. Rename one, or give a "
                    "folder above both."
                )
    if unread := [path.name for path in sorted(set(others) - set(found.values()))]:
        log.info("Not taken for videos: %s.", some(unread, 5))
    return [Source(video, path) for video, path in sorted(found.items())]


def _files(path: Path) -> list[Path]:
    files = frame_files(path)[0] if path.is_dir() else [path]
    for file in files:
        if not file.is_file():
            raise VadkitError(f"{file.name} is a broken link, or no ordinary file. Restore or remove it.")
    return files


def describe_source(path: Path, known: Origin | None = None) -> Origin:
    """Fingerprint a source by its content; `known` saves reading it again while no file was touched."""
    files = _files(path)
    stats = [file.stat() for file in files]
    times = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]
    stamp = hashlib.sha256(repr(times).encode()).hexdigest()[:16]
    if known and known.get("stamp") == stamp:
        return {**known, "path": str(path)}  # a folder above it may have moved
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return {
        "path": str(path),
        "bytes": sum(each.st_size for each in stats),
        "fingerprint": f"sha256:{digest.hexdigest()}",
        "stamp": stamp,
    }


def source_state(source: Origin) -> Literal["same", "gone", "changed", "unknown"]:
    """Tell whether a recorded source still holds that footage."""
    if not (path := source.get("path")):
        return "unknown"
    if not Path(path).exists():
        return "gone"
    if "fingerprint" not in source:
        return "same"
    try:
        now = _described[path] = describe_source(Path(path), _described.get(path, source))
    except (VadkitError, OSError):
        return "changed"
    return "same" if now["fingerprint"] == source["fingerprint"] else "changed"
