"""How well scores rank anomalies above the rest."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import auc, average_precision_score, precision_recall_curve, roc_auc_score

from vadkit.errors import VadkitError

FIGURES = ("auc", "ap", "ap_trapezoid")


def metrics(y_true: ArrayLike, scores: ArrayLike) -> dict[str, Any]:
    """Give `auc`, step-wise `ap` and `ap_trapezoid` for frames or rows; higher scores are more anomalous.

    With a single class they are None, and `reasons` says why.
    """
    labels, values = np.asarray(y_true), np.asarray(scores, dtype=float)
    if labels.ndim != 1 or labels.shape != values.shape:
        raise VadkitError(
            f"The labels have shape {labels.shape} and the scores {values.shape}. Give one score a label."
        )
    if not np.isin(labels, (0, 1)).all():
        raise VadkitError("The labels hold other values than 0 and 1. Use 1 for an anomaly and 0 for the rest.")
    if not np.isfinite(values).all():
        raise VadkitError(f"Score {np.isfinite(values).argmin()} is not finite. Check what made the scores.")
    figures = counted_metrics(values, labels == 1, labels == 0)
    reason = "the labels have a single class"
    return {**figures, "reasons": {name: reason for name in FIGURES if figures[name] is None}}


def counted_metrics(scores: np.ndarray, anomalous: np.ndarray, normal: np.ndarray) -> dict[str, float | None]:
    """Rank scores that each stand for so many anomalous and so many normal frames.

    This equals repeating every score for its frames, at a sixteenth of the cost.
    """
    if not anomalous.any() or not normal.any():
        return dict.fromkeys(FIGURES)
    weights = np.concatenate([anomalous, normal]).astype(float)
    labels, values = np.repeat([1, 0], len(scores))[weights > 0], np.tile(scores, 2)[weights > 0]
    weights = weights[weights > 0]
    precision, recall, _ = precision_recall_curve(labels, values, sample_weight=weights)
    return {
        "auc": float(roc_auc_score(labels, values, sample_weight=weights)),
        "ap": float(average_precision_score(labels, values, sample_weight=weights)),
        "ap_trapezoid": float(auc(recall, precision)),
    }
