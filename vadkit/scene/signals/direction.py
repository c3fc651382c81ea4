"""Movers that take a heading which a well-used place rarely sees."""

from dataclasses import dataclass

import numpy as np

from vadkit.scene.signals.base import Observation, Scaling, Signal, Trail, TrailConfig, mean_over_movers


@dataclass(frozen=True)
class DirectionConfig:
    trail: TrailConfig
    few_movers: float = 0.4  # cells


class Direction(Signal):
    reason = "an unusual direction"
    scaling = Scaling(least=0.19, rarity=1.3)
    config = DirectionConfig(TrailConfig(seconds=1.2, kept_share=0.7))

    def __init__(self) -> None:
        self._trail = Trail(self.config.trail)

    def step(self, seen: Observation) -> np.ndarray:
        movement = seen.movement
        odd_movers = (movement.headings * seen.habits.oddness).sum(axis=-1)
        oddness = mean_over_movers(odd_movers, movement.movers, self.config.few_movers)
        return self._trail.follow(oddness * movement.certainty, seen.seconds)
