"""The one interface through which training, inference and the watch use any model of video. It needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from vadkit.alarms.tracker import Alarm
from vadkit.data.cameras import Camera, Edges, Size
from vadkit.data.detections.incident import Box
from vadkit.data.features.arrays import Bag
from vadkit.data.features.base import Features
from vadkit.data.features.steps import Steps
from vadkit.data.features.timeline import ASSUMED_FPS, Row, Timeline
from vadkit.errors import VadkitError
from vadkit.mil.callbacks import Epoch
from vadkit.words import PhraseEncoder


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """What the user chose for a model. A run records it, and makes the model again from it.

    Attributes:
        name: The model's name, or a plugin's `module:Class`.
        seed: Decides whatever the model draws at random.
        device: Where it trains and scores.
        settings: Those of `--set`.
        segments: The equal parts to which a model of clips pools each training video.
        smooth: The clips over which a model of clips averages each score.
        events: What to look for, in words, as `--event` gives it.
    """

    name: str
    seed: int = 0
    device: str = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)
    segments: int = 32
    smooth: int = 1
    events: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**63:
            raise VadkitError(f"--seed cannot be {self.seed!r}. Give a whole number from 0 to {2**63 - 1:,}.")


class Block(NamedTuple):
    """Consecutive rows of one camera's features.

    Attributes:
        values: The rows, which `clips` and `steps` give under their own types.
        seconds: The length of each.
        gaps: Whether footage is missing within each, so that what the row shows does not follow from the one before.
        size: The picture's width and height in pixels, or zeros where they are unknown.
    """

    values: Bag | Steps
    seconds: np.ndarray
    gaps: np.ndarray
    size: Size

    @property
    def clips(self) -> Bag:
        """The rows of a model that reads clips: (clips, crops, dim)."""
        assert not isinstance(self.values, Steps)
        return self.values

    @property
    def steps(self) -> Steps:
        """The rows of a model that reads steps. Their `cells` are (steps, rows, columns, dim)."""
        assert isinstance(self.values, Steps)
        return self.values


@dataclass(frozen=True, kw_only=True, eq=False)
class VideoPart:
    """A stored video, or some consecutive rows of it.

    Attributes:
        store: The features that hold it, with their `recipes`.
        video: Its id there.
        timeline: That of the whole video, in the rows that the model reads.
        rows: Those that belong to this part.
        size: The picture's width and height in pixels, or zeros where they are unknown.
        camera: Whose footage it is.
        label: 1 if the video is abnormal, and 0 if it is normal.
        classes: The names of its events, where the labels give them.
        group: Videos of one group are held out together.
    """

    store: Features
    video: str
    timeline: Timeline
    rows: range
    size: Size
    camera: Camera
    label: int = 0
    classes: tuple[str, ...] = ()
    group: str | None = None

    @classmethod
    def whole(cls, store: Features, video: str, row: Row, camera: Camera, frames: int | None = None) -> Self:
        """Take all of a video, in steps if `row` says so, and otherwise in the store's own rows.

        `frames` is the video's length by its labels, which serves where extraction recorded none.
        """
        timeline = store.step_timeline(video) if row is Row.STEP else store.timeline(video, frames)
        meta = store.meta(video)
        size = meta.get("width", 0), meta.get("height", 0)
        return cls(store=store, video=video, timeline=timeline, rows=range(len(timeline)), size=size, camera=camera)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, rows=self.rows[rows])

    @property
    def _slice(self) -> slice:
        return slice(self.rows.start, self.rows.stop)

    @property
    def seconds(self) -> np.ndarray:
        """The length of each row, less any gap in the footage."""
        return self.timeline.at_rate(ASSUMED_FPS).seen_seconds[self._slice]

    @property
    def gaps(self) -> np.ndarray:
        """Whether footage is missing within each row."""
        return self.timeline.at_rate(ASSUMED_FPS).gaps[self._slice]

    def clips(self) -> Bag:
        """Map its clips, (clips, crops, dim). Each map holds a file open."""
        bag = self.store.bag(self.video)
        return bag if len(self) == len(bag) else bag[self._slice]

    def steps(self) -> Steps:
        """Map its steps. Each map holds a file open."""
        return self.store.steps(self.video)[self._slice]

    def blocks(self) -> Iterator[Block]:
        """Read it as a scorer takes it: steps in blocks of bounded size, and clips all at once."""
        seconds, gaps = self.seconds, self.gaps
        if self.timeline.row is not Row.STEP:
            yield Block(self.clips(), seconds, gaps, self.size)
            return
        first = 0
        for steps in self.steps().blocks(self.video):
            own = slice(first, first + len(steps))
            yield Block(steps, seconds[own], gaps[own], self.size)
            first = own.stop


class MarkedPart(NamedTuple):
    """Footage that a model learns marks from. `unmarked` footage passes for normal, and `training` is known to be."""

    part: VideoPart
    kind: Literal["event", "normal", "unmarked", "training"]
    threshold: float = 0.5  # that it was detected with
    region: Edges | None = None  # where in the picture the mark applies


Shared = TypeVar("Shared")


@dataclass(kw_only=True)
class FitContext:
    """What the fits of one run share.

    Attributes:
        progress: Whether to show progress bars.
        work: A folder for checkpoints, from which an interrupted training resumes.
        callbacks: Functions to be given an `Epoch` after each epoch.
        checkpoints: The files that the fits have left there. They are deleted once the run is whole.
    """

    progress: bool = False
    work: Path = Path()
    callbacks: Sequence[Callable[[Epoch], object]] = ()
    checkpoints: list[Path] = field(default_factory=list)
    _shared: dict[type, Any] = field(default_factory=dict, init=False, repr=False)

    def shared(self, kind: type[Shared]) -> Shared:
        """Give the run's one instance of a class, in which a fit may leave work for the later ones."""
        if kind not in self._shared:
            self._shared[kind] = kind()
        return self._shared[kind]

    def delete_checkpoints(self) -> None:
        for path in self.checkpoints:
            path.unlink(missing_ok=True)


