"""One video on many decoders. `video.segments` says how a segment is proved equal to what a single decoder gives."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError
from vadkit.extract.video_task import VideoTask
from vadkit.video.cutting import Piece
from vadkit.video.messages import Request
from vadkit.video.process import Decoder
from vadkit.video.sampling import MOST_CLIPS_A_REFERENCE
from vadkit.video.segments import SegmentReport, Survey

log = logging.getLogger(__name__)

# Damage can change how a single decoder counts the frames that were still inside it, which are at most 32.
_FRAMES_IN_DOUBT = 3 * CLIP_FRAMES
_SEGMENTS_AHEAD_A_DECODER = 4  # of the first that is not proved, which bounds the rows that wait
_POLL_SECONDS = 0.2


class SplitVideo:
    """Decodes segments in any order, and holds their rows back from the video's task until they are proved.

    Segments before the request's first frame are decoded too, without their pixels, since damage there would change
    the numbers of all later frames.
    """

    def __init__(self, task: VideoTask, request: Request, survey: Survey, decoders: int) -> None:
        assert request.cut
        self._task, self._request, self._survey = task, request, survey
        self._skips_still = request.cut.sampling.skips_still
        clips_a_border = MOST_CLIPS_A_REFERENCE if self._skips_still else 1
        self.segments = survey.segments(decoders, clips_a_border * CLIP_FRAMES)
        self.proved_frames = request.first_frame  # the rows before this frame go to the task
        self.cpu_seconds = 0.0
        self._most_ahead = _SEGMENTS_AHEAD_A_DECODER * decoders
        self._started = self._proved = 0  # segments
        self._reports: dict[int, SegmentReport] = {}
        self._held: dict[int, tuple[Piece, np.ndarray, dict[str, Any]]] = {}
        self._provable = len(self.segments)  # those before the first that failed, which are still finished
        self._changed = threading.Condition()

    def run(
        self, decoders: list[Decoder], allowed: Callable[[], int], put: Callable[[Piece], object]
    ) -> dict[str, Any] | None:
        """Give the video's description, or None if a single decoder must go on from `proved_frames`.

        Args:
            decoders: As many as may ever be used.
            allowed: How many of them may work now. It grows as other videos end.
            put: Sends a piece to the network, whose rows come back through `add`.
        """
        with ThreadPoolExecutor(len(decoders)) as pool:
            jobs = [pool.submit(self._work, decoder, place, allowed, put) for place, decoder in enumerate(decoders)]
        for job in jobs:
            job.result()
        if self._proved < len(self.segments):
            return None
        if not self._skips_still:
            return self._survey.description
        return self._survey.description | {"clips_reused": sum(each.still_clips for each in self._reports.values())}

    def add(self, piece: Piece, features: np.ndarray, record: dict[str, Any]) -> None:
        with self._changed:
            if piece.end_frame > self.proved_frames:
                self._held[piece.start_frame] = piece, features.copy(), record
                return
        self._task.add(piece, features, record)

    def _is_wanted(self, index: int) -> bool:
        return index < self._provable and self._task.is_open

    def _fail(self, index: int, cause: object) -> None:
        log.debug("%s: one decoder reads the rest, because %s.", self._request.path, cause)
        with self._changed:
            self._provable = min(self._provable, index)

    def _work(self, decoder: Decoder, place: int, allowed: Callable[[], int], put: Callable[[Piece], object]) -> None:
        with decoder:
            while (index := self._next_segment(lambda: place < allowed())) is not None:
                try:
                    self._read(index, decoder, put)
                except VadkitError as error:
                    self._fail(index, error)
                except Exception as error:
                    self._fail(0, error)
                    raise

    def _next_segment(self, is_allowed: Callable[[], bool]) -> int | None:
        with self._changed:
            while self._is_wanted(self._started):
                if is_allowed() and self._started < self._proved + self._most_ahead:
                    self._started += 1
                    return self._started - 1
                self._changed.wait(_POLL_SECONDS)
        return None

    def _read(self, index: int, decoder: Decoder, put: Callable[[Piece], object]) -> None:
        with closing(decoder.read(self._request._replace(segment=self.segments[index]))) as messages:
            for message in messages:
                if not self._is_wanted(index):
                    return
                if isinstance(message, Piece):
                    put(message)
                else:
                    self._finish(index, SegmentReport(**message.description), message.cpu_seconds)

    def _finish(self, index: int, report: SegmentReport, cpu_seconds: float) -> None:
        with self._changed:
            self.cpu_seconds += cpu_seconds
            self._reports[index] = report
            self._changed.notify_all()
            while self._proved in self._reports and self._proved < self._provable:
                segment = self.segments[self._proved]
                if self._proved and self._reports[self._proved].first_seam != self._reports[self._proved - 1].last_seam:
                    return self._fail(
                        self._proved, f"frame {segment.start_frame} depends on frames before its key frame"
                    )
                self._proved += 1
                self._release(segment.end_frame if segment.is_last else segment.end_frame - _FRAMES_IN_DOUBT)

    def _release(self, frames: int) -> None:
        self.proved_frames = max(self.proved_frames, frames)
        for start_frame in sorted(self._held):
            if start_frame < self.proved_frames:
                self._task.add(*self._held.pop(start_frame))
