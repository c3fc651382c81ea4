"""What every backbone provides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from vadkit._runtime.weights import read_checkpoint
from vadkit.data.features.recipe import Recipe

State = dict[str, Tensor]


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


class ConvNetwork(nn.Module):
    """A trunk whose maps end in (height, width), and a head that pools one crop's worth of them."""

    def trunk(self, clips: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def head(self, maps: list[Tensor]) -> Tensor:
        raise NotImplementedError

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.trunk(clips))


class SharedTrunk(nn.Module):
    """Approximates five crops by running the trunk once on the frame and pooling five windows of its maps."""

    def __init__(self, network: ConvNetwork, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, clips: Tensor) -> Tensor:
        """Map whole frames (B, 3, T, H, W) to (B, 5 × dim)."""
        maps = self.network.trunk(clips)
        features = []
        for window in self.recipe.crop_windows()[:5]:
            rows = _cells(window.top, window.height, self.recipe.resize[0], int(maps[0].shape[-2]))
            columns = _cells(window.left, window.width, self.recipe.resize[1], int(maps[0].shape[-1]))
            features.append(self.network.head([each[..., rows, columns] for each in maps]))
        return torch.cat(features, dim=1)


def _cells(start: int, length: int, pixels: int, cells: int) -> slice:
    """Find the cells of a feature map under a crop, along one axis."""
    stride = 2 ** round(math.log2(pixels / cells))
    count = min(cells, math.ceil(length / stride))
    first = round(start / max(1, pixels - length) * (cells - count))
    return slice(first, first + count)
