"""Metrics for frames and for rows. Nothing here imports torch."""

from vadkit.data.labels.truth import Truth
from vadkit.eval.events import event_metrics
from vadkit.eval.incidents import find_incidents
from vadkit.eval.probabilities import apply_platt, calibration_error, fit_platt
from vadkit.eval.ranking import metrics
from vadkit.eval.regions import region_metrics
from vadkit.eval.results import evaluate_run, evaluate_scores
from vadkit.eval.videos import evaluate_videos

__all__ = [
    "Truth",
    "apply_platt",
    "calibration_error",
    "evaluate_run",
    "evaluate_scores",
    "evaluate_videos",
    "event_metrics",
    "find_incidents",
    "fit_platt",
    "metrics",
    "region_metrics",
]
