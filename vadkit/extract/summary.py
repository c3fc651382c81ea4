"""What an extraction did, and where its time went."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(kw_only=True)
class Summary:
    store: Path
    extracted: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # already in the store
    failed: dict[str, str] = field(default_factory=dict)  # id: the file, the cause and the remedy
    warnings: dict[str, list[str]] = field(default_factory=dict)
    frames: int = 0  # of the extracted videos
    clips: int = 0  # computed by this call, so not those that an interrupted one saved
    seconds: float = 0.0
    # Busy time, summed over threads and processes: decode, transfer, network, write.
    stage_seconds: dict[str, float] = field(default_factory=dict)

    def add_times(self, seconds: dict[str, float]) -> None:
        for stage, spent in seconds.items():
            self.stage_seconds[stage] = self.stage_seconds.get(stage, 0.0) + spent


class Stopwatch:
    """Seconds by stage, from any number of threads."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    def add(self, stage: str, seconds: float) -> None:
        with self._lock:
            self._seconds[stage] += seconds

    @contextmanager
    def timing(self, stage: str, clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
        start = clock()
        yield
        self.add(stage, clock() - start)

    def take(self) -> dict[str, float]:
        with self._lock:
            seconds, self._seconds = self._seconds, defaultdict(float)
        return seconds
