"""Anyone's scikit-learn estimator as a detector."""

import inspect
import logging
import math
import warnings
from collections.abc import Mapping
from dataclasses import field, make_dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import InconsistentVersionWarning

from vadkit._runtime import plugins
from vadkit.detectors.base import Detector
from vadkit.detectors.wrapping import Refitted
from vadkit.errors import VadkitError, some

log = logging.getLogger(__name__)

# Trusted beside skops's defaults and the plugin's own class. scikit-learn's trees and neighbour indexes are not:
# compiled code follows their indices unchecked, so a crafted file could crash the process.
_TRUSTED = [f"sklearn.neural_network._stochastic_optimizers.{name}Optimizer" for name in ("Adam", "SGD")]
_OWN_SETTINGS = "random_state", "contamination", "max_rows"
# scikit-learn's defaults for an argument that is about to go or to change. Its other versions refuse them.
_PLACEHOLDERS = "deprecated", "warn"


class _Adapter(Refitted):
    """The fitted estimator is saved with skops where it holds only trusted types. Else opening fits it again."""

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

    def _trusted(self) -> list[str]:
        return [f"{self.kind.__module__}.{self.kind.__name__}", *_TRUSTED]

    def _state(self) -> dict[str, np.ndarray]:
        import skops.io

        try:
            archive = skops.io.dumps(self.estimator_)
            is_safe = set(skops.io.get_untrusted_types(data=archive)) <= set(self._trusted())
        except Exception:  # a plugin may hold anything, and each object fails in its own way
            is_safe = False
        return super()._state() | ({"skops": np.frombuffer(archive, np.uint8)} if is_safe else {})

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        if not ("skops" in state and self._opens_as_saved(state)):
            super()._restore(state)

    def _opens_as_saved(self, state: dict[str, np.ndarray]) -> bool:
        """skops promises nothing once a library or the plugin has changed, so the saved scores decide."""
        import skops.io

        self.seen_ = {key: state[key] for key in ("rows", "is_anomaly", "seed")}
        try:
            with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
                self.estimator_ = skops.io.loads(state["skops"].tobytes(), trusted=self._trusted())
            return type(self.estimator_) is self.kind and self._scores_as_saved(state)
        except Exception as error:
            log.info(
                "The saved %s cannot be used (%s), so it is fitted again.", self.kind.__name__, type(error).__name__
            )
            return False


def _is_plain(value: Any) -> bool:
    return (
        value is None
        or isinstance(value, bool | int | str | tuple)
        or (isinstance(value, float) and math.isfinite(value))
    )


def settings_still_taken(name: str, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Give those of a stored model's settings that mean something to the installed version of its library.

    A plugin is saved with every argument of its class, and libraries drop arguments.
    """
    kind = plugins.find(plugins.MODELS, name)
    if not hasattr(kind, "fit"):
        return dict(stored)
    taken = {*inspect.signature(kind).parameters, *_OWN_SETTINGS}
    given = {key: value for key, value in stored.items() if value not in _PLACEHOLDERS}
    if lost := [f"{key}={value!r}" for key, value in given.items() if key not in taken and value is not None]:
        log.warning("%s no longer takes %s, so it is opened without.", name, some(lost))
    return {key: value for key, value in given.items() if key in taken}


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
