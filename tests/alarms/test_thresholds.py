import numpy as np
import pytest

from vadkit.alarms.thresholds import calibrated_threshold, describe_calibration
from vadkit.data.runs.calibration import Calibration, HeldOutScores


def footage(seed, hours, gain=1):
    clips = round(hours * 7200)
    scores = gain * np.random.default_rng(seed).beta(2, 8, clips)
    return HeldOutScores(scores.clip(max=1).astype(np.float32), np.full(clips, 0.5))


def rate_on_new_footage(rule, gain=1):
    scores = footage(999, 50, gain).scores
    return len(rule.find(scores, np.arange(len(scores) + 1) / 2)) / 50


@pytest.mark.parametrize("rate", [2, 10, 60])
def test_the_rate_asked_for_holds_on_new_normal_footage(rate):
    chosen = calibrated_threshold(Calibration.of([footage(seed, 5) for seed in range(4)], "held out"), rate)
    assert rate_on_new_footage(chosen.rule) == pytest.approx(rate, rel=0.3) and chosen.warning is None


def test_the_interval_holds_the_true_rate_nineteen_times_in_twenty():
    chosen = [calibrated_threshold(Calibration.of([footage(seed, 0.3)], "held out"), 10) for seed in range(40)]
    assert sum(each.expected.low <= rate_on_new_footage(each.rule) <= each.expected.high for each in chosen) >= 36


def test_saturated_scores_are_reported_at_the_rate_that_they_give():
    chosen = calibrated_threshold(Calibration.of([footage(0, 5, 1.8)], "held out"), 10)
    found = rate_on_new_footage(chosen.rule, 1.8)
    assert found > 50 and chosen.expected.per_hour == pytest.approx(found, rel=0.15)
    assert "No threshold keeps to 10" in chosen.warning


def test_too_little_footage_gives_a_warning_and_the_best_rate_that_it_supports():
    little = footage(0, 0.05)
    scores, chosen = little.scores, calibrated_threshold(Calibration.of([little], "held out"))
    assert scores.max() < chosen.rule.threshold < scores.max() + 1e-6
    assert chosen.expected.per_hour == pytest.approx(20) and "takes 6 minutes" in chosen.warning


def clips(*peaks):
    return [HeldOutScores(np.array([0, 0, peak, 0, 0], np.float32), np.ones(5)) for peak in peaks]


def test_one_high_normal_clip_does_not_put_the_threshold_above_every_event():
    calibration = Calibration.of(clips(*[0.2] * 19, 0.99), "held out", clips(0.1, *[0.8] * 9))
    described = describe_calibration(calibration, np.empty(0))
    assert described["threshold"] == pytest.approx(0.5) and "catches 9 of the 10" in described["verdict"]
    assert calibrated_threshold(calibration, 10).rule.threshold > 0.99


def test_test_videos_are_counted_but_never_move_the_threshold():
    calibration = Calibration.of(clips(*[0.2] * 19, 0.99), "held out")
    described = describe_calibration(calibration, np.full(10, 0.8))
    assert described["threshold"] > 0.99 and "misses most events: it catches 0 of the 10" in described["verdict"]
