"""What the benchmarks share: real footage of a given length, and a command's time and memory."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import psutil


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int  # resident, summed over the command and its decoder processes
    output: str
    processor_seconds: float


def measure(command: list[str], folder: Path | None = None) -> Measured:
    """Run a command, in `folder` if one is given."""
    spent = sum(os.times()[2:4])
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=errors, cwd=folder)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                # Between its fork and its exec, a child reports all of its parent's memory again.
                distinct = [each for each in family if each is process or each.cmdline() != command]
                peak = max(peak, sum(each.memory_info().rss for each in distinct))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{' '.join(command)} failed:\n{errors.read()}")
        return Measured(seconds, peak, output.read(), sum(os.times()[2:4]) - spent)


def _frames(videos: Sequence[Path]) -> Iterator[av.VideoFrame]:
    for path in cycle(videos):
        with av.open(str(path)) as container:
            yield from container.decode(video=0)


def join_footage(videos: Path | Sequence[Path], out: Path, frames: int) -> Path:
    """Encode the first frames of some videos, or a folder's, as one H.264 video, going round if they run out."""
    videos = sorted(videos.iterdir()) if isinstance(videos, Path) else videos
    with av.open(str(out), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast"})
        for index, frame in enumerate(islice(_frames(videos), frames)):
            if index == 0:
                stream.codec_context.width, stream.codec_context.height = frame.width, frame.height
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.to_ndarray(format="rgb24"))))
        container.mux(stream.encode())
    return out
