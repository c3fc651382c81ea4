"""What the pipeline asks of an engine."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import numpy as np

from vadkit.errors import VadkitError
from vadkit.extract.summary import Stopwatch

# A clip's frames as runs (n, height, width, 3) of uint8: one run, unless the video changes size within it.
Pixels = list[np.ndarray]
# Float32 (clips, crops, dim), and the engine's record as it stood when they were computed.
Rows = tuple[np.ndarray, dict[str, Any]]


class EngineUnavailable(VadkitError):
    """The tuned engine cannot run this network on this machine."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Use --engine torch.")
        self.cause = cause


class DeviceUnavailable(VadkitError):
    """A GPU is full, or fails as the network is put on it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause}. Stop what else runs on it, or choose another --device.")
        self.cause = cause


class Engine:
    # Small enough that a minute of video fills it, so that longer ones take no more memory.
    queue_bytes = 16 << 20
    # Cores to keep decoding for it.
    decoding_cores = 1
    # Where it stands in for a quicker engine: why, and at what cost.
    fallback_reason: str | None = None

    def __init__(self, *, name: str, device: str, precision: str, batch_clips: int) -> None:
        self.record: dict[str, Any] = {"engine": name, "device": device, "precision": precision}
        self.batch_clips = batch_clips
        self.stopwatch = Stopwatch()
        self.stopping = threading.Event()  # the pipeline puts its own here

    def _raise_if_stopping(self) -> None:
        """Checked before each pass of the network, or Ctrl-C would wait for two whole batches."""
        if self.stopping.is_set():
            raise CancelledError

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold whatever `submit` needs, in the thread that calls it."""
        yield

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        """Start on a batch, and return a call that waits for its rows.

        The pipeline submits the next batch before it waits, so an engine that returns early never idles.
        """
        raise NotImplementedError
