"""The report on whatever `vadkit train` wrote."""

from pathlib import Path

from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.opening import open_run
from vadkit.data.runs.seeds import seed_runs, summarise_seeds
from vadkit.data.runs.table import TableRun
from vadkit.eval.rows import evaluate_rows
from vadkit.protocols.paper.runs import paper_sentences
from vadkit.report.pages import write_page
from vadkit.report.run_page import write_run_page
from vadkit.report.table_page import write_table_page


def write_run_report(folder: Path) -> Path:
    if seeds := seed_runs(folder):
        runs, pages = list(map(open_run, seeds)), [write_run_report(each).relative_to(folder) for each in seeds]
        figures = [evaluate_rows(run) if isinstance(run, TableRun) else run.metrics for run in runs]
        summary = summarise_seeds([run.config for run in runs], figures)
        return write_page("seeds.html", folder, summary=summary, pages=pages, paper=paper_sentences(summary))
    if isinstance(run := open_run(folder), TableRun):
        return write_table_page(run, folder)
    return write_run_page(run, folder, Calibration.read(run, run.row))
