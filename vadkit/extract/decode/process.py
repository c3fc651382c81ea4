"""The pipeline's handle on a decoder process."""

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Self

from vadkit.errors import VadkitError
from vadkit.extract.decode.messages import Clip, Failed, Finished, Heartbeat, Request

STALL_SECONDS = 30.0


class DecoderLost(VadkitError):
    """The process crashed or hung, which need not be the file's fault."""


class Decoder:
    """Starts its process when first needed, and again after losing it."""

    def __init__(self, stall_seconds: float | None = None) -> None:
        self._stall_seconds = stall_seconds or STALL_SECONDS
        self._process: subprocess.Popen[bytes] | None = None
        self._is_cancelled = False

    def read(self, request: Request) -> Generator[Clip | Finished, None, None]:
        """Yield a video's clips and then its description. One more try follows a crash or a hang."""
        try:
            for message in self.read_once(request):
                if isinstance(message, Clip):
                    request = request._replace(first_clip=message.number + 1)
                yield message
        except DecoderLost:
            if self._is_cancelled:
                raise
            yield from self.read_once(request)

    def estimate_frames(self, path: Path) -> int:
        (finished,) = self.read_once(Request(path))
        assert isinstance(finished, Finished)
        return finished.description["frames"]

    def cancel(self) -> None:
        """From any thread: make a waiting `read` fail now."""
        self._is_cancelled = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            with suppress(OSError):
                self._stream.close()

    def _start(self) -> subprocess.Popen[bytes]:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.settimeout(self._stall_seconds)
            self._stream = ours.makefile("rwb")
            # Not multiprocessing: that would rerun the user's script, and Dask's workers may have no children.
            return subprocess.Popen(
                [sys.executable, "-P", "-m", "vadkit.extract.decode.worker"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the pipeline, which then stops its decoders in order
            )

    def read_once(self, request: Request) -> Generator[Clip | Finished, None, None]:
        process = self._process = self._process or self._start()
        message = None
        try:
            pickle.dump(request, self._stream)
            self._stream.flush()
            while not isinstance(message, Finished):
                message = pickle.load(self._stream)
                if isinstance(message, Failed):
                    raise VadkitError(message.cause)
                if not isinstance(message, Heartbeat):
                    yield message
        except TimeoutError as error:
            raise DecoderLost(
                f"its decoder hung for {self._stall_seconds:.0f} s. Check the disk, or export it again as H.264."
            ) from error
        except (EOFError, ConnectionError, pickle.UnpicklingError) as error:
            status = process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise DecoderLost(f"its decoder crashed ({cause}). Export it again as H.264.") from error
        finally:
            if not isinstance(message, Finished | Failed):
                self.close()  # it is dead, stuck, or still sending a video that nobody wants

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
