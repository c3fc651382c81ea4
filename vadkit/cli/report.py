"""Write report.html for a grid, with its tables and figures as files; or a run's again."""

import argparse
from typing import Any

import vadkit

EXAMPLE = """  vadkit report results/ratio
  vadkit report results/mine --compare theirs.csv
  vadkit report runs/arnet-sf50-seed0"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a folder that vadkit bench or vadkit train wrote")
    parser.add_argument("--compare", metavar="FILE", help="a CSV of figures to set beside a grid's (WSADBench's own)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return {"report": vadkit.write_report(**options)}


def describe(result: dict[str, Any]) -> str:
    return f"Report: {result['report']}"
