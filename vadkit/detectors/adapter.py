"""Anyone's scikit-learn estimator as a detector."""

import inspect
import math
from dataclasses import field, make_dataclass
from typing import Any, ClassVar

import numpy as np

from vadkit.detectors.base import Detector
from vadkit.detectors.wrapping import Refitted
from vadkit.errors import VadkitError


class _Adapter(Refitted):
    kind: ClassVar[Any]
    settings: ClassVar[list[str]]
    needs_labels = False

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        seeded = {"random_state": seed} if "random_state" in inspect.signature(self.kind).parameters else {}
        estimator = self.kind(**{name: getattr(self, name) for name in self.settings}, **seeded)
        estimator.fit(rows, labels)
        return estimator

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        if not hasattr(self.estimator_, "decision_function"):
            return np.asarray(self.estimator_.predict_proba(rows))[:, 1]
        scores = np.asarray(self.estimator_.decision_function(rows), float)
        # scikit-learn's own outlier detectors score anomalies lower.
        return (
            -scores if self.kind.__module__.startswith("sklearn.") and hasattr(self.estimator_, "offset_") else scores
        )


def _is_plain(value: Any) -> bool:
    return (
        value is None
        or isinstance(value, bool | int | str | tuple)
        or (isinstance(value, float) and math.isfinite(value))
    )


def adapt(name: str, kind: Any) -> type[Detector]:
    """Its settings are those arguments of its constructor whose defaults JSON can hold."""
    scores = hasattr(kind, "decision_function") or hasattr(kind, "predict_proba")
    if not (isinstance(kind, type) and hasattr(kind, "fit") and scores):
        raise VadkitError(f"{name}: is no model. Give a class with fit and decision_function, or a vadkit.mil.Method.")
    defaults = {
        key: each.default
        for key, each in inspect.signature(kind).parameters.items()
        if _is_plain(each.default) and key not in ("random_state", "verbose")
    }
    fields = [(key, Any, field(default=value)) for key, value in defaults.items()]
    namespace = {"kind": kind, "settings": list(defaults), "__doc__": f"{name}: a plugin"}
    return make_dataclass(
        kind.__name__, fields, bases=(_Adapter,), namespace=namespace, kw_only=True, eq=False, repr=False
    )
