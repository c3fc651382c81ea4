"""Which cells hold a thing. Light, shadows and insects move too, but they have no outline that lasts."""

from dataclasses import dataclass

import numpy as np

from vadkit.data.cameras import Edges
from vadkit.data.features.steps import NO_TRACK, Steps
from vadkit.scene.thumbnails import grow


@dataclass(frozen=True)
class PresenceConfig:
    least_solidity: float = 0.25
    newcomer_side: float = 0.12  # of the picture: a smaller thing counts once it has been followed for a step
    elsewhere: float = 0.3  # what a signal counts for where there is no thing
    most_at_first: float = 1.0  # of a scaled signal in a first step, before anything can have been followed


PRESENCE = PresenceConfig()


def cells_with_things(step: Steps) -> np.ndarray | None:
    """Mark the cells (rows, columns), or give None where the step has no tracks to go by."""
    tracks, grid = step.tracks, step.cells.shape[1:3]
    if not step.has_tracks or (tracks["track"] == NO_TRACK).any():
        return None
    boxes = tracks["box"]
    is_known = (tracks["seconds"] > 0) | ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) >= PRESENCE.newcomer_side)
    has_thing = np.zeros(grid, np.uint8)
    for box in boxes[is_known & (tracks["solidity"] >= PRESENCE.least_solidity)].tolist():
        has_thing[Edges(*box).cells(grid)] = 1
    return grow(has_thing) > 0  # a step's motion lies behind its last picture
