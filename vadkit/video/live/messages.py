"""What passes between a live source's process and the one that scores its footage."""

from typing import Any, NamedTuple

from vadkit.video.cutting import Piece
from vadkit.video.messages import Request


class Connect(NamedTuple):
    request: Request
    is_watch: bool  # whether to drop footage rather than fall behind, and to pass the packets on


class Packet(NamedTuple):
    seconds: float  # when it is shown
    is_key: bool
    content: bytes


class Delivery(NamedTuple):
    """A piece, and what has happened since the one before it."""

    piece: Piece
    packets: list[Packet]  # in decoding order
    header: bytes  # an empty NUT file, which says how they are coded; empty if NUT cannot
    epoch: float  # the Unix time of second 0, judged by the latest packet
    dropped: float  # seconds
    resumes: bool  # whether the connection began with footage that an earlier one gave

    def shifted(self, seconds: float, frames: int) -> "Delivery":
        def shift(span: Any) -> Any:
            ends = {"start_frame": span.start_frame + frames, "end_frame": span.end_frame + frames}
            return span._replace(start=span.start + seconds, end=span.end + seconds, **ends)

        return self._replace(
            piece=shift(self.piece)._replace(steps=list(map(shift, self.piece.steps))),
            packets=[each._replace(seconds=each.seconds + seconds) for each in self.packets],
            epoch=self.epoch - seconds,
        )


class Ended(NamedTuple):
    cause: str
    is_refused: bool = False  # whether the server turned down the user or the password
    is_whole: bool = False  # whether it is of a known length, and was read to its end
