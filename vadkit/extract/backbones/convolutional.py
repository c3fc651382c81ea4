"""Networks whose trunk can be shared between crops."""

import math

import torch
from torch import Tensor, nn

from vadkit.data.features.recipe import Recipe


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
