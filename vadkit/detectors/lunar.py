from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors
from torch import Tensor, nn

from vadkit._runtime.machine import repeatable_on, resolve_devices
from vadkit.detectors.deep import DeepDetector
from vadkit.detectors.seeding import seeded_globals

_ARRAYS = ("scale", "offset", "points")
_WIDTH = 256


class _WeightedDistances(nn.Module):
    """The network that PyOD gives LUNAR. It is defined here, so that saved weights open whatever PyOD changes."""

    def __init__(self, neighbours: int) -> None:
        super().__init__()
        hidden: list[nn.Module] = []
        for inputs in neighbours, _WIDTH, _WIDTH:
            hidden += [nn.Linear(inputs, _WIDTH), nn.ReLU()]
        self.network = nn.Sequential(*hidden, nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, neighbours))
        self.final_norm = nn.BatchNorm1d(1)

    def forward(self, distances: Tensor) -> Tensor:
        """Map (rows, neighbours) to scores (rows,)."""
        weighted = self.network(distances).softmax(dim=1) * distances
        return self.final_norm(weighted.sum(dim=1, keepdim=True))[:, 0]


@dataclass(kw_only=True, eq=False, repr=False)
class LUNAR(DeepDetector):
    """LUNAR (Goodge et al., AAAI 2022): a network that weighs the distances to a row's neighbours.

    PyOD trains it. Its weights are kept, with the training rows and made-up anomalies that are the neighbours.
    """

    extra = "pyod"
    needs_labels = False
    keeps_rows = True
    least_unlabelled = 10

    neighbours: int = 5
    epochs: int = 200

    def _build(self, columns: int) -> Any:
        return _WeightedDistances(self.neighbours)

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        from pyod.models import lunar

        with seeded_globals(seed, device := resolve_devices(self.device)[0]), repeatable_on(device):
            # It takes no device, and would put the network of a `model_type` on the first GPU that it finds.
            fitted = lunar.LUNAR(model_type=None, n_neighbours=self.neighbours, n_epochs=self.epochs, random_state=seed)
            fitted.device, fitted.network = device, self._build(rows.shape[1]).to(device)
            self.network_ = fitted.fit(rows).network
        # scikit-learn has no public name for the rows in an index, and PyOD keeps its made-up anomalies nowhere else.
        self._index(fitted.scaler_.scale_, fitted.scaler_.min_, fitted.neigh._fit_X)

    def _index(self, scale: np.ndarray, offset: np.ndarray, points: np.ndarray) -> None:
        self.arrays_ = dict(zip(_ARRAYS, (scale, offset, points), strict=True))
        self.index_ = NearestNeighbors(n_neighbors=self.neighbours).fit(points)

    def _score(self, rows: np.ndarray) -> np.ndarray:
        distances, _ = self.index_.kneighbors(rows * self.arrays_["scale"] + self.arrays_["offset"])
        return super()._score(distances.astype(np.float32))

    def _state(self) -> dict[str, np.ndarray]:
        return super()._state() | self.arrays_

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        if "seed" in state:  # version 1 of the format holds no weights
            self._fit(state["rows"], state["is_anomaly"], int(state["seed"][0]))
        else:
            super()._restore({key: value for key, value in state.items() if key not in _ARRAYS})
            self._index(*(state[key] for key in _ARRAYS))
