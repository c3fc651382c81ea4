"""A record names its source, run and outside stores by relative path, so that a project can be moved or copied.

It also says where its folder was, which serves if the folder alone has moved.
"""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from vadkit._io.paths import find_moved
from vadkit.data.detections.footage import Footage
from vadkit.data.features.meta import Origin


def _with_paths(footage: Footage, convert: Callable[[str], str]) -> Footage:
    source = footage.source.copy()
    if "path" in source:
        source["path"] = convert(source["path"])
    return replace(footage, source=source, run=convert(footage.run), features=list(map(convert, footage.features)))


def as_stored(footage: Footage, folder: Path) -> Footage:
    def relative(path: str) -> str:
        if not os.path.isabs(path):
            return path
        steps = os.path.relpath(path, folder)
        return steps if steps.startswith("../") else f"./{steps}"

    return replace(_with_paths(footage, relative), written_in=os.path.abspath(folder))


def as_opened(footage: Footage, folder: Path) -> Footage:
    def absolute(path: str) -> str:
        if not path.startswith(("./", "../")):
            return path
        now, earlier = (os.path.abspath(os.path.join(each, path)) for each in (folder, footage.written_in or folder))
        return now if now == earlier or os.path.exists(now) or not os.path.exists(earlier) else earlier

    return _with_paths(footage, absolute)


def moved_source(source: Origin, folder: Path) -> Origin:
    """Find a source that is known by its absolute path alone, as in a store, after its project has moved."""

    def is_it(path: Path) -> bool:
        return os.path.isdir(path) or (os.path.isfile(path) and path.stat().st_size == source.get("bytes"))

    if "path" not in source or os.path.exists(source["path"]):
        return source
    found = find_moved(Path(source["path"]), folder, is_it)
    return {**source, "path": str(found)} if found else source


def with_moved_neighbours(footage: Footage, folder: Path) -> Footage:
    """The same for all the paths of a record that an earlier release wrote."""

    def moved(path: str) -> str:
        is_missing = os.path.isabs(path) and not os.path.exists(path)
        return str(find_moved(Path(path), folder, os.path.isdir) or path) if is_missing else path

    return replace(_with_paths(footage, moved), source=moved_source(footage.source, folder))
