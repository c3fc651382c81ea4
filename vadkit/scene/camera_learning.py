"""Learning what is usual from any amount of normal footage, in bounded memory.

Movement is tallied over all of it. Backgrounds and scales come from a sample of its chunks.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from vadkit.data.cameras import Edges, ignored_cells
from vadkit.data.features.cells import STEP_SECONDS
from vadkit.data.features.steps import Steps, step_blocks
from vadkit.data.sampling import evenly
from vadkit.mil.video_model import VideoPart
from vadkit.scene.camera_model import CameraModel
from vadkit.scene.camera_scorer import CameraScorer
from vadkit.scene.faults import WorkingRange
from vadkit.scene.habits import TALLY_DIM, Habits, drop_motion, tally
from vadkit.scene.signals import SignalSet
from vadkit.scene.thumbnails import SAME_VIEW, Thumbnail, seen_pixels
from vadkit.scene.views import ONE_VIEW, View, group_stills, nearest, still_of

_MOST_OPEN = 200  # videos, since each holds a file open while its camera is learnt
_CHUNK_STEPS = 75
_FOLDS = 4
_MOST_STILLS = 200
_MOST_HELD_OUT_STEPS = 1500
_LEAST_RECALLED_SHARE = 0.4  # of the steps that a fit would score
_LEAST_RECALLED_STEPS = 400  # on less footage, a fit with a part of it is much worse than the first
MOST_FIXED_VIEWS = 2  # day and night
_FIXED_SHARE = 0.95  # of the footage, which must show them


class Chunk(NamedTuple):
    """Some consecutive steps, which stay on disk until they are read."""

    video: str
    rows: range  # among the video's steps
    steps: Steps
    gaps: np.ndarray  # whether footage is missing within each
    ignored: tuple[Edges, ...]

    @property
    def grid(self) -> tuple[int, int]:
        return self.steps.cells.shape[1:3]

    @property
    def seen(self) -> np.ndarray | None:
        return seen_pixels(ignored_cells(self.ignored, self.grid))

    def _read(self) -> np.ndarray:
        return np.concatenate(list(step_blocks(self.steps.cells, self.video)))

    def still(self) -> Thumbnail:
        return still_of(self._read(), self.seen)

    def cells(self) -> np.ndarray:
        """Give (steps, rows, columns, dim), with nothing where it is ignored, and no motion across a gap."""
        cells = self._read()
        drop_motion(cells, self.gaps)
        if (ignored := ignored_cells(self.ignored, self.grid)) is not None:
            cells[:, ignored] = 0
        return cells


def chunks_of(parts: Sequence[VideoPart], most_steps: int, least_count: int) -> list[Chunk]:
    """Cut a sample of the videos into about equal chunks, and into `least_count` of them where they are short."""
    parts = evenly(parts, _MOST_OPEN)
    longest = min(most_steps, math.ceil(sum(map(len, parts)) / least_count))
    chunks = []
    for part in parts:
        steps, gaps = part.steps(), part.gaps
        for rows in np.array_split(np.arange(len(part)), math.ceil(len(part) / longest)):
            own = slice(rows[0], rows[-1] + 1)
            chunks.append(Chunk(part.video, part.rows[own], steps[own], gaps[own], part.camera.ignored))
    return chunks


class _FoldedTallies:
    """The movement of some chunks, which are dealt into folds of consecutive ones."""

    def __init__(self, indices: Sequence[int], grid: tuple[int, int]) -> None:
        folds = min(_FOLDS, len(indices))
        self._borders = [indices[len(indices) * fold // folds] for fold in range(1, folds)]
        self._tallies = np.zeros((folds, *grid, TALLY_DIM))
        self._busyness: dict[int, float] = {}

    def fold_of(self, index: int) -> int:
        return int(np.searchsorted(self._borders, index, side="right"))

    def add(self, index: int, tallied: np.ndarray) -> None:
        self._tallies[self.fold_of(index)] += tallied
        self._busyness[index] = float(tallied.sum())

    def total(self) -> np.ndarray:
        return self._tallies.sum(axis=0)

    def without(self, fold: int) -> np.ndarray:
        return np.delete(self._tallies, fold, axis=0).sum(axis=0)

    @property
    def indices(self) -> list[int]:
        return list(self._busyness)

    def held_out(self, most: int) -> dict[int, list[int]]:
        """Give some chunks by fold. Half are the busiest, since most cameras mostly see nothing."""
        chosen = list(self._busyness) if self._borders else []
        if len(chosen) > most:
            busiest = sorted(chosen, key=self._busyness.__getitem__)[-most // 2 :]
            chosen = sorted({*evenly(chosen, most // 2), *busiest})
        by_fold: dict[int, list[int]] = {}
        for index in chosen:
            by_fold.setdefault(self.fold_of(index), []).append(index)
        return by_fold


def _peaks(model: CameraModel, chunk: Chunk) -> list[np.ndarray]:
    """Give the highest value of each signal in each step."""
    scorer, steps, peaks = CameraScorer(model, chunk.ignored), replace(chunk.steps, cells=chunk.cells()), []
    for index, has_gap in enumerate(chunk.gaps):
        if has_gap:
            scorer.interrupt()
        peaks.append(scorer.step(steps[index : index + 1], STEP_SECONDS).signals.max(axis=(0, 1)))
    return peaks


class HeldOutPeaks:
    """How high each signal rises in steps that a model has not learnt from, which sets its scale.

    Finding that is most of the work of learning. So a later fit on part of the same footage takes the peaks of its
    own steps from the first fit, and still knows nothing of how high the steps that it leaves out rise.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, dict[tuple[str, int], np.ndarray]] = defaultdict(dict)  # by video and step

    def find(
        self,
        kind: Hashable,
        chunks: Sequence[Chunk],
        tallies: _FoldedTallies,
        most: int,
        model_without: Callable[[int], CameraModel],
    ) -> np.ndarray:
        """Give (steps, signals) for about `most` of the tallied chunks. `model_without` leaves out a fold."""
        known, by_fold = self._known[kind], tallies.held_out(most)
        recalled = []
        for chunk in (chunks[index] for index in tallies.indices):
            recalled += [known[chunk.video, row] for row in chunk.rows if (chunk.video, row) in known]
        wanted = sum(len(chunks[index].rows) for index in chain.from_iterable(by_fold.values()))
        if wanted and len(recalled) >= max(_LEAST_RECALLED_SHARE * wanted, _LEAST_RECALLED_STEPS):
            return np.array(recalled)
        peaks: dict[tuple[str, int], np.ndarray] = {}
        for fold, indices in by_fold.items():
            model = model_without(fold)
            for chunk in (chunks[index] for index in indices):
                peaks.update(zip(product([chunk.video], chunk.rows), _peaks(model, chunk), strict=True))
        self._known[kind] = peaks | known
        return np.array(list(peaks.values()))


