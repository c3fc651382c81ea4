"""Scoring one camera's steps by what is usual in its views. A step's result depends on earlier steps only."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vadkit.data.cameras import Edges
from vadkit.data.features.steps import Steps
from vadkit.scene.background import BackgroundMemory
from vadkit.scene.camera_model import CameraModel, Grid
from vadkit.scene.faults import FAULTS, Diagnosis, Fault, FaultFinder
from vadkit.scene.habits import Movement
from vadkit.scene.presence import PRESENCE, cells_with_things
from vadkit.scene.signals import SignalSet
from vadkit.scene.signals.base import Observation, Signal
from vadkit.scene.thumbnails import PERFECT_MATCH, SAME_VIEW, Match, Thumbnail
from vadkit.scene.views import nearest

_CLEARLY_UNUSUAL = 1.5  # the weighed signal that scores 0.5
_WELL_MATCHED = 0.7  # the likeness from which no other view is tried
_CLEARLY_BETTER = 0.1  # the gain in likeness for which the present view is left
_MEMORY_SECONDS = 5.0  # for which a lost view's memories are kept


class CellScores(NamedTuple):
    """One step, and what normal footage says of it."""

    step: Steps  # of one step, with nothing in its ignored cells
    map: np.ndarray  # float32 (rows, columns), in [0, 1); about 0.4 is the highest of normal footage
    reason: str
    signals: np.ndarray  # (rows, columns, signals), each about 1 at the highest of normal footage
    ignored: np.ndarray | None  # the cells (rows, columns)
    diagnosis: Diagnosis | None
    seconds: float
    camera: str | None = None  # whose model judged it
    by_looks: float = 0.0  # the evidence of the latest looks, where labels have taught any

    @property
    def is_blind(self) -> bool:
        """Whether it shows a fault that has taken the place of every score."""
        return self.diagnosis is not None and self.diagnosis.is_confirmed and self.diagnosis.is_blinding


def _new_signals(signals: SignalSet, *, tied_to_background: bool) -> dict[type[Signal], Signal]:
    return {kind: kind() for kind in signals.kinds if kind.is_tied_to_background == tied_to_background}


class _WatchedBackground(NamedTuple):
    memory: BackgroundMemory
    signals: dict[type[Signal], Signal]  # those that are tied to it


class CameraScorer:
    def __init__(self, model: CameraModel, also_ignored: tuple[Edges, ...] = (), *, is_expected: bool = False) -> None:
        """`is_expected` says that the footage is known to be this camera's, whatever it shows."""
        self._model, self._also_ignored = model, also_ignored
        self._faults = FaultFinder(model.working, is_expected=is_expected)
        self._grid: Grid = (0, 0)

    def interrupt(self) -> None:
        """Forget what moved and what stayed, since the next step does not follow the last."""
        self._grid = (0, 0)

    def _start(self, grid: Grid) -> None:
        self._grid, self._fitted = grid, self._model.fitted(grid, self._also_ignored)
        self._signals = _new_signals(self._model.signals, tied_to_background=False)
        self._faults.interrupt()
        self._place, self._lost_seconds = 0, 0.0
        self._learnt: _WatchedBackground | None = None
        self._passing: _WatchedBackground | None = None

    def step(self, step: Steps, seconds: float) -> CellScores:
        """Take one step, whose cells are float32."""
        if step.cells.shape[1:3] != self._grid:
            self._start(step.cells.shape[1:3])
        ignored, cells = self._fitted.ignored, step.cells[0]
        if ignored is not None:
            cells = np.where(ignored[..., None], np.float32(0), cells)
            step = replace(step, cells=cells[None])
        picture = Thumbnail.of(cells, self._fitted.seen)
        match = self._find_view(picture)
        fixed_view = (self._fitted.backgrounds[self._place], match) if self._model.is_fixed else None
        diagnosis = self._faults.step(cells, picture, fixed_view, seconds)
        shows_view = match.likeness >= SAME_VIEW and (diagnosis is None or diagnosis.fault is Fault.FROZEN)
        signals = self._scaled_signals(step, picture, match if shows_view else None, seconds)
        if ignored is not None:
            signals[ignored] = 0
        weighed = self._model.signals.weighed(signals)
        highest = weighed.max(axis=-1)
        reason = self._model.signals.reason(weighed)
        scores = CellScores(step, highest / (highest + _CLEARLY_UNUSUAL), reason, signals, ignored, diagnosis, seconds)
        if diagnosis and scores.is_blind:
            everywhere = np.full_like(highest, FAULTS.score)
            watched = everywhere if ignored is None else everywhere * ~ignored
            return scores._replace(map=watched, reason=diagnosis.fault.value)
        return scores

    def _scaled_signals(self, step: Steps, picture: Thumbnail, match: Match | None, seconds: float) -> np.ndarray:
        """Give (rows, columns, signals). Without a `match`, the picture shows none of the views."""
        if match is None:
            self._lost_seconds += seconds
            watched, match = self._passing_background(picture)
            habits, scales, stretch = self._model.habits, self._model.scales, 1.0
        else:
            watched, view = self._learnt_background(), self._fitted.views[self._place]
            self._lost_seconds, self._passing = 0.0, None
            habits, scales, stretch = view.habits, view.scales, self._fitted.stretches[self._place]
        difference = watched.memory.compare(picture, match, seconds)
        has_thing = cells_with_things(step)
        moving = step.cells[0] if has_thing is None else step.cells[0] * has_thing[..., None]
        seen = Observation(step, seconds, Movement.of(moving, stretch), habits, difference)
        signals = self._signals | watched.signals
        values = np.stack([signals[kind].step(seen) for kind in self._model.signals.kinds], axis=-1)
        if has_thing is not None:
            values[~has_thing[..., None] & self._model.signals.need_a_thing] *= PRESENCE.elsewhere
        elif step.has_tracks and not difference.age:
            values = np.minimum(values, PRESENCE.most_at_first * scales)
        return (values / scales).astype(np.float32, copy=False)

    def _find_view(self, picture: Thumbnail) -> Match:
        """Keep to the present view unless another is clearly more alike."""
        backgrounds, has_settled = self._fitted.backgrounds, self._learnt is not None
        _, match = nearest(picture, backgrounds[self._place : self._place + 1])
        if len(backgrounds) > 1 and (match.likeness < _WELL_MATCHED or not has_settled):
            place, best = nearest(picture, backgrounds)
            if best.likeness > match.likeness + (_CLEARLY_BETTER if has_settled else 0):
                self._place, match = place, best
        return match

    def _watch(self, background: Thumbnail, leeway: np.ndarray | float = 0.0) -> _WatchedBackground:
        signals = _new_signals(self._model.signals, tied_to_background=True)
        return _WatchedBackground(BackgroundMemory(background, leeway), signals)

    def _learnt_background(self) -> _WatchedBackground:
        background, watched = self._fitted.backgrounds[self._place], self._learnt
        if watched is None or watched.memory.background is not background or self._lost_seconds > _MEMORY_SECONDS:
            watched = self._learnt = self._watch(background, self._fitted.views[self._place].leeway)
        return watched

    def _passing_background(self, picture: Thumbnail) -> tuple[_WatchedBackground, Match]:
        """The first picture of a view that was not learnt serves as its background."""
        if self._passing is not None:
            match = picture.match(self._passing.memory.background)
            if match.likeness >= SAME_VIEW:
                return self._passing, match
        self._passing = self._watch(picture)
        return self._passing, PERFECT_MATCH
