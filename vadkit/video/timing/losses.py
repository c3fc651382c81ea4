"""Which frames damage has taken."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

# A longer hole is more likely a broken timestamp than lost footage.
MAX_HELD_SECONDS = 600.0
# Frames leave a decoder at most this many packets after they enter it, threads and reordering together.
_DECODER_DELAY = 32
# A demuxer complains at most this many packets before the hole that it skipped.
_DEMUXER_DELAY = 4


class Decoded(NamedTuple):
    frame: Any
    stamp: float | None  # in seconds, as the file has it
    is_near_damage: bool
    hole_until: float  # up to this stamp, packets may never have been seen


class Losses:
    """Follows one stream's packets in and frames out.

    A gap in the timestamps counts as a loss only next to damage: anywhere else it is a variable frame rate.
    """

    def __init__(self, listed_packets: int) -> None:
        """`listed_packets` is the length of the container's table of frames, from which damage can hide none, or 0."""
        self._listed_packets, self._packets = listed_packets, 0
        self._awaited: set[float] = set()  # the stamps of packets whose frame has not come
        self._suspect_frames = self._suspect_packets = 0
        self._suspect_until = -math.inf  # packets may be missing up to this stamp
        self._awaits_key_frame = self._has_frames = False
        self.start: float | None = None  # the stamp of the first frame, where the file should begin with a whole one
        self.is_damaged = self.ends_in_damage = False

    def note_packet(self, stamp: float | None, *, is_shown: bool) -> None:
        self._packets += 1
        if stamp is not None and is_shown:
            self._awaited.add(stamp)
            if self._suspect_packets:
                self._suspect_packets -= 1
                self._suspect_until = max(self._awaited)

    def note_damage(self) -> None:
        if not self._has_frames and self.start is None:  # a stream cut between key frames starts so
            return
        self._suspect_frames, self._suspect_packets, self._awaits_key_frame = _DECODER_DELAY, _DEMUXER_DELAY, True
        self._suspect_until = max(self._awaited, default=self._suspect_until)
        self.is_damaged = True

    def note_frame(self, frame: Any, stamp: float | None) -> Decoded:
        is_near_damage = bool(self._suspect_frames or self._awaits_key_frame)
        self._suspect_frames, self._has_frames = max(0, self._suspect_frames - 1), True
        # A decoder may drop whatever refers to a lost frame, up to the next key frame.
        self._awaits_key_frame &= not frame.key_frame
        if stamp is None:
            self._awaited.clear()
            return Decoded(frame, None, False, -math.inf)
        self._awaited.discard(stamp)
        return Decoded(frame, stamp, is_near_damage, -math.inf if self._listed_packets else self._suspect_until)

    def forget_until(self, stamp: float) -> None:
        self._awaited = {each for each in self._awaited if each > stamp}

    def between(self, before: float, decoded: Decoded, step: float) -> list[float]:
        """Give the stamps of the frames that are lost from `before` to `decoded`, both excluded."""
        now = decoded.stamp
        if now is None or not decoded.is_near_damage or now - before > MAX_HELD_SECONDS:
            return []
        lost = []
        for start, end in pairwise([before, *sorted(each for each in self._awaited if before < each < now), now]):
            count = max(1, round((end - start) / step)) if start < decoded.hole_until else 1
            lost += [start + index * (end - start) / count for index in range(count)]
        return lost[1:]

    def after(self, last: float) -> list[float]:
        """Give the stamps of lost last frames, unless the file was cut short."""
        is_whole = 0 < self._listed_packets <= self._packets
        is_near_damage = self._suspect_frames or self._awaits_key_frame
        lost = (each for each in self._awaited if last < each < last + MAX_HELD_SECONDS)
        return sorted(lost) if is_whole and is_near_damage else []
