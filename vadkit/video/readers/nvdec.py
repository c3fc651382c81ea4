"""Video files through the decoder of an NVIDIA GPU. A stream that it does not take is decoded by the processor."""

from contextlib import suppress
from functools import cache
from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from vadkit.errors import VadkitError
from vadkit.video.messages import Request
from vadkit.video.readers.packets import ffmpeg_complaints
from vadkit.video.readers.pixels import Converter
from vadkit.video.readers.pyav import PyAvReader, open_input
from vadkit.video.readers.streams import main_stream

_PLANAR = {"nv12": "yuv420p", "nv16": "yuv422p", "p010le": "yuv420p10le", "p210le": "yuv422p10le"}
# Their standards fix every pixel. MJPEG, MPEG-2 and MPEG-4 leave the rounding to each decoder.
_EXACT_CODECS = {"h264", "hevc", "vp8", "vp9"}


class PlanarConverter(Converter):
    """A GPU interleaves the chroma, from which FFmpeg's scaler would make slightly different RGB."""

    def __init__(self, first: av.VideoFrame) -> None:
        super().__init__(first)
        self._separator = VideoReformatter()

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        return super().to_rgb(self._separator.reformat(frame, format=_PLANAR.get(frame.format.name), threads=1))


def _accelerator(gpu: int) -> HWAccel:
    return HWAccel("cuda", device=str(gpu), allow_software_fallback=True, options={"primary_ctx": "1"})


@cache
def _hold_context(gpu: int) -> av.CodecContext:
    """Keep the process's CUDA context alive between videos, since making it takes longer than a short video."""
    try:
        return av.CodecContext.create("h264", "r", hwaccel=_accelerator(gpu))
    except (av.FFmpegError, ValueError) as error:
        raise VadkitError(
            f"cuda:{gpu} cannot be opened for decoding ({error}). Check the driver and the GPU's free memory, or use "
            "--decoder pyav."
        ) from error


class NvdecReader(PyAvReader):
    converter = PlanarConverter

    def __init__(self, request: Request) -> None:
        super().__init__(request.path, fps=request.fps, threads=request.threads)
        self._gpu = request.gpu

    def _open_container(self, options: dict[str, str]) -> Any:
        # Apart from the real reading, where what FFmpeg logs of a refusal would be taken for damage.
        with ffmpeg_complaints():
            is_taken = self._gpu_takes_it(options)
        if not is_taken:
            return super()._open_container(options)
        self.name = "cuda"
        self.threads = 1  # the GPU does the work, and each thread would only take more of its memory
        return open_input(str(self.path), options=options, hwaccel=_accelerator(self._gpu))

    def _gpu_takes_it(self, options: dict[str, str]) -> bool:
        with super()._open_container(options) as container:  # raises if the fault is the file's
            if main_stream(container).codec_context.name not in _EXACT_CODECS:
                return False
        _hold_context(self._gpu)
        with (
            suppress(av.FFmpegError),
            open_input(str(self.path), options=options, hwaccel=_accelerator(self._gpu)) as container,
        ):
            stream = main_stream(container)
            stream.codec_context.thread_count = 1
            has_frame = next(container.decode(stream), None) is not None
            return has_frame and stream.codec_context.pix_fmt == "cuda"
        return False
