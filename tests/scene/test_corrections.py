from types import SimpleNamespace

import numpy as np
import pytest

from vadkit.data.features.steps import TRACK, LookKind, Steps, look_record
from vadkit.scene.cell_network import DROP_INPUT, StepInputs
from vadkit.scene.corrections import Corrections, Examples, camera_code, odds, traits_of
from vadkit.scene.recent_looks import RecentLooks

GRID, CELL, INPUTS = (10, 10), np.array([55]), 58
DOG, PERSON = np.eye(2)
HERE, FAR = (0.5, 0.5, 0.6, 0.6), (0, 0, 0.1, 0.1)


def step_with(box, vector=None):
    """One step of a thing, which the network has looked at if it has a vector."""
    tracks, looks = np.zeros(1, TRACK), np.zeros(0 if vector is None else 1, look_record(2))
    tracks["box"] = looks["box"] = box
    if vector is not None:
        looks["kind"], looks["vector"] = LookKind.MOVER, vector
    return Steps(np.zeros((1, *GRID, 1)), tracks, looks)


def inputs_of(steps, drop=0.0):
    inputs, looks = np.zeros((*GRID, INPUTS), np.float32), RecentLooks()
    inputs[..., DROP_INPUT] = drop
    for step in steps:
        looks = looks.after(step)
    return StepInputs(SimpleNamespace(camera="gate"), inputs, looks)


@pytest.mark.parametrize(
    ("steps", "drop", "is_lowered"),
    [
        ([step_with(HERE, DOG)], 0, True),
        ([step_with(HERE)], 0, True),  # with no look, the motion decides
        ([step_with(FAR, PERSON)], 0, True),
        ([step_with(HERE, PERSON)], 0, False),
        ([step_with(FAR, PERSON), step_with(HERE)], 0, False),  # the look follows its thing
        ([step_with(HERE, DOG)], 0.4, False),
    ],
)
def test_a_false_alarm_silences_neither_another_thing_nor_one_that_drops_faster(steps, drop, is_lowered):
    marked, scores = inputs_of([step_with(HERE, DOG)]), np.zeros(GRID, np.float32)
    scores.flat[CELL] = 0.8
    traits, looks = traits_of(marked.inputs, CELL), marked.looks.at(CELL, GRID)
    examples = Examples(traits, np.array([camera_code("gate")]), odds(scores.flat[CELL]), np.ones(1), looks)
    restored = Corrections.restore(Corrections(examples, None, np.ones(2)).state()).examples
    assert restored.lower(scores, inputs_of(steps, drop)).max() == pytest.approx(0.5 if is_lowered else 0.8)
