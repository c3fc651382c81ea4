"""Frames in; scores, places and incidents out. A file, a camera and a user's own loop all come this way."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from vadkit._io.paths import PathLike, as_paths
from vadkit._runtime import plugins
from vadkit.alarms.threshold_options import NoCalibration, ThresholdOptions
from vadkit.alarms.thresholds import Threshold
from vadkit.alarms.tracker import Step
from vadkit.data.cameras import Region, read_regions
from vadkit.data.detections.incident import Incident
from vadkit.data.features.cells import STEP_SECONDS
from vadkit.data.features.timeline import CLIP_FRAMES, Row
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import VadkitError
from vadkit.eval.incidents import MERGE_SECONDS, Rule
from vadkit.extract.settings import Settings, check_fps
from vadkit.inference.camera_stream import CameraStream
from vadkit.mil.registry import load_video_model
from vadkit.video.readers.base import Frame, check_frame_size
from vadkit.words import PhraseEncoder, clean_phrases

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone
    from vadkit.extract.streaming import Extractor
    from vadkit.inference.shared_networks import SharedNetworks, SharingExtractor

log = logging.getLogger(__name__)


class Predictor:
    """A run, ready for new footage. Make one with `open_predictor`."""

    def __init__(
        self, run: Run, options: ThresholdOptions, ignored: list[Region], weights: list[Path], device: str, engine: str
    ) -> None:
        self.run, self.model = run, load_video_model(run, device)
        if ignored and not self.model.has_maps:
            raise VadkitError(f"{run.path}: sees no places, so it cannot --ignore one. Train on --backbone scene.")
        self._options, self._ignored, self._weights = options, ignored, weights
        self._engine = {"device": device, "engine": engine}
        self._reads_steps = self.model.reads is Row.STEP
        self._thresholds: dict[Row, Threshold] = {}

    def stream(self, frames: Iterable[np.ndarray], fps: float, *, camera: str | None = None) -> Iterator[Step]:
        """Score frames as they come, in constant memory. Each call is one camera's unbroken footage.

        Args:
            frames: Arrays (height, width, 3) of uint8, in RGB order.
            fps: How many of them make a second.
            camera: The group or subfolder that this camera had in training. By default it is recognised.

        Yields:
            A step with `start`, `end`, `start_frame`, `end_frame`, `score`, `box`, `reason`, `map`, the `incident`
            that it belongs to, the incidents that it has `opened`, and any that it has `closed`.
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
        rows = self.extractor.rows(self.extractor.pieces(numbered))
        return self.camera_stream(camera or "", rule=rule).judge_live(rows, "The stream")

    def camera_stream(
        self,
        camera: str,
        *,
        stored: Row | None = None,
        rule: Rule | None = None,
        identify: Callable[[Incident], Incident] | None = None,
    ) -> CameraStream:
        """Start on a camera's live footage, or on features whose rows are `stored`. Ids are random by default."""
        rule = rule or self.threshold_for(stored or Row.CLIP).rule
        identify = identify or partial(Incident.identified, footage=uuid4().hex)
        return CameraStream(self.model, rule, camera, self._ignored, identify, is_live=stored is None)

    @property
    def delay(self) -> str:
        """How long after its footage a live step is judged, in words."""
        rows = 1 + self.model.lag_rows
        if self._reads_steps:
            return f"{rows * STEP_SECONDS:.1f} s"
        return f"{rows * CLIP_FRAMES} frames ({rows * CLIP_FRAMES / 25:.1f} s at 25 a second)"

    def threshold_for(self, stored: Row = Row.CLIP) -> Threshold:
        """`stored` is what the rows of the input's features are."""
        row = Row.STEP if self._reads_steps else stored
        if row not in self._thresholds:
            self._thresholds[row] = self._options.choose(self.run, row, self._ignored)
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
        return [match_recipe(recipe, self._weights_files, **self._engine) for recipe in recipes]

    @property
    def _weights_files(self) -> list[str]:
        remembered = [path for path in self.run.config.get("weights_files", ()) if Path(path).is_file()]
        return [*map(os.path.abspath, self._weights), *remembered]

    def phrase_encoder(self) -> PhraseEncoder:
        """Give the text half that belongs to the run's features."""
        return PhraseEncoder(self.run.recipes[0], next(iter(self._weights_files), None))

    @cached_property
    def extractor(self) -> "Extractor":
        from vadkit.extract.streaming import Extractor

        return Extractor(self.backbones, steps=self._reads_steps)

    def shared_extractor(self, networks: "SharedNetworks") -> "SharingExtractor":
        """Give an extractor for one thread, whose network also serves the other runs with these features."""
        return networks.extractor(self.run.recipes, lambda: self.backbones, steps=self._reads_steps)


def _frame(pixels: ArrayLike, number: int, fps: float) -> Frame:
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
    events: str | Iterable[str] = (),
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
        events: More events to raise, in words, such as `a person climbing the fence`. It is `--event`.
        ignore: Regions (x, y, width, height), in pixels, to leave out besides those that the run was trained without.
        weights: The backbone's checkpoint, if it has moved.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        engine: What runs the backbone: `auto`, `torch` or `openvino`.
    """
    options = ThresholdOptions(threshold, false_alarms_per_hour, min_seconds, merge_seconds)
    phrases = clean_phrases(events)
    predictor = Predictor(open_video_run(run), options, read_regions(ignore), as_paths(weights), device, engine)
    if phrases:
        predictor.model = predictor.model.watching_for(phrases, predictor.phrase_encoder)
    return predictor
