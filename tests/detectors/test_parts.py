"""The forests and the distances that `auto` and `iforest` are made of."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import ExtraTreesRegressor

import vadkit
from vadkit import VadkitError
from vadkit.detectors.neighbours import mean_distance
from vadkit.detectors.trees import Forest, forest_arrays


@pytest.mark.parametrize(("others", "count", "skip"), [(1003, 10, 0), (400, 10, 1), (7, 10, 0), (17, 1, 0)])
def test_the_mean_distance_is_exact(others, count, skip):
    points = np.random.default_rng(0).normal(size=(others + 150, 3)).round(1)  # with ties
    rows, others = np.vstack([points[:150], points[-1:], [[1e10, 0, 0]]]), points[150:]
    expected = np.sort(cdist(rows, others))[:, skip : skip + count].mean(axis=1)
    np.testing.assert_allclose(mean_distance(rows, others, count, skip), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("array", "place", "value"),
    [
        *(("children", (0, 1), value) for value in (0, -5, 10**6)),
        ("children", (1, 0), 0),
        *(("columns", 0, value) for value in (-1, 2)),
        *(("roots", 1, value) for value in (0, 10**6)),
    ],
)
def test_a_stored_tree_that_leads_astray_is_refused(array, place, value, tmp_path):
    detector = vadkit.detectors.create("iforest", trees=2, random_state=0).fit(np.arange(40).reshape(20, 2))
    detector.nodes_[array][place] = value
    vadkit.detectors.save(detector, tmp_path / "detector")
    with pytest.raises(VadkitError, match="damaged"):
        vadkit.detectors.load(tmp_path / "detector")


def test_a_forest_reaches_the_leaves_that_scikit_learn_does():
    random = np.random.default_rng(0)
    # Neighbouring float32 values, so that rounding a threshold the wrong way would show.
    rows = (1000 + random.integers(0, 9, (400, 3)) * np.spacing(np.float32(1000))).astype(np.float32)
    grown = ExtraTreesRegressor(7, random_state=0).fit(rows, random.random(len(rows)))
    trees = [each.tree_ for each in grown.estimators_]
    forest = Forest(forest_arrays(trees, [tree.value[:, 0, 0] for tree in trees]), 3)
    np.testing.assert_allclose(forest.mean_leaf_values(rows), grown.predict(rows), rtol=1e-12)
    assert forest.mean_leaf_values(rows[:1]) == forest.mean_leaf_values(np.tile(rows, (30, 1)))[0]


def test_a_librarys_failure_is_not_called_damage(tmp_path, monkeypatch):
    detector = vadkit.detectors.create("iforest", trees=2).fit(np.arange(40).reshape(20, 2))
    vadkit.detectors.save(detector, tmp_path / "detector")
    monkeypatch.setattr("vadkit.detectors.iforest.Forest", None)
    with pytest.raises(VadkitError, match=r"libraries failed \(TypeError: .*not callable") as raised:
        vadkit.detectors.load(tmp_path / "detector")
    assert "damaged" not in str(raised.value).replace(str(tmp_path), "")
