"""Draw some footage, then extract, train, evaluate and plot. Downloads ResNet-18 (47 MB) once."""

import argparse
from typing import Any

import vadkit
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = "  vadkit demo --out vadkit-demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="vadkit-demo", metavar="FOLDER", help="where to work (%(default)s)")
    parser.add_argument("--weights", metavar="FILE", help="a copy of timm's resnet18.a1_in1k, for use offline")


def run(options: dict[str, Any]) -> dict[str, Any]:
    trained = vadkit.run_demo(**options)
    return run_result(trained, trained.metrics)
