"""Reading videos into the queue: each on one decoder, or on many where the network would wait for that one."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any
from weakref import WeakSet

from vadkit.errors import VadkitError
from vadkit.extract.clip_queue import ClipQueue
from vadkit.extract.split_video import SplitVideo
from vadkit.extract.summary import Stopwatch
from vadkit.extract.video_task import VideoTask
from vadkit.video.cutting import Cut, Piece
from vadkit.video.messages import Request
from vadkit.video.process import Decoder

log = logging.getLogger(__name__)

MAX_DECODERS = 32
_MAX_THREADS_A_DECODER = 8
# The network is waiting if the queue has had room for so long, and for so many clips.
_WAITING_SECONDS, _WAITING_CLIPS = 0.5, 8
# A video that one decoder will finish sooner is not worth a survey and new processes.
_LEAST_SECONDS_LEFT = 4.0

QueuedPiece = tuple[VideoTask | SplitVideo, Piece]


def decoders_and_threads(cores: int, videos: int) -> tuple[int, int]:
    """Say how many videos are read at once, and on how many threads each."""
    decoders = min(cores, videos, MAX_DECODERS)
    return decoders, min(_MAX_THREADS_A_DECODER, cores // decoders)


def cores_to_feed(decoding_seconds: float, network_seconds: float) -> int:
    """Count the cores that keep a GPU busy, from what a clip costs one core and the GPU. One core drives the GPU."""
    return math.ceil(decoding_seconds / network_seconds) + 1


def can_split(cut: Cut) -> bool:
    """Each step depends on all before it, so a backbone that measures steps takes its frames from one decoder."""
    return cut.step_cutter is None


class _Pace:
    """How quickly one decoder has gone since the queue was last full."""

    def __init__(self) -> None:
        self._started, self._first_frame, self._clips = 0.0, 0, -1

    def seconds_left(self, piece: Piece, frames: int, *, was_full: bool) -> float:
        """Take the piece that was just queued. Give 0 unless the network is waiting for this decoder."""
        if was_full or self._clips < 0:
            self._started, self._first_frame, self._clips = time.monotonic(), piece.end_frame, 0
            return 0.0
        self._clips += 1
        seconds = time.monotonic() - self._started
        if seconds < _WAITING_SECONDS or self._clips < _WAITING_CLIPS:
            return 0.0
        return seconds * (frames - piece.end_frame) / (piece.end_frame - self._first_frame)


class Feeder:
    def __init__(self, queue: ClipQueue[QueuedPiece], cores: int, videos_in_hand: Callable[[], int]) -> None:
        self._queue, self._most_decoders, self._videos_in_hand = queue, min(cores, MAX_DECODERS), videos_in_hand
        self._decoders: WeakSet[Decoder] = WeakSet()
        self.stopwatch = Stopwatch()

    def new_decoder(self) -> Decoder:
        decoder = Decoder()
        self._decoders.add(decoder)
        return decoder

    def cancel(self) -> None:
        """From any thread: stop every decoder."""
        for decoder in self._decoders.copy():
            decoder.cancel()

    def feed(self, task: VideoTask, decoder: Decoder, request: Request, frames: int) -> dict[str, Any] | None:
        """Queue the pieces of a video of about so many frames, and give its description, unless its task ends first."""
        assert request.cut
        may_split = can_split(request.cut) and request.decoder != "decord" and request.path.is_file()
        found = self._read_alone(task, decoder, request, frames if may_split else 0)
        if not isinstance(found, SplitVideo):
            return found
        decoders = [decoder, *(self.new_decoder() for _ in range(self._most_decoders - 1))]
        description = found.run(decoders, self._decoders_a_video, partial(self._put, found))
        self.stopwatch.add("decode", found.cpu_seconds)
        if description or not task.is_open:
            return description
        return self.feed(task, decoder, request._replace(first_frame=found.proved_frames), frames=0)

    def _decoders_a_video(self) -> int:
        return max(1, self._most_decoders // self._videos_in_hand())

    def _put(self, receiver: VideoTask | SplitVideo, piece: Piece) -> bool:
        return self._queue.put((receiver, piece), piece.nbytes)

    def _read_alone(
        self, task: VideoTask, decoder: Decoder, request: Request, frames: int
    ) -> dict[str, Any] | SplitVideo | None:
        """Give the description at the video's end, or earlier the rest of it, split. With no `frames`, never split."""
        pace = _Pace()
        with closing(decoder.read(request)) as messages:
            for message in messages:
                if not task.is_open:
                    break
                if not isinstance(message, Piece):
                    self.stopwatch.add("decode", message.cpu_seconds)
                    return message.description
                seconds_left = pace.seconds_left(message, frames, was_full=self._put(task, message))
                # The decoders go through the first part again, to prove it.
                is_early = frames < self._decoders_a_video() * (frames - message.end_frame)
                if is_early and seconds_left >= _LEAST_SECONDS_LEFT:
                    if split := self._split(task, request._replace(first_frame=message.end_frame)):
                        return split
                    frames = 0
        return None

    def _split(self, task: VideoTask, request: Request) -> SplitVideo | None:
        try:
            with self.new_decoder() as surveyor:
                split = SplitVideo(task, request, surveyor.survey(request), self._most_decoders)
        except VadkitError as error:
            log.debug("%s: one decoder reads it, because %s.", request.path, error)
            return None
        return split if len(split.segments) > 1 else None
