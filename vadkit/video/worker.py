"""A decoder process: it answers requests on the socket that is its standard input."""

import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import av

from vadkit._runtime.children import Send, serve
from vadkit.errors import VadkitError, describe, our_fault, some
from vadkit.video.cutting import ASSUMED_FPS, Cut, Cutter
from vadkit.video.messages import Failed, Finished, Heartbeat, Request
from vadkit.video.readers.base import Frame, Reader
from vadkit.video.shared import Packer
from vadkit.video.timing.tally import Tally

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
        from vadkit.video.readers.pyav import PyAvReader as kind
    return kind(request.path, fps=request.fps, threads=request.threads)


def _beating(frames: Iterable[Frame], send: Send) -> Iterator[Frame]:
    heard_at = time.monotonic()
    for frame in frames:
        yield frame
        if time.monotonic() - heard_at > _HEARTBEAT_SECONDS:
            send(Heartbeat())
            heard_at = time.monotonic()


def _decode(reader: Reader, cut: Cut, first_frame: int, send: Send) -> dict[str, Any]:
    tally, cutter = Tally(), Cutter(cut, first_frame)
    for piece in cutter.pieces(tally.count(_beating(reader.frames(), send))):
        if piece.start_frame >= first_frame:
            send(piece)
    if tally.held:
        stretches = some((f"{start}-{end - 1}" for start, end in tally.held), 5)
        reader.warnings.append(f"frames {stretches} are lost, and the last good frame is held over them")
    times = tally.times(reader.fps, reader.start_seconds)
    if cut.step_cutter and times["seconds"] is None:
        reader.warnings.append(f"its speeds assume {ASSUMED_FPS:g} frames a second; give the true rate with --fps")
    return {
        "frames": tally.frames,
        "fps": reader.fps,
        "has_timestamps": reader.has_timestamps,
        "width": cutter.size[0],
        "height": cutter.size[1],
        "held_frames": tally.held,
        "warnings": reader.warnings,
        **times,
        **({"pixel_aspect": reader.pixel_aspect} if reader.pixel_aspect != 1 else {}),
        **({"clips_reused": cutter.sampler.still_clips} if cut.sampling.skips_still else {}),
        **({"created": reader.created.isoformat()} if reader.created else {}),
    }


def _serve(request: Request, send: Send) -> dict[str, Any]:
    reader = open_reader(request)
    if request.cut is None:
        return {"frames": reader.estimate_frames()}
    return _decode(reader, request.cut, request.first_frame, send)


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
