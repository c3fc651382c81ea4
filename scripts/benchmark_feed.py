"""Time what feeds the networks, on one long H.264 video that is made from real footage.

    python scripts/benchmark_feed.py A_VIDEO --cores 1 2                 # clips a second on so many cores
    python scripts/benchmark_feed.py A_VIDEO --cores 1 2 --torchcodec    # and TorchCodec's
    python scripts/benchmark_feed.py A_VIDEO --ffmpeg                    # processor time, beside `ffmpeg -f null`

The video's first 240 frames are resized, given a sensor's noise and repeated. The feed is the whole pipeline, from
the file to the store, with a stand-in for the network. The sides take turns, and figures are medians. It needs Linux.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
import numpy as np

from vadkit.extract.engines.base import Engine, Pixels, Rows
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.pipeline import Pipeline
from vadkit.extract.planning import estimate_frames
from vadkit.extract.progress import Progress
from vadkit.extract.settings import Settings
from vadkit.extract.summary import Summary
from vadkit.video.sources import find_sources

# width, height, bits a second
SIZES = {"240p": (320, 240, 400_000), "720p": (1280, 720, 2_000_000), "1080p": (1920, 1080, 4_000_000)}
SAMPLE_FRAMES, FRAMES_A_GOP, FPS = 240, 60, 30


def make_sample(source: Path | None, size: str, out: Path) -> Path:
    """Encode a video's first frames as a camera would. Without a video, a test pattern stands in."""
    width, height, bit_rate = SIZES[size]
    opened = av.open(str(source)) if source else av.open("testsrc2=size=1280x720:rate=30", format="lavfi")
    with opened as original, av.open(str(out), "w") as container:
        options = {"preset": "veryfast", "g": str(FRAMES_A_GOP)}
        stream = container.add_stream("libx264", rate=FPS, width=width, height=height, options=options)
        stream.bit_rate = bit_rate
        grain = np.random.default_rng(0).integers(-3, 4, (height + SAMPLE_FRAMES, width), np.int16)
        for number, frame in enumerate(islice(original.decode(video=0), SAMPLE_FRAMES)):
            planes = frame.to_ndarray(width=width, height=height, format="yuv420p").copy()
            noise = np.roll(grain[number : number + height], 101 * number * number, axis=1)
            planes[:height] = (planes[:height] + noise).clip(0, 255)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    return out


def repeat(sample: Path, clips: int, out: Path) -> Path:
    """Join copies of a sample, without encoding them again, until they hold so many clips."""
    with av.open(str(sample)) as original, av.open(str(out), "w") as container:
        source = original.streams.video[0]
        stream = container.add_stream_from_template(source)
        packets = [packet for packet in original.demux(source) if packet.size]
        for first_frame in range(0, 16 * clips, len(packets)):
            shift = round(first_frame / FPS / source.time_base)
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts, copy.duration = packet.pts + shift, packet.dts + shift, packet.duration
                copy.time_base, copy.is_keyframe, copy.stream = source.time_base, packet.is_keyframe, stream
                container.mux(copy)
    return out


class StandInEngine(Engine):
    """Gives a few of each clip's pixels as its features, at once."""

    queue_bytes = 512 << 20

    def __init__(self, row_shape: tuple[int, int], cores: int) -> None:
        super().__init__(name="none", device="cpu", precision="float32", batch_clips=4)
        self._row_shape, self.decoding_cores = row_shape, cores

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        rows = np.float32([np.resize(runs[0].reshape(-1)[::997], self._row_shape) for runs in clips])
        return lambda: (rows, self.record)


class Fed(NamedTuple):
    clips_a_second: float
    processor_ms_a_clip: float  # that of child processes included
    features: np.ndarray | None = None


def _processor_seconds() -> float:
    return sum(os.times()[:4])


