"""Segments of one video, which several decoders read side by side with the result of a single one.

A survey of the packets foretells each frame's timestamp, and so its number and its time. A segment is then decoded from
a key frame a little before its start. It counts as proved only if every frame comes as foretold, FFmpeg finds no fault,
and the frames just before its start are, pixel for pixel, those with which the segment before it ended.
"""

from typing import Any, NamedTuple

import numpy as np

SEAM_FRAMES = 4  # that the two sides of a border both decode, and compare
# A decoder that starts in an open GOP complains of the pictures before it. It must be quiet again at the seam.
_LEAD_IN_FRAMES = 2 * SEAM_FRAMES
# Opening the file and the lead-in cost about 20 frames, and the last segments of a video run alone.
_PIXELS_A_SEGMENT, _LEAST_FRAMES, _MOST_FRAMES = 1 << 31, 128, 2048


class Segment(NamedTuple):
    start_frame: int
    end_frame: int
    stamps: np.ndarray  # in seconds, as the file has them, of the frames from its key frame to its end
    seconds: np.ndarray  # the times of the same frames, since the video's first
    seek_ticks: int | None  # where to seek, which is to the key frame before its own; None to read from the start
    is_last: bool

    @property
    def key_frame(self) -> int:
        return self.end_frame - len(self.stamps)


class SegmentReport(NamedTuple):
    first_seam: list[int]  # the checksums of the frames before its start
    last_seam: list[int]  # and of its last frames
    still_clips: int


class Survey(NamedTuple):
    """What a single decoder will find, provided that every packet decodes."""

    description: dict[str, Any]
    stamps: np.ndarray  # of each frame, as in `Segment`
    seconds: np.ndarray
    key_frames: np.ndarray  # their numbers
    key_ticks: np.ndarray  # and their stamps in the stream's time base

    def segments(self, decoders: int, multiple: int) -> list[Segment]:
        """Divide the video at multiples of so many frames, into segments that grow shorter towards its end."""
        frames = len(self.stamps)
        usual = min(_PIXELS_A_SEGMENT // (self.description["width"] * self.description["height"]), _MOST_FRAMES)
        earliest_starts = (self.key_frames + _LEAD_IN_FRAMES + multiple - 1) // multiple * multiple
        key_for_start = {start: key for key, start in enumerate(earliest_starts.tolist()) if key}  # the latest one
        segments, start, key = [], 0, 0
        for next_start, next_key in key_for_start.items():
            wanted = max(_LEAST_FRAMES, min(usual, (frames - start) // (2 * decoders)))
            if start + wanted <= next_start < frames:
                segments.append(self._segment(key, start, next_start))
                start, key = next_start, next_key
        return [*segments, self._segment(key, start, frames)]

    def _segment(self, key: int, start: int, end: int) -> Segment:
        decoded = slice(self.key_frames[key] if start else 0, end)
        seek_ticks = int(self.key_ticks[key - 1]) if key > 1 else None
        return Segment(start, end, self.stamps[decoded], self.seconds[decoded], seek_ticks, end == len(self.stamps))
