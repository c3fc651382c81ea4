"""Stretches of video files as one MP4: copied packet for packet where MP4 can hold them, or else encoded."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from vadkit.data.features.timeline import Timeline
from vadkit.report.media import mean_rate, pictures_of
from vadkit.video.readers.seeking import PacketIndex, open_video

# Those that players expect in an MP4, though it can hold more.
_VIDEO_CODECS, _AUDIO_CODECS = {"h264", "hevc", "mpeg4", "av1", "vp9"}, {"aac", "mp3", "opus"}
_TICK = Fraction(1, 90_000)
_MP4 = {"format": "mp4", "options": {"movflags": "+faststart"}}


class Cut(NamedTuple):
    source: Path
    frames: range
    timeline: Timeline

    @property
    def seconds(self) -> float:
        return float(np.ptp(self.timeline.seconds_at([self.frames.start, self.frames.stop])))


def _streams(container: Any, video: Any) -> list[Any]:
    sounds = [
        each for each in container.streams.audio if each.codec_context and each.codec.canonical_name in _AUDIO_CODECS
    ]
    return [video, *sounds[:1]]


def _coding(cut: Cut) -> tuple[Any, ...]:
    with open_video(cut.source) as opened:
        codecs = [each.codec_context for each in _streams(*opened)]
        sounds = [(each.name, each.extradata, each.sample_rate) for each in codecs[1:]]
        return codecs[0].codec.canonical_name, codecs[0].extradata, codecs[0].width, codecs[0].height, *sounds


def _packets(cut: Cut, index: PacketIndex, container: Any, streams: list[Any], offset: float) -> Iterator[Any]:
    """Time them from `offset`. Those that only lead up to the first frame come before it, and players skip them."""
    packet: Any
    key, places = int(index.key_before(cut.frames.start)), index.places[cut.frames.start : cut.frames.stop]
    stamps, video = index.stamps[index.keys[key] : places.max() + 1], streams[0]
    # Some containers store no decoding times. These rise, and none is after its frame is shown.
    decoded = iter((np.sort(stamps) - (np.sort(stamps) - stamps).max()).tolist())
    origin, left = index.stamps[places[0]].item() * video.time_base, len(stamps)
    for packet in filter(lambda each: each.size, index.packets_from(key, container, *streams)):
        shift = round((offset - origin) / packet.time_base)
        if packet.stream == video:
            if not left:
                return
            packet.dts, left = next(decoded), left - 1
        elif packet.pts is None or not 0 <= packet.pts * packet.time_base - origin < cut.seconds:
            continue
        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
        yield packet
    if left:
        raise EOFError


def copy_cuts(cuts: Sequence[Cut], file: Path) -> bool:
    """Give False, with `file` spoilt, where they cannot be copied."""
    indexes = [PacketIndex.of(cut.source, int(cut.timeline.borders[-1])) for cut in cuts]
    if not all(indexes) or len(codings := set(map(_coding, cuts))) > 1 or codings.pop()[0] not in _VIDEO_CODECS:
        return False
    offset, decoded = 0.0, Fraction(-(10**6))
    copies: list[Any] = []
    with av.open(str(file.absolute()), "w", **_MP4) as output:  # type: ignore[call-overload]
        for cut, index in zip(cuts, indexes, strict=True):
            assert index
            with open_video(cut.source) as (container, video):
                streams = _streams(container, video)
                copies = copies or [output.add_stream_from_template(each, opaque=True) for each in streams]
                try:
                    for packet in _packets(cut, index, container, streams, offset):
                        if packet.stream == video:  # the next file may decode further ahead than the last
                            packet.dts = max(packet.dts, math.floor(decoded / packet.time_base) + 1)
                            decoded = packet.dts * packet.time_base
                        packet.stream = copies[streams.index(packet.stream)]
                        output.mux(packet)
                except EOFError:  # the seek went too far
                    return False
            offset += cut.seconds
    return True


def encode_cuts(cuts: Sequence[Cut], file: Path) -> None:
    """Keep every frame at its full size, as H.264 at a quality at which no loss is seen."""
    offset, stamp = 0.0, -1
    stream: Any = None
    with av.open(str(file.absolute()), "w", **_MP4) as output:  # type: ignore[call-overload]
        for cut in cuts:
            times = cut.timeline.seconds_at(cut.frames)
            with pictures_of(cut.source, cut.frames, cut.timeline) as pictures:
                for seconds, picture in zip(times - times[0] + offset, pictures, strict=True):
                    if stream is None:
                        rate = Fraction(mean_rate(cut.timeline)).limit_denominator(1001)
                        stream = output.add_stream("libx264", rate, {"crf": "10", "preset": "veryfast"})
                        stream.width, stream.height = picture.size_within(math.inf)
                        stream.codec_context.time_base = _TICK
                    frame = av.VideoFrame.from_ndarray(picture.to_yuv((stream.width, stream.height)), "yuv420p")
                    frame.pts = stamp = max(stamp + 1, round(seconds / _TICK))
                    frame.time_base = _TICK
                    output.mux(stream.encode(frame))
            offset += cut.seconds
        output.mux(stream.encode())
