"""scikit-learn's trees as plain arrays, which numpy walks: a saved forest needs no pickle, and no library's layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vadkit._io.tensor_files import DamagedArrays

_WALKS_AT_ONCE = 1 << 15  # pairs of a row and a tree: enough to hide numpy's overhead, and few enough to stay in cache
_LEVELS_AT_ONCE = 4  # between looks for the walks that have ended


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


class Forest:
    """The arrays of `forest_arrays`, for float32 rows of so many `columns`."""

    def __init__(self, arrays: dict[str, np.ndarray], columns: int) -> None:
        _check_trees(arrays, columns)
        self._roots, self._values = arrays["roots"].astype(np.intp), arrays["values"]
        self._columns = arrays["columns"].astype(np.intp)
        self._children = arrays["children"].astype(np.intp).ravel()  # left at 2 × node, and right after it
        self._is_split = arrays["children"][:, 0] != np.arange(len(self._values))
        # Rounded down, a threshold parts float32 values exactly as it did in float64.
        nearest = arrays["thresholds"].astype(np.float32)
        self._thresholds = np.where(nearest > arrays["thresholds"], np.nextafter(nearest, np.float32("-inf")), nearest)

    def mean_leaf_values(self, rows: np.ndarray) -> np.ndarray:
        rows, total = np.ascontiguousarray(rows), np.zeros(len(rows))
        trees_at_once = max(1, _WALKS_AT_ONCE // len(rows))
        for first in range(0, len(self._roots), trees_at_once):
            # Tree by tree, so that a row's sum does not depend on how many rows are scored with it.
            for leaves in self._leaves(rows, self._roots[first : first + trees_at_once]):
                total += self._values.take(leaves)
        return total / len(self._roots)

    def _leaves(self, rows: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Give the leaf that each row reaches from each root, (roots, rows)."""
        cells = rows.ravel()
        row_starts = np.tile(np.arange(0, rows.size, rows.shape[1]), len(roots))
        nodes = np.repeat(roots, len(rows))
        walks, leaves = np.arange(len(nodes)), np.empty_like(nodes)
        while len(walks):
            for _ in range(_LEVELS_AT_ONCE):
                goes_right = cells.take(row_starts + self._columns.take(nodes)) > self._thresholds.take(nodes)
                nodes = self._children.take(2 * nodes + goes_right)
            leaves[walks] = nodes
            going = np.flatnonzero(self._is_split.take(nodes))
            walks, nodes, row_starts = walks.take(going), nodes.take(going), row_starts.take(going)
        return leaves.reshape(len(roots), len(rows))


def _check_trees(arrays: dict[str, np.ndarray], columns: int) -> None:
    """A walk ends only if every node is a leaf, or leads onward within its tree by a column that exists."""
    roots, children, tested = arrays["roots"], arrays["children"], arrays["columns"]
    count = arrays["values"].size
    shapes = {arrays[name].shape for name in ("columns", "thresholds", "values")}
    if shapes != {(count,)} or children.shape != (count, 2) or roots.ndim != 1 or not len(roots):
        raise DamagedArrays("its trees are misshapen")
    ends = np.append(roots[1:], count)
    if roots[0] != 0 or (ends <= roots).any():
        raise DamagedArrays("its trees overlap")
    own, tree_ends = np.arange(count)[:, None], np.repeat(ends, ends - roots)[:, None]
    is_leaf = (children == own).all(axis=1)
    leads_onward = ((children > own) & (children < tree_ends)).all(axis=1)
    if not ((is_leaf | leads_onward) & (tested >= 0) & (tested < columns)).all():
        raise DamagedArrays("a tree leads astray")
