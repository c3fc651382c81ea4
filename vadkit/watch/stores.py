"""Live features, written into a store as if they had been extracted from a file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vadkit.data.features.recipe import Recipe
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.data.features.timeline import CLIP_FRAMES, Row, Timeline
from vadkit.extract.stepwise import stepwise_of
from vadkit.extract.streaming import FeatureRow
from vadkit.inference.shared_networks import SharingExtractor
from vadkit.video.cutting import Piece


class Seen(NamedTuple):
    row: FeatureRow


def see(extractor: SharingExtractor, pieces: Iterable[Piece]) -> Iterator[Seen]:
    for row in extractor.rows(pieces):
        # A step's cells are kept once, as float16.
        yield Seen(row._replace(values=row.steps.cells[0]) if row.step else row)


def timeline_of(seen: Sequence[Seen]) -> Timeline:
    """Count frames and seconds from the first row. A row lasts until the next, over any footage that was dropped."""
    rows = [each.row for each in seen]
    kind = Row.STEP if rows[0].step else Row.CLIP
    frames = [CLIP_FRAMES if kind is Row.CLIP else row.end_frame - row.start_frame for row in rows]
    borders, times = np.cumsum([0, *frames]), np.array([*(row.start for row in rows), rows[-1].end])
    return Timeline(kind, borders, int(borders[-1]), (borders, (times - times[0]).round(6)))


def stored_recipe(extractor: SharingExtractor) -> Recipe | None:
    """Fused features have no store of their own."""
    recipe, *others = extractor.recipes
    return None if others else recipe if extractor.cut.by_steps else recipe.without_cells()


def _clips(seen: Sequence[Seen], borders: np.ndarray, recipe: Recipe) -> Iterator[np.ndarray]:
    """Give (1, dim) for each clip, from the steps that share a frame with it."""
    for start in range(0, borders[-1], CLIP_FRAMES):
        steps = seen[int(borders.searchsorted(start, "right")) - 1 : int(borders.searchsorted(start + CLIP_FRAMES))]
        yield stepwise_of(recipe).clip_vector([each.row.step for each in steps if each.row.step])[None]


def write_features(store: Path, video: str, seen: Sequence[Seen], extractor: SharingExtractor) -> None:
    recipe, timeline = stored_recipe(extractor), timeline_of(seen)
    assert recipe
    create_store(store, recipe, extractor.weights_file)
    frames, times, is_steps = int(timeline.borders[-1]), timeline.times.tolist(), timeline.row is Row.STEP
    meta = {
        **{"frames": frames, "fps": frames / max(times[-1], 1e-3), "seconds": times[-1], "has_timestamps": True},
        **{"width": seen[0].row.size[0], "height": seen[0].row.size[1], "held_frames": [], "warnings": []},
        "clip_start_seconds": timeline.seconds_at(range(0, frames, CLIP_FRAMES)).round(6).tolist(),
        **({"step_start_frames": timeline.borders[:-1].tolist(), "step_start_seconds": times[:-1]} if is_steps else {}),
    }
    writer = VideoWriter(store, video, (recipe.crops, recipe.dim), "float32")
    try:
        if is_steps:
            writer.start_steps(recipe.step_arrays)
            for each in seen:
                writer.write_steps(each.row.steps)
        for index, clip in enumerate(
            _clips(seen, timeline.borders, recipe) if is_steps else (each.row.values for each in seen)
        ):
            writer.write(index, clip, extractor.clients[0].record)
        writer.publish(meta)
    finally:
        writer.discard()
