"""Taking a bounded sample of a sequence, the same every time."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """Take at most `most` items, evenly from first to last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
