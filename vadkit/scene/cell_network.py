"""What video labels and marks teach: a small network that scores each cell.

It is told nothing that says which room it is, or where in the picture.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

import cv2
import numpy as np

from vadkit._runtime.settings import check_fields, require
from vadkit.data.features import cells as layout
from vadkit.scene.camera_scorer import CellScores
from vadkit.scene.recent_looks import RecentLooks

Item = TypeVar("Item")

_SIDES = 3, 7  # of the squares of cells over which motion is averaged
_SLOW = 0.1  # picture heights a second; faster movement counts by its logarithm
_SHARE_AS_SPEED, _COLOUR_AS_LOOK, _MEAN_AS_SPEED = 0.2, 4, 4  # so that weight decay treats them alike

# A cell's inputs are its motion, the whole picture's and its signals; the same of the neighbouring steps; its looks.
_MOTION_DIM, _WHOLE_PICTURE_DIM, _LOOKS_DIM = 14, 3, 10
SPEED_INPUT, UNFOLLOWED_INPUT = 0, 6
DROP_INPUT = 9  # the downward speed, over the larger square
MOTION_INPUTS, LOOK_INPUTS = slice(0, _MOTION_DIM), slice(-_LOOKS_DIM, None)


def signal_inputs(inputs: np.ndarray) -> np.ndarray:
    """Map (..., inputs) to the step's own signals (..., signals)."""
    one_step = (inputs.shape[-1] - _LOOKS_DIM) // 2
    return np.expm1(inputs[..., _MOTION_DIM + _WHOLE_PICTURE_DIM : one_step])


@dataclass(frozen=True, kw_only=True)
class CellMILSettings:
    hidden_dim: int = 16
    epochs: int = 150  # each is one step on all the videos
    lr: float = 0.03
    weight_decay: float = 0.01
    top_cells: int = 4  # a video's score in training is the mean of this many cells in each of its highest steps
    top_steps: int = 2
    appearance: str = "auto"  # whether the network sees how moving things look; auto leaves it to held-out videos

    def __post_init__(self) -> None:
        check_fields(self, positive=("hidden_dim", "epochs", "lr", "top_cells", "top_steps"))
        require(self, "appearance", self.appearance in ("auto", "always", "never"), "auto, always or never")


class CellNetwork(NamedTuple):
    direct: np.ndarray  # (inputs,)
    hidden: np.ndarray  # (inputs, units)
    hidden_bias: np.ndarray  # (units,)
    output: np.ndarray  # (units,)
    bias: np.ndarray  # (1,)

    @classmethod
    def mean_of(cls, networks: Sequence["CellNetwork"]) -> Self:
        """Give the one network whose logits are the mean of theirs."""
        return cls(
            direct=np.mean([each.direct for each in networks], axis=0),
            hidden=np.concatenate([each.hidden for each in networks], axis=1),
            hidden_bias=np.concatenate([each.hidden_bias for each in networks]),
            output=np.concatenate([each.output for each in networks]) / len(networks),
            bias=np.mean([each.bias for each in networks], axis=0),
        )

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Map (..., inputs) to (...) in [0, 1), with 0.5 at even odds. Unlike a sigmoid, this nears 1 slowly."""
        units = np.maximum(inputs @ self.hidden + self.hidden_bias, 0)
        logits = inputs @ self.direct + units @ self.output + self.bias
        evidence = np.logaddexp(0, logits.clip(-60))
        return evidence / (evidence + np.float32(np.log(2)))

    def state(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}/{name}": array for name, array in self._asdict().items()}

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], prefix: str) -> Self | None:
        """Give None if no network was saved under that prefix."""
        return cls(*(state[f"{prefix}/{name}"] for name in cls._fields)) if f"{prefix}/direct" in state else None


def blend(usual: np.ndarray, taught: np.ndarray, trust: float) -> np.ndarray:
    """Move scores from what normal footage says towards what labels taught."""
    return (1 - trust) * usual + trust * taught


def _average(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(image, (side, side), borderType=cv2.BORDER_CONSTANT)


def _one_steps_inputs(scored: CellScores) -> np.ndarray:
    cells = scored.step.cells[0]
    moving, speed = cells[..., layout.MOVING], cells[..., layout.SPEED]
    x, y = np.moveaxis(cells[..., layout.VELOCITY], -1, 0)
    shares = _SHARE_AS_SPEED * np.dstack([moving, cells[..., layout.CHANGED] - moving])
    motion = np.dstack([speed, abs(x), y, -y, speed - np.hypot(x, y), shares]).clip(0)
    whole = np.array([_MEAN_AS_SPEED * speed.mean(), moving.mean(), cells[..., layout.CAMERA_SPEED].max()], np.float32)
    near = [_average(motion, side) * side**0.5 for side in _SIDES]
    amounts = np.dstack([*near, np.broadcast_to(whole, (*speed.shape, _WHOLE_PICTURE_DIM))])
    return np.log1p(np.dstack([amounts.clip(0) / _SLOW, scored.signals]))


def _looks(cells: np.ndarray) -> np.ndarray:
    """Only what changes has a look here, since that of the rest is the room's. Not every store has a network's."""
    stored = np.dstack([_COLOUR_AS_LOOK * cells[..., layout.COLOUR], cells[..., layout.MEASURED_DIM :]])
    looks = np.zeros((*cells.shape[:2], _LOOKS_DIM), np.float32)
    looks[..., : stored.shape[-1]] = stored
    changed = cells[..., [layout.CHANGED]]
    return _average(looks * changed, 3) / (_average(changed, 3)[..., None] + layout.FEW_MOVERS)


class Neighbours(Generic[Item]):
    """Gives each item between the one before and the one after. At either end, an item is its own neighbour."""

    def __init__(self) -> None:
        self._held: list[Item] = []

    def push(self, item: Item) -> list[tuple[Item, Item, Item]]:
        """Take the next item, and give the one before it, which is now due."""
        held, self._held = self._held, [*self._held[-1:], item]
        return [(held[0], held[-1], item)] if held else []

    def flush(self) -> list[tuple[Item, Item, Item]]:
        """Give the last item."""
        held, self._held = self._held, []
        return [(held[0], held[-1], held[-1])] if held else []


class StepInputs(NamedTuple):
    scored: CellScores
    inputs: np.ndarray  # (rows, columns, inputs)
    looks: RecentLooks = RecentLooks()  # only a model that heeds marks follows them


class InputMaker:
    """Gives each step's inputs once the next step has come.

    The steps before and after are averaged. Told apart, they would let the network place its peak a step early or
    late, since a video's label cannot tell which.
    """

    def __init__(self) -> None:
        self._steps: Neighbours[StepInputs] = Neighbours()

    def push(self, scored: CellScores) -> list[StepInputs]:
        return [self._joined(*due) for due in self._steps.push(StepInputs(scored, _one_steps_inputs(scored)))]

    def flush(self) -> list[StepInputs]:
        return [self._joined(*due) for due in self._steps.flush()]

    @staticmethod
    def _joined(before: StepInputs, now: StepInputs, after: StepInputs) -> StepInputs:
        looks = _looks(now.scored.step.cells[0])
        return StepInputs(now.scored, np.dstack([now.inputs, (before.inputs + after.inputs) / 2, looks]))
