"""The training videos as methods see them, and the ways of drawing batches from them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from vadkit.mil.bags import PooledBags
from vadkit.words import PhraseEncoder

_BLOCK_VALUES = 1 << 24


def epoch_batches(labels: np.ndarray, size: int, random: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Yield the indices of normal and abnormal videos, the smaller class topped up at even spacing."""
    classes = [np.flatnonzero(labels == label) for label in (0, 1)]
    length = max(map(len, classes))
    orders = [random.permutation(each[np.arange(length) * len(each) // length]) for each in classes]
    for start in range(0, length, size):
        yield [order[start : start + size] for order in orders]


@dataclass(frozen=True)
class TrainingSet:
    bags: PooledBags
    labels: np.ndarray
    classes: Sequence[Sequence[str]]  # of each video; at least one for an abnormal video, none for a normal one
    device: str
    crops: int
    phrases: PhraseEncoder | None = None  # of the network that made the features, if it has a text half

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def segments(self) -> int:
        return self.bags.shape[1]

    @property
    def dim(self) -> int:
        return self.bags.shape[2]

    @property
    def class_names(self) -> list[str]:
        return sorted({name for names in self.classes for name in names})

    @cached_property
    def class_targets(self) -> Tensor:
        """Give (videos, classes), which is 1 where a video has a class."""
        names = self.class_names
        return torch.tensor([[name in own for name in names] for own in self.classes], device=self.device).float()

    @property
    def block_size(self) -> int:
        """How many videos to hold at once."""
        return max(1, _BLOCK_VALUES // (self.crops * self.segments * self.dim))

    def digest(self) -> str:
        described = repr((self.bags.digest, self.bags.shape, self.labels.tolist(), self.classes))
        return hashlib.sha256(described.encode()).hexdigest()

    def by_crop(self) -> Self:
        """View each crop as a video of its own."""
        classes = [names for names in self.classes for _ in range(self.crops)]
        return replace(self, labels=self.labels.repeat(self.crops), classes=classes, crops=1)

    def read(self, indices: np.ndarray) -> Tensor:
        """Return (videos, crops, segments, dim)."""
        return torch.from_numpy(self.bags.read(indices, self.crops)).to(self.device)

    def blocks(self, indices: np.ndarray | None = None) -> Iterator[Tensor]:
        indices = np.arange(len(self)) if indices is None else indices
        for start in range(0, len(indices), self.block_size):
            yield self.read(indices[start : start + self.block_size])

    def pairs(self, size: int, random: np.random.Generator) -> Iterator[list[np.ndarray]]:
        return epoch_batches(self.labels, size, random)

    def pair_count(self, size: int) -> int:
        return -(-int(np.bincount(self.labels).max()) // size)

    def shuffled(self, size: int, random: np.random.Generator) -> list[np.ndarray]:
        return np.split(random.permutation(len(self)), range(size, len(self), size))

    def moments(self) -> tuple[Tensor, Tensor]:
        """Give each feature's mean and standard deviation, the latter 1 where the feature is constant."""
        count = len(self) * self.crops * self.segments
        mean = sum(block.sum(dim=(0, 1, 2), dtype=torch.float64) for block in self.blocks()) / count
        mean = torch.as_tensor(mean).float()
        variance = sum((block - mean).square().sum(dim=(0, 1, 2)) for block in self.blocks()) / count
        deviation = torch.as_tensor(variance).sqrt()
        return mean, deviation.where(deviation > 1e-6 * mean.abs(), 1)
