"""Time vadkit-extract beside the reference recipe: whole commands, warm cache, ten crops, the same footage.

    python scripts/benchmark_extraction.py FOLDER_OF_VIDEOS --backbones sf50
    python scripts/benchmark_extraction.py FOLDER_OF_VIDEOS --device cuda --compile
    python scripts/benchmark_extraction.py FOLDER_OF_VIDEOS --peers    # against what a user could make of it

Run it on a quiet machine. It needs no download: speed does not depend on the weights' values.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import reference_recipe
import torch
from measuring import Measured, join_footage, measure
from peers import PEERS, features_by_peer

from vadkit.extract.engines import start_engines
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings

GFLOP_A_CROP = {"sf50": 100.6, "i3d": 113.6, "x3d": 9.5, "sf": 192.8, "mvit": 339.9}
# Enough that starting up is a small part of vadkit's time, and few enough that the reference ends.
CPU_CLIPS = {"sf50": 12, "i3d": 10, "x3d": 48, "sf": 4, "mvit": 4}
GPU_CLIPS = 700
UCF_CRIME_CLIPS = 860_000
STAGES = ("decode", "transfer", "network", "write")


def matmul_peak_gflops(device: str) -> float:
    """Measure in the precision that vadkit uses there by default."""
    size, dtype = (2048, torch.float32) if device == "cpu" else (8192, torch.float16)
    matrix = torch.randn(size, size, dtype=dtype, device=device)
    seconds = []
    # torch's MKL leaves AVX-512 unused on AMD's processors, where numpy's OpenBLAS is the faster.
    for each in [matrix] * 10 + ([matrix.numpy()] * 10 if device == "cpu" else []):
        start = time.perf_counter()
        (each @ each)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * size**3 / min(seconds) / 1e9


def run_vadkit(name: str, video: Path, work: Path, options: list[str]) -> tuple[Measured, np.ndarray]:
    command = [sys.executable, "-m", "vadkit", "extract", "--backbone", name, "--json", *options]
    command += ["--weights", str(work / "weights.pyth"), "--out", str(work / "store")]
    subprocess.run([*command, str(work / "warm-up.mp4")], check=True, capture_output=True)
    measured = measure([*command, str(video)])
    features = np.load(work / "store" / f"{video.stem}.npy")
    shutil.rmtree(work / "store")
    return measured, features


def compare(name: str, clips: int, work: Path, args: argparse.Namespace) -> list[dict[str, Any]]:
    video = join_footage(args.footage, work / "footage.mp4", 16 * clips)
    script = [sys.executable, reference_recipe.__file__, name, str(work / "weights.pyth")]
    reference = measure([*script, str(video), str(work / "reference.npy"), args.device])
    expected = np.load(work / "reference.npy")
    peak = matmul_peak_gflops(args.device)
    variants = [[], *([["--fast"]] if name != "mvit" else []), *([["--compile"]] if args.compile else [])]
    rows = []
    for variant in variants:
        ours, features = run_vadkit(name, video, work, ["--device", args.device, *variant])
        stages = json.loads(ours.output)["stage_seconds"]
        rate = clips / ours.seconds
        row = {
            "backbone": " ".join([name, *variant]),
            "clips": clips,
            "reference s": f"{reference.seconds:.0f}",
            "vadkit s": f"{ours.seconds:.1f}",
            "speed-up": f"{reference.seconds / ours.seconds:.2f}×",
            "clips/s": f"{rate:.3g}",
            f"of peak ({peak:.0f} GFLOP/s)": f"{rate * 10 * GFLOP_A_CROP[name] / peak:.0%}",
            " / ".join(STAGES) + " %": " / ".join(f"{100 * stages[s] / sum(stages.values()):.1f}" for s in STAGES),
            "GB, vadkit / reference": f"{ours.peak_bytes / 1e9:.1f} / {reference.peak_bytes / 1e9:.1f}",
            "error": f"{np.abs(features - expected).max() / np.abs(expected).max():.0e}",
            "UCF-Crime days": f"{UCF_CRIME_CLIPS / rate / 86400:.3g}",
        }
        if args.device != "cpu":
            row["GPU busy"] = f"{(stages['transfer'] + stages['network']) / ours.seconds:.0%}"
        rows.append(row)
    return rows


def engine_seconds(name: str, clips: int, work: Path, device: str) -> float:
    """Time the engine alone, on a clip that is already decoded, resized and normalised."""
    settings = Settings(backbone=name, weights=str(work / "weights.pyth"), device=device)
    engine = start_engines(FrozenBackbone(settings), settings)[0]
    pixels = next(reference_recipe.read_clips(work / "warm-up.mp4"))
    is_torch = engine.record["engine"] != "openvino"
    ready = engine._preprocess([torch.from_numpy(pixels).to(engine.record["device"]) if is_torch else pixels])
    engine._preprocess = lambda _runs: ready
    with engine.running():
        engine.submit([[pixels]] * engine.batch_clips)()
        start = time.perf_counter()
        sizes = [min(engine.batch_clips, clips - done) for done in range(0, clips, engine.batch_clips)]
        for collect in [engine.submit([[pixels[:1, :1, :1]]] * size) for size in sizes]:
            collect()
        return time.perf_counter() - start


def report_overhead(name: str, clips: int, work: Path, args: argparse.Namespace) -> None:
    video = join_footage(args.footage, work / "long.mp4", 16 * clips)
    whole, _ = run_vadkit(name, video, work, ["--device", args.device])
    alone = engine_seconds(name, clips, work, args.device)
    print(
        f"{name} on {clips} clips: whole command {whole.seconds:.1f} s, engine alone {alone:.1f} s, "
        f"overhead {whole.seconds / alone:.2f}×"
    )


def race_peers(name: str, work: Path, args: argparse.Namespace) -> list[dict[str, Any]]:
    """Time a decoded clip's way to its features, with every side started and compiled, and the sides taking turns."""
    weights, pixels = work / "weights.pyth", next(reference_recipe.read_clips(work / "warm-up.mp4"))
    settings = Settings(backbone=name, weights=str(weights), device=args.device, crops=args.crops)
    (engine,) = start_engines(FrozenBackbone(settings), settings)
    sides = {"vadkit": lambda: engine.submit([[pixels]] * engine.batch_clips)()[0]}
    for peer in args.peers or PEERS:
        sides[peer] = partial(features_by_peer, PEERS[peer](name, weights, args.device), pixels, args.crops)
    seconds, processor_seconds, found = defaultdict(list), defaultdict(list), {}
    for _ in range(1 + args.rounds):  # the first warms up
        for side, run in sides.items():
            with engine.running() if side == "vadkit" else nullcontext():
                started, processor_started = time.perf_counter(), time.process_time()
                found[side] = run()
                seconds[side].append((time.perf_counter() - started) / len(found[side]))
                processor_seconds[side].append((time.process_time() - processor_started) / len(found[side]))
    ours, rows = found["vadkit"][0], []
    for side in sides:
        row: dict[str, Any] = {"backbone": name, "side": side}
        for clock, times in ("s", seconds), ("processor s", processor_seconds):
            row[f"{clock} a clip"] = f"{median(times[side][1:]):.3g}"
            row[f"{clock}, ratio"] = f"{median(times[side][1:]) / median(times['vadkit'][1:]):.2f}×"
        rows.append(row | {"error": f"{np.abs(found[side][0] - ours).max() / np.abs(ours).max():.0e}"})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path, help="a folder of real videos of one size")
    parser.add_argument("--backbones", nargs="+", choices=GFLOP_A_CROP, default=list(GFLOP_A_CROP))
    parser.add_argument("--clips", type=int, help="clips of 16 frames to time")
    parser.add_argument("--device", default="cpu", help="cpu, or one GPU such as cuda:0")
    parser.add_argument("--compile", action="store_true", help="time --compile too")
    parser.add_argument("--overhead", action="store_true", help="compare with the engine alone instead")
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="race these instead; all, if none is named")
    parser.add_argument("--rounds", type=int, default=3, help="of the race")
    parser.add_argument("--crops", type=int, choices=(10, 1), default=10, help="in the race")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        warm_up = join_footage(args.footage, work / "warm-up.mp4", 16 if args.device == "cpu" else 16 * 64)
        crops = reference_recipe.ten_crops(next(reference_recipe.read_clips(warm_up)))
        for name in args.backbones:
            reference_recipe.write_fitted_weights(name, crops[[0, 7]], work / "weights.pyth")
            clips = args.clips or (CPU_CLIPS[name] if args.device == "cpu" else GPU_CLIPS)
            if args.overhead:
                report_overhead(name, clips, work, args)
                continue
            rows = compare(name, clips, work, args) if args.peers is None else race_peers(name, work, args)
            for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
                print("|", " | ".join(map(str, cells)), "|", flush=True)
            print()


if __name__ == "__main__":
    main()
