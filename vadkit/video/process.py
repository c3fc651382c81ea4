"""The pipeline's handle on a decoder process."""

import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any, Self

from vadkit._runtime.children import LOST, Child
from vadkit.errors import VadkitError, our_fault
from vadkit.video.cutting import Cut, Piece
from vadkit.video.messages import Failed, Finished, Heartbeat, Request
from vadkit.video.readers.base import Header
from vadkit.video.segments import Survey
from vadkit.video.shared import Arena, Parcel

STALL_SECONDS = 30.0
_WORKER = "vadkit.video.worker"
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",  # its pictures are too small to share out, and the other cores have work
    # glibc would hand each large frame's pages back to the system, and then wait for fresh ones.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class DecoderLost(VadkitError):
    """The process crashed or hung, which need not be the file's fault."""


class Decoder:
    """Starts its process when first needed, and again after losing it."""

    def __init__(self, stall_seconds: float | None = None) -> None:
        self._stall_seconds = stall_seconds or STALL_SECONDS
        self._child: Child | None = None
        self._arena: Arena | None = None
        self._is_cancelled = False

    def read(self, request: Request) -> Generator[Piece | Finished, None, None]:
        """Yield a video's pieces and then its description. One more try follows a crash or a hang."""
        try:
            for message in self._ask(request):
                if isinstance(message, Piece):
                    request = request._replace(first_frame=message.end_frame)
                yield message
        except DecoderLost:
            if self._is_cancelled:
                raise
            yield from self._ask(request)

    def read_header(self, path: Path) -> Header:
        return Header(**self._answer_to(Request(path, asks_for="header")))

    def survey(self, request: Request) -> Survey:
        """Raise VadkitError for a video that only one decoder can read."""
        return Survey(**self._answer_to(request._replace(asks_for="survey")))

    def describe(self, path: Path, fps: float | None) -> dict[str, Any]:
        """Decode a whole video for its description alone."""
        return self._answer_to(Request(path, fps=fps, cut=Cut(), first_frame=sys.maxsize))

    def cancel(self) -> None:
        """From any thread: make a waiting `read` fail now."""
        self._is_cancelled = True
        if child := self._child:
            child.process.kill()

    def close(self) -> None:
        if child := self._child:
            self._child = self._arena = None
            child.close()

    def _answer_to(self, request: Request) -> dict[str, Any]:
        (finished,) = self._ask(request)
        assert isinstance(finished, Finished)
        return finished.description

    def _ask(self, request: Request) -> Generator[Piece | Finished, None, None]:
        if self._child is None:
            self._child, self._arena = Child(_WORKER, _ENVIRONMENT), Arena()
        child, arena, message = self._child, self._arena, None
        assert arena
        try:
            child.send(request._replace(arena=arena.address))
            while not isinstance(message, Finished):
                message = child.receive(self._stall_seconds)
                if isinstance(message, Failed):
                    raise VadkitError(message.cause)
                if isinstance(message, Parcel):
                    yield arena.unpack(message)
                elif not isinstance(message, Heartbeat):
                    yield message
        except TimeoutError as error:
            raise DecoderLost(
                f"its decoder hung for {self._stall_seconds:.0f} s. Check the disk, or export it again as H.264."
            ) from error
        except LOST as error:
            cause = child.cause_of_death()
            if child.process.returncode > 0:  # Python gave up, as on a failed import; a codec dies by a signal
                raise DecoderLost(f"its decoder stopped, because {our_fault(cause)}") from error
            raise DecoderLost(f"its decoder crashed ({cause}). Export it again as H.264.") from error
        finally:
            if not isinstance(message, Finished | Failed):
                self.close()  # it is dead, stuck, or still sending a video that nobody wants

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
