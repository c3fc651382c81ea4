"""What every decoder provides."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vadkit.errors import VadkitError

MAX_FRAME_PIXELS = 8192 * 4608
ASSUMED_RATE = "it states no frame rate, so its times assume 25 frames a second; give the true rate with --fps"


class Frame(NamedTuple):
    seconds: float | None  # since the first frame
    to_rgb: Callable[[], np.ndarray]  # upright uint8 (height, width, 3); most backbones skip some frames
    held: bool = False  # stands in for a frame that was lost


class Header(NamedTuple):
    """What can be told of a video without decoding it."""

    frames: int  # a guess, for progress and sharding only
    is_plain: bool = True  # one video stream, with timestamps, that starts with its sound
    has_rare_colours: bool = False  # a matrix that FFmpeg's scaler does not take


class Reader:
    name: str  # as a video's description records it

    def __init__(self, path: Path, *, fps: float | None, threads: int) -> None:
        """`fps` serves only where the source has no timing of its own."""
        self.path, self.fps, self.threads = path, fps, threads
        self.has_timestamps = not path.is_dir()
        self.warnings: list[str] = []
        self.created: datetime | None = None  # by the container, known once it is opened
        self.pixel_aspect = 1.0  # an upright pixel's width over its height, known from the first frame on
        self.start_seconds = 0.0  # what a player's clock shows at the first frame
        self.last_frame_seconds: float | None = None  # how long the last frame is shown; None for 1 / fps

    def read_header(self) -> Header:
        raise NotImplementedError

    def frames(self) -> Iterator[Frame]:
        """Yield every frame in presentation order. The reader's attributes are final once it ends."""
        raise NotImplementedError


def last_frame_seconds(*, mean: float, usual: float) -> float:
    """Choose between two intervals: timestamps are rounded, which the mean evens out, but a gap stretches the mean."""
    return mean if math.isclose(mean, usual, rel_tol=0.1) else usual


def check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise too_large(f"{width} × {height}")


def too_large(size: str) -> VadkitError:
    return VadkitError(
        f"its frames are {size}, past the limit of {MAX_FRAME_PIXELS:,} pixels (8K fits). Scale it down first."
    )
