"""What every detector shares: checking rows, scaling them, and scoring in blocks."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import roc_auc_score
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from vadkit._runtime.settings import check_fields, require
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)

_BLOCK_ROWS = 8192
_POSITIVE = (
    *("lr", "batch_size", "epochs", "steps_an_epoch", "trees", "tree_rows", "iterations", "depth", "width"),
    *("neighbours", "clusters", "context_rows"),
)
# A value this many training ranges away is as strange as any, and its square still fits a float32.
_FARTHEST = 1e9
_CONTAMINATION = 0.1  # PyOD's default
_THRESHOLD_ROWS = 2048


# The fields become the constructor's arguments, which is where scikit-learn looks for an estimator's parameters.
@dataclass(kw_only=True, eq=False, repr=False)
class Detector(BaseEstimator):
    """Columns are scaled to [0, 1] on the training rows. After `fit`, `losses_` holds each epoch's mean loss.

    Args:
        random_state: The source of all its randomness.
        verbose: Whether to show progress.
        contamination: The share of the training rows that `predict` is to flag. The default is the share of known
            anomalies for a detector that needs them, and otherwise 0.1.
    """

    needs_labels: ClassVar[bool] = True
    extra: ClassVar[str | None] = None
    least_unlabelled: ClassVar[int] = 1
    caveat: ClassVar[str | None] = None
    scores_cheaply: ClassVar[bool] = True
    keeps_rows: ClassVar[bool] = False  # whether training rows can be had from its saved state
    block_rows: ClassVar[int] = _BLOCK_ROWS  # scored at once

    random_state: Any = None
    verbose: bool = False
    contamination: Any = None

    def __sklearn_tags__(self) -> Tags:
        """As a classifier, it gets stratified folds and scikit-learn's scorers."""
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_class=False)
        return tags

    @property
    def classes_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.array([0, 1])

    def check_settings(self) -> None:
        check_fields(self, positive=_POSITIVE)
        share = self.contamination  # scikit-learn's own detectors, as plugins, have "auto"
        is_share = isinstance(share, Real) and 0 <= float(share) < 1
        require(self, "contamination", is_share or share in (None, "auto"), "a share from 0 to less than 1")

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Learn from a table. Its columns need no scaling.

        Args:
            X: The training rows, (n, d), all finite numbers. A data frame's column names are remembered.
            y: One label a row: 1 for a known anomaly, 0 for an unlabelled row. None leaves every row unlabelled.

        Returns:
            The detector itself, fitted.

        Raises:
            VadkitError: A setting, the rows or the labels are unusable, or the detector needs a known anomaly and
                has none.
        """
        self.check_settings()
        rows = self._checked(X, reset=True)
        labels = np.zeros(len(rows)) if y is None else np.asarray(y)
        if labels.shape != (len(rows),) or not np.isin(labels, (0, 1)).all():
            raise VadkitError(f"y must hold a 0 or a 1 for each of the {len(rows)} rows: 1 for a known anomaly.")
        if self.needs_labels and not labels.any():
            raise VadkitError(f"{type(self).__name__} needs a known anomaly, and y has no 1. Without, use iforest.")
        if (labels == 0).sum() < self.least_unlabelled or len(rows) < 2:
            raise VadkitError(f"There are too few rows to learn from. Give {self.least_unlabelled} or more with y = 0.")
        self.least_ = rows.min(axis=0).astype(float)
        span = rows.max(axis=0) - self.least_
        self.span_ = np.where(span > 0, span, 1)
        self.losses_: list[float] = []
        # Not check_random_state(None), which would draw from numpy's global generator.
        source = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        self._fit(self._scaled(rows), labels == 1, seed := int(source.randint(2**31 - 1)))
        drawn = np.random.default_rng(seed).permutation(len(rows))[:_THRESHOLD_ROWS]
        usual = labels[drawn].mean() if self.needs_labels else _CONTAMINATION
        share = usual if self.contamination in (None, "auto") else self.contamination
        self._threshold: float | None = None
        self._sample: tuple[np.ndarray, float] | None = self._scaled(rows[drawn]), share
        if self.scores_cheaply:
            sample = np.append(np.flatnonzero(labels)[:32], np.linspace(0, len(rows) - 1, 32, dtype=int))
            if not np.ptp(self._score(self._scaled(rows[sample]))):
                log.warning("%s gives all rows one score. Label more anomalies, or use auto.", type(self).__name__)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score new rows.

        Args:
            X: The rows, (n, d), with the columns of the training rows in the same order.

        Returns:
            One score a row, (n,). Higher is more anomalous, and each detector has its own scale.

        Raises:
            VadkitError: The columns are not those of the training rows, or a value is not finite.
        """
        check_is_fitted(self)
        rows = self._checked(X, reset=False)
        blocks = np.array_split(rows, -(-len(rows) // self.block_rows))
        # Into one array: small results kept between large temporaries stop the allocator from reusing their room.
        first = self._score(self._scaled(blocks[0]))
        scores = np.resize(first, len(rows))
        for block, part in zip(blocks[1:], np.array_split(scores, len(blocks))[1:], strict=True):
            part[:] = self._score(self._scaled(block))
        return scores

    @property
    def threshold_(self) -> float:
        """The score above which `predict` flags a row. It is found on first use, from a sample of the training rows."""
        check_is_fitted(self)
        if self._threshold is None and self._sample is not None:
            rows, share = self._sample
            self._threshold, self._sample = float(np.quantile(self._score(rows), 1 - share, method="midpoint")), None
        if self._threshold is None:
            raise VadkitError("This detector was saved without a threshold. Fit it again, or use decision_function.")
        return self._threshold

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Flag the rows that score above `threshold_`, as PyOD's detectors do.

        Args:
            X: The rows, (n, d), with the columns of the training rows in the same order.

        Returns:
            1 for an anomaly and 0 for any other row, (n,).
        """
        return (self.decision_function(X) > self.threshold_).astype(int)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Give the AUC, which scikit-learn's searches go by unless they are given a `scoring`.

        Args:
            X: The rows, (n, d).
            y: One label a row: 1 for an anomaly, and otherwise 0.
        """
        return float(roc_auc_score(y, self.decision_function(X)))

    def parameter_count(self) -> int | None:
        """Count the trained weights, or give None for what has none, such as trees."""
        return None

    def state(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        own = {f"model.{key}": value for key, value in self._state().items()}
        if self._threshold is not None or self._sample is not None:
            own["threshold"] = np.array([self.threshold_])
        return {"least": self.least_, "span": self.span_, "losses": np.array(self.losses_), **own}

    def restore(self, state: dict[str, np.ndarray], columns: Sequence[str] = ()) -> None:
        self.least_, self.span_, self.losses_ = state["least"], state["span"], state["losses"].tolist()
        self._threshold, self._sample = float(state["threshold"][0]) if "threshold" in state else None, None
        self.n_features_in_ = len(self.least_)
        if columns:
            self.feature_names_in_ = np.array(columns, object)
        self._restore({key.removeprefix("model."): value for key, value in state.items() if key.startswith("model.")})

    def _checked(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        try:
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        except ValueError as error:
            raise VadkitError(str(error).partition(f"\n{type(self).__name__} does not accept")[0]) from error

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        scaled = np.empty(rows.shape, np.float32)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            scaled[block] = ((rows[block] - self.least_) / self.span_).clip(-_FARTHEST, _FARTHEST)
        return scaled

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        raise NotImplementedError

    def _score(self, rows: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _state(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        raise NotImplementedError
