"""Pieces of a growing file or a stream, on one clock across reconnections."""

import logging
import math
import os
import threading
import time
from collections.abc import Generator, Iterator
from itertools import groupby
from pathlib import Path

from vadkit._io.addresses import safe_address
from vadkit._runtime.children import LOST, Child
from vadkit.errors import VadkitError
from vadkit.extract.settings import check_fps
from vadkit.video.cutting import Cut
from vadkit.video.live.messages import Connect, Delivery, Ended
from vadkit.video.messages import Request
from vadkit.video.process import STALL_SECONDS

log = logging.getLogger(__name__)

FINISHED_SECONDS = 10.0  # without anything new, after which a recording has ended
_SCHEMES = ("http", "https", "rtsp", "rtsps", "rtmp", "rtmps", "tcp", "udp", "rtp")
_NEVER_GROW = (".mp4", ".m4v", ".mov", ".avi")  # their index comes last
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
_FIRST_WAIT, _LONGEST_WAIT, _STEADY_SECONDS = 0.5, 15.0, 10.0
_BEHIND_SECONDS, _REMIND_SECONDS = 3.0, 30.0
_LIGHTER = "Use a lighter backbone, a smaller stream or a GPU."


def waits() -> Iterator[float]:
    """Give the seconds to wait after each of a series of failures."""
    seconds = _FIRST_WAIT
    while True:
        yield seconds
        seconds = min(2 * seconds, _LONGEST_WAIT)


def source_name(source: str) -> str:
    """Refuse a source that cannot be read, and give its name without any password."""
    scheme, is_stream, _ = source.partition("://")
    if not is_stream and os.path.isfile(source):
        return source
    name = safe_address(source if is_stream else source.rpartition("@")[2].partition("?")[0])
    if not is_stream:
        raise VadkitError(f"{name}: is no file. Give one growing file, or an address such as rtsp://camera/stream.")
    if scheme.lower() == "srt":
        raise VadkitError(f"{name}: PyAV is built without SRT. Relay the stream as RTSP, as MediaMTX does.")
    if scheme.lower() not in _SCHEMES:
        raise VadkitError(f"{name}: is no stream that vadkit reads. Use one of: {', '.join(_SCHEMES)}.")
    return name


def stretches(connections: Iterator[Iterator[Delivery]]) -> Iterator[tuple[tuple[int, int], Iterator[Delivery]]]:
    """Divide the connections where the picture changes size, and give each part with its size."""
    for deliveries in connections:
        yield from groupby(deliveries, lambda delivery: delivery.piece.size)


