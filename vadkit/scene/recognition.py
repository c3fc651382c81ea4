"""What is usual for each camera, and telling from the picture which camera some footage comes from."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np

from vadkit.data.cameras import Camera, ignored_cells
from vadkit.data.features import cells as layout
from vadkit.data.features.steps import Steps
from vadkit.data.sampling import evenly
from vadkit.errors import some
from vadkit.mil.video_model import Block, VideoPart
from vadkit.scene.camera_learning import HeldOutPeaks, ignored_by_all, learn_camera
from vadkit.scene.camera_model import CameraModel
from vadkit.scene.camera_scorer import CameraScorer, CellScores
from vadkit.scene.habits import drop_motion
from vadkit.scene.signals import SignalSet
from vadkit.scene.thumbnails import SAME_VIEW, Thumbnail

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecognitionConfig:
    most_cameras: int = 64  # that get a model of their own
    few_cameras: int = 16  # among more, one with a single short video is only another scene
    long_video_seconds: float = 300.0
    most_glimpses: int = 60  # of the training videos, to see which other views they show
    glimpses_a_camera: int = 5
    glimpse_steps: int = 2
    mixed_share: float = 1 / 3  # of the training videos: if so many show new views, another is nothing new
    check_every_steps: int = 12
    cut_levels: float = 3.0  # of 255: at a cut, the flicker of most of the picture jumps by this
    cut_ratio: float = 3.0  # and to this many times what it was


RECOGNITION = RecognitionConfig()


def _seconds(parts: Iterable[VideoPart]) -> float:
    return sum(float(part.seconds.sum()) for part in parts)


def by_camera(parts: Iterable[VideoPart]) -> dict[str, list[VideoPart]]:
    cameras = defaultdict(list)
    for part in parts:
        cameras[part.camera.name].append(part)
    return cameras


def _cameras_to_learn(normal: Sequence[VideoPart]) -> dict[str, list[VideoPart]]:
    """Choose those with the most footage."""
    cameras = by_camera(normal)
    names = sorted(cameras, key=lambda name: -_seconds(cameras[name]))
    if len(names) > RECOGNITION.few_cameras:
        long = RECOGNITION.long_video_seconds
        names = [name for name in names if len(cameras[name]) > 1 or _seconds(cameras[name]) >= long]
    return {name: cameras[name] for name in names[: RECOGNITION.most_cameras]}


def glimpse(part: VideoPart) -> VideoPart:
    """Take a few steps from the middle, since a video may open on a title or a fade."""
    return part[len(part) // 2 :][: RECOGNITION.glimpse_steps]


@dataclass(frozen=True)
class CameraModels:
    own: Mapping[str, CameraModel]
    pooled: CameraModel  # for footage of any other view
    glimpsed: CameraModel | None = None  # knows the views that only abnormal videos showed, and never scores
    is_mixed: bool = False  # whether new views were so common in training that another is nothing new

    @classmethod
    def learn(
        cls,
        normal: Sequence[VideoPart],
        signals: SignalSet,
        peaks: HeldOutPeaks,
        *,
        by_place: bool = True,
        after_each: Callable[[], object] | None = None,
    ) -> Self:
        own = {}
        for name, parts in _cameras_to_learn(normal if by_place else []).items():
            own[name] = learn_camera(parts, signals, peaks)
            if after_each:
                after_each()
        if len(by_camera(normal)) == len(own) == 1:  # which has pooled its places already
            return cls(
                own, replace(own[name], views=(), is_fixed=False, ignored=ignored_by_all(normal, is_one_camera=False))
            )
        return cls(own, learn_camera(normal, signals, peaks, by_place=False))

    @property
    def signals(self) -> SignalSet:
        return self.pooled.signals

    def acquainted(self, parts: Sequence[VideoPart]) -> Self:
        """Note the views that the training videos show besides those of the cameras."""
        sample = [glimpse(part) for part in evenly(parts, RECOGNITION.most_glimpses)]
        strange = [part for part in sample if self.recognise(part.steps().cells, part.camera) is None]
        abnormal = [part for part in strange if part.label]
        known = replace(self, glimpsed=learn_camera(abnormal, self.signals) if abnormal else None)
        unknown = sum(not known.has_glimpsed(part.steps().cells) for part in strange)
        return replace(known, is_mixed=unknown > RECOGNITION.mixed_share * len(sample))

    def adapted(self, normal: Sequence[VideoPart]) -> Self:
        """Add some cameras, or learn them again. One that is learnt again goes on ignoring what it did."""
        own = {}
        for wanted, parts in _cameras_to_learn(normal).items():
            name = self._name_for(wanted, parts)
            ignored = self.own[name].ignored if name in self.own else self.pooled.ignored
            parts = [replace(part, camera=Camera(name, part.camera.ignored or ignored)) for part in parts]
            own[name] = learn_camera(parts, self.signals, was_fixed=name in self.own and self.own[name].is_fixed)
        own |= {name: model for name, model in self.own.items() if name not in own}
        names, most = list(own), RECOGNITION.most_cameras
        if len(names) > most:
            log.warning("A model holds %d cameras, so the new one forgets these: %s.", most, some(names[most:]))
        return replace(self, own={name: own[name] for name in names[:most]})

    def _name_for(self, wanted: str, parts: Sequence[VideoPart]) -> str:
        """Footage replaces a camera of its name only if it shows that view: all stores without folders share one."""
        glimpses = [glimpse(part).steps().cells for part in evenly(parts, RECOGNITION.glimpses_a_camera)]
        name, numbers = wanted, count(2)
        while name in self.own and np.median([self.own[name].unfamiliarity(cells) for cells in glimpses]) >= 1:
            name = f"{wanted} ({next(numbers)})".lstrip()
        return name

    def recognise(self, cells: np.ndarray, likely: Camera) -> str | None:
        """Name the camera that some steps (steps, rows, columns, dim) come from: the `likely` one, if that fits."""
        if likely.name in self.own and self.own[likely.name].unfamiliarity(cells, likely.ignored) < 1:
            return likely.name
        others = {name: model for name, model in self.own.items() if name != likely.name}
        found = [(model.unfamiliarity(cells, likely.ignored), name) for name, model in others.items()]
        unfamiliarity, name = min(found, default=(1.0, ""))
        return name if unfamiliarity < 1 else None

    def has_glimpsed(self, cells: np.ndarray) -> bool:
        return self.glimpsed is not None and self.glimpsed.unfamiliarity(cells) < 1

    def expects(self, name: str) -> bool:
        """Whether footage under this name must show a view that was learnt. An only camera needs no name."""
        if self.is_mixed or self.glimpsed:
            return False
        if len(self.own) == 1:
            return not name or "" in self.own or name in self.own
        return bool(name) and name in self.own

    def state(self) -> dict[str, np.ndarray]:
        models = {f"camera{index}": model for index, model in enumerate(self.own.values())}
        models["pooled"] = self.pooled
        if self.glimpsed:
            models["glimpsed"] = self.glimpsed
        state: dict[str, np.ndarray] = {}
        for prefix, model in models.items():
            state |= {f"{prefix}/{key}": array for key, array in model.state().items()}
        return state

    @classmethod
    def restore(
        cls, state: Mapping[str, np.ndarray], names: Sequence[str], signals: SignalSet, *, is_mixed: bool
    ) -> Self:
        by_prefix: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in state.items():
            prefix, _, name = key.partition("/")
            by_prefix[prefix][name] = array
        own = {name: CameraModel.restore(by_prefix[f"camera{index}"], signals) for index, name in enumerate(names)}
        glimpsed = CameraModel.restore(by_prefix["glimpsed"], signals) if "glimpsed" in by_prefix else None
        return cls(own, CameraModel.restore(by_prefix["pooled"], signals), glimpsed, is_mixed)


class RecognisingScorer:
    """Judges each step by the camera whose view it shows.

    It changes model only for a view that it knows, so a camera that loses its view is still there to report that.
    """

    def __init__(self, models: CameraModels, camera: Camera) -> None:
        self._models, self._ignored = models, camera.ignored
        only = next(iter(models.own)) if len(models.own) == 1 else None
        self._use(camera.name if camera.name in models.own else only, is_expected=models.expects(camera.name))
        self._is_familiar = True
        self._steps = self._unfamiliar_steps = 0
        self.interrupt()

    @property
    def signals(self) -> SignalSet:
        return self._models.signals

    @property
    def unfamiliar_share(self) -> float:
        return self._unfamiliar_steps / max(1, self._steps)

    def interrupt(self) -> None:
        """The next step does not follow the last, though it is the same camera's."""
        self._scorer.interrupt()
        self._previous: np.ndarray | None = None
        self._flicker, self._steps_to_check = np.inf, 0

    def score(self, block: Block) -> Iterator[CellScores]:
        for index, (seconds, has_gap) in enumerate(zip(block.seconds.tolist(), block.gaps.tolist(), strict=True)):
            yield self._step(block.steps[index : index + 1], seconds, has_gap)

    def _step(self, step: Steps, seconds: float, has_gap: bool) -> CellScores:
        # Rounding as a store does gives a stream the scores of its file.
        cells = step.cells.astype(np.float16).astype(np.float32)
        if has_gap:
            self.interrupt()
        is_cut = self._is_cut(cells[0])
        drop_motion(cells, np.array([is_cut or has_gap]))
        if is_cut or not self._steps_to_check:
            self._check_camera(cells)
            # The step of a cut may end half way through a fade.
            self._steps_to_check = 1 if is_cut and not self._is_familiar else RECOGNITION.check_every_steps
        self._steps_to_check -= 1
        self._steps += 1
        if not (self._is_familiar or self._models.is_mixed):
            self._unfamiliar_steps += 1
        return self._scorer.step(replace(step, cells=cells), seconds)._replace(camera=self._name)

    def _use(self, name: str | None, *, is_expected: bool = False) -> None:
        model = self._models.pooled if name is None else self._models.own[name]
        self._name, self._all_ignored = name, model.ignored + self._ignored
        self._scorer = CameraScorer(model, self._ignored, is_expected=is_expected)

    def _is_cut(self, cells: np.ndarray) -> bool:
        """The flicker alone would also take a step of the exposure for one."""
        flickers = cells[..., layout.FLICKER]
        if self._all_ignored and (ignored := ignored_cells(self._all_ignored, flickers.shape)) is not None:
            cells, flickers = cells * ~ignored[..., None], flickers[~ignored]
        previous, previous_flicker = self._previous, self._flicker
        self._previous, self._flicker = cells, float(np.median(flickers))
        if previous is None or self._flicker <= RECOGNITION.cut_levels + RECOGNITION.cut_ratio * previous_flicker:
            return False
        return Thumbnail.of(cells).match(Thumbnail.of(previous)).likeness < SAME_VIEW

    def _check_camera(self, cells: np.ndarray) -> None:
        name = self._models.recognise(cells, Camera(self._name or "", self._ignored))
        self._is_familiar = name is not None or self._models.has_glimpsed(cells)
        if self._is_familiar and name != self._name:
            self._use(name)
