"""Judging a timestamp by those of the frames after it. `stamps` starts with the one in question."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence

from vadkit.video.timing.losses import MAX_HELD_SECONDS

USUAL_STEPS = 1.5  # from one frame to the next; more is a gap
LEAP_SECONDS = 10.0
_MOST_BUNCHED = 3  # frames that a jittery clock stamps no later than the one before them


def _longest_rise(stamps: Sequence[float], floor: float) -> int:
    """Count the most stamps above `floor` that rise in the order given."""
    ends: list[float] = []
    for stamp in stamps:
        if stamp > floor:
            place = bisect_left(ends, stamp)
            ends[place : place + 1] = [stamp]
    return len(ends)


def is_stray_first(stamps: Sequence[float], step: float) -> bool:
    if len(stamps) < 3:
        return False
    if stamps[1] <= stamps[0]:  # unless a later frame goes on from the first, and so puts the blame on the second
        return (share_of_room(stamps[1:], stamps[0], step) or 0) < 0.7 * step
    return stamps[1] - stamps[0] > MAX_HELD_SECONDS > stamps[2] - stamps[1] > 0


def is_ahead(stamps: Sequence[float], last: float, step: float) -> bool:
    """Tell a stamp that leaps ahead of those after it from one that follows a true gap."""
    own, *later = stamps
    gain = _longest_rise(later, last) - 1 - _longest_rise(later, own)
    return gain > 0 or (gain == 0 and (later[0] < own or own - last < (1 + USUAL_STEPS) * step))


def comes_back(stamps: Iterable[float], last: float, own: float) -> bool:
    """Tell whether the clock that leapt from `last` to `own` later goes on from where it was."""
    return next((stamp > last for stamp in stamps if stamp < own - LEAP_SECONDS / 2), False)


def is_stuck(stamps: Sequence[float], step: float) -> bool:
    """After one stray stamp, a muxer that lets no stamp fall gives every later frame nearly the same."""
    return len(stamps) > _MOST_BUNCHED and max(stamps) - min(stamps) < step


def share_of_room(stamps: Sequence[float], last: float, step: float) -> float | None:
    """Give the interval to a frame whose stamp is wrong, or None if no later frame goes on from `last`."""
    for between, stamp in enumerate(stamps[1:], 1):
        if stamp > last:
            share = (stamp - last) / (between + 1)
            return min(share, step) if between <= _MOST_BUNCHED or share > step / 2 else None
    return None
