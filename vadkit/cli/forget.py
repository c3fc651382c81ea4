"""Remove videos from a store or a detections folder, and list those whose source is gone or has changed."""

import argparse
from typing import Any

import vadkit
from vadkit.errors import some

EXAMPLE = """  vadkit forget detections gate/monday --also features/scene
  vadkit forget features/scene          # removes nothing, and only lists"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="a store, or the --out of vadkit detect or of vadkit watch")
    add("videos", nargs="*", metavar="VIDEO", help="ids, or the paths of their sources, which are left alone")
    add("--also", action="append", default=[], metavar="FOLDER", help="another store or detections (repeatable)")
    add("--gone", action="store_true", help="also remove every video whose source is gone, unless it has marks")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return vadkit.forget([options["folder"], *options["also"]], options["videos"], gone=options["gone"])


def describe(result: dict[str, Any]) -> str:
    lines = []
    for folder, own in result["folders"].items():
        lines.append(f"{folder}: removed {some(own['removed']) or 'nothing'}.")
        lines += [f"  source {state}: {video}" for state in ("gone", "changed") for video in own[state]]
        if not own["gone"] and not own["changed"]:
            lines.append("  No source is gone or has changed.")
    return "\n".join(lines)
