"""A CSV file's header and rows. A damaged line is refused, since pandas would fill it up or swallow the next ones."""

import csv
import logging
import mmap
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.csv

from vadkit._io.csv_rows import numbered_rows
from vadkit.data.tables.limits import MAX_COLUMNS, check_size
from vadkit.data.tables.words import column_key
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

_HEADER_WITHIN_LINES = 50
_FEW_LINES = 10  # do not show that a column is always filled
_LONGEST_CELL = 2**31 - 1
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt)\s*:?", re.IGNORECASE)


class _Layout(NamedTuple):
    separator: str
    above: int  # rows above the header
    header: list[str]


def read_csv(path: Path, expected: Collection[str]) -> pd.DataFrame:
    """Give the cells as text, by the line on which each row starts, and the separator in `attrs`."""
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        layout = _find_header(path, expected)
        cells = _read_regular(path, layout)
        if cells is None:
            cells = _read_irregular(path, layout)
    finally:
        csv.field_size_limit(usual_limit)
    header, is_filled = cells.iloc[0], cells != ""
    # Files joined end to end repeat their header, and the byte order mark before it.
    alike = cells[cells[0].str.lstrip("\ufeff") == header[0]]
    headers = alike.index[(alike.iloc[:, 1:] == header[1:]).all(axis=1)]
    kept = cells.loc[is_filled.any(axis=1) & ~cells.index.isin(headers), is_filled.any(axis=0)]
    _check_for_totals(path, kept)
    frame = kept.set_axis([header[place] or f"unnamed {place + 1}" for place in kept.columns], axis=1)
    frame.attrs["separator"] = layout.separator
    return frame


def _read_regular(path: Path, layout: _Layout) -> pd.DataFrame | None:
    """Read a file in which every row has the header's width. Any other needs a look at each row."""
    names = [str(place) for place in range(len(layout.header))]
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=layout.above, column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.string())),
        )
    except pyarrow.ArrowInvalid:
        return None
    cells = table.to_pandas().set_axis(range(len(names)), axis=1)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b"\0") >= 0:  # which pads a cell, and where pandas ends it
            return None
        has_quotes, last_line = content.find(b'"') >= 0, content[content.rfind(b"\n") + 1 :]
    lines = _lines_of_quoted_rows(path, layout, cells) if has_quotes else np.arange(len(cells)) + layout.above + 1
    if lines is None:
        return None
    cells = cells.apply(lambda column: column.str.strip())
    may_be_cut = bool(last_line) and (b'"' in last_line or (cells.iloc[-1] == "").any())
    if may_be_cut or cells.iloc[0].tolist() != [name.strip() for name in layout.header]:
        return None
    return cells.set_axis(pd.Index(lines, name="line"))


def _lines_of_quoted_rows(path: Path, layout: _Layout, cells: pd.DataFrame) -> np.ndarray | None:
    """Give each row's first line, or None if a line break or a quote within a cell may be a stray quote's doing."""
    is_doubtful = cells.apply(lambda column: column.str.contains('[\r\n"]')).any(axis=1).to_numpy()
    doubtful, lengths = cells[is_doubtful].to_numpy().tolist(), np.ones(len(cells), int)
    lengths[is_doubtful] = [1 + len(_LINE_BREAK.findall(",".join(row))) for row in doubtful]
    ends = layout.above + lengths.cumsum()
    if doubtful:
        with path.open(encoding="utf-8-sig", newline="") as file:
            text = file.readlines()
        own = (text[end - length : end] for end, length in zip(ends[is_doubtful], lengths[is_doubtful], strict=True))
        try:
            if [row for _, row, _ in numbered_rows(path, chain.from_iterable(own), layout.separator)] != doubtful:
                return None
        except VadkitError:  # which is raised again with the right lines
            return None
    return ends - lengths + 1


def _read_irregular(path: Path, layout: _Layout) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = _check_rows(path, islice(numbered_rows(path, file, layout.separator), layout.above, None))
    cells = pd.read_csv(
        path,
        sep=layout.separator,
        skiprows=layout.above,
        header=None,
        usecols=range(len(layout.header)),
        skip_blank_lines=False,
        skipinitialspace=True,
        dtype=str,
        na_filter=False,
        encoding="utf-8-sig",
    )
    return cells.fillna("").apply(lambda column: column.str.strip()).set_axis(pd.Index(lines, name="line"))


def _is_name(cell: str) -> bool:
    return any(map(str.isalpha, cell.strip("0123456789.,+-eE "))) or cell.strip() in ("e", "E")


def _find_header(path: Path, expected: Collection[str]) -> _Layout:
    """The header is the row with the most names."""
    wanted, candidates = set(map(column_key, expected)), []
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(islice(iter(lambda: file.readline(1 << 24), ""), _HEADER_WITHIN_LINES))
    for separator in ",;\t|":
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        for place, row in enumerate(rows):
            known, names = len(wanted.intersection(map(column_key, row))), sum(map(_is_name, row))
            # Above a header stand only titles, which fill fewer cells. A frame's index has no name.
            is_on_top = filled[place] > max(filled[:place], default=0) and filled[place] >= max(filled) - 1
            if known or (is_on_top and names == filled[place]):
                candidates.append((known, names, -place, separator, row))
    if not candidates:
        raise VadkitError(f"{path}: has no header. Add a first row that names the columns.")
    *_, place, separator, header = max(candidates, key=lambda each: each[:3])
    check_size(path, len(header), MAX_COLUMNS, "columns")
    return _Layout(separator, -place, header)


def _check_rows(path: Path, rows: Iterator[tuple[int, list[str], bool]]) -> np.ndarray:
    """Take the header and what follows, and give each row's line."""
    first, header, _ = next(rows)
    named = max(place for place, name in enumerate(header, 1) if name.strip())
    lines, short, ending_empty, unended = [first], {}, [], None
    for line, cells, is_ended in rows:
        lines.append(line)
        if is_ended and len(cells) == len(header) and cells[named - 1].strip():
            continue
        if not any(map(str.strip, cells)):
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise VadkitError(
                f"{path}, line {line}: has {len(cells)} cells, and the header has {len(header)}. "
                "Quote each value that holds the separator."
            )
        if len(cells) < named:
            short[line] = len(cells)
        elif not cells[named - 1].strip():
            ending_empty.append(line)
        unended = None if is_ended else line
    if ending_empty == [unended]:
        message = (
            f"{path}, line {unended}: ends where {header[named - 1]} should be, so the file may be cut short. "
            "Complete the line or remove it; if the cell is empty, add a line break."
        )
        if len(lines) > _FEW_LINES:
            raise VadkitError(message)
        log.warning(message)
    # Some programs leave out the empty cells at the end of a row, but then they always do.
    if short and (len(short) == 1 or ending_empty or unended in short):
        line = unended if unended is not None and unended in short else next(iter(short))
        raise VadkitError(
            f"{path}, line {line}: has {short[line]} of the header's {named} cells, so it is cut short or is no row. "
            "Complete the line or remove it."
        )
    if short:
        log.warning("%s: lines %s have too few cells. Taking their last cells as empty.", path, some(short))
    return np.array(lines)


def _check_for_totals(path: Path, cells: pd.DataFrame) -> None:
    if len(cells) > 1 and _TOTAL.fullmatch(word := next(filter(None, last := cells.iloc[-1]))):
        place = (last == word).idxmax()
        if (cells[place] == word).sum() == 1 and (place == 0 or (last == "").any()):
            raise VadkitError(f"{path}, line {last.name}: starts with {word!r}, like a row of totals. Remove it.")
