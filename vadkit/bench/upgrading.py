"""Cells of the first two formats, as the present one holds them.

The protocol `paper` then left vadkit's defaults in force. Such a cell now names them as its settings, so that it cannot
pass for one that has the paper's.
"""

import re
from functools import cache
from pathlib import PurePath

import pyarrow

from vadkit.protocols.paper.data_sets import identify
from vadkit.protocols.paper.settings import paper_settings, replaced_defaults, spell_settings


@cache
def _settings(protocol: str | None, model: str, given: str | None) -> tuple[str | None, str | None]:
    """Give the columns `set` and `changed_settings`."""
    if protocol != "paper" or given is None:
        return given, None
    used = replaced_defaults(model) | dict(re.findall(r"(\w+)=(.*?)(?= \w+=|$)", given))
    papers = {key: str(value) for key, value in paper_settings(model).items()}
    changed = {key: value for key, value in used.items() if str(value) != papers.get(key)}
    return spell_settings(used), spell_settings(changed)


@cache
def _paper_data_set(data: str, table: str | None, features: str | None, labels: str | None) -> str | None:
    if table is not None:
        return identify(PurePath(table))
    return data if labels is None and PurePath(features or "").parent.name.lower().startswith("cv_by_") else None


def upgrade_cells(cells: pyarrow.Table) -> pyarrow.Table:
    def columns(*names: str) -> list[list[str | None]]:
        return [cells[name].to_pylist() if name in cells.column_names else [None] * len(cells) for name in names]

    given, changed = zip(*map(_settings, *columns("protocol", "model", "set")), strict=True)
    data_sets = list(map(_paper_data_set, *columns("data", "table", "features", "labels")))
    for name, values in {"set": given, "changed_settings": changed, "paper_data_set": data_sets}.items():
        if any(value is not None for value in values):
            others = [other for other in cells.column_names if other != name]
            cells = cells.select(others).append_column(name, pyarrow.array(values, pyarrow.string()))
    return cells
