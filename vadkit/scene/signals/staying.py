"""Something with an outline that has come, differs from the background, and stays."""

from dataclasses import dataclass

import numpy as np

from vadkit.scene.signals.base import Observation, Scaling, Signal, weighed_by_size


@dataclass(frozen=True)
class StayingConfig:
    lasting_seconds: float = 25.0  # after which it counts double
    half_pixels: float = 2.0  # of a thumbnail: the size of a thing that counts for half


class Staying(Signal):
    reason = "something has been left or is lying still"
    scaling = Scaling(least=0.3)
    is_about_staying = True
    config = StayingConfig()

    def step(self, seen: Observation) -> np.ndarray:
        difference = seen.difference
        # Where people often stand for a while, what stays for longer must still stand out.
        lasting = 1 + (difference.waited / self.config.lasting_seconds).clip(max=1)
        return seen.by_cell(weighed_by_size(difference.stayed * lasting * difference.is_new, self.config.half_pixels))
