"""Choosing the steps whose picture goes through the network of `scene`."""

import math

import cv2
import numpy as np

from vadkit.video.cutting import SceneStep
from vadkit.video.motion import Step, StepCutter
from vadkit.video.readers.base import Frame

_SECONDS_BETWEEN_LOOKS = 0.99


class LookCutter:
    """Gives steps, with a picture about once a second if anything has changed since the last one."""

    def __init__(self, look_size: tuple[int, int]) -> None:
        self._size, self._steps = look_size, StepCutter()
        self._looked_at, self._has_changed = -math.inf, True

    def push(self, frame: Frame) -> list[SceneStep]:
        return [self._choose(step) for step in self._steps.push(frame)]

    def finish(self) -> list[SceneStep]:
        return [self._choose(step) for step in self._steps.finish()]

    def _choose(self, step: Step) -> SceneStep:
        picture = None
        self._has_changed |= step.moved
        if self._has_changed and step.end - self._looked_at > _SECONDS_BETWEEN_LOOKS:
            picture = cv2.resize(step.picture, self._size[::-1], interpolation=cv2.INTER_AREA)
            self._looked_at, self._has_changed = step.end, False
        most = np.finfo(np.float16).max
        cells = step.cells.clip(-most, most).astype(np.float16)
        return SceneStep(step.start_frame, step.end_frame, step.start, step.end, cells, picture)