class LiveSource:
    """With the name of a `camera`, it serves a watch: it keeps the packets, and drops footage to stay current."""

    def __init__(self, source: str, *, fps: float | None, give_up_after: float, camera: str | None = None) -> None:
        self.name = f"{camera} ({source_name(source)})" if camera else source_name(source)
        if not (0 <= give_up_after <= 1e8 or camera):
            raise VadkitError(f"--give-up-after cannot be {give_up_after}. Give 0 or more seconds.")
        check_fps(fps)
        scheme, is_stream, rest = source.partition("://")
        self._patience, self._is_watch = give_up_after, camera is not None
        if is_stream:
            self._request = Request(Path(os.devnull), fps=fps, address=f"{scheme.lower()}://{rest}")
        else:
            self._patience = min(give_up_after, FINISHED_SECONDS) if camera else give_up_after
            is_finished = camera and source.lower().endswith(_NEVER_GROW)
            self._request = Request(Path(source).absolute(), fps=fps, patience=None if is_finished else self._patience)
        self._child: Child | None = None
        self._stopping = threading.Event()
        self._seconds, self._frames, self._reminded_at = 0.0, 0, -math.inf
        self._heard_at, self._ended = time.monotonic(), Ended("it sent no frame")
        self.trouble: str | None = None  # why it is down
        self.reconnections, self.dropped_seconds, self.dropped_at = 0, 0.0, -math.inf

    @property
    def is_stream(self) -> bool:
        return self._request.address is not None

    def stop(self) -> None:
        """From any thread: end the footage now."""
        self._stopping.set()
        if child := self._child:
            child.process.kill()

    def connections(self, cut: Cut) -> Generator[Iterator[Delivery], None, None]:
        """Yield what each connection delivers, until nothing has come for `give_up_after` seconds."""
        connect, self._heard_at = Connect(self._request._replace(cut=cut), self._is_watch), time.monotonic()
        pauses = waits()
        try:
            while not self._stopping.is_set():
                frames_before, began = self._frames, time.monotonic()
                yield self._on_one_clock(self._receive(connect))
                if self._stopping.is_set() or not self._goes_on(has_news=self._frames > frames_before):
                    break
                pauses = waits() if self._heard_at - began > _STEADY_SECONDS else pauses
                self._stopping.wait(min(next(pauses), max(_FIRST_WAIT, self._patience - self._quiet_seconds)))
        finally:
            self._close()
        if not (self._frames or self._stopping.is_set()):
            if self.is_stream:
                remedy = "Check the address"
            else:
                remedy = "Check it" if self._is_watch else "Record as .ts or .mkv; a finished file needs no --follow"
            raise VadkitError(f"{self.name}: cannot be followed: {self._ended.cause}. {remedy}.")
        if not self._stopping.is_set():
            log.info("%s: has nothing new, so it has ended.", self.name)

    @property
    def _quiet_seconds(self) -> float:
        return time.monotonic() - self._heard_at

    def _goes_on(self, *, has_news: bool) -> bool:
        cause, is_refused, is_whole = self._ended
        if is_refused:
            raise VadkitError(
                f"{self.name}: refused the user or the password ({cause}). Correct them and start again. "
                "It is not tried a second time, since cameras lock the account."
            )
        patience = min(self._patience, FINISHED_SECONDS) if is_whole else self._patience
        if not self._request.address or not (has_news or self._quiet_seconds < patience):
            return False
        if not is_whole and not self.trouble:
            what = "the stream dropped" if self._frames else "gives no footage"
            log.warning("%s: %s: %s. Trying again.", self.name, what, cause)
        self.trouble = None if is_whole else cause
        return True

    def _close(self) -> None:
        if child := self._child:
            self._child = None
            child.close()

    def _receive(self, connect: Connect) -> Iterator[Delivery]:
        """A process of its own decodes it, so that a crash or a hang costs one connection."""
        patience, message = 2 * STALL_SECONDS + (connect.request.patience or 0), None
        try:
            child = self._child = self._child or Child("vadkit.video.live.worker", _ENVIRONMENT)
            child.send(connect)
            while not (isinstance(message, Ended) or self._stopping.is_set()):
                message = child.receive(patience)
                if isinstance(message, Delivery):
                    yield message
        except (OSError, *LOST) as error:
            self._ended = Ended(f"its decoder {'hung' if isinstance(error, TimeoutError) else 'crashed'}")
        finally:
            if isinstance(message, Ended):
                self._ended = message
            else:
                self._close()

    def _on_one_clock(self, deliveries: Iterator[Delivery]) -> Iterator[Delivery]:
        offset, lateness, asked_at, first = None, 0.0, time.monotonic(), self._frames
        for delivery in deliveries:
            now, length = time.monotonic(), delivery.piece.end - delivery.piece.start
            # A long wait for the source means that everything before it has been caught up with.
            is_caught_up = offset is None or now - asked_at > 2 * length + 1
            lateness = 0.0 if is_caught_up else max(0.0, lateness + now - self._heard_at - length)
            if offset is None:
                outage = max(0.0, now - self._heard_at - length) if first and not delivery.resumes else 0.0
                offset = self._seconds + outage - delivery.piece.start
                if first:
                    self.reconnections += 1
                if self.trouble:
                    log.warning("%s: the stream is back after %.1f s.", self.name, now - self._heard_at)
                self.trouble = None
            if delivery.dropped:
                self.dropped_seconds, self.dropped_at = self.dropped_seconds + delivery.dropped, now
                self._remind(f"cannot keep up, so frames are dropped: {self.dropped_seconds:.0f} s of footage so far")
            elif lateness > _BEHIND_SECONDS and not self._is_watch:
                self._remind(f"falling behind, by {lateness:.0f} s so far")
            delivery = delivery.shifted(offset, first)
            self._heard_at, self._seconds, self._frames = now, delivery.piece.end, delivery.piece.end_frame
            yield delivery
            asked_at = time.monotonic()

    def _remind(self, fault: str) -> None:
        if time.monotonic() - self._reminded_at > _REMIND_SECONDS:
            self._reminded_at = time.monotonic()
            log.warning("%s: %s. %s", self.name, fault, _LIGHTER)
