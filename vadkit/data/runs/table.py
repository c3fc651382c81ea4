"""The folder of a run on a table, which can be shared since the table's rows are in another folder beside it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

import h5py
import msgspec
import numpy as np

from vadkit import __version__
from vadkit._io.documents import Count, encode_json, heading, read_versioned
from vadkit._io.drafts import publish
from vadkit._io.hdf5 import new_hdf5
from vadkit.data.runs.figures import RowFigures, read_figures, write_figures
from vadkit.data.runs.folders import MODEL_FILE, REMEDY, RUN_FILE
from vadkit.errors import VadkitError

TABLE_RUN_VERSION = 3
RANKED_FILE = "ranked.csv"
RANKING_PAGE = "ranked.html"
SEEDS_DRAFT_SUFFIX = ".seeds"  # of a folder of seeds, until all are trained
_ARRAYS = ("rows", "labels", "scores")


class _TableConfig(TypedDict):
    model: str
    settings: dict[str, Any]
    table: str
    protocol: Literal["clean", "paper"]
    seed: Count
    platt: bool
    keeps_rows: NotRequired[bool]
    counts: dict[str, Any]
    losses: list[float]
    fit_seconds: float
    score_seconds: float
    sigmoid: NotRequired[tuple[float, float]]
    scale: NotRequired[tuple[list[float], list[float]]]


class _Encoding(TypedDict):
    medians: dict[str, float]
    with_gaps: list[str]
    categories: dict[str, list[str]]
    left_out: list[str]
    separator: NotRequired[str]
    marks: NotRequired[dict[str, Literal[".", ","]]]
    commonest: NotRequired[dict[str, str]]
    units: NotRequired[dict[str, str]]
    free_text: NotRequired[list[str]]


class _TableRunFile(TypedDict):
    config: _TableConfig
    encoding: _Encoding
    rows_folder: NotRequired[Annotated[str, msgspec.Meta(pattern=r"^(\.\./){1,2}rows-of-[^/]+$")] | None]


def rows_folder_for(run: Path, name: str) -> str:
    """Name a new run's folder of rows, relative to the run. By its random end, no other run's passes for it."""
    above = "../.." if run.parent.suffix == SEEDS_DRAFT_SUFFIX else ".."  # seeds are shared as one folder
    return f"{above}/rows-of-{name}-{os.urandom(3).hex()}"


@dataclass(frozen=True, kw_only=True, repr=False)
class TableRun:
    path: Path
    config: dict[str, Any]
    encoding: dict[str, Any]
    rows: np.ndarray  # the test rows' places in the table, from 0: (rows,) or (bags, size)
    labels: np.ndarray  # theirs, in the same shape
    scores: np.ndarray
    test_sets: dict[str, np.ndarray]  # by OOD rate: a mask over `rows`
    metrics: dict[str, Any]
    lines: np.ndarray | None = None  # the test rows' lines in a CSV file, in the shape of `rows`
    rows_folder: str | None = None  # relative to `path`; up to version 2, the run itself holds the rows

    def __repr__(self) -> str:
        return f"<TableRun {self.path}: {self.config['model']}>"

    @property
    def rows_path(self) -> Path | None:
        if not self.rows_folder:
            return None
        whole = os.path.normpath(self.path.resolve() / self.rows_folder)
        return Path(whole if self.path.is_absolute() else os.path.relpath(whole))

    @property
    def model_file(self) -> Path:
        """A model that scores by its training rows lies with the rows, unless somebody has copied it into the run."""
        own = self.path / MODEL_FILE
        if own.exists() or not (self.config.get("keeps_rows") and self.rows_path):
            return own
        if not (apart := self.rows_path / MODEL_FILE).exists():
            raise VadkitError(
                f"{apart}: is missing. {self.config['model']} holds its training rows, so it is kept apart from the "
                f"run. Whoever may have those rows can copy that file into {self.path}."
            )
        return apart

    def write(self, folder: Path) -> None:
        described = {
            "vadkit": __version__,
            "config": self.config,
            "encoding": self.encoding,
            "rows_folder": self.rows_folder,
        }
        publish(folder / RUN_FILE, encode_json(heading("table-run", TABLE_RUN_VERSION) | described))
        write_figures(folder, self.metrics)
        with new_hdf5(folder / "scores.h5") as file:
            file.update({name: getattr(self, name) for name in _ARRAYS})
            if self.lines is not None:
                file["lines"] = self.lines
            file.create_group("test_sets").update(self.test_sets)

    @classmethod
    def read(cls, folder: Path) -> Self:
        document = read_versioned(folder / RUN_FILE, _TableRunFile, kind="table-run", newest=TABLE_RUN_VERSION)
        try:
            with h5py.File(folder / "scores.h5", "r") as file:
                arrays = {name: file[name][()] for name in _ARRAYS}
                lines = file["lines"][()] if "lines" in file else None
                test_sets = {rate: file["test_sets"][rate][()] for rate in sorted(file["test_sets"], key=int)}
        except (OSError, KeyError) as error:
            raise VadkitError(f"{folder / 'scores.h5'}: is missing or damaged. {REMEDY}") from error
        return cls(
            path=folder,
            config=dict(document["config"]),
            encoding=dict(document["encoding"]),
            **arrays,
            test_sets=test_sets,
            metrics=read_figures(folder, RowFigures),
            lines=lines,
            rows_folder=document.get("rows_folder"),
        )
