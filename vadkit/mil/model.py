"""A method with its settings and, once fitted, its weights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.ndimage import uniform_filter1d

from vadkit._io.documents import Count, Positive
from vadkit._io.paths import PathLike
from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit._runtime import plugins
from vadkit._runtime.machine import resolve_devices
from vadkit._runtime.settings import model_key, plain
from vadkit._runtime.sources import code_digest
from vadkit.data.features.arrays import Bag, as_bag
from vadkit.data.features.base import Features
from vadkit.data.features.pooling import MAX_SEGMENTS
from vadkit.data.runs.folders import MODEL_FILE
from vadkit.data.runs.seeds import one_run
from vadkit.detectors.adapter import settings_still_taken
from vadkit.detectors.registry import ALIASES as DETECTOR_ALIASES
from vadkit.detectors.registry import DETECTORS, enrol
from vadkit.errors import VadkitError, check_choice, some
from vadkit.mil.bags import PooledBags
from vadkit.mil.broadcast import BroadcastLearner
from vadkit.mil.callbacks import Epoch
from vadkit.mil.labelled import class_names, named_bags
from vadkit.mil.losses import top_sixteenth
from vadkit.mil.method import Method
from vadkit.mil.methods import ALIASES, METHODS
from vadkit.mil.networks import NetworkLearner
from vadkit.mil.registry import check_clip_model
from vadkit.mil.training_set import TrainingSet
from vadkit.mil.windows import Window
from vadkit.words import PhraseEncoder, has_text_half

MODEL_VERSION = 2
_RANGES = {"segments": (1, MAX_SEGMENTS), "seed": (0, 2**63 - 1), "smooth": (1, 10_001)}


class _ModelFile(TypedDict):
    name: str
    segments: Positive
    seed: Count
    settings: dict[str, Any]
    dim: Positive
    losses: list[float]
    smooth: NotRequired[Positive]  # from version 2, as are the next two
    classes: NotRequired[list[str]]
    longest: NotRequired[Count]


def model_name(spelling: str) -> str:
    """Take a paper's spelling, such as AR-Net, `auto`, or a plugin's name."""
    name = (DETECTOR_ALIASES | ALIASES).get(model_key(spelling), model_key(spelling))
    if name not in METHODS | DETECTORS and (plugin := plugins.find(plugins.MODELS, spelling)):
        if not (isinstance(plugin, type) and issubclass(plugin, Method)):
            return enrol(spelling, plugin)
        METHODS[name := spelling] = plugin
    check_choice("--model", name, ["auto", *METHODS, *DETECTORS, *plugins.installed(plugins.MODELS)])
    return name


def plugin_code(name: str) -> str | None:
    """Give the hash of an enrolled plugin's code, and None for any other model."""
    if ":" not in name and name not in plugins.installed(plugins.MODELS):
        return None
    if name not in METHODS | DETECTORS:  # a video model of its own
        return code_digest(plugins.find(plugins.MODELS, name))
    return code_digest(METHODS.get(name) or getattr(DETECTORS[name], "kind", DETECTORS[name]))


def smooth_scores(scores: np.ndarray, clips: int) -> np.ndarray:
    """Average (clips, crops) over an odd number of clips. Near the ends, fewer are averaged."""
    if clips == 1:
        return scores
    sums, counts = (uniform_filter1d(each, clips, axis=0, mode="constant") for each in (scores, np.ones_like(scores)))
    return sums / counts


