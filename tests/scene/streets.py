"""Small drawn cells of streets, for the tests of the scene model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scripts.held_steps import held_part
from vadkit.data.cameras import Camera
from vadkit.data.features import cells as layout
from vadkit.mil.video_model import judge_part

ROWS, COLUMNS, EVENT = 8, 10, slice(3, 6)


def move(cells, x, y):
    cells[..., [layout.MOVING, layout.CHANGED]] = 0.8
    cells[..., layout.SPEED], cells[..., layout.VELOCITY] = np.hypot(x, y), (x, y)


def street(view, steps=8, row=5, speed=0.05):
    """Someone walks to the right along `row`."""
    cells = np.zeros((steps, ROWS, COLUMNS, layout.CELL_DIM), np.float32)
    cells[..., layout.GREY] = np.random.default_rng(view).uniform(0.4, 0.6, (ROWS, COLUMNS, 1))
    cells[..., layout.DETAIL], cells[..., layout.FLICKER] = 0.01, 0.5
    for step, each in enumerate(cells):
        move(each[row : row + 2, step % COLUMNS], speed, 0)
    return cells


def going_down(cells, column, speed=0.05):
    move(cells[EVENT, 1:3, column], 0, speed)
    return cells


class Judged(NamedTuple):
    maps: np.ndarray
    scores: np.ndarray
    reasons: list

    @classmethod
    def of(cls, steps):
        steps = list(steps)
        maps = np.array([step.map for step in steps])
        return cls(maps, maps.max(axis=(1, 2)), [step.reason for step in steps])


def judge(model, cells, camera="", ignored=()):
    return Judged.of(judge_part(model, replace(held_part(cells), camera=Camera(camera, ignored))))
