"""Scores as probabilities: Platt's scaling, and how well they hold."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vadkit.errors import VadkitError

_BINS = 10


def fit_platt(labels: ArrayLike, scores: ArrayLike) -> tuple[float, float]:
    """Give the slope and the offset of the sigmoid. The targets are smoothed, so that both stay finite.

    Args:
        labels: 1 for an anomaly and 0 for the rest.
        scores: Scores of rows that the model was not fitted on.
    """
    from scipy.optimize import minimize

    is_anomaly, values = np.asarray(labels) == 1, np.asarray(scores, float)
    anomalies, normal = is_anomaly.sum(), (~is_anomaly).sum()
    if not anomalies or not normal:
        raise VadkitError("Platt's scaling needs a held-out row of each class. Label more rows, or leave out --platt.")
    targets = np.where(is_anomaly, (anomalies + 1) / (anomalies + 2), 1 / (normal + 2))
    mean, spread = values.mean(), values.std() or 1
    design = np.column_stack([(values - mean) / spread, np.ones(len(values))])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ weights
        loss = np.mean(np.logaddexp(0, logits) - targets * logits)
        return float(loss), design.T @ (apply_platt(logits, 1, 0) - targets) / len(targets)

    slope, offset = minimize(loss_and_gradient, np.zeros(2), jac=True, tol=1e-9).x
    return float(slope / spread), float(offset - slope / spread * mean)


def apply_platt(scores: ArrayLike, slope: float, offset: float) -> np.ndarray:
    """Turn scores into probabilities.

    Args:
        scores: A model's scores.
        slope: From `fit_platt`.
        offset: From `fit_platt`.
    """
    return np.exp(-np.logaddexp(0, -slope * np.asarray(scores, float) - offset))


def calibration_error(labels: ArrayLike, probabilities: ArrayLike) -> dict[str, Any]:
    """Give `ece` over ten equal bins, and as `reliability` each filled bin's rows, mean probability and rate.

    Args:
        labels: 1 for an anomaly and 0 for the rest.
        probabilities: One for each label.
    """
    truth, chances = np.asarray(labels, float), np.asarray(probabilities, float)
    bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
    rows, said, found = (np.bincount(bins, weights, _BINS) for weights in (None, chances, truth))
    reliability = [[int(n), float(a / n), float(b / n)] for n, a, b in zip(rows, said, found, strict=True) if n]
    return {"ece": float(np.abs(said - found).sum() / len(truth)), "reliability": reliability}
