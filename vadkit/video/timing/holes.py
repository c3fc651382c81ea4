"""Damage that FFmpeg passes over without a word, and that the container's own structure shows."""

import os
from collections.abc import Iterator
from itertools import product
from typing import Any

import av
import numpy as np

from vadkit.video.readers.streams import stated_rate, to_seconds

Packets = Iterator[av.Packet | None]

_AVI_CHUNK_HEADER_BYTES = 8
_MOST_CODEC_DELAY = 0.2  # seconds
_TS_SYNC_BYTE, _TS_PACKET_SIZES, _TS_MOST_CHECKED = 0x47, (188, 192, 204), 1 << 24


def with_holes_marked(packets: Packets, stream: Any) -> Packets:
    container = stream.container
    if container.format.name == "avi":
        return _renumbered(packets, stream)
    if container.format.name == "mpegts" and (container.size or 0) > 0 and os.path.isfile(container.name):
        return _checked_for_sync(packets, stream)
    return packets


def _renumbered(packets: Packets, stream: Any) -> Packets:
    """Stamp an AVI's packets from its index. FFmpeg only counts them, so it closes up a hole."""
    index = np.fromiter(((entry.pos, entry.timestamp) for entry in stream.index_entries), dtype=(np.int64, 2))
    positions, missed, due = index[:, 0].copy(), 0, 0
    for packet in packets:
        if packet is not None and packet.dts is not None:
            chunk = (packet.pos or 0) - _AVI_CHUNK_HEADER_BYTES
            place = int(np.searchsorted(positions, chunk))
            if place < len(index) and positions[place] == chunk:
                if place > due or index[place, 1] > packet.dts + missed:
                    packet.is_corrupt = True
                missed, due = max(missed, int(index[place, 1]) - packet.dts), place + 1
            packet.pts = packet.dts = packet.dts + missed
        yield packet


def _checked_for_sync(packets: Packets, stream: Any) -> Packets:
    """At a gap in a transport stream's clock, see whether the bytes between its two sides are whole packets."""
    usual, before = 1.5 / (stated_rate(stream) or np.inf) / stream.time_base, None
    with open(stream.container.name, "rb") as file:
        for packet in packets:
            if packet is not None and packet.dts is not None and packet.pos is not None:
                if before and packet.dts - before[0] > usual and 0 < packet.pos - before[1] < _TS_MOST_CHECKED:
                    between = os.pread(file.fileno(), packet.pos - before[1], before[1])
                    # In the longer packets of a Blu-ray, four bytes come before the sync byte.
                    marks = (between[start::size] for size, start in product(_TS_PACKET_SIZES, (0, 4)))
                    if not any(set(each) == {_TS_SYNC_BYTE} for each in marks):
                        packet.is_corrupt = True
                before = packet.dts, packet.pos
            yield packet


def first_stamp(first: av.Packet, stream: Any) -> float | None:
    """Tell where the video starts even if its first frames are lost, unless it was cut between key frames."""
    container, index = stream.container.format.name, stream.index_entries
    is_listed_as_key = len(index) and index[0].is_keyframe and index[0].timestamp <= (first.pts or 0)
    if container == "avi" and is_listed_as_key:
        # There a frame gets the stamp of the packet that pushes it out of the decoder.
        return to_seconds(index[0].timestamp + stream.codec_context.reorder_depth, stream)
    stamp = to_seconds(first.pts, stream)
    if "matroska" in container and first.is_corrupt and (stamp or 0) > _MOST_CODEC_DELAY:
        return 0.0  # its demuxer has skipped damaged clusters
    return stamp if first.is_keyframe or is_listed_as_key else None
