"""Chosen frames of a video, numbered as extraction numbered them, without decoding the rest where that is safe."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from vadkit._io.files import stamp
from vadkit.errors import VadkitError
from vadkit.video.messages import Request
from vadkit.video.readers.packets import ffmpeg_complaints
from vadkit.video.readers.pixels import KNOWN_MATRICES, Converter
from vadkit.video.readers.pyav import PyAvReader
from vadkit.video.readers.streams import use_threads
from vadkit.video.worker import open_reader

Size = tuple[int, int]  # width, height


class Picture(NamedTuple):
    frame: av.VideoFrame
    shown: tuple[float, float]  # its upright size, in square pixels
    scaler: VideoReformatter  # one for a video, since making it costs more than using it
    converter: Converter

    def size_within(self, long_side: float) -> Size:
        """Give even sides, as encoders need."""
        scale = min(1.0, long_side / max(self.shown))
        width, height = (max(2, round(side * scale / 2) * 2) for side in self.shown)
        return width, height

    def to_rgb(self, size: Size) -> np.ndarray:
        return cv2.resize(self.converter.to_rgb(self.frame), size, interpolation=cv2.INTER_AREA)

    def to_yuv(self, size: Size) -> np.ndarray:
        """Give the three planes of yuv420p as one (height * 3 / 2, width) array, which may be drawn on."""
        frame = self.frame
        if frame.side_data.get("DISPLAYMATRIX") or frame.colorspace not in KNOWN_MATRICES:
            frame = av.VideoFrame.from_ndarray(self.to_rgb(size))  # type: ignore[arg-type]
        colours: Any = {"src_colorspace": "ITU601", "dst_colorspace": "ITU601", "dst_color_range": "MPEG"}
        return (
            self.scaler.reformat(frame, *size, "yuv420p", interpolation="AREA", threads=1, **colours)
            .to_ndarray()
            .copy()
        )


def _picture(frame: av.VideoFrame, stream: Any) -> Picture:
    shown, converter = (frame.width * float(stream.sample_aspect_ratio or 1), frame.height), Converter(frame)
    return Picture(frame, shown[::-1] if converter.swaps_sides else shown, VideoReformatter(), converter)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[Any, Any]]:
    """Yield the container and the stream that extraction read. Only one thread at a time may be inside."""
    with ffmpeg_complaints(), PyAvReader(path, fps=None, threads=0).opened() as opened:
        yield opened


class PacketIndex(NamedTuple):
    """A file in which each packet is one frame, so that a frame's number is the rank of its timestamp."""

    stamps: np.ndarray  # of every packet, in the file's order
    places: np.ndarray  # each frame's packet
    keys: np.ndarray  # the key frames' packets

    @staticmethod
    def of(path: Path, frames: int) -> "PacketIndex | None":
        """Give None unless the packets agree with the number of frames that were decoded."""
        index = None if path.is_dir() else _read_index(path, stamp([path]))
        return index if index and len(index.places) == frames else None

    def key_before(self, frames: Any) -> Any:
        """Give, for each frame, the place in `keys` from which it can be decoded."""
        return np.searchsorted(self.stamps[self.keys], self.stamps[self.places[frames]], "right") - 1

    def packets_from(self, key: int, container: Any, stream: Any, *others: Any) -> Iterator[av.Packet]:
        if key > 1:  # to the one before, since some formats seek only roughly
            container.seek(int(self.stamps[self.keys[key - 1]]), stream=stream)
        first = self.stamps[self.keys[key]]
        return dropwhile(lambda each: each.stream != stream or each.pts != first, container.demux(stream, *others))


@lru_cache(maxsize=8)
def _read_index(path: Path, _stamp: str) -> PacketIndex | None:
    with suppress(av.FFmpegError, IndexError, TypeError), open_video(path) as (container, stream):
        is_raw = container.format.flags & av.format.Flags.no_timestamps.value
        if is_raw or (container.format.name == "avi" and stream.codec_context.has_b_frames):
            return None  # FFmpeg only guesses their timestamps
        packets = ((each.pts, each.is_keyframe, each.is_discard) for each in container.demux(stream) if each.size)
        stamps, is_key, is_hidden = np.fromiter(packets, (np.int64, 3)).T
        order, keys = np.argsort(stamps), np.flatnonzero(is_key)
        # Files joined end to end start their clock again.
        if keys[0] == 0 and np.diff(stamps[order]).all() and (np.diff(stamps[keys]) > 0).all():
            index = PacketIndex(stamps, order[is_hidden[order] == 0], keys)
            return index if index.key_before(0) >= 0 else None
    return None


def _seek(path: Path, index: PacketIndex, wanted: np.ndarray) -> Generator[Picture, None, None]:
    """Stop short at the first frame that does not come where the index has it."""
    keys, first = index.key_before(wanted), None
    jumps = np.flatnonzero(index.keys[keys[1:]] > np.maximum.accumulate(index.places[wanted])[:-1] + 1) + 1
    for run, key in zip(np.split(wanted, jumps), keys[[0, *jumps]], strict=True):
        awaited = dict.fromkeys(index.stamps[index.places[run]].tolist())
        with open_video(path) as (container, stream):
            for frame in _decode(index.packets_from(key, container, stream), stream.codec_context, awaited):
                if frame.pts is None or frame.pts > next(iter(awaited)):
                    return
                if frame.pts in awaited:
                    del awaited[frame.pts]
                    first = first or _picture(frame, stream)
                    yield first._replace(frame=frame)
                if not awaited:
                    break
        if awaited:
            return


def _decode(packets: Iterator[av.Packet], codec: Any, awaited: dict[int, None]) -> Iterator[av.VideoFrame]:
    use_threads(codec, 0)
    for packet in packets:
        if codec.name == "h264":  # a frame that is not wanted, and that no other refers to, costs nothing
            codec.skip_frame = "DEFAULT" if packet.pts in awaited else "NONREF"
        yield from codec.decode(packet)


def _count(path: Path, wanted: Sequence[int], fps: float) -> Iterator[Picture]:
    shown, scaler, numbers = None, VideoReformatter(), set(wanted)
    if not path.is_dir():
        with suppress(av.FFmpegError), open_video(path) as (container, stream):
            shown = next((_picture(frame, stream).shown for frame in container.decode(stream)), None)
    frames: Any = open_reader(Request(path, fps=fps, threads=0)).frames()
    with closing(frames):
        for number, frame in zip(range(wanted[-1] + 1), frames, strict=False):
            if number in numbers:
                pixels = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.to_rgb()))
                yield Picture(pixels, shown or (pixels.width, pixels.height), scaler, Converter(pixels))


def read_pictures(path: Path, wanted: Sequence[int], *, frames: int, fps: float) -> Generator[Picture, None, None]:
    """Yield the `wanted` frames, whose numbers rise, of a video in which extraction counted so many `frames`."""
    done = 0
    if index := PacketIndex.of(path, frames):
        with suppress(av.FFmpegError), closing(_seek(path, index, np.asarray(wanted))) as pictures:
            for picture in pictures:
                done += 1
                yield picture
    for picture in _count(path, wanted[done:], fps) if done < len(wanted) else ():
        done += 1
        yield picture
    if done < len(wanted):
        raise VadkitError(f"ends before frame {wanted[done]:,}, so it has changed since it was scored. Detect again.")
