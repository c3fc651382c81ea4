"""A detector or a MIL method, fitted on a table's rows or on bags of them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vadkit import detectors, mil
from vadkit._runtime.settings import model_key
from vadkit.detectors.registry import AUTO, create_for_run, detector_name, run_settings
from vadkit.errors import VadkitError
from vadkit.mil.methods import METHODS
from vadkit.mil.model import model_name
from vadkit.protocols import Protocol
from vadkit.protocols.paper.settings import paper_settings


class RowLearner:
    """Rows in bags each get their bag's label."""

    scores_rows = True

    def __init__(self, detector: detectors.Detector) -> None:
        self._detector, self.name, self.settings = detector, detector_name(detector), run_settings(detector)
        self.needs_labels, self.scores_cheaply = detector.needs_labels, detector.scores_cheaply
        self.keeps_rows = detector.keeps_rows

    def fit(self, rows: np.ndarray, labels: np.ndarray, *, progress: bool) -> dict[str, Any]:
        flat = rows.reshape(-1, rows.shape[-1])
        self._detector.set_params(verbose=progress).fit(flat, labels.repeat(len(flat) // len(labels)))
        return {"losses": self._detector.losses_, "parameters": self._detector.parameter_count()}

    def score(self, rows: np.ndarray) -> np.ndarray:
        return self._detector.decision_function(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:-1])

    def save(self, path: Path) -> None:
        detectors.save(self._detector, path)


class BagLearner:
    """Scales the columns to [0, 1] on the training rows, as a detector does by itself."""

    needs_labels = scores_cheaply = True
    keeps_rows = False

    def __init__(self, model: mil.Model, scale: list[list[float]] | None = None) -> None:
        self._model, self.name, self.settings, self._scale = model, model.name, model.settings, np.array(scale)

    @property
    def scores_rows(self) -> bool:
        """Whether a row has a score outside a bag."""
        return not self._model.sees_neighbours

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return ((rows - self._scale[0]) / self._scale[1]).astype(np.float32)

    def fit(self, rows: np.ndarray, labels: np.ndarray, *, progress: bool) -> dict[str, Any]:
        spans = np.ptp(rows, axis=(0, 1))
        self._scale = np.stack([rows.min(axis=(0, 1)), np.where(spans > 0, spans, 1)])
        self._model.fit(self._scaled(rows), labels, progress=progress)
        return {
            "losses": self._model.losses,
            "parameters": self._model.parameter_count(),
            "scale": self._scale.tolist(),
        }

    def score(self, rows: np.ndarray) -> np.ndarray:
        if rows.ndim == 3:
            return np.stack([self._model.score(bag) for bag in self._scaled(rows)])
        if not self.scores_rows:
            raise VadkitError(f"{self.name} scores a row by the others in its bag. Train a detector, or arnet.")
        return self._model.score(self._scaled(rows))

    def save(self, path: Path) -> None:
        self._model.save(path)


def table_model_name(spelling: str) -> str:
    return AUTO if model_key(spelling) == "auto" else model_name(spelling)


def create_learner(model: str, settings: Mapping[str, Any], protocol: Protocol, device: str) -> RowLearner | BagLearner:
    name = table_model_name(model)
    if protocol.is_paper:
        settings = {**paper_settings(name), **settings}
    if name not in METHODS:
        return RowLearner(create_for_run(name, settings, seed=protocol.seed, device=device))
    if not protocol.bag_size:
        raise VadkitError(f"--model {model} learns from bags of rows. Add --bag-size 10, or choose a detector.")
    return BagLearner(mil.Model(name, protocol.bag_size, protocol.seed, device, settings))


def changed_settings(learner: RowLearner | BagLearner, protocol: Protocol) -> dict[str, Any]:
    """Give those of its settings that differ from what the protocol alone would have given it."""
    unchanged = create_learner(learner.name, {}, protocol, "cpu").settings
    return {key: value for key, value in learner.settings.items() if value != unchanged.get(key)}


def load_learner(path: Path, config: Mapping[str, Any], device: str) -> RowLearner | BagLearner:
    if "scale" in config:
        return BagLearner(mil.load(path, device=device), config["scale"])
    return RowLearner(detectors.load(path, device=device))
