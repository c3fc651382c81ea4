"""The process that trains a camera's run."""

import os
from pathlib import Path

from vadkit._runtime.children import Send, serve
from vadkit.data.cameras import Region
from vadkit.errors import VadkitError
from vadkit.training.videos import train


def _answer(request: tuple[Path, Path, list[Region]], _send: Send) -> str | None:
    """Give the cause of a failure."""
    store, run, ignored = request
    os.nice(5)  # the cameras that have a run come first
    try:
        train(store, ignore=ignored, device="cpu", out=run, progress=False)
    except (VadkitError, OSError) as error:
        return str(error)
    return None


if __name__ == "__main__":
    serve(_answer)
