from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import IsolationForest

from vadkit.detectors.base import Detector


def _expected_depth(rows: np.ndarray | int) -> np.ndarray:
    """Give the mean depth at which a random tree would isolate one of so many rows."""
    rows = np.asarray(rows, float)
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1)


@dataclass(kw_only=True, eq=False, repr=False)
class IForest(Detector):
    """Isolation Forest (Liu et al., ICDM 2008): anomalies are cut off by few random splits. It uses no labels.

    scikit-learn grows the trees, as it does for PyOD. They are kept as arrays, so that a saved one needs no pickle.
    """

    needs_labels = False

    trees: int = 100
    tree_rows: int = 256

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        size = max(2, min(self.tree_rows, len(rows)))
        forest = IsolationForest(n_estimators=self.trees, max_samples=size, random_state=seed).fit(rows)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        children, depths = [], []
        for root, tree in zip(roots, trees, strict=True):
            pairs = np.stack([tree.children_left, tree.children_right], axis=1)
            children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))  # a leaf stays
            depths.append(tree.compute_node_depths() - 1 + _expected_depth(tree.n_node_samples))
        self.nodes_ = {
            "roots": roots,
            "levels": np.array([max(tree.max_depth for tree in trees)]),
            "children": np.concatenate(children),
            "columns": np.concatenate([tree.feature for tree in trees]).clip(0),
            "thresholds": np.concatenate([tree.threshold for tree in trees]),
            "depths": np.concatenate(depths) / _expected_depth(size),
        }

    def _score(self, rows: np.ndarray) -> np.ndarray:
        nodes = self.nodes_
        reached = np.tile(nodes["roots"], (len(rows), 1))
        for _ in range(nodes["levels"][0]):
            goes_right = np.take_along_axis(rows, nodes["columns"][reached], axis=1) > nodes["thresholds"][reached]
            reached = nodes["children"][reached, goes_right.astype(int)]
        return 2 ** -nodes["depths"][reached].mean(axis=1)

    def _state(self) -> dict[str, np.ndarray]:
        return self.nodes_

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        self.nodes_ = state
