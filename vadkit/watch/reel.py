"""A camera's own packets: the latest of them, and the excerpts and stills that are made from them."""

import io
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av
import numpy as np
from PIL import ImageDraw

from vadkit.eval.tracking import Box
from vadkit.video.live.messages import Packet

_TICK = Fraction(1, 90_000)
_SAME_TIME = 1e-3
_MOST_BYTES = 256 << 20  # for a stream that sends no more key frames
_LONG_SIDE, _BOX_COLOUR = 640, "#ff2d2d"


def _coded(packet: Packet, ticks: int) -> Any:
    coded = av.Packet(packet.content)
    coded.pts, coded.time_base, coded.is_keyframe = ticks, _TICK, packet.is_key
    return coded


class Reel:
    """Packets in decoding order, from a key frame on."""

    def __init__(self, header: bytes = b"", packets: Sequence[Packet] = ()) -> None:
        self.header, self.packets = header, list(packets)

    def since(self, seconds: float) -> "Reel":
        """Begin at the last key frame that is not later."""
        keys = [place for place, each in enumerate(self.packets) if each.is_key]
        first = max((key for key in keys if self.packets[key].seconds <= seconds + _SAME_TIME), default=None)
        packets = self.packets[keys[0] if first is None else first :] if keys else []
        return Reel(self.header, packets if sum(len(each.content) for each in packets) < _MOST_BYTES else [])

    def until(self, seconds: float) -> "Reel":
        """End with the last packet that is shown earlier."""
        shown = (place for place, each in enumerate(self.packets, 1) if each.seconds < seconds - _SAME_TIME)
        return Reel(self.header, self.packets[: max(shown, default=0)])

    def excerpt(self) -> tuple[str, bytes] | None:
        """Give a file's ending and content, unless neither MP4 nor WebM can hold the packets as they are."""
        # Frames that are shown before the first key frame are made from earlier ones.
        packets = [each for each in self.packets if each.seconds >= self.packets[0].seconds]
        with suppress(av.FFmpegError, ValueError, IndexError), av.open(io.BytesIO(self.header), "r") as described:
            template, shown = described.streams.video[0], np.array([each.seconds for each in packets])
            order = shown.argsort(kind="stable").argsort()
            # Cameras give no decoding times. The times of showing, in order and made distinct, serve if early enough.
            ticks = np.rint(np.sort(shown - shown[0]) / float(_TICK)).astype(int) + np.arange(len(shown))
            delay, kind = int((ticks - ticks[order]).max()), "webm" if template.name == "vp8" else "mp4"
            with av.open(file := io.BytesIO(), "w", format=kind) as container:
                stream = container.add_stream_from_template(template, opaque=True, time_base=_TICK)
                for packet, pts, dts in zip(packets, ticks[order].tolist(), (ticks - delay).tolist(), strict=True):
                    coded = _coded(packet, pts)
                    coded.stream, coded.dts, coded.duration = stream, dts, int(ticks[-1]) // len(ticks)
                    container.mux(coded)
            return f".{kind}", file.getvalue()
        return None

    def _frame(self, seconds: float) -> Any:
        latest = None
        with suppress(av.FFmpegError, IndexError), av.open(io.BytesIO(self.header), "r") as described:
            decoder = described.streams.video[0].codec_context
            decoder.thread_count = 1
            coded = (_coded(each, round(each.seconds / _TICK)) for each in self.since(seconds).packets)
            for packet in (*coded, None):
                with suppress(av.InvalidDataError):
                    for latest in decoder.decode(packet):
                        if (latest.pts or 0) * _TICK >= seconds - _SAME_TIME:
                            return latest
        return latest

    def still(self, seconds: float, box: Box | None, size: tuple[int, int]) -> bytes | None:
        """Give a JPEG. The box is in the pixels of a picture of `size`."""
        if (frame := self._frame(seconds)) is None:
            return None
        scale = min(1.0, _LONG_SIDE / max(frame.width, frame.height))
        image = frame.to_image(width=max(1, round(frame.width * scale)), height=max(1, round(frame.height * scale)))
        if box and size == (frame.width, frame.height):  # a file may be stored on its side
            x, y, width, height = (side * scale for side in box)
            corners = x, y, max(x, x + width - 1), max(y, y + height - 1)
            ImageDraw.Draw(image).rectangle(corners, outline=_BOX_COLOUR, width=max(2, image.width // 160))
        image.save(file := io.BytesIO(), "JPEG", quality=80)
        return file.getvalue()
