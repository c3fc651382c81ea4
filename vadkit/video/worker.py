"""A decoder process: it answers requests on the socket that is its standard input."""

import sys
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import av

from vadkit._runtime.children import Send, serve
from vadkit.data.features.meta import READER_VERSION
from vadkit.errors import VadkitError, describe, our_fault, some
from vadkit.video.cutting import ASSUMED_FPS, Cut, Cutter
from vadkit.video.messages import Failed, Finished, Heartbeat, Request
from vadkit.video.readers.base import Frame, Reader
from vadkit.video.readers.pyav import PyAvReader
from vadkit.video.readers.segments import SegmentReader, Surveyor
from vadkit.video.segments import Segment, SegmentReport, Survey
from vadkit.video.shared import Packer
from vadkit.video.timing.frame_times import FrameTimes

_HEARTBEAT_SECONDS = 0.5
_packer = cache(Packer)  # its blocks outlast a video


def open_reader(request: Request) -> Reader:
    kind: type[Reader]
    if request.path.is_dir():
        from vadkit.video.readers.images import ImageFolderReader as kind
    elif request.decoder == "decord":
        from vadkit.video.readers.decord import DecordReader as kind
    elif request.decoder == "cuda":
        from vadkit.video.readers.nvdec import NvdecReader

        return NvdecReader(request)
    else:
        kind = PyAvReader
    return kind(request.path, fps=request.fps, threads=request.threads)


class _Pulse:
    """Tells the pipeline now and then that this process is at work, though no piece is due."""

    def __init__(self, send: Send) -> None:
        self._send, self._heard_at = send, time.monotonic()

    def beat(self) -> None:
        if time.monotonic() - self._heard_at > _HEARTBEAT_SECONDS:
            self._send(Heartbeat())
            self._heard_at = time.monotonic()

    def beating(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        for frame in frames:
            yield frame
            self.beat()


def _decode(
    reader: Reader, cut: Cut, first_frame: int, send: Send, frames: Iterable[Frame] | None = None
) -> dict[str, Any]:
    """Send a whole video's pieces, and give its description. `frames` are the reader's own unless they are given."""
    times, cutter = FrameTimes(), Cutter(cut, first_frame, spare_cores=max(0, reader.threads - 1))
    for piece in cutter.pieces(times.count(_Pulse(send).beating(frames or reader.frames()))):
        if piece.start_frame >= first_frame:
            send(piece)
    if times.held:
        stretches = some((f"{start}-{end - 1}" for start, end in times.held), 5)
        reader.warnings.append(f"frames {stretches} are lost, and the last good frame is held over them")
    description = {
        "decoder": reader.name,
        "reader_version": READER_VERSION,
        "frames": times.frames,
        "fps": reader.fps,
        "has_timestamps": reader.has_timestamps,
        "width": cutter.size[0],
        "height": cutter.size[1],
        "held_frames": times.held,
        "warnings": reader.warnings,
        **times.describe(reader),
    }
    if cut.step_cutter and description["seconds"] is None:
        reader.warnings.append(f"its speeds assume {ASSUMED_FPS:g} frames a second; give the true rate with --fps")
    if reader.pixel_aspect != 1:
        description["pixel_aspect"] = reader.pixel_aspect
    if cut.sampling.skips_still:
        description["clips_reused"] = cutter.sampler.still_clips
    if reader.created:
        description["created"] = reader.created.isoformat()
    return description


def _survey(reader: PyAvReader, send: Send) -> Survey:
    surveyor = Surveyor(_Pulse(send).beat)
    reader.decode = surveyor.decode
    return surveyor.survey(_decode(reader, Cut(), sys.maxsize, send, surveyor.timed(reader.frames())))


def _decode_segment(reader: PyAvReader, segment: Segment, cut: Cut, first_frame: int, send: Send) -> SegmentReport:
    """Send its pieces with the numbers and times that they have in the whole video."""
    part, cutter = SegmentReader(reader, segment), Cutter(cut, first_frame - segment.start_frame)
    frames_before, seconds_before = segment.start_frame, float(segment.seconds[segment.start_frame - segment.key_frame])
    for piece in cutter.pieces(part.frames(_Pulse(send).beat)):
        if frames_before + piece.start_frame >= first_frame:
            moved = piece._replace(
                start_frame=frames_before + piece.start_frame,
                end_frame=frames_before + piece.end_frame,
                start=seconds_before + piece.start,
                end=seconds_before + piece.end,
            )
            send(moved)
    return SegmentReport(part.first_seam, part.last_seam, cutter.sampler.still_clips)


def _serve(request: Request, send: Send) -> dict[str, Any]:
    reader = open_reader(request)
    if request.asks_for == "header":
        return reader.read_header()._asdict()
    assert request.cut is not None
    if request.asks_for == "pieces" and request.segment is None:
        return _decode(reader, request.cut, request.first_frame, send)
    assert isinstance(reader, PyAvReader)
    if request.segment is None:
        return _survey(reader, send)._asdict()
    return _decode_segment(reader, request.segment, request.cut, request.first_frame, send)._asdict()


def _cause(error: Exception) -> str:
    """Blame the file only for what FFmpeg finds wrong with it."""
    if isinstance(error, OSError | MemoryError):
        return f"cannot be read ({describe(error)}). Check the disk and the free memory."
    if isinstance(error, av.FFmpegError):
        return f"cannot be decoded ({describe(error)}). Export it again as H.264."
    return f"was not read, because {our_fault(describe(error))}"


def _answer(request: Request, send: Send) -> Finished | Failed:
    start = time.process_time()
    try:
        found = _serve(request, lambda message: send(_packer(request.arena).pack(message)))
    except VadkitError as error:
        return Failed(str(error))
    except Exception as error:  # whatever happens on one file, the rest go on
        return Failed(_cause(error))
    return Finished(found, time.process_time() - start)


if __name__ == "__main__":
    serve(_answer)
