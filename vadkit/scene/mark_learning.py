"""Learning corrections from marked footage."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from vadkit.data.sampling import evenly
from vadkit.mil.video_model import MarkedPart
from vadkit.scene.cell_bags import CellBag, PromisingCells
from vadkit.scene.cell_network import CellMILSettings, StepInputs
from vadkit.scene.corrections import Corrections, Examples, camera_code, odds, traits_of
from vadkit.scene.recognition import CameraModels, RecognisingScorer
from vadkit.scene.scorer import LAG_STEPS, Taught, TaughtScorer

_LEAD_IN_STEPS = {"event": 20, "normal": 20, "unmarked": 4, "training": 0}  # a thing must lie a while to be left
_CELLS_A_STEP, _MOST_EXAMPLES = 6, 4000
_FLOOR, _CEILING = 0.6, 0.9  # of the threshold's odds: for false alarms, and for normal footage that is like an event


def _score(marked: MarkedPart, models: CameraModels, taught: Taught) -> list[StepInputs]:
    """Score its steps as they were scored within their video."""
    part = marked.part
    first = max(0, part.rows.start - _LEAD_IN_STEPS[marked.kind])
    widened = replace(part, rows=range(first, min(len(part.timeline), part.rows.stop + LAG_STEPS)))
    usual, scorer, steps = RecognisingScorer(models, part.camera), TaughtScorer(taught), []
    for block in widened.blocks():
        for scored in usual.score(block):
            steps += scorer.push(scored)
    steps += scorer.flush()
    return steps[part.rows.start - first : part.rows.stop - first]


def _cells_within(marked: MarkedPart, grid: tuple[int, int]) -> np.ndarray:
    """Give the flat indices of the cells that the mark is about. A box outside the picture is about all of them."""
    indices = np.arange(grid[0] * grid[1]).reshape(grid)
    within = indices[marked.region.cells(grid)] if marked.region else indices
    return (within if within.size else indices).ravel()


def _bag(marked: MarkedPart, steps: Sequence[StepInputs], cells: np.ndarray) -> CellBag:
    chosen = []
    for scored, inputs, _ in steps:
        chosen.append(PromisingCells.among(inputs.reshape(scored.map.size, -1)[cells], scored.map.flat[cells]))
    return CellBag.of(int(marked.kind == "event"), chosen)


def _examples(marked: MarkedPart, step: StepInputs, cells: np.ndarray) -> Examples:
    floor, strength = _FLOOR * odds(marked.threshold), odds(step.scored.map).ravel()
    cells = cells[np.argsort(-strength[cells])[:_CELLS_A_STEP]]
    cells = cells[strength[cells] > floor]
    excess = strength[cells] / floor if marked.kind == "normal" else np.zeros(len(cells), np.float32)
    cameras = np.full(len(cells), camera_code(step.scored.camera))
    looks = step.looks.at(cells, step.scored.map.shape).astype(np.float16)
    return Examples(traits_of(step.inputs, cells), cameras, excess, np.full_like(excess, floor), looks)


def learn_corrections(
    marks: Sequence[MarkedPart],
    models: CameraModels,
    taught: Taught,
    *,
    threshold: float,
    seed: int,
    after_each: Callable[[], object],
) -> Corrections:
    """They replace any that were `taught` before. `threshold` is the one that the corrected model will be used with."""
    bags, examples = [], []
    for marked in marks:
        steps = _score(marked, models, taught._replace(corrections=None))
        cells = _cells_within(marked, steps[0].scored.map.shape)
        bags.append(_bag(marked, steps, cells))
        if marked.kind in ("event", "normal"):
            examples += [_examples(marked, step, cells) for step in steps]
        after_each()
    joined = Examples(*(np.concatenate(arrays) for arrays in zip(*examples, strict=True)))
    kept = joined.select(np.array(evenly(range(len(joined.traits)), _MOST_EXAMPLES), int))
    labels = [bag.label for bag in bags]
    if len(set(labels)) < 2:
        return Corrections(kept, None, np.ones(2, np.float32))
    from vadkit.scene.cell_training import teach  # which imports torch

    # Folds need two bags of each label, and a single one can at least be learnt by heart.
    doubles = [bags[labels.index(label)] for label in (0, 1) if labels.count(label) == 1]
    lesson = teach([*bags, *doubles], CellMILSettings(), seed)
    peaks = lesson.held_out[-1, : len(bags)]
    highest = peaks.max(where=[marked.kind in ("normal", "training") for marked in marks], initial=0.5)
    return Corrections(kept, lesson.network, np.array([odds(highest), _CEILING * odds(threshold)], np.float32))
