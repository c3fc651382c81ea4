"""What a signal is, what it is shown, and what several of them share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import cv2
import numpy as np

from vadkit.data.features.steps import Steps
from vadkit.scene.background import Difference
from vadkit.scene.habits import Habits, Movement
from vadkit.scene.thumbnails import grow, resize


class Observation(NamedTuple):
    """One step of a camera, with what is usual in its view."""

    step: Steps  # of one step, with nothing in its ignored cells
    seconds: float  # its length
    movement: Movement
    habits: Habits
    difference: Difference  # from the background

    def by_cell(self, image: np.ndarray) -> np.ndarray:
        """Average an image of any size into (rows, columns)."""
        return resize(image, self.movement.movers.shape)


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """How normal footage decides what a signal is divided by."""

    least: float  # what it must reach to count as unusual, however quiet the normal footage was
    margin: float = 2.0  # how many times its everyday height it must reach
    rarity: float = 1.0  # what the oddest normal moment may reach, lest one stroller make the signal useless
    is_steady: bool = False  # whether it tells something below its scale too, where most are noise


class Signal(ABC):
    """One way of being unusual. An instance follows one camera's unbroken footage, and may remember earlier steps."""

    reason: ClassVar[str]  # what an incident says
    scaling: ClassVar[Scaling]
    needs_a_thing: ClassVar[bool] = True  # whether it counts for less where no thing is followed
    is_about_staying: ClassVar[bool] = False  # so that it counts for less on people who stand and wait
    seen_as: ClassVar[str | None] = None  # an event's thing: where there are looks, one must be a little like it
    is_tied_to_background: ClassVar[bool] = False  # whether each background gets an instance of its own

    @abstractmethod
    def step(self, seen: Observation) -> np.ndarray:
        """Give how unusual each cell (rows, columns) is, from 0 up."""

    @classmethod
    def explains(cls, peak: float, highest: float) -> bool:
        """Whether it gives the reason for a step, though another signal is higher there."""
        return False


@dataclass(frozen=True, kw_only=True)
class TrailConfig:
    """How a signal of movement is smoothed along each mover's way."""

    seconds: float  # over which it must hold
    newcomer: float = 0.0  # the past of a mover that has just appeared
    counts_at_once: bool = False  # whether it counts in full from a video's first step
    kept_share: float = 0.0  # through a step in which the mover is lost
    reach_cells: int = 5  # the side of the square within which a mover takes its past along
    most_over_present: float = 1.2  # the ratio by which the past may exceed the present


class Trail:
    """A mover takes its past along to the cells that it reaches, and leaves little where it was."""

    def __init__(self, config: TrailConfig) -> None:
        self._config = config
        self._values: np.ndarray | None = None

    def follow(self, now: np.ndarray, seconds: float) -> np.ndarray:
        """Smooth one step's values (rows, columns)."""
        config, before = self._config, self._values
        if before is None:
            before = now if config.counts_at_once else np.zeros_like(now)
        brought = np.maximum(grow(before, config.reach_cells), config.newcomer)
        past = np.minimum(brought, np.maximum(config.most_over_present * now, config.kept_share * before))
        self._values = past + (now - past) * -np.expm1(-np.float32(seconds) / np.float32(config.seconds))
        return self._values


_ACROSS, _DOWN = np.array([[0.4, 1, 0.4], [0.75, 1, 0.75]], np.float32)  # people are upright


def mean_over_movers(total: np.ndarray, movers: np.ndarray, few_movers: float) -> np.ndarray:
    """Average over a cell and its neighbours, across which a small mover is spread. `few_movers` count for half."""
    total, movers = (
        cv2.sepFilter2D(image, -1, _ACROSS, _DOWN, borderType=cv2.BORDER_CONSTANT) for image in (total, movers)
    )
    return total / (movers + few_movers)


def weighed_by_size(stayed: np.ndarray, half_pixels: float) -> np.ndarray:
    """A bag counts for nearly as much as a body, and a thing of `half_pixels` of a thumbnail for half."""
    stayed = stayed.astype(np.float32)
    area = cv2.boxFilter(stayed, -1, (7, 7), normalize=False)
    return grow(stayed, 5) * area / (area + half_pixels)
