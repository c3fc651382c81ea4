"""What a container says of its streams."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import av
from av.stream import Disposition

from vadkit.errors import VadkitError

_MAX_RATE = 1000  # at or past this, a header is giving its clock's resolution
_LEAST_THREADED_PIXELS = 200_000  # at 320 × 240, two threads take twice as long as one
_PICTURE_CODECS = {"mjpeg", "png", "bmp", "gif", "tiff", "webp"}
# A clock that was never set counts from 1904, 1970, 2000 or, in Matroska, 2001.
_EARLIEST_CREATION = datetime(2002, 1, 1, tzinfo=UTC)


def to_seconds(ticks: int | None, stream: Any) -> float | None:
    tick = stream.time_base
    return None if ticks is None or not tick else ticks * tick.numerator / tick.denominator


def use_threads(codec: Any, most: int) -> None:
    """Let a decoder have up to `most` threads, or any number for 0, if its frames are worth handing over."""
    codec.thread_type = "AUTO"
    codec.thread_count = most if codec.width * codec.height >= _LEAST_THREADED_PIXELS else 1


def main_stream(container: Any) -> Any:
    """Choose the footage over cover art and thumbnails, and then the stream that a player would show."""
    streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    if not streams:
        raise VadkitError("has no video stream. Remove it from the input.")
    lengths = [_stated_frames(stream) for stream in streams]
    longest = max(length or 0 for length in lengths)

    def rank(place: int) -> tuple[bool, ...]:
        stream, length = streams[place], lengths[place]
        return (
            not (length == 1 or (length is not None and length < longest / 10)),
            not stream.disposition & (Disposition.timed_thumbnails | Disposition.still_image),
            stream.codec_context is not None,
            length is not None or stream.codec_context is None or stream.codec_context.name not in _PICTURE_CODECS,
            bool(stream.disposition & Disposition.default),
            bool(stream.average_rate),  # which one frame is too few to have
        )

    chosen = streams[max(range(len(streams)), key=rank)]
    if chosen.codec_context is None:
        raise VadkitError("uses a codec that FFmpeg cannot decode. Export it again as H.264.")
    return chosen


def _stated_frames(stream: Any) -> int | None:
    seconds = to_seconds(stream.duration, stream)
    with suppress(KeyError, ValueError):  # Matroska keeps a stream's length in a tag
        hours, minutes, rest = map(float, stream.metadata["DURATION"].split(":"))
        seconds = 3600 * hours + 60 * minutes + rest
    return stream.frames or round((seconds or 0) * (stated_rate(stream) or 0)) or None


def stated_rate(stream: Any) -> float | None:
    rates = (stream.average_rate, stream.guessed_rate)
    return next((float(rate) for rate in rates if rate and 0 < rate < _MAX_RATE), None)


def is_pictures(container: Any) -> bool:
    """Tell whether the file is only pictures one after another, to which FFmpeg gives a rate of its own."""
    return container.format.name.endswith(("_pipe", "image2", "image2pipe", "mjpeg", "mpjpeg"))


def has_timestamps(container: Any) -> bool:
    return not (is_pictures(container) or container.format.flags & av.format.Flags.no_timestamps.value)


def sound_start(container: Any) -> float | None:
    starts = (to_seconds(stream.start_time, stream) for stream in container.streams.audio)
    return min((start for start in starts if start is not None), default=None)


def creation_time(tags: dict[str, str]) -> datetime | None:
    """Give the recorded time if it names its zone and is believable. Apple's tag has the place's own zone."""
    tags = {key.lower(): value for key, value in tags.items()}
    for key in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(ValueError, OverflowError):
            created = datetime.fromisoformat(tags.get(key, ""))
            if created.tzinfo and _EARLIEST_CREATION <= created <= datetime.now(UTC) + timedelta(days=1):
                return created
    return None
