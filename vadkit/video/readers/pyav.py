"""Video files through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from vadkit.errors import VadkitError, some
from vadkit.video.readers import streams
from vadkit.video.readers.base import (
    ASSUMED_RATE,
    MAX_FRAME_PIXELS,
    Frame,
    Header,
    Reader,
    check_frame_size,
    last_frame_seconds,
)
from vadkit.video.readers.packets import decode_frames, ffmpeg_complaints, read_packets
from vadkit.video.readers.pixels import KNOWN_MATRICES, Converter
from vadkit.video.timing.clock import Clock
from vadkit.video.timing.losses import MAX_HELD_SECONDS, Losses

_REMEDY = "Check that it plays, and replace or remove it."
_FALLBACK_RATE = 25.0
_LEAST_LATE_START = 0.1  # seconds
# A doubtful timestamp waits for this many frames. They take memory, and on a live source they are a delay.
_LEAST_LOOKAHEAD, _MOST_LOOKAHEAD, _LOOKAHEAD_PIXELS = 4, 32, 1 << 27
# Tags need not be UTF-8. PyAV 18 refuses such a file unless it is told otherwise; later ones escape the bytes.
_LENIENT_TAGS = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_input(source: object, **arguments: Any) -> InputContainer:
    """Open a path, an address or a file object for reading, with the arguments of `av.open`."""
    return av.open(source, "r", **_LENIENT_TAGS, **arguments)  # type: ignore[call-overload]


class PyAvReader(Reader):
    name = "pyav"
    max_read_errors = 100  # in a row
    converter = Converter
    decode = staticmethod(decode_frames)

    def _open_container(self, options: dict[str, str]) -> Any:
        return open_input(str(self.path), options=options)

    @contextmanager
    def opened(self) -> Iterator[tuple[Any, Any]]:
        options = {
            # A playlist named .mp4 must not make us fetch anything.
            "protocol_whitelist": "file",
            "max_pixels": str(4 * MAX_FRAME_PIXELS),
        }
        try:
            container = self._open_container(options)
        except av.FFmpegError as error:
            raise VadkitError(f"cannot be opened as a video ({error.strerror}). {_REMEDY}") from error
        with container:
            stream = streams.main_stream(container)
            check_frame_size(stream.codec_context.width, stream.codec_context.height)
            self.created = streams.creation_time(container.metadata) or streams.creation_time(stream.metadata)
            yield container, stream

    def read_header(self) -> Header:
        with ffmpeg_complaints(), self.opened() as (container, stream):
            by_duration = (container.duration or 0) / av.time_base * (streams.stated_rate(stream) or 0)
            # Raw streams state neither: about 0.1 bit a pixel is usual.
            by_size = container.size * 80 / max(1, stream.codec_context.width * stream.codec_context.height)
            sound_start, start = streams.sound_start(container), streams.to_seconds(stream.start_time, stream) or 0
            starts_late = sound_start is not None and start - sound_start > _LEAST_LATE_START
            return Header(
                frames=max(1, round(stream.frames or by_duration or by_size)),
                is_plain=len(container.streams.video) == 1 and streams.has_timestamps(container) and not starts_late,
                has_rare_colours=stream.codec_context.colorspace not in KNOWN_MATRICES,
            )

    def frames(self) -> Iterator[Frame]:
        with ffmpeg_complaints() as complained, self.opened() as (container, stream):
            streams.use_threads(stream.codec_context, self.threads)
            self.has_timestamps = streams.has_timestamps(container)
            rate = self._choose_rate(container, stream)
            losses = Losses(stream.frames if "mp4" in container.format.name else 0)
            packets = read_packets(container, stream, losses, complained, self.max_read_errors)
            if isinstance(container, InputContainer) and (container.size or 0) > 0:
                clock = Clock(rate, losses, _lookahead(stream), packets.stamps)
            else:  # live, or handed on packet by packet
                clock = Clock(rate, losses, _LEAST_LOOKAHEAD, tuple)
            count, converter = 0, None
            for seconds, frame, held in clock.show(self.decode(packets, stream, losses, complained)):
                check_frame_size(frame.width, frame.height)
                if converter is None:
                    converter, aspect = self.converter(frame), stream.sample_aspect_ratio or 1
                    self.pixel_aspect = float(1 / aspect if converter.swaps_sides else aspect)
                count += 1
                yield Frame(seconds, partial(converter.to_rgb, frame), held)
            if not count:
                raise VadkitError(f"has no frame that can be decoded. {_REMEDY}")
            measured = (count - 1) / clock.seconds if clock.seconds else rate
            self.fps = rate if abs(measured / rate - 1) < 0.01 else measured
            self.last_frame_seconds = last_frame_seconds(mean=1 / self.fps, usual=clock.step)
            self._note_late_start(stream.container, clock)
            self._warn_of_faults(stream, clock, count, rate)

    def _choose_rate(self, container: Any, stream: Any) -> float:
        if self.fps and not self.has_timestamps:
            return self.fps
        if streams.is_pictures(container):
            self.warnings.append(ASSUMED_RATE)
        return streams.stated_rate(stream) or self.fps or _FALLBACK_RATE

    def _note_late_start(self, container: Any, clock: Clock) -> None:
        """A player counts from the start of the sound. Encoders' own delays of a few frames are passed over."""
        if clock.first_stamp is None or (sound := streams.sound_start(container)) is None:
            return
        delay = clock.first_stamp - sound
        if max(_LEAST_LATE_START, 3.5 * clock.step) < delay < MAX_HELD_SECONDS:
            self.start_seconds = delay
            self.warnings.append(f"its picture starts {delay:.1f} s after its sound, and times count from the sound")

    def _warn_of_faults(self, stream: Any, clock: Clock, count: int, rate: float) -> None:
        start = self.start_seconds
        if clock.first_damage is not None:
            self.warnings.append(f"damaged or truncated: decoding errors from {start + clock.first_damage:.1f} s on")
        if clock.long_gaps:
            gaps = some(f"from {start + first:.1f} s to {start + last:.1f} s" for first, last in clock.long_gaps)
            self.warnings.append(f"has no frame {gaps}: if the camera's clock jumped, later times are off by as much")
        if clock.strays:
            places = some(f"{start + seconds:.2f} s" for seconds in clock.strays)
            self.warnings.append(f"its timestamps are far out at {places}, so those frames go by their neighbours")
            return  # its header's length may come from them
        stated = (
            stream.frames / rate
            if stream.container.format.name == "avi"
            else streams.to_seconds(stream.duration, stream)
        )
        decoded = clock.seconds + clock.step
        if stated and stated - decoded > 3 * clock.step and not 0 < stream.frames <= count:
            self.warnings.append(f"its header promises {stated:.1f} s, but {decoded:.1f} s decode: it may be truncated")


def _lookahead(stream: Any) -> int:
    pixels = max(1, stream.codec_context.width * stream.codec_context.height)
    return min(max(_LOOKAHEAD_PIXELS // pixels, _LEAST_LOOKAHEAD), _MOST_LOOKAHEAD)
