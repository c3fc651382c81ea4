"""Measuring one busy video's motion on several cores, with the very values that one core gives.

A picture is compared with the one before it, unless nothing changed in that one. So while things move, helper processes
are given each pair ahead of its turn, and an answer is used only if it is for the pair that turns out to be wanted.
"""

import weakref
from collections import deque
from itertools import cycle
from typing import NamedTuple

import numpy as np

from vadkit._runtime.children import LOST, Child, Send, serve
from vadkit.scene.measuring.motion import measure_motion

_MOST_HELPERS = 2  # which keep up with one decoder
_PAIRS_BEFORE_HELP = 50  # that showed motion; a shorter video would end before a helper had started
_LEAD_A_HELPER = 6


class _Asked(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    helper: Child


def _close(helpers: list[Child]) -> None:
    while helpers:
        helpers.pop().close()


class FlowHelpers:
    """Stands in for `measure_motion`. Without spare cores it is just that."""

    def __init__(self, spare_cores: int, *, undoes_beams: bool) -> None:
        self._wanted, self._undoes_beams = min(spare_cores, _MOST_HELPERS), undoes_beams
        self._helpers: list[Child] = []
        self._asked: deque[_Asked] = deque()
        self._moving_pairs, self._is_moving = 0, False
        weakref.finalize(self, _close, self._helpers)  # a video that fails is never finished

    @property
    def lead(self) -> int:
        """How many pictures and ends of steps should wait for their turn, so that the helpers have work."""
        return _LEAD_A_HELPER * len(self._helpers)

    def expect(self, before: np.ndarray, after: np.ndarray) -> None:
        """Say that these two will probably be compared."""
        if self._wanted and not self._helpers and self._moving_pairs >= _PAIRS_BEFORE_HELP:
            self._helpers += [Child(__name__, {}) for _ in range(self._wanted)]
            self._turns = cycle(self._helpers)
        if self._helpers and self._is_moving:
            self._asked.append(asked := _Asked(before, after, next(self._turns)))
            try:
                asked.helper.send((before, after, self._undoes_beams))
            except LOST:
                self.close()

    def measure(self, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
        """Call it for each expected `after`, in turn."""
        motion = self._measure(before, after)
        self._is_moving = motion is not None
        self._moving_pairs += self._is_moving
        return motion

    def close(self) -> None:
        """Go on without helpers."""
        self._wanted = 0
        self._asked.clear()
        _close(self._helpers)

    def _measure(self, before: np.ndarray, after: np.ndarray) -> np.ndarray | None:
        if self._asked and self._asked[0].after is after:
            asked = self._asked.popleft()
            try:
                motion = asked.helper.receive(None)
                if asked.before is before:
                    return motion
            except LOST:
                self.close()
        return measure_motion(before, after, undoes_beams=self._undoes_beams)


def _answer(request: tuple[np.ndarray, np.ndarray, bool], _send: Send) -> np.ndarray | None:
    before, after, undoes_beams = request
    return measure_motion(before, after, undoes_beams=undoes_beams)


if __name__ == "__main__":
    serve(_answer)
