"""What every registered method must do, and the paper's broadcast baselines."""

import tracemalloc
from functools import cache

import numpy as np
import pytest
import torch

import vadkit
from tests.helpers import planted_bags, write_store
from vadkit.data.features import arrays
from vadkit.mil import checkpoints, trainer
from vadkit.mil.methods import METHODS
from vadkit.mil.video_model import FitContext
from vadkit.training.video_options import VideoOptions
from vadkit.training.videos import fit_videos

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
every_model = pytest.mark.parametrize("name", [*METHODS, "iforest", "catboost", "devnet", "deepsad", "feawad"])
every_method = pytest.mark.parametrize("name", METHODS)

BRIEF = {
    "contextmil": {"context_epochs": 1},
    "gcn": {"rounds": 1, "cleaner_epochs": 2},
    "deepsad": {"pretrain_epochs": 2},
    "feawad": {"pretrain_epochs": 2},
}
WITHOUT_EPOCHS = {"iforest": {}, "catboost": {"iterations": 30}}
ENOUGH_TO_LEARN = {
    **{name: {"epochs": 6, "batch_size": 4} for name in ("rtfm", "urdmu", "bnwvad")},
    "mgfn": {"epochs": 6, "batch_size": 4, "lr": 1e-4},  # with longer training, the result hangs on the seed
    "vadclip": {"epochs": 6, "batch_size": 12, "lr": 6e-5, "lr_drops": (), "segments": 20},
    "gcn": {"epochs": 4},
    "deepsad": {"epochs": 30, "lr": 1e-3},
    "arnet": {"epochs": 40, "lr": 4e-4},
    "devnet": {"epochs": 15, "batch_size": 128},
    "feawad": {"epochs": 10, "batch_size": 128, "lr": 3e-4},
    "contextmil": {"epochs": 40, "lr": 4e-4, "context_epochs": 2},
}


