"""Work out a run's figures again from its saved test scores."""

import argparse
from typing import Any

import vadkit
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = "  vadkit eval runs/arnet-sf50-seed0 --alignment grid"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a folder that vadkit train wrote")
    parser.add_argument("--alignment", choices=("frame", "grid"), help="how scores meet frames (the run's own)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return run_result(vadkit.open_run(options["run"]), vadkit.eval.evaluate_run(**options))
