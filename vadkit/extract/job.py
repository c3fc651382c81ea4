"""A whole extraction: find the videos, skip the finished ones, and run the rest."""

import logging
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from vadkit._io.drafts import remove_dead_drafts
from vadkit._io.paths import PathLike
from vadkit._runtime.cluster import connect, parse_shard
from vadkit.data.features.store_writer import check_recipe, create_store
from vadkit.errors import VadkitError
from vadkit.extract.engines import start_engines
from vadkit.extract.old_videos import confirm_old_videos
from vadkit.extract.pipeline import Pipeline
from vadkit.extract.planning import (
    allows_quick_feed,
    estimate_frames,
    is_finished,
    shard_of,
    steps_version_of,
)
from vadkit.extract.progress import Progress
from vadkit.extract.settings import Settings
from vadkit.extract.steps_task import StepListener
from vadkit.extract.summary import Summary
from vadkit.video.sources import Source, find_sources

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone

log = logging.getLogger(__name__)


def extract_features(
    videos: PathLike | Iterable[PathLike] = "videos",
    *,
    backbone: str,
    out: PathLike | None = None,
    crops: int = 10,
    recipe: str | None = None,
    weights: PathLike | None = None,
    fast: bool = False,
    device: str = "auto",
    engine: str = "auto",
    precision: str = "auto",
    compile: bool = False,
    decoder: str = "pyav",
    dtype: str = "float32",
    fps: float | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Summary:
    """Turn videos into a store of features, as `vadkit extract` does. A rerun skips the finished videos.

    A video that fails is listed in the summary's `failed`, and the others go on. What would spoil them all
    raises VadkitError, and the finished ones stay.

    Args:
        videos: Video files, frame folders, or folders of them.
        backbone: A name from `vadkit list`, `timm:NAME`, or a plugin.
        out: The store to write or continue. By default it is `features/BACKBONE`.
        crops: 10, 5 or 1.
        recipe: How frames are resized: `native`, `landscape` or `wsadbench`.
        weights: A checkpoint, or `random` for timing. By default the publisher's is downloaded.
        fast: Whether to take the backbone's cheaper, inexact path.
        device: `auto`, `cpu`, `cuda` or GPUs, such as `cuda:0,cuda:1`.
        engine: What runs the network: `auto`, `torch` or `openvino`.
        precision: `auto`, `float32` to forgo all cheaper arithmetic, or `int8` for a timm model with `fast`.
        compile: Whether to use `torch.compile`.
        decoder: `pyav`, `decord`, or `cuda` for the decoder of an NVIDIA GPU.
        dtype: What the store holds: `float32` or `float16`.
        fps: The frame rate of frame folders and raw streams.
        shard: This process's share of the videos, as `I/N`.
        scheduler: The address of a Dask scheduler to run on.
        progress: Whether to show a progress bar.
    """
    settings = Settings(
        backbone=backbone,
        crops=crops,
        recipe=recipe,
        weights=None if weights is None else "random" if weights == "random" else os.path.abspath(weights),
        fast=fast,
        device=device,
        engine=engine,
        precision=precision,
        compile=compile,
        decoder=decoder,
        dtype=dtype,
        fps=fps,
    )
    share = parse_shard(shard) if shard is not None else None
    sources = find_sources([videos] if isinstance(videos, str | os.PathLike) else videos)
    store = Path(out) if out is not None else _default_store(settings)
    settings = replace(settings, quick_feed=allows_quick_feed(store), steps_version=steps_version_of(store, backbone))
    return extract_sources(sources, settings, store, share=share, scheduler=scheduler, progress=progress)


def extract_sources(
    sources: list[Source],
    settings: Settings,
    store: Path,
    *,
    backbone: "FrozenBackbone | None" = None,
    share: tuple[int, int] | None = None,
    scheduler: str | None = None,
    listeners: Mapping[Source, StepListener] = {},
    progress: bool,
) -> Summary:
    # Imported here, since decoder processes and `--help` load this package and must not wait for torch.
    from vadkit.extract.frozen import FrozenBackbone

    started, summary = time.perf_counter(), Summary(store=store)
    try:
        backbone = backbone or FrozenBackbone(settings)
        _extract(
            sources, settings, summary, backbone, listeners, share=share, scheduler=scheduler, show_progress=progress
        )
    except OSError as error:
        raise VadkitError(
            f"{error.filename or summary.store}: cannot be written ({error.strerror or error}). Free some space "
            "or choose a writable --out, then run the command again: the finished videos stay."
        ) from error
    summary.extracted.sort()
    summary.seconds = time.perf_counter() - started
    return summary


def _default_store(settings: Settings) -> Path:
    name = re.sub(r"[^\w.]+", "-", settings.backbone.lower())
    return Path("features", f"{name}-fast" if settings.fast else name)


def _extract(
    sources: list[Source],
    settings: Settings,
    summary: Summary,
    backbone: "FrozenBackbone",
    listeners: Mapping[Source, StepListener],
    *,
    share: tuple[int, int] | None,
    scheduler: str | None,
    show_progress: bool,
) -> None:
    store = summary.store
    check_recipe(store, backbone.recipe)
    if backbone.recipe.random_weights:
        log.warning("The weights are random: these features serve for timing and tests, not for detection.")
    lengths = _plan(sources, settings, summary, share)
    if lengths and scheduler:
        from vadkit.extract.cluster import run_on_cluster

        backbone.published_model()  # weights that do not fit must leave no recipe behind
        with connect(scheduler) as client:
            create_store(store, backbone.recipe, settings.weights)
            with closing(Progress(summary, lengths, show=show_progress)) as progress:
                run_on_cluster(client, lengths, backbone.recipe, settings, progress)
    elif lengths:
        engines = start_engines(backbone, settings)
        create_store(store, backbone.recipe, settings.weights)
        with closing(Progress(summary, lengths, show=show_progress)) as progress:
            Pipeline(store, backbone.recipe, settings, engines, progress).run(lengths, listeners)
    # Another shard's dead draft is its saved progress, and not ours to remove.
    if not share:
        remove_dead_drafts(store)


def _plan(
    sources: list[Source], settings: Settings, summary: Summary, share: tuple[int, int] | None
) -> dict[Source, int]:
    """Return the videos to extract with their estimated frames, and enter the others in the summary."""
    if share:
        # Shards divide all the videos, finished or not, so that they agree whenever each one starts.
        lengths, refused = estimate_frames(sources)
        unfinished = _unfinished(shard_of(lengths, *share), settings, summary)
    else:
        unfinished = _unfinished(sources, settings, summary)
        lengths, refused = estimate_frames(unfinished)
    for source in unfinished:
        if source in refused:
            summary.failed[source.id] = refused[source]
            log.warning("%s", refused[source])
    return {source: lengths[source] for source in unfinished if source not in refused}


def _unfinished(sources: list[Source], settings: Settings, summary: Summary) -> list[Source]:
    unfinished = []
    for source in sources:
        # An error here comes up again in the pipeline, which reports it.
        with suppress(VadkitError, OSError):
            if is_finished(summary.store, source, settings.fps):
                summary.skipped.append(source.id)
                continue
        unfinished.append(source)
    confirmed = set(confirm_old_videos(summary.store, unfinished, settings.fps))
    summary.skipped = sorted([*summary.skipped, *(source.id for source in confirmed)])
    return [source for source in unfinished if source not in confirmed]
