"""From a container's packets to its frames, reading on past damage and noting where it is."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import av

from vadkit.video.readers.streams import has_timestamps, to_seconds
from vadkit.video.timing.holes import Packets, first_stamp, with_holes_marked
from vadkit.video.timing.losses import Decoded, Losses
from vadkit.video.timing.read_ahead import ReadAhead, readmitted


@contextmanager
def ffmpeg_complaints() -> Iterator[Callable[[], bool]]:
    """Yield a test for whether FFmpeg has logged an error since the last call.

    A demuxer that skips a damaged stretch says so nowhere else. The log is caught at the descriptor,
    because PyAV's own capture can deadlock with decoding threads. A pipe takes it, so that a full disk does no harm.
    """
    av.logging.restore_default_callback()
    av.logging.set_libav_level(av.logging.ERROR)
    read_end, write_end = os.pipe()
    os.set_blocking(read_end, False)
    os.set_blocking(write_end, False)  # what overflows the pipe is dropped, and the decoder goes on
    stderr = os.dup(2)
    os.dup2(write_end, 2)
    os.close(write_end)
    with open(read_end, "rb", buffering=0) as log:
        try:
            yield lambda: bool(log.readall())
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _demux(container: Any, stream: Any, losses: Losses, complained: Callable[[], bool], max_errors: int) -> Packets:
    """Yield the stream's packets, reading on after errors, and last None, which drains a decoder."""
    errors = 0
    while errors < max_errors:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    packet.is_corrupt = complained() or packet.is_corrupt or errors > 0
                    errors = 0
                    yield packet
            break
        except (av.FFmpegError, IndexError):  # IndexError: damage made up a new stream
            errors += 1
    # Noted only when the decoder gets here, since the packets may be read far ahead of it.
    losses.ends_in_damage = complained() or errors > 0
    yield None


def read_packets(
    container: Any, stream: Any, losses: Losses, complained: Callable[[], bool], max_errors: int
) -> ReadAhead:
    """A packet with damage in it, or just before it, is marked as corrupt."""
    packets = with_holes_marked(_demux(container, stream, losses, complained, max_errors), stream)
    return ReadAhead(readmitted(packets, stream) if "mp4" in stream.container.format.name else packets, stream)


def decode_frames(packets: Packets, stream: Any, losses: Losses, complained: Callable[[], bool]) -> Iterator[Decoded]:
    is_avi, is_timed = stream.container.format.name == "avi", has_timestamps(stream.container)
    for count, packet in enumerate(packets):
        damaged = losses.ends_in_damage if packet is None else packet.is_corrupt
        if packet is not None:
            if not count:
                losses.start = first_stamp(packet, stream)
                # Opening a file complains of its other streams too, and of its end.
                damaged &= losses.start != to_seconds(packet.pts, stream)
            losses.note_packet(to_seconds(packet.pts, stream), is_shown=not packet.is_discard)
        try:
            frames = stream.codec_context.decode(packet)
        except av.FFmpegError:
            frames, damaged = [], True
        if complained() or damaged or any(frame.is_corrupt for frame in frames):
            losses.note_damage()
        for frame in frames:
            # AVI stores no presentation times; those that FFmpeg guesses are out of order with B-frames.
            ticks = frame.dts if is_avi else frame.pts
            yield losses.note_frame(frame, to_seconds(ticks, stream) if is_timed else None)