@pytest.fixture(scope="module", autouse=True)
def narrow_mgfn():
    """Its last stage holds 27 of its 28 million weights. test_methods.py checks its real size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vadkit.mil.methods.mgfn._LAST_WIDTH", 128)
        yield


def create(name, *, epochs=1, **options):
    return vadkit.mil.create(name, **WITHOUT_EPOCHS.get(name, {"epochs": epochs}) | BRIEF.get(name, {}) | options)


@cache
def trained(name, device="cpu"):
    bags, labels, _ = planted_bags(24, dim=64)
    return create(name, device=device, **{"segments": 10} | ENOUGH_TO_LEARN.get(name, {"epochs": 30})).fit(bags, labels)


@every_model
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_planted_anomalies_are_found_in_their_place(name, device):
    bags, labels, starts = planted_bags(20, seed=1, dim=64, crops=1)
    truth = [(np.arange(20) - start) // 5 == 0 for start in starts[labels == 1]]
    scores = [trained(name, device).score(bag) for bag in bags[1::2]]
    assert vadkit.eval.metrics(np.concatenate(truth), np.concatenate(scores))["auc"] > 0.95


@every_model
def test_scores_depend_on_no_other_video_or_crop_and_keep_their_order(name):
    model, (bag, other), _, _ = trained(name, "cpu"), *planted_bags(2, seed=2, dim=64)
    alone = model.score(bag[:, 1])
    model.score(other)
    together = model.score_crops(np.stack([other[:, 0], bag[:, 1]], axis=1))
    np.testing.assert_allclose(together[:, 1], alone, rtol=1e-3, atol=1e-5)


@every_model
def test_a_saved_model_scores_the_same(name, tmp_path):
    model, bag = trained(name, "cpu"), planted_bags(2, dim=64)[0][1]
    model.save(tmp_path / "model.safetensors")
    loaded = vadkit.mil.load(tmp_path / "model.safetensors", device="cpu")
    assert (loaded.settings, loaded.losses) == (model.settings, model.losses)
    np.testing.assert_array_equal(loaded.score(bag), model.score(bag))


@every_model
def test_a_seed_repeats_whatever_the_test_labels_and_leaves_the_callers_generators_alone(name, tmp_path):
    store = write_store(tmp_path / "store", dict(zip("abcdef", planted_bags(6)[0], strict=True))).path
    before = torch.get_rng_state(), np.random.get_state()[1]

    def scores(seed, label):
        (tmp_path / "l.csv").write_text(
            f"video,split,label\na,train,0\nb,train,1\nc,train,0\nd,train,1\ne,test,{label}\nf,test,{1 - label}"
        )
        options = {"model": name, "settings": create(name).settings, "segments": 4, "calibration": "none"}
        context = FitContext(work=tmp_path)
        fitted = fit_videos([store], [tmp_path / "l.csv"], VideoOptions(seed=seed, **options), context)
        return fitted.run.scores["e"], fitted.model._model._learner.state()

    (first, weights), (again, flipped_weights), (other, _) = scores(1, 0), scores(1, 1), scores(2, 0)
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert name == "catboost" or all(np.array_equal(weights[key], flipped_weights[key]) for key in weights)
    assert torch.equal(before[0], torch.get_rng_state()) and np.array_equal(before[1], np.random.get_state()[1])


@every_model
@pytest.mark.parametrize(("segments", "shape"), [(1, (1, 7)), (33, (3, 2, 1))])
def test_two_tiny_videos_train(name, segments, shape):
    bags = [np.zeros(shape), np.ones(shape)]
    scores = create(name, segments=segments).fit(bags, [0, 1]).score(bags[0])
    assert scores.shape == shape[:1] and np.isfinite(scores).all()


def test_vadclip_takes_more_segments_than_it_has_positions():
    bags = [np.zeros((1, 7)), np.ones((1, 7))]
    assert np.isfinite(create("vadclip", segments=257).fit(bags, [0, 1]).score(np.ones((300, 7)))).all()


@every_method
def test_a_network_never_sees_more_of_a_long_video_than_its_window(name, monkeypatch):
    model, lengths = trained(name, "cpu"), []
    monkeypatch.setattr(arrays, "_BLOCK_VALUES", 64 * 1000)

    def first_feature(bags):
        lengths.append(bags.shape[1])
        return bags[..., 0].clone()

    monkeypatch.setattr(model._learner.network, "forward", first_feature)
    bag = np.arange(20_003, dtype=np.float32)[:, None].repeat(64, axis=1)
    tracemalloc.start()
    scores = model.score(bag)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(scores, bag[:, 0]) and max(lengths) <= 1100 and peak < bag.nbytes / 2


@pytest.mark.parametrize(
    ("name", "stop_after"), [("sultani", 2), ("puma", 2), ("bnwvad", 1), ("vadclip", 3), ("gcn", 3), ("gcn", 4)]
)
def test_an_interrupted_training_resumes_to_the_same_model(name, stop_after, tmp_path, monkeypatch):
    bags, labels, _ = planted_bags(4)
    expected = create(name, epochs=3, segments=4).fit(bags, labels)
    monkeypatch.setattr(checkpoints, "EVERY_SECONDS", 0)
    save, epochs_run = trainer._Trainer._save, []

    def save_and_stop(self, optimizer):
        epochs_run.append(len(self.losses))
        if len(self.losses) == stop_after:
            save(self, optimizer)
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer._Trainer, "_save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        create(name, epochs=3, segments=4).fit(bags, labels, checkpoints=tmp_path)
    resumed = create(name, epochs=3, segments=4).fit(bags, labels, checkpoints=tmp_path)
    assert epochs_run == list(range(1, len(expected.losses) + 1)) and not any(tmp_path.iterdir())
    assert resumed.losses == expected.losses and np.array_equal(resumed.score(bags[1]), expected.score(bags[1]))
