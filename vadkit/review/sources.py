"""Whether the file that a video was scored from is still that video."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from vadkit.data.detections.footage import Footage
from vadkit.errors import VadkitError
from vadkit.video.sources import source_state


def is_at_hand(video: Footage) -> bool:
    return "path" in video.source and Path(video.source["path"]).exists()


@contextmanager
def reading_source(video: Footage) -> Iterator[Path]:
    """Yield the file, and name it in whatever goes wrong with reading it."""
    if (state := source_state(video.source)) == "unknown":
        raise VadkitError(f"{video.id}: has no source file. Only its excerpts, if it has any, can be shown.")
    path = Path(video.source["path"])
    if state != "same":
        cause = "is gone" if state == "gone" else "has changed"
        raise VadkitError(f"{path}: {cause} since it was scored. Restore it, or detect again if it has moved or grown.")
    try:
        yield path
    except (VadkitError, av.FFmpegError) as error:
        raise VadkitError(f"{path}: {error}") from error
