"""Running I3D's first stages a frame at a time, with the same result up to rounding.

A clip's early maps take 50 MB, so each layer would wait for memory. One frame's stay in the cache, where Winograd's
transforms cost little. X3D and SlowFast gain nothing this way. A frame is a map (B, C, 1, H, W).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from vadkit.extract.backbones.resnet3d import ResidualBlock, SinglePathway
from vadkit.extract.engines.winograd import OverFrames

Frames = Sequence[Tensor]


class _EachFrame(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, frames: Frames) -> Frames:
        return [self.layer(frame) for frame in frames]


class _Residual(nn.Module):
    def __init__(self, block: ResidualBlock) -> None:
        super().__init__()
        self.shortcut, self.branch = nn.Sequential(block.branch1_conv, block.branch1_norm), _on_frames(block.branch2)

    def forward(self, frames: Frames) -> Frames:
        return [torch.relu(own + self.shortcut(frame)) for frame, own in zip(frames, self.branch(frames), strict=True)]


class _HigherOfTwo(nn.Module):
    def forward(self, frames: Frames) -> Frames:
        return list(map(torch.maximum, frames[::2], frames[1::2]))


def _on_frames(layer: nn.Module) -> nn.Module:
    """Give the same layer for a list of frames. Other layers than those named here must keep each frame to itself."""
    if isinstance(layer, nn.Sequential):
        return nn.Sequential(*map(_on_frames, layer))
    if isinstance(layer, ResidualBlock):
        return _Residual(layer)
    if isinstance(layer, nn.Conv3d) and layer.kernel_size[0] > 1:
        return OverFrames(layer)
    if isinstance(layer, nn.MaxPool3d) and layer.kernel_size == (2, 1, 1):
        return _HigherOfTwo()
    return _EachFrame(layer)


class _FrameByFrame(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = _on_frames(layers)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat(self.layers(maps.split(1, dim=2)), dim=2)


def start_frame_by_frame(network: nn.Module) -> nn.Module:
    """Change an I3D in place, up to the pool that halves its frames."""
    for module in list(network.modules()):
        if isinstance(module, SinglePathway) and isinstance(module.stages[2], nn.MaxPool3d):
            module.stages = nn.Sequential(_FrameByFrame(module.stages[:3]), *module.stages[3:])
    return network
