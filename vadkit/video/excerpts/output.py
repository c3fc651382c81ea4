"""The three ways in which footage is written: encoded, copied packet for packet, or as a still."""

import io
import math
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageDraw

from vadkit.video.readers.seeking import Picture, Size

TICK = Fraction(1, 90_000)
Edges = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the picture
_STILL_SIDE, _BOX_COLOUR = 960, "#ff2d2d"


class Quality(NamedTuple):
    codec: str
    long_side: float  # in pixels, at most
    options: dict[str, str]
    bits_a_pixel: int = 0  # the most in a second, where the codec wants a limit


# Every browser plays VP8, which needs no licence. A negative speed is a fixed one, and threads cost more than they
# save on so small a picture.
PREVIEW = Quality(
    "libvpx", 480, {"deadline": "realtime", "cpu-used": "-12", "crf": "12", "threads": "1", "g": "45"}, 10
)
LARGE_PREVIEW = PREVIEW._replace(long_side=854)
VISUALLY_LOSSLESS = Quality("libx264", math.inf, {"crf": "10", "preset": "veryfast"})


class Encoder:
    """Adds a video stream to a container. Every picture takes the size of the first."""

    def __init__(self, container: OutputContainer, quality: Quality, fps: float) -> None:
        self._container, self._quality = container, quality
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = cast(av.VideoStream, container.add_stream(quality.codec, rate, dict(quality.options)))
        self._stream.codec_context.time_base = TICK
        self._size: Size | None = None
        self._earliest = 0.0

    def add(self, picture: Picture, seconds: float) -> None:
        """Show the picture from then on. The first is shown from 0, whatever its time."""
        self.encode(self.prepare(picture, seconds))

    def prepare(self, picture: Picture, seconds: float) -> av.VideoFrame:
        """The first half of `add`. Another thread may do the second."""
        if self._size is None:
            self._size = picture.size_within(self._quality.long_side)
            self._stream.codec_context.width, self._stream.codec_context.height = self._size
            self._stream.codec_context.bit_rate = self._quality.bits_a_pixel * math.prod(self._size)
            seconds = 0.0
        seconds = max(seconds, self._earliest)
        self._earliest = seconds + 0.001  # WebM counts milliseconds
        frame = av.VideoFrame.from_ndarray(picture.to_yuv(self._size), "yuv420p")
        frame.pts, frame.time_base = round(seconds / TICK), TICK
        return frame

    def encode(self, frame: av.VideoFrame) -> None:
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())


class PacketCopier:
    """Adds a video stream that is coded like `template` to a container."""

    def __init__(self, container: OutputContainer, template: av.VideoStream) -> None:
        self._container = container
        self._stream = container.add_stream_from_template(template, opaque=True, time_base=TICK)

    def copy(self, packets: Iterable[av.Packet], seconds: np.ndarray) -> None:
        """Take all the packets in decoding order, with the time at which each is shown.

        The earliest is shown at 0, so the file holds no picture that a player would hide.
        """
        ranks = seconds.argsort(kind="stable").argsort()
        # Cameras and some files give no decoding times. The times of showing, in order and made distinct, serve if
        # they are early enough.
        ticks = np.rint((np.sort(seconds) - seconds.min()) / float(TICK)).astype(int) + np.arange(len(seconds))
        shown = ticks[ranks]
        decoded = ticks - (ticks - shown).max()
        duration = int(np.median(np.diff(ticks))) if len(ticks) > 1 else round(1 / (25 * TICK))
        for packet, pts, dts in zip(packets, shown.tolist(), decoded.tolist(), strict=True):
            packet.stream, packet.time_base = self._stream, TICK
            packet.pts, packet.dts, packet.duration = pts, dts, duration
            self._container.mux(packet)


def edges_of(box: tuple[int, int, int, int] | None, size: Size) -> Edges | None:
    """Take a box (x, y, width, height) in the pixels of a picture of `size`."""
    if not box or not all(size):
        return None
    x, y, width, height = box
    return x / size[0], y / size[1], (x + width) / size[0], (y + height) / size[1]


def draw_still(picture: Picture, edges: Edges | None) -> bytes:
    """Give a JPEG of the upright picture, with a box on it."""
    image = Image.fromarray(picture.to_rgb(picture.size_within(_STILL_SIDE)))
    if edges:
        left, top, right, bottom = (round(edge * side) for edge, side in zip(edges, image.size * 2, strict=True))
        corners = left, top, max(left, right - 1), max(top, bottom - 1)
        ImageDraw.Draw(image).rectangle(corners, outline=_BOX_COLOUR, width=max(1, round(max(image.size) / 160)))
    content = io.BytesIO()
    image.save(content, "JPEG", quality=80)
    return content.getvalue()
