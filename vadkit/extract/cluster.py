"""Extraction on a Dask cluster that shares a file system: a task is one video, and is safe to repeat."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from vadkit.data.store import STORE_FILE
from vadkit.errors import VadkitError
from vadkit.extract.engines import start_engines
from vadkit.extract.engines.base import Engine
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.pipeline import Pipeline
from vadkit.extract.progress import Progress
from vadkit.extract.recipe import Recipe
from vadkit.extract.settings import Settings
from vadkit.extract.sources import Source
from vadkit.extract.summary import Summary

# One video already uses all of a worker's cores and devices.
_one_video_at_a_time = threading.Lock()


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise VadkitError("--scheduler needs the dask extra. Run: pip install distributed") from error
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise VadkitError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). Check the address."
        ) from error


@lru_cache(maxsize=1)
def _worker_engines(settings: Settings, recipe: Recipe) -> list[Engine]:
    backbone = FrozenBackbone(settings)
    if backbone.recipe != recipe:
        raise VadkitError(
            f"A worker has other weights for {recipe.backbone}. Give --weights FILE on the shared file system."
        )
    return start_engines(backbone, settings)


def _extract_video(source: Source, store: Path, recipe: Recipe, settings: Settings) -> Summary:
    if not (store / STORE_FILE).exists():
        raise VadkitError(f"{store}: a worker cannot see it. Put the store on a file system that all share.")
    summary = Summary(store=store)
    with _one_video_at_a_time, closing(Progress(summary, {source: 0}, show=False)) as progress:
        Pipeline(store, recipe, settings, _worker_engines(settings, recipe), progress).run([source])
    return summary


def run_on_cluster(
    client: Any, sources: Sequence[Source], recipe: Recipe, settings: Settings, progress: Progress
) -> None:
    """Run the videos, the earlier ones first. Dask gives a dead worker's videos to the others."""
    from distributed import KilledWorker, as_completed

    task = partial(_extract_video, store=progress.summary.store.absolute(), recipe=recipe, settings=settings)
    # Bound to the function, since Dask would look inside a tuple that it was given as an argument.
    futures = {
        client.submit(partial(task, source), key=f"extract-{uuid4().hex}", priority=-rank): source
        for rank, source in enumerate(sources)
    }
    for future in as_completed(futures, loop=client.loop):
        source = futures.pop(future)
        try:
            done: Summary = future.result()
        except KilledWorker:
            progress.failed(source, f"{source.path}: every worker that tried it died. Give them more memory.")
            continue
        except CancelledError as error:
            raise VadkitError(
                "The Dask scheduler is gone. Start it and run the command again: the finished videos stay."
            ) from error
        # Or Dask would compute it again when the worker that holds this result dies.
        future.release()
        progress.summary.add_times(done.stage_seconds)
        progress.computed(source, clips=done.clips, frames=done.frames)
        if done.failed:
            progress.failed(source, done.failed[source.id])
        elif done.skipped:
            progress.skipped(source)
        else:
            progress.extracted(source, done.frames, done.warnings.get(source.id, []))
