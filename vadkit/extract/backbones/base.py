"""What every backbone provides. Describing one needs no torch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vadkit._runtime.weights import read_checkpoint

if TYPE_CHECKING:
    from torch import Tensor, nn

State = dict[str, "Tensor"]


@dataclass(frozen=True, kw_only=True)
class Backbone:
    """A network and its preprocessing. Its facts have no defaults: a wrong one gives worse features, silently."""

    name: str
    dim: int
    frames_used: tuple[int, ...]
    crop_size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    default_recipe: str
    download: Callable[[], Path] | None  # None where the model fetches its own weights as it is built
    # The publisher's whole model, loaded strictly; None leaves it as initialised.
    build: Callable[[State | None], nn.Module]
    # That model as a map from (B, 3, T, H, W) to (B, dim).
    to_network: Callable[[nn.Module], nn.Module]
    # Whether that network is a ConvNetwork which takes frames of this size.
    is_convolutional: Callable[[tuple[int, int]], bool]
    read: Callable[[Path], State] = read_checkpoint  # the weights in a checkpoint that `build` takes
    code: str = ""  # a hash of its source, where that lies outside vadkit


def load_strictly(model: nn.Module, state: State | None) -> nn.Module:
    if state is not None:
        model.load_state_dict(state, strict=True)
    return model
