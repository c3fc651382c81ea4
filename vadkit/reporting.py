"""A folder's report, whatever kind of folder it is."""

from pathlib import Path

from vadkit.data.opening import open_run
from vadkit.data.table_runs import TableRun
from vadkit.paths import PathLike
from vadkit.report.run_page import write_run_page
from vadkit.report.table_page import write_table_page


def write_report(folder: PathLike) -> Path:
    """Do what `vadkit report` does: write a run's report.html again, and return its path."""
    run = open_run(folder)
    return write_table_page(run, run.path) if isinstance(run, TableRun) else write_run_page(run, run.path)
