"""Exact distances to the nearest of a few thousand rows, and points that stand in for those rows."""

import numpy as np

_PAIRS_AT_ONCE = 1 << 16  # whose distances fit a CPU's cache
_GROUP = 16


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """Give the `count` least of each row of (n, _GROUP, groups), in order.

    They all lie in the `count` groups with the least minima, and finding minima is far quicker than selecting.
    """
    if values.shape[2] > count:
        best = values.min(axis=1).argpartition(count - 1)[:, :count]
        values = values[np.arange(len(values))[:, None], :, best]
    return np.sort(values.reshape(len(values), -1))[:, :count]


def mean_distance(rows: np.ndarray, others: np.ndarray, count: int, skip: int = 0) -> np.ndarray:
    """To the nearest `count` of the others, after the first `skip`."""
    rows, others, count = rows.astype(float), others.astype(float), min(count + skip, len(others))
    # One product gives each squared distance less the row's own square, which does not change their order.
    extended, reference = np.c_[rows, np.ones(len(rows))], np.c_[-2 * others, np.square(others).sum(axis=1)]
    reference = np.pad(reference, ((0, -len(others) % _GROUP), (0, 0))).T.copy()
    reference[-1, len(others) :] = np.finfo(float).max
    nearest, step = np.empty((len(rows), count)), max(_PAIRS_AT_ONCE // len(others), rows.shape[1])
    for start in range(0, len(rows), step):
        squares = extended[start : start + step] @ reference
        nearest[start : start + step] = _least(squares.reshape(len(squares), _GROUP, -1), count)
    return np.sqrt((nearest[:, skip:] + np.square(rows).sum(axis=1, keepdims=True)).clip(0)).mean(axis=1)


def group_means(rows: np.ndarray, size: int) -> np.ndarray:
    """Stand in for rows without holding one: give the means of groups of `size` or more.

    This is microaggregation: the row farthest out takes its nearest free neighbours, and so on inwards.
    """
    centred = rows - rows.mean(axis=0)
    squares = np.square(centred).sum(axis=1)
    is_free, means = np.ones(len(rows), bool), []
    for row in np.argsort(-squares, kind="stable"):
        if is_free[row]:
            free = np.flatnonzero(is_free)
            distances = (squares - 2 * (centred @ centred[row]))[free]
            members = free if len(free) < 2 * size else free[distances.argpartition(size)[:size]]
            is_free[members] = False
            means.append(rows[members].mean(axis=0))
    return np.array(means)
