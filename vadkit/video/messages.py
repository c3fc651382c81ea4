"""What passes between the pipeline and a decoder process."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from vadkit.video.cutting import Cut, Piece
from vadkit.video.segments import Segment

Clip = Piece


class Request(NamedTuple):
    path: Path
    decoder: str = "pyav"
    fps: float | None = None
    threads: int = 1
    cut: Cut | None = None
    first_frame: int = 0  # the pieces before it are decoded and timed, but not sent
    patience: float | None = None  # to follow a live source: how long to wait at a file's end for more
    address: str | None = None  # of a stream, in place of the path
    gpu: int = 0  # for the decoder "cuda"
    arena: str | None = None  # where the process may put large pieces
    asks_for: Literal["pieces", "header", "survey"] = "pieces"
    segment: Segment | None = None  # to read only that, in place of the whole video


class Heartbeat(NamedTuple):
    """Decoding advances, though no piece is due."""


class Finished(NamedTuple):
    description: dict[str, Any]  # of the video, or the fields of a `Header`, a `Survey` or a `SegmentReport`
    cpu_seconds: float


class Failed(NamedTuple):
    cause: str
