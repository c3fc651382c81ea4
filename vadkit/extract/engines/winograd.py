"""Convolutions with fewer multiplications, by Winograd's F(4, 3) and F(4, 5) (Lavin and Gray, 2016).

Along each axis, four outputs of three taps take 6 multiplications instead of 12, and of five taps 8 instead of 20. So a
convolution over time costs a half and a 3 × 3 one a quarter. The result is the same up to rounding. OpenVINO sits at
the processor's peak on these layers, so less arithmetic is the only way to be quicker.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from einops import einsum
from torch import Tensor, nn
from torch.nn.functional import conv3d

# With fewer channels the transforms, which are bound by memory, cost more than they save.
_MIN_CHANNELS_IN_SPACE = 128
_MIN_CHANNELS_IN_TIME = 256

_TILE = 4  # outputs
_POINTS = 0, 1, -1, 2, -2, 0.5, -0.5  # at which polynomials are evaluated; these round least


def _evaluation(terms: int, taps: int) -> np.ndarray:
    """Give the matrix (points, terms) that evaluates a polynomial at as many points as a tile needs, infinity last."""
    finite = np.vander(_POINTS[: _TILE + taps - 2], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])


def _kernel_transform(taps: int) -> Tensor:
    return torch.tensor(_evaluation(taps, taps))


def _tile_inputs(length: int, taps: int) -> np.ndarray:
    """Give the weights (points, tiles, length) that take an axis, tiled and zero-padded, into the Winograd domain."""
    tiles, points = -(-length // _TILE), _TILE + taps - 1
    weights = np.zeros((points, tiles, _TILE * tiles + taps - 1))
    for tile in range(tiles):
        weights[:, tile, _TILE * tile : _TILE * tile + points] = np.linalg.inv(_evaluation(points, taps)).T
    return weights[:, :, taps // 2 : taps // 2 + length]


def _transforms(length: int) -> tuple[Tensor, Tensor]:
    """Give the matrices (6 × tiles, length) into the domain of three taps, and (length, 6 × tiles) out of it.

    They tile and zero-pad the axis too, so the network needs no gather.
    """
    into = _tile_inputs(length, taps=3)
    points, tiles, _ = into.shape
    back = np.zeros((_TILE * tiles, points, tiles), np.float32)
    for tile in range(tiles):
        back[_TILE * tile : _TILE * (tile + 1), :, tile] = _evaluation(_TILE, taps=3).T
    return torch.tensor(into.reshape(-1, length).astype(np.float32)), torch.tensor(back[:length].reshape(length, -1))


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
        spread = _kernel_transform(3)
        super().__init__(conv, einsum(spread, conv.weight.double().flatten(2), "a t, k c t -> a c k"))

    def convolve(self, maps: Tensor, shape: list[int]) -> Tensor:
        _, steps, _, _, channels = shape
        into, back = _transforms(steps)
        products = (into @ maps.reshape(steps, -1)).reshape(6, -1, channels) @ self.kernel
        return back @ products.reshape(int(back.shape[1]), -1)


class OverSpace(_Winograd):
    """A 3 × 3 convolution of every frame of (B, C, H, W) or (B, C, T, H, W)."""

    def __init__(self, conv: nn.Conv2d | nn.Conv3d) -> None:
        spread = _kernel_transform(3)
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


def _weighted_sum(weights: Sequence[float], maps: Sequence[Tensor]) -> Tensor:
    first, *others = (each * weight for weight, each in zip(weights, maps, strict=True) if abs(weight) > 1e-9)
    return sum(others, first)


class OverFrames(nn.Module):
    """A convolution with 3 or 5 taps in time, of a list of frames (B, C, 1, H, W).

    It transforms by sums, as a matrix product would make OpenVINO transpose its large maps.
    """

    def __init__(self, conv: nn.Conv3d) -> None:
        super().__init__()
        self.taps = conv.kernel_size[0]
        kernels = einsum(_kernel_transform(self.taps), conv.weight.double(), "a t, k c t y x -> a k c y x")
        self.kernels = nn.Buffer(kernels.unsqueeze(3).float().contiguous())
        self.bias = nn.Buffer(torch.zeros(conv.out_channels) if conv.bias is None else conv.bias.detach())
        self.stride, self.padding = conv.stride, (0, *conv.padding[1:])

    def forward(self, frames: Sequence[Tensor]) -> list[Tensor]:
        outputs = []
        for tile in _tile_inputs(len(frames), self.taps).swapaxes(0, 1).tolist():
            products = []
            for point, weights in enumerate(tile):
                bias = self.bias if point == _POINTS.index(1) else None  # every output takes this product once
                mixed = _weighted_sum(weights, frames)
                products.append(conv3d(mixed, self.kernels[point], bias, self.stride, self.padding))
            outputs += [_weighted_sum(weights, products) for weights in _evaluation(_TILE, self.taps).T.tolist()]
        return outputs[: len(frames)]


def _replacement(conv: nn.Conv2d | nn.Conv3d) -> nn.Module | None:
    is_plain = conv.groups == 1 and set(conv.dilation) == {1} and conv.padding_mode == "zeros"
    if not is_plain or conv.padding != tuple(size // 2 for size in conv.kernel_size):
        return None
    channels, is_strided = min(conv.in_channels, conv.out_channels), set(conv.stride) != {1}
    if conv.kernel_size in ((3, 3), (1, 3, 3)) and not is_strided and channels >= _MIN_CHANNELS_IN_SPACE:
        return OverSpace(conv)
    if not isinstance(conv, nn.Conv3d) or conv.stride[0] != 1:
        return None
    if conv.kernel_size == (3, 1, 1) and not is_strided and channels >= _MIN_CHANNELS_IN_TIME:
        return OverTime(conv)
    return None


def use_winograd(network: nn.Module) -> nn.Module:
    """Replace, in place, the convolutions for which it pays. The network then takes one view at a time."""
    for name, conv in list(network.named_modules()):
        if (type(conv) is nn.Conv2d or type(conv) is nn.Conv3d) and (replacement := _replacement(conv)):
            network.set_submodule(name, replacement)
    return network
