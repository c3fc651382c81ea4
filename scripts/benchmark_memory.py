"""Show that peak memory does not follow the size of the job: each command at one size, and at ten times it.

python scripts/benchmark_memory.py FOLDER_OF_VIDEOS
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import join_footage, measure

VADKIT = [sys.executable, "-m", "vadkit"]
# A small network with ten crops, so that the pipeline's own memory is not hidden behind the model's.
EXTRACT = [*VADKIT, "extract", "--backbone", "timm:test_resnet", "--weights", "random", "--device", "cpu"]


def extraction_peak(video: Path, copies: int, work: Path, *options: str) -> int:
    (work / "videos").mkdir()
    for number in range(copies):
        os.link(video, work / "videos" / f"{number}.mp4")
    peak = measure([*EXTRACT, str(work / "videos"), "--out", str(work / "store"), *options]).peak_bytes
    shutil.rmtree(work / "videos")
    shutil.rmtree(work / "store")
    return peak


def training_peak(videos: int, work: Path) -> int:
    """Train on arrays of 400 clips × 10 crops × 1,024 values: 16 MB each, and 1.3 MB once pooled."""
    np.save(work / "array.npy", np.random.default_rng(0).random((400, 10, 1024), np.float32))
    for number in range(videos):
        path = work / f"arrays-{videos}" / ("normal", "abnormal")[number % 2] / f"{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(work / "array.npy", path)
    options = ["--features", str(work / f"arrays-{videos}"), "--out", str(work / f"run-{videos}"), "--device", "cpu"]
    return measure([*VADKIT, "train", "--model", "sultani", *options, "--set", "epochs=1"]).peak_bytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path, help="a folder of real videos of one size")
    footage = parser.parse_args().footage
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        videos = {frames: join_footage(footage, work / f"{frames}.mp4", frames) for frames in (32, 800, 8000)}
        extraction_peak(videos[32], 1, work)  # compiles the model
        cases = {
            "extract, a video of 800 frames": lambda n: extraction_peak(videos[800 * n], 1, work),
            "the same with decord": lambda n: extraction_peak(videos[800 * n], 1, work, "--decoder", "decord"),
            "extract, 25 videos": lambda n: extraction_peak(videos[32], 25 * n, work),
            "train, a store of 5 GB": lambda n: training_peak(300 * n, work),
        }
        print("| job | peak MB | at ten times the size | ratio |\n| --- | --- | --- | --- |")
        for name, peak in cases.items():
            small, large = peak(1), peak(10)
            print(f"| {name} | {small / 1e6:.0f} | {large / 1e6:.0f} | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
