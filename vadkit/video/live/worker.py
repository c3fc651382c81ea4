"""A live source's process. Each request is one connection, whose frames it cuts into pieces."""

import io
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain, dropwhile, groupby, takewhile
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

import av

from vadkit._runtime.children import Send, serve
from vadkit.errors import VadkitError
from vadkit.video.cutting import Cutter
from vadkit.video.live.messages import Connect, Delivery, Ended, Packet
from vadkit.video.live.opening import LiveReader, silent_seconds
from vadkit.video.live.packets import Inbox, Repeats, Retimer, Timed
from vadkit.video.messages import Heartbeat
from vadkit.video.readers.base import Frame

_REFUSALS = av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError
_STALLED = "it stopped sending"
_HEARTBEAT_SECONDS, _SAME_TIME = 1.0, 1e-3
_repeats = Repeats()  # it outlasts a connection


def _header(stream: Any) -> bytes:
    with suppress(av.FFmpegError, ValueError):
        file = io.BytesIO()
        with av.open(file, "w", format="nut") as container:
            copy = container.add_stream_from_template(stream, opaque=True)
            copy.codec_context.width = stream.codec_context.width
            copy.codec_context.height = stream.codec_context.height
            blank = av.Packet(bytes(4))  # NUT cannot be opened without a packet
            blank.stream, blank.pts, blank.dts, blank.is_keyframe = copy, 0, 0, True
            container.mux(blank)
        return file.getvalue()
    return b""


class Connection(LiveReader):
    """Stands between the container and the decoder, so that the frames are those that a file would give."""

    def __init__(self, connect: Connect, send: Send) -> None:
        super().__init__(connect.request)
        self._is_watch, self._cut, self._send = connect.is_watch, connect.request.cut, send
        self.ended = Ended(_STALLED)
        self._packets: list[Packet] = []
        self._breaks: deque[float] = deque()  # the seconds at which motion cannot be followed from the frame before
        self._header, self._epoch, self._dropped, self._key_seconds = b"", 0.0, 0.0, 0.0
        self._is_reading = True

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        with super().opened() as (container, stream), ExitStack() as self._cleanup:
            self._container, self._stream = container, stream
            self._is_raw = bool(container.format.flags & av.format.Flags.no_timestamps.value)
            rate = float((self.fps if self._is_raw else None) or stream.average_rate or 25)
            self._retime = Retimer(stream, rate, is_raw=self._is_raw, is_stream=bool(self._address))
            yield SimpleNamespace(format=container.format, demux=lambda _: self._demux()), stream

    def _demux(self) -> Iterator[Any]:
        timed = self._stream_packets(self._address) if self._address else map(self._retime, self._read())
        resumed_at = -math.inf
        for packet, seconds, arrived, dropped in timed:
            if dropped:
                resumed_at = seconds
                self._breaks.append(seconds)
                self._stream.codec_context.flush_buffers()  # or H.265 takes the gap for damage
            if seconds < resumed_at:  # it is shown before its key frame, and made from frames that were dropped
                continue
            self._key_seconds = seconds if packet.is_keyframe else self._key_seconds
            self._dropped, self._epoch = self._dropped + dropped, time.time() - time.monotonic() + arrived - seconds
            if self._is_watch:
                self._packets.append(Packet(seconds, packet.is_keyframe, bytes(packet)))
            yield packet

    def _read(self) -> Iterator[Any]:
        # Every stream is asked for, or sound that goes on without a picture would never give the thread back.
        packets = takewhile(lambda _: self._is_reading, self._container.demux())
        return (packet for packet in packets if packet.size and packet.stream_index == self._stream.index)

    def _read_to_the_end(self, is_finite: bool) -> Iterator[Any]:
        try:
            yield from self._read()
            self.ended = Ended("it closed the connection" if self._is_reading else _STALLED, is_whole=is_finite)
        except (av.FFmpegError, IndexError) as error:  # IndexError: damage made up a new stream
            self.ended = _failure(error)

    def _stream_packets(self, address: str) -> Iterator[Timed]:
        container, is_http = self._container, address.lower().startswith("http")
        is_finite = is_http and ((container.duration if container.format.name == "hls" else container.size) or 0) > 0
        # What comes before the first key frame would decode to grey.
        packets: Iterator[Any] = dropwhile(lambda packet: not packet.is_keyframe, self._read_to_the_end(is_finite))
        if is_http and (is_finite or not self._is_raw):  # a raw camera's still picture may repeat to the byte
            packets = _repeats.new(packets, may_forget=not is_finite)
        if is_finite or self._is_raw or not self._is_watch:
            return map(self._retime, packets)
        inbox = self._cleanup.enter_context(closing(Inbox(map(self._retime, packets), silent_seconds(address))))
        self._cleanup.callback(setattr, self, "_is_reading", False)
        return iter(inbox)

    def _numbered_frames(self) -> Iterator[tuple[int, Frame]]:
        """Give each frame with a number that changes after dropped footage, and with the picture's size."""
        number, size, heard_at = 0, None, time.monotonic()
        for count, frame in enumerate(self.frames()):
            assert frame.seconds is not None
            coded_size = self._stream.codec_context.width, self._stream.codec_context.height
            if coded_size != size:
                if size:
                    self._breaks.append(self._key_seconds)
                size = coded_size
                self._header = _header(self._stream) if self._is_watch else b""
            while self._breaks and self._breaks[0] <= frame.seconds + _SAME_TIME:
                number += 1
                self._breaks.popleft()
            if count >= _repeats.old_frames and not (frame.held and self._breaks):
                yield number, frame
            if time.monotonic() - heard_at > _HEARTBEAT_SECONDS:
                self._send(Heartbeat())
                heard_at = time.monotonic()

    def deliver(self) -> None:
        assert self._cut
        cut, frames_before = self._cut, 0
        if self._address:
            cut = cut._replace(sampling=cut.sampling._replace(skips_still=True))
        for _, group in groupby(self._numbered_frames(), itemgetter(0)):
            frames = map(itemgetter(1), group)
            first = next(frames)
            start = first.seconds or 0.0
            for piece in Cutter(cut).pieces(chain([first], frames)):
                delivery = Delivery(piece, [], self._header, 0.0, self._dropped, _repeats.resumes)
                self._send(delivery.shifted(start, frames_before)._replace(packets=self._packets, epoch=self._epoch))
                self._packets, self._dropped = [], 0.0
            frames_before += piece.end_frame


def _failure(error: BaseException) -> Ended:
    """Word it from the error's number alone, since its message holds the address."""
    if isinstance(error, av.error.ExitError):
        return Ended(_STALLED)
    cause = getattr(error, "strerror", None) or f"vadkit or a library failed with {type(error).__name__}"
    return Ended(cause, is_refused=isinstance(error, _REFUSALS))


def _answer(connect: Connect, send: Send) -> Ended:
    connection = Connection(connect, send)
    try:
        connection.deliver()
    except VadkitError as error:
        if isinstance(error.__cause__, av.FFmpegError):
            return _failure(error.__cause__)
        return connection.ended._replace(cause=f"it {str(error).partition('. ')[0]}".replace("it its", "its"))
    except Exception as error:  # whatever one strange stream does to a codec library, the next connection may work
        return _failure(error)
    return connection.ended


if __name__ == "__main__":
    serve(_answer)
