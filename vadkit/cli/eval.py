"""Evaluate a run again or on other data, or any other program's scores, with intervals over videos."""

import argparse
import inspect
from collections.abc import Callable
from typing import Any

import vadkit
from vadkit.cli.options import add_label_options, add_layout_options
from vadkit.cli.results import describe, run_result

__all__ = ["describe"]

EXAMPLE = """  vadkit eval runs/arnet-sf50-seed0 --compare runs/rtfm-sf50-seed0
  vadkit eval runs/arnet-sf50-seed0 --features features/other --labels other.csv
  vadkit eval --scores scores/ --level clip --dataset ucf-crime --labels UCF_Annotation.txt
  vadkit eval --scores scores/ --level clip --features hf://datasets/OWNER/NAME"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", nargs="?", metavar="RUN", help="a folder that vadkit train wrote")
    add("--scores", metavar="FOLDER_OR_FILE", help="a .npy for each video, an .npz, or one long .npy")
    add("--level", choices=("frame", "clip", "segment"), help="what one of those scores stands for (frame)")
    add_label_options(parser)
    add("--order", metavar="FILE", help="the list that a long .npy follows (the test list in --labels)")
    add("--features", action="append", metavar="STORE", help="other data to test RUN on, or what --scores are of")
    add_layout_options(parser)
    add("--fps", type=float, help="the rate of the videos that --scores are of, for labels in times")
    add("--threshold", type=float, help="where false alarms and events are counted (0.5; events: the run's own)")
    add("--alignment", choices=("frame", "grid"), help="how scores meet frames (the run's own, or frame)")
    add("--masks", metavar="FOLDER", help="the truth's masks, to judge where scores point (masks/ by a run's labels)")
    add("--maps", metavar="FOLDER", help="with --scores and --masks, a .npy of (steps, rows, columns) for each video")
    add("--compare", metavar="OTHER", help="another run, its seeds or other scores, on the same test videos")


def _call(function: Callable[..., dict[str, Any]], given: dict[str, Any], case: str) -> dict[str, Any]:
    if extra := sorted(set(given) - set(inspect.signature(function).parameters)):
        raise vadkit.VadkitError(f"--{extra[0]} does not go with {case}. Leave it out.")
    return function(**given)


def run(options: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    if ("run" in given) == ("scores" in given):
        raise vadkit.VadkitError("Give either a RUN, or --scores with --labels or --features RELEASE.")
    if "scores" in given:
        return _call(vadkit.eval.evaluate_scores, given | {"features": given.get("features", [None])[-1]}, "--scores")
    if "features" in given:
        return _call(vadkit.evaluate_transfer, given, "a RUN on other --features")
    figures = _call(
        vadkit.eval.evaluate_run, given, "a RUN, which holds its own labels, unless --features names other data"
    )
    return figures if "seeds" in figures else run_result(vadkit.open_run(given["run"]), figures)
