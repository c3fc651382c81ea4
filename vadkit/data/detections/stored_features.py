"""The features of a folder's videos. They go by their footage, since a store may give a name to other footage."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from vadkit.data.detections.footage import Footage
from vadkit.data.features.base import Features
from vadkit.data.features.opening import open_features
from vadkit.data.features.removing import remove_videos, rename_video
from vadkit.data.features.store import STORE_FILE, meta_path, read_meta
from vadkit.errors import VadkitError

_SET_ASIDE = "earlier"
_SAMPLED_ROWS = 64


def fingerprint_in(store: Features, name: str) -> str:
    """Give the source's fingerprint or, for someone else's arrays, one of their values."""
    if fingerprint := store.meta(name).get("source", {}).get("fingerprint"):
        return fingerprint
    bag = store.cells(name) if store.has_cells else store.bag(name)
    digest = hashlib.sha256(repr(bag.shape).encode())
    for row in np.unique(np.linspace(0, len(bag) - 1, _SAMPLED_ROWS).astype(int)):
        digest.update(np.asarray(bag[row : row + 1]).tobytes())
    return f"features:{digest.hexdigest()}"


def own_stores(folder: Path) -> list[Path]:
    return [path.parent for path in sorted(folder.glob(f"features/*/{STORE_FILE}"))]


def _name_aside(fingerprint: str) -> str:
    return f"{_SET_ASIDE}/{hashlib.sha256(fingerprint.encode()).hexdigest()[:20]}"


def names_in_stores(footage: Footage) -> list[str]:
    """Give the names under which a store may hold its features."""
    name = footage.stored_as or footage.id
    return [name, _name_aside(footage.fingerprint)] if footage.fingerprint else [name]


def make_way(store: Path, name: str, held: str, wanted: str) -> None:
    """Set aside the features of the footage that `name` has held, and bring back any of that which wants the name."""
    rename_video(store, name, _name_aside(held))
    if meta_path(store, _name_aside(wanted)).exists():
        rename_video(store, _name_aside(wanted), name)


def remove_features(folder: Path, names: Iterable[str], remaining: Iterable[Footage]) -> None:
    """Delete these from the folder's own stores, and all that was set aside, unless a remaining video needs them."""
    needed = {(name, footage.fingerprint) for footage in remaining for name in names_in_stores(footage)}
    names = set(names)
    for store in own_stores(folder):
        aside = {f"{_SET_ASIDE}/{path.name[:20]}" for path in store.glob(f"{_SET_ASIDE}/{'[0-9a-f]' * 20}.meta.json")}
        unneeded = []
        for name in names | aside:
            fingerprint = ""
            with suppress(VadkitError, KeyError):
                fingerprint = read_meta(store, name)["source"]["fingerprint"]
            if (name, fingerprint) not in needed:
                unneeded.append(name)
        if unneeded:
            remove_videos(store, unneeded)


class StoredFeatures:
    """Opens each store once."""

    def __init__(self, folder: Path, axes: str | None = None) -> None:
        self._folder, self._axes = folder, axes
        self._opened: dict[tuple[Path, ...], Features | None] = {}

    def folders_of(self, footage: Footage) -> tuple[Path, ...]:
        return tuple(self._folder / name for name in footage.features)

    def store_of(self, footage: Footage) -> Features | None:
        folders = self.folders_of(footage)
        if folders not in self._opened:
            is_there = bool(folders) and all(folder.is_dir() for folder in folders)
            self._opened[folders] = open_features(folders, axes=self._axes) if is_there else None
        return self._opened[folders]

    def name_of(self, footage: Footage) -> str | None:
        """Give the name under which its store holds this very footage, if it does."""
        store = self.store_of(footage)
        for name in names_in_stores(footage):
            if store and name in store and footage.fingerprint in ("", fingerprint_in(store, name)):
                return name
        return None
