"""A grid's data: what it is called, a hash of its content, and how a cell opens it."""

import hashlib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.addresses import is_hub_address
from vadkit._io.drafts import publish
from vadkit._io.files import file_sha256, stamp, walk_files
from vadkit.data.features.opening import open_features
from vadkit.data.features.release import MANIFEST_FILE, is_release
from vadkit.data.labels.corpus import Corpus, open_corpus
from vadkit.data.labels.loading import load_labels
from vadkit.data.runs.table import TableRun
from vadkit.data.tables.files import ENDINGS
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError
from vadkit.protocols import Protocol
from vadkit.protocols.paper.data_sets import modality_by_name, short_name
from vadkit.training.options import PROTOCOL_OPTIONS
from vadkit.training.tables import fit_table
from vadkit.training.video_options import VideoOptions
from vadkit.video.sources import IMAGE_EXTENSIONS

READING = (
    "dataset",
    "convention",
    "normal",
    "axes",
    "pooled",
)  # the options that say how to read videos' features and labels
_WSADBENCH_BACKBONES = {
    "cv_by_i3d": "i3d",
    "cv_by_x3dm": "x3d",
    "cv_by_mvit_32": "mvit",
    "cv_by_slowfast_r50": "sf50",
    "cv_by_slowfast": "sf",
}
_WSADBENCH_SETS = {"ucf_crime": "ucf-crime"}


class GridInputs:
    """Hashing a release takes long, so each hash is kept in `cache` for as long as its files stay untouched."""

    def __init__(self, root: Path, cache: Path | None) -> None:
        self.root, self._cache = root, cache
        self._digests, self._unsaved = dict[Path, str](), dict[str, str]()
        self.tables: dict[str, dict[str, Any]] = {}  # for the report's modalities and meta-features

    def locate(self, name: str) -> Path:
        return Path(name) if is_hub_address(name) else self.root / name

    def digest(self, path: Path) -> str:
        if is_hub_address(path):  # the manifest has the checksum of every other file
            return file_sha256(open_features(path).path / MANIFEST_FILE)
        if path not in self._digests:
            names = list(walk_files(path, "")) if path.is_dir() else [""]
            marks = hashlib.sha256(repr((path.resolve(), stamp([path / name for name in names]))).encode())
            self._digests[path] = self._content_digest(path, names, marks.hexdigest()[:24])
        return self._digests[path]

    def _content_digest(self, path: Path, names: list[str], marks: str) -> str:
        if self._cache is None:  # a dry run only counts
            return marks
        with suppress(OSError):
            if len(known := (self._cache / marks).read_text()) == 64:
                return known
        digest = hashlib.sha256(repr([(name, file_sha256(path / name)) for name in names]).encode()).hexdigest()
        self._unsaved[marks] = digest
        return digest

    def save_digests(self) -> None:
        with suppress(OSError):  # they only save time
            for marks, digest in self._unsaved.items():
                assert self._cache
                self._cache.mkdir(exist_ok=True)
                publish(self._cache / marks, digest.encode())

    def describe(self, paths: dict[str, list[Path]], options: dict[str, Any], modality: str | None) -> dict[str, str]:
        """Give the columns `data` and, for video, `backbone`, spelled as the paper does."""
        if "table" in paths:
            (table,) = paths["table"]
            if table.suffix.lower() not in ENDINGS:
                raise VadkitError(f"{table}: is no table. Give .csv, .parquet or .npz files.")
            written = table.relative_to(self.root) if table.is_relative_to(self.root) and self.root.parts else table
            described = {"path": str(table.absolute()), "digest": self.digest(table)}
            self.tables[str(written)] = described | {"modality": modality or _modality(table), **options}
            return {"data": short_name(table)}
        first = paths["features"][0].resolve()
        labels = [path.resolve() for path in paths.get("labels", ())]
        if first.parent.name.lower().startswith("cv_by_"):
            data = _WSADBENCH_SETS.get(first.name.lower(), first.name.lower())
        elif labels:
            data = labels[0].parent.name if labels[0].name == "labels.csv" else labels[0].stem
        else:
            data = first.parent.parent.name if first.parent.name == "features" else first.name
        return {"data": data, "backbone": "+".join(map(_backbone, paths["features"]))}


def _modality(table: Path) -> str:
    """`vadkit embed` names its encoder in an .npz file, and gives an image its file's name as its id."""
    if table.suffix.lower() == ".npz":
        # A damaged file is reported when its cells open it.
        with suppress(OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile), np.load(table) as file:
            if {"encoder", "ids"} <= set(file):
                return "image" if Path(str(file["ids"][0])).suffix.lower() in IMAGE_EXTENSIONS else "text"
    return modality_by_name(table.absolute())


def is_wsadbenchs(features: list[Path]) -> bool:
    """Tell whether they are a folder of WSADBench's release, such as CV_by_I3D/UCF_Crime."""
    return len(features) == 1 and features[0].resolve().parent.name.lower() in _WSADBENCH_BACKBONES


def _backbone(store: Path) -> str:
    if (parent := store.resolve().parent.name.lower()).startswith("cv_by_"):
        return _WSADBENCH_BACKBONES.get(parent, parent)
    recipe = open_features(store).recipes[0] if is_hub_address(store) or (store / "store.json").exists() else None
    if recipe is None:
        return store.resolve().name
    return f"{recipe.backbone} fast" if recipe.fast else recipe.backbone


def _paths(options: dict[str, Any], key: str) -> list[Path]:
    return list(map(Path, options.get(key, ())))


def has_cells(options: dict[str, Any]) -> bool:
    stores = _paths(options, "features")
    return len(stores) == 1 and _is_vadkits(stores[0]) and open_features(stores[0]).has_cells


def _is_vadkits(features: Path) -> bool:
    return is_hub_address(features) or (features / "store.json").exists() or is_release(features)


def has_one_split(options: dict[str, Any]) -> bool:
    """Tell whether the data names its test set, so that every seed has the same."""
    if "table" in options:
        return "split_column" in options
    store = open_features(_paths(options, "features"), axes=options.get("axes"))
    reading = {key: options.get(key) for key in ("dataset", "convention", "normal")}
    labels = load_labels(store, _paths(options, "labels"), **reading)
    return any(label.split for label in labels.videos)


def open_videos(options: dict[str, Any]) -> Corpus:
    reading = {key: options.get(key, getattr(VideoOptions, key)) for key in (*READING, "seed")}
    return open_corpus(_paths(options, "features"), _paths(options, "labels"), **reading)


@lru_cache(maxsize=1)
def _table(path: Path, label_column: str | None, decimal: str | None, _changed_at: int) -> Table:
    return Table(path, [label_column or "label"], decimal)


def fit_on_table(options: dict[str, Any], make_learner: Callable[[Protocol], Any]) -> TableRun:
    (path,), label_column = _paths(options, "table"), options.get("label_column")
    table = _table(path, label_column, options.get("decimal"), path.stat().st_mtime_ns)
    protocol = Protocol(**{key: value for key, value in options.items() if key in PROTOCOL_OPTIONS})
    choices = {key: options.get(key) for key in ("column_kinds", "split_column", "validation")}
    ignored = options.get("ignore_columns", ())
    return fit_table(table, make_learner(protocol), protocol, label_column, ignored, progress=False, **choices)
