"""Check every backbone on a GPU against the CPU, time the engine, the feed and whole commands, and print the tables.

    python scripts/benchmark_gpu.py [A_VIDEO]

It needs no network and no program but Python with vadkit's libraries. Give real footage, or a test pattern stands in.
The exit status is 1 if the GPU fails, or disagrees with the CPU. Run it on a quiet Linux machine.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import torch
from benchmark_feed import SIZES, feed, make_sample, repeat
from torch import Tensor, nn

from vadkit._runtime.machine import usable_cores
from vadkit.extract.backbones import find_backbone
from vadkit.extract.doctor.inventory import describe_machine
from vadkit.extract.doctor.trial import Trial
from vadkit.extract.engines.base import Pixels
from vadkit.extract.feeding import cores_to_feed
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor
from vadkit.extract.settings import Settings
from vadkit.extract.stepwise import cut_for
from vadkit.video.messages import Request
from vadkit.video.process import Decoder

KINETICS = "sf50", "sf", "i3d", "x3d", "mvit"
BACKBONES = *KINETICS, "xclip", "siglip2", "clip", "timm:resnet18.a1_in1k"
PATHS: dict[str, dict[str, Any]] = {"float32": {"precision": "float32"}, "float16": {}, "compiled": {"compile": True}}
CLIPS_A_CORE = {"240p": 200, "720p": 60, "1080p": 40}  # the length of the videos, for some seconds of decoding

Results = dict[str, dict[str, Any]]  # of one backbone: what `Trial` found of each path


def print_table(rows: list[dict[str, object]]) -> None:
    for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
        print("|", " | ".join(map(str, cells)), "|")
    print(flush=True)


def first_clip(video: Path, backbone: FrozenBackbone) -> Pixels:
    with Decoder() as decoder, closing(decoder.read(Request(video, cut=cut_for([backbone.recipe])))) as pieces:
        return [run.copy() for run in next(pieces).pixels]


def write_fitted_weights(name: str, views: Tensor, path: Path) -> None:
    """Save random weights under which the features depend on the frames, and every layer counts.

    As initialised, each block's last batch norm has scale zero, so a wrong convolution would go unnoticed.
    """
    torch.manual_seed(0)
    backbone = find_backbone(name)
    model = backbone.build(None).eval()
    state = model.state_dict()  # it shares the layers' tensors, and so follows what is done to them
    norms = {key: module for key, module in model.named_modules() if isinstance(module, nn.BatchNorm3d)}
    for key, norm in norms.items():
        nn.init.uniform_(norm.weight, *((0.1, 0.3) if key.endswith("norm_c") else (0.5, 1.5)))
        nn.init.normal_(norm.bias, std=0.1)
    network = backbone.to_network(model)
    for norm in norms.values():
        norm.momentum = 1.0
        norm.train()
    if norms:
        with torch.no_grad():
            network(views)
    torch.save({"model_state": state}, path)


def prepare_trial(name: str, device: str, work: Path) -> Trial:
    settings = Settings(backbone=name, weights="random", device=device)
    backbone = FrozenBackbone(settings)
    pixels = first_clip(work / "240p-sample.mp4", backbone)
    if name in KINETICS:
        clip = Preprocessor(backbone.recipe, "cpu")([torch.from_numpy(run) for run in pixels])
        views = torch.stack([window.cut(clip) for window in backbone.recipe.views()[:2]])
        write_fitted_weights(name, views, work / f"{name}.pyth")
        settings = replace(settings, weights=str(work / f"{name}.pyth"))
        backbone = FrozenBackbone(settings)
    return Trial(backbone, settings, [pixels])


@contextmanager
def reporting_failure(what: str) -> Iterator[None]:
    """Go on with the rest, since the machine may be rented by the minute."""
    try:
        yield
    except Exception:
        print(f"{what} failed:\n{traceback.format_exc(limit=-3)}", flush=True)
    torch.cuda.empty_cache()


def try_backbone(name: str, paths: list[str], device: str, work: Path, turn: Lock, all_ready: Barrier) -> Results:
    """Prepare and compile beside the other backbones' processes, and then time each path with the machine to itself."""
    cores = max(1, usable_cores() // all_ready.parties)
    torch.set_num_threads(cores)
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(2 * cores))
    started, found = {}, {}
    with reporting_failure(name):
        trial = prepare_trial(name, device, work)
        for path in paths:
            with nullcontext() if path == "compiled" else turn, reporting_failure(f"{name}, {path}"):
                began = time.perf_counter()
                started[path] = trial.start(device, **PATHS[path]), time.perf_counter() - began
    all_ready.wait()
    for path, (engine, seconds) in started.items():
        with turn, reporting_failure(f"{name}, {path}"):
            found[path] = trial.finish(engine) | {"start_seconds": seconds}
    return found


