"""A camera's latest scores and features, for a missed event that a guard wants to mark, and for going on learning."""

import pickle
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from vadkit.alarms.tracker import Step
from vadkit.watch.evidence import REMEMBERED_SECONDS, Moment

_FILES, _FILE_BYTES = 5, 64 << 20  # the oldest file goes when another is begun
_CLEAR_SECONDS = 10.0  # between an incident and footage that counts as quiet


class _Entry(NamedTuple):
    start: float  # on the camera's clock
    epoch: float
    stretch: int  # changes with every break in the footage
    incident_since: float | None  # the start of the earliest incident that was open
    file: IO[bytes]
    offset: int
    size: int

    @property
    def unix_time(self) -> float:
        return self.epoch + self.start


class Recalled(NamedTuple):
    moments: list[Moment]  # consecutive ones
    epoch: float  # the Unix time of the camera's second 0

    @property
    def began(self) -> float:
        return self.epoch + self.moments[0].step.start


class Recall:
    """It holds no pictures. Its files have no names, so nothing of them outlasts the process."""

    def __init__(self, folder: Path, seconds: float) -> None:
        self._folder, self.seconds = folder, seconds
        self._entries: deque[_Entry] = deque()
        self._files: deque[IO[bytes]] = deque()
        self._file_began, self._stretch = 0.0, 0
        self._lock = threading.Lock()

    @property
    def since(self) -> float | None:
        """The Unix time of its oldest footage."""
        with self._lock:
            return self._entries[0].unix_time if self._entries else None

    def add(self, moment: Moment, epoch: float) -> None:
        if not self.seconds:
            self.close()
            return
        step, row = moment
        bare = Step(step.start, step.end, step.start_frame, step.end_frame, step.score)
        content = pickle.dumps(Moment(bare, row._replace(values=np.empty(0)) if row.step else row))
        since = min((incident.start for incident in step.incidents), default=None)
        with self._lock:
            if step.closed:
                since = min(step.closed.start, step.start if since is None else since)
            try:
                file = self._file_for(step.start)
                offset = file.seek(0, 2)
                is_written = file.write(content) == len(content)
            except OSError:  # the archive tells of a full disk
                is_written = False
            if is_written:
                self._entries.append(_Entry(step.start, epoch, self._stretch, since, file, offset, len(content)))
            elif since is not None:  # nothing near an incident of which there is no trace may pass for quiet
                self._entries.clear()
            if step.is_before_gap or not is_written:
                self.note_break()

    def note_break(self) -> None:
        self._stretch += 1

    def _file_for(self, start: float) -> IO[bytes]:
        is_old = start - self._file_began > self.seconds / (_FILES - 1)
        if not self._files or is_old or self._files[-1].seek(0, 2) > _FILE_BYTES:
            if len(self._files) == _FILES:
                self._drop_oldest_file()
            self._files.append(tempfile.TemporaryFile(dir=self._folder, buffering=0))  # noqa: SIM115
            self._file_began = start
        return self._files[-1]

    def _drop_oldest_file(self) -> None:
        file = self._files.popleft()
        while self._entries and self._entries[0].file is file:
            self._entries.popleft()
        with suppress(OSError):
            file.close()

    def around(self, instant: float, before: float, after: float) -> Recalled | None:
        """Give the unbroken footage at a Unix time, with up to so many seconds on either side."""
        with self._lock:
            entries = list(self._entries)
            for entry, following in pairwise(entries):
                if entry.unix_time <= instant < following.unix_time and entry.stretch == following.stretch:
                    first, last = entry.start - before, following.start + after
                    near = [each for each in entries if each.stretch == entry.stretch and first <= each.start <= last]
                    return Recalled(_read(near), entry.epoch)
        return None

    def quiet(self, least_seconds: float, most_seconds: float) -> Recalled | None:
        """Give the longest recent footage that lies well clear of every incident, and can no longer become one."""
        with self._lock:
            if not self._entries:
                return None
            last = self._entries[-1].start - REMEMBERED_SECONDS
            first = last - 2 * most_seconds
            near = [each for each in self._entries if each.start >= first - _CLEAR_SECONDS]
            ends = {each.incident_since: each.start for each in near if each.incident_since is not None}

            def kind(entry: _Entry) -> tuple[bool, int]:
                is_clear = not any(
                    start - _CLEAR_SECONDS <= entry.start <= end + _CLEAR_SECONDS for start, end in ends.items()
                )
                return is_clear and first <= entry.start <= last, entry.stretch

            runs = [list(run) for (is_quiet, _), run in groupby(near, kind) if is_quiet]
            longest = max(runs, key=len, default=[])
            if not longest or longest[-1].start - longest[0].start < least_seconds:
                return None
            chosen = [each for each in longest if each.start > longest[-1].start - most_seconds]
            return Recalled(_read(chosen), chosen[0].epoch)

    def close(self) -> None:
        with self._lock:
            while self._files:
                self._drop_oldest_file()


def _read(entries: Sequence[_Entry]) -> list[Moment]:
    moments = []
    for entry in entries:
        entry.file.seek(entry.offset)
        moments.append(pickle.loads(entry.file.read(entry.size)))
    return moments
