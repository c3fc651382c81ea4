"""Surveying a video by its packets, and reading one of its segments. `video.segments` says how the two fit together."""

import zlib
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import dropwhile
from typing import Any

import av
import numpy as np

from vadkit.errors import VadkitError
from vadkit.video.readers.base import Frame, check_frame_size
from vadkit.video.readers.packets import decode_frames, ffmpeg_complaints, read_packets
from vadkit.video.readers.pyav import PyAvReader
from vadkit.video.readers.streams import to_seconds, use_threads
from vadkit.video.segments import SEAM_FRAMES, Segment, Survey
from vadkit.video.timing.holes import Packets
from vadkit.video.timing.losses import Decoded, Losses


class Surveyor:
    """Stands in for decoding: it repeats the first picture for each packet, so that the real clock times them."""

    def __init__(self, on_progress: Callable[[], None]) -> None:
        self._on_progress = on_progress
        self._stamps, self._key_ticks = array("d"), array("q")
        self._seconds = array("d")

    def decode(
        self, packets: Packets, stream: Any, losses: Losses, complained: Callable[[], bool]
    ) -> Iterator[Decoded]:
        listed = self._listing(packets, stream)
        first = next(decode_frames(listed, stream, losses, complained), None)
        for _ in listed:
            self._on_progress()
        if first is None or first.stamp is None or losses.is_damaged or losses.ends_in_damage:
            raise VadkitError("it is damaged, or has no timestamps")
        stamps = np.sort(self._stamps)
        self._shown = stamps[stamps >= first.stamp]  # a recording that was cut between key frames starts later
        key_stamps = np.array([to_seconds(ticks, stream) for ticks in self._key_ticks])
        if first.stamp not in stamps or (np.diff(stamps) == 0).any() or (np.diff(key_stamps) <= 0).any():
            raise VadkitError("its timestamps do not tell the order of its frames")
        self._key_frames = np.searchsorted(self._shown, key_stamps)
        for stamp in self._shown:
            yield first._replace(stamp=float(stamp))

    def timed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        for frame in frames:
            self._seconds.append(frame.seconds or 0.0)
            yield frame

    def survey(self, description: dict[str, Any]) -> Survey:
        """Call it once all frames have passed `timed`."""
        if len(self._seconds) != len(self._shown):
            raise VadkitError("its packets are not one to a frame")
        return Survey(description, self._shown, np.array(self._seconds), self._key_frames, np.array(self._key_ticks))

    def _listing(self, packets: Packets, stream: Any) -> Packets:
        # AVI stores no presentation times, and those that FFmpeg guesses are out of order with B-frames.
        is_guessed = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
        for packet in packets:
            if packet is not None:
                if packet.pts is None or is_guessed or (packet.is_corrupt and self._key_ticks):
                    raise VadkitError("it is damaged, or has no timestamps")
                if not packet.is_discard:
                    self._stamps.append(to_seconds(packet.pts, stream) or 0.0)
                    if packet.is_keyframe:
                        self._key_ticks.append(packet.pts)
            yield packet


class SegmentReader:
    """Raises VadkitError at the first frame that is not as the survey foretold."""

    def __init__(self, reader: PyAvReader, segment: Segment) -> None:
        self._reader, self._segment = reader, segment
        self.first_seam: list[int] = []
        self.last_seam: list[int] = []

    def frames(self, on_progress: Callable[[], None]) -> Iterator[Frame]:
        segment, converter = self._segment, None
        with ffmpeg_complaints() as complained, self._reader.opened() as (container, stream):
            use_threads(stream.codec_context, 1)
            losses = Losses(listed_packets=0)
            decoded = self._from_key_frame(container, stream, losses, complained)
            for number, stamp, seconds in zip(
                range(segment.key_frame, segment.end_frame), segment.stamps, segment.seconds, strict=True
            ):
                on_progress()
                found = next(decoded, None)
                if number < segment.start_frame - SEAM_FRAMES:
                    losses.is_damaged = False  # the segment before this one answers for the lead-in
                if found is None or found.stamp != stamp or losses.is_damaged:
                    raise VadkitError(f"frame {number} is damaged or out of turn")
                check_frame_size(found.frame.width, found.frame.height)
                converter = converter or self._reader.converter(found.frame)
                frame = Frame(float(seconds), partial(converter.to_rgb, found.frame))
                self._note_seams(number, frame)
                if number >= segment.start_frame:
                    yield frame
            if segment.is_last and (next(decoded, None) or losses.is_damaged):
                raise VadkitError("its end is damaged")

    def _from_key_frame(
        self, container: Any, stream: Any, losses: Losses, complained: Callable[[], bool]
    ) -> Iterator[Decoded]:
        segment, key_stamp = self._segment, self._segment.stamps[0]
        if segment.seek_ticks is not None:
            container.seek(segment.seek_ticks, stream=stream)
        packets = read_packets(container, stream, losses, complained, max_errors=1)
        if not segment.start_frame:
            return self._reader.decode(packets, stream, losses, complained)

        def is_before_key(packet: av.Packet | None) -> bool:
            return packet is not None and not (
                packet.is_keyframe and (to_seconds(packet.pts, stream) or 0) >= key_stamp
            )

        decoded = self._reader.decode(dropwhile(is_before_key, packets), stream, losses, complained)
        # In an open GOP, some frames that follow the key frame in the file are shown before it.
        return dropwhile(lambda frame: frame.stamp is not None and frame.stamp < key_stamp, decoded)

    def _note_seams(self, number: int, frame: Frame) -> None:
        for seam, border in (self.first_seam, self._segment.start_frame), (self.last_seam, self._segment.end_frame):
            if border - SEAM_FRAMES <= number < border:
                seam.append(zlib.crc32(frame.to_rgb().tobytes()))
