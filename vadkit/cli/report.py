"""Write a run's report.html again."""

import argparse
from typing import Any

import vadkit

EXAMPLE = "  vadkit report runs/arnet-sf50-seed0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a folder that vadkit train wrote")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return {"report": vadkit.write_report(**options)}


def describe(result: dict[str, Any]) -> str:
    return f"Report: {result['report']}"
