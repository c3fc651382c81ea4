"""scikit-learn's trees as plain arrays, so that a saved forest needs no pickle."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def forest_arrays(trees: Sequence[Any], values: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Take each estimator's `tree_`, and a value for each of its nodes."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = []
    for root, tree in zip(roots, trees, strict=True):
        pairs = np.stack([tree.children_left, tree.children_right], axis=1)
        children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))  # a leaf stays
    return {
        "roots": roots,
        "levels": np.array([max(tree.max_depth for tree in trees)]),
        "children": np.concatenate(children).astype(np.int32),
        "columns": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "values": np.concatenate(values),
    }


def mean_leaf_values(forest: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    trees = len(forest["roots"])
    reached, moving = np.tile(forest["roots"], len(rows)), np.arange(len(rows) * trees)
    for _ in range(min(forest["levels"][0], len(forest["values"]))):
        nodes = reached[moving]
        goes_right = rows[moving // trees, forest["columns"][nodes]] > forest["thresholds"][nodes]
        reached[moving] = following = forest["children"][nodes, goes_right.astype(int)]
        moving = moving[following != nodes]
    return forest["values"][reached].reshape(-1, trees).mean(axis=1)
