"""Learn from video-level labels, evaluate on the test videos, and save a run folder."""

import argparse
import ast
import re
from typing import Any

import vadkit
from vadkit.cli.options import add_label_options, add_layout_options
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = """  vadkit train --model arnet --segments 32      # the one store under features/
  vadkit train --features features/sf50 --labels labels.csv --model sultani --set lr=0.01
  vadkit train --features CV_by_I3D/UCF_Crime --model rtfm --seeds 3"""


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no value. Write KEY=VALUE, such as lr=0.001")
    try:
        return key.strip(), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        return key.strip(), value


def _seeds(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,18}(,[0-9]{1,18})*,?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is no seed. Give a count, such as 3, or a list, such as 0 1 2")
    return [int(part) for part in text.split(",") if part]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="auto", help="see `vadkit list` (auto)")
    add("--segments", type=int, default=32, help="parts that each training video is pooled to (32)")
    add("--features", action="append", metavar="STORE", help="a store, a release or a folder of arrays; repeat to fuse")
    add_label_options(parser)
    add_layout_options(parser)
    add("--smooth", type=int, default=1, metavar="CLIPS", help="average scores over this odd number of clips (1)")
    add("--alignment", choices=("frame", "grid"), default="frame", help="how scores meet frames (frame)")
    add(
        "--calibration",
        choices=("auto", "cross-fit", "none"),
        default="auto",
        help="how a threshold for vadkit detect is found; cross-fitting trains three more times (auto)",
    )
    add("--seed", type=int, default=0, help="for the weights, the batches and a held-out split (0)")
    add("--seeds", nargs="+", type=_seeds, metavar="N", help="give mean and deviation: a count, or a list as 0 1 2")
    add("--set", nargs="+", action="extend", type=_setting, metavar="KEY=VALUE", help="a setting of the model")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:1 (auto)")
    add("--out", metavar="RUN", help="where to write (runs/MODEL-STORE-seedN)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    options["settings"] = dict(options.pop("set") or ())
    if seeds := [seed for group in options.pop("seeds") or () for seed in group]:
        first = options.pop("seed")
        return vadkit.train_seeds(seeds=seeds if len(seeds) > 1 else range(first, first + seeds[0]), **options)
    trained = vadkit.train(**options)
    return run_result(trained, trained.metrics)
