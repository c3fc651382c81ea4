"""A table's rows with the most anomalous first, and with the columns that drove the leading scores."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from vadkit._io.drafts import publish
from vadkit.data.runs.table import RANKED_FILE, RANKING_PAGE, TableRun
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.files import encode_csv
from vadkit.data.tables.table import Table
from vadkit.eval.probabilities import apply_platt
from vadkit.report.table_page import ranking_page
from vadkit.training.drivers import find_drivers, probes_a_row
from vadkit.training.row_learners import BagLearner, RowLearner

log = logging.getLogger(__name__)

_RANKED_CELLS, _LEAST_RANKED = 10**6, 100  # of a run's own table
_EXPLAINED = 50  # without a threshold
# Altered rows that may be scored, or as many as the table has; fewer if they are wide or the model is slow.
_PROBES, _SLOW_PROBES, _PROBED_CELLS = 100_000, 1000, 50_000_000


def ranked_rows(
    run: TableRun,
    learner: RowLearner | BagLearner,
    table: Table,
    rows: np.ndarray,
    places: np.ndarray,
    scores: np.ndarray,
    threshold: float | None = None,
) -> pd.DataFrame:
    """Take the whole table's encoded `rows`, and the `places` and `scores` of those to rank."""
    order = np.argsort(-scores, kind="stable")
    ours = pd.DataFrame({"rank": np.arange(len(order)) + 1, "score": scores[order], "row": (places := places[order])})
    if table.lines is not None:
        ours["file_line"] = table.lines[places]
    if run.config["platt"]:
        ours["probability"] = apply_platt(ours["score"], *run.config["sigmoid"])
    if threshold is not None:
        ours["flagged"] = (ours["score"] >= threshold).astype(int)
    wanted = _EXPLAINED if threshold is None else int(ours["flagged"].sum())
    encoding = Encoding(**run.encoding)
    most = _most_explained(learner, rows.shape[1], len(encoding.columns), len(places))
    if threshold is not None and wanted > most:
        log.warning(
            "%s: naming the columns for only %d of %d flagged rows. Raise --threshold.", table.path, most, wanted
        )
    named = _driven_by(learner, encoding, table, rows, places[: min(wanted, most)])
    ours["driven_by"] = named + [""] * (len(ours) - len(named))
    clashes = {table.find(name): f"input {name}" for name in ours}
    return pd.concat([ours, table.frame.iloc[places].reset_index(drop=True).rename(columns=clashes)], axis=1)


def write_own_rows(run: TableRun, learner: RowLearner | BagLearner, table: Table, folder: Path) -> None:
    """Rank a new run's test rows; or, where none were held out, its whole table."""
    rows, (places, firsts) = Encoding(**run.encoding).apply(table), np.unique(run.rows, return_index=True)
    if len(places):
        scores = run.scores.ravel()[firsts]
    else:
        places, scores = np.arange(len(table)), learner.score(rows)
    kept = np.argsort(-scores, kind="stable")[: max(_LEAST_RANKED, _RANKED_CELLS // table.frame.shape[1])]
    ranked = ranked_rows(run, learner, table, rows, places[kept], scores[kept])
    publish(folder / RANKED_FILE, encode_csv(ranked))
    publish(folder / RANKING_PAGE, ranking_page(run, table.path.name, ranked, len(places), is_own=True))


def _most_explained(learner: RowLearner | BagLearner, width: int, columns: int, ranked: int) -> int:
    probes = max(ranked, min(_PROBES if learner.scores_cheaply else _SLOW_PROBES, _PROBED_CELLS // width))
    return max(1, probes // probes_a_row(columns)) if learner.scores_rows else 0


def _driven_by(
    learner: RowLearner | BagLearner, encoding: Encoding, table: Table, rows: np.ndarray, places: np.ndarray
) -> list[str]:
    usual, columns = encoding.usual(table), encoding.columns

    def told(place: int, name: str) -> str:
        own, typical = str(table.find(name)), usual[name]
        cell = table.frame[own].iloc[place]
        value = "" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, float) else " ".join(str(cell).split())
        typical = typical or "empty" if isinstance(typical, str) else f"{typical:.6g}"
        return f"{own} = {value[:40] or 'empty'} (usually {typical})"

    found = find_drivers(learner.score, rows[places], encoding.encode(usual), encoding.owners)
    return ["; ".join(told(place, columns[each]) for each in own) for place, own in zip(places, found, strict=True)]
