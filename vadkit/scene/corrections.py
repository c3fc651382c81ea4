"""What marks add to a model: false alarms lower the cells that are like them, and events raise others."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from vadkit.scene.cell_network import DROP_INPUT, LOOK_INPUTS, MOTION_INPUTS, CellNetwork, StepInputs, signal_inputs

# The differences that count as a distance of 1: in motion, in the mix of signals, in look, and in place.
_MOTION, _KIND, _LOOK, _PLACE = 3.0, 0.6, 3.0, 0.3
_ALIKE, _UNLIKE = 0.8, 1.3  # distances
# These two were chosen on the training videos of UR Fall.
_OTHER_THING, _SAME_THING = 0.75, 0.85  # cosines of the network's looks
_SAME_DROP, _FASTER_DROP = 0.1, 0.3  # the logarithm of how many times faster something goes down
_LIFT = 0.3  # the power of a marks network's odds in a model that has no other network


def odds(scores: np.ndarray | float) -> np.ndarray:
    return np.divide(scores, np.maximum(1 - scores, 1e-6), dtype=np.float32)


def camera_code(camera: str | None) -> int:
    return zlib.crc32(ascii(camera).encode())


def traits_of(inputs: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Describe some cells, by their flat indices into (rows, columns, inputs), as (cells, traits)."""
    chosen = inputs.reshape(-1, inputs.shape[-1])[cells]
    signals = signal_inputs(chosen)
    kind = signals / signals.max(axis=1, keepdims=True).clip(0.5)
    place = (np.stack(np.unravel_index(cells, inputs.shape[:2]), axis=1) + 0.5) / inputs.shape[:2]
    parts = chosen[:, MOTION_INPUTS] / _MOTION, kind / _KIND, chosen[:, LOOK_INPUTS] / _LOOK, place / _PLACE
    return np.concatenate(parts, axis=1, dtype=np.float32)


class Examples(NamedTuple):
    """The highest cells of the marks."""

    traits: np.ndarray  # (examples, traits)
    cameras: np.ndarray  # by `camera_code`, since what is harmless at one camera need not be at another
    excess: np.ndarray  # by how many times a false alarm's odds were too high; 0 for an event
    floor: np.ndarray  # the odds to which it is lowered
    looks: np.ndarray  # (examples, dim): what the network last saw there, or zeros

    def select(self, chosen: np.ndarray) -> Self:
        return type(self)(*(array[chosen] for array in self))

    def _sameness(self, traits: np.ndarray, looks: np.ndarray) -> np.ndarray:
        """Give (cells, examples), from 1 down to 0 where the network sees another thing, or it drops faster.

        By their motion alone, a fall is much like lying down, and a person like a dog.
        """
        faster = _MOTION * (traits[:, [DROP_INPUT]] - self.traits[:, DROP_INPUT])
        sameness = np.interp(faster, (_SAME_DROP, _FASTER_DROP), (1, 0))
        if looks.any() and self.looks.shape[1]:
            cosines = looks @ self.looks.T.astype(np.float32)
            were_both_seen = np.outer(looks.any(axis=1), self.looks.any(axis=1))
            sameness *= np.where(were_both_seen, np.interp(cosines, (_OTHER_THING, _SAME_THING), (0, 1)), 1)
        return sameness

    def lower(self, scores: np.ndarray, step: StepInputs) -> np.ndarray:
        """A cell that is stronger than the false alarm keeps what it has more, and one like an event keeps it all."""
        is_own, before = self.cameras == camera_code(step.scored.camera), odds(scores).ravel()
        cells = np.flatnonzero(before > self.floor.min(where=is_own & (self.excess > 0), initial=np.inf))
        if not len(cells):
            return scores
        own, traits = self.select(is_own), traits_of(step.inputs, cells)
        is_false, distances = own.excess > 0, cdist(traits, own.traits)
        likeness = np.interp(distances, (_ALIKE, _UNLIKE), (1, 0))
        likeness *= own._sameness(traits, step.looks.at(cells, scores.shape))
        to_nearest_event = distances.min(axis=1, where=~is_false, initial=np.inf, keepdims=True)
        likeness[distances >= to_nearest_event] = 0
        by_example = np.maximum(own.excess.clip(1) ** -likeness, own.floor / before[cells, None])
        factors = by_example.min(axis=1).clip(max=1)
        lowered = scores.copy()
        lowered.flat[cells] *= factors / (1 + scores.flat[cells] * (factors - 1))  # which multiplies the odds
        return lowered


class Corrections(NamedTuple):
    examples: Examples
    network: CellNetwork | None  # taught by the marked events
    anchors: np.ndarray  # its highest odds on normal footage, and the odds just under the threshold that those become

    def raised(self, by_marks: np.ndarray, trust: float) -> np.ndarray:
        """Give the network's scores on the model's scale, where everyday footage is higher the less labels count."""
        share = odds(by_marks) / self.anchors[0]
        raised = self.anchors[1] * np.maximum(share, share ** (_LIFT + (1 - _LIFT) * trust))
        return raised / (1 + raised)

    def state(self) -> dict[str, np.ndarray]:
        state = {f"marks/{name}": array for name, array in self.examples._asdict().items()}
        state["marks/anchors"] = self.anchors
        return state | self.network.state("marks") if self.network else state

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray]) -> Self | None:
        """Give None for a model that has learnt no marks."""
        if "marks/anchors" not in state:
            return None
        no_looks = np.zeros((len(state["marks/floor"]), 0), np.float16)  # the first version kept none
        arrays = {"marks/looks": no_looks, **state}
        examples = Examples(*(arrays[f"marks/{name}"] for name in Examples._fields))
        return cls(examples, CellNetwork.restore(state, "marks"), state["marks/anchors"])
