"""The first version of `scene`, whose network describes each cell. Its stores and runs take new footage by it."""

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.data.features.steps import Steps
from vadkit.extract.stepwise import DescribedStep, Describer
from vadkit.scene.measuring.steps import SUMMARY_DIM, CellCutter, GridStep, clip_vector
from vadkit.video.cutting import MeasuredStep

if TYPE_CHECKING:
    from vadkit.extract.backbones.base import Backbone

LOOK_SIZE = 160, 224
POOLED_DIM = 512
LOOK_DIM = layout.LOOK.stop - layout.LOOK.start
_MAP_SHAPE = LOOK_SIZE[0] // 8, LOOK_SIZE[1] // 8, LOOK_DIM
_SECONDS_BETWEEN_PICTURES = 0.99


class _PictureCutter(CellCutter):
    """Gives a picture about once a second, if anything has changed since the last one."""

    def __init__(self, spare_cores: int = 0) -> None:
        super().__init__(spare_cores, clears_weather=False)
        self._shown_at, self._has_changed = -math.inf, True

    def complete(self, step: GridStep, measured: MeasuredStep, *, is_last: bool) -> MeasuredStep:
        self._has_changed |= step.moved
        if not self._has_changed or step.end - self._shown_at <= _SECONDS_BETWEEN_PICTURES:
            return measured
        self._shown_at, self._has_changed = step.end, False
        return measured._replace(pictures=[cv2.resize(step.picture, LOOK_SIZE[::-1], interpolation=cv2.INTER_AREA)])


class _CellDescriber:
    """A step without a picture keeps the appearance of the one before it."""

    def __call__(self, step: MeasuredStep, features: np.ndarray) -> DescribedStep:
        if len(features):
            pooled, maps = np.split(features.ravel(), [POOLED_DIM])
            self._pooled = pooled.copy()
            self._appearance = _to_grid(maps.reshape(_MAP_SHAPE), *step.cells.shape[:2])
        return DescribedStep(Steps(np.concatenate([step.cells, self._appearance], axis=-1)[None]), self._pooled)


def _to_grid(maps: np.ndarray, rows: int, columns: int) -> np.ndarray:
    # One channel at a time, since OpenCV averages areas of at most four.
    channels = [cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in maps.transpose(2, 0, 1)]
    return np.stack(channels, axis=-1).astype(np.float16)


class FirstScene:
    version = 1
    cell_dim = layout.CELL_DIM
    summary_dim = SUMMARY_DIM
    look_network = ""
    cutter = _PictureCutter
    clip_vector = staticmethod(clip_vector)

    def describer(self) -> Describer:
        return _CellDescriber()

    def network(self) -> "Backbone":
        from vadkit.scene.measuring.resnet import describe

        return describe()
