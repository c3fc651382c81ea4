"""Video files through the decoder of an NVIDIA GPU. A codec that it lacks is decoded by the processor."""

from typing import Any

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from av.video.reformatter import VideoReformatter

from vadkit.errors import VadkitError
from vadkit.video.messages import Request
from vadkit.video.readers.pixels import Converter
from vadkit.video.readers.pyav import PyAvReader, open_input

_PLANAR = {"nv12": "yuv420p", "nv16": "yuv422p", "p010le": "yuv420p10le", "p210le": "yuv422p10le"}


class PlanarConverter(Converter):
    """A GPU interleaves the chroma, from which FFmpeg's scaler would make slightly different RGB."""

    def __init__(self, first: av.VideoFrame) -> None:
        super().__init__(first)
        self._separator = VideoReformatter()

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        return super().to_rgb(self._separator.reformat(frame, format=_PLANAR.get(frame.format.name), threads=1))


class NvdecReader(PyAvReader):
    converter = PlanarConverter

    def __init__(self, request: Request) -> None:
        # The GPU does the work, and each thread would only take more of its memory.
        super().__init__(request.path, fps=request.fps, threads=1)
        self._gpu = request.gpu

    def _open_container(self, options: dict[str, str]) -> Any:
        try:
            hwaccel = HWAccel("cuda", device=str(self._gpu), allow_software_fallback=True)
            return open_input(str(self.path), options=options, hwaccel=hwaccel)
        except (av.FFmpegError, ValueError) as error:
            super()._open_container(options).close()  # raises if the fault is the file's
            raise VadkitError(
                f"cuda:{self._gpu} cannot be opened for decoding ({error}). Check the driver, or use --decoder pyav."
            ) from error
