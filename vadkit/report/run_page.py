"""The report on a training run."""

from pathlib import Path
from typing import Any

import numpy as np

from vadkit.data.runs import Run, open_run
from vadkit.data.timing import row_borders
from vadkit.data.truth import Truth
from vadkit.eval.results import scored_run
from vadkit.paths import PathLike
from vadkit.report.pages import Scale, line_points, strip_path, write_page

_SUSPECTS = 5
_UNIT = Scale(0, 1)


def write_report(run: PathLike) -> Path:
    """Do what `vadkit report` does: write a run's report.html again, and return its path."""
    opened = open_run(run)
    return write_run_page(opened, opened.path)


def _chart(title: str, x: tuple[str, Any, Scale], y: tuple[str, Any, Scale], chance: str = "") -> dict[str, Any]:
    return {"title": title, "x": x, "y": y, "points": line_points(x[1], y[1], x[2], y[2]), "chance": chance}


def _charts(run: Run) -> list[dict[str, Any]]:
    charts = []
    if run.metrics["auc"] is not None:
        found, alarms = (np.append(0, each.cumsum()) for each in scored_run(run).ranking.counts())
        recall, false_rate = found / found[-1], alarms / alarms[-1]
        charts.append(
            _chart("ROC", ("false positive rate", false_rate, _UNIT), ("recall", recall, _UNIT), "0,100 100,0")
        )
        flagged = (found + alarms) > 0
        precision, height = found[flagged] / (found + alarms)[flagged], 100 * alarms[-1] / (found + alarms)[-1]
        steps = (
            ("recall", np.append(0, recall[flagged].repeat(2))[:-1], _UNIT),
            ("precision", precision.repeat(2), _UNIT),
        )
        charts.append(_chart("Precision and recall", *steps, f"0,{height:.1f} 100,{height:.1f}"))
    if (events := run.metrics.get("events")) and events["events"]:
        rates = np.maximum.accumulate([point["false_alarms_per_hour"] for point in events["curve"]])
        x = "false alarms an hour", np.append(0, rates), Scale(0, max(1, rates[-1]))
        charts.append(_chart("Events", x, ("recall", [0, *(point["recall"] for point in events["curve"])], _UNIT)))
    if len(losses := run.config.get("losses", ())) > 1:
        y = "mean loss", losses, Scale(min(0, *losses), max(losses) or 1)
        charts.append(_chart("Training loss", ("epoch", np.arange(len(losses)) + 1, Scale(1, len(losses))), y))
    return charts


def _strip(run: Run, truth: Truth, scale: Scale) -> dict[str, Any]:
    scores = run.scores[truth.video].mean(axis=1)
    length = truth.frames or len(scores)
    borders = row_borders(len(scores), length, "segment" if run.config["pooled"] else "clip")
    return {
        "id": truth.video,
        "truth": truth,
        "peak": scores.max(),
        "path": strip_path(scores, borders, scale),
        "shaded": [(start / length, end / length) for start, end in truth.intervals if truth.frames],
        "predicted": run.predicted_classes.get(truth.video),
    }


def write_run_page(run: Run, folder: Path) -> Path:
    scale = Scale.around(np.concatenate([each.mean(axis=1) for each in run.scores.values()] or [[0]]))
    strips = [_strip(run, truth, scale) for truth in run.truth]
    by_peak = sorted(strips, key=lambda strip: strip["peak"])
    return write_page(
        "run.html",
        folder,
        run=run,
        metrics={"intervals": {}, "events": None, **run.metrics},
        charts=_charts(run),
        strips=sorted(strips, key=lambda strip: -strip["truth"].label),
        high_normal=[strip for strip in by_peak[::-1] if not strip["truth"].label][:_SUSPECTS],
        low_abnormal=[strip for strip in by_peak if strip["truth"].label][:_SUSPECTS],
        scale=scale,
    )
