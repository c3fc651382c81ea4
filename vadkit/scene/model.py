"""The video models of fixed cameras, which are trained, stored and applied. Scoring needs no torch."""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NotRequired, TypedDict

import msgspec
import numpy as np

from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit._runtime.progress import progress_bar
from vadkit._runtime.settings import plain
from vadkit.data.cameras import Camera
from vadkit.data.features.base import Features
from vadkit.data.features.timeline import Row
from vadkit.data.runs.folders import MODEL_FILE
from vadkit.errors import VadkitError, some
from vadkit.mil.callbacks import Epoch
from vadkit.mil.video_model import FitContext, MarkedPart, ModelOptions, Scorer, VideoModel, VideoPart
from vadkit.scene.camera_learning import HeldOutPeaks
from vadkit.scene.cell_bags import choose_videos, fill_bags
from vadkit.scene.cell_network import CellMILSettings, CellNetwork
from vadkit.scene.corrections import Corrections
from vadkit.scene.coverage import not_covered
from vadkit.scene.look_knowledge import LookKnowledge
from vadkit.scene.look_probe import LookProbe, learn_probe
from vadkit.scene.mark_learning import learn_corrections
from vadkit.scene.recognition import CameraModels, RecognisingScorer, by_camera
from vadkit.scene.scorer import SceneScorer, Taught
from vadkit.scene.signals import SignalSet
from vadkit.scene.training_faults import without_faults
from vadkit.scene.vocabulary import Event, Vocabulary
from vadkit.words import PhraseEncoder

log = logging.getLogger(__name__)

SCENE_MODEL_VERSION = 2  # adds the signals by name, each camera's ignored regions, and all that concerns looks
_LOOKS_REMEDY = (
    "Extract the videos with --backbone scene and its published weights, into a new store, and train on that."
)
_SIGNALS_OF_VERSION_1 = "speed", "direction", "place", "size", "staying", "appearance", "haze"


class _SceneModelFile(TypedDict):
    kind: Literal["scene"]
    losses: list[float]
    cameras: list[str]
    is_mixed: bool
    trust: Annotated[float, msgspec.Meta(ge=0, le=1)]
    signals: NotRequired[list[str]]
    names: NotRequired[list[str]]  # of the thing in each ordinary phrase
    events: NotRequired[list[Event]]


@dataclass(frozen=True, kw_only=True)
class PlacesSettings:
    """Normal footage needs none."""


@dataclass(frozen=True)
class HeadroomConfig:
    odds: float = 1.2  # the factor by which new footage may outscore held-out footage
    enough_hours: float = (
        0.1  # for the default rate; with less, the highest score so far says less and less of the highest to come
    )
    least_peak: float = 0.4  # the score of a signal at the least scale that it is ever given
    shortfall_power: float = 0.17


HEADROOM = HeadroomConfig()


def _can_read_words(store: Features) -> bool:
    """Looks by random weights are like no words."""
    recipe = store.recipes[0]
    return store.has_looks and recipe is not None and not recipe.random_weights


