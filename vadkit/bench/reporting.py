"""A folder's report, whatever kind of folder it is."""

from pathlib import Path

from vadkit._io.paths import PathLike
from vadkit.data.detections.folder import SUMMARY_FILE, Detections
from vadkit.data.runs.folders import RUN_FILE
from vadkit.data.runs.seeds import seed_runs
from vadkit.errors import VadkitError
from vadkit.report.detection_page import write_detection_page
from vadkit.report.runs import write_run_report


def write_report(folder: PathLike, *, compare: PathLike | None = None, progress: bool = True) -> Path:
    """Write the `report.html` of a grid, a run or detections, as `vadkit report` does.

    Args:
        folder: A folder that `vadkit bench`, `train`, `detect` or `watch` wrote.
        compare: For a grid, a CSV file of published figures to set beside its own. Without one, WSADBench's are shown
            where the data, the protocol and the settings are the paper's.
        progress: Whether to show a progress bar.

    Returns:
        The path of the page.
    """
    if Path(folder, SUMMARY_FILE).exists() and compare is None:
        return write_detection_page(Detections.read(Path(folder)), Path(folder))
    if not (Path(folder, RUN_FILE).exists() or seed_runs(folder)):
        from vadkit.bench.analysis.page import write_grid_page  # a run's report need not wait for torch

        return write_grid_page(Path(folder), None if compare is None else Path(compare), progress=progress)
    if compare is not None:
        raise VadkitError(f"{folder}: is a run, and --compare is for a grid. For two runs, use vadkit eval --compare.")
    return write_run_report(Path(folder))
