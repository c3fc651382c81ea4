"""Cells that are held in memory, as a video model takes them. They serve scripts and tests that draw or alter cells."""

from pathlib import Path

import numpy as np

from vadkit.data.cameras import Camera
from vadkit.data.features.base import Features
from vadkit.data.features.cells import STEP_SECONDS
from vadkit.data.features.steps import Steps
from vadkit.data.features.timeline import Row, Timeline
from vadkit.mil.video_model import VideoPart
from vadkit.scene.camera_model import CameraModel
from vadkit.scene.camera_scorer import CameraScorer, CellScores

_PIXELS_A_CELL = 10


class _HeldSteps(Features):
    def __init__(self, steps: Steps) -> None:
        super().__init__(Path())
        self._steps = steps

    def steps(self, video: str) -> Steps:
        return self._steps


def held_part(
    cells: np.ndarray, label: int = 0, camera: str = "", video: str = "video", seconds: np.ndarray | None = None
) -> VideoPart:
    """Take (steps, rows, columns, dim), and the length of each step."""
    borders = np.arange(len(cells) + 1)
    times = borders * STEP_SECONDS if seconds is None else np.append(0, np.cumsum(seconds))
    return VideoPart(
        store=_HeldSteps(Steps(cells)),
        video=video,
        timeline=Timeline(Row.STEP, borders, len(cells), (borders, times)),
        rows=range(len(cells)),
        size=(cells.shape[2] * _PIXELS_A_CELL, cells.shape[1] * _PIXELS_A_CELL),
        camera=Camera(camera),
        label=label,
    )


def score_cells(model: CameraModel, part: VideoPart) -> list[CellScores]:
    """Score by one camera's model alone."""
    scorer, scored = CameraScorer(model, part.camera.ignored), []
    for block in part.blocks():
        scored += [scorer.step(block.steps[at : at + 1], seconds) for at, seconds in enumerate(block.seconds.tolist())]
    return scored
