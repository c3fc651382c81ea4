"""Export one incident as an MP4 in its original quality, named by its camera and time."""

import argparse
from typing import Any

import vadkit

EXAMPLE = "  vadkit clip detections 3 --out handover/"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="the --out of vadkit detect or of vadkit watch")
    add("incident", metavar="NUMBER", help="as on the pages and in incidents.csv; its id works too")
    add("--out", default=".", metavar="PATH", help="a folder, or an .mp4 file (the current folder)")
    add("--margin", type=float, default=2.0, metavar="SECONDS", help="to add on either side (2)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return vadkit.export_incident(**options)


def describe(result: dict[str, Any]) -> str:
    how = "copied as it was recorded" if result["copied"] else "encoded at full size, since it could not be copied"
    return f"Wrote {result['file']}, {how}. The incident begins {result['seconds_before']:.1f} s into it."
