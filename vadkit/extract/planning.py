"""Deciding which videos need work, how much, and whose share they are."""

import heapq
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from vadkit._io.files import map_array
from vadkit._runtime.machine import usable_cores
from vadkit.data.features.meta import READER_VERSION, Meta
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.store import STORE_FILE, array_path, open_array, read_meta, read_store_file, step_array_path
from vadkit.data.features.store_writer import write_meta
from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError
from vadkit.video.process import Decoder, DecoderLost
from vadkit.video.readers.base import ASSUMED_RATE
from vadkit.video.sources import Source, describe_source


def allows_quick_feed(store: Path) -> bool:
    """A `--fast` store that was begun without the quick feed goes on without it, so that its features stay alike."""
    if not os.path.exists(store / STORE_FILE):
        return True
    recipes = read_recipes(read_store_file(store)["recipe"], store)
    return not any(recipe and recipe.fast and not recipe.quick_feed for recipe in recipes)


def steps_version_of(store: Path, backbone: str) -> int | None:
    """A store goes on with the version of the steps that it was begun with."""
    if not os.path.exists(store / STORE_FILE):
        return None
    recipe = read_recipes(read_store_file(store)["recipe"], store)[0]
    return recipe.steps_version if recipe and recipe.has_steps and recipe.backbone == backbone.lower() else None


def _meta_if_whole(store: Path, video: str) -> Meta | None:
    """Return None unless the store has the whole video."""
    try:
        meta = read_meta(store, video)
        is_whole = len(open_array(array_path(store, video))) == math.ceil(meta["frames"] / CLIP_FRAMES)
        if "step_start_frames" in meta:
            is_whole &= len(map_array(step_array_path(store, video, "cells"))) == len(meta["step_start_frames"])
        if "looks_sha256" in meta:  # these raise where they are missing or cut short
            map_array(step_array_path(store, video, "tracks"))
            map_array(step_array_path(store, video, "looks"))
        return meta if is_whole and "fingerprint" in meta["source"] else None
    except (VadkitError, KeyError):
        return None


def is_finished(store: Path, source: Source, fps: float | None) -> bool:
    """Tell whether the store has this very content, as this release reads it."""
    meta = stored_meta_of(store, source, fps)
    return meta is not None and meta.get("reader_version", 0) >= READER_VERSION


def stored_meta_of(store: Path, source: Source, fps: float | None) -> Meta | None:
    """Give None unless the store has this very content. Update what may change without new features."""
    meta = _meta_if_whole(store, source.id)
    if meta is None:
        return None
    now, earlier = describe_source(source.path, meta["source"]), Path(meta["source"]["path"])
    if now["fingerprint"] != meta["source"]["fingerprint"]:
        if earlier.exists() and not earlier.samefile(source.path):
            raise VadkitError(
                f"the store's {source.id!r} is another video, {earlier}. Give a folder above both, rename "
                "one, or choose another --out."
            )
        return None
    updated: Meta = {**meta, "source": now}
    if fps and not meta["has_timestamps"] and fps != meta["fps"]:
        if "step_start_frames" in meta:  # its steps and speeds depend on the rate
            return None
        starts = [round(frame / fps, 6) for frame in range(0, meta["frames"], CLIP_FRAMES)]
        updated.update({"fps": fps, "seconds": round(meta["frames"] / fps, 6), "clip_start_seconds": starts})
    if fps and ASSUMED_RATE in meta.get("warnings", ()):
        updated["warnings"] = [warning for warning in meta["warnings"] if warning != ASSUMED_RATE]
    if updated != meta:
        write_meta(store, source.id, updated)
    return updated


def share_among_decoders(sources: Sequence[Source], work: Callable[[Decoder, Source], None]) -> None:
    """Do a little work on each video in decoder processes, since merely opening a bad file can crash or hang."""
    decoders = [Decoder() for _ in range(min(usable_cores(), 8, 1 + len(sources) // 100))]
    waiting = list(sources)

    def take_turns(decoder: Decoder) -> None:
        with decoder, suppress(IndexError):
            while source := waiting.pop():
                work(decoder, source)

    with ThreadPoolExecutor(len(decoders)) as pool:
        try:
            list(pool.map(take_turns, decoders))
        finally:
            waiting.clear()
            for decoder in decoders:
                decoder.cancel()


def estimate_frames(sources: Sequence[Source]) -> tuple[dict[Source, int], dict[Source, str]]:
    """Return each video's length by its header, and what is wrong with those refused at a glance."""
    lengths = dict.fromkeys(sources, 0)
    refused: dict[Source, str] = {}

    def probe(decoder: Decoder, source: Source) -> None:
        try:
            if source.path.is_file() or source.path.is_dir():  # a named pipe would block
                lengths[source] = decoder.read_header(source.path).frames
        except DecoderLost:
            pass  # perhaps not the file's fault: it gets its turn
        except VadkitError as error:
            refused[source] = f"{source.path}: {error}"

    share_among_decoders(sources, probe)
    return lengths, refused


def longest_first(lengths: dict[Source, int]) -> list[Source]:
    return sorted(lengths, key=lambda source: (-lengths[source], source.id))


def shard_of(lengths: dict[Source, int], index: int, count: int) -> list[Source]:
    """Give each video, longest first, to the shard with the fewest clips so far."""
    loads = [(0, shard) for shard in range(min(count, len(lengths)))]
    ours = []
    for source in longest_first(lengths):
        clips, shard = loads[0]
        heapq.heapreplace(loads, (clips + max(1, math.ceil(lengths[source] / CLIP_FRAMES)), shard))
        if shard == index:
            ours.append(source)
    return sorted(ours)
