"""Wide 3-tap convolutions as matrix products, by Winograd's F(4, 3) (Lavin and Gray, 2016).

Four outputs take 6 multiplications instead of 12 along each axis, so a convolution over time costs a half
and a 3 × 3 one a quarter. The result is the same up to rounding. OpenVINO sits at the processor's peak on
these layers, so less arithmetic is the only way to be quicker.
"""

import math

import numpy as np
import torch
from einops import einsum
from torch import Tensor, nn

# With fewer channels the transforms, which are bound by memory, cost more than they save.
_MIN_CHANNELS_IN_SPACE = 128
_MIN_CHANNELS_IN_TIME = 256

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_TIMES_24 = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def _transforms(length: int) -> tuple[Tensor, Tensor]:
    """Give the matrices (6 × tiles, length) into the Winograd domain and (length, 6 × tiles) out of it.

    They tile and zero-pad the axis too, so the network needs no gather.
    """
    tiles = -(-length // 4)
    into, back = np.zeros((6, tiles, 4 * tiles + 2), np.float32), np.zeros((4 * tiles, 6, tiles), np.float32)
    for tile in range(tiles):
        into[:, tile, 4 * tile : 4 * tile + 6] = _INPUT
        back[4 * tile : 4 * tile + 4, :, tile] = _OUTPUT
    return torch.tensor(into[:, :, 1 : length + 1].reshape(-1, length)), torch.tensor(back[:length].reshape(length, -1))


class _Winograd(nn.Module):
    def __init__(self, conv: nn.Conv2d | nn.Conv3d, kernel: Tensor) -> None:
        super().__init__()
        self.kernel = nn.Buffer(kernel.float().contiguous())
        self.bias = nn.Buffer(torch.zeros(conv.out_channels) if conv.bias is None else conv.bias.detach())

    def forward(self, maps: Tensor) -> Tensor:
        channels_last = maps.movedim(1, -1)
        shape = [int(size) for size in channels_last.shape]
        return (self.convolve(channels_last, shape).reshape(*shape[:-1], -1) + self.bias).movedim(-1, 1)

    def convolve(self, maps: Tensor, shape: list[int]) -> Tensor:
        raise NotImplementedError


class OverTime(_Winograd):
    """A (3, 1, 1) convolution of a single clip, (1, C, T, H, W)."""

    def __init__(self, conv: nn.Conv3d) -> None:
        spread = torch.tensor(_KERNEL_TIMES_24).double() / 24
        super().__init__(conv, einsum(spread, conv.weight.double().flatten(2), "a t, k c t -> a c k"))

    def convolve(self, maps: Tensor, shape: list[int]) -> Tensor:
        _, steps, _, _, channels = shape
        into, back = _transforms(steps)
        products = (into @ maps.reshape(steps, -1)).reshape(6, -1, channels) @ self.kernel
        return back @ products.reshape(int(back.shape[1]), -1)


class OverSpace(_Winograd):
    """A 3 × 3 convolution of every frame of (B, C, H, W) or (B, C, T, H, W)."""

    def __init__(self, conv: nn.Conv2d | nn.Conv3d) -> None:
        spread = torch.tensor(_KERNEL_TIMES_24).double() / 24
        weight = conv.weight.double().reshape(conv.out_channels, conv.in_channels, 3, 3)
        super().__init__(conv, einsum(spread, spread, weight, "a y, b x, k c y x -> a b c k").flatten(0, 1))

    def convolve(self, maps: Tensor, shape: list[int]) -> Tensor:
        height, width, channels = shape[-3:]
        frames, tile_rows, outputs = math.prod(shape[:-3]), -(-height // 4), int(self.kernel.shape[-1])
        (rows_into, rows_back), (columns_into, columns_back) = _transforms(height), _transforms(width)
        tiles = columns_into @ (rows_into @ maps.reshape(frames, height, -1)).reshape(-1, width, channels)
        tiles = tiles.reshape(frames, 6, tile_rows, 6, -1).permute(1, 3, 0, 2, 4)
        products = tiles.reshape(36, -1, channels) @ self.kernel
        products = products.reshape(6, 6, frames, tile_rows, -1).permute(2, 0, 3, 1, 4)
        rows = columns_back @ products.reshape(frames * 6 * tile_rows, -1, outputs)
        return rows_back @ rows.reshape(frames, 6 * tile_rows, -1)


def use_winograd(network: nn.Module) -> nn.Module:
    """Replace, in place, the convolutions for which it pays. The network then takes one view at a time."""
    for name, conv in list(network.named_modules()):
        if not (type(conv) is nn.Conv2d or type(conv) is nn.Conv3d):
            continue
        plain = conv.groups == 1 and {*conv.stride, *conv.dilation} == {1} and conv.padding_mode == "zeros"
        if not plain or conv.padding != tuple(size // 2 for size in conv.kernel_size):
            continue
        channels = min(conv.in_channels, conv.out_channels)
        if conv.kernel_size in ((3, 3), (1, 3, 3)) and channels >= _MIN_CHANNELS_IN_SPACE:
            network.set_submodule(name, OverSpace(conv))
        elif type(conv) is nn.Conv3d and conv.kernel_size == (3, 1, 1) and channels >= _MIN_CHANNELS_IN_TIME:
            network.set_submodule(name, OverTime(conv))
    return network
