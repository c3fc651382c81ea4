"""What every registered method must do."""

import numpy as np
import pytest
import torch

import vadkit
from tests.helpers import planted_bags
from vadkit.mil.methods import METHODS

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
pytestmark = pytest.mark.parametrize("name", METHODS)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_planted_anomalies_are_found_in_their_place(name, device):
    bags, labels, _ = planted_bags(24, dim=64)
    model = vadkit.mil.create(name, device=device).fit(bags, labels)
    bags, labels, starts = planted_bags(20, seed=1, dim=64)
    truth = [(np.arange(20) - start) // 5 == 0 for start in starts[labels == 1]]
    scores = [model.score(bag) for bag in bags[1::2]]
    assert vadkit.eval.metrics(np.concatenate(truth), np.concatenate(scores))["auc"] > 0.95


def test_a_seed_repeats_and_leaves_the_callers_generator_alone(name):
    bags, labels, _ = planted_bags(6)
    before = torch.get_rng_state()
    first, again, other = (
        vadkit.mil.create(name, seed=seed, epochs=2).fit(bags, labels).score(bags[0]) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("segments", [1, 32, 200])
def test_two_videos_of_one_clip_without_a_crop_axis_train(name, segments):
    bags = [np.zeros((1, 7)), np.ones((1, 7))]
    assert vadkit.mil.create(name, segments=segments, epochs=2).fit(bags, [0, 1]).score(bags[0]).shape == (1,)


def test_a_saved_model_scores_the_same(name, tmp_path):
    bags, labels, _ = planted_bags(4)
    model = vadkit.mil.create(name, epochs=2, dropout=0.1).fit(bags, labels)
    model.save(tmp_path / "model.safetensors")
    loaded = vadkit.mil.load(tmp_path / "model.safetensors")
    assert loaded.settings == model.settings
    np.testing.assert_array_equal(loaded.score(bags[1]), model.score(bags[1]))
