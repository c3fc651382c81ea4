"""PyOD's detectors (Zhao et al., JMLR 2019) that keep their training rows, and ECOD. Only XGBOD uses the labels."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from vadkit.detectors.wrapping import Refitted
from vadkit.errors import VadkitError


class _PyOD(Refitted):
    extra = "pyod"
    least_unlabelled = 10
    needs_labels: ClassVar[bool] = False


@dataclass(kw_only=True, eq=False, repr=False)
class PCA(_PyOD):
    """PCA (Shyu et al., 2003): distances from the principal axes, weighted most for the least variance."""

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        from pyod.models import pca

        return pca.PCA(random_state=seed).fit(rows)


@dataclass(kw_only=True, eq=False, repr=False)
class ECOD(Refitted):
    """ECOD (Li et al., TKDE 2022): tail probabilities of each column.

    PyOD pools the rows that it scores with the training rows, so a burst of anomalies hides itself. Here each row gets
    the score that it would get there alone.
    """

    least_unlabelled = 10
    needs_labels: ClassVar[bool] = False

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> np.ndarray:
        return np.sort(rows.T.copy())

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        scores = np.zeros(len(rows))
        for seen, values in zip(self.estimator_, rows.T, strict=True):
            in_tail = np.minimum(seen.searchsorted(values, "right"), len(seen) - seen.searchsorted(values, "left"))
            scores -= np.log((in_tail + 1) / (len(seen) + 1))
        return scores

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        """No library can have changed its scores, and those saved up to version 2 of the format were pooled."""
        super()._restore({key: value for key, value in state.items() if key != "check_scores"})


@dataclass(kw_only=True, eq=False, repr=False)
class LOF(_PyOD):
    """LOF (Breunig et al., SIGMOD 2000): a row's density against its neighbours'."""

    neighbours: int = 20

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        from pyod.models import lof

        return lof.LOF(n_neighbors=min(self.neighbours, len(rows) // 2)).fit(rows)


@dataclass(kw_only=True, eq=False, repr=False)
class CBLOF(_PyOD):
    """CBLOF (He et al., 2003): the distance to a large cluster. Clusters are added until some are small."""

    clusters: int = 8

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        from pyod.models import cblof

        distinct = len(np.unique(rows[:1000], axis=0))
        for clusters in range(max(2, min(self.clusters, distinct)), self.clusters + 30):
            with suppress(ValueError), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return cblof.CBLOF(n_clusters=clusters, random_state=seed).fit(rows)
        raise VadkitError("CBLOF finds no large and small clusters in these rows. Use another model, such as iforest.")


@dataclass(kw_only=True, eq=False, repr=False)
class XGBOD(_PyOD):
    """XGBOD (Zhao and Hryniewicki, IJCNN 2018): boosted trees on the columns and 41 unsupervised scores."""

    needs_labels = True

    def _fitted(self, rows: np.ndarray, labels: np.ndarray, seed: int) -> Any:
        from pyod.models import xgbod

        # Its own warnings are of the labels that it is meant to get, and of an option that XGBoost has dropped.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return xgbod.XGBOD(random_state=seed).fit(rows, labels)
