"""How fitted detectors are stored, and that what was stored opens with the same scores."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
import skops.io
from pyod.models import ecod, lunar
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import vadkit
from vadkit.detectors import registry
from vadkit.detectors.registry import DETECTORS

SAMPLES = sorted((Path(__file__).parents[1] / "formats").glob("*/detectors/*.safetensors"))
LABELS = (np.arange(40) < 8).astype(int)
ROWS = np.random.default_rng(0).normal(size=(40, 3)) + LABELS[:, None]


class Unseeded:
    """No two fits agree."""

    def __init__(self, odd=False):
        self.odd = odd

    def fit(self, X, y):
        self.axis_ = np.random.default_rng().normal(size=X.shape[1])
        self.held_ = (each for each in X) if self.odd else None

    def decision_function(self, X):
        return X @ self.axis_


class Stranger:
    built = False

    def __init__(self):
        self.value = 1

    def __setstate__(self, state):
        Stranger.built = True


@pytest.fixture(autouse=True)
def forget_plugins():
    before = set(DETECTORS)
    yield
    for name in set(DETECTORS) - before:
        del DETECTORS[name]


def fitted(kind, **settings):
    name = kind if isinstance(kind, str) else f"{kind.__module__}:{kind.__name__}"
    return vadkit.detectors.create(name, random_state=0, **settings).fit(ROWS, LABELS)


def reopened(detector, folder):
    vadkit.detectors.save(detector, folder / "detector")
    return vadkit.detectors.load(folder / "detector")


def assert_same_scores(first, second):
    np.testing.assert_array_equal(first.decision_function(ROWS + 0.5), second.decision_function(ROWS + 0.5))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_a_stored_sample_gives_its_scores(path, caplog):
    expected = json.loads(path.with_name("expected.json").read_text())
    detector, scores = vadkit.detectors.load(path, device="cpu"), expected["scores"][path.stem]
    if path.stem == "ecod":  # its recorded scores are those of the rows pooled, and each alone is the right one
        theirs, rows = ecod.ECOD().fit(detector.seen_["rows"]), (expected["rows"] - detector.least_) / detector.span_
        scores = [theirs.decision_function(row[None])[0] for row in rows]
    np.testing.assert_allclose(detector.decision_function(expected["rows"]), scores, rtol=1e-4, atol=1e-5)
    assert "does not score as it did" not in caplog.text


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "settings"),
    [(LogisticRegression, {}), (MLPClassifier, {"max_iter": 3}), (Unseeded, {}), ("lunar", {"epochs": 2})],
)
def test_it_opens_without_being_fitted_again_and_can_be_saved_again(kind, settings, tmp_path, monkeypatch):
    detector = fitted(kind, **settings)
    monkeypatch.setattr(lunar.LUNAR if kind == "lunar" else kind, "fit", lambda *_: pytest.fail("fitted again"))
    assert_same_scores(reopened(reopened(detector, tmp_path), tmp_path), detector)


def test_trees_are_not_stored_but_grown_again(tmp_path):
    detector = fitted(RandomForestClassifier, n_estimators=3)
    assert "model.skops" not in detector.state()
    assert_same_scores(reopened(detector, tmp_path), detector)


@pytest.mark.parametrize("fault", ["an untrusted type", "a tree", "other scores", "cut short"])
def test_a_stored_estimator_that_cannot_be_used_gives_way_to_the_rows(fault, caplog):
    detector, other = fitted(LogisticRegression), fitted(LogisticRegression).estimator_
    if fault == "other scores":
        other.coef_ = 2 * other.coef_
    else:
        other.held_ = fitted(RandomForestClassifier, n_estimators=1).estimator_ if fault == "a tree" else Stranger()
    archive = np.frombuffer(skops.io.dumps(other)[: 100 if fault == "cut short" else None], np.uint8)
    opened = fitted(LogisticRegression)
    opened.restore(detector.state() | {"model.skops": archive})
    assert_same_scores(opened, detector)
    assert not Stranger.built and not hasattr(opened.estimator_, "held_") and "does not score" not in caplog.text


def test_a_fit_that_does_not_repeat_is_warned_of(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        reopened(fitted(Unseeded, odd=True), tmp_path)
    assert "Unseeded was fitted again, and does not score as it did" in caplog.text


def test_it_opens_after_its_library_has_dropped_an_argument(tmp_path, monkeypatch, caplog):
    detector = fitted(LogisticRegression, max_iter=50)
    of_then = registry.run_settings(detector) | {"gone": 3, "unset": None, "solver": "deprecated"}
    monkeypatch.setattr(registry, "run_settings", lambda _: of_then)
    opened = reopened(detector, tmp_path)
    assert_same_scores(opened, detector)
    assert (opened.max_iter, opened.solver) == (50, LogisticRegression().solver)
    assert "no longer takes gone=3, so" in caplog.text
