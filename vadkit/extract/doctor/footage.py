"""How much footage there is, and how quickly one decoder turns it into the network's input."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np

from vadkit._runtime.machine import usable_cores
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError
from vadkit.extract.engines.base import Pixels
from vadkit.extract.feeding import can_split, decoders_and_threads
from vadkit.extract.planning import estimate_frames
from vadkit.extract.stepwise import cut_for
from vadkit.video.cutting import Piece
from vadkit.video.messages import Request
from vadkit.video.process import Decoder
from vadkit.video.sources import Source

DECODING_SECONDS = 6.0
_MOST_HEADERS = 200
_PARTS = 3  # of the folder, each decoded for its share of the time, since cameras differ
_DRAWN = "testsrc2=size=1280x720:rate=30:duration=3.2,format=yuv420p"


@dataclass
class FootageSurvey:
    videos: int
    frames: int = 0  # by the headers, like the clips
    clips: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    can_split: bool = True  # whether one video can keep many decoders at work
    threads: int = 1  # of each decoder
    # The rest describes the clips that were decoded.
    sizes: set[tuple[int, int]] = field(default_factory=set)
    samples: list[Pixels] = field(default_factory=list)
    seconds_a_clip: float = 0.0
    inputs_a_clip: float = 0.0  # for the network: not 1 for a stepwise backbone, or where still clips are skipped
    clip_seconds: float = 0.0  # how long a clip plays


def draw_video(folder: Path) -> Source:
    path = folder / "drawn.mp4"
    with av.open(_DRAWN, format="lavfi") as pattern, av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, width=1280, height=720, options={"preset": "superfast"})
        for frame in pattern.decode(video=0):
            frame.pict_type = av.video.frame.PictureType.NONE  # or every frame would stay a key frame
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Source("drawn", path)


def _pieces(sources: Sequence[Source], recipe: Recipe, footage: FootageSurvey) -> Generator[Piece, None, None]:
    """Go round the videos for as long as one can be read."""
    waiting = deque(sources)
    with Decoder() as decoder:
        while waiting:
            source = waiting.popleft()
            try:
                request = Request(source.path, threads=footage.threads, cut=cut_for([recipe]))
                with closing(decoder.read(request)) as messages:
                    yield from (message for message in messages if isinstance(message, Piece))
                waiting.append(source)
            except VadkitError as error:
                footage.failed[source.id] = str(error)


def _time_part(sources: Sequence[Source], recipe: Recipe, seconds: float, footage: FootageSurvey) -> np.ndarray | None:
    """Give the last three figures of `footage` for these videos, or None if none can be read."""
    with closing(_pieces(sources, recipe, footage)) as pieces:
        if (first := next(pieces, None)) is None:
            return None
        for sample in [first.pixels] if first.pixels else first.pictures[:1]:
            footage.samples.append([run.copy() for run in sample])
        started, clips, inputs, played = time.perf_counter(), 0, 0, 0.0  # not before: that was starting a process
        for piece in pieces:
            footage.sizes.add(piece.size)
            clips, played = clips + 1, played + piece.end - piece.start
            inputs += 1 if piece.pixels else len(piece.pictures)
            if (spent := time.perf_counter() - started) >= seconds:
                return np.array([spent, max(1, inputs), played]) / clips
    return None


def measure_footage(sources: Sequence[Source], recipe: Recipe, *, is_drawn: bool) -> FootageSurvey:
    """Of a large folder, an even sample stands for the rest."""
    sample = [sources[at] for at in np.linspace(0, len(sources) - 1, min(len(sources), _MOST_HEADERS), dtype=int)]
    lengths, refused = estimate_frames(sample)
    failed = {source.id: cause.removeprefix(f"{source.path}: ") for source, cause in refused.items()}
    failed |= {source.id: "is no ordinary file. Restore or remove it." for source in sample if _is_special(source.path)}
    readable = [source for source in sample if source.id not in failed]
    clips, scale = np.array([-(-lengths[source] // CLIP_FRAMES) for source in readable]), len(sources) / len(sample)
    footage = FootageSurvey(len(sources), round(sum(lengths.values()) * scale), round(clips.sum() * scale), failed)
    footage.can_split = can_split(cut_for([recipe])) and not any(source.path.is_dir() for source in readable)
    if not (footage.can_split or is_drawn):
        _, footage.threads = decoders_and_threads(usable_cores(), len(sources))
    shares = clips.clip(1) / clips.clip(1).sum()
    parts = ((shares.cumsum() - shares / 2) * _PARTS).astype(int)
    figures, weights = [], []
    for part in set(parts):
        own = [readable[at] for at in np.flatnonzero(parts == part)]
        if (found := _time_part(own, recipe, DECODING_SECONDS / _PARTS, footage)) is not None:
            figures.append(found)
            weights.append(shares[parts == part].sum())
    if not figures:
        video, cause = next(iter(footage.failed.items()))
        raise VadkitError(f"None of the videos can be read. {video}: {cause}")
    footage.seconds_a_clip, footage.inputs_a_clip, footage.clip_seconds = np.average(figures, 0, weights).tolist()
    return footage


def _is_special(path: Path) -> bool:
    return not (path.is_file() or path.is_dir())
