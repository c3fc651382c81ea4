"""What every registered detector must do."""

import random
from copy import deepcopy
from functools import cache, partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vadkit
from tests.detectors.checkpoints import random_checkpoint
from vadkit import VadkitError
from vadkit.detectors import aabigan, blend, tabrs
from vadkit.detectors.deep import DeepDetector
from vadkit.detectors.devnet import DevNet
from vadkit.detectors.foundation import Foundation
from vadkit.detectors.registry import DETECTORS

every_detector = pytest.mark.parametrize("name", DETECTORS)
on_any_device = pytest.mark.parametrize("name", [name for name, kind in DETECTORS.items() if hasattr(kind, "device")])
BRIEF = {"epochs": 2, "pretrain_epochs": 2, "iterations": 30, "growing_steps": 5, "steps_an_epoch": 5, "trees": 20}
ENOUGH_TO_LEARN = {
    **{name: {"epochs": 20, "lr": 2e-3} for name in ("deepsad", "feawad")},
    **{name: {"epochs": 8} for name in ("ddae", "lunar")},
    **{name: {"epochs": 40} for name in ("devnet", "prenet", "rosas")},
    "soelntl": {"epochs": 20},
    "dualmgan": {"epochs": 30, "lr": 0.05},
    "tabm": {"batch_size": 16, "epochs": 4},
}


@pytest.fixture(scope="module", autouse=True)
def brief_parts():
    """Shorten the parts that no setting reaches: Blend's DevNet, and the 600 isolation trees of XGBOD."""
    from pyod.models import iforest, xgbod

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blend, "DevNet", partial(DevNet, epochs=5))
        patch.setattr(xgbod, "IForest", lambda n_estimators, **rest: iforest.IForest(n_estimators // 50 + 1, **rest))
        yield


def create(name, **settings):
    if issubclass(DETECTORS[name], Foundation):
        settings["weights"] = random_checkpoint(name)
    known = vadkit.detectors.create(name).get_params()
    return vadkit.detectors.create(
        name, **{k: v for k, v in BRIEF.items() if k in known} | {"random_state": 0} | settings
    )


def table(seed, rows=120):
    """Columns of very different scales, and one anomaly in twenty, all of them first."""
    labels = np.arange(rows) < rows // 20
    values = np.random.default_rng(seed).normal(size=(rows, 6)) + 5 * labels[:, None]
    return values * np.logspace(-3, 4, 6) - 1000, labels.astype(int)


@cache
def fitted(name):
    return create(name, **ENOUGH_TO_LEARN.get(name, {})).fit(*table(0))


@pytest.mark.parametrize("name", [name for name, kind in DETECTORS.items() if not issubclass(kind, Foundation)])
def test_it_finds_the_anomalies_of_a_raw_table(name):
    new, truth = table(1)
    assert vadkit.eval.metrics(truth, fitted(name).decision_function(new))["auc"] > 0.9


@every_detector
def test_a_score_depends_on_no_other_row_and_survives_saving(name, tmp_path):
    new, _ = table(1)
    scores = fitted(name).decision_function(new)
    rounding = 0.01 if name == "mitra" else 1e-3  # its package computes in bfloat16
    for row in (0, 7):  # an anomaly and a normal row, alone and in a burst
        for copies in (1, 300):
            found = fitted(name).decision_function(new[[row] * copies])
            np.testing.assert_allclose(found, scores[row], atol=rounding * np.abs(scores).max())
    vadkit.detectors.save(fitted(name), tmp_path / "detector")
    np.testing.assert_allclose(vadkit.detectors.load(tmp_path / "detector").decision_function(new), scores, rtol=1e-6)


@every_detector
def test_it_says_if_its_state_holds_training_rows(name):
    rows, _ = table(0)
    arrays = [each for each in fitted(name).state().values() if each.ndim == 2 and each.shape[1] == rows.shape[1]]
    if name == "blend":
        arrays = [each * fitted(name).state()["model.near.scale"] for each in arrays]
    scaled = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0)
    holds_rows = any(cdist(each, scaled).min() < 1e-4 for each in arrays)
    assert holds_rows == DETECTORS[name].keeps_rows or name == "repen"  # whose rows are embedded


def test_ecod_scores_each_row_as_pyod_scores_it_alone():
    from pyod.models.ecod import ECOD

    rows = np.random.default_rng(0).exponential(size=(80, 3)).round(1)
    new, theirs = np.vstack([rows[:5], [[6, 6, 6], [-1, 0.55, 9]]]), ECOD().fit(rows)
    expected = [theirs.decision_function(row[None])[0] for row in new]
    np.testing.assert_allclose(create("ecod").fit(rows).decision_function(new), expected)


@every_detector
def test_its_seed_alone_decides_even_in_a_pipeline(name):
    (rows, labels), detector = table(0, 40), create(name)

    def global_states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    def scores(global_seed):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(global_seed)
        before = global_states()
        found = make_pipeline(StandardScaler(), clone(detector)).fit(rows, labels).decision_function(rows)
        assert global_states() == before
        return found

    fitted(name)  # importing a library may draw numbers
    np.testing.assert_allclose(scores(1), scores(2), rtol=1e-6)


@every_detector
@pytest.mark.parametrize("columns", [[0], [0, 1]], ids=["one column", "a constant column"])
def test_one_anomaly_among_twenty_repeated_rows(name, columns):
    rows = np.array([[9, 1], *[[0, 1], [1, 1]] * 10])[:, columns]
    scores = create(name).fit(rows, [1] + [0] * 20).decision_function(np.vstack([rows, rows[:1] / 3]))
    assert np.isfinite(scores).all() and np.ptp(scores) > 0


@every_detector
def test_without_anomalies_it_learns_or_names_one_that_can(name):
    rows, _ = table(0, 40)
    if DETECTORS[name].needs_labels:
        with pytest.raises(VadkitError, match="use iforest"):
            create(name).fit(rows, np.zeros(len(rows)))
    else:
        assert np.ptp(create(name).fit(rows).decision_function(rows)) > 0


@pytest.mark.parametrize(
    ("name", "is_usable"),
    [
        *((name, False) for name in ("devnet", "deepsvdd", "pca", "tabicl")),
        ("ae", True),
        ("vae", True),
        ("lunar", True),
    ],
)
def test_on_the_cpu_it_leaves_a_gpu_alone(name, is_usable, tmp_path, monkeypatch):
    """torch counts a GPU whose driver is too old, and fails only when CUDA starts. PyOD would take a usable one."""
    rows, labels = table(0, 40)
    detector = create(name, **{"device": "cpu"} if name != "pca" else {})
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_usable)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: None)  # or optimisers ask for its stream
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: pytest.fail("CUDA was started"))
    vadkit.detectors.save(detector.fit(rows, labels), tmp_path / "detector")
    assert np.ptp(vadkit.detectors.load(tmp_path / "detector", device="cpu").decision_function(rows)) > 0


