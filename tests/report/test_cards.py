import re

import numpy as np
import pytest

from tests.data.detections.drawn import footage
from vadkit.report.cards import curve_of


def rise_of(low, high, threshold):
    """Give the share of the curve's height that the scores take, and whether the threshold is drawn."""
    video = footage("gate/1", threshold=threshold)
    video.scores = np.linspace(low, high, 60).tolist()
    curve = curve_of(video, [])
    return np.ptp([int(height) for height in re.findall(r"V(\d+)", curve.path)]) / 100, curve.guide is not None


@pytest.mark.parametrize(
    ("low", "high", "threshold", "has_guide"),
    [(0.42, 0.49, 0.47, True), (0.42, 0.49, 0.9, False), (0.0, 0.28, 0.5, True), (-40, -38, -3, False)],
)
def test_a_curve_shows_its_rises(low, high, threshold, has_guide):
    rise, is_drawn = rise_of(low, high, threshold)
    assert rise >= 0.45 and is_drawn == has_guide


def test_noise_far_below_the_threshold_stays_flat():
    assert rise_of(0.1, 0.101, 0.5)[0] < 0.05
