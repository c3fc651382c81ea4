"""Any method or row detector as a video model: it scores each clip as a whole."""

import copy
import hashlib
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from vadkit._io.files import stamp
from vadkit.data.cameras import Camera
from vadkit.data.features.arrays import Bag
from vadkit.data.features.timeline import Row
from vadkit.data.runs.folders import MODEL_FILE
from vadkit.errors import VadkitError
from vadkit.mil import checkpoints
from vadkit.mil.familiarity import Familiar
from vadkit.mil.model import Model, load, plugin_code
from vadkit.mil.video_model import Block, FitContext, Judgement, ModelOptions, Scorer, VideoModel, VideoPart

# What a model that looks at neighbouring clips gets to see of a live clip's past and future.
_PAST_CLIPS, _FUTURE_CLIPS = 64, 2


class _LazyBags:
    """Opens one at a time, since each map holds a file open."""

    def __init__(self, parts: Sequence[VideoPart]) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[Bag]:
        return (part.clips() for part in self._parts)


def _unpooled(part: VideoPart, segments: int) -> list[VideoPart]:
    """Cut normal footage into bags of a clip a segment: against means of many clips, every clip is unusual."""
    last_start = max(0, len(part) - segments)
    starts = [min(start, last_start) for start in range(0, len(part), segments)]
    return [part[start : start + segments] for start in starts]


class ClipModel(VideoModel):
    def __init__(self, options: ModelOptions) -> None:
        self._use(Model(options.name, options.segments, options.seed, options.device, options.settings, options.smooth))
        self._learnt_from: Sequence[VideoPart] = ()
        self._familiar: Familiar | None = None

    def _use(self, model: Model) -> None:
        self._model, self.losses, self.needs_labels = model, model.losses, model.needs_labels
        self.options = ModelOptions(
            name=model.name,
            seed=model.seed,
            device=model.device,
            settings=model.settings,
            segments=model.segments,
            smooth=model.smooth,
        )

    def fit(self, parts: Sequence[VideoPart], context: FitContext) -> None:
        """A slow fit is kept until the run is whole, so that an interrupted training need not repeat it."""
        model, self._learnt_from = self._model, parts
        finished = context.work / f".{self._digest(parts)}.fitted"
        context.checkpoints.append(finished)
        if finished.exists():
            with suppress(VadkitError):
                self._use(load(finished, device=model.device))
                return
        if not any(part.label for part in parts):
            parts = [piece for part in parts for piece in _unpooled(part, model.segments)]
        started = time.monotonic()
        model.fit(
            _LazyBags(parts),
            [part.label for part in parts],
            classes=[part.classes for part in parts],
            store=parts[0].store,
            checkpoints=context.work,
            progress=context.progress,
            callbacks=context.callbacks,
        )
        self._use(model)
        if time.monotonic() - started > checkpoints.EVERY_SECONDS:
            with suppress(OSError):
                context.work.mkdir(parents=True, exist_ok=True)
                model.save(finished)

    def _digest(self, parts: Sequence[VideoPart]) -> str:
        described = [(part.video, part.label, part.classes, part.rows) for part in parts]
        files = stamp([file for part in parts for file in part.store.files(part.video)])
        inputs = plugin_code(self.options.name), replace(self.options, device=""), described, files
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]

    def adapted(self, normal: Sequence[VideoPart]) -> VideoModel:
        """Normal footage alone cannot teach it, but that footage is what it is now familiar with."""
        model = copy.copy(self)
        model._learnt_from = normal
        return model

    def scorer(self, camera: Camera, *, is_live: bool) -> Scorer:
        if is_live:
            return _LiveScorer(self._model, self._familiar, self.lag_rows)
        return _WholeVideoScorer(self._model, self._familiar)

    @property
    def lag_rows(self) -> int:
        return self._model.smooth // 2 + (_FUTURE_CLIPS if self._model.sees_neighbours else 0)

    def parameter_count(self) -> int | None:
        return self._model.parameter_count()

    def class_scores(self, part: VideoPart) -> dict[str, np.ndarray]:
        return self._model.class_scores(part.clips())

    def likeliest_class(self, part: VideoPart) -> str | None:
        return next(iter(self._model.classify(part.clips()))) if len(self._model.classes) > 1 else None

    def save(self, folder: Path) -> None:
        self._model.save(folder / MODEL_FILE)
        if parts := [part for part in self._learnt_from if part.timeline.row is Row.CLIP and part.timeline.clock]:
            Familiar.of(parts).write(folder)

    def load(self, folder: Path) -> None:
        self._use(load(folder, device=self.options.device))
        self._familiar = Familiar.read(folder)


class _WholeVideoScorer(Scorer):
    """Takes a finished video at a time, so a model sees as far ahead as it did in its tests."""

    def __init__(self, model: Model, familiar: Familiar | None) -> None:
        self._model, self._familiar = model, familiar
        self._clips_seen = 0

    def push(self, block: Block) -> list[Judgement]:
        by_crop = self._model.score_crops(block.clips)
        self._note_familiarity(block.clips)
        scores = by_crop.mean(axis=1).tolist()
        return [Judgement(score, by_crop=crops) for score, crops in zip(scores, by_crop, strict=True)]

    def _note_familiarity(self, clips: Bag) -> None:
        if self._familiar:
            self._clips_seen += len(clips)
            change = self._familiar.unfamiliar_share(clips) - self.unfamiliar_share
            self.unfamiliar_share += change * len(clips) / self._clips_seen


class _LiveScorer(_WholeVideoScorer):
    """Takes a clip at a time, and scores it once the few that the model looks ahead to have come."""

    def __init__(self, model: Model, familiar: Familiar | None, future_clips: int) -> None:
        super().__init__(model, familiar)
        self._future_clips, self._waiting = future_clips, 0
        past_clips = max(_PAST_CLIPS, future_clips) if future_clips else 0
        self._recent: deque[np.ndarray] = deque(maxlen=past_clips + 1 + future_clips)

    def push(self, block: Block) -> list[Judgement]:
        self._recent.extend(block.clips[:])
        self._waiting += len(block.clips)
        self._note_familiarity(block.clips)
        return self._judge(max(0, self._waiting - self._future_clips))

    def finish(self) -> list[Judgement]:
        judgements = self._judge(self._waiting)
        self._recent.clear()
        return judgements

    def _judge(self, count: int) -> list[Judgement]:
        if not count:
            return []
        scores = self._model.score(np.stack(self._recent))[-self._waiting :][:count]
        self._waiting -= count
        return [Judgement(score) for score in scores.tolist()]
