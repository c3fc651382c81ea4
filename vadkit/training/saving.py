"""Writing all that a run on video holds."""

from collections.abc import Callable
from pathlib import Path

import matplotlib  # noqa: F401 - so that the light install is refused before it trains, and not after

from vadkit._io.folders import new_folder
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run, open_video_run, write_run
from vadkit.mil.video_model import VideoModel
from vadkit.report.run_page import write_run_page


def save_run(
    run: Run, model: VideoModel, calibration: Calibration | None, write_marks: Callable[[Path], None] | None = None
) -> Run:
    with new_folder(run.path) as folder:
        write_run(run, folder)
        model.save(folder)
        if write_marks:
            write_marks(folder)
        write_run_page(run, folder, calibration)
        if calibration:
            calibration.write(folder)
        if run.truth:
            from vadkit.report.curves import plot_scores  # its figures take a second to load

            plot_scores(run, folder / "scores.png")
    return open_video_run(run.path)
