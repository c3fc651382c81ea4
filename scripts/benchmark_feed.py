"""Time what feeds the networks beside `ffmpeg -f null`, on 1080p H.264.

    python scripts/benchmark_feed.py A_1080P_VIDEO
    python scripts/benchmark_feed.py FOLDER_OF_VIDEOS    # their first seconds, enlarged, with a sensor's noise

Each figure is processor time, that of child processes included, as a ratio to ffmpeg's just before and after it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from measuring import join_footage

from vadkit.scene.measuring.backbones import STEPWISE
from vadkit.video.cutting import Cut
from vadkit.video.messages import Request
from vadkit.video.process import Decoder
from vadkit.video.sampling import Sampling

ALL_FRAMES = tuple(range(16))
FEEDS = {
    "scene": Cut(step_cutter=STEPWISE["scene"][-1].cutter),
    "timm:NAME": Cut((4, 12), sampling=Sampling((256, 340))),
    "xclip": Cut(ALL_FRAMES[::2], sampling=Sampling((256, 340))),
    "Kinetics": Cut(ALL_FRAMES, sampling=Sampling((340, 256))),
    "Kinetics --fast": Cut(ALL_FRAMES, sampling=Sampling((340, 256), is_quick=True, skips_still=True)),
}


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def enlarge(folder: Path, work: Path) -> Path:
    small = join_footage(folder, work / "small.mp4", 120)
    encoding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "4M", "-g", 60]
    ffmpeg("-i", small, "-vf", "scale=1920:1080,noise=alls=5:allf=t", *encoding, work / "large.mp4")
    return work / "large.mp4"


def repeat(video: Path, times: int, out: Path) -> Path:
    ffmpeg("-stream_loop", times - 1, "-i", video, "-an", "-c", "copy", out)
    return out


def processor_seconds(job: Callable[[], object]) -> float:
    before = sum(os.times()[:4])
    job()
    return sum(os.times()[:4]) - before


def feed(video: Path, cut: Cut) -> None:
    """Start a decoder and take every piece, touching each page of its pixels."""
    with Decoder() as decoder:
        for piece in decoder.read(Request(video, cut=cut)):
            for run in getattr(piece, "pixels", ()):
                run.reshape(-1)[::1024].sum()


def extract_scene(video: Path, work: Path) -> None:
    command = [sys.executable, "-m", "vadkit", "extract", video, "--backbone", "scene", "--json"]
    done = subprocess.run([*command, "--out", tempfile.mkdtemp(dir=work)], check=True, capture_output=True)
    assert json.loads(done.stdout)["extracted"]


def compare(jobs: dict[str, Callable[[], None]], video: Path, rounds: int) -> None:
    baseline = partial(processor_seconds, partial(ffmpeg, "-i", video, "-f", "null", "-"))
    before = baseline()
    for name, job in jobs.items():
        results = []
        for _ in range(rounds):
            ours, after = processor_seconds(job), baseline()
            results.append((ours, (before + after) / 2, 2 * ours / (before + after)))
            before = after
        print("| {} | {:.1f} | {:.1f} | {:.2f}× |".format(name, *map(median, zip(*results, strict=True))), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path, help="a 1080p video of some seconds, or a folder of smaller ones")
    parser.add_argument("--feeds", nargs="*", choices=FEEDS, default=list(FEEDS))
    parser.add_argument("--repeats", type=int, default=6, help="how often the video is played for a feed")
    parser.add_argument("--scene-repeats", type=int, default=30, help="and for the whole command; 0 leaves it out")
    parser.add_argument("--rounds", type=int, default=3, help="timings, of which the median is given")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        clip = enlarge(args.footage, work) if args.footage.is_dir() else args.footage
        print("| job | vadkit s | ffmpeg s | ratio |\n| --- | --- | --- | --- |")
        if args.feeds:
            video = repeat(clip, args.repeats, work / "feed.mp4")
            compare({f"feed, {name}": partial(feed, video, FEEDS[name]) for name in args.feeds}, video, args.rounds)
        if args.scene_repeats:
            extract_scene(clip, work)  # downloads and compiles
            video = repeat(clip, args.scene_repeats, work / "scene.mp4")
            compare({"all of `extract --backbone scene`": partial(extract_scene, video, work)}, video, args.rounds)


if __name__ == "__main__":
    main()
