"""The rule that makes incidents of a score curve, and the spans that it gives for a whole one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from vadkit.errors import VadkitError

MERGE_SECONDS = 1.0
# An incident lasts until its score has fallen this share of the way from the threshold to a usual score.
_HYSTERESIS = 0.25


class Span(NamedTuple):
    """Where an incident lies in a score curve."""

    start: float  # seconds
    end: float
    score: float  # its highest
    first_clip: int
    end_clip: int  # excluded
    peak_clip: int


class Rule(NamedTuple):
    """Its tests take one number or an array, so the tracker and `find` share them."""

    threshold: float
    usual: float = 0.0  # the median score of normal footage
    min_seconds: float = 0.0
    merge_seconds: float = MERGE_SECONDS
    given_release: float | None = None

    @property
    def release(self) -> float:
        """The score that keeps an incident going."""
        if self.given_release is not None:
            return min(self.threshold, self.given_release)
        return self.threshold - _HYSTERESIS * max(0.0, self.threshold - self.usual)

    def holds(self, scores: ArrayLike) -> np.ndarray:
        return np.greater_equal(scores, self.release)

    def is_apart(self, seconds_between: ArrayLike) -> np.ndarray:
        return np.greater(seconds_between, self.merge_seconds)

    def is_long_enough(self, seconds: float) -> bool:
        return seconds >= self.min_seconds

    def find(self, scores: ArrayLike, times: ArrayLike) -> list[Span]:
        """`times` holds each row's start in seconds, and then the end of the last."""
        values, borders = np.asarray(scores, float), np.asarray(times, float)
        if values.ndim != 1 or borders.shape != (len(values) + 1,):
            raise VadkitError(
                f"There are {values.size} scores and {borders.size} times. Give one time more than scores."
            )
        starts, ends = np.flatnonzero(np.diff(self.holds(values), prepend=False, append=False)).reshape(-1, 2).T
        reached = np.append(0, np.cumsum(values >= self.threshold))
        is_confirmed = reached[ends] > reached[starts]
        starts, ends = starts[is_confirmed], ends[is_confirmed]
        if not len(starts):
            return []
        is_apart = self.is_apart(borders[starts[1:]] - borders[ends[:-1]])
        spans = []
        for first, end in zip(starts[np.append(True, is_apart)], ends[np.append(is_apart, True)], strict=True):
            if self.is_long_enough(borders[end] - borders[first]):
                peak = first + values[first:end].argmax()
                times_and_score = borders[first].item(), borders[end].item(), values[peak].item()
                spans.append(Span(*times_and_score, int(first), int(end), int(peak)))
        return spans


def find_incidents(
    scores: ArrayLike,
    times: ArrayLike,
    *,
    threshold: float,
    release: float | None = None,
    min_seconds: float = 0.0,
    merge_seconds: float = MERGE_SECONDS,
) -> list[Span]:
    """Find the stretches of a video whose scores are high.

    Args:
        scores: One for each clip.
        times: Each clip's start in seconds, and then the video's end.
        threshold: The score that an incident must reach.
        release: It lasts while its scores are at least this. By default that is the threshold.
        min_seconds: Shorter incidents are dropped.
        merge_seconds: Incidents this close are one.
    """
    given_release = threshold if release is None else release
    return Rule(threshold, 0.0, min_seconds, merge_seconds, given_release).find(scores, times)
