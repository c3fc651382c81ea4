"""Time `detect` and `train` on fixed cameras beside an earlier release, as whole commands that take turns.

    git worktree add ../earlier de11e11
    python scripts/benchmark_against_release.py DATA --earlier ../earlier --work FOLDER

`detect` gets UR Fall's test clips joined, 320 × 240 and always busy. `train` gets 100 files of 8 s, which are cut from
Ped2's normal clips. Stores and runs stay in FOLDER. Run it on a quiet machine.
"""

import argparse
import shutil
import sys
from collections import defaultdict
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
from benchmark_detection import FPS, join_test_clips
from measuring import Measured, join_footage, measure

SHORT_FILES, SHORT_FRAMES = 100, 80


class Side(NamedTuple):
    name: str
    checkout: Path
    backbone: str

    def vadkit(self, *arguments: object) -> Measured:
        return measure([sys.executable, "-m", "vadkit", *map(str, arguments)], self.checkout)

    def store(self, videos: Path, out: Path) -> Path:
        self.vadkit("extract", videos, "--backbone", self.backbone, "--out", out)
        return out


def write_short_files(ped2: Path, folder: Path) -> None:
    """They overlap, since Ped2 has too little footage for as many that differ."""
    clips = sorted((ped2 / "videos").glob("Train*"))
    frames = [each.to_ndarray(format="rgb24") for each in chain(*(av.open(clip).decode(video=0) for clip in clips))]
    folder.mkdir(parents=True)
    for number in range(SHORT_FILES):
        first = number * (len(frames) - SHORT_FRAMES) // SHORT_FILES
        with av.open(folder / f"{number:03}.mp4", "w") as container:
            stream = container.add_stream("libx264", rate=10, width=360, height=240, options={"preset": "veryfast"})
            for frame in frames[first : first + SHORT_FRAMES]:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
            container.mux(stream.encode())


def race(job: str, commands: dict[Side, list[object]], out: Path, rounds: int) -> None:
    """Each ratio is the median of the rounds' own, since a machine's speed drifts."""
    results = defaultdict(list)
    for _ in range(rounds):
        for side, command in commands.items():
            shutil.rmtree(out, ignore_errors=True)
            results[side].append(side.vadkit(*command, "--out", out))
    earlier = next(iter(results.values()))
    for side, own in results.items():
        cells = [job, side.name]
        for clock in ("seconds", "processor_seconds"):
            times, others = ([getattr(each, clock) for each in runs] for runs in (own, earlier))
            ratio = median(other / time for other, time in zip(others, times, strict=True))
            cells += [f"{median(times):.1f}", f"{ratio:.2f}×"]
        print("|", " | ".join([*cells, f"{max(each.peak_bytes for each in own) / 1e9:.1f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--earlier", type=Path, required=True, help="a checkout of that release")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    data, work, here = args.data.absolute(), args.work.absolute(), Path(__file__).parents[1]
    sides = [Side("earlier", args.earlier, "scene"), Side("scene", here, "scene"), Side("motion", here, "motion")]
    work.mkdir(parents=True, exist_ok=True)
    if not (long := work / f"long-{args.minutes:g}.mp4").exists():
        join_footage([join_test_clips(data / "ur-fall", work)[0]], long, round(60 * FPS * args.minutes))
    if not (work / "short").exists():
        write_short_files(data / "ucsd-ped2", work / "short" / "normal")

    detections: dict[Side, list[object]] = {}
    trainings: dict[Side, list[object]] = {}
    for side in sides:
        if not (run := work / f"run-{side.name}").exists():
            falls = side.store(data / "ur-fall" / "videos", work / f"falls-{side.name}")
            side.vadkit("train", "--features", falls, "--labels", data / "ur-fall" / "labels.csv", "--out", run)
        detections[side] = ["detect", run, long]
        trainings[side] = ["train", "--features", side.store(work / "short", work / f"short-{side.name}")]
    print("| job | backbone | s | speed-up | processor s | speed-up | GB |\n" + "| --- " * 7 + "|")
    race("detect", detections, work / "timed", args.rounds)
    race("train", trainings, work / "timed", args.rounds)


if __name__ == "__main__":
    main()
