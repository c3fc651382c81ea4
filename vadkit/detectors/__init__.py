"""Row-level detectors, each a scikit-learn estimator. `fit(X, y)` takes 1 for a known anomaly and 0 for the rest."""

from vadkit.detectors.base import Detector
from vadkit.detectors.registry import create, load, save

__all__ = ["Detector", "create", "load", "save"]