class Judgement(NamedTuple):
    """What a model makes of one row. Only the score is needed.

    Attributes:
        score: Higher is more anomalous.
        map: The score of each cell (rows, columns), from 0 to 1.
        box: Where the score comes from. By default it frames the highest cells of the map.
        reason: Why, in words.
        thing: What is there, such as `a bicycle`.
        alarms: The faults and named events that hold at this row.
        by_crop: The score of each crop, of which `score` is the mean.
        event_score: That of a named event which holds. It is shown in place of a lower `score`, and is not unusual.
    """

    score: float
    map: np.ndarray | None = None
    box: Box | None = None
    reason: str | None = None
    thing: str | None = None
    alarms: tuple[Alarm, ...] = ()
    by_crop: np.ndarray | None = None
    event_score: float | None = None

    @property
    def highest(self) -> float:
        """The score that is shown and evaluated."""
        return self.score if self.event_score is None else max(self.score, self.event_score)


class Scorer(ABC):
    """What a model remembers of one camera. It gives one judgement for each row, in order."""

    unfamiliar_share: float = 0.0  # of the rows so far, those unlike anything that the model learnt from

    @abstractmethod
    def push(self, block: Block) -> list[Judgement]:
        """Take the next rows, and judge those that are now due."""

    def finish(self) -> list[Judgement]:
        """Judge the rows that were held back. Any that are pushed later show the same camera after a break."""
        return []


class VideoModel(Protocol):
    """A model of video. A subclass defines `fit`, `scorer`, `save` and `load`, and may keep the rest.

    Args:
        options: What the user chose.

    Attributes:
        reads: `step`, or `clip` for the rows that every store has.
        needs_labels: Whether it needs abnormal videos to learn from.
        has_maps: Whether it scores each cell of the picture. It must then leave out what a camera ignores, and go on
            leaving out what the training videos' cameras ignored.
        knows_cameras: Whether it learns each camera's own view, and so is calibrated on the cameras that it knows.
        takes_events: Whether it looks for the `events` of its options.
        losses: Each epoch's loss, once it is fitted.
    """

    reads: Row = Row.CLIP
    needs_labels: bool = False
    has_maps: bool = False
    knows_cameras: bool = False
    takes_events: bool = False
    losses: Sequence[float] = ()
    options: ModelOptions

    def __init__(self, options: ModelOptions) -> None:
        self.options = options

    @abstractmethod
    def fit(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        """Learn from the training videos."""

    @abstractmethod
    def scorer(self, camera: Camera, *, is_live: bool) -> Scorer:
        """Start on one camera's footage. Live rows come one at a time, and stored clips a video at a time."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what was learnt into a run's folder."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Read what `save` wrote, executing no code from it."""

    def rows_for(self, store: Features) -> Row:
        """Say what it will read of a store, where that depends on the store. It may refuse one here."""
        return self.reads

    @property
    def lag_rows(self) -> int:
        """How many later rows a live score waits for."""
        return 0

    @property
    def cameras(self) -> list[str]:
        """The names of the cameras that it has learnt."""
        return []

    def parameter_count(self) -> int | None:
        """Count the trained weights, or give None where there are none."""
        return None

    def without_faults(self, parts: Sequence[VideoPart]) -> list[VideoPart]:
        """Cut out of the training videos whatever shows a fault of the camera."""
        return list(parts)

    def adapted(self, normal: Sequence[VideoPart]) -> "VideoModel":
        """Give a model for new cameras as well, from their normal footage. By default it stays as it is."""
        return self

    def corrected(self, marked: Sequence[MarkedPart], threshold: float, context: FitContext) -> "VideoModel | None":
        """Give a model that heeds some marks, and will be used with `threshold`.

        With None, it is fitted again instead, with each mark as one more training video.
        """
        return None

    def scores_to_expect(self, held_out: np.ndarray, hours: float) -> np.ndarray:
        """Say how high other days' normal footage may score, from the scores of some held-out `hours` of it."""
        return held_out

    def describe_training(self, parts: Sequence[VideoPart]) -> dict[str, Any]:
        """Give what the run should record and show of its training footage, as JSON."""
        return {}

    def watching_for(self, events: Sequence[str], encoder: Callable[[], PhraseEncoder]) -> "VideoModel":
        """Give a model that raises these events too. `encoder` gives the text half for the run's features."""
        raise VadkitError(f"{self.options.name} takes no new words. Give --event to vadkit train, on --backbone scene.")

    def class_scores(self, part: VideoPart) -> dict[str, np.ndarray]:
        """Give one score a row for each class of event, if it tells any apart."""
        return {}

    def likeliest_class(self, part: VideoPart) -> str | None:
        """Name the class of a video's event, supposing it abnormal."""
        return None


def judge_part(model: VideoModel, part: VideoPart) -> Iterator[Judgement]:
    """Judge each row of some stored footage, with no memory of any other."""
    scorer = model.scorer(part.camera, is_live=False)
    for block in part.blocks():
        yield from scorer.push(block)
    yield from scorer.finish()


def score_part(model: VideoModel, part: VideoPart) -> np.ndarray:
    """Give one score a row."""
    return np.array([judgement.highest for judgement in judge_part(model, part)], np.float32)
