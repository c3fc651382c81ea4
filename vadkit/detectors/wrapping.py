"""Running another library's estimator by vadkit's rules."""

import logging
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from vadkit.detectors.base import Detector
from vadkit.detectors.seeding import seeded_globals

log = logging.getLogger(__name__)

_CHECKED_ROWS = 32


@dataclass(kw_only=True, eq=False, repr=False)
class Refitted(Detector):
    """It is saved as its training rows and seed, which any later version of its library can fit again.

    The scores of a few of those rows are saved too, to tell whether what is opened is what was saved.
    """

    keeps_rows = True

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        raise NotImplementedError

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        return self.estimator_.decision_function(rows)

    def _running(self) -> AbstractContextManager[None]:
        return seeded_globals(int(self.seen_["seed"][0]))

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        self.seen_ = {"rows": rows, "is_anomaly": is_anomaly, "seed": np.array([seed])}
        with self._running():
            self.estimator_ = self._fitted(rows, is_anomaly.astype(int), seed)

    def _score(self, rows: np.ndarray) -> np.ndarray:
        with self._running():
            return self._predict(rows)

    def _check_scores(self) -> np.ndarray:
        rows = self.seen_["rows"]
        return self._score(rows[np.linspace(0, len(rows) - 1, _CHECKED_ROWS, dtype=int)])

    def _scores_as_saved(self, state: dict[str, np.ndarray]) -> bool:
        saved = state["check_scores"]
        return np.allclose(self._check_scores(), saved, rtol=1e-4, atol=1e-4 * np.ptp(saved), equal_nan=True)

    def _state(self) -> dict[str, np.ndarray]:
        return self.seen_ | ({"check_scores": self._check_scores()} if self.scores_cheaply else {})

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        self._fit(state["rows"], state["is_anomaly"], int(state["seed"][0]))
        if "check_scores" in state and not self._scores_as_saved(state):
            log.warning(
                "%s was fitted again, and does not score as it did when it was saved, so its thresholds may be off. "
                "Use the version of its library that it was trained with, or train again.",
                type(self).__name__,
            )
