"""Standard output and the log of `vadkit watch`, which may be full, closed or unread without holding up an alert."""

import logging
import os
import threading
from contextlib import suppress
from queue import Full, Queue
from typing import TextIO

from vadkit.watch.outbox import MOST_WAITING, TIMEOUT_SECONDS

log = logging.getLogger(__name__)


class Printer:
    """Writes whole lines in a thread of its own. It bypasses the stream's buffer, which must be flushed at exit."""

    def __init__(self, stream: TextIO | None, name: str) -> None:
        self._stream, self._name = stream, name
        self._lines: Queue[str | None] = Queue(MOST_WAITING)
        self._is_failing = False
        self._thread = threading.Thread(target=self._serve, name=name, daemon=True)
        self._thread.start()

    def write(self, line: str) -> None:
        try:
            self._lines.put_nowait(line)
        except Full:
            self._fail("nobody reads it")

    def flush(self) -> None:
        """Nothing is held back."""

    def _serve(self) -> None:
        is_torn = False  # whether the last line was cut short
        for line in iter(self._lines.get, None):
            content = (f"\n{line}" if is_torn else line).encode(errors="backslashreplace")
            try:
                while content and self._stream:
                    content = content[os.write(self._stream.fileno(), content) :]
                    is_torn = bool(content)
                self._is_failing = False
            except OSError as error:
                self._fail(error.strerror)

    def _fail(self, cause: str | None) -> None:
        if not self._is_failing:
            self._is_failing = True
            log.warning("%s: takes no more lines (%s). The watch goes on.", self._name, cause)

    def close(self, stop: threading.Event) -> None:
        """Wait for a slow reader, but only briefly once the watch has been told to `stop`."""
        with suppress(Full):
            self._lines.put(None, timeout=TIMEOUT_SECONDS)
            while self._thread.is_alive() and not stop.is_set():
                self._thread.join(0.2)
            self._thread.join(TIMEOUT_SECONDS)