def check_backbones(names: list[str], paths: list[str], device: str, work: Path) -> dict[str, Results]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(names), context) as pool:
        turn, all_ready = manager.Lock(), manager.Barrier(len(names))
        jobs = {name: pool.submit(try_backbone, name, paths, device, work, turn, all_ready) for name in names}
        return {name: job.result() for name, job in jobs.items()}


def backbone_row(name: str, paths: list[str], results: Results) -> dict[str, object]:
    row: dict[str, object] = {"backbone": name}
    for path in paths:
        row[f"{path}, clips/s"] = f"{results[path]['inputs_a_second']:.0f}" if path in results else "FAILED"
    errors = [f"{each['error']:.0e}" if each["agrees"] else "DISAGREES" for each in results.values()]
    return row | {
        "precisions": " / ".join(each["precision"] for each in results.values()),
        "errors": " / ".join(errors),
        "seconds to start": " / ".join(f"{each['start_seconds']:.0f}" for each in results.values()),
    }


def feed_rows(videos: dict[str, Path], name: str, network_clips_a_second: float) -> list[dict[str, object]]:
    backbone, cores = FrozenBackbone(Settings(backbone=name, weights="random")), max(1, usable_cores() - 1)
    rows: list[dict[str, object]] = []
    for size, decoder in [*((size, "pyav") for size in videos), ("1080p", "cuda")]:
        try:
            fed = feed(videos[size], backbone, cores, decoder)
        except RuntimeError as error:
            print(f"--decoder {decoder} failed: {error}\n")
            continue
        needed = cores_to_feed(fed.processor_ms_a_clip / 1000, 1 / network_clips_a_second)
        rows.append(
            {
                "one video": f"{size}, --decoder {decoder}",
                f"clips/s on {cores} cores": f"{fed.clips_a_second:.0f}",
                "processor ms a clip": f"{fed.processor_ms_a_clip:.0f}",
                f"cores that keep {name} busy": needed,
            }
        )
    return rows


def command_row(size: str, video: Path, name: str, device: str) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as store:
        options = ["--backbone", name, "--weights", "random", "--device", device, "--out", store, "--json"]
        started = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-m", "vadkit", "extract", str(video), *options])
        seconds, summary = time.perf_counter() - started, json.loads(output)
    return {
        "whole command": f"{name}, one video of {size}",
        "clips": summary["clips"],
        "seconds": f"{seconds:.1f}",
        "clips/s": f"{summary['clips'] / seconds:.0f}",
        "GPU busy": f"{(summary['stage_seconds']['transfer'] + summary['stage_seconds']['network']) / seconds:.0%}",
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path, nargs="?")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--backbones", nargs="+", default=BACKBONES, help="the first is fed and run as a command too")
    parser.add_argument("--paths", nargs="+", choices=PATHS, default=list(PATHS))
    parser.add_argument("--at-once", type=int, default=9, help="backbones on the GPU together; fewer for a small one")
    args = parser.parse_args()
    machine, started = describe_machine(), time.perf_counter()
    print("{processor}, {cores} cores; {gpus}; {versions}\n".format(**machine), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        work, videos, results = Path(folder), {}, {}
        for size in SIZES:
            sample = make_sample(args.video, size, work / f"{size}-sample.mp4")
            videos[size] = repeat(sample, CLIPS_A_CORE[size] * usable_cores(), work / f"{size}.mp4")
        for first in range(0, len(args.backbones), args.at_once):
            results |= check_backbones(args.backbones[first : first + args.at_once], args.paths, args.device, work)
        print_table([backbone_row(name, args.paths, found) for name, found in results.items()])
        name = args.backbones[0]
        print_table(feed_rows(videos, name, max(each["inputs_a_second"] for each in results[name].values())))
        print_table([command_row(size, videos[size], name, args.device) for size in ("240p", "1080p")])
    print(f"All this took {time.perf_counter() - started:.0f} s.")
    agreeing = [sum(each["agrees"] for each in found.values()) for found in results.values()]
    return 0 if min(agreeing) == len(args.paths) else 1


if __name__ == "__main__":
    sys.exit(main())
