"""A CSV file as people save it: any separator, a title above the header, and headings spelled freely."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, Self

from vadkit._io.csv_rows import numbered_rows
from vadkit._io.files import read_text
from vadkit.errors import VadkitError, some

_HEADER_WITHIN_LINES = 50
Parsers = Mapping[str, Callable[[str], Any]]


def _columns(headings: list[str], parsers: Parsers) -> list[str]:
    by_letters = {name.replace("_", ""): name for name in parsers}
    return [by_letters.get(re.sub(r"[\W_]", "", each.casefold()), each.strip()) for each in headings]


@dataclass
class Sheet:
    """The cells as they were typed, so that writing it back loses nothing."""

    path: Path
    parsers: Parsers  # of the known columns
    header: list[str]
    rows: dict[int, list[str]]  # by line
    title: list[list[str]]
    separator: str

    @classmethod
    def read(cls, path: Path, parsers: Parsers, needed: Collection[str]) -> Self | None:
        """Take the separator that reveals a header with the `needed` columns, or give None if none does."""
        text = read_text(path)
        try:
            for separator in ",;\t|":
                reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
                title: list[list[str]] = []
                for cells in islice(reader, _HEADER_WITHIN_LINES):
                    if set(needed) <= set(_columns(cells, parsers)):
                        rows = islice(numbered_rows(path, io.StringIO(text), separator), len(title) + 1, None)
                        return cls(path, parsers, cells, {line: row for line, row, _ in rows}, title, separator)
                    title.append(cells)
        except csv.Error as error:
            raise VadkitError(f"{path}: is no CSV file ({error}). Check for an unclosed quote.") from error
        return None

    @property
    def columns(self) -> list[str]:
        return _columns(self.header, self.parsers)

    def parse(self, build: Callable[[dict[str, Any], str], Any]) -> Iterator[tuple[int, Any]]:
        """Yield each row's line, and what `build` makes of its values and its place. A ValueError names that place."""
        columns = self.columns
        if doubled := [name for name in self.parsers if columns.count(name) > 1]:
            raise VadkitError(f"{self.path}: has more than one column {some(doubled)}. Keep one.")
        for line, row in self.rows.items():
            cells, origin = [cell.strip() for cell in row], f"{self.path}, line {line}"
            # Files joined end to end repeat their header.
            if any(cells) and (len(cells) < 2 or _columns(cells, self.parsers) != columns[: len(cells)]):
                try:
                    yield line, build(self._values(columns, cells), origin)
                except ValueError as error:
                    raise VadkitError(f"{origin}: {error}.") from None

    def _values(self, columns: list[str], cells: list[str]) -> dict[str, Any]:
        if any(cells[len(columns) :]):
            raise ValueError("it has more cells than the header. Put quotes round a value that holds the separator")
        values = {}
        for column, cell in zip_longest(columns, cells[: len(columns)], fillvalue=""):
            try:
                values[column] = self.parsers.get(column, str)(cell)
            except ValueError as error:
                raise ValueError(f"{column} {cell[:40]!r} {error}") from None
        return values

    def encode(self) -> bytes:
        writer = csv.writer(text := io.StringIO(), delimiter=self.separator, lineterminator="\n")
        writer.writerows([*self.title, self.header, *self.rows.values()])
        return text.getvalue().encode(errors="replace")
