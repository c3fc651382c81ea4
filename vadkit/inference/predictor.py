"""Frames in; scores, places and incidents out. A file, a camera and a user's own loop all come this way."""

import copy
import logging
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vadkit._io.paths import PathLike, as_paths
from vadkit._runtime import plugins
from vadkit.data.features.cells import STEP_SECONDS
from vadkit.data.features.timeline import CLIP_FRAMES, Row
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import VadkitError
from vadkit.eval.familiarity import Familiar
from vadkit.eval.incidents import MERGE_SECONDS, Rule
from vadkit.eval.thresholds import Threshold
from vadkit.eval.tracking import Step, Tracker
from vadkit.extract.settings import Settings, check_fps
from vadkit.inference.places import Region, Size, read_regions
from vadkit.inference.scorers import Cells, LiveClips, Scorer, WholeVideos, future_clips
from vadkit.inference.thresholds import NoCalibration, ThresholdOptions
from vadkit.training.adapting import load_model
from vadkit.video.readers.base import Frame, check_frame_size

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone
    from vadkit.extract.streaming import Extractor, FeatureRow
    from vadkit.inference.sharing import SharedNetworks, SharingExtractor

log = logging.getLogger(__name__)

MOSTLY = 0.5
UNFAMILIAR = (
    "is unlike the footage that the run learnt from, so its rate of false alarms will not hold. Extract some normal "
    "footage of this camera, and run: vadkit train --from RUN --features STORE"
)
_JUDGED_AFTER_SECONDS = 10.0


class Block(NamedTuple):
    """Consecutive rows of features."""

    rows: Any
    frames: Sequence[int]  # each row's first, and then the end of the last
    times: Sequence[float]  # the same in seconds
    size: Size


class Predictor:
    """A run, ready for new footage. Make one with `open_predictor`."""

    def __init__(
        self, run: Run, options: ThresholdOptions, ignored: list[Region], weights: list[Path], device: str, engine: str
    ) -> None:
        self.run, self.has_places = run, run.row is Row.STEP
        if ignored and not self.has_places:
            raise VadkitError(f"{run.path}: sees no places, so it cannot --ignore one. Train on --backbone scene.")
        self._options, self._ignored, self._weights = options, ignored, weights
        self._engine = {"device": device, "engine": engine}
        self._model, self._familiar = load_model(run, device), Familiar.read(run.path)
        self._thresholds: dict[Row, Threshold] = {}

    def stream(self, frames: Iterable[np.ndarray], fps: float, *, camera: str | None = None) -> Iterator[Step]:
        """Score frames as they come, in constant memory. Each call is one camera's unbroken footage.

        Args:
            frames: Arrays (height, width, 3) of uint8, in RGB order.
            fps: How many of them make a second.
            camera: The group or subfolder that this camera had in training. By default it is recognised.

        Yields:
            A step with `start`, `end`, `start_frame`, `end_frame`, `score`, `box`, `reason`, `map`, the `incident`
            that it belongs to, and any incident that it has `closed`.
        """
        check_fps(fps if fps is not None else 0)
        try:
            rule = self.threshold_for().rule
        except NoCalibration as error:
            if self._options.per_hour is not None:
                raise
            log.warning("%s Until then there are scores, but no incidents.", error)
            rule = Rule(math.inf, math.inf)
        numbered = (_frame(pixels, number, fps) for number, pixels in enumerate(frames))
        return self.live_steps(self.extractor.pieces(numbered), Tracker(rule), camera, "The stream")

    @property
    def delay(self) -> str:
        """How long after its footage a live step is judged, in words."""
        if self.has_places:
            return f"{(1 + self._model.lag_steps) * STEP_SECONDS:.1f} s"
        frames = CLIP_FRAMES * (1 + future_clips(self._model))
        return f"{frames} frames ({frames / 25:.1f} s at 25 a second)"

    def threshold_for(self, stored: Row = Row.CLIP) -> Threshold:
        """`stored` is what the rows of the input's features are."""
        if (row := Row.STEP if self.has_places else stored) not in self._thresholds:
            self._thresholds[row] = self._options.choose(self.run, row)
        return self._thresholds[row]

    @cached_property
    def backbones(self) -> list[tuple[Settings, "FrozenBackbone"]]:
        """What extracts each of the run's sets of features."""
        from vadkit.extract.matching import match_recipe  # it brings torch, which stored cells do without

        recipes = [recipe for recipe in self.run.recipes if recipe]
        if len(recipes) < len(self.run.recipes):
            raise VadkitError(
                f"{self.run.path}: was trained on features of an unknown recipe, so none can be made to match them. "
                "Give features from the same source, or train on features from vadkit extract."
            )
        for recipe in recipes:
            plugins.check_stored(recipe.backbone, self.run.path)
        remembered = [path for path in self.run.config.get("weights_files", ()) if Path(path).is_file()]
        files = [*map(os.path.abspath, self._weights), *remembered]
        return [match_recipe(recipe, files, **self._engine) for recipe in recipes]

    @cached_property
    def extractor(self) -> "Extractor":
        from vadkit.extract.streaming import Extractor

        return Extractor(self.backbones, steps=self.has_places)

    def shared_extractor(self, networks: "SharedNetworks") -> "SharingExtractor":
        """Give an extractor for one thread, whose network also serves the other runs with these features."""
        return networks.extractor(self.run.recipes, lambda: self.backbones, steps=self.has_places)

    def resized(self, before: Size, size: Size) -> "Predictor":
        """Give one that ignores the same parts of a picture whose size has changed."""
        other, scales = copy.copy(self), np.tile(np.divide(size, before), 2)
        other._ignored = read_regions(region * scales for region in self._ignored)
        return other

    def scorer(self, camera: str | None, *, is_live: bool = False) -> Scorer:
        if self.has_places:
            return Cells(self._model, camera, self._ignored)
        return (LiveClips if is_live else WholeVideos)(self._model, self._familiar)

    def live_steps(self, pieces: Iterable[Any], tracker: Tracker, camera: str | None, name: str) -> Iterator[Step]:
        return self.judge_rows(self.extractor.rows(pieces), tracker, camera, name)

    def judge_rows(
        self, rows: Iterable["FeatureRow"], tracker: Tracker, camera: str | None, name: str
    ) -> Iterator[Step]:
        blocks = (
            Block(row.values[None], (row.start_frame, row.end_frame), (row.start, row.end), row.size) for row in rows
        )
        scorer, seconds, has_warned = self.scorer(camera, is_live=True), 0.0, False
        for step in judge(blocks, scorer, tracker):
            seconds += step.end - step.start
            if not has_warned and seconds > _JUDGED_AFTER_SECONDS and scorer.unfamiliar_share > MOSTLY:
                has_warned = True
                log.warning("%s: %s", name, UNFAMILIAR)
            yield step


