"""A plan beside what its folder holds: which cells wait, and which results are out of date."""

import logging
from pathlib import Path
from typing import Any

import pyarrow

from vadkit.bench.cells import Cell
from vadkit.bench.planning import Plan
from vadkit.bench.results import KEPT_RUNS, Log, Stored, write_description
from vadkit.bench.tuning import SELECTED, trial_figures

log = logging.getLogger(__name__)


class Agenda:
    """Of `count` shards, this is number `index`. A search stays in one shard, since its cells wait for each other."""

    def __init__(self, plan: Plan, folder: Path, index: int, count: int, *, retry: bool, keep_scores: bool) -> None:
        self._plan, self._folder, self._retry, self._keep_scores = plan, folder, retry, keep_scores
        self._own_cells = {key: plan.cells[key] for key in list(plan.cells)[index::count]}
        self._own_searches = plan.searches[index::count]
        self.stored, self.ran = Stored(folder), set[str]()
        self.refresh()

    def refresh(self) -> None:
        frame = self.stored.refresh().frame
        done = frame[(frame["status"] == "ok") | frame["key"].isin(self.ran)] if self._retry else frame
        figures = trial_figures(done)
        found = {search: {cell.key: cell for cell in search.cells(figures)} for search in self._plan.searches}
        self.cells = self._plan.cells | {key: cell for cells in found.values() for key, cell in cells.items()}
        self.ours = self._own_cells | {
            key: cell for search in self._own_searches for key, cell in found[search].items()
        }
        self._adopted = self._stored_without_code()
        self._done = {*done["key"], *self._adopted}
        if self._keep_scores:
            is_tested = done["status"].eq("ok") & ~done["key"].isin(figures.keys())
            kept = {path.name for path in (self._folder / KEPT_RUNS).glob("*")}
            self._done -= {*done["key"][is_tested], *self._adopted} - kept - self.ran

    def _stored_without_code(self) -> dict[str, str]:
        """Map plugins' cells to the keys under which the first format holds their results."""
        frame = self.stored.frame
        if not (
            earlier := {cell.key_without_code: cell for cell in self.cells.values() if "code" in cell.model.columns}
        ):
            return {}
        followed = set(frame["slot"][frame["code"].notna()]) if "code" in frame else set()
        keys = frame["key"][frame["key"].isin(earlier.keys()) & frame["status"].eq("ok")]
        return {earlier[key].key: key for key in keys if earlier[key].slot not in followed}

    @property
    def size(self) -> int:
        return len(self.ours) + sum(search.unasked for search in self._own_searches)

    @property
    def left(self) -> int:
        return self.size - len(self._done & self.ours.keys())

    def waiting(self) -> list[Cell]:
        return [cell for key, cell in self.ours.items() if key not in self._done and cell.model.options]

    def selected(self) -> list[dict[str, Any]]:
        chosen = (
            cell for cell in self.ours.values() if cell.model.columns.get("stage") == SELECTED and cell.model.options
        )
        return [
            {"data": cell.data.columns["data"], "seed": cell.protocol.columns["seed"]}
            | {key: cell.model.options[key] for key in ("model", "settings")}
            for cell in chosen
        ]

    def describe(self, tables: dict[str, Any]) -> None:
        """Note in the folder which cells have yet to run, and which stored ones this grid has replaced."""
        if self._adopted:
            self._adopt()
        strays = self.stored.frame[~self.stored.frame["key"].isin(self.cells.keys())]
        outdated = []
        if len(strays):
            slots = {cell.slot for cell in self.cells.values()}
            slots.update(
                cell.slot_without_paper_settings
                for cell in self._plan.cells.values()
                if cell.protocol.columns.get("protocol") == "paper"
            )
            slots.update(slot for search in self._plan.searches for slot in search.replaced_slots())
            searches = strays.reindex(columns=["search"])["search"].isin({each.name for each in self._plan.searches})
            outdated = strays["key"][strays["slot"].isin(slots) | searches].tolist()
        pending = (cell.record({"status": "missing"}) for key, cell in self.cells.items() if key not in self._done)
        write_description(self._folder, pending, outdated, tables)

    def _adopt(self) -> None:
        frame = self.stored.frame
        rows = pyarrow.Table.from_pandas(frame[frame["key"].isin(self._adopted.values())], preserve_index=False)
        by_key = {row["key"]: row for row in rows.to_pylist()}
        Log(self._folder).append(by_key[old] | self.cells[key].record({}) for key, old in self._adopted.items())
        log.warning(
            "%s: %d results were stored without a record of their plugin's code, and are kept. If you have edited it "
            "since, choose another --out.",
            self._folder,
            len(self._adopted),
        )
        self.refresh()
