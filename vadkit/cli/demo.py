"""Draw some footage, then extract, train, evaluate, detect and search. Downloads SigLIP 2 (1.5 GB) once."""

import argparse
from pathlib import Path
from typing import Any

import vadkit
from vadkit.cli import detect, results

EXAMPLE = "  vadkit demo --out vadkit-demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="vadkit-demo", metavar="FOLDER", help="where to work (%(default)s)")
    parser.add_argument("--weights", metavar="FILE", help="a copy of SigLIP 2's checkpoint, for use offline")


def run(options: dict[str, Any]) -> dict[str, Any]:
    from vadkit.data.detections.folder import Detections
    from vadkit.demo import SEARCH
    from vadkit.inference.results import as_result

    trained = vadkit.run_demo(**options)
    return {
        **results.run_result(trained, trained.metrics),
        "detections": as_result(Detections.read(Path(options["out"], "detections"))),
        "search": {"text": SEARCH, **as_result(Detections.read(Path(options["out"], "found")))},
    }


def describe(result: dict[str, Any]) -> str:
    search = result["search"]
    blocks = [
        results.describe(result),
        f"In the new videos:\n{detect.describe(result['detections'])}",
        f'Searching them for "{search["text"]}":\n{detect.describe_incidents(search)}',
    ]
    return "\n\n".join(blocks)
