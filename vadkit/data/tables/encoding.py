"""From a table's columns to a detector's, as learnt from the training rows alone."""

import logging
import re
from dataclasses import dataclass
from itertools import filterfalse
from typing import Self

import numpy as np

from vadkit.data.tables.files import column_key
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

_MOST_CATEGORIES = 50
_IDENTIFIER = re.compile(r"(.*[ _])?(id|index)|row|unnamed:? [01]")


@dataclass(frozen=True)
class Encoding:
    medians: dict[str, float]  # of each column of numbers, which stands in for a missing one
    with_gaps: list[str]  # those that also get a column of whether the number is missing
    categories: dict[str, list[str]]  # of each column of text, a column for each
    left_out: list[str]

    @classmethod
    def learn(cls, table: Table, names: list[str], train: np.ndarray) -> Self:
        medians, with_gaps, categories, train = {}, [], {}, np.unique(train)
        numeric = list(filter(table.holds_numbers, names))
        for name, values in zip(numeric, table.numbers(numeric)[train].T, strict=True):
            known = values[np.isfinite(values)]
            if len(known) and not (_IDENTIFIER.fullmatch(column_key(name)) and 2 * len(np.unique(known)) > len(train)):
                medians[name] = float(np.median(known))
                with_gaps += [name] * (len(known) < len(values))
        for name in filterfalse(table.holds_numbers, names):
            if 1 < len(counts := table.words(name).iloc[train].value_counts().sort_index()) <= len(train) / 2:
                categories[name] = sorted(counts.nlargest(_MOST_CATEGORIES).index)
        left_out = [name for name in names if name not in medians and name not in categories]
        if left_out:
            log.warning("%s: leaving out %s: ids, free text, or all alike.", table.path, some(left_out))
        if not medians and not categories:
            raise VadkitError(f"{table.path}: has no column of numbers or categories. For texts, run vadkit embed.")
        return cls(medians, with_gaps, categories, left_out)

    @property
    def columns(self) -> list[str]:
        return [*self.medians, *self.categories]

    def apply(self, table: Table) -> np.ndarray:
        """Give (rows, encoded columns). A category that training never saw is all zeros."""
        names = table.require(self.columns, "Give a table with the columns that the run was trained on.")
        numbers = table.numbers(names[: len(self.medians)])
        is_missing = np.isnan(numbers)
        np.copyto(numbers, list(self.medians.values()), where=is_missing)
        parts = [numbers, is_missing[:, np.isin(list(self.medians), self.with_gaps)]]
        for name, known in zip(names[len(self.medians) :], self.categories.values(), strict=True):
            words = table.words(name)
            parts += [(words == word).to_numpy(bool)[:, None] for word in known]
        return np.hstack(parts)
