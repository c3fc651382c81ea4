"""Live features, written into a store as if they had been extracted from a file."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from vadkit.data.features.recipe import Recipe
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.data.features.timeline import CLIP_FRAMES, Row, Timeline
from vadkit.extract.stepwise import stepwise_of
from vadkit.extract.streaming import FeatureRow
from vadkit.inference.shared_networks import SharingExtractor
from vadkit.video.cutting import Piece


def compact_rows(extractor: SharingExtractor, pieces: Iterable[Piece]) -> Iterator[FeatureRow]:
    """Extract rows that are fit to be held in memory: a step's cells are there once, as float16."""
    for row in extractor.rows(pieces):
        yield row._replace(values=row.steps.cells[0]) if row.step else row


def timeline_of(rows: Sequence[FeatureRow]) -> Timeline:
    """Count frames and seconds from the first row. A row lasts until the next, over any footage that was dropped."""
    kind = Row.STEP if rows[0].step else Row.CLIP
    frames = [CLIP_FRAMES if kind is Row.CLIP else row.end_frame - row.start_frame for row in rows]
    borders, times = np.cumsum([0, *frames]), np.array([*(row.start for row in rows), rows[-1].end])
    return Timeline(kind, borders, int(borders[-1]), (borders, (times - times[0]).round(6)))


def stored_recipe(extractor: SharingExtractor) -> Recipe | None:
    """Fused features have no store of their own."""
    recipe, *others = extractor.recipes
    if others:
        return None
    return recipe if extractor.cut.by_steps else recipe.without_cells()


def evidence_stores(extractor: SharingExtractor) -> list[str]:
    """Name the store for its features below the detections folder, if they can have one."""
    recipe = stored_recipe(extractor)
    return [f"features/watch-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"] if recipe else []


def _clips(rows: Sequence[FeatureRow], timeline: Timeline, recipe: Recipe) -> Iterator[np.ndarray]:
    """Give (crops, dim) for each clip. A clip of steps is made from those that share a frame with it."""
    if timeline.row is not Row.STEP:
        yield from (row.values for row in rows)
        return
    borders = timeline.borders
    for start in range(0, borders[-1], CLIP_FRAMES):
        own = rows[int(borders.searchsorted(start, "right")) - 1 : int(borders.searchsorted(start + CLIP_FRAMES))]
        yield stepwise_of(recipe).clip_vector([row.step for row in own if row.step])[None]


def write_features(store: Path, video: str, rows: Sequence[FeatureRow], extractor: SharingExtractor) -> None:
    recipe, timeline = stored_recipe(extractor), timeline_of(rows)
    assert recipe
    create_store(store, recipe, extractor.weights_file)
    frames, times = int(timeline.borders[-1]), timeline.times.tolist()
    meta = {
        "frames": frames,
        "fps": frames / max(times[-1], 1e-3),
        "seconds": times[-1],
        "has_timestamps": True,
        "width": rows[0].size[0],
        "height": rows[0].size[1],
        "held_frames": [],
        "warnings": [],
        "clip_start_seconds": timeline.seconds_at(range(0, frames, CLIP_FRAMES)).round(6).tolist(),
    }
    writer = VideoWriter(store, video, (recipe.crops, recipe.dim), "float32")
    try:
        if timeline.row is Row.STEP:
            meta |= {"step_start_frames": timeline.borders[:-1].tolist(), "step_start_seconds": times[:-1]}
            writer.start_steps(recipe.step_arrays)
            for row in rows:
                writer.write_steps(row.steps)
        for index, clip in enumerate(_clips(rows, timeline, recipe)):
            writer.write(index, clip, extractor.record)
        writer.publish(meta)
    finally:
        writer.discard()
