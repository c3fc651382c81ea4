"""A table whose columns can be asked for as numbers, as words or as labels."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from vadkit.data.labels.values import UNLABELLED, parse_label
from vadkit.data.tables.files import read_frame
from vadkit.data.tables.numbers import (
    PLAIN_FRACTION,
    decimal_marks,
    is_number,
    is_unclear,
    looks_grouped,
    parse_numbers,
    plain_numbers,
    without_unit,
)
from vadkit.data.tables.words import BLANKS, column_key, fold
from vadkit.errors import VadkitError, check_choice, some

Value = TypeVar("Value")
_MARKS = {"point": ".", "comma": ","}
_SAMPLED_CELLS = 1000
_UNCLEAR = "could be thousands or decimals. Name the decimal mark with --decimal point or --decimal comma"
_NO_NUMBER = "is no finite number. Correct or empty it, or use --ignore-columns or --column-kinds NAME=category"


class Table:
    """`decimal`, point or comma, is the mark in numbers that can be read in two ways, such as 1.200."""

    def __init__(self, path: Path, expected: Collection[str] = (), decimal: str | None = None) -> None:
        if decimal is not None:
            check_choice("--decimal", decimal, _MARKS)
        self.path, self.frame, self._decimal = path, read_frame(path, expected), _MARKS.get(decimal or "")
        self._is_csv = "separator" in self.frame.attrs
        self.separator: str = self.frame.attrs.pop("separator", ",")
        self.typed = set(self.frame.select_dtypes(["number", "bool"], exclude=["timedelta", "complex"]).columns)
        self._names = {column_key(name): name for name in self.frame.columns}
        self.units: dict[str, str] = {}
        self._unitless: dict[str, pd.Series] = {}
        self._plain = cache(lambda name: plain_numbers(self.text(name)))
        self._parsed = cache(lambda name, mark: parse_numbers(self.text(name), mark))
        self._shown = cache(self._shown_marks)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def lines(self) -> np.ndarray | None:
        """Give the line on which each row starts, in a file that has lines."""
        return self.frame.index.to_numpy() if self._is_csv else None

    def find(self, name: str) -> str | None:
        """Give a column's own spelling."""
        return self._names.get(column_key(name))

    def require(self, names: Collection[str], remedy: str) -> list[str]:
        if missing := [name for name in names if not self.find(name)]:
            raise VadkitError(f"{self.path}: has no column {some(missing)}, only {some(self.frame.columns)}. {remedy}")
        return [self._names[column_key(name)] for name in names]

    def drop_unit(self, name: str, unit: str) -> None:
        """Read the column's cells without it from now on. One with another unit is then no number."""
        if name not in self.units:
            self._unitless[name], self.units[name] = without_unit(self.text(name), unit), unit
            for cached in (self._plain, self._parsed, self._shown):
                cached.cache_clear()

    def text(self, name: str) -> pd.Series:
        if name in self.units:
            return self._unitless[name]
        return self.frame[name] if self._is_csv else self.frame[name].astype("string").fillna("").str.strip()

    def words(self, name: str) -> pd.Series:
        """Give the cells in lower case, and a missing one as empty."""
        folded = self.text(name).str.lower()
        return folded.mask(folded.isin(BLANKS), "")

    def categories(self, name: str) -> pd.Series:
        """Give the cells so that those which look alike are equal."""
        places, spellings = self.text(name).factorize()
        return pd.Series(pd.array([fold(each) for each in spellings.tolist()], "string")[places], self.frame.index)

    def holds_numbers(self, name: str) -> bool:
        """Most of its cells do. A stray word among them is then a mistake, which `numbers` points at."""
        if name in self.typed or self._plain(name) is not None:
            return True
        filled = self.text(name)[self.words(name) != ""]
        sample = filled.iloc[:: len(filled) // _SAMPLED_CELLS + 1]
        return 2 * is_number(sample).sum() > len(sample)

    def numbers(self, names: list[str], marks: Mapping[str, str | None] | None = None) -> np.ndarray:
        """Give (rows, names), with NaN for a missing value. `marks` replaces each column's `decimal_mark`."""
        values, is_typed = np.empty((len(self), len(names))), np.array([name in self.typed for name in names], bool)
        values[:, is_typed] = self.frame[list(compress(names, is_typed))].to_numpy(float, na_value=np.nan)
        for place, name in compress(enumerate(names), ~is_typed):
            mark = (self.decimal_mark(name) if marks is None else marks[name]) or "."
            plain = self._plain(name) if mark == "." else None
            values[:, place] = self._parsed(name, mark) if plain is None else plain
        for place in np.flatnonzero(~np.isfinite(values).all(axis=0)).tolist():
            self._refuse(names[place], ~np.isfinite(values[:, place]) & (self.words(names[place]) != ""), _NO_NUMBER)
        return values

    def labels(self, name: str | None) -> np.ndarray:
        """Give 1 for an anomaly, 0 for a normal row, and -1 for an empty cell."""
        return self.parsed(name, parse_label, UNLABELLED) if name else np.full(len(self), UNLABELLED)

    def parsed(self, name: str, parse: Callable[[str], Value], empty: Value) -> np.ndarray:
        """Read each cell with one of `vadkit.data.labels.values`."""
        (places, words), values = self.categories(name).factorize(), []
        for place, word in enumerate(words):
            try:
                values.append(parse(word) if word else empty)
            except ValueError as error:
                self._refuse(name, pd.Series(places == place, self.frame.index), f"{error}, or nothing")
        return np.array(values)[places]

    def decimal_mark(self, name: str, in_training: str | None = None) -> str | None:
        """Go by the column's own cells, then by the user's word, then by the other columns. None: it needs no mark."""
        if shown := self._shown(name):
            return max(shown)  # with both, the point; the cells with a comma are then refused
        if self._decimal or name in self.typed or not (unclear := is_unclear(cells := self.text(name))).any():
            return self._decimal or in_training
        marks, sign = self._marks_of_file, "." if "." in cells[unclear.idxmax()] else ","
        if in_training and (in_training in marks or not marks):
            return in_training
        if (sign, self.separator) == (".", ","):
            # Between commas, another column's "1,2" may be a list. Only "1.234,5" shows that points group.
            if marks == {","} and any(
                self.text(each).str.contains(r"\.[0-9]{3}[.,][0-9]").any() for each in self._text
            ):
                return ","
            if looks_grouped(cells) and cells.str.fullmatch("-?[0-9]{3}").any():
                self._refuse(name, unclear, _UNCLEAR)
            return "."
        if len(marks) != 1 or in_training or (marks == {sign} and looks_grouped(cells)):
            self._refuse(name, unclear, _UNCLEAR)
        return max(marks)

    def _shown_marks(self, name: str) -> set[str]:
        if name in self.typed:
            return set()
        if any(map(PLAIN_FRACTION.fullmatch, (cells := self.text(name)).head(20).tolist())):
            return {"."}
        marked = cells[cells.str.contains("[.,]")]
        return set() if marked.empty else decimal_marks(marked.head(100)) or decimal_marks(marked)

    @property
    def _text(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.typed]

    @cached_property
    def _marks_of_file(self) -> set[str]:
        return set().union(*map(self._shown, filter(self.holds_numbers, self._text)))

    def first_release_marks(self, names: list[str]) -> dict[str, str]:
        """Give the marks as runs of format 1 chose them. Their models learnt those values, right or wrong."""
        if not any(self.text(name).str.contains("[0-9],[0-9]").any() for name in self._text):
            return dict.fromkeys(names, ".")
        shown = {name: decimal_marks(self.text(name)) for name in self._text}
        marks = {name: shown[name] or set().union(*shown.values()) for name in names if name in shown}
        for name in (name for name, own in marks.items() if len(own) != 1 and not self._decimal):
            self._refuse(name, is_unclear(self.text(name), ","), _UNCLEAR)
        return {name: max(own) if len(own) == 1 else self._decimal or "." for name, own in marks.items()}

    def _refuse(self, name: str, is_wrong: pd.Series, cause: str) -> None:
        if is_wrong.any():
            place = is_wrong.idxmax()
            cell = self.text(name)[place][:40]
            raise VadkitError(f"{self.path}, {self.frame.index.name} {place}: {name} {cell!r} {cause}.")
