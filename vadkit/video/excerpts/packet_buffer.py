"""A camera's own packets: the latest of them, and the excerpts and stills that are made from them."""

import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from vadkit.video.excerpts.output import TICK, PacketCopier, draw_still, edges_of
from vadkit.video.live.messages import Packet
from vadkit.video.readers.pixels import Converter
from vadkit.video.readers.seeking import Picture, Size

_SAME_TIME = 1e-3
_MOST_BYTES = 256 << 20  # for a stream that sends no more key frames


def _to_av(packet: Packet) -> av.Packet:
    coded = av.Packet(packet.content)
    coded.pts, coded.time_base, coded.is_keyframe = round(packet.seconds / TICK), TICK, packet.is_key
    return coded


class PacketBuffer:
    """Packets in decoding order, from a key frame on."""

    def __init__(self, header: bytes = b"", packets: Sequence[Packet] = ()) -> None:
        self.header, self.packets = header, list(packets)

    def since(self, seconds: float) -> "PacketBuffer":
        """Begin at the last key frame that is not later."""
        keys = [place for place, each in enumerate(self.packets) if each.is_key]
        if not keys:
            return PacketBuffer(self.header)
        first = max((key for key in keys if self.packets[key].seconds <= seconds + _SAME_TIME), default=keys[0])
        packets = self.packets[first:]
        return PacketBuffer(self.header, packets if sum(len(each.content) for each in packets) < _MOST_BYTES else [])

    def until(self, seconds: float) -> "PacketBuffer":
        """End with the last packet that is shown earlier."""
        shown = (place for place, each in enumerate(self.packets, 1) if each.seconds < seconds - _SAME_TIME)
        return PacketBuffer(self.header, self.packets[: max(shown, default=0)])

    def excerpt(self) -> tuple[str, bytes] | None:
        """Give a file's ending and content, unless neither MP4 nor WebM can hold the packets as they are."""
        # Frames that are shown before the first key frame are made from earlier ones.
        packets = [each for each in self.packets if each.seconds >= self.packets[0].seconds]
        with suppress(av.FFmpegError, ValueError, IndexError), av.open(io.BytesIO(self.header), "r") as described:
            template, content = described.streams.video[0], io.BytesIO()
            kind = "webm" if template.name == "vp8" else "mp4"
            with av.open(content, "w", format=kind) as container:
                PacketCopier(container, template).copy(
                    map(_to_av, packets), np.array([each.seconds for each in packets])
                )
            return f".{kind}", content.getvalue()
        return None

    def still(self, seconds: float, box: tuple[int, int, int, int] | None, size: Size) -> bytes | None:
        """Give a JPEG. The box is in the pixels of a picture of `size`."""
        frame = self._frame_at(seconds)
        if frame is None:
            return None
        picture = Picture(frame, (frame.width, frame.height), VideoReformatter(), Converter(frame))
        is_upright = size == picture.shown  # a file may be stored on its side
        return draw_still(picture, edges_of(box, size) if is_upright else None)

    def _frame_at(self, seconds: float) -> av.VideoFrame | None:
        latest = None
        with suppress(av.FFmpegError, IndexError), av.open(io.BytesIO(self.header), "r") as described:
            decoder = described.streams.video[0].codec_context
            decoder.thread_count = 1
            for packet in chain(map(_to_av, self.since(seconds).packets), [None]):
                with suppress(av.InvalidDataError):
                    for latest in decoder.decode(packet):
                        if (latest.pts or 0) * TICK >= seconds - _SAME_TIME:
                            return latest
        return latest