@on_any_device
@pytest.mark.parametrize("gpu", [0, 1], ids="cuda:{}".format)
def test_it_runs_on_the_cuda_device_asked_for_and_opens_on_the_cpu(name, gpu, tmp_path):
    if not torch.cuda.is_available() or gpu >= torch.cuda.device_count():
        pytest.skip(f"no device cuda:{gpu}")

    def allocations():
        return [torch.cuda.memory_stats(each).get("allocation.all.allocated", 0) for each in gpus]

    gpus, (new, truth) = range(torch.cuda.device_count()), table(1)
    generators, before = torch.stack(torch.cuda.get_rng_state_all()), allocations()
    detector = create(name, device=f"cuda:{gpu}", **ENOUGH_TO_LEARN.get(name, {})).fit(*table(0))
    scores = detector.decision_function(new)
    assert [each for each in gpus if allocations()[each] > before[each]] == [gpu]
    assert torch.equal(generators, torch.stack(torch.cuda.get_rng_state_all()))
    np.testing.assert_array_equal(clone(detector).fit(*table(0)).decision_function(new), scores)
    assert not isinstance(detector, DeepDetector) or vadkit.eval.metrics(truth, scores)["auc"] > 0.9
    vadkit.detectors.save(detector, tmp_path / "detector")
    on_cpu = vadkit.detectors.load(tmp_path / "detector", device="cpu").decision_function(new)
    np.testing.assert_allclose(on_cpu, scores, atol=0.02 * np.abs(scores).max())


def test_limix_refuses_a_file_that_lacks_weights(tmp_path):
    checkpoint = torch.load(random_checkpoint("limix"))
    checkpoint["state_dict"].popitem()
    torch.save(checkpoint, tmp_path / "part.ckpt")
    with pytest.raises(VadkitError, match=r"part\.ckpt: lacks some"):
        vadkit.detectors.create("limix", weights=str(tmp_path / "part.ckpt")).fit(*table(0))


