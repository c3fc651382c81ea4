"""What a video's description says of its frames."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.video.readers.base import Frame, Reader


class FrameTimes:
    def __init__(self) -> None:
        self.frames = 0
        self.held: list[list[int]] = []
        self._clip: list[float] = []  # the times of the latest clip's frames
        self._clip_starts: list[float] = []
        self._uneven: list[tuple[int, float]] = []

    def count(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for index, frame in enumerate(frames):
            if frame.seconds is not None:
                if index % CLIP_FRAMES == 0:
                    self._end_clip(frame.seconds)
                    self._clip_starts.append(frame.seconds)
                self._clip.append(frame.seconds)
            if frame.held and self.held and self.held[-1][1] == index:
                self.held[-1][1] += 1
            elif frame.held:
                self.held.append([index, index + 1])
            self.frames = index + 1
            yield frame

    def describe(self, reader: Reader) -> dict[str, Any]:
        """Once all are counted, give the fields that time them."""
        if not (reader.fps and self._clip):
            return {"seconds": None, "clip_start_seconds": None}
        start, end = reader.start_seconds, self._clip[-1] + (reader.last_frame_seconds or 1 / reader.fps)
        self._end_clip(end)
        uneven = [(frame, round(start + seconds, 6)) for frame, seconds in self._uneven]
        return {
            "seconds": round(start + end, 6),
            "clip_start_seconds": [round(start + seconds, 6) for seconds in self._clip_starts],
            **({"uneven_frame_seconds": uneven} if uneven else {}),
        }

    def _end_clip(self, end: float) -> None:
        """Keep the time of each frame where spreading them evenly over their clip would take one for another."""
        times, self._clip = np.array([*self._clip, end]), []
        if len(times) < 3:
            return
        even_times, interval = np.linspace(times[0], end, len(times), retstep=True)
        if np.abs(times - even_times).max() > interval / 2:
            self._uneven += enumerate(times[1:-1].tolist(), self.frames - len(times) + 2)
