"""The reports on a table's run, and on the new rows that it ranked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vadkit.data.runs.table import RANKED_FILE, RANKING_PAGE, TableRun
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.kinds import is_id_name
from vadkit.data.tables.words import column_key
from vadkit.eval.probabilities import apply_platt
from vadkit.eval.ranking import Ranking
from vadkit.eval.rows import judged_rows
from vadkit.protocols.paper.runs import beside_paper, paper_sentences
from vadkit.report.charts import DIAGONAL, UNIT, chart, loss_charts, ranking_charts
from vadkit.report.pages import Scale, render_page, write_page
from vadkit.report.run_page import chance_margin

_SUSPECTS, _LEADING, _MOST_LEADING, _COLUMNS = 10, 20, 200, 12


def write_table_page(run: TableRun, folder: Path) -> Path:
    """The page is part of the run, so it shows none of the table's values."""
    charts, figures, verdict = [], run.metrics, None
    if figures["auc"] is not None:
        labels, scores = judged_rows(run)
        charts += ranking_charts(Ranking([scores], [labels == 1], [labels == 0]))
        verdict = _verdict(labels, scores, figures["auc"])
    if "reliability" in figures:
        _, said, found = zip(*figures["reliability"], strict=True)
        charts.append(chart("Reliability", ("probability", said, UNIT), ("share of anomalies", found, UNIT), DIAGONAL))
    if run.test_sets and figures["auc"] is not None:
        x = "unknown anomalies, %", list(map(int, run.test_sets)), Scale(0, 100)
        charts.append(chart("Unknown classes", x, ("AP", [figures[f"ood{rate}_ap"] for rate in run.test_sets], UNIT)))
    tested = _tested_rows(run)
    has_rows_beside = run.rows_path is not None and (run.rows_path / RANKING_PAGE).exists()
    return write_page(
        "table.html",
        folder,
        run=run,
        name=Path(run.config["table"]).name,
        verdict=verdict,
        paper=paper_sentences(figures | beside_paper(run.config, figures)),
        leading={"rows": tested.head(_LEADING).to_dict("records")},
        truth=tested.head(_LEADING).set_index("row")["label"].to_dict(),
        rows_page=f"{run.rows_folder}/{RANKING_PAGE}" if has_rows_beside else None,
        holds_rows=(folder / RANKED_FILE).exists(),
        charts=charts + loss_charts(run.config["losses"]),
        suspects=_suspects(tested) if verdict and verdict["side"] > 0 else {},
    )


def ranking_page(
    run: TableRun,
    name: str,
    ranked: pd.DataFrame,
    rows: int,
    *,
    is_own: bool = False,
    threshold: float | None = None,
    others: Sequence[str] = (),
) -> bytes:
    """Show the first of a table's `rows`. `is_own`: the run was made from them. `others` are rankings to link to."""
    flagged = 0 if threshold is None else int(ranked["flagged"].sum())
    shown = ranked.head(min(max(flagged, _LEADING), _MOST_LEADING))
    theirs = list(shown.columns[shown.columns.get_loc("driven_by") + 1 :])
    shown = shown.astype(dict.fromkeys(theirs, "string")).fillna(dict.fromkeys(theirs, ""))
    features = set(map(column_key, Encoding(**run.encoding).columns))
    ids = [column for column in theirs if is_id_name(column)][:_COLUMNS]
    # What is no feature, such as a name or a date, tells rows apart too. So it is the last to be left off.
    rest = sorted((column for column in theirs if column not in ids), key=lambda each: column_key(each) in features)
    kept = set(rest[:_COLUMNS])
    leading = {
        "rows": shown.to_dict("records"),
        "ids": ids,
        "columns": [column for column in theirs if column in kept],
        "more_columns": len(rest) - len(kept),
    }
    return render_page(
        "ranking.html",
        name=name,
        model=run.config["model"],
        rows=rows,
        listed=len(ranked),
        are_test_rows=is_own and run.rows.size > 0,
        threshold=threshold,
        flagged=flagged,
        leading=leading,
        truth=_tested_rows(run).head(len(shown)).set_index("row")["label"].to_dict() if is_own else {},
        others=others,
    )


def _tested_rows(run: TableRun) -> pd.DataFrame:
    rows, first = np.unique(run.rows, return_index=True)
    tested = pd.DataFrame({"row": rows, "score": run.scores.ravel()[first], "label": run.labels.ravel()[first]})
    if run.lines is not None:
        tested["file_line"] = run.lines.ravel()[first]
    if run.config["platt"]:
        tested["probability"] = apply_platt(tested["score"], *run.config["sigmoid"])
    return tested.sort_values("score", ascending=False, kind="stable").assign(rank=np.arange(len(rows)) + 1)


def _verdict(labels: np.ndarray, scores: np.ndarray, auc: float) -> dict[str, Any]:
    """Compare the AUC with chance, and count the anomalies among the leading rows."""
    anomalies, normal = int(labels.sum()), int((labels == 0).sum())
    margin = chance_margin(anomalies, normal)
    is_leading = scores >= np.sort(scores)[-anomalies]
    return {
        "side": int(auc > 0.5 + margin) - int(auc < 0.5 - margin),
        "leading": int(is_leading.sum()),
        "found": int(labels[is_leading].sum()),
        "blind": is_leading.sum() * labels.mean(),
    }


def _suspects(tested: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Give the rows that score past the middle of the other class."""
    normal, anomalies = (tested[tested["label"] == label] for label in (0, 1))
    found = {
        "Normal rows that outscore most anomalies": normal[normal["score"] > anomalies["score"].median()],
        "Anomalies that score below most normal rows": anomalies[anomalies["score"] < normal["score"].median()][::-1],
    }
    return {title: rows.head(_SUSPECTS).to_dict("records") for title, rows in found.items() if len(rows)}
