"""A grid's folder. Each command appends to a log of its own, so shards share a folder, and folders merge by copying."""

import io
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
import pyarrow.json

from vadkit._io.documents import encode_json, heading, read_versioned
from vadkit._io.drafts import Draft, publish
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike
from vadkit.bench.upgrading import upgrade_cells
from vadkit.data.tables.files import spreadsheet_safe
from vadkit.errors import VadkitError, some
from vadkit.report.pages import REPORT_FILE

GRID_VERSION = 3  # the protocol `paper` takes the paper's settings; adds changed_settings and paper_data_set
GRID_FILE, RESULTS_FILE = "grid.json", "results.csv"
_CELLS, _PENDING_FILE = "cells", "pending.jsonl"
KEPT_RUNS, WORK, DIGESTS = "scores", ".work", ".digests"
# All that a grid and its report may write or replace.
_OWN_NAMES = (RESULTS_FILE, _PENDING_FILE, REPORT_FILE, KEPT_RUNS, "figures", "tables", "meta")
_JSON_COLUMNS = ("reliability", "classes", "resampled", "transfer")
_LINES_AT_ONCE = 20_000
_FIRST_COLUMNS = ("data", "backbone", "model", "set", "stage", "seed", "status", "auc", "ap")


def _line(record: Mapping[str, Any]) -> bytes:
    known = {key: value for key, value in record.items() if value is not None}
    return json.dumps(known | {"format_version": GRID_VERSION}).encode() + b"\n"


class Log:
    def __init__(self, folder: Path) -> None:
        self._path = folder / _CELLS / f"{uuid4().hex[:16]}.jsonl"

    def append(self, records: Iterable[Mapping[str, Any]]) -> None:
        stamp = {"finished": round(time.time(), 3)}
        with writing(self._path):
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.writelines(_line({**each, **stamp}) for each in records)


class TableEntry(TypedDict):
    path: str
    digest: str
    modality: NotRequired[str]


class Description(TypedDict):
    outdated: list[str]
    tables: dict[str, TableEntry]


def read_description(folder: Path) -> Description:
    return read_versioned(folder / GRID_FILE, Description, kind="grid", newest=GRID_VERSION)


def check_folder(folder: Path) -> None:
    if (folder / GRID_FILE).exists():
        read_description(folder)
    elif folder.is_file():
        raise VadkitError(f"{folder}: is a file, and the results need a folder. Choose another --out.")
    elif taken := [name for name in _OWN_NAMES if os.path.lexists(folder / name)]:
        raise VadkitError(f"{folder}: holds {some(taken)}, which a grid would write over. Choose another --out.")


def write_description(
    folder: Path, pending: Iterable[Mapping[str, Any]], outdated: list[str], tables: dict[str, Any]
) -> None:
    """Note the cells still to run, so that a report can show them as missing."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with Draft.claim(folder / ".description.lock"):  # shards share the folder, so they wait for each other
            earlier = read_description(folder)["tables"] if (folder / GRID_FILE).exists() else {}
            described = {**heading("grid", GRID_VERSION), "outdated": outdated, "tables": earlier | tables}
            publish(folder / GRID_FILE, encode_json(described))
            if lines := b"".join(map(_line, pending)):
                publish(folder / _PENDING_FILE, lines)
            else:
                (folder / _PENDING_FILE).unlink(missing_ok=True)


def _parsed(content: bytes) -> pyarrow.Table:
    table = pyarrow.json.read_json(pyarrow.BufferReader(content))
    dates = [(each.name, pyarrow.string()) for each in table.schema if pyarrow.types.is_timestamp(each.type)]
    if dates:  # a table may be named 2024-03-01
        as_text = pyarrow.json.ParseOptions(explicit_schema=pyarrow.schema(dates))
        return pyarrow.json.read_json(pyarrow.BufferReader(content), parse_options=as_text)
    return table


def _pieces(path: Path) -> Iterator[pyarrow.Table]:
    with path.open("rb") as file:
        # A line that a kill cut short is passed over, so its cell runs again.
        whole = (line for line in file if line.startswith(b"{") and line.endswith((b"}\n", b"}\r\n")))
        while content := b"".join(islice(whole, _LINES_AT_ONCE)):
            try:
                piece = _parsed(content)
            except pyarrow.ArrowInvalid as error:
                raise VadkitError(f"{path}: is damaged ({error}). Restore it, or move it away.") from error
            versions = np.ones(len(piece))
            if "format_version" in piece.column_names:
                versions, piece = piece["format_version"].fill_null(1).to_numpy(), piece.drop_columns("format_version")
            if versions.max() > GRID_VERSION:
                raise VadkitError(f"{path}: has a later format version. Upgrade vadkit.")
            if (is_earlier := versions < GRID_VERSION).any():
                yield upgrade_cells(piece.filter(is_earlier))
                piece = piece.filter(~is_earlier)
            yield piece


def _frame(paths: Iterable[Path]) -> pd.DataFrame:
    """In pieces, and with text as Arrow's, which holds a million rows in a few hundred megabytes."""
    pieces = [pyarrow.table({key: pyarrow.array([], "string") for key in ("key", "slot", "status", "cause")})]
    pieces += (piece for path in paths for piece in _pieces(path))
    joined = pyarrow.concat_tables(pieces, promote_options="permissive")
    pieces.clear()
    types = {pyarrow.string(): pd.StringDtype("pyarrow"), pyarrow.bool_(): pd.BooleanDtype()}
    return joined.to_pandas(types_mapper=types.get, split_blocks=True, self_destruct=True)


