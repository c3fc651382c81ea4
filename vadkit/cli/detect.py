"""Find incidents in new footage with a trained run, and write a report to watch them in; or rank a table's rows."""

import argparse
import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import vadkit
from vadkit.cli.options import add_decimal_option
from vadkit.cli.results import describe_events
from vadkit.cli.table_results import describe_ranking
from vadkit.data.clock_time import spell_time

EXAMPLE = """  vadkit detect runs/arnet-sf50-seed0 footage/ --false-alarms-per-hour 2
  vadkit detect runs/arnet-sf50-seed0 rtsp://camera3/stream --follow
  vadkit detect runs/devnet-payments-seed0 today.csv"""

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="a folder that vadkit train wrote")
    add("videos", nargs="+", metavar="VIDEO_OR_FOLDER", help="footage, a store with the run's recipe, or a table")
    add("--out", metavar="FOLDER", help="where to write; a rerun reuses its features (detections)")
    add("--false-alarms-per-hour", type=float, metavar="RATE", help="sets the threshold (10)")
    add("--threshold", type=float, help="the score that starts an incident, instead of a rate")
    add("--min-seconds", type=float, metavar="S", help="drop shorter incidents (0)")
    add("--merge-seconds", type=float, metavar="S", help="join incidents this close (1)")
    add("--labels", nargs="+", action="extend", metavar="FILE", help="true events, to count those found")
    add("--maps", action="store_true", default=None, help="write a scene run's score maps")
    add("--no-excerpts", dest="excerpts", action="store_false", default=None, help="skip the stills and excerpts")
    add("--ignore", action="append", metavar="X,Y,WIDTH,HEIGHT", help="more pixels to leave out; repeatable")
    add("--event", dest="events", action="append", metavar="TEXT", help="one more event to raise, in words; repeatable")
    add("--start-time", metavar="TIME", help='of the first frame, as "2026-03-01 14:05:00" (from the file)')
    add("--follow", action="store_true", help="watch a growing file or a stream, and print JSON lines")
    add("--give-up-after", type=float, metavar="S", help="how long --follow waits for more (60)")
    add("--weights", action="append", metavar="FILE", help="the backbone's checkpoint, if it has moved")
    add("--fps", type=float, help="the rate of frame folders, raw streams and imported features")
    add_decimal_option(add)
    add("--device", help="auto, cpu, cuda or cuda:0,cuda:1 (auto)")
    add("--engine", choices=("auto", "torch", "openvino"), help="what runs the backbone (auto)")


def run(options: dict[str, Any]) -> dict[str, Any] | Iterator[dict[str, Any]]:
    from vadkit.data.runs.folders import is_table_run
    from vadkit.data.runs.seeds import seed_runs

    follows = options.pop("follow")
    given = {key: value for key, value in options.items() if value is not None}
    if is_table_run(next(iter(seed_runs(given["run"])), Path(given["run"]))):
        return _rank(follows, **given)
    if "decimal" in given:
        raise vadkit.VadkitError("--decimal is for a run on a table. Leave it out.")
    if not follows:
        if "give_up_after" in given:
            raise vadkit.VadkitError("--give-up-after goes with --follow. Add that, or leave this out.")
        return vadkit.detect(**given)
    source, *others = given.pop("videos")
    if others or {"labels", "maps", "excerpts"} & set(given):
        raise vadkit.VadkitError(
            "--follow watches one source, without --labels, --maps or --no-excerpts. Run one command for each."
        )
    if given.pop("out", None):
        logging.getLogger(__name__).warning("--follow writes no files, so --out is unused. Redirect its output.")
    return vadkit.follow(source=source, **given)


def _rank(follows: bool, run: str, videos: list[str], **given: Any) -> dict[str, Any]:
    if follows or len(videos) > 1 or set(given) - {"out", "threshold", "decimal", "device"}:
        raise vadkit.VadkitError(
            f"{run}: was trained on a table. Give one table, and only --out, --threshold, --decimal or --device."
        )
    return vadkit.rank_rows(run, videos[0], **given)


def describe(result: dict[str, Any]) -> str:
    from vadkit.report.pages import clock

    if "ranked" in result:
        return describe_ranking(result)
    lines = [
        f"Incidents: {len(result['incidents'])}, in {clock(result['footage_seconds'])} of footage",
        f"Threshold: {result['threshold']:.3g}, {result['threshold_source']}",
        *describe_events(result["events"]),
        "",
    ]
    return "\n".join([*lines, describe_incidents(result)])


def describe_incidents(result: dict[str, Any]) -> str:
    from vadkit.report.pages import clock

    incidents, lines = result["incidents"], []
    for row in incidents[:_SHOWN]:
        time = spell_time(datetime.fromisoformat(row["time"])) if row.get("time") else None
        thing, reason = row.get("thing") or "", row.get("reason") or ""
        what = reason if thing in reason else ", ".join(filter(None, [thing, reason]))
        about = "  ".join(filter(None, [row["video"], time, what]))
        when = f"{clock(row['start']):>9} to {clock(row['end']):9}"
        lines.append(f"  #{row['number']:<4}{row['score']:8.3g}  {when}  {about}")
    if len(incidents) > _SHOWN:
        lines.append(f"  and {len(incidents) - _SHOWN} more in incidents.csv")
    lines += [f"  failed: {message}" for message in result["failed"].values()]
    return "\n".join([*lines, "", f"Report: {result['report']}"])
