"""What the network last saw at each place, so that a false alarm of one thing does not silence another."""

from typing import NamedTuple

import numpy as np

from vadkit.data.features.steps import NO_TRACK, LookKind, Steps

_REMEMBERED_STEPS = 15  # the longest wait between two looks at a mover
_REACH = 0.25  # of the picture, beyond a thing's box; a track often breaks just as its thing falls or turns


class _FollowedLook(NamedTuple):
    vector: np.ndarray
    track: int
    box: np.ndarray  # where the thing was last seen, in shares of the picture
    age: int  # in steps


class RecentLooks(NamedTuple):
    followed: tuple[_FollowedLook, ...] = ()  # the newest last
    dim: int = 0  # of the store's looks

    def after(self, step: Steps) -> "RecentLooks":
        """Take the camera's next step."""
        boxes = {int(track["track"]): track["box"] for track in step.tracks if track["track"] != NO_TRACK}
        followed = [
            look._replace(box=boxes.get(look.track, look.box), age=look.age + 1)
            for look in self.followed
            if look.age + 1 < _REMEMBERED_STEPS
        ]
        for look in step.looks:
            if look["kind"] in (LookKind.MOVER, LookKind.STOPPED):
                followed.append(_FollowedLook(look["vector"].astype(np.float32), int(look["track"]), look["box"], 0))
        return RecentLooks(tuple(followed), step.looks["vector"].shape[1])

    def at(self, cells: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
        """Give (cells, dim) for some flat indices into (rows, columns), with zeros where nothing was looked at."""
        rows, columns = np.unravel_index(cells, grid)
        points = np.stack([(columns + 0.5) / grid[1], (rows + 0.5) / grid[0]], axis=1)
        vectors = np.zeros((len(cells), self.dim), np.float32)
        for look in self.followed:
            is_near = ((points > look.box[:2] - _REACH) & (points < look.box[2:] + _REACH)).all(axis=1)
            vectors[is_near] = look.vector
        return vectors
