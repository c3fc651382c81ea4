"""Trying everything that a site names, once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vadkit.data.cameras import Camera, ignored_cells
from vadkit.data.detections.site_state import Adjustment, read_adjustments
from vadkit.errors import VadkitError
from vadkit.inference.live_source import LiveSource, source_name, stretches
from vadkit.scene.measuring.grid import grid_shape
from vadkit.video.cutting import Piece
from vadkit.watch.alerts import receivers
from vadkit.watch.liveness import send_heartbeat
from vadkit.watch.outbox import cause_of
from vadkit.watch.runs import LoadedRun, RunLoader, choose_run
from vadkit.watch.site import Site, about

_PIECES = 10  # two seconds of steps, which tell whether a run knows the view


class _Finding(NamedTuple):
    words: str
    warning: str | None = None


def _first_pieces(loaded: LoadedRun, count: int) -> list[Piece]:
    settings = loaded.choice.settings
    source = LiveSource(settings.source, fps=settings.fps, give_up_after=0, camera=settings.name)
    with closing(source.connections(loaded.extractor.cut)) as connections:
        _, deliveries = next(stretches(connections))
        return [delivery.piece for delivery in islice(deliveries, count)]


def _knows_view(loaded: LoadedRun, pieces: Sequence[Piece]) -> bool:
    assert loaded.predictor
    name = loaded.choice.settings.name
    stream = loaded.predictor.camera_stream(name)
    list(stream.judge_live(loaded.extractor.rows(pieces), name))
    return not stream.is_unfamiliar


def _camera(loaded: LoadedRun) -> _Finding:
    choice, predictor, _ = loaded
    settings, learns_views = choice.settings, predictor is not None and predictor.model.knows_cameras
    pieces = _first_pieces(loaded, _PIECES if learns_views else 1)
    first, last = pieces[0], pieces[-1]
    (width, height), rate = first.size, (last.end_frame - first.start_frame) / max(last.end - first.start, 1e-3)
    words = f"{source_name(settings.source)} gives {width} × {height} at {rate:.3g} frames a second"
    with about(settings.name):
        ignored_cells(Camera().ignoring(settings.ignore, first.size).ignored, grid_shape(height, width))
        if predictor is None:
            return _Finding(f"{words}, and it will learn for {settings.learn_minutes:g} minutes.")
        words = f"{words}, and its run is {choice.run}."
        if not learns_views:
            return _Finding(words)
        if _knows_view(loaded, pieces):
            return _Finding(f"{words} The run knows this view.")
    return _Finding(
        words,
        "its picture shows no view that its run knows, so the rate of false alarms will not hold. Check that the "
        "source and the run are this camera's, that it is not turned or covered, and that the run has seen this light.",
    )


def _address(name: str, check: Callable[[], None]) -> _Finding:
    try:
        check()
    except OSError as error:
        raise VadkitError(
            f"{name}: {cause_of(error)}. Check its url, that it runs, and what it allows this user."
        ) from None
    return _Finding(f"{name} answers.")


def _folder(out: Path) -> _Finding:
    nearest = next(path for path in (out, *out.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise VadkitError(f"{out}: cannot be written. Choose another out.")
    return _Finding(f"{out} can be written.")


def check_site(site: Site, loader: RunLoader) -> dict[str, Any]:
    trials: dict[str, Callable[[], _Finding]] = {}
    adjustments = {}
    with suppress(PermissionError):  # whoever checks need not be the watch's user
        adjustments = read_adjustments(site.out)
    for camera in site.cameras:
        with about(f"{site.path}: camera {camera.name}"):
            loaded = loader.load(choose_run(camera, adjustments.get(camera.name, Adjustment()), site.out))
        trials[f"camera {camera.name}"] = partial(_camera, loaded)
    for kind, receiver in receivers(site).items():
        trials[kind] = partial(_address, receiver.name, receiver.check)
    if site.heartbeat:
        trials["heartbeat"] = partial(_address, site.heartbeat.name, partial(send_heartbeat, site.heartbeat))
    trials["out"] = partial(_folder, site.out)
    passed, warnings, failed = {}, {}, {}
    with ThreadPoolExecutor(16) as pool:
        results = {name: pool.submit(trial) for name, trial in trials.items()}
        for name, result in results.items():
            try:
                passed[name], warning = result.result()
            except VadkitError as error:
                failed[name] = str(error)
            else:
                if warning:
                    warnings[name] = warning
    return {"site": str(site.path), "passed": passed, "warnings": warnings, "failed": failed}