# Takes the tallied chunks, how many of them to score, and what gives the model without each fold.
_PeakFinder = Callable[[_FoldedTallies, int, Callable[[int], CameraModel]], np.ndarray]


def _learn_pooled(
    tallies: _FoldedTallies, working: WorkingRange, signals: SignalSet, most: int, find_peaks: _PeakFinder
) -> CameraModel:
    unscaled = np.ones(len(signals), np.float32)
    model = CameraModel(signals=signals, habits=Habits.pooled(tallies.total()), scales=unscaled, working=working)
    peaks = find_peaks(tallies, most, lambda fold: replace(model, habits=Habits.pooled(tallies.without(fold))))
    return replace(model, scales=signals.scales(peaks))


def _learn_view(
    tallies: _FoldedTallies, stills: dict[int, Thumbnail], pooled: CameraModel, most: int, find_peaks: _PeakFinder
) -> View:
    view = View.learn(list(stills.values()), tallies.total(), pooled.scales)
    if len(stills) < 2:  # with nothing to hold out, places cannot be trusted to differ
        return view._replace(**pooled.habits._asdict())
    # Steps that do not show the view will be scored by the pooled statistics, so here they count for nothing.
    unscaled, silencing = np.ones_like(pooled.scales), np.full_like(pooled.scales, np.inf)

    def model_without(fold: int) -> CameraModel:
        others = [still for index, still in stills.items() if tallies.fold_of(index) != fold]
        return replace(pooled, scales=silencing, views=[View.learn(others, tallies.without(fold), unscaled)])

    return view._replace(scales=pooled.signals.scales(find_peaks(tallies, most, model_without)))


