"""Wrong timestamps that only packets can show, since the frames would be too many to hold, or would never come."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import av

from vadkit.video.timing.holes import Packets

_MOST_WAITING_BYTES, _MOST_WAITING_PACKETS = 64 << 20, 10_000


def readmitted(packets: Packets, stream: Any) -> Packets:
    """An MP4's edit list hides a frame whose stamp has strayed to before the start. A copy is not marked so."""
    shown = None  # the stamps of the latest shown packet
    for packet in packets:
        if packet is not None and packet.pts is not None and packet.dts is not None:
            if not packet.is_discard:
                shown = packet.pts, packet.dts
            elif shown and packet.dts > shown[1] and packet.pts < shown[0] - 1 / stream.time_base:
                hidden, packet = packet, av.Packet(bytes(packet))
                packet.pts, packet.dts, packet.time_base = hidden.pts, hidden.dts, hidden.time_base
        yield packet


class ReadAhead:
    """Passes packets on, and on request looks at those to come."""

    def __init__(self, packets: Packets, stream: Any) -> None:
        self._packets, self._tick = packets, float(stream.time_base or 0)
        self._waiting: deque[av.Packet | None] = deque()

    def __iter__(self) -> Packets:
        return self

    def __next__(self) -> av.Packet | None:
        return self._waiting.popleft() if self._waiting else next(self._packets)

    def stamps(self) -> Iterator[float]:
        """Yield those of the coming packets, in seconds, as far as it is reasonable to hold them."""
        size = 0
        for place in range(_MOST_WAITING_PACKETS):
            if place == len(self._waiting):
                self._waiting.append(next(self._packets, None))
            if (packet := self._waiting[place]) is None or (size := size + packet.size) > _MOST_WAITING_BYTES:
                return
            if packet.pts is not None:
                yield packet.pts * self._tick
