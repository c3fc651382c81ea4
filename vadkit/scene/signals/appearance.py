"""Something that differs from the background, and has been there since the footage began."""

from dataclasses import dataclass

import numpy as np

from vadkit.scene.background import BACKGROUND
from vadkit.scene.signals.base import Observation, Scaling, Signal, weighed_by_size


@dataclass(frozen=True)
class AppearanceConfig:
    fading_seconds: float = BACKGROUND.accepted_seconds  # by when it has become part of the view
    half_pixels: float = 2.0  # of a thumbnail: the size of a thing that counts for half


class Appearance(Signal):
    reason = "an unusual look"
    scaling = Scaling(least=0.55)
    needs_a_thing = False  # the tracker took it for background
    is_about_staying = True
    is_tied_to_background = True
    config = AppearanceConfig()

    def __init__(self) -> None:
        self._first_change: np.ndarray | None = None

    def step(self, seen: Observation) -> np.ndarray:
        difference = seen.difference
        if self._first_change is None:
            self._first_change = difference.change
        is_as_at_first = np.abs(difference.change - self._first_change) < BACKGROUND.steady_share * difference.least
        freshness = max(0.0, 1 - difference.age / self.config.fading_seconds)
        return seen.by_cell(weighed_by_size(difference.stayed * is_as_at_first * freshness, self.config.half_pixels))
