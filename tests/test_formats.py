"""What a released vadkit stored must open whole for ever. The samples are synthetic, and are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import extract

VERSION_1 = Path(__file__).parent / "formats" / "1"


def test_a_version_1_run_opens_and_its_model_gives_its_scores_from_its_store():
    store, run = vadkit.open_features(VERSION_1 / "store"), vadkit.open_run(VERSION_1 / "run")
    assert len(store) == 4 and run.recipe == store.recipe and len(run.truth) == 2
    for truth in run.truth:
        assert store.meta(truth.video)["frames"] == truth.frames
        found = vadkit.mil.load(run.path).score_crops(store[truth.video])
        np.testing.assert_allclose(found, run.scores[truth.video], atol=1e-5)
    figures = vadkit.eval.evaluate_run(run.path)
    assert all(figures[key] == pytest.approx(run.metrics[key]) for key in ("auc", "ap", "abnormal_auc", "video_auc"))


def test_a_version_1_store_can_be_continued_with_the_same_features(tmp_path):
    store = shutil.copytree(VERSION_1 / "store", tmp_path / "store")
    (store / "normal/0.npy").unlink()
    summary = extract(VERSION_1 / "videos", store, backbone="timm:resnet18.a1_in1k", weights=None)
    assert (summary.extracted, len(summary.skipped)) == (["normal/0"], 3)
    np.testing.assert_allclose(np.load(store / "normal/0.npy"), np.load(VERSION_1 / "store/normal/0.npy"), atol=0.05)
