"""Progress bars that suit both a terminal and a weekend's log file."""

import sys
from contextlib import suppress
from typing import Any

from tqdm import tqdm


class _Log:
    """Standard error as a pipe or a file. Where a write to it raises, tqdm keeps its lock, and the command hangs."""

    def __init__(self) -> None:
        self._stream, self.encoding = sys.stderr, sys.stderr.encoding

    def write(self, text: str) -> None:
        with suppress(OSError):  # its reader has gone, or its disk is full
            self._stream.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()


def progress_bar(title: str, *, total: int, unit: str, show: bool, **options: Any) -> tqdm:
    interval = 0.5 if sys.stderr.isatty() else 30
    if not sys.stderr.isatty():
        options["file"] = _Log()
    return tqdm(
        desc=title, total=total, unit=f" {unit}", mininterval=interval, maxinterval=60, disable=not show, **options
    )