def _keeps_to(views: Sequence[View], chunks: Sequence[Chunk]) -> bool:
    backgrounds = [Thumbnail(view.grey, view.detail) for view in views]
    pictures = (Thumbnail.of(chunk.steps.cells[-1], chunk.seen) for chunk in chunks)
    return bool(np.mean([nearest(each, backgrounds)[1].likeness >= SAME_VIEW for each in pictures]) > _FIXED_SHARE)


def learn_camera(
    normal: Sequence[VideoPart],
    signals: SignalSet,
    peaks: HeldOutPeaks | None = None,
    *,
    by_place: bool = True,
    was_fixed: bool = False,
) -> CameraModel:
    """Learn each view that the footage shows, place by place. Pooling all places instead suits mixed scenes.

    A camera that `was_fixed` stays so, however many views the sun, the lamps and the seasons have given it since.
    """
    chunks = chunks_of(normal, _CHUNK_STEPS, _FOLDS)
    sampled = evenly(range(len(chunks)), _MOST_STILLS)
    stills = [chunks[index].still() for index in sampled] if by_place else []
    groups = [{sampled[member]: stills[member] for member in group} for group in group_stills(stills)]
    leaders = [next(iter(group.values())) for group in groups]
    view_of = {index: place for place, group in enumerate(groups) for index in group}

    everywhere = _FoldedTallies(range(len(chunks)), (1, 1))
    by_view = [_FoldedTallies(list(group), chunks[min(group)].grid) for group in groups]
    ranges = []
    for index, chunk in enumerate(chunks):
        cells = chunk.cells()
        tallied = tally(cells)
        ranges.append(WorkingRange.of(cells, chunk.seen))
        everywhere.add(index, tallied.sum(axis=(0, 1)))
        if by_place and index not in view_of:
            place, match = nearest(chunk.still(), leaders)
            if match.likeness >= ONE_VIEW:
                view_of[index] = place
        if index in view_of:
            by_view[view_of[index]].add(index, tallied)

    most = _MOST_HELD_OUT_STEPS * len(chunks) // sum(len(chunk.steps) for chunk in chunks)
    peaks, cameras = peaks or HeldOutPeaks(), frozenset(part.camera.name for part in normal)
    find_pooled, find_by_place = (partial(peaks.find, (cameras, kind), chunks) for kind in ("pooled", "by place"))
    most_pooled = max(_FOLDS, most // 2) if groups else most  # beside views, it judges only what shows none of them
    pooled = _learn_pooled(everywhere, reduce(WorkingRange.join, ranges), signals, most_pooled, find_pooled)
    views = [
        _learn_view(tallies, group, pooled, max(_FOLDS, most * len(group) // len(sampled)), find_by_place)
        for tallies, group in zip(by_view, groups, strict=True)
    ]
    may_be_fixed = was_fixed or len(views) <= MOST_FIXED_VIEWS
    is_fixed = may_be_fixed and _keeps_to(views, [chunks[index] for index in sampled])
    return replace(pooled, views=views, is_fixed=is_fixed, ignored=ignored_by_all(normal, is_one_camera=by_place))


def ignored_by_all(parts: Sequence[VideoPart], *, is_one_camera: bool) -> tuple[Edges, ...]:
    """One camera's regions hold for all of its streams. Of many cameras' regions, only those that they share do."""
    ignored = [set(part.camera.ignored) for part in parts]
    return tuple(sorted(set.union(*ignored) if is_one_camera else set.intersection(*ignored)))
