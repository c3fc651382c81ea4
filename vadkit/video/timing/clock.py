"""When each decoded frame is shown, whatever damage and wrong timestamps lie around it."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from statistics import median
from typing import Any, NamedTuple

from vadkit.video.timing.losses import MAX_HELD_SECONDS, Decoded, Losses
from vadkit.video.timing.strays import (
    LEAP_SECONDS,
    USUAL_STEPS,
    comes_back,
    is_ahead,
    is_stray_first,
    is_stuck,
    share_of_room,
)

_MOST_REORDERED, _NOTICED_WITHIN = 5, 4  # frames
_NOTABLE_SECONDS = 1.0  # a stamp that is wrong by less is only jitter


class Shown(NamedTuple):
    seconds: float  # since the first frame
    frame: Any
    held: bool = False


class Clock:
    """Frames that come at the usual interval pass at once. Any other waits for those after it, which judge it."""

    def __init__(
        self, rate: float, losses: Losses, lookahead: int, coming_stamps: Callable[[], Iterable[float]]
    ) -> None:
        """It holds up to `lookahead` frames, and sees further by the stamps of the packets not yet decoded."""
        self._losses, self._lookahead, self._coming_stamps = losses, lookahead, coming_stamps
        self._steps = deque([1 / rate], maxlen=15)
        self._waiting: deque[Decoded] = deque()
        self._last = self._origin = 0.0  # as stamps: the latest frame, and the first on the same clock
        self._has_gaps, self._stuck_at = False, math.nan
        self.first_stamp: float | None = None
        self.first_damage: float | None = None
        self.strays: list[float] = []  # where a stamp was far out, in seconds
        self.long_gaps: list[tuple[float, float]] = []

    @property
    def step(self) -> float:
        return median(self._steps)

    @property
    def seconds(self) -> float:
        """Of the latest frame."""
        return self._last - self._origin

    def show(self, decoded: Iterator[Decoded]) -> Iterator[Shown]:
        """Yield every frame, and a neighbour in the place of each lost one."""
        if not self._fill(decoded, 3):
            return
        yield from self._begin(decoded)
        while self._fill(decoded, 1):
            if not self._is_usual(self._waiting[0].stamp, self._last):
                self._fill(decoded, self._lookahead)
                self._restore_order()
            yield from self._advance()
        yield from self._hold(self._losses.after(self._last))
        self._note_damage()

    def _fill(self, decoded: Iterator[Decoded], count: int) -> bool:
        self._waiting.extend(islice(decoded, max(0, count - len(self._waiting))))
        return bool(self._waiting)

    def _stamps(self) -> list[float]:
        return [each.stamp for each in self._waiting if each.stamp is not None]

    def _is_usual(self, stamp: float | None, last: float) -> bool:
        return stamp is None or 0 < stamp - last < USUAL_STEPS * self.step

    def _begin(self, decoded: Iterator[Decoded]) -> Iterator[Shown]:
        start, stamps = self._losses.start, self._stamps()
        if self._waiting[0].is_near_damage or (len(stamps) > 1 and stamps[1] <= stamps[0]):
            self._fill(decoded, self._lookahead)
        if start is not None and self._waiting[0].is_near_damage:
            self._last = start - self.step
            self._restore_order()
        stamps, first = self._stamps(), self._waiting.popleft()
        stamp, self._latest = first.stamp, first.frame
        is_stray = stamp is not None and is_stray_first(stamps, self.step)
        if is_stray:
            stamp = stamps[1] - (stamps[2] - stamps[1] if stamps[2] > stamps[1] else self.step)
            if abs(stamp - stamps[0]) > _NOTABLE_SECONDS:
                self.strays.append(0.0)
        lost = [] if start is None or is_stray else self._losses.between(start - self.step, first, self.step)
        self.first_stamp = lost[0] if lost else stamp
        self._last = self._origin = self.first_stamp or 0.0
        yield from self._hold(lost)
        yield self._place(first, stamp or 0.0)

    def _restore_order(self) -> None:
        """A decoder that has lost its references gives frames out of turn."""
        head = self._waiting[0]
        # Damage may show only a few frames after the first gap that it made.
        if hurt := next((each for each in islice(self._waiting, _NOTICED_WITHIN) if each.is_near_damage), None):
            head = self._waiting[0] = hurt._replace(frame=head.frame, stamp=head.stamp)
        later = self._stamps()[1:]
        if not head.is_near_damage or head.stamp is None or not later:
            return
        earlier = [stamp for stamp in later if self._last < stamp < head.stamp]
        # One that is only out of turn has a place of its own among the others, and a stray has none.
        if earlier and 0 < min(abs(stamp - head.stamp) for stamp in later) < _MOST_REORDERED * self.step:
            place = [each.stamp for each in self._waiting].index(min(earlier))
            self._waiting.appendleft(self._waiting[place])
            del self._waiting[place + 1]

    def _advance(self) -> Iterator[Shown]:
        stamps, head, last, step = self._stamps(), self._waiting.popleft(), self._last, self.step
        if head.stamp is None or abs(head.stamp - self._stuck_at) < step / 10:
            self._stuck_at = self._stuck_at if head.stamp is None else head.stamp
            yield self._place(head, last + step)
            return
        gap, self._stuck_at = head.stamp - last, math.nan
        if gap > LEAP_SECONDS and is_stuck(stamps, step):
            self._stuck_at = head.stamp
            yield self._mend(head, step)
        elif gap <= 0 or (not self._is_usual(head.stamp, last) and is_ahead(stamps, last, step)):
            interval = share_of_room(stamps, last, step)
            if interval is None:  # as in joined files
                yield self._change_clock(head, head.stamp)
            elif gap > 0 or interval > 0.7 * step or not head.is_near_damage:  # else its turn is past
                yield self._mend(head, interval)
        elif gap > max(LEAP_SECONDS, USUAL_STEPS * step) and self._is_false_leap(head, stamps):
            self.strays.append(self.seconds + step)
            yield self._change_clock(head, head.stamp)
        else:
            if not (lost := self._losses.between(last, head, step)):
                self._steps.append(gap)
                self._has_gaps |= gap > _NOTABLE_SECONDS
            if gap > max(MAX_HELD_SECONDS, USUAL_STEPS * step):
                self.long_gaps.append((self.seconds, self.seconds + gap))
            yield from self._hold(lost)
            yield self._place(head, head.stamp)

    def _is_false_leap(self, head: Decoded, stamps: list[float]) -> bool:
        if len(stamps) > 1:
            return comes_back(chain(stamps, self._coming_stamps()), self._last, stamps[0])
        # Nothing follows to judge the last frame by, but a rate that has been steady so far.
        is_hole = head.is_near_damage and stamps[0] - self._last < MAX_HELD_SECONDS
        return len(self._steps) > 2 and not self._has_gaps and not is_hole

    def _mend(self, decoded: Decoded, interval: float) -> Shown:
        if abs((decoded.stamp or 0) - self._last - interval) > _NOTABLE_SECONDS:
            self.strays.append(self.seconds + interval)
        self._losses.forget_until(self._last + USUAL_STEPS * interval)
        return self._place(decoded, self._last + interval)

    def _change_clock(self, decoded: Decoded, stamp: float) -> Shown:
        """Time runs on, and the stamps count from here."""
        self._origin = stamp - self.seconds - self.step
        return self._place(decoded, stamp)

    def _hold(self, stamps: list[float]) -> Iterator[Shown]:
        self._note_damage()
        for self._last in stamps:
            yield Shown(self.seconds, self._latest, held=True)

    def _place(self, decoded: Decoded, stamp: float) -> Shown:
        self._last, self._latest = stamp, decoded.frame
        self._losses.forget_until(stamp)
        return Shown(self.seconds, decoded.frame)

    def _note_damage(self) -> None:
        if self._losses.is_damaged and self.first_damage is None:
            self.first_damage = self.seconds
