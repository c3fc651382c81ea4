"""Metrics for frames and for rows. Nothing here imports torch."""

from vadkit.data.truth import Truth
from vadkit.eval.ranking import metrics
from vadkit.eval.videos import evaluate_run, evaluate_videos

__all__ = ["Truth", "evaluate_run", "evaluate_videos", "metrics"]
