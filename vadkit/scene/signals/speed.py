"""Movers that are faster than is usual near their place, which allows for perspective."""

from dataclasses import dataclass

import numpy as np

from vadkit.scene.signals.base import Observation, Scaling, Signal, Trail, TrailConfig, mean_over_movers
from vadkit.scene.thumbnails import grow


@dataclass(frozen=True)
class SpeedConfig:
    trail: TrailConfig
    few_movers: float = 0.3  # cells
    most_gain: float = 1.35  # the ratio by which a speed may exceed the last step's highest nearby
    nearby_cells: int = 7  # the side of that square


class Speed(Signal):
    """Its value is the square of the ratio to the usual speed."""

    reason = "faster than usual here"
    scaling = Scaling(least=1.5, margin=1.0, is_steady=True)
    config = SpeedConfig(TrailConfig(seconds=0.65, newcomer=1.0, counts_at_once=True))

    def __init__(self) -> None:
        self._trail = Trail(self.config.trail)
        self._highest_nearby: np.ndarray | float = np.inf

    def step(self, seen: Observation) -> np.ndarray:
        config, movement = self.config, seen.movement
        ratio = mean_over_movers(movement.speeds / seen.habits.speed, movement.movers, config.few_movers)
        ratio *= movement.certainty
        # One step's leap in speed is more often a false match than a sprint, so it counts once the next bears it out.
        believed = np.minimum(ratio, config.most_gain * self._highest_nearby)
        self._highest_nearby = grow(np.maximum(ratio, 1), config.nearby_cells)
        return np.square(self._trail.follow(believed, seen.seconds))