class PlacesModel(VideoModel):
    """What is usual at each place of each camera, from normal footage alone. It always runs on the processor."""

    reads = Row.STEP
    has_maps = True
    knows_cameras = True
    takes_events = True
    settings_type: ClassVar[type[Any]] = PlacesSettings

    models: CameraModels  # once it is fitted

    def __init__(self, options: ModelOptions) -> None:
        if (options.segments, options.smooth) != (ModelOptions.segments, ModelOptions.smooth):
            raise VadkitError(
                f"{options.name} scores steps, so it takes no --smooth or --segments. Leave them out, or name a model "
                "of clips, such as --model arnet."
            )
        known = [field.name for field in fields(self.settings_type)]
        if unknown := [key for key in options.settings if key not in known]:
            remedy = f"Choose from: {some(known)}." if known else "It takes none, so leave out --set."
            raise VadkitError(f"{options.name} has no setting {some(unknown)}. {remedy}")
        self._settings = self.settings_type(**{key: plain(value) for key, value in options.settings.items()})
        self.options = replace(options, settings=asdict(self._settings))
        self.taught = Taught()
        self.looks: LookKnowledge | None = None

    @property
    def cameras(self) -> list[str]:
        return list(self.models.own)

    @property
    def lag_rows(self) -> int:
        return self.taught.lag_steps

    def parameter_count(self) -> int | None:
        return sum(array.size for array in self.taught.network) if self.taught.network else None

    def rows_for(self, store: Features) -> Row:
        if self.options.events and not _can_read_words(store):
            raise VadkitError(f"{store.path}: has no looks to compare with --event. {_LOOKS_REMEDY}")
        return self.reads

    def without_faults(self, parts: Sequence[VideoPart]) -> list[VideoPart]:
        kept = [part for part in parts if part.label]
        for normal in by_camera(part for part in parts if not part.label).values():
            kept += without_faults(normal)
        order = {part.video: place for place, part in enumerate(parts)}
        return sorted(kept, key=lambda part: order[part.video])

    def fit(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        self._learn_what_is_usual([part for part in parts if not part.label], context)

    def _learn_what_is_usual(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        """Abnormal videos only tell which other views there are."""
        normal = [part for part in parts if not part.label]
        if not normal:
            raise VadkitError("There is no normal footage to learn from. Give at least one normal video.")
        with progress_bar("Learning what is usual", total=0, unit="cameras", show=context.progress) as bar:
            self.models = CameraModels.learn(normal, SignalSet(), context.shared(HeldOutPeaks), after_each=bar.update)
        self.models = self.models.acquainted(parts)
        if _can_read_words(normal[0].store):
            vocabulary = Vocabulary.encode(PhraseEncoder.of(normal[0].store), self.options.events)
            self.looks = LookKnowledge.learn(normal, vocabulary)

    def scores_to_expect(self, held_out: np.ndarray, hours: float) -> np.ndarray:
        """Footage that was held out has its training footage's day, weather and passers-by, and new footage has not."""
        if self.taught.has_labels:
            return held_out
        shortfall = max(1.0, HEADROOM.enough_hours / max(hours, 1e-3))
        factor = HEADROOM.odds * shortfall**HEADROOM.shortfall_power
        expected = held_out * factor / (1 + held_out * (factor - 1))
        if shortfall > 1:  # a quiet minute says nothing of how high an ordinary passer-by scores
            expected[expected.argmax()] = max(expected.max(), HEADROOM.least_peak)
        return expected

    def describe_training(self, parts: Sequence[VideoPart]) -> dict[str, Any]:
        normal = [part for part in parts if not part.label]
        described: dict[str, Any] = {"not_covered": not_covered(normal)}
        if self.looks:
            described["named_events"] = self.looks.matches(normal)
        return described

    def watching_for(self, events: Sequence[str], encoder: Callable[[], PhraseEncoder]) -> VideoModel:
        """The normal looks that the model has kept set their thresholds."""
        if self.looks is None:
            raise VadkitError(f"This run has no looks to compare with --event. {_LOOKS_REMEDY}")
        model = copy.copy(self)
        model.looks = replace(self.looks, vocabulary=self.looks.vocabulary.with_phrases(encoder(), events))
        for phrase in model.looks.weak_phrases(events):
            log.warning("%r matches the normal footage too, so expect it to miss events. Try other words.", phrase)
        return model

    def adapted(self, normal: Sequence[VideoPart]) -> VideoModel:
        """What labels and marks taught stays."""
        model = copy.copy(self)
        model.models = self.models.adapted(normal)
        model.looks = self.looks.adapted(normal) if self.looks else None
        return model

    def corrected(self, marked: Sequence[MarkedPart], threshold: float, context: FitContext) -> VideoModel:
        """It takes as long however much footage the model has learnt."""
        with progress_bar("Learning from marks", total=len(marked), unit="stretches", show=context.progress) as bar:
            corrections = learn_corrections(
                marked, self.models, self.taught, threshold=threshold, seed=self.options.seed, after_each=bar.update
            )
        model = copy.copy(self)
        model.taught = self.taught._replace(corrections=corrections)
        model.looks = self.looks.corrected(marked) if self.looks else None
        return model

    def scorer(self, camera: Camera, *, is_live: bool) -> Scorer:
        """The camera's name only says where the footage probably comes from. The picture decides."""
        return SceneScorer(RecognisingScorer(self.models, camera), self.taught, self.looks)

    def save(self, folder: Path) -> None:
        description = {
            "format_version": SCENE_MODEL_VERSION,
            "kind": "scene",
            "losses": list(self.losses),
            "cameras": self.cameras,
            "is_mixed": self.models.is_mixed,
            "trust": self.taught.trust,
            "signals": self.models.signals.names,
        }
        state = self.models.state()
        if self.taught.network:
            state |= self.taught.network.state("network")
        if self.taught.corrections:
            state |= self.taught.corrections.state()
        if self.taught.probe:
            state |= self.taught.probe.state()
        if self.looks:
            vocabulary = self.looks.vocabulary
            description |= {"names": list(vocabulary.names), "events": list(map(asdict, vocabulary.events))}
            state |= self.looks.state()
        write_tensor_file(folder / MODEL_FILE, description, state, is_footage=True)  # it holds the backgrounds

    def load(self, folder: Path) -> None:
        file = folder / MODEL_FILE
        with open_tensor_file(file, _SceneModelFile, kind="scene model", newest=SCENE_MODEL_VERSION) as (saved, state):
            signals = SignalSet(saved.get("signals", _SIGNALS_OF_VERSION_1))
            self.models = CameraModels.restore(state, saved["cameras"], signals, is_mixed=saved["is_mixed"])
            self.taught = Taught(CellNetwork.restore(state, "network"), saved["trust"], Corrections.restore(state))
            self.losses = saved["losses"]
            if "events" in saved:
                vocabulary = Vocabulary.restore(state, saved["names"], msgspec.convert(saved["events"], list[Event]))
                self.looks = LookKnowledge.restore(state, vocabulary)
                self.taught = self.taught._replace(probe=LookProbe.restore(state, vocabulary))


class CellMILModel(PlacesModel):
    """What is usual, and a small network that learns from video labels which cells hold the events."""

    needs_labels = True
    settings_type = CellMILSettings

    def fit(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        if not any(part.label for part in parts):
            raise VadkitError("cellmil needs abnormal videos, and there are none. Add some, or train --model places.")
        self._learn_what_is_usual(parts, context)
        normal, abnormal = choose_videos(parts)
        if min(len(normal), len(abnormal)) < 2:
            log.warning("One fit had a single video of a kind, which is too few, so it learnt only what is usual.")
            return
        from vadkit.scene.cell_training import teach  # which imports torch

        total = len(normal) + len(abnormal)
        with progress_bar("Learning from labels", total=total, unit="videos", show=context.progress) as bar:
            bags = fill_bags(normal, abnormal, self.models, context.shared(HeldOutPeaks), bar.update)
        lesson = teach(bags, self._settings, self.options.seed)
        self.taught, self.losses = Taught(lesson.network, lesson.trust), lesson.losses
        if self.looks:
            probe = learn_probe([*normal, *abnormal], lesson.held_out_peaks, self.looks.vocabulary)
            self.taught = self.taught._replace(probe=probe)
        for number, loss in enumerate(self.losses, 1):
            for callback in context.callbacks:
                callback(Epoch(number, len(self.losses), loss, self))
