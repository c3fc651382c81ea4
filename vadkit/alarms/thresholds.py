"""Choosing a threshold, and saying in words what it will cost and what it catches."""

import math
from typing import Any, NamedTuple

import numpy as np

from vadkit.alarms.calibration import FalseAlarms, false_alarms, normal_peaks, rule_for_rate
from vadkit.data.runs.calibration import Calibration
from vadkit.eval.incidents import MERGE_SECONDS, Rule
from vadkit.eval.videos import ScoredVideos

FALSE_ALARMS_PER_HOUR = 10.0
# A useful threshold flags at most this share of the normal stretches, and this much more of the abnormal videos.
_MOST_FLAGGED, _LEAST_GAIN = 0.25, 0.2
_ENOUGH_CAUGHT = 0.8


class Threshold(NamedTuple):
    rule: Rule
    source: str  # a phrase for the output
    expected: FalseAlarms | None = None
    warning: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "threshold": self.rule.threshold,
            "false_alarms_per_hour": self.expected and self.expected.per_hour,
            "false_alarms_interval": self.expected and [self.expected.low, self.expected.high],
        }


def rounded_rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"


def _in_words(alarms: FalseAlarms) -> str:
    rate, low, high = map(rounded_rate, alarms)
    return f"about {rate} false alarms an hour (95% interval: {low} to {high})"


def _useful_threshold(calibration: Calibration) -> float | None:
    """Find where abnormal videos are told best from normal footage, midway between the nearest scores."""
    abnormal = np.sort(calibration.abnormal_peaks)[::-1]
    if not len(abnormal):
        return None
    normal = normal_peaks(calibration)
    caught, flagged = (1 - np.searchsorted(np.sort(each), abnormal) / len(each) for each in (abnormal, normal))
    gains = np.where(flagged <= _MOST_FLAGGED, caught - flagged, 0)
    if gains.max() < _LEAST_GAIN:
        return None
    lowest_caught = abnormal[gains.argmax()]
    return float(lowest_caught + normal[normal < lowest_caught].max()) / 2


def calibrated_threshold(
    calibration: Calibration,
    per_hour: float | None = None,
    min_seconds: float = 0.0,
    merge_seconds: float = MERGE_SECONDS,
) -> Threshold:
    """Keep to the rate. If none was asked for and the footage cannot support the default, go by what is caught."""
    hours, rate = calibration.hours, per_hour or FALSE_ALARMS_PER_HOUR
    rule = rule_for_rate(calibration, rate, min_seconds, merge_seconds)
    is_supported = rate * hours >= 1
    useful = None if per_hour or is_supported else _useful_threshold(calibration)
    rule = rule if useful is None else rule._replace(threshold=useful)
    expected, warning = false_alarms(calibration, rule), None
    footage = f"{hours:.1f} hours" if hours >= 2 else f"{60 * hours:.1f} minutes"
    if rule.threshold == calibration.scores.max() == 1 and expected.per_hour > rate:
        warning = (
            f"No threshold keeps to {rate:g} false alarms an hour, because normal footage gets the model's highest "
            f"score too. Expect {_in_words(expected)}. Raise --min-seconds, or train with more normal footage."
        )
    elif not is_supported:
        choice = "is just above its highest score" if useful is None else "best tells abnormal videos from it"
        warning = (
            f"{footage} of normal footage are too little to support {rate:g} false alarms an hour, which takes "
            f"{math.ceil(60 / rate):,} minutes. The threshold {choice}. "
            "For a rate that you can rely on, train with more normal footage."
        )
    source = f"{_in_words(expected)}, judged on {footage} of normal footage, {calibration.method}"
    return Threshold(rule, source, expected, warning)


def default_rule(calibration: Calibration | None) -> Rule | None:
    return calibrated_threshold(calibration).rule if calibration else None


def run_threshold(scored: ScoredVideos, calibration: Calibration) -> dict[str, Any]:
    """Describe a run's default threshold, given its scored test videos."""
    peaks = [scored.scores[each.video].mean(axis=1).max() for each in scored.truth if each.label]
    return describe_calibration(calibration, np.array(peaks))


def describe_calibration(calibration: Calibration, test_peaks: np.ndarray) -> dict[str, Any]:
    """Give what a run records of its default threshold. Test videos are only counted, where no others were unseen."""
    chosen, is_held_out = calibrated_threshold(calibration), len(calibration.abnormal_peaks) > 0
    peaks = calibration.abnormal_peaks if is_held_out else test_peaks
    # Only a threshold found on training videos may be offered, so the others are set by rates of false alarms.
    others = [rule_for_rate(calibration, rate).threshold for rate in (1, FALSE_ALARMS_PER_HOUR, 60)]
    if is_held_out:
        others += np.quantile(peaks, [0.5, 1 - _ENOUGH_CAUGHT, 0], method="lower").tolist()
    tried = [chosen.rule.threshold, *(each for each in others if each > calibration.usual)] if len(peaks) else []
    catches: dict[tuple[int, float], dict[str, Any]] = {}
    for value in tried:
        caught = int((peaks >= value).sum())
        rate = false_alarms(calibration, chosen.rule._replace(threshold=value)).per_hour
        row = {"threshold": value, "caught": caught, "videos": len(peaks), "false_alarms_per_hour": rate}
        catches.setdefault((caught, rate), row)
    rows = list(catches.values())
    return {
        **chosen.to_json(),
        "source": chosen.source,
        "calibration_hours": calibration.hours,
        "warning": chosen.warning,
        "catches": sorted(rows, key=lambda row: -row["threshold"]),
        "verdict": _verdict(rows, "training videos that were held out" if is_held_out else "test videos"),
    }


def _verdict(rows: list[dict[str, Any]], videos: str) -> str:
    """The first row is the default's."""
    if not rows:
        return (
            "No abnormal video was at hand to try the threshold on, so what it catches is unknown. "
            "Next, run vadkit detect on footage with an event that you know of."
        )
    caught, total = rows[0]["caught"], rows[0]["videos"]
    if caught >= _ENOUGH_CAUGHT * total:
        return (
            f"The threshold catches {caught} of the {total} abnormal {videos}. Next, run vadkit detect on new footage."
        )
    lower = (
        "Give vadkit detect a lower --threshold from the list, or train"
        if any(row["caught"] > caught for row in rows)
        else "Train"
    )
    return (
        f"The threshold misses {'most events' if 2 * caught < total else 'some events'}: it catches {caught} of the "
        f"{total} abnormal {videos}. {lower} with more footage of both kinds."
    )
