"""The small square charts of a run's page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vadkit.eval.ranking import Ranking
from vadkit.report.pages import Scale, line_points

UNIT = Scale(0, 1)
DIAGONAL = "0,100 100,0"
Chart = dict[str, Any]


def chart(title: str, x: tuple[str, Any, Scale], y: tuple[str, Any, Scale], guide: str = "") -> Chart:
    return {"title": title, "x": x, "y": y, "points": line_points(x[1], y[1], x[2], y[2]), "guide": guide}


def ranking_charts(ranking: Ranking) -> list[Chart]:
    found, alarms = (np.append(0, each.cumsum()) for each in ranking.counts())
    recall, flagged = found / found[-1], (found + alarms) > 0
    precision, chance = found[flagged] / (found + alarms)[flagged], 100 * alarms[-1] / (found + alarms)[-1]
    steps = ("recall", np.append(0, recall[flagged].repeat(2))[:-1], UNIT), ("precision", precision.repeat(2), UNIT)
    return [
        chart("ROC", ("false positive rate", alarms / alarms[-1], UNIT), ("recall", recall, UNIT), DIAGONAL),
        chart("Precision and recall", *steps, f"0,{chance:.1f} 100,{chance:.1f}"),
    ]


def loss_charts(losses: Sequence[float]) -> list[Chart]:
    if len(losses) < 2:
        return []
    y = "mean loss", losses, Scale(min(0, *losses), max(losses) or 1)
    return [chart("Training loss", ("epoch", np.arange(len(losses)) + 1, Scale(1, len(losses))), y)]