def timed(job: Callable[[], int]) -> Fed:
    """`job` gives the clips that it read."""
    started, processor_seconds = time.perf_counter(), _processor_seconds()
    clips = job()
    return Fed(clips / (time.perf_counter() - started), 1000 * (_processor_seconds() - processor_seconds) / clips)


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """Take every other core where there are enough, since neighbours may be two threads of one."""
    allowed = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, (allowed[::2] if 2 * cores <= len(allowed) else allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def feed(video: Path, backbone: FrozenBackbone, cores: int, decoder: str = "pyav") -> Fed:
    recipe, settings = backbone.recipe, Settings(backbone=backbone.recipe.backbone, decoder=decoder)
    lengths, _ = estimate_frames(find_sources([video]))
    engine = StandInEngine((recipe.crops, recipe.dim), cores)
    with tempfile.TemporaryDirectory() as folder, limited_to(cores):
        summary = Summary(store=Path(folder))

        def run() -> int:
            with closing(Progress(summary, lengths, show=False)) as progress:
                Pipeline(summary.store, recipe, settings, [engine], progress).run(lengths)
            if summary.failed:
                raise RuntimeError(*summary.failed.values())
            return summary.clips

        return timed(run)._replace(features=np.load(summary.store / f"{video.stem}.npy"))


def feed_by_torchcodec(video: Path, backbone: FrozenBackbone, cores: int) -> Fed:
    """Decode on FFmpeg's threads, and resize by TorchCodec's own transform, which is not the recipe's exact filter."""
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    def run() -> int:
        decoder = VideoDecoder(video, num_ffmpeg_threads=cores, transforms=[Resize(backbone.recipe.resize)])
        starts = range(0, len(decoder), 16)
        for start in starts:
            frames = [min(start + frame, len(decoder) - 1) for frame in backbone.recipe.frames_used]
            decoder.get_frames_at(frames)
        return len(starts)

    with limited_to(cores):
        return timed(run)


def decode_by_ffmpeg(video: Path, cores: int) -> Fed:
    def run() -> int:
        subprocess.run(["ffmpeg", "-v", "error", "-i", str(video), "-f", "null", "-"], check=True)
        with av.open(str(video)) as container:
            return container.streams.video[0].frames // 16

    with limited_to(cores):
        return timed(run)


def race(sides: dict[str, Callable[[], Fed]], rounds: int) -> None:
    results: dict[str, list[Fed]] = {name: [] for name in sides}
    for _ in range(rounds):
        for name, side in sides.items():
            results[name].append(side())
    first = next(iter(results.values()))
    print("| feed | clips/s | ratio | processor ms a clip | largest difference, of 255 |\n" + "| --- " * 5 + "|")
    for name, own in results.items():
        rate = median(each.clips_a_second for each in own)
        ratio = rate / median(each.clips_a_second for each in first)
        cost = median(each.processor_ms_a_clip for each in own)
        difference = "" if own[0].features is None else f"{np.abs(own[0].features - first[0].features).max():.0e}"
        print(f"| {name} | {rate:.3g} | {ratio:.2f}× | {cost:.0f} | {difference} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path, help="real footage")
    parser.add_argument("--size", choices=SIZES, default="1080p")
    parser.add_argument("--backbone", default="x3d", help="whose frames are fed; the Kinetics ones all take the same")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--clips", type=int, default=450, help="the video's length")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torchcodec", action="store_true")
    parser.add_argument("--ffmpeg", action="store_true")
    args = parser.parse_args()
    weights = None if args.backbone == "motion" else "random"
    backbone = FrozenBackbone(Settings(backbone=args.backbone, weights=weights, fast=args.fast))
    with tempfile.TemporaryDirectory() as folder:
        sample = make_sample(args.video, args.size, Path(folder, "sample.mp4"))
        video = repeat(sample, args.clips, Path(folder, "long.mp4"))
        sides: dict[str, Callable[[], Fed]] = {}
        for cores in args.cores:
            sides[f"vadkit on {cores}"] = partial(feed, video, backbone, cores)
            if args.torchcodec:
                sides[f"TorchCodec on {cores}"] = partial(feed_by_torchcodec, video, backbone, cores)
            if args.ffmpeg:
                sides[f"ffmpeg on {cores}, decoding only"] = partial(decode_by_ffmpeg, video, cores)
        race(sides, args.rounds)


if __name__ == "__main__":
    main()
