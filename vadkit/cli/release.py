"""Import other people's features, and pack, verify or summarise a release."""

import argparse
import inspect
from typing import Any

import vadkit
from vadkit.cli.options import add_label_options, add_layout_options

EXAMPLE = """  vadkit release import CV_by_I3D/UCF_Crime --out features/ucf
  vadkit release pack features/sf50 --labels labels.csv --dtype float16 --license cc-by-4.0 --out release
  vadkit release verify release
  vadkit release info hf://datasets/OWNER/NAME"""

_FUNCTIONS = {"import": "import_features", "pack": "pack", "verify": "verify", "info": "info"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=_FUNCTIONS, help="import into a store, pack into shards, verify every value, or summarise")
    add("path", metavar="PATH", help="a release or its hf:// address, a store or a folder of arrays")
    add("--out", metavar="FOLDER", help="where import and pack write; running them again resumes")
    add_label_options(parser)
    add_layout_options(parser)
    add("--dtype", choices=("float32", "float16"), help="how pack stores the features (as they are)")
    add("--segments", type=int, metavar="N", help="have pack pool each video to N segments")
    add("--shard-size", metavar="SIZE", help="the largest file that pack writes (2GB)")
    add("--license", "--licence", metavar="ID", help="for the card that pack writes, such as cc-by-4.0 (unknown)")


def run(options: dict[str, Any]) -> dict[str, Any]:
    action, path = options.pop("action"), options.pop("path")
    function = getattr(vadkit.release, _FUNCTIONS[action])
    given = {key: value for key, value in options.items() if value is not None and value is not False}
    taken = inspect.signature(function).parameters
    if extra := sorted(set(given) - set(taken)):
        raise vadkit.VadkitError(f"{action} takes no --{extra[0].replace('_', '-')}. Leave it out.")
    if "out" in taken and "out" not in given:
        raise vadkit.VadkitError(f"{action} needs a folder to write. Add --out FOLDER.")
    return function(path, **given)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_shown(each)}" for key, each in value.items()) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value or "none")


def describe(result: dict[str, Any]) -> str:
    lines = [f"{key.replace('_', ' '):14}{_shown(value)}" for key, value in result.items() if key != "failed"]
    if faults := dict.fromkeys(result["failed"].values()):
        lines += [f"{'faults':14}{len(faults)}", *(f"  {message}" for message in faults)]
    elif "checksummed" in result:
        unchecked = result["videos"] - result["checksummed"]
        lines.append(
            f"No faults. {unchecked:,} videos have no checksum to show a changed value." if unchecked else "No faults."
        )
    return "\n".join(lines)
