"""Extraction on a Dask cluster that shares a file system: a task is one video, and is safe to repeat."""

import os
import threading
from collections import Counter
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import torch

from vadkit._runtime.cluster import map_on_cluster
from vadkit._runtime.machine import usable_cores
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.store import STORE_FILE
from vadkit.errors import VadkitError
from vadkit.extract.engines import start_engines
from vadkit.extract.engines.base import Engine
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.pipeline import Pipeline
from vadkit.extract.planning import longest_first
from vadkit.extract.progress import Progress
from vadkit.extract.settings import Settings
from vadkit.extract.summary import Summary
from vadkit.video.sources import Source

# One video already uses all of a worker's cores and devices.
_one_video_at_a_time = threading.Lock()


@lru_cache(maxsize=1)
def _worker_engines(settings: Settings, recipe: Recipe) -> list[Engine]:
    backbone = FrozenBackbone(settings)
    if differences := recipe.differences("here", backbone.recipe, "on the worker"):
        raise VadkitError(
            f"A worker has other weights or code for {recipe.backbone}.{differences}\nGive --weights FILE on the "
            "shared file system."
        )
    return start_engines(backbone, settings)


def _take_share_of_cores(workers_a_machine: int) -> None:
    """Dask allows each library one thread, as suits workers that run many tasks at once. Any other limit is kept."""
    if os.environ.get("OMP_NUM_THREADS") == "1":
        torch.set_num_threads(max(1, min(usable_cores(), (os.cpu_count() or 1) // workers_a_machine)))


def _extract_video(
    video: tuple[Source, int], store: Path, recipe: Recipe, settings: Settings, workers_a_machine: int
) -> Summary:
    """Take a video with its estimated frames."""
    lengths = dict([video])
    if not (store / STORE_FILE).exists():
        raise VadkitError(f"{store}: a worker cannot see it. Put the store on a file system that all share.")
    summary = Summary(store=store)
    with _one_video_at_a_time, closing(Progress(summary, lengths, show=False)) as progress:
        _take_share_of_cores(workers_a_machine)
        Pipeline(store, recipe, settings, _worker_engines(settings, recipe), progress).run(lengths)
    return summary


def run_on_cluster(
    client: Any, lengths: dict[Source, int], recipe: Recipe, settings: Settings, progress: Progress
) -> None:
    machines = Counter(urlsplit(address).hostname for address in client.nthreads())
    store, most = progress.summary.store.absolute(), max(machines.values(), default=1)
    task = partial(_extract_video, store=store, recipe=recipe, settings=settings, workers_a_machine=most)
    videos = [(source, lengths[source]) for source in longest_first(lengths)]
    for (source, _), done in map_on_cluster(client, task, videos):
        if done is None:
            progress.failed(source, f"{source.path}: every worker that tried it died. Give them more memory or time.")
            continue
        progress.summary.add_times(done.stage_seconds)
        progress.computed(source, clips=done.clips, frames=done.frames)
        if done.failed:
            progress.failed(source, done.failed[source.id])
        elif done.skipped:
            progress.skipped(source)
        else:
            progress.extracted(source, done.frames, done.warnings.get(source.id, []))
