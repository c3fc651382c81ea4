"""The AUC averaged over videos, the equal error rate and the strongest blind baseline, by worked examples."""

import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

from vadkit.data.features.timeline import Row
from vadkit.data.labels.csv_file import read_label_csv
from vadkit.eval import Truth
from vadkit.eval.videos import ScoredVideos


def evaluate(truth, scores):
    return ScoredVideos.in_rows(truth, scores, Row.FRAME, "frame").evaluate()


def test_the_manuals_worked_example():
    truth = [
        Truth(video="a", label=1, frames=4, intervals=[(2, 4)]),
        Truth(video="b", label=1, frames=2, intervals=[(0, 2)]),
    ]
    found = evaluate(truth, {"a": [0.1, 0.6, 0.4, 0.8], "b": [0.2, 0.9]})
    assert found["auc"] == pytest.approx(6 / 8)
    assert found["macro_auc"] == pytest.approx(3 / 4) and found["videos_of_one_kind"] == 1
    assert found["padded_macro_auc"] == pytest.approx((8 / 9 + 1) / 2)
    assert found["eer"] == pytest.approx(1 / 2)


def test_the_figures_are_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    spans = {"a": (5, 30), "b": (20, 60), "c": (0, 60), "d": (0, 0)}
    truth = [
        Truth(video=video, label=int(end > 0), frames=60, intervals=[(start, end)])
        for video, (start, end) in spans.items()
    ]
    labels = {each.video: each.mask(60) for each in truth}
    scores = {video: (random.normal(size=60) + own).round(1) for video, own in labels.items()}
    found = evaluate(truth, scores)
    assert found["macro_auc"] == pytest.approx(np.mean([roc_auc_score(labels[video], scores[video]) for video in "ab"]))
    padded = [roc_auc_score([0, *labels[video], 1], [-99, *scores[video], 99]) for video in spans]
    assert found["padded_macro_auc"] == pytest.approx(np.mean(padded))
    flagged, caught, _ = roc_curve(np.concatenate(list(labels.values())), np.concatenate(list(scores.values())))
    assert found["eer"] == pytest.approx(brentq(lambda x: 1 - x - np.interp(x, flagged, caught), 0, 1))


def test_on_ped2s_usual_split_the_strongest_blind_scorer_is_far_above_the_videos_labels(shared):
    tests = [label for label in read_label_csv(shared / "ucsd-ped2/labels.csv") if "Test" in label.video]
    truth = [Truth(video=each.video, label=1, frames=each.frames, intervals=each.intervals) for each in tests]
    found = evaluate(truth, {each.video: np.zeros(each.frames) for each in truth})
    labels = np.concatenate([each.mask(each.frames) for each in truth])
    places = np.concatenate([(2 * np.arange(each.frames) + 1 - each.frames) / each.frames for each in truth])
    best = max(roc_auc_score(labels, scores) for scores in (places, -places, -abs(places)))
    assert found["strongest_baselines"]["auc"]["value"] == found["baselines"]["strongest_auc"] == pytest.approx(best)
    assert best > 0.74 and found["baselines"]["video_label_auc"] == 0.5 and found["videos_of_one_kind"] == 4
    assert found["strongest_baselines"]["eer"]["value"] < found["eer"] == 0.5
