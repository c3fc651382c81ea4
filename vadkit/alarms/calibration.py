"""The false alarms that a run's held-out footage foretells, and the threshold that keeps to a rate of them."""

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import gammaincinv

from vadkit.data.cameras import Size
from vadkit.data.runs.calibration import Calibration
from vadkit.eval.incidents import MERGE_SECONDS, Rule

_FAR_SECONDS = 1e9  # between two stretches of footage, so that no incident joins them
_HOT_SPOTS = 12  # of each map


class FalseAlarms(NamedTuple):
    """How many to expect in an hour of new normal footage, with a 95% interval."""

    per_hour: float
    low: float
    high: float


def hot_spots(scores: np.ndarray, size: Size) -> np.ndarray:
    """Give a map's (rows, columns) highest peaks as (peaks, 3): the share of the highest, and x and y in pixels."""
    peaks = np.where(scores == maximum_filter(scores, 3), scores, 0).ravel()
    highest = np.resize(np.argsort(-peaks)[:_HOT_SPOTS], _HOT_SPOTS)
    rows, columns = np.unravel_index(highest, scores.shape)
    shares = peaks[highest] / peaks[highest[0]] if peaks[highest[0]] > 0 else np.ones(_HOT_SPOTS)
    x, y = (columns + 0.5) * size[0] / scores.shape[1], (rows + 0.5) * size[1] / scores.shape[0]
    return np.stack([shares, x, y], axis=1).astype(np.float16)


def _times(calibration: Calibration) -> np.ndarray:
    seconds = np.where(np.isfinite(calibration.scores), calibration.seconds, _FAR_SECONDS)
    return np.append(0, np.cumsum(seconds))


def _stretch_starts(calibration: Calibration) -> np.ndarray:
    return np.append(0, np.flatnonzero(np.isinf(calibration.scores))[:-1] + 1)


def rule_for_rate(
    calibration: Calibration, per_hour: float, min_seconds: float = 0.0, merge_seconds: float = MERGE_SECONDS
) -> Rule:
    """Lower the threshold for as long as new normal footage can be expected to keep to the rate.

    Where scores tie at 1, the highest that the model gives, no threshold does: ask `false_alarms` what it costs.
    """
    scores, times, usual = calibration.scores, _times(calibration), calibration.usual
    allowed = max(1, math.floor(per_hour * calibration.hours) - calibration.false_events)
    is_peak = (scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)) & (scores >= usual)
    peaks = np.unique(scores[is_peak])[::-1]

    def is_too_low(place: int) -> bool:
        return len(Rule(peaks[place], usual, min_seconds, merge_seconds).find(scores, times)) >= allowed

    # Far down, incidents merge and their count falls again, so the search keeps near the top.
    low, high = 0, 0
    while high < len(peaks) - 1 and not is_too_low(high):
        low, high = high + 1, min(len(peaks) - 1, high + 1 + high // 4)
    place = bisect_left(range(high), True, low, key=is_too_low)
    threshold = float(np.nextafter(np.float32(peaks[place]), np.float32(np.inf)))
    return Rule(min(threshold, 1.0) if peaks[0] <= 1 else threshold, usual, min_seconds, merge_seconds)


def false_alarms(calibration: Calibration, rule: Rule) -> FalseAlarms:
    """Above the footage's n highest incidents, n + 1 are to be expected in as much new footage, named events included.

    The interval is Poisson's, widened by as much as the alarms gather in some of the stretches.
    """
    firsts = [span.first_clip for span in rule.find(calibration.scores, _times(calibration))]
    count, starts = len(firsts), _stretch_starts(calibration)
    found = np.bincount(np.searchsorted(starts, firsts, "right") - 1, minlength=len(starts))
    expected = np.add.reduceat(calibration.seconds, starts) * count / calibration.seconds.sum()
    variance = np.square(found - expected).sum() * len(starts) / max(1, len(starts) - 1)
    dispersion = max(1.0, variance / max(1, count))
    count += calibration.false_events
    low = dispersion * gammaincinv(count / dispersion, 0.025) if count else 0.0
    high = dispersion * gammaincinv(count / dispersion + 1, 0.975)
    return FalseAlarms(*(float(each / calibration.hours) for each in (count + 1, low, high)))


def normal_peaks(calibration: Calibration) -> np.ndarray:
    """Give the highest score of each piece of normal footage that is about as long as an abnormal video."""
    peaks = []
    for rows in np.split(np.arange(len(calibration.scores)), _stretch_starts(calibration)[1:]):
        scores, seconds = calibration.scores[rows[:-1]], calibration.seconds[rows].sum()
        if len(scores):
            pieces = min(len(scores), max(1, round(seconds / calibration.abnormal_seconds)))
            peaks += [piece.max() for piece in np.array_split(scores, pieces)]
    return np.array(peaks)
