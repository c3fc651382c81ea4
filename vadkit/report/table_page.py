"""The reports on a table's run, and on the new rows that it ranked."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vadkit.data.runs.folders import REMEDY
from vadkit.data.runs.table import RANKED_FILE, TableRun
from vadkit.errors import VadkitError
from vadkit.eval.ranking import Ranking
from vadkit.eval.rows import judged_rows
from vadkit.protocols.paper.runs import beside_paper, paper_sentences
from vadkit.report.charts import DIAGONAL, UNIT, chart, loss_charts, ranking_charts
from vadkit.report.pages import Scale, write_page

RANKING_PAGE = "ranked.html"
_SUSPECTS, _LEADING, _LEADING_NEW, _COLUMNS = 10, 20, 200, 12


def write_table_page(run: TableRun, folder: Path) -> Path:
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
    rows, first = np.unique(run.rows, return_index=True)
    tested = pd.DataFrame({"row": rows, "score": run.scores.ravel()[first], "label": run.labels.ravel()[first]})
    tested = tested.sort_values("score", ascending=False, kind="stable").assign(rank=np.arange(len(rows)) + 1)
    has_file = "separator" in run.encoding and (folder / RANKED_FILE).exists()  # runs of format 1 have none
    return write_page(
        "table.html",
        folder,
        run=run,
        name=Path(run.config["table"]).name,
        verdict=verdict,
        paper=paper_sentences(figures | beside_paper(run.config, figures)),
        leading=_read_leading(folder, _LEADING) if has_file else _leading(tested.head(_LEADING).assign(driven_by="")),
        truth=tested.head(_LEADING).set_index("row")["label"].to_dict(),
        has_file=has_file,
        charts=charts + loss_charts(run.config["losses"]),
        suspects=_suspects(tested),
    )


def write_ranking_page(folder: Path, summary: Mapping[str, Any], threshold: float | None) -> None:
    """Show the first rows of the folder's ranked file."""
    shown = _LEADING if threshold is None else min(max(summary["flagged"], _LEADING), _LEADING_NEW)
    values = {"name": Path(summary["table"]).name, "leading": _read_leading(folder, shown), "truth": {}}
    write_page("ranking.html", folder, **summary, **values, threshold=threshold).rename(folder / RANKING_PAGE)


def _verdict(labels: np.ndarray, scores: np.ndarray, auc: float) -> dict[str, Any]:
    """Compare the AUC with chance by the Mann-Whitney test at 5%, and count the anomalies among the leading rows."""
    anomalies, normal = int(labels.sum()), int((labels == 0).sum())
    margin = 1.96 * math.sqrt((anomalies + normal + 1) / (12 * anomalies * normal))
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


def _read_leading(folder: Path, count: int) -> dict[str, Any]:
    try:
        cells = pd.read_csv(folder / RANKED_FILE, nrows=count, dtype=str, na_filter=False)
        cells = cells.replace(r"^'(?='*[=+\-@\t\r])", "", regex=True)  # which only a spreadsheet needs
        return _leading(cells.astype({"rank": int, "score": float, "row": int}))
    except (ValueError, KeyError) as error:
        raise VadkitError(f"{folder / RANKED_FILE}: is not as vadkit wrote it. {REMEDY}") from error


def _leading(ranked: pd.DataFrame) -> dict[str, Any]:
    """The table's own columns follow `driven_by`."""
    theirs = list(ranked.columns[ranked.columns.get_loc("driven_by") + 1 :])
    return {"rows": ranked.to_dict("records"), "columns": theirs[:_COLUMNS], "more_columns": len(theirs[_COLUMNS:])}
