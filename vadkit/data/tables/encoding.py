"""From a table's columns to a detector's, as learnt from the training rows alone."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from vadkit.data.tables import kinds
from vadkit.data.tables.kinds import CATEGORY, MOST_CATEGORIES, NUMBER
from vadkit.data.tables.numbers import shared_unit
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

_DECLARE = "To decide yourself, use --column-kinds NAME=number or NAME=category."
_RECURRING_ROWS, _RECURRING_SHARE = 3, 0.01  # which a phrase must reach in a column of free text


@dataclass(frozen=True)
class Encoding:
    medians: dict[str, float]  # of each column of numbers, which stands in for a missing one
    with_gaps: list[str]  # those that also get a column of whether the number is missing
    categories: dict[str, list[str]]  # of each column of text, a column for each
    left_out: list[str]
    # Runs of format 1 have none of the rest, and go on reading cells by the rules that they were trained with.
    separator: str | None = None  # of the training file
    marks: dict[str, str] = field(default_factory=dict)  # its decimal marks, which settle 1.200 in a file like it
    commonest: dict[str, str] = field(default_factory=dict)  # of each column of text
    units: dict[str, str] = field(default_factory=dict)  # which follow each number of a column
    free_text: list[str] = field(default_factory=list)  # columns whose categories are only the phrases that recur

    @classmethod
    def learn(cls, table: Table, names: list[str], train: np.ndarray, declared: Mapping[str, str] = {}) -> Self:
        """`declared` gives the kinds that are not to be guessed."""
        medians, with_gaps, categories, commonest, free_text, train = {}, [], {}, {}, [], np.unique(train)
        for name in names:
            if unit := _unit_of(table, name, train, declared.get(name)):
                table.drop_unit(name, unit)
        found = {name: declared.get(name) or _kind_of_cells(table, name, train) for name in names}
        numeric = [name for name in names if found[name] == NUMBER]
        marks = {name: table.decimal_mark(name) for name in numeric}
        for name, values in zip(numeric, table.numbers(numeric, marks)[train].T, strict=True):
            is_known = np.isfinite(values)
            if not is_known.any():
                found[name] = kinds.EMPTY
            elif name not in declared:
                found[name] = kinds.kind_of_numbers(name, values[is_known], train[is_known])
            if found[name] == NUMBER:
                medians[name] = float(np.median(values[is_known]))
                if not is_known.all():
                    with_gaps.append(name)
        for name in [name for name in names if found[name] == CATEGORY]:
            counts = table.categories(name).iloc[train].value_counts(sort=False)
            if len(counts) > len(train) / 2 and name not in declared:
                counts = counts[counts >= max(_RECURRING_ROWS, _RECURRING_SHARE * len(train))]
                if counts.empty:
                    found[name] = kinds.TEXT
                    continue
                free_text.append(name)
            counts = counts.sort_index()
            categories[name], commonest[name] = sorted(counts.nlargest(MOST_CATEGORIES).index), counts.idxmax()
        left_out = [name for name in names if name not in medians and name not in categories]
        if left_out:
            causes = some(f"{name} ({found[name]})" for name in left_out)
            log.warning("%s: leaving out %s. %s", table.path, causes, _DECLARE)
        if codes := [name for name in categories if name not in declared and table.holds_numbers(name)]:
            log.warning("%s: taking the digits in %s as categories. %s", table.path, some(codes), _DECLARE)
        if not medians and not categories:
            raise VadkitError(f"{table.path}: has no column of numbers or categories. For texts, run vadkit embed.")
        settled = {name: mark for name in medians if (mark := marks[name])}
        units = {name: unit for name, unit in table.units.items() if name in medians}
        return cls(medians, with_gaps, categories, left_out, table.separator, settled, commonest, units, free_text)

    @property
    def columns(self) -> list[str]:
        return [*self.medians, *self.categories]

    @property
    def owners(self) -> np.ndarray:
        """Give the place in `columns` that each encoded column comes from."""
        numeric, sizes = np.arange(len(self.medians)), np.array([len(each) for each in self.categories.values()], int)
        return np.concatenate([numeric, numeric[self._has_gaps], len(numeric) + np.arange(len(sizes)).repeat(sizes)])

    @property
    def _has_gaps(self) -> np.ndarray:
        return np.isin(list(self.medians), self.with_gaps)

    def usual(self, table: Table) -> dict[str, float | str]:
        """Give each column's median or commonest category; `table`'s commonest, where the run recorded none."""
        names = zip(self.categories, self._names(table)[len(self.medians) :], strict=True)
        return self.medians | (self.commonest or {name: table.words(own).mode()[0] for name, own in names})

    def encode(self, row: Mapping[str, float | str]) -> np.ndarray:
        """Encode one row that has no gaps."""
        words = [word == row[name] for name, known in self.categories.items() for word in known]
        return np.array([*(row[name] for name in self.medians), *[0] * len(self.with_gaps), *words], float)

    def apply(self, table: Table, *, is_new: bool = False) -> np.ndarray:
        """Give (rows, encoded columns). A category that training never saw is all zeros."""
        names = self._names(table)
        for name, unit in self.units.items():
            table.drop_unit(names[self.columns.index(name)], unit)
        numbers = table.numbers(numeric := names[: len(self.medians)], self._marks_for(table, numeric))
        is_missing = np.isnan(numbers)
        np.copyto(numbers, list(self.medians.values()), where=is_missing)
        parts = [numbers, is_missing[:, self._has_gaps]]
        for name, known in zip(names[len(self.medians) :], self.categories.values(), strict=True):
            words = table.categories(name) if self.separator else table.words(name)
            places = pd.Index(known).get_indexer(words)
            is_complete = len(known) < MOST_CATEGORIES and name not in self.free_text
            if is_new and is_complete and (places < 0).mean() > 0.5:
                unseen = some(map(repr, words[places < 0].unique()), 3)
                log.warning("%s: most rows have a %s that training never saw: %s.", table.path, name, unseen)
            parts.append(places[:, None] == np.arange(len(known)))
        return np.hstack(parts)

    def _names(self, table: Table) -> list[str]:
        return table.require(self.columns, "Give a table with the columns that the run was trained on.")

    def _marks_for(self, table: Table, names: list[str]) -> Mapping[str, str | None]:
        if not self.separator:
            return table.first_release_marks(names)
        marks = self.marks if table.separator == self.separator else {}
        return {own: table.decimal_mark(own, marks.get(name)) for name, own in zip(self.medians, names, strict=True)}


def _unit_of(table: Table, name: str, train: np.ndarray, declared: str | None) -> str | None:
    """A few values, such as 4G and 5G, do as well as categories, and new rows may then have others."""
    if declared == CATEGORY or table.holds_numbers(name):
        return None
    cells = table.text(name).iloc[train][table.words(name).iloc[train] != ""]
    unit = shared_unit(cells)
    return unit if unit and (declared or not kinds.are_few(cells.nunique(), len(cells))) else None


def _kind_of_cells(table: Table, name: str, train: np.ndarray) -> str:
    if name in table.typed:
        return NUMBER
    cells = table.text(name).iloc[train].loc[lambda text: text != ""]
    if not table.holds_numbers(name):
        return kinds.DATES if kinds.holds_dates(cells) else CATEGORY
    is_declared_by_file = isinstance(table.frame[name].dtype, pd.CategoricalDtype)
    return CATEGORY if is_declared_by_file or kinds.holds_codes(cells) else NUMBER
