"""Movement where the normal footage showed none."""

from dataclasses import dataclass

import numpy as np

from vadkit.scene.signals.base import Observation, Scaling, Signal, Trail, TrailConfig, mean_over_movers


@dataclass(frozen=True)
class PlaceConfig:
    trail: TrailConfig
    few_movers: float = 0.25  # cells
    off_path: float = 0.4  # the desertedness from which a mover counts in full


class Place(Signal):
    reason = "movement where there is usually none"
    scaling = Scaling(least=0.27, rarity=1.3)
    config = PlaceConfig(TrailConfig(seconds=1.2, kept_share=0.7))

    def __init__(self) -> None:
        self._trail = Trail(self.config.trail)

    def step(self, seen: Observation) -> np.ndarray:
        movers, desertedness = seen.movement.movers, seen.habits.desertedness
        # The crowd on a path must not outweigh one person beside it.
        strays = movers * (desertedness / self.config.off_path).clip(max=1)
        mean = mean_over_movers(movers * desertedness, strays, self.config.few_movers)
        return self._trail.follow(mean * seen.movement.certainty, seen.seconds)
