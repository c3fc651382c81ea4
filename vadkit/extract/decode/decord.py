"""Video files through decord, the decoder of WSADBench. It stops at damage, where PyAV goes on."""

from collections.abc import Iterator

import decord

from vadkit.errors import VadkitError
from vadkit.extract.decode.pyav import PyAvReader
from vadkit.extract.decode.reader import Frame


class DecordReader(PyAvReader):
    def frames(self) -> Iterator[Frame]:
        self.estimate_frames()  # refuses what is no video, or past the limits, in the usual words
        try:
            video = decord.VideoReader(str(self.path), num_threads=self.threads)
            self.fps = video.get_avg_fps()
            starts = video.get_frame_timestamp(range(len(video)))[:, 0]
            video.seek(0)  # until its first seek, decord reads ahead without bound
            for start in starts:
                yield Frame(float(start - starts[0]), video.next().asnumpy)
        except (decord.DECORDError, RuntimeError, StopIteration) as error:
            cause = str(error).strip().rpartition("\n")[2][-200:]
            raise VadkitError(f"decord cannot read it ({cause}). Use --decoder pyav.") from error
