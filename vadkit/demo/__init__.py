"""The whole path, from video to incidents, on footage that is drawn on the spot."""

import logging
import os
from pathlib import Path

from vadkit._io.paths import unused_path
from vadkit.data.runs.video import Run
from vadkit.demo.footage import draw_footage
from vadkit.errors import VadkitError
from vadkit.extract import extract_features
from vadkit.inference.detecting import detect
from vadkit.inference.finding import find
from vadkit.training.videos import train

log = logging.getLogger(__name__)

SEARCH = "a car"
_MARK = ".vadkit-demo"


def run_demo(
    out: str | os.PathLike[str] = "vadkit-demo", *, weights: str | os.PathLike[str] | None = None, progress: bool = True
) -> Run:
    """Draw footage, extract its features, train, detect incidents in new videos and search them, as `vadkit demo` does.

    Args:
        out: The folder to work in. The incidents and their report go to `detections`, and the search's to `found`.
        weights: A copy of the checkpoint of `google/siglip2-base-patch16-224`, for a machine with no network.
        progress: Whether to show progress bars.

    Returns:
        The run that it trained.
    """
    folder = Path(out)
    if folder.exists() and not (folder / _MARK).exists() and (folder.is_file() or any(folder.iterdir())):
        raise VadkitError(f"{folder}: holds other files, which the demo could overwrite. Choose another --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    log.info("1/5 Drawing a street into %s: in the abnormal videos, a car crosses the pavement.", folder)
    draw_footage(folder)
    log.info("2/5 Extracting the motion at each place in the picture, and looks at the things that move.")
    store = folder / "features" / "scene"
    summary = extract_features(folder / "videos", backbone="scene", weights=weights, out=store, progress=progress)
    if summary.failed:
        raise VadkitError(next(iter(summary.failed.values())))
    log.info("3/5 Training a model, which is told only whether each video is abnormal, not when.")
    run = unused_path(folder / "runs" / "street")
    trained = train(store, labels=folder / "labels.csv", out=run, progress=progress)
    log.info("4/5 Looking for incidents in two new videos.")
    detect(run, folder / "new", out=folder / "detections", weights=weights, progress=progress)
    log.info("5/5 Searching them for %r, which needs no training.", SEARCH)
    find(SEARCH, folder / "detections", out=folder / "found", weights=weights, progress=progress)
    return trained
