"""A live source's packets on their way to the decoder: without repeats, on a steady clock, and not too late."""

import threading
import time
import zlib
from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from vadkit.video.readers.packets import to_seconds

_MOST_GROUPS = 50_000  # a day's key frames
_BACKWARD_SECONDS, _FORWARD_SECONDS = 1.0, 10.0  # a longer jump is a clock being set
_LATE_SECONDS = 3.0
_WAITING_BYTES = 32 << 20


class Timed(NamedTuple):
    packet: Any
    seconds: float  # when it is shown, from the connection's first packet
    arrived: float  # by the monotonic clock
    dropped: float = 0.0  # the seconds of footage that were left out just before it


class Repeats:
    """Knows the footage that earlier connections gave, since an HTTP server may begin again with some of it."""

    def __init__(self) -> None:
        self._given: OrderedDict[int, int] = OrderedDict()  # for each key frame, the packets from it to the next
        self.resumes = False  # whether the latest connection began with a repeat
        self.old_frames = 0  # that it had to decode again, to reach the first new one

    def new(self, packets: Iterator[Any], *, may_forget: bool) -> Iterator[Any]:
        """Take one connection's packets, from a key frame on."""
        known, mark, old = dict(self._given), 0, 0
        held: list[Any] = []
        self.resumes, self.old_frames = False, 0
        for packet in packets:
            if packet.is_keyframe:
                mark, count, held = hash((packet.pts or 0, zlib.crc32(packet))), 0, []
                old = known.pop(mark, 0)
                self.resumes |= old > 0
            count += 1
            held.append(packet)
            if count > old:
                self._given[mark], self.old_frames = count, max(self.old_frames, old)
                if may_forget and len(self._given) > _MOST_GROUPS:
                    self._given.popitem(last=False)
                known.clear()
                yield from held
                held.clear()


class Retimer:
    """Closes up the jumps in a connection's timestamps, and gives times to packets that have none."""

    def __init__(self, stream: Any, rate: float, *, is_raw: bool, is_stream: bool) -> None:
        self._stream, self._interval, self._is_raw, self._is_stream = stream, 1 / rate, is_raw, is_stream
        self._origin: float | None = None
        self._latest: float | None = None  # in decoding order
        self._seconds, self._shift = -self._interval, 0

    def __call__(self, packet: Any) -> Timed:
        order = to_seconds(packet.pts if packet.dts is None else packet.dts, self._stream)
        if order is not None and self._latest is not None:
            jump = order - self._latest
            if jump < -_BACKWARD_SECONDS or (self._is_stream and jump > _FORWARD_SECONDS):
                self._shift += round((self._interval - jump) / self._stream.time_base)
        self._latest = self._latest if order is None else order
        packet.pts, packet.dts = (None if ticks is None else ticks + self._shift for ticks in (packet.pts, packet.dts))
        shown = None if self._is_raw else to_seconds(packet.pts, self._stream)
        self._origin = (shown or 0.0) if self._origin is None else self._origin
        self._seconds = self._seconds + self._interval if shown is None else shown - self._origin
        return Timed(packet, self._seconds, time.monotonic())


class Inbox:
    """Reads packets as they arrive. When the decoder falls behind, it goes on from the newest key frame."""

    def __init__(self, packets: Iterator[Timed], silent_seconds: float) -> None:
        self._silent_seconds, self._waiting, self._bytes = silent_seconds, deque[Timed](), 0
        self._change, self._is_open = threading.Condition(), True
        self._reader = threading.Thread(target=self._fill, args=(packets,), daemon=True)
        self._reader.start()

    def _fill(self, packets: Iterator[Timed]) -> None:
        try:
            for timed in packets:
                with self._change:
                    self._change.wait_for(lambda: self._bytes < _WAITING_BYTES or not self._is_open)
                    self._waiting.append(timed)
                    self._bytes += timed.packet.size
                    self._change.notify_all()
        finally:
            self._shut()

    def __iter__(self) -> Iterator[Timed]:
        anchor = None  # the latest packet that came with nothing ahead of it
        while True:
            with self._change:
                anchor = anchor if self._waiting else None
                self._change.wait_for(lambda: self._waiting or not self._is_open, 2 * self._silent_seconds)
                if not self._waiting:
                    return
                timed = self._take()
                anchor = anchor or timed
                # A burst, such as a segment of HLS, is on time for as long as it is worked off as fast as it plays.
                due = max(timed.arrived, anchor.arrived + timed.seconds - anchor.seconds)
                if time.monotonic() - due > _LATE_SECONDS and (skipped := self._before_newest_key()):
                    *_, anchor = (self._take() for _ in range(skipped))
                    timed = anchor._replace(dropped=anchor.seconds - timed.seconds)
            yield timed

    def _before_newest_key(self) -> int:
        """Count the waiting packets up to the newest key frame, itself included."""
        return max((place for place, each in enumerate(self._waiting, 1) if each.packet.is_keyframe), default=0)

    def _take(self) -> Timed:
        timed = self._waiting.popleft()
        self._bytes -= timed.packet.size
        self._change.notify_all()
        return timed

    def _shut(self) -> None:
        with self._change:
            self._is_open = False
            self._change.notify_all()

    def close(self) -> None:
        """Wait for the reader, which must have been told to stop, so that its container can be closed."""
        self._shut()
        self._reader.join()
