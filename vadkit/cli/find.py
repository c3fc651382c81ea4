"""Search footage for what some words describe, with no run, and write a report of the best moments."""

import argparse
from typing import Any

import vadkit
from vadkit.cli.detect import describe_incidents

EXAMPLE = """  vadkit find "a person on a bicycle" footage/
  vadkit find "people fighting" features/scene --out fights
  vadkit find "eine Person liegt am Boden" detections/"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", metavar="TEXT", help="what to look for, in quotes")
    add("videos", nargs="+", metavar="VIDEO_OR_FOLDER", help="footage, a store or a detections folder")
    add("--out", metavar="FOLDER", help="where to write; the next search reuses its features (found)")
    add("--top", type=int, metavar="N", help="moments to list (all that match, and at least 10)")
    add("--backbone", help="what extracts footage: scene, siglip2 or hf:REPO (scene)")
    add("--weights", metavar="FILE", help="the network's checkpoint, if it is not the publisher's or has moved")
    add("--no-excerpts", dest="excerpts", action="store_false", default=None, help="skip the stills and excerpts")
    add("--fps", type=float, help="the rate of frame folders and raw streams")
    add("--device", help="auto, cpu, cuda or cuda:0,cuda:1 (auto)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    return vadkit.find(**{key: value for key, value in options.items() if value is not None})


def describe(result: dict[str, Any]) -> str:
    from vadkit.report.pages import clock

    heading = f'Matches for "{result["text"]}": {result["matches"]}, in {clock(result["footage_seconds"])} of footage'
    return "\n".join(
        [heading, f"A score of {result['threshold']:g} or more is a match.", "", describe_incidents(result)]
    )
