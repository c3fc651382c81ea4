"""Learn from video-level labels, evaluate on the test videos, and save a run folder."""

import argparse
import ast
from typing import Any

import vadkit
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = """  vadkit train --model arnet --segments 32      # the one store under features/
  vadkit train --features features/sf50 --labels labels.csv --model sultani --set lr=0.01"""


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no value. Write KEY=VALUE, such as lr=0.001")
    try:
        return key.strip(), ast.literal_eval(value.strip())
    except (ValueError, SyntaxError):
        return key.strip(), value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="auto", help="see `vadkit list` (auto)")
    add("--segments", type=int, default=32, help="parts that each training video is pooled to (32)")
    add("--features", action="append", metavar="STORE", help="a store or a folder of arrays (features/*)")
    add("--labels", nargs="+", action="extend", metavar="FILE", help="CSV files (the folder names)")
    add("--pooled", action="store_true", help="the arrays' rows are equal divisions of each video")
    add("--alignment", choices=("frame", "grid"), default="frame", help="how scores meet frames (frame)")
    add("--seed", type=int, default=0, help="for the weights, the batches and a held-out split (0)")
    add("--set", nargs="+", action="extend", type=_setting, metavar="KEY=VALUE", help="a setting of the model")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:1 (auto)")
    add("--out", metavar="RUN", help="where to write (runs/MODEL-STORE-seedN)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    trained = vadkit.train(settings=dict(options.pop("set") or ()), **options)
    return run_result(trained, trained.metrics)
