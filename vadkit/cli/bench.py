"""Run a grid of experiments. It resumes when run again, and vadkit report makes its tables and figures."""

import argparse
from pathlib import Path
from typing import Any

import vadkit
from vadkit.cli import results
from vadkit.cli.options import key_and_value
from vadkit.errors import check_choice

EXAMPLE = """  vadkit bench grid.toml --out results/mine
  vadkit bench ratio --data adbench/Classical --override model=devnet,xgboost seeds=3
  vadkit bench paper --data adbench --override model=xgboost    # each of the paper's tables that the data allow
  vadkit bench ped2 --data UCSDped2                             # UCSD Ped2, from normal footage alone"""

_SHOWN = 10


def _override(text: str) -> tuple[str, Any]:
    key, value = key_and_value(text)
    if isinstance(value, str) and key != "set":
        return key, [key_and_value(f"{key}={each}")[1] for each in value.split(",")]
    return key, list(value) if isinstance(value, tuple) else value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "grid",
        metavar="GRID",
        help="a TOML file of train's options, or a name from `vadkit list`, such as paper or ped2",
    )
    add("--out", metavar="FOLDER", help="where to write (results/GRID)")
    add("--data", metavar="FOLDER", help="where the grid's paths start (the grid's own folder)")
    add("--override", nargs="+", action="extend", type=_override, metavar="KEY=A,B", help="replace a key of the grid")
    add("--dry-run", action="store_true", help="check the grid and its data, and count its cells")
    add("--keep-scores", action="store_true", help="keep each cell's test scores, for vadkit eval")
    add("--jobs", type=int, metavar="N", help="cells at once (as many as the cores allow)")
    add("--threads", type=int, metavar="N", help="for each cell (1)")
    add("--time-limit", type=float, metavar="SECONDS", help="for each cell (none)")
    add("--retry", action="store_true", help="run again the cells that failed or passed the limit")
    add("--shard", metavar="I/N", help="do the Ith of N shares, from 0")
    add("--scheduler", metavar="ADDRESS", help="run on a Dask cluster")


def run(options: dict[str, Any]) -> dict[str, Any]:
    overrides = dict(options.pop("override") or ())
    grid = options.pop("grid")
    given = {key: value for key, value in options.items() if value is not None}
    if grid not in ("paper", "ped2") or Path(grid).is_file():
        return vadkit.bench.run_grid(grid, **given, overrides=overrides)
    if "data" not in given:
        raise vadkit.VadkitError(f"{grid} needs --data FOLDER, where you keep its data.")
    if grid == "paper":
        return vadkit.bench.reproduce_paper(**given, overrides=overrides)
    return _run_ped2(given, overrides)


def _run_ped2(given: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    if extra := [key for key, value in given.items() if key not in ("data", "out") and value is not False]:
        raise vadkit.VadkitError(f"ped2 is one run, and takes no --{extra[0].replace('_', '-')}. Leave it out.")
    try:
        settings = dict(map(key_and_value, str(overrides.pop("set", "")).split()))
    except argparse.ArgumentTypeError as error:
        raise vadkit.VadkitError(f"set: {error}.") from error
    choices = {}
    for key, value in overrides.items():
        check_choice("A key of --override, for ped2,", key, ("backbone", "model", "seed", "device", "set"))
        choices[key], *others = value if isinstance(value, list) else [value]
        if others:
            raise vadkit.VadkitError(f"ped2 is one run, and takes one {key}. Run the command for each.")
    trained = vadkit.bench.run_ped2(given["data"], out=given.get("out"), settings=settings, **choices)
    return results.run_result(trained, trained.metrics)


def _describe_paper(result: dict[str, Any]) -> str:
    def labels(entries: list[dict[str, Any]]) -> str:
        tables = [each["label"].removeprefix("Table ") for each in entries if each["label"].startswith("Table")]
        figures = [f"the figure of {each['subject']}" for each in entries if each["label"].startswith("Figure")]
        return "; ".join([f"Table {', '.join(tables)}", *figures] if tables else figures)

    is_run = "report" in result
    ending = f"run; {result['failures']:,} failed" if is_run else "to run"
    lines = [f"{result['cells']:,} cells: {result['stored']:,} already stored, {result['to_run']:,} {ending}"]
    lines += ["", f"{'Made' if is_run else 'The data allow'}: {labels(result['made']) or 'nothing'}"]
    for reason in dict.fromkeys(each["reason"] for each in result["not_made"]):
        lines += [f"Not made: {labels([each for each in result['not_made'] if each['reason'] == reason])}. {reason}"]
    if result["passed_over"]:
        lines.append(f"Files of other encoders than the paper's, passed over: {len(result['passed_over']):,}")
    return "\n".join([*lines, "", f"Report: {result['report']}"] if is_run else lines)


def describe(result: dict[str, Any]) -> str:
    if "run" in result:
        return results.describe(result)
    if "made" in result:
        return _describe_paper(result)
    counts = f"{result['cells']:,} cells: {result['stored']:,} already stored, {result['to_run']:,}"
    causes = [
        f"  {message} (and {cells - 1:,} more for this cause)" if cells > 1 else f"  {message}"
        for message, cells in list(result.get("causes", {}).items())[:_SHOWN]
    ]
    if "results" not in result:
        return "\n".join([f"{counts} to run" + (f"; {result['failures']:,} will fail:" if causes else ""), *causes])
    remedy = " (--retry runs them again):" if causes else ""
    lines = [f"{counts} run; {result['failures']:,} failed{remedy}", *causes]
    chosen = dict.fromkeys(
        f"{each['model']} on {each['data']}: {_spelled(each['settings'])}" for each in result["selected"]
    )
    lines += [f"Selected on validation data, {choice}" for choice in list(chosen)[:_SHOWN]]
    return "\n".join(
        [*lines, f"Results: {result['results']}", f"For tables and figures, run vadkit report on {result['out']}"]
    )


def _spelled(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())
