"""From a video's scores to its moments: the stretches around the peaks, which a search ranks."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing
from scipy.signal import find_peaks
from scipy.special import expit, logit

from vadkit.words.query import MATCH

_DROP = 0.75  # in log-odds: a moment lasts until its score has fallen this far, and below a match
_BRIDGED_ROWS = 2  # of a dip, as between two looks


class RankedMoment(NamedTuple):
    score: float
    peak: int  # its highest row
    rows: range


def find_moments(scores: np.ndarray, gaps: np.ndarray) -> list[RankedMoment]:
    """Give moments that do not overlap, the highest first. None goes on past a row in which footage is missing."""
    moments, first = [], 0
    for stretch in np.split(scores, np.flatnonzero(gaps[:-1]) + 1):
        for score, peak, rows in _moments_of_unbroken(stretch):
            moments.append(RankedMoment(score, first + peak, range(first + rows.start, first + rows.stop)))
        first += len(stretch)
    return sorted(moments, key=lambda moment: -moment.score)


def _moments_of_unbroken(scores: np.ndarray) -> list[RankedMoment]:
    padded = np.pad(scores, _BRIDGED_ROWS, constant_values=-1)  # so that either end can be a peak
    bridged = grey_closing(padded, _BRIDGED_ROWS + 1)[_BRIDGED_ROWS:-_BRIDGED_ROWS].tolist()
    peaks = find_peaks(padded)[0] - _BRIDGED_ROWS
    is_taken, moments = [False] * len(scores), []
    for peak in peaks[np.argsort(-scores[peaks], kind="stable")].tolist():
        if is_taken[peak]:
            continue
        floor = min(MATCH, float(expit(logit(scores[peak]) - _DROP)))
        start, end = peak, peak + 1
        while start > 0 and bridged[start - 1] >= floor and not is_taken[start - 1]:
            start -= 1
        while end < len(scores) and bridged[end] >= floor and not is_taken[end]:
            end += 1
        is_shoulder = (start > 0 and is_taken[start - 1]) or (end < len(scores) and is_taken[end])
        is_taken[start:end] = [True] * (end - start)
        if not is_shoulder:
            moments.append(RankedMoment(float(scores[peak]), peak, range(start, end)))
    return moments