class Stored:
    """The logs' records, of which `refresh` reads only the new ones."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._sizes = folder, dict[Path, int]()
        self.frame = _frame(())

    def refresh(self) -> Self:
        sizes = {path: os.path.getsize(path) for path in sorted((self._folder / _CELLS).glob("*.jsonl"))}
        if changed := [path for path, size in sizes.items() if self._sizes.get(path) != size]:
            new, self._sizes = _frame(changed), sizes
            frame = pd.concat([self.frame, new], ignore_index=True) if len(self.frame) else new
            if frame["key"].duplicated().any():  # a score outranks a failure, and a later one an earlier
                frame = frame.assign(is_ok=frame["status"] == "ok").sort_values(["is_ok", "finished"], kind="stable")
                frame = frame.drop_duplicates("key", keep="last").drop(columns="is_ok")
            self.frame = frame
        return self

    def current(self) -> pd.DataFrame:
        """Give one row a cell, without those whose inputs have changed since."""
        outdated = read_description(self._folder)["outdated"]
        frame = self.frame[~self.frame["key"].isin(outdated)] if outdated else self.frame
        if frame["slot"].duplicated().any():
            frame = frame.sort_values("finished", kind="stable").drop_duplicates("slot", keep="last")
        return frame[
            [*(key for key in _FIRST_COLUMNS if key in frame), *frame.columns.drop(list(_FIRST_COLUMNS), "ignore")]
        ]


def write_csv(folder: Path, frame: pd.DataFrame) -> Path:
    shown = spreadsheet_safe(frame.drop(columns=["slot", "search", "finished", *_JSON_COLUMNS], errors="ignore"))
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(shown, preserve_index=False), content := io.BytesIO())
    with writing(folder / RESULTS_FILE):
        publish(folder / RESULTS_FILE, content.getbuffer())
    return folder / RESULTS_FILE


def read_results(folder: PathLike) -> pd.DataFrame:
    """Read the results of a grid.

    Args:
        folder: A folder that `vadkit bench` wrote.

    Returns:
        A row for each cell. Its `status` is `ok`, `failed`, `timeout` or, if the cell has yet to run, `missing`.
        Under `select`, its `stage` is `tuning`, with validation figures alone, or `selected`.
    """
    path = Path(folder)
    if not (path / GRID_FILE).exists():
        raise VadkitError(f"{path}: is no grid and no run. Give a folder that vadkit bench or vadkit train wrote.")
    frame = Stored(path).refresh().current()
    if len(pending := _frame(path.glob(_PENDING_FILE))):
        done = set(frame["slot"])
        pending = pending[[slot not in done for slot in pending["slot"]]]
    return (pd.concat([frame, pending]) if len(pending) else frame).reset_index(drop=True)
