"""Video files through decord, the decoder of WSADBench. It stops at damage, where PyAV goes on."""

from collections.abc import Iterator

import decord
import numpy as np

from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError
from vadkit.video.readers.base import Frame
from vadkit.video.readers.pyav import PyAvReader

_BYTES_AT_ONCE = 24 << 20


def _read(video: decord.VideoReader, frames: range) -> np.ndarray:
    batch = video.get_batch(list(frames))
    # decord's thread decodes ahead without bound while we wait for the network, and only a seek stops it.
    video.seek(0)
    return batch.asnumpy()


class DecordReader(PyAvReader):
    name = "decord"

    def frames(self) -> Iterator[Frame]:
        self.read_header()  # refuses what is no video, or past the limits, in the usual words
        try:
            video = decord.VideoReader(str(self.path), num_threads=self.threads)
            self.fps = video.get_avg_fps()
            starts = video.get_frame_timestamp(range(len(video)))[:, 0]
            step = max(CLIP_FRAMES, _BYTES_AT_ONCE // _read(video, range(1)).nbytes)
            for first in range(0, len(video), step):
                batch = _read(video, range(first, min(first + step, len(video))))
                for start, pixels in zip(starts[first:], batch, strict=False):
                    yield Frame(float(start - starts[0]), pixels.view)
        except (decord.DECORDError, RuntimeError) as error:
            cause = str(error).strip().rpartition("\n")[2][-200:]
            raise VadkitError(f"decord cannot read it ({cause}). Use --decoder pyav.") from error
