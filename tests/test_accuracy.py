"""Detection quality on real data with real weights. Set VADKIT_TEST_WORK to keep the features between runs."""

import os
from functools import cache
from pathlib import Path

import pytest

from scripts.measure_accuracy import Case, measure

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return Path(os.environ.get("VADKIT_TEST_WORK") or tmp_path_factory.mktemp("features"))


@pytest.fixture(scope="module")
def auc(shared, work):
    return cache(lambda *case: measure(Case(*case), shared, work))


@pytest.mark.parametrize(
    ("dataset", "features", "least"), [("ur-fall", "resnet18", 0.92), ("ucsd-ped2", "xclip", 0.78)]
)
def test_from_raw_video(auc, dataset, features, least):
    assert auc(dataset, features) >= least


@pytest.mark.parametrize("dataset", ["ur-fall", "ucsd-ped2"])
def test_fast_features_cost_little(auc, dataset):
    assert auc(dataset, "resnet18-fast") >= auc(dataset, "resnet18") - 0.02


@pytest.mark.parametrize("model", ["auto", "arnet", "sultani"])
def test_ucf_crime(auc, model):
    assert auc("ucf-crime-i3d", "released", model) >= 0.79


def test_the_falls_are_found_in_a_long_video(shared, work, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    from benchmark_detection import find_falls

    events = find_falls("resnet18-one", shared / "ur-fall", work)["events"]
    assert events["events"] == 10 and events["found"] >= 8 and events["false_alarms"] <= 2
