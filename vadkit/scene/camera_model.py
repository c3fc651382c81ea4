"""What is usual at each place of one camera's picture. Its size does not grow with the footage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from vadkit.data.cameras import Edges, ignored_cells
from vadkit.data.sampling import evenly
from vadkit.scene.faults import WorkingRange
from vadkit.scene.habits import Habits
from vadkit.scene.signals import SignalSet
from vadkit.scene.thumbnails import SAME_VIEW, Thumbnail, seen_pixels
from vadkit.scene.views import View, nearest

Grid = tuple[int, int]  # rows and columns of cells
_STEPS_COMPARED = 9


class FittedViews(NamedTuple):
    """A camera's views, as footage of one shape shows them."""

    views: Sequence[View]
    backgrounds: Sequence[Thumbnail]
    stretches: Sequence[float]  # how many times as wide that footage is as each view was
    ignored: np.ndarray | None  # the cells (rows, columns)
    seen: np.ndarray | None  # the other pixels of a thumbnail


@dataclass(frozen=True, kw_only=True)
class CameraModel:
    signals: SignalSet
    views: Sequence[View] = ()
    habits: Habits  # pooled over places, for footage that shows none of the views
    scales: np.ndarray  # of the signals on such footage
    working: WorkingRange
    is_fixed: bool = False  # whether the camera kept to its view, by day and by night
    ignored: tuple[Edges, ...] = ()  # what it did not learn from, and does not score
    _fitted: dict[tuple[Grid, tuple[Edges, ...]], FittedViews] = field(default_factory=dict, init=False, repr=False)

    def fitted(self, grid: Grid, also_ignored: tuple[Edges, ...] = ()) -> FittedViews:
        """Give the views that were learnt on this grid or, if there are none, all of them stretched to it."""
        if (grid, also_ignored) not in self._fitted:
            learnt = [view for view in self.views if view.grid == grid] or self.views
            views = [view if view.grid == grid else view.stretched(grid) for view in learnt]
            ignored = ignored_cells(self.ignored + also_ignored, grid)
            seen = seen_pixels(ignored)
            self._fitted[grid, also_ignored] = FittedViews(
                views=views,
                backgrounds=[Thumbnail(view.grey, view.detail, seen) for view in views],
                stretches=[grid[1] * view.grid[0] / (grid[0] * view.grid[1]) for view in learnt],
                ignored=ignored,
                seen=seen,
            )
        return self._fitted[grid, also_ignored]

    def unfamiliarity(self, cells: np.ndarray, also_ignored: tuple[Edges, ...] = ()) -> float:
        """Give 0 for some steps (steps, rows, columns, dim) of a learnt view, and 1 or more for another.

        A model that pools all places has no views, and always gives 0.
        """
        if not self.views or not len(cells):
            return 0.0
        fitted = self.fitted(cells.shape[1:3], also_ignored)
        pictures = (Thumbnail.of(cells[step], fitted.seen) for step in evenly(range(len(cells)), _STEPS_COMPARED))
        likeness = np.median([nearest(picture, fitted.backgrounds)[1].likeness for picture in pictures])
        return max(0.0, float(1 - likeness) / (1 - SAME_VIEW))

    def state(self) -> dict[str, np.ndarray]:
        """Give the arrays from which `restore` makes the same model."""
        state = {"scales": self.scales, "is_fixed": np.array([self.is_fixed]), "views": np.array([len(self.views)])}
        if self.ignored:
            state["ignored"] = np.array(self.ignored)
        records = {"habits": self.habits._asdict(), "health": self.working._asdict()}
        records |= {f"view{index}": view._asdict() for index, view in enumerate(self.views)}
        for record, arrays in records.items():
            state |= {f"{record}.{name}": np.atleast_1d(array) for name, array in arrays.items()}
        return state

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], signals: SignalSet) -> Self:
        def arrays(record: str, names: Sequence[str]) -> list[np.ndarray]:
            return [np.array(state[f"{record}.{name}"]) for name in names]

        return cls(
            signals=signals,
            views=[View(*arrays(f"view{index}", View._fields)) for index in range(state["views"].item())],
            habits=Habits(*arrays("habits", Habits._fields)),
            scales=np.array(state["scales"]),
            working=WorkingRange(*arrays("health", WorkingRange._fields)),
            is_fixed=bool(state["is_fixed"].item()),
            ignored=tuple(Edges(*map(float, edges)) for edges in state.get("ignored", ())),
        )
