"""The ways in which a place can be unusual. Each file here holds one `Signal`, and is found by being here.

A run is saved with its signals by name, so a new one changes no earlier run. To change how one scores, rename it.
"""

import importlib
import pkgutil
from collections.abc import Sequence

import numpy as np

from vadkit.errors import VadkitError, some
from vadkit.scene.signals.base import Signal

_TELLING = 1.25  # the scaled height from which a noisy signal counts in full


def available_signals() -> dict[str, type[Signal]]:
    """Give every signal by its name, which is that of its file."""
    found = {}
    for file in sorted(pkgutil.iter_modules(__path__), key=lambda file: file.name):
        module = importlib.import_module(f"{__name__}.{file.name}")
        for kind in vars(module).values():
            is_signal = isinstance(kind, type) and issubclass(kind, Signal) and kind is not Signal
            if is_signal and kind.__module__ == module.__name__:
                found[file.name] = kind
    return found


class SignalSet:
    """The signals of one model, in the order of the last axis of its arrays."""

    def __init__(self, names: Sequence[str] | None = None) -> None:
        """Without `names`, take all that there are."""
        available = available_signals()
        self.names = list(available if names is None else names)
        if unknown := [name for name in self.names if name not in available]:
            raise VadkitError(f"This run uses the signal {some(unknown)}, which this vadkit lacks. Upgrade vadkit.")
        self.kinds = [available[name] for name in self.names]
        self.need_a_thing = np.array([kind.needs_a_thing for kind in self.kinds])
        self.are_about_staying = np.array([kind.is_about_staying for kind in self.kinds])
        self._is_steady = np.array([kind.scaling.is_steady for kind in self.kinds])

    def __len__(self) -> int:
        return len(self.names)

    def scales(self, peaks: np.ndarray) -> np.ndarray:
        """Map each held-out step's highest values (steps, signals) to what each signal is divided by.

        A scaled signal reaches about 1 on normal footage, and less if it is often that high, so that it adds no noise.
        """
        scalings = [kind.scaling for kind in self.kinds]
        least = np.array([scaling.least for scaling in scalings], np.float32)
        if not len(peaks):
            return 2 * least
        margins = np.array([scaling.margin for scaling in scalings], np.float32)
        rarities = np.array([scaling.rarity for scaling in scalings], np.float32)
        everyday, highest = np.quantile(peaks, [0.8, 0.999], axis=0)
        return np.max([least, highest / rarities, margins * everyday], axis=0).astype(np.float32)

    def weighed(self, scaled: np.ndarray) -> np.ndarray:
        """Lower those of the scaled signals (..., signals) that are mostly noise until they are well above 1."""
        weights = np.square(scaled / _TELLING).clip(max=1)
        weights[..., self._is_steady] = 1
        return scaled * weights

    def reason(self, weighed: np.ndarray) -> str:
        """Say why a step is unusual, from its weighed signals (rows, columns, signals)."""
        peaks = weighed.max(axis=(0, 1))
        for kind, peak in zip(self.kinds, peaks, strict=True):
            if kind.explains(peak, peaks.max()):
                return kind.reason
        return self.kinds[peaks.argmax()].reason
