"""Serve a detections folder as a page, to confirm incidents, reject false alarms and mark missed events."""

import argparse
from typing import Any

import vadkit

EXAMPLE = """  vadkit review detections
  vadkit train --from runs/site --marks detections/marks.csv --out runs/site-2"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="the --out of vadkit detect or of vadkit watch")
    parser.add_argument("--port", type=int, default=0, help="to listen on (a free one)")
    parser.add_argument("--host", default="127.0.0.1", help="this machine's address, to let a phone in (127.0.0.1)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    server = vadkit.serve_review(**options)
    return {"address": server.address, "wait": server.wait}


def describe(result: dict[str, Any]) -> str:
    return (
        f"{result['address']}\nOpen that address in a browser. Its key lets anyone see the footage and mark it.\n"
        "Ctrl-C stops the server; every mark is already saved."
    )
