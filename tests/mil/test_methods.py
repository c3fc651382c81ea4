"""Each method's size and worked loss, and what is particular to it."""

import numpy as np
import pytest
import torch
from torch import nn, tensor

import vadkit
from tests.helpers import planted_bags
from vadkit.mil.losses import select_by_magnitude
from vadkit.mil.methods import METHODS
from vadkit.mil.methods.bnwvad import DistanceNorm
from vadkit.mil.methods.gcn import confident_segments
from vadkit.mil.methods.puma import log_bag_is_normal

NORMAL, ABNORMAL = tensor([0.3, 0.1, 0.2, 0.1]), tensor([0.1, 0.8, 0.6, 0.2])
SCORES = torch.stack([NORMAL, ABNORMAL])[:, None]
BAG_SCORES = tensor([[0.25], [0.7]])


def build(name, dim=1):
    with torch.device("meta" if name != "puma" else "cpu"):
        return METHODS[name](dim, METHODS[name].config_type())


def near(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("sultani", 1_065_537),
        ("arnet", 4_198_401),
        ("rtfm", 24_718_849),
        ("mgfn", 28_652_773),
        ("urdmu", 8_065_793),
        ("vadclip", 13_691_394 - 1),  # the reference counts a scalar that it never uses
        ("gcn", 1_114_881 + 1_123_008),
        ("puma", 272_864 + 2),
        ("bnwvad", 7_364_769),
    ],
)
def test_parameter_count(name, count):
    assert sum(parameter.numel() for parameter in build(name, 2048).parameters()) == count


@pytest.mark.parametrize(("name", "loss"), [("sultani", 0.500191), ("arnet", 0.358659)])
def test_worked_loss(name, loss):
    method = build(name)
    method.scorer = nn.Identity()
    normal, abnormal = SCORES.logit().view(2, 1, 1, 4, 1)
    assert method.loss(normal, abnormal).item() == near(loss)
    assert method.loss(normal.repeat(3, 2, 1, 1), abnormal.repeat(3, 2, 1, 1)).item() == near(loss)


def test_rtfms_selection_and_worked_loss():
    features = tensor([[[3, 4], [0, 1], [9, 12], [1, 0]], [[0, 1], [30, 40], [60, 80], [1, 0]]]).float()
    bag_scores, chosen = select_by_magnitude(SCORES, features[:, None, None], 2, hidden_share=0)
    torch.testing.assert_close(bag_scores, BAG_SCORES)
    assert build("rtfm").objective(SCORES, bag_scores, chosen).item() == near(0.453428)


def test_mgfns_worked_loss():
    magnitudes = tensor([[[20, 0], [20, 2]], [[50, 40], [53, 44]]]).float()
    assert build("mgfn").objective(SCORES, BAG_SCORES, magnitudes).item() == near(0.376871)


def test_urdmus_worked_loss():
    terms = {"triplet": tensor(0.5), "kl": tensor(2.0), "distance": tensor(90.0)}
    assert build("urdmu").objective(SCORES, 1 - SCORES, SCORES, **terms).item() == near(0.435065)


def test_vadclips_worked_loss():
    by_class, codes = tensor([[2, 0.5], [1, 3]]), tensor([[1, 0], [0.6, 0.8]])
    assert build("vadclip").objective(SCORES, by_class, torch.eye(2), codes).item() == near(0.514080)


def test_gcns_worked_loss():
    predicted, confident = tensor([0, 0.9, 0.5, 0.5]), tensor([True, True, False, False])
    assert build("gcn").objective(ABNORMAL, predicted, predicted, confident).item() == near(0.353567)


def test_pumas_worked_loss():
    method = build("puma")
    method.slope.data[:], method.offset.data[:] = 1, 0
    assert (1 - log_bag_is_normal(SCORES.logit()).exp()).ravel().tolist() == near([0.206071, 0.575266])
    assert method.objective(ABNORMAL.logit()[None, None], NORMAL.logit()[None, None]).item() == near(0.793684)


def test_bnwvads_worked_loss():
    norm = DistanceNorm(2)
    norm.running_var[:] = tensor([1, 4])
    first, second = (norm.distance(tensor([[[[0.6, 1.6]]], [[abnormal]]])) for abnormal in ([0.9, 2.4], [3, 8]))
    assert build("bnwvad").objective(SCORES, first, second).item() == near(2.887298)


def test_gcn_is_confident_where_crops_agree_or_a_single_crop_is_sure():
    crops = tensor([[[0.5, 0.9, 0.4, 0.02], [0.5, 0.1, 0.45, 0.9]]])
    assert confident_segments(crops, 0.3).tolist() == [[True, False, True, False]]
    assert confident_segments(crops[:, :1], 0.3).tolist() == [[False, True, False, True]]


def test_gcn_keeps_normal_videos_at_zero():
    bags, labels, _ = planted_bags(4)
    targets = vadkit.mil.create("GCN-Anomaly", epochs=1, rounds=1).fit(bags, labels)._learner.network.notes["targets"]
    assert not targets[0::2].any() and 0 < targets[1::2].min() < targets[1::2].max() < 1


def test_vadclip_tells_which_class_it_sees(tmp_path):
    def make(seed):
        bags, labels, _ = planted_bags(12, seed=seed, crops=1)
        names = [["", "fire", "", "theft"][place % 4] for place in range(12)]
        return (
            [bag[..., ::-1] if name == "theft" else bag for bag, name in zip(bags, names, strict=True)],
            labels,
            names,
        )

    bags, labels, names = make(0)
    model = vadkit.mil.create("vadclip", segments=8, epochs=10, lr=2e-4, lr_drops=())
    model.fit(bags, labels, classes=names).save(tmp_path / "model")
    bags, _, names = make(1)
    chances = list(map(vadkit.mil.load(tmp_path / "model").classify, bags[1::2]))
    over_time = model.class_scores(bags[1])
    assert over_time["fire"].shape == (20,) and over_time["fire"].max() > over_time["theft"].max()
    assert [next(iter(each)) for each in chances] == names[1::2] and sum(chances[0].values()) == near(1)
    with pytest.raises(vadkit.VadkitError, match="does not tell classes"):
        vadkit.mil.create("arnet", epochs=1).fit(bags, labels).classify(np.ones((2, 16)))