class Model:
    """Make one with `create` or `load`. After `fit`, `losses` holds each epoch's mean loss.

    Args:
        name: The method.
        segments: The equal parts to which each training video is pooled.
        seed: Decides the first weights and the batches.
        device: Where it trains and scores.
        settings: The method's settings.
        smooth: The clips over which each score is averaged.
    """

    def __init__(
        self, name: str, segments: int, seed: int, device: str, settings: Mapping[str, Any], smooth: int = 1
    ) -> None:
        for (option, (least, most)), value in zip(_RANGES.items(), (segments, seed, smooth), strict=True):
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise VadkitError(f"--{option} cannot be {value!r}. Give a whole number from {least} to {most:,}.")
        if smooth % 2 == 0:
            raise VadkitError(f"--smooth cannot be {smooth}. Give an odd number, which centres on its clip.")
        self.name = model_name(name)
        self.segments, self.seed, self.smooth = int(segments), int(seed), int(smooth)
        self.device = resolve_devices(device)[0]
        self.losses: list[float] = []
        self.classes: list[str] = []  # those that `classify` tells apart
        self._learner = (NetworkLearner if self.name in METHODS else BroadcastLearner)(
            self.name,
            {key: plain(value) for key, value in settings.items()},
            segments=self.segments,
            seed=self.seed,
            device=self.device,
        )
        self.dim = 0  # of the features, once it is fitted

    def __repr__(self) -> str:
        return f"<Model {self.name}, {self.segments} segments, {'fitted' if self.dim else 'not fitted'}>"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting of the method, defaults included."""
        return self._learner.settings

    @property
    def sees_neighbours(self) -> bool:
        """Whether a clip's score depends on the clips around it, smoothing aside."""
        return self.window is not None

    @property
    def window(self) -> Window | None:
        """How much of a video the network is shown at once, or None where a clip's score depends on it alone."""
        return self._learner.window() if isinstance(self._learner, NetworkLearner) else None

    @property
    def network(self) -> Method:
        """The trained torch module, in evaluation mode. It maps (videos, clips, dim) to scores (videos, clips)."""
        self._check_fitted()
        if not isinstance(self._learner, NetworkLearner):
            raise VadkitError(f"{self.name} is a detector of rows, and has no network of bags. Train --model arnet.")
        return self._learner.network

    @property
    def needs_labels(self) -> bool:
        """Whether it needs abnormal videos to learn from."""
        return self.name in METHODS or DETECTORS[self.name].needs_labels

    def fit(
        self,
        bags: Iterable[ArrayLike | Bag] | Mapping[str, ArrayLike],
        labels: ArrayLike | Mapping[str, int],
        *,
        classes: Sequence[str | Sequence[str] | None] | Mapping[str, str | Sequence[str]] | None = None,
        store: Features | None = None,
        checkpoints: PathLike | None = None,
        progress: bool = False,
        callbacks: Sequence[Callable[[Epoch], object]] = (),
    ) -> Self:
        """Learn from videos that each have one label.

        Args:
            bags: A store or another mapping from ids to bags, or a sequence of bags, each (clips, crops, dim) or
                (clips, dim).
            labels: 1 for abnormal and 0 for normal. With a mapping of bags, it maps the ids to train on to theirs.
            classes: The abnormal bags' events, in the form of `labels`, for a method that tells classes apart.
            store: The store that the bags were taken from, for a method that reads words with its network.
            checkpoints: A folder, from which an interrupted fit resumes.
            progress: Whether to show a progress bar.
            callbacks: Functions that are given an `Epoch` after each epoch. What they draw at random does not change
                the training. A detector of rows reports its epochs once it is fitted.

        Returns:
            The model itself.
        """
        named, targets = named_bags(bags, labels)
        if (found := set(targets.tolist())) != {0, 1} and (found != {0} or self.needs_labels):
            raise VadkitError(f"Training needs both classes, 0 (normal) and 1 (abnormal), and got: {some(found)}.")
        targets = targets.astype(int)
        events = class_names(classes, labels, targets)
        if isinstance(bags, Features):
            store = bags
        phrases = PhraseEncoder.of(store) if store is not None and has_text_half(store) else None

        def report(losses: list[float], total: int) -> None:
            self.losses = list(losses)
            for callback in callbacks:
                callback(Epoch(len(losses), total, losses[-1], self))

        with closing(PooledBags(named, self.segments)) as pooled:
            data = TrainingSet(pooled, targets, events, self.device, crops=pooled.shape[0], phrases=phrases)
            has_classes = self.name in METHODS and METHODS[self.name].needs_classes
            self.dim, self.classes = data.dim, data.class_names if has_classes else []
            folder = None if checkpoints is None else Path(checkpoints)
            try:
                self.losses = self._learner.fit(data, progress, folder, report if callbacks else None)
            except BaseException:
                self.dim = 0  # half-trained weights must not pass for a model
                raise
        return self

    def score(self, bag: ArrayLike | Bag) -> np.ndarray:
        """Give one score a clip, the mean over its crops; higher is more anomalous.

        Args:
            bag: A video's features, (clips, crops, dim) or (clips, dim).
        """
        return self.score_crops(bag).mean(axis=1)

    def score_crops(self, bag: ArrayLike | Bag) -> np.ndarray:
        """Give scores (clips, crops).

        Args:
            bag: A video's features, (clips, crops, dim) or (clips, dim).
        """
        return smooth_scores(self._learner.score(self._checked(bag)), self.smooth)

    def class_scores(self, bag: ArrayLike | Bag) -> dict[str, np.ndarray]:
        """Score each class of event over time.

        Args:
            bag: A video's features, (clips, crops, dim) or (clips, dim).

        Returns:
            For each class, one score a clip, the mean over its crops. It is empty if the model has no classes.
        """
        if not self.classes:
            return {}
        scores = smooth_scores(self._by_class(bag, "class_scores").mean(axis=1), self.smooth)
        return dict(zip(self.classes, scores.T, strict=True))

    def classify(self, bag: ArrayLike | Bag) -> dict[str, float]:
        """Give the probability of each class of event in a video, supposing it abnormal.

        Args:
            bag: A video's features, (clips, crops, dim) or (clips, dim).

        Returns:
            The classes with their probabilities, the likeliest first.
        """
        evidence = torch.from_numpy(self._by_class(bag, "class_evidence")).mean(dim=1)
        chances = top_sixteenth(evidence.T).softmax(dim=0).tolist()
        return dict(sorted(zip(self.classes, chances, strict=True), key=lambda pair: -pair[1]))

    def _by_class(self, bag: ArrayLike | Bag, function: str) -> np.ndarray:
        checked = self._checked(bag)
        if not (isinstance(self._learner, NetworkLearner) and self.network.needs_classes):
            raise VadkitError(f"{self.name} does not tell classes apart. Train --model vadclip.")
        return self._learner.apply(getattr(self.network, function), checked)

    def parameter_count(self) -> int | None:
        """Count the trained weights, or give None for what has none, such as trees."""
        self._check_fitted()
        return self._learner.parameter_count()

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, which `load` reads.

        Args:
            path: The file.
        """
        self._check_fitted()
        own = {key: getattr(self, key) for key in ("name", "segments", "seed", "smooth", "settings", "classes")}
        description = {"format_version": MODEL_VERSION, **own, "dim": self.dim, "losses": self.losses}
        if isinstance(self._learner, NetworkLearner):
            description["longest"] = self._learner.longest
        write_tensor_file(Path(path), description, self._learner.state())

    def _check_fitted(self) -> None:
        if not self.dim:
            raise VadkitError(f"This {self.name} model has not been trained. Call fit first.")

    def _checked(self, bag: ArrayLike | Bag) -> Bag:
        self._check_fitted()
        return as_bag(bag, "the bag", dim=self.dim)


def create(
    name: str = "auto", *, segments: int = 32, seed: int = 0, device: str = "auto", smooth: int = 1, **settings: Any
) -> Model:
    """Make an untrained model.

    Args:
        name: A method or a row detector that `vadkit list` shows, or a plugin as `module:Class`.
        segments: The equal parts to which each training video is pooled.
        seed: Decides the first weights and the batches.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        smooth: The odd number of clips over which each score is averaged.
        **settings: Those of `--set`, such as `lr` or `epochs`.
    """
    return Model(name, segments, seed, device, settings, smooth)


def load(path: PathLike, *, device: str = "auto") -> Model:
    """Read a model of clips.

    Args:
        path: A run folder, or a file that `Model.save` wrote.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
    """
    file = one_run(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    check_clip_model(file, "Open it with vadkit.open_predictor.")
    with open_tensor_file(file, _ModelFile, kind="model", newest=MODEL_VERSION) as (saved, state):
        plugins.check_stored(saved["name"], file.parent)
        settings = settings_still_taken(saved["name"], saved["settings"])
        model = Model(saved["name"], saved["segments"], saved["seed"], device, settings, saved.get("smooth", 1))
        model._learner.restore(dict(saved), state)
        model.dim, model.losses, model.classes = saved["dim"], saved["losses"], saved.get("classes", [])
    return model
