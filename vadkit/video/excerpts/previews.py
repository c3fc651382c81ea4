"""Excerpts and stills of video files, in a form that every browser plays."""

import io
import math
from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import av

from vadkit._io.drafts import publish
from vadkit.data.features.timeline import Timeline
from vadkit.video.excerpts.output import LARGE_PREVIEW, PREVIEW, Edges, Encoder, Quality, draw_still
from vadkit.video.readers.seeking import Picture, read_pictures

MAX_EXCERPT_SECONDS = 300.0
# A long excerpt skips frames, so that it costs no more to encode and keep than one of a minute.
_MOST_FPS, _MOST_FRAMES = 16, 960
_MOST_WAITING_FRAMES = 200  # for their encoders, already shrunk


class VideoFile(NamedTuple):
    """One of a recording's consecutive files. All times here are on the recording's clock."""

    path: Path
    timeline: Timeline
    offset: float = 0.0  # what the recording's clock is ahead of the file's own

    @property
    def frames(self) -> int:
        return int(self.timeline.borders[-1])

    @property
    def fps(self) -> float:
        start, end = self.seconds_at([0, self.frames])
        return self.frames / (end - start)

    def seconds_at(self, frames: Sequence[int]) -> list[float]:
        return (self.timeline.seconds_at(frames) + self.offset).tolist()

    def frames_between(self, start: float, end: float) -> range:
        return range(*self.timeline.frames_at([start - self.offset, end - self.offset]).clip(0, self.frames).tolist())

    def frame_at(self, seconds: float) -> int:
        return min(self.frames_between(seconds, seconds).start, self.frames - 1)

    def pictures(self, frames: Sequence[int]) -> closing[Generator[Picture, None, None]]:
        return closing(read_pictures(self.path, frames, frames=self.frames, fps=self.fps))


class Excerpt(NamedTuple):
    """A WebM file to write, whose clock is 0 at `start`."""

    path: Path
    start: float
    end: float


class Still(NamedTuple):
    """A JPEG file to write."""

    path: Path
    seconds: float
    edges: Edges | None = None


def _locate(files: Sequence[VideoFile], seconds: float) -> tuple[int, int]:
    """Give the place of the file that shows a moment, and its frame there."""
    place = sum(file.seconds_at([0])[0] <= seconds for file in files[1:])
    return place, files[place].frame_at(seconds)


def frames_of(files: Sequence[VideoFile], start: float, end: float) -> dict[int, range]:
    """Give the frames between two times, of which there is at least one, by the place of their file."""
    ranges = {place: file.frames_between(start, end) for place, file in enumerate(files)}
    place, frame = _locate(files, start)
    return {place: frames for place, frames in ranges.items() if frames} or {place: range(frame, frame + 1)}


def _thinned(file: VideoFile, frames: range, seconds: float) -> list[int]:
    most_fps = min(_MOST_FPS, _MOST_FRAMES / max(seconds, 1))
    return sorted({*frames[:: math.ceil(file.fps / most_fps)], frames[-1]})


class _Webm:
    def __init__(self, quality: Quality) -> None:
        self._content = io.BytesIO()
        self._container = av.open(self._content, "w", format="webm")
        self.encoder = Encoder(self._container, quality, _MOST_FPS)

    def finish(self) -> bytes:
        with self._container:
            self.encoder.finish()
        return self._content.getvalue()


class _Encoding:
    """Encodes each excerpt in a thread of its own, while the frames of the next are read."""

    def __init__(self) -> None:
        self._unfinished: dict[Excerpt, tuple[_Webm, ThreadPoolExecutor]] = {}
        self._pending: deque[Future[None]] = deque()

    def add(self, excerpt: Excerpt, picture: Picture, seconds: float, *, is_last: bool) -> None:
        if excerpt not in self._unfinished:
            self._unfinished[excerpt] = _Webm(PREVIEW), ThreadPoolExecutor(1)
        webm, thread = self._unfinished[excerpt]
        frame = webm.encoder.prepare(picture, seconds - excerpt.start)
        self._pending.append(thread.submit(webm.encoder.encode, frame))
        if is_last:
            self._pending.append(thread.submit(lambda: publish(excerpt.path, webm.finish())))
            self._unfinished.pop(excerpt)[1].shutdown(wait=False)
        self._wait(_MOST_WAITING_FRAMES)

    def close(self) -> None:
        """Wait for all, also after a failure, so that nothing is written later."""
        wait(self._pending)
        self._wait(0)

    def _wait(self, most_pending: int) -> None:
        while len(self._pending) > most_pending:
            self._pending.popleft().result()


def write_previews(files: Sequence[VideoFile], wanted: Sequence[Excerpt | Still]) -> None:
    """Make those that are not there yet, in one pass and in bounded memory. Each file appears whole."""
    users: list[dict[int, list[Excerpt | Still]]] = [defaultdict(list) for _ in files]  # by file and frame
    last_frames: dict[Excerpt, tuple[int, int]] = {}
    for each in dict.fromkeys(wanted):
        if each.path.is_file():
            continue
        if isinstance(each, Still):
            place, frame = _locate(files, each.seconds)
            users[place][frame].append(each)
            continue
        for place, frames in frames_of(files, each.start, each.end).items():
            last_frames[each] = place, frames[-1]
            for frame in _thinned(files[place], frames, each.end - each.start):
                users[place][frame].append(each)
    with closing(_Encoding()) as encoding:
        for place, file in enumerate(files):
            numbers = sorted(users[place])
            if not numbers:
                continue
            with file.pictures(numbers) as pictures:
                for frame, seconds, picture in zip(numbers, file.seconds_at(numbers), pictures, strict=True):
                    for each in users[place][frame]:
                        if isinstance(each, Still):
                            publish(each.path, draw_still(picture, each.edges))
                        else:
                            encoding.add(each, picture, seconds, is_last=last_frames[each] == (place, frame))


def encode_part(source: Path, timeline: Timeline, start: float, end: float) -> bytes:
    """Give some seconds of a video as a WebM whose clock is 0 at `start`."""
    file, webm = VideoFile(source, timeline), _Webm(LARGE_PREVIEW)
    numbers = _thinned(file, range(file.frame_at(start), file.frame_at(end) + 1), end - start)
    with file.pictures(numbers) as pictures:
        for seconds, picture in zip(file.seconds_at(numbers), pictures, strict=True):
            webm.encoder.add(picture, seconds - start)
    return webm.finish()
