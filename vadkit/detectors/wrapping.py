"""Running another library's estimator by vadkit's rules."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from vadkit.detectors.base import Detector


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators, which some libraries draw from or seed themselves, and put them back after."""
    python, numpy, hash_seed = random.getstate(), np.random.get_state(), os.environ.get("PYTHONHASHSEED")
    try:
        with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
            random.seed(seed)
            np.random.seed(seed)
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        os.environ.pop("PYTHONHASHSEED", None)  # PyOD sets it
        os.environ.update({"PYTHONHASHSEED": hash_seed} if hash_seed else {})


@dataclass(kw_only=True, eq=False, repr=False)
class Refitted(Detector):
    """The library could save it only as a pickle. So its training rows and seed are saved, and opening fits again."""

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        raise NotImplementedError

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        return self.estimator_.decision_function(rows)

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        self.seen_ = {"rows": rows, "is_anomaly": is_anomaly, "seed": np.array([seed])}
        with seeded_globals(seed):
            self.estimator_ = self._fitted(rows, is_anomaly.astype(int), seed)

    def _score(self, rows: np.ndarray) -> np.ndarray:
        with seeded_globals(int(self.seen_["seed"][0])):
            return self._predict(rows)

    def _state(self) -> dict[str, np.ndarray]:
        return self.seen_

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        self._fit(state["rows"], state["is_anomaly"], int(state["seed"][0]))
