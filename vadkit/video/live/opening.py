"""Opening a file that is still being written, or a network stream."""

import time
from pathlib import Path
from typing import Any

from vadkit.video.messages import Request
from vadkit.video.readers.pyav import PyAvReader, open_input

SILENT_SECONDS = 5.0  # after which a stream has stalled
_SEGMENT_SECONDS = 25.0  # the same for HLS, which is silent until its next segment is whole
_OPEN_SECONDS = 15.0
_POLL_SECONDS = 0.1
# Look at a second of the stream, not five, before the first frame.
_QUICK_START = {"analyzeduration": "1000000"}
_STREAM_OPTIONS = {
    "protocol_whitelist": "http,https,tcp,tls,udp,rtp,rtsp,rtsps,rtmp,rtmps,crypto",
    "rtsp_flags": "prefer_tcp",  # which loses no packets; UDP is left for a camera that refuses it
    "allowed_media_types": "video",
    "buffer_size": str(2 << 20),  # a whole key frame must fit in the UDP socket
}


def silent_seconds(address: str) -> float:
    return _SEGMENT_SECONDS if ".m3u" in address.lower() else SILENT_SECONDS


class _GrowingFile:
    """Waits at its end for more. It cannot seek, or FFmpeg would look for the end to learn the length."""

    def __init__(self, path: Path, patience: float) -> None:
        self._file, self._patience = path.open("rb", buffering=0), patience

    def read(self, size: int) -> bytes:
        deadline = time.monotonic() + self._patience
        while not (content := self._file.read(size)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        if not content:
            self._patience = 0  # FFmpeg asks several times before it believes an end
        return content


class LiveReader(PyAvReader):
    """Reads a stream if the request has an address, a growing file if it has patience, and else a finished file."""

    def __init__(self, request: Request) -> None:
        super().__init__(request.path, fps=request.fps, threads=request.threads)
        self._address, self._patience = request.address, request.patience
        if self._address:
            self.max_read_errors = 1  # the caller connects again

    def _open_container(self, options: dict[str, str]) -> Any:
        if self._address:
            options, timeout = options | _QUICK_START | _STREAM_OPTIONS, (_OPEN_SECONDS, silent_seconds(self._address))
            return open_input(self._address, options=options, timeout=timeout)
        if self._patience is None:
            return super()._open_container(options)
        file = _GrowingFile(self.path, self._patience)
        return open_input(file, options=options | _QUICK_START)