def judge(blocks: Iterable[Block], scorer: Scorer, tracker: Tracker) -> Iterator[Step]:
    """Give a step for each row. An incident that lasts to the end stays in the tracker."""
    waiting: deque[tuple[float, float, int, int]] = deque()
    for rows, frames, times, size in blocks:
        waiting.extend(zip(times[:-1], times[1:], frames[:-1], frames[1:], strict=True))
        for verdict in scorer.push(rows, np.diff(times), size):
            yield tracker.add(Step(*waiting.popleft(), *verdict))
    for verdict in scorer.finish():
        yield tracker.add(Step(*waiting.popleft(), *verdict))


def _frame(pixels: Any, number: int, fps: float) -> Frame:
    array = np.array(pixels)  # a copy, since a capture loop often fills one buffer again and again
    if array.ndim != 3 or array.shape[2] != 3 or array.dtype != np.uint8 or not array.size:
        raise VadkitError(
            f"Frame {number} holds {array.dtype} of shape {array.shape}. Give uint8 RGB of shape (height, width, 3)."
        )
    check_frame_size(array.shape[1], array.shape[0])
    return Frame(number / fps, array.view)


def open_predictor(
    run: PathLike,
    *,
    threshold: float | None = None,
    false_alarms_per_hour: float | None = None,
    min_seconds: float = 0.0,
    merge_seconds: float = MERGE_SECONDS,
    ignore: Iterable[str | Sequence[float]] = (),
    weights: PathLike | Sequence[PathLike] | None = None,
    device: str = "auto",
    engine: str = "auto",
) -> Predictor:
    """Open a run for scoring your own frames.

    Args:
        run: A folder that `train` wrote.
        threshold: The score that starts an incident. By default it is the run's own.
        false_alarms_per_hour: The rate to keep to on normal footage, instead of a threshold.
        min_seconds: Shorter incidents are dropped.
        merge_seconds: Incidents this close are one.
        ignore: Regions (x, y, width, height), in pixels, that a `scene` run does not look at.
        weights: The backbone's checkpoint, if it has moved.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        engine: What runs the backbone: `auto`, `torch` or `openvino`.
    """
    options = ThresholdOptions(threshold, false_alarms_per_hour, min_seconds, merge_seconds)
    return Predictor(open_video_run(run), options, read_regions(ignore), as_paths(weights), device, engine)
