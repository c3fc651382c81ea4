"""Numbers that describe a table, for asking where one method leads another."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import euclidean_distances, f1_score
from sklearn.neighbors import LocalOutlierFactor, kneighbors_graph
from sklearn.preprocessing import minmax_scale

from vadkit._io.drafts import publish
from vadkit._io.folders import writing
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.table import Table
from vadkit.protocols.rows import cut_rows
from vadkit.training.tables import split_columns

_MOST_ROWS, _NEIGHBOURS, _GRAPH_NEIGHBOURS, _TREES = 2000, 20, 10, 50


def _distances(rows: np.ndarray) -> np.ndarray:
    """By a matrix product, whose rounding must not part equal rows."""
    distinct, places = np.unique(rows.astype(float), axis=0, return_inverse=True)
    return euclidean_distances(distinct)[np.ix_(places.ravel(), places.ravel())]


def _border_edges(gaps: np.ndarray, is_anomaly: np.ndarray) -> int:
    """Count the minimum spanning tree's edges between the classes. scipy would sort millions of edges first."""
    is_outside, nearest, parents = np.ones(len(gaps), bool), np.full(len(gaps), np.inf), np.zeros(len(gaps), int)
    joined = 0
    for _ in range(len(gaps) - 1):
        is_outside[joined], nearest[joined] = False, np.inf
        is_nearer = is_outside & (gaps[joined] < nearest)
        nearest[is_nearer], parents[is_nearer] = gaps[joined, is_nearer], joined
        joined = int(nearest.argmin())
    return int((is_anomaly != is_anomaly[parents]).sum())


def _intrinsic_dimension(gaps: np.ndarray) -> float:
    distinct = ~np.triu(gaps == 0, 1).any(axis=0)
    count = min(_NEIGHBOURS, distinct.sum() - 1)
    nearest = np.sort(np.partition(gaps[np.ix_(distinct, distinct)], count)[:, : count + 1])[:, 1:]
    estimates = 1 / np.log(nearest[:, -1:] / nearest[:, :-1]).mean(axis=1)
    return float(estimates[np.isfinite(estimates)].mean())


def _clustering(anomalies: np.ndarray) -> float:
    if len(anomalies) < 3:
        return np.nan
    graph = kneighbors_graph(anomalies, min(_GRAPH_NEIGHBOURS, len(anomalies) - 1)).toarray()
    graph = np.maximum(graph, graph.T)
    degrees = graph.sum(axis=1)
    return float(((graph @ graph * graph).sum(axis=1) / (degrees * (degrees - 1))).mean())


def meta_features(raw: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """What a table is too small for is NaN."""
    kept = cut_rows(labels, _MOST_ROWS, RandomState(0))
    rows, is_anomaly = minmax_scale(raw[kept]), labels[kept] == 1
    classes, gaps = (rows[~is_anomaly], rows[is_anomaly]), _distances(rows)
    differ, others = is_anomaly[:, None] != is_anomaly, np.where(np.eye(len(rows)), np.inf, gaps)
    with warnings.catch_warnings():
        for category in RuntimeWarning, UserWarning:  # of constant columns, repeated rows and rare classes
            warnings.simplefilter("ignore", category)
        shares = (singular := np.linalg.svd(rows, compute_uv=False)) / singular.sum()
        rank, dimension = np.exp(-np.nansum(shares * np.log(shares))), _intrinsic_dimension(gaps)
        same, other = (np.where(mask, np.inf, others).min(axis=1) for mask in (differ, ~differ))
        forest = RandomForestClassifier(_TREES, oob_score=f1_score, random_state=0).fit(rows, is_anomaly)
        local = -LocalOutlierFactor(_NEIGHBOURS).fit(rows).negative_outlier_factor_
        tops = [
            (each[is_anomaly] >= np.quantile(each, 0.9)).sum() + 1
            for each in (local, np.linalg.norm(rows - rows.mean(0), axis=1))
        ]
        found = {
            "rows": len(raw),
            "columns": raw.shape[1],
            "sparsity": (raw == 0).mean(),
            "correlation": np.nanmean(np.abs(np.atleast_2d(np.corrcoef(rows.T))[np.triu_indices(raw.shape[1], 1)])),
            "effective rank": rank,
            "intrinsic dimension": dimension,
            "effective rank / columns": rank / raw.shape[1],
            "intrinsic dimension / columns": dimension / raw.shape[1],
            "Fisher ratio (F1)": np.nanmax(
                (classes[0].mean(0) - classes[1].mean(0)) ** 2 / (classes[0].var(0) + classes[1].var(0))
            ),
            "border share (N1)": _border_edges(gaps, is_anomaly) / len(rows),
            "neighbour ratio (N2)": same[np.isfinite(same)].sum() / other.sum(),
            "forest's F1 score": forest.oob_score_,
            "anomaly clustering": _clustering(classes[1]),
            "local / global": tops[0] / tops[1],
        }
    return {name: float(value) for name, value in found.items()}


def stored_meta_features(folder: Path, described: Mapping[str, Any]) -> dict[str, float]:
    """Work them out once for each content of a table."""
    if (path := folder / "meta" / f"{Path(described['digest']).name[:24]}-2.json").exists():
        return json.loads(path.read_bytes())
    table = Table(Path(described["path"]), [described.get("label_column") or "label"], described.get("decimal"))
    label, features = split_columns(table, described.get("label_column"), described.get("ignore_columns", ()))
    left_out = {table.find(name) for name in [described.get("split_column")] if name}
    features = [name for name in features if name not in left_out]
    known = np.flatnonzero((labels := table.labels(label)) >= 0)
    found = meta_features(Encoding.learn(table, features, known).apply(table)[known], labels[known])
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        publish(path, json.dumps(found).encode())
    return found
