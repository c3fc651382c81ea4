"""Trying everything that a site names, once."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from vadkit.data.cameras import Camera, ignored_cells
from vadkit.errors import VadkitError
from vadkit.inference.live_source import LiveSource, source_name
from vadkit.scene.measuring.grid import grid_shape
from vadkit.video.cutting import Cut
from vadkit.watch.alerts import receivers
from vadkit.watch.models import Models
from vadkit.watch.outbox import Receiver
from vadkit.watch.site import CameraSettings, Site, about


def _camera(camera: CameraSettings) -> str:
    source = LiveSource(camera.source, fps=camera.fps, give_up_after=0, camera=camera.name)
    with closing(source.connections(Cut())) as connections:
        piece = next(chain.from_iterable(connections)).piece
    (width, height), rate = piece.size, (piece.end_frame - piece.start_frame) / max(piece.end - piece.start, 1e-3)
    with about(camera.name):
        ignored_cells(Camera().ignoring(camera.ignore, piece.size).ignored, grid_shape(height, width))
    run = f"it will learn for {camera.learn_minutes:g} minutes" if camera.must_learn else f"its run is {camera.run}"
    return f"{source_name(camera.source)} gives {width} × {height} at {rate:.3g} frames a second, and {run}."


def _receiver(receiver: Receiver) -> str:
    try:
        receiver.check()
    except OSError as error:
        raise VadkitError(f"{receiver.name}: {error.strerror or error}. Check its url, and that it runs.") from None
    return f"{receiver.name} answers."


def _folder(out: Path) -> str:
    nearest = next(path for path in (out, *out.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise VadkitError(f"{out}: cannot be written. Choose another out.")
    return f"{out} can be written."


def check_site(site: Site, models: Models) -> dict[str, Any]:
    trials: dict[str, Callable[[], str]] = {f"camera {each.name}": partial(_camera, each) for each in site.cameras}
    trials |= {kind: partial(_receiver, each) for kind, each in receivers(site).items()}
    trials["out"], passed, failed = partial(_folder, site.out), {}, {}
    for camera in site.cameras:
        with about(f"{site.path}: camera {camera.name}"):
            models.open(camera)
    with ThreadPoolExecutor(16) as pool:
        for name, trial in [(name, pool.submit(trial)) for name, trial in trials.items()]:
            try:
                passed[name] = trial.result()
            except VadkitError as error:
                failed[name] = str(error)
    return {"site": str(site.path), "passed": passed, "failed": failed}
