import pytest
import torch
from torch import nn

from vadkit.mil.methods import METHODS


def build(name, dim):
    return METHODS[name](dim, METHODS[name].config_type())


@pytest.mark.parametrize(("name", "count"), [("sultani", 1_065_537), ("arnet", 4_198_401)])
def test_parameter_count(name, count):
    assert sum(parameter.numel() for parameter in build(name, 2048).parameters()) == count


@pytest.mark.parametrize(("name", "loss"), [("sultani", 0.500191), ("arnet", 0.358659)])
def test_worked_loss(name, loss):
    method = build(name, 1)
    method.scorer = nn.Identity()
    normal, abnormal = torch.tensor([[0.3, 0.1, 0.2, 0.1], [0.1, 0.8, 0.6, 0.2]]).logit().view(2, 1, 1, 4, 1)
    assert method.loss(normal, abnormal).item() == pytest.approx(loss, abs=1e-6)
    assert method.loss(normal.repeat(3, 2, 1, 1), abnormal.repeat(3, 2, 1, 1)).item() == pytest.approx(loss, abs=1e-6)
