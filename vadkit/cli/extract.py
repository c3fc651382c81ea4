"""Turn videos, or folders of numbered frames, into a store of features. Running it again resumes."""

import argparse
from dataclasses import asdict
from typing import Any

from vadkit import extract
from vadkit.extract.backbones import BACKBONES
from vadkit.extract.settings import CHOICES

EXAMPLE = """  vadkit extract --backbone scene       # videos/ to features/scene/
  vadkit extract footage/ --backbone sf50 --crops 1 --out features/slowfast"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def choice(name: str, purpose: str) -> None:
        values = CHOICES[name]
        parser.add_argument(
            f"--{name}", choices=values, type=type(values[0]), default=values[0], help=f"{purpose} (%(default)s)"
        )

    add = parser.add_argument
    add("videos", nargs="*", default=["videos"], metavar="VIDEO_OR_FOLDER", help="what to read (videos/)")
    add("--backbone", required=True, help=", ".join(BACKBONES))
    add("--out", metavar="STORE", help="where to write (features/BACKBONE)")
    choice("crops", "crops of each frame; scene has one")
    add("--recipe", choices=CHOICES["recipe"], help="how frames are resized (the backbone's own way)")
    add("--weights", metavar="FILE|random", help="a checkpoint to use (the publisher's, downloaded once)")
    add("--fast", action="store_true", help="approximate features, about three times as quickly")
    add("--device", default="auto", help="auto, cpu, cuda for every GPU, or cuda:0,cuda:1 (auto)")
    choice("engine", "what runs the network")
    choice("precision", "auto allows float16 on a GPU, bfloat16 with --fast, and int8 for scene; timm:NAME takes int8")
    add("--compile", action="store_true", help="use torch.compile, which takes minutes to start")
    choice("decoder", "decord is WSADBench's, and cuda decodes on an NVIDIA GPU")
    choice("dtype", "how features are stored")
    add("--fps", type=float, help="the rate of frame folders and of raw streams")
    add("--shard", metavar="I/N", help="do only part I, counted from 0, of N parts of equal work")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return asdict(extract.extract_features(**options))


def describe(result: dict[str, Any]) -> str:
    counts = [f"{len(result['extracted'])} extracted ({result['frames']:,} frames in {result['seconds']:.0f} s)"]
    if result["skipped"]:
        counts.append(f"{len(result['skipped'])} already there")
    if result["failed"]:
        counts.append(f"{len(result['failed'])} failed:")
    failures = (f"\n  {message}" for message in result["failed"].values())
    return f"{result['store']}: {', '.join(counts)}{''.join(failures)}"
