"""The options of a training on video, and the model that they ask for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from vadkit._runtime.settings import model_key
from vadkit.data.cameras import IgnoredRegions, RegionSpelling
from vadkit.data.features.foreign import AXES
from vadkit.data.features.timeline import Row
from vadkit.data.labels.corpus import Corpus
from vadkit.data.labels.datasets.catalogue import CONVENTIONS, find_dataset
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval.alignment import ALIGNMENTS
from vadkit.mil.registry import STEPS_REMEDY, create_video_model, default_model
from vadkit.mil.video_model import ModelOptions, VideoModel
from vadkit.training.fitting import CALIBRATIONS
from vadkit.words import clean_phrases


@dataclass(frozen=True, kw_only=True)
class VideoOptions:
    """Checked as soon as they are given, before any data is read; the settings of `auto` once it is known."""

    dataset: str | None = None
    convention: str | None = None
    normal: str | Sequence[str] | None = None
    axes: str | None = None
    model: str = "auto"
    segments: int = 32
    pooled: bool = False
    alignment: str = "frame"
    smooth: int = 1
    calibration: str = "auto"
    validation: float | None = None
    seed: int = 0
    settings: Mapping[str, Any] | None = None
    device: str = "auto"
    ignore: Iterable[RegionSpelling] = ()
    events: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        check_choice("--alignment", self.alignment, ALIGNMENTS)
        check_choice("--calibration", self.calibration, CALIBRATIONS)
        check_choice("--pooled", self.pooled, (False, True))
        for option, choices in (("convention", CONVENTIONS), ("axes", AXES)):
            if getattr(self, option) is not None:
                check_choice(f"--{option}", getattr(self, option), list(choices))
        if self.dataset is not None:
            find_dataset(str(self.dataset))
        if self.validation is not None and not (isinstance(self.validation, Real) and 0 < self.validation <= 0.5):
            raise VadkitError(
                f"--validation cannot be {self.validation!r}. Give a share above 0, up to 0.5, such as 0.2."
            )
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise VadkitError(f"--seed cannot be {self.seed!r}. Give a whole number, 0 or more.")
        object.__setattr__(self, "ignore", IgnoredRegions.read(self.ignore).spellings())
        object.__setattr__(self, "events", clean_phrases(self.events))
        if model_key(self.model) != "auto":
            self.make_model(self.model)

    def make_model(self, name: str) -> VideoModel:
        options = ModelOptions(
            name=name,
            seed=int(self.seed),
            device=self.device,
            settings=self.settings or {},
            segments=self.segments,
            smooth=self.smooth,
            events=tuple(self.events),
        )
        return create_video_model(options)

    def model_for(self, corpus: Corpus) -> VideoModel:
        """Make the untrained model, unless it cannot learn from these videos."""
        store, has_abnormal = corpus.store, any(label.label for label in corpus.split.train)
        is_auto = model_key(self.model) == "auto"
        model = self.make_model(default_model(store, has_abnormal=has_abnormal) if is_auto else self.model)
        name = model.options.name
        if self.events and not model.takes_events:
            raise VadkitError(f"{name} reads no words, so it has no use for --event. Give --model words.")
        model.reads = Row(model.rows_for(store))
        if model.reads is Row.STEP and not store.has_cells:
            raise VadkitError(f"{store.path}: has no cells, which {name} learns from. Extract with --backbone scene.")
        if model.needs_labels and not has_abnormal:
            remedy = "leave out --model" if store.has_cells else STEPS_REMEDY
            raise VadkitError(
                f"{some(corpus.labels.files) or store.path}: no training video is abnormal, and {name} cannot "
                f"learn from a single class. Add at least one abnormal video to the training split, or {remedy}."
            )
        return model
