"""A whole `vadkit bench`."""

import logging
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from vadkit._io.paths import PathLike
from vadkit._runtime.cluster import connect, parse_shard
from vadkit._runtime.machine import usable_cores
from vadkit._runtime.progress import progress_bar
from vadkit.bench.agenda import Agenda
from vadkit.bench.cells import Cell
from vadkit.bench.checking import foreseen_causes
from vadkit.bench.grid import find_grid, read_grid
from vadkit.bench.inputs import GridInputs
from vadkit.bench.planning import make_plan
from vadkit.bench.results import DIGESTS, Log, check_folder, write_csv
from vadkit.bench.running import Limits, run_here, run_on_cluster
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)

_FAILURES_LISTED = 1000


def run_grid(
    grid: PathLike,
    *,
    out: PathLike | None = None,
    data: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    threads: int = 1,
    time_limit: float | None = None,
    retry: bool = False,
    shard: str | None = None,
    scheduler: str | None = None,
    keep_scores: bool = False,
    dry_run: bool = False,
    progress: bool = True,
) -> dict[str, Any]:
    """Run the cells of a grid that have no stored result yet, as `vadkit bench` does.

    Args:
        grid: A TOML file of training options, or the name of a grid that ships with vadkit.
        out: The folder for the results. The default is `results/` and the grid's name.
        data: The folder that the grid's paths start from. The default is the grid's own folder.
        overrides: Values, or lists of values, that replace keys of the grid.
        jobs: How many cells run at once. The default is as many as the cores allow.
        threads: How many threads each cell may use.
        time_limit: The seconds after which a cell is stopped and recorded as timed out.
        retry: Whether to run again the cells that failed or timed out.
        shard: `"I/N"` runs only share I, counted from 0, of N shares.
        scheduler: The address of a Dask scheduler that is to run the cells.
        keep_scores: Whether to keep each cell's test scores, as a run without its model in `scores/KEY`.
        dry_run: Whether only to check the grid and its data, and count its cells.
        progress: Whether to show a progress bar.

    Returns:
        What `--json` prints, which counts the `cells`, gives the cause of each that `failed`, and lists the settings
        that were `selected`.
    """
    for option, value in (("jobs", jobs), ("threads", threads), ("time-limit", time_limit)):
        if value is not None and not 0 < value < 1e9:
            raise VadkitError(f"--{option} cannot be {value}. Give a number above 0.")
    index, count = (0, 1) if shard is None else parse_shard(shard)
    path = find_grid(str(grid))
    folder = Path("results", path.stem) if out is None else Path(out)
    check_folder(folder)
    blocks, root = read_grid(path, None if data is None else Path(data), overrides or {})
    inputs = GridInputs(root, None if dry_run and not folder.exists() else folder / DIGESTS)
    try:
        agenda = Agenda(make_plan(blocks, inputs), folder, index, count, retry=retry, keep_scores=keep_scores)
    except VadkitError as error:
        raise VadkitError(f"{path}: {error}") from error
    waiting, planned = agenda.waiting(), agenda.size
    stored = planned - agenda.left
    doomed = _doomed(waiting, is_thorough=dry_run)
    if doomed and len(doomed) == len(waiting) and not stored:
        raise VadkitError(f"{path}: no cell can run. {doomed[0]['cause']}")
    if dry_run:
        summary = {"cells": planned, "stored": stored, "to_run": planned - stored, "out": str(folder)}
        return summary | (_failures(doomed) if doomed else {})
    agenda.describe(inputs.tables)
    inputs.save_digests()
    try:
        limits = Limits(threads, time_limit, folder.absolute(), keep_scores)
        _run(agenda, limits, jobs or max(1, usable_cores() // threads), scheduler, progress)
    finally:
        agenda.refresh()
        agenda.describe(inputs.tables)
        results = write_csv(folder, frame := agenda.stored.current())
    failed = frame[frame["status"] != "ok"]
    failed = failed[failed["key"].isin(agenda.ours.keys())] if len(failed) else failed
    summary = {"cells": agenda.size, "stored": stored, "to_run": agenda.size - stored, "out": str(folder)}
    return {**summary, **_failures(failed.to_dict("records")), "selected": agenda.selected(), "results": str(results)}


def _doomed(cells: list[Cell], *, is_thorough: bool) -> list[dict[str, Any]]:
    """A real run need only know that some cell can go on, since the others are recorded as they fail."""
    found = []
    for cell, cause in foreseen_causes(cells):
        if cause:
            found.append(cell.record({"cause": cause}))
        elif not is_thorough:
            return []
    return found


def _failure(record: Mapping[Any, Any]) -> str:
    return f"{record['model']} on {record['data']}, seed {record['seed']}: {record['cause']}"


def _failures(records: list[Any]) -> dict[str, Any]:
    counts, firsts = Counter(each["cause"] for each in records), {each["cause"]: each for each in reversed(records)}
    return {
        "failures": len(records),
        "failed": {each["key"]: _failure(each) for each in records[:_FAILURES_LISTED]},
        "causes": {_failure(firsts[cause]): cells for cause, cells in counts.most_common(_FAILURES_LISTED)},
    }


def _run(agenda: Agenda, limits: Limits, jobs: int, scheduler: str | None, progress: bool) -> None:
    """Run what is waiting, and then what its results call for."""
    if not (cells := agenda.waiting()):
        return
    if not scheduler and jobs * limits.threads > (cores := usable_cores()):
        jobs = max(1, cores // limits.threads)
        log.warning("There are %d cores, so %d cells run at once.", cores, jobs)
    results, causes = Log(limits.folder), set[str]()
    with ExitStack() as stack:
        run: Any = (
            run_on_cluster(stack.enter_context(connect(scheduler)), limits)
            if scheduler
            else stack.enter_context(run_here(jobs, limits))
        )
        bar = stack.enter_context(progress_bar("Grid", total=agenda.left, unit="cells", show=progress, smoothing=0))
        while cells:
            with closing(run(cells)) as outcomes:
                for cell, outcome in outcomes:
                    results.append([record := cell.record(outcome)])
                    agenda.ran.add(record["key"])
                    if outcome["status"] != "ok" and outcome["cause"] not in causes:
                        causes.add(outcome["cause"])
                        log.warning("%s", _failure(record))
                    bar.update()
            agenda.refresh()
            cells = agenda.waiting()
