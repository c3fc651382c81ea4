"""The figures of a run on a table."""

from typing import Any

import numpy as np

from vadkit.data.runs.table import TableRun
from vadkit.eval.probabilities import apply_platt, calibration_error
from vadkit.eval.ranking import FIGURES, metrics
from vadkit.protocols.paper.runs import beside_paper

HEADLINE_OOD_RATE = "50"


def judged_rows(run: TableRun) -> tuple[np.ndarray, np.ndarray]:
    """Give the labels and the scores that `auc` and `ap` are of."""
    scores = run.scores
    if scores.ndim == 2 and run.config["protocol"] == "paper":
        scores = np.broadcast_to(scores.mean(axis=1, keepdims=True), scores.shape)
    kept = run.test_sets.get(HEADLINE_OOD_RATE, slice(None))
    return run.labels[kept].ravel(), scores[kept].ravel()


def validation_figures(labels: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    """Judge how the known anomalies rank among the other rows; or bags, by their highest score."""
    figures = metrics(labels, scores if scores.ndim == 1 else scores.max(axis=1)) if len(labels) else {}
    if figures.get("auc") is None:
        reason = "a validation split needs a known anomaly and an unlabelled row, and training keeps one of each"
        figures = {**dict.fromkeys(FIGURES), "reasons": dict.fromkeys(FIGURES, reason)}
    baselines = {"chance_ap": float(labels.mean())} if len(labels) else {}
    return {**figures, "baselines": baselines, "rows": scores.size, "known_anomalies": int(labels.sum())}


def evaluate_rows(run: TableRun) -> dict[str, Any]:
    labels, scores = judged_rows(run)
    counts = {"test_rows": len(labels), "test_anomalies": int(labels.sum()), **run.config["counts"]}
    if "validation_figures" in run.config:
        counts["validation"] = run.config["validation_figures"]
    if not len(labels):
        reason = "no rows were held out, which takes a --test-share above 0 and labelled rows of both kinds"
        return {**dict.fromkeys(FIGURES), "reasons": dict.fromkeys(FIGURES, reason), "baselines": {}, **counts}
    figures = {**metrics(labels, scores), "baselines": {"chance_ap": float(labels.mean())}, **counts}
    others = {f"ood{rate}": (run.labels[kept], run.scores[kept]) for rate, kept in run.test_sets.items()}
    if run.scores.ndim == 2:
        others = {"row": (run.labels.ravel(), run.scores.ravel()), "bag": (run.labels.max(1), run.scores.max(1))}
    for prefix, pair in others.items():
        figures |= {f"{prefix}_{key}": value for key, value in metrics(*pair).items() if key in ("auc", "ap")}
    if run.config["platt"]:
        figures |= calibration_error(labels, apply_platt(scores, *run.config["sigmoid"]))
    return figures | beside_paper(run.config, figures)