def test_lunar_scores_as_pyod_does():
    from pyod.models.lunar import LUNAR

    rows = np.random.default_rng(0).random((60, 3), np.float32)
    rows[:2] = [[0], [1]]
    expected = LUNAR(n_epochs=2, random_state=np.random.RandomState(0).randint(2**31 - 1)).fit(rows)
    found = create("lunar").fit(rows).decision_function(2 * rows)
    np.testing.assert_allclose(found, expected.decision_function(2 * rows), atol=1e-5)


def test_bad_input_is_refused(tmp_path):
    rows, labels = table(0)
    (tmp_path / "cut.ckpt").write_text("no checkpoint")
    for call, message in [
        (lambda: create("devnet").fit(rows, 2 * labels - 1), "a 0 or a 1"),
        (lambda: create("devnet").fit(rows * np.nan, labels), "NaN"),
        (lambda: create("devnet").fit(rows, labels).decision_function(rows[:, :2]), "2 features.*expecting 6"),
        (lambda: create("feawad", lr=1e30).fit(rows, labels), "not finite"),
        (lambda: create("devnet", rate=1), "cannot be 'rate'"),
        (lambda: vadkit.detectors.create("svm"), "Choose from: auto"),
        (lambda: vadkit.detectors.create("TabICLv2", weights="absent").fit(rows, labels), "no such weights file"),
        (lambda: vadkit.detectors.create("tabicl", weights=str(tmp_path / "cut.ckpt")).fit(rows, labels), "cut.ckpt"),
    ]:
        with pytest.raises(VadkitError, match=message):
            call()


def test_equal_scores_are_warned_of(caplog):
    create("xgboost", base_score=None).fit(np.arange(100)[:, None], np.arange(100) == 99)
    assert "gives all rows one score" in caplog.text


def test_iforest_scores_as_scikit_learn_does():
    rows = np.random.default_rng(0).random((400, 5), np.float32)
    rows[:2], rows[100:200] = [[0], [1]], rows[100]
    seed = np.random.RandomState(0).randint(2**31 - 1)
    expected = -IsolationForest(random_state=seed).fit(rows).score_samples(2 * rows)
    np.testing.assert_allclose(create("iforest", trees=100).fit(rows).decision_function(2 * rows), expected)


def test_a_context_that_is_cut_keeps_every_known_anomaly():
    kept = create("tabicl", context_rows=20).fit(*table(0)).state()["model.is_anomaly"]
    assert (len(kept), kept.sum()) == (20, 6)


@pytest.mark.parametrize("settings", [{"name": "aabigan", "loss": "reference"}, {"name": "soelntl", "query": "blind"}])
def test_wsadbenchs_own_variants_train(settings):
    (rows, labels), default = table(0), create(settings["name"])
    scores = create(**settings).fit(rows, labels).decision_function(rows)
    assert np.isfinite(scores).all() and not np.allclose(scores, default.fit(rows, labels).decision_function(rows))


def test_aabigan_takes_a_bounded_number_of_steps_an_epoch(monkeypatch):
    monkeypatch.setattr(aabigan, "descend", lambda *_: steps.append(1))
    steps = []
    create("aabigan", epochs=2, steps_an_epoch=3, batch_size=4).fit(*table(0))
    assert len(steps) == 6


def test_both_ways_of_tabrs_give_the_same_gradients(monkeypatch):
    network = deepcopy(fitted("tabrs").network_).train()

    def gradients(few_columns):
        monkeypatch.setattr(tabrs, "_FEW_COLUMNS", few_columns)
        torch.manual_seed(0)
        loss = network(network.rows[:40], torch.arange(40)).square().sum()
        found = torch.autograd.grad(loss, [network.widen.weight, network.widen.bias, network.key.weight])
        return torch.cat([each.flatten() / each.abs().max() for each in found])

    torch.testing.assert_close(gradients(6), gradients(5), atol=1e-2, rtol=0)


@pytest.mark.parametrize("few_columns", [6, 5])
def test_tabrs_folded_layers_give_what_the_plain_formula_does(few_columns, monkeypatch):
    monkeypatch.setattr(tabrs, "_FEW_COLUMNS", few_columns)
    network, rows = fitted("tabrs").network_, torch.rand(5, 6)
    with torch.no_grad():
        keys, others = network.key(network.embed(rows)), network.key(network.embed(network.rows))
        gaps, context = torch.cdist(keys, others).topk(96, largest=False)
        values = network.label_values[network.labels[context]]
        values = values + network.narrow(network.widen(keys[:, None] - others[context]).relu())
        mixed = network.embed(rows) + ((-gaps.square()).softmax(dim=1)[..., None] * values).sum(dim=1)
        torch.testing.assert_close(network(rows), network.head(mixed + network.block(mixed)), atol=1e-3, rtol=1e-3)
