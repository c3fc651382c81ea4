"""Movers that fill more of their surroundings than usual, as a vehicle or a crush does."""

from dataclasses import dataclass

import cv2
import numpy as np

from vadkit.scene.signals.base import Observation, Scaling, Signal, Trail, TrailConfig


@dataclass(frozen=True)
class BulkConfig:
    trail: TrailConfig
    side_cells: int = 3  # of the surroundings


class Bulk(Signal):
    """Its value is the square of the share that moves."""

    reason = "something larger than usual"
    scaling = Scaling(least=0.3, margin=3.5)
    config = BulkConfig(TrailConfig(seconds=0.8, counts_at_once=True))

    def __init__(self) -> None:
        self._trail = Trail(self.config.trail)

    def step(self, seen: Observation) -> np.ndarray:
        side = self.config.side_cells
        filled = cv2.blur(seen.movement.movers, (side, side), borderType=cv2.BORDER_CONSTANT)
        return np.square(self._trail.follow(filled * seen.movement.certainty, seen.seconds))
