"""Producers and consumers: decoders fill one queue of pieces, and each engine empties it."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import chain, cycle
from pathlib import Path

import numpy as np

from vadkit.data.features.meta import READER_VERSION
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.store_writer import VideoWriter
from vadkit.extract.clip_queue import ClipQueue
from vadkit.extract.engines.base import Engine
from vadkit.extract.feeding import Feeder, QueuedPiece, decoders_and_threads
from vadkit.extract.planning import is_finished
from vadkit.extract.progress import Progress
from vadkit.extract.settings import Settings
from vadkit.extract.steps_task import StepListener, StepsTask
from vadkit.extract.stepwise import cut_for
from vadkit.extract.summary import Stopwatch
from vadkit.extract.video_task import VideoTask
from vadkit.video.messages import Request
from vadkit.video.process import Decoder
from vadkit.video.sources import Source, describe_source

log = logging.getLogger(__name__)

_MAX_QUEUED_CLIPS = 256
_LOCK_RETRY_SECONDS = 0.2


class Pipeline:
    """One pass over some videos."""

    def __init__(
        self, store: Path, recipe: Recipe, settings: Settings, engines: Sequence[Engine], progress: Progress
    ) -> None:
        self._store, self._recipe, self._settings = store, recipe, settings
        self._engines, self._progress = engines, progress
        batch_clips = sum(engine.batch_clips for engine in engines)
        self._queue: ClipQueue[QueuedPiece] = ClipQueue(
            max_bytes=sum(engine.queue_bytes for engine in engines),
            # Few pieces of steps hold a picture, and their work comes in bursts.
            max_items=_MAX_QUEUED_CLIPS if recipe.has_steps else min(_MAX_QUEUED_CLIPS, 4 * batch_clips),
        )
        self._cores = max(engine.decoding_cores for engine in engines)
        self._feeder = Feeder(self._queue, self._cores, lambda: self._producers_left)
        self._lengths: Mapping[Source, int] = {}
        self._listeners: Mapping[Source, StepListener] = {}
        self._waiting: deque[Source] = deque()
        self._tasks: list[VideoTask] = []
        self._producers_left = 0
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._stopwatch = Stopwatch()

    def run(self, lengths: Mapping[Source, int], listeners: Mapping[Source, StepListener] = {}) -> None:
        """Extract these videos, which have about so many frames each."""
        self._lengths, self._listeners = lengths, listeners
        self._waiting.extend(lengths)
        producers, threads = decoders_and_threads(self._cores, len(lengths))
        self._producers_left = producers
        gpus = cycle(self._decoding_gpus())
        with ThreadPoolExecutor(producers + len(self._engines)) as pool:
            try:
                jobs = [pool.submit(self._produce, threads, next(gpus)) for _ in range(producers)]
                jobs += [pool.submit(self._consume, engine) for engine in self._engines]
                for job in wait(jobs, return_when=FIRST_EXCEPTION).done:
                    job.result()
            finally:
                self._stop()
        for stopwatch in (self._stopwatch, self._feeder.stopwatch, *(engine.stopwatch for engine in self._engines)):
            self._progress.summary.add_times(stopwatch.take())

    def _decoding_gpus(self) -> list[int]:
        """List the GPUs that run the network, among which `--decoder cuda` shares the videos."""
        devices = (str(engine.record["device"]) for engine in self._engines)
        return [int(device.partition(":")[2] or 0) for device in devices]

    def _stop(self) -> None:
        with self._lock:
            self._stopping.set()
        # First, so that a decoder killed below is not taken for its video's failure.
        for task in self._tasks:
            task.suspend()
        self._queue.close(drop_items=True)
        self._feeder.cancel()

    def _produce(self, threads: int, gpu: int) -> None:
        with self._feeder.new_decoder() as decoder:
            while task := self._claim_next():
                with task.failing_alone():
                    self._feed(task, decoder, threads, gpu)
        with self._lock:
            self._producers_left -= 1
            if not self._producers_left:
                self._queue.close()

    def _claim_next(self) -> VideoTask | None:
        """Lock a waiting video. One that another command holds goes to the back, in case that command dies."""
        row_shape = self._recipe.crops, self._recipe.dim
        while True:
            with self._lock:
                for _ in range(0 if self._stopping.is_set() else len(self._waiting)):
                    source = self._waiting.popleft()
                    try:
                        writer = VideoWriter(self._store, source.id, row_shape, self._settings.dtype)
                    except BlockingIOError:
                        self._waiting.append(source)
                        continue
                    self._tasks = [task for task in self._tasks if task.is_open]
                    self._tasks.append(self._new_task(source, writer))
                    return self._tasks[-1]
            if not self._waiting or self._stopping.wait(_LOCK_RETRY_SECONDS):
                return None

    def _new_task(self, source: Source, writer: VideoWriter) -> VideoTask:
        if self._recipe.has_steps:
            return StepsTask(source, writer, self._progress, self._recipe, self._listeners.get(source))
        return VideoTask(source, writer, self._progress)

    def _feed(self, task: VideoTask, decoder: Decoder, threads: int, gpu: int) -> None:
        source, settings = task.source, self._settings
        if is_finished(self._store, source, settings.fps):
            return task.skip()
        origin = describe_source(source.path)
        first_frame = task.resume(f"{origin['fingerprint']} {settings.decoder} {READER_VERSION}")
        cut = cut_for([self._recipe])
        request = Request(source.path, settings.decoder, settings.fps, threads, cut, first_frame, gpu=gpu)
        if description := self._feeder.feed(task, decoder, request, self._lengths[source]):
            if settings.decoder == "cuda" and description["decoder"] == "pyav":
                log.warning("%s: the processor decoded it, as the GPU does not take such a stream.", source.path)
            task.describe({"source": origin, **description})

    def _consume(self, engine: Engine) -> None:
        finish_previous: Callable[[], None] | None = None
        engine.stopping = self._stopping
        with engine.running():
            while (finish_previous or not self._queue.is_drained) and not self._stopping.is_set():
                batch = self._queue.take(engine.batch_clips, wait=finish_previous is None)
                finish = self._start(engine, batch) if batch else None
                if finish_previous:
                    finish_previous()
                finish_previous = finish

    def _start(self, engine: Engine, batch: list[QueuedPiece]) -> Callable[[], None]:
        """Submit a batch, and return the call that waits for its rows and stores them."""
        inputs = [[piece.pixels] if piece.pixels else piece.pictures for _, piece in batch]
        clips = list(chain.from_iterable(inputs))
        borders = np.cumsum([len(own) for own in inputs])[:-1]
        collect = engine.submit(clips) if clips else lambda: (np.empty(0), {})
        places = [(task, piece._replace(pixels=[])) for task, piece in batch]

        def finish() -> None:
            rows, record = collect()
            with self._stopwatch.timing("write"):
                for (task, piece), own in zip(places, np.split(rows, borders), strict=True):
                    task.add(piece, own, record)

        return finish
