"""What every registered detector must do."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vadkit
from vadkit import VadkitError
from vadkit.detectors.registry import DETECTORS

every_detector = pytest.mark.parametrize("name", DETECTORS)
BRIEF = {"epochs": 10, "pretrain_epochs": 5, "iterations": 30, "lr": 1e-3}


def create(name, **settings):
    known = vadkit.detectors.create(name).get_params()
    return vadkit.detectors.create(name, random_state=0, **{k: v for k, v in BRIEF.items() if k in known} | settings)


def table(seed, rows=300):
    """Columns of very different scales, and one anomaly in twenty."""
    labels = np.arange(rows) % 20 == 0
    values = np.random.default_rng(seed).normal(size=(rows, 6)) + 4 * labels[:, None]
    return values * np.logspace(-3, 4, 6) - 1000, labels.astype(int)


@every_detector
def test_a_raw_table_works_alone_in_a_pipeline_and_after_saving(name, tmp_path):
    (rows, labels), (new, truth) = table(0), table(1)
    detector = create(name).fit(rows, labels)
    scores = detector.decision_function(new)
    assert vadkit.eval.metrics(truth, scores)["auc"] > 0.95
    np.testing.assert_allclose(detector.decision_function(new[7:8]), scores[7:8], rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(clone(detector).fit(rows, labels).decision_function(new), scores)
    vadkit.detectors.save(detector, tmp_path / "detector")
    np.testing.assert_array_equal(vadkit.detectors.load(tmp_path / "detector").decision_function(new), scores)
    piped = make_pipeline(StandardScaler(), create(name)).fit(rows, labels).decision_function(new)
    assert vadkit.eval.metrics(truth, piped)["auc"] > 0.95


@every_detector
@pytest.mark.parametrize("columns", [[0], [0, 1]], ids=["one column", "a constant column"])
def test_one_anomaly_among_twenty_repeated_rows(name, columns):
    rows = np.array([[9, 1], *[[0, 1], [1, 1]] * 10])[:, columns]
    scores = create(name).fit(rows, [1] + [0] * 20).decision_function(rows)
    assert np.isfinite(scores).all() and np.ptp(scores) > 0


@every_detector
def test_without_anomalies_it_learns_or_names_one_that_can(name):
    rows, _ = table(0)
    if DETECTORS[name].needs_labels:
        with pytest.raises(VadkitError, match="use iforest"):
            create(name).fit(rows, np.zeros(len(rows)))
    else:
        assert np.ptp(create(name).fit(rows).decision_function(rows)) > 0


def test_bad_input_is_refused():
    rows, labels = table(0)
    for call, message in [
        (lambda: create("devnet").fit(rows, 2 * labels - 1), "a 0 or a 1"),
        (lambda: create("devnet").fit(rows * np.nan, labels), "NaN"),
        (lambda: create("devnet").fit(rows, labels).decision_function(rows[:, :2]), "2 features.*expecting 6"),
        (lambda: create("feawad", lr=1e30).fit(rows, labels), "not finite"),
        (lambda: create("devnet", rate=1), "cannot be 'rate'"),
        (lambda: create("svm"), "Choose from: iforest"),
    ]:
        with pytest.raises(VadkitError, match=message):
            call()


def test_iforest_scores_as_scikit_learn_does():
    rows = np.random.default_rng(0).random((400, 5), np.float32)
    rows[:2], rows[100:200] = [[0], [1]], rows[100]
    seed = np.random.RandomState(0).randint(2**31 - 1)
    expected = -IsolationForest(random_state=seed).fit(rows).score_samples(2 * rows)
    np.testing.assert_allclose(create("IForest").fit(rows).decision_function(2 * rows), expected)
