"""What every method provides: a configuration, a network and a loss."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vadkit.errors import VadkitError, check_choice

OPTIMIZERS: dict[str, Any] = {"adagrad": torch.optim.Adagrad, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}


@dataclass(frozen=True, kw_only=True)
class Config:
    """The schedule. Each method's configuration fills in its defaults and adds its own settings."""

    optimizer: str
    lr: float
    weight_decay: float
    batch_size: int  # normal videos a step, and as many abnormal ones
    epochs: int
    # Schedules were set on thousands of videos; a few dozen would get a few dozen steps.
    min_steps: int = 600
    lr_drops: tuple[float, ...] = ()  # shares of the schedule after which the rate falls to a tenth

    def __post_init__(self) -> None:
        check_choice("optimizer", self.optimizer, list(OPTIMIZERS))
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                is_number = type(value) in (int, field.type) and 0 <= value < math.inf
                self._require(field.name, is_number, f"a {'whole ' * (field.type is int)}number, 0 or more")
        for name in ("lr", "batch_size", "epochs"):
            self._require(name, getattr(self, name) > 0, "more than 0")
        self._require("dropout", getattr(self, "dropout", 0) < 1, "less than 1")
        are_shares = isinstance(self.lr_drops, tuple) and all(
            isinstance(share, float) and 0 < share < 1 for share in self.lr_drops
        )
        self._require("lr_drops", are_shares, "a list of shares of the schedule, such as [0.5, 0.75]")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise VadkitError(f"The setting {name} cannot be {getattr(self, name)!r}. It must be {wanted}.")


class Method(nn.Module):
    """Shapes: B videos, C crops, T segments, D features."""

    config_type: ClassVar[type[Any]]

    def __init__(self, feature_dim: int, config: Any) -> None:
        super().__init__()
        self.config = config

    def forward(self, bags: Tensor) -> Tensor:
        """Map (B, T, D) to scores (B, T); higher is more anomalous."""
        raise NotImplementedError

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        """Map two batches (B, C, T, D), paired by row, to a scalar."""
        raise NotImplementedError


def linear(inputs: int, outputs: int, initialise: Any) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    initialise(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
