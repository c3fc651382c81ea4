"""Stills, excerpts, and any other part of a video in a form that every browser plays."""

import hashlib
import io
import math
from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from vadkit._io.drafts import publish
from vadkit.data.features.timeline import Timeline
from vadkit.video.readers.seeking import Picture, Size, read_pictures

_EXCERPT_SIDE, _STILL_SIDE, _PART_SIDE = 480, 960, 854
_MOST_FRAMES_A_SECOND = 15
_RED_RGB, _RED_YUV = (255, 45, 45), (109, 97, 220)
_MILLISECOND = Fraction(1, 1000)
Edges = tuple[float, ...]  # left, top, right and bottom, as shares of the picture


class Excerpt(NamedTuple):
    name: str  # of its files, without their endings
    frames: range
    stills: tuple[int, ...]
    boxes: tuple[Edges, ...]  # to draw: none, or one a frame

    @classmethod
    def of(cls, source: str, frames: range, stills: tuple[int, ...], boxes: np.ndarray | None) -> "Excerpt":
        """Name it by its content, so that a rerun finds it done and no user's text is in a link."""
        drawn = () if boxes is None else tuple(map(tuple, boxes.tolist()))
        name = hashlib.sha256(repr((source, frames, stills, drawn, _STILL_SIDE)).encode()).hexdigest()[:20]
        return cls(name, frames, stills, drawn)

    @property
    def video_file(self) -> str:
        return f"{self.name}.webm"

    @property
    def still_files(self) -> list[str]:
        return [f"{self.name}-{place}.jpg" for place in range(len(self.stills))]

    def is_in(self, folder: Path) -> bool:
        return all((folder / file).is_file() for file in [self.video_file, *self.still_files])


def _draw(pixels: np.ndarray, edges: Edges, colour: Any) -> None:
    height, width = pixels.shape[:2]
    left, top, right, bottom = (round(edge * side) for edge, side in zip(edges, [width, height] * 2, strict=True))
    inside, line = pixels[top:bottom, left:right], max(1, round(max(width, height) / 160))
    inside[:line] = inside[-line:] = inside[:, :line] = inside[:, -line:] = colour


class _Film:
    """VP8 in WebM, which every browser plays without a licensed codec."""

    def __init__(self, size: Size) -> None:
        self._size, self._content, self._stamp = size, io.BytesIO(), -1
        self._container: Any = av.open(self._content, "w", format="webm")
        rate = str(10 * size[0] * size[1])
        # A negative speed is a fixed one. Threads cost more than they save on so small a picture.
        options = {"deadline": "realtime", "cpu-used": "-12", "crf": "12", "b": rate, "threads": "1", "g": "45"}
        self._stream = self._container.add_stream("libvpx", rate=_MOST_FRAMES_A_SECOND, options=options)
        self._stream.codec_context.width, self._stream.codec_context.height = size
        self._stream.codec_context.time_base = _MILLISECOND

    def add(self, picture: Picture, seconds: float, edges: Edges | None = None) -> None:
        pixels, (width, height) = picture.to_yuv(self._size), self._size
        if edges:
            planes = pixels[:height], *pixels[height:].reshape(2, height // 2, width // 2)
            for plane, value in zip(planes, _RED_YUV, strict=True):
                _draw(plane, edges, value)
        frame = av.VideoFrame.from_ndarray(pixels, "yuv420p")
        self._stamp = max(self._stamp + 1, round(1000 * seconds))
        frame.pts, frame.time_base = self._stamp, _MILLISECOND
        self._container.mux(self._stream.encode(frame))

    def finish(self) -> bytes:
        with self._container:
            self._container.mux(self._stream.encode())
        return self._content.getvalue()


def _still(picture: Picture, edges: Edges | None) -> bytes:
    pixels = picture.to_rgb(picture.size_within(_STILL_SIDE))
    if edges:
        _draw(pixels, edges, _RED_RGB)
    Image.fromarray(pixels).save(content := io.BytesIO(), "JPEG", quality=80)
    return content.getvalue()


def mean_rate(timeline: Timeline) -> float:
    return float(timeline.borders[-1] / (timeline.times[-1] - timeline.times[0]))


def _thinned(frames: range, timeline: Timeline) -> range:
    return frames[:: math.ceil(mean_rate(timeline) / (_MOST_FRAMES_A_SECOND + 1))]


def pictures_of(source: Path, numbers: Sequence[int], timeline: Timeline) -> "closing[Any]":
    return closing(read_pictures(source, numbers, frames=int(timeline.borders[-1]), fps=mean_rate(timeline)))


def write_excerpts(source: Path, excerpts: Sequence[Excerpt], folder: Path, timeline: Timeline) -> None:
    """Make those that are not there yet, in one pass that holds a frame at a time. Each file appears whole."""
    users: dict[int, list[Excerpt]] = {}
    for excerpt in (each for each in excerpts if not each.is_in(folder)):
        for number in {*_thinned(excerpt.frames, timeline), *excerpt.stills, excerpt.frames[-1]}:
            users.setdefault(number, []).append(excerpt)
    if not (numbers := sorted(users)):
        return
    films: dict[str, _Film] = {}
    times = dict(zip(numbers, timeline.seconds_at(numbers).tolist(), strict=True))
    with pictures_of(source, numbers, timeline) as pictures:
        for number, picture in zip(numbers, pictures, strict=True):
            for excerpt in users[number]:
                name, frames = excerpt.name, excerpt.frames
                edges = excerpt.boxes[number - frames.start] if excerpt.boxes else None
                if number == frames.start:
                    films[name] = _Film(picture.size_within(_EXCERPT_SIDE))
                films[name].add(picture, times[number] - times[frames.start], edges)
                for still, file in zip(excerpt.stills, excerpt.still_files, strict=True):
                    if still == number:
                        publish(folder / file, _still(picture, edges))
                if number == frames[-1]:
                    publish(folder / excerpt.video_file, films.pop(name).finish())
