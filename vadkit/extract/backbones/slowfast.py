"""SlowFast (Feichtenhofer et al., 2019) on a clip of 16 frames.

The recipe stretches the clip to 32 frames, `round(linspace(0, 15, 32))`, which shows each frame twice.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vadkit.extract.backbones.base import ConvNetwork

_SLOW_FRAMES = [index // 2 for index in (0, 4, 8, 13, 17, 22, 26, 31)]


class DoubledFramesStem(nn.Module):
    """The fast pathway's stem on doubled frames, computed without doubling them.

    Its five taps in time touch only three distinct frames, in one pattern for even outputs and another for
    odd ones. Summing the taps that share a frame gives the same numbers for three fifths of the work.
    """

    def __init__(self, stem: Any) -> None:
        super().__init__()
        conv = fuse_conv_bn_eval(stem.conv, stem.norm)
        a, b, c, d, e = conv.weight.detach().unbind(dim=2)
        even, odd = torch.stack([a + b, c + d, e], dim=2), torch.stack([a, b + c, d + e], dim=2)
        self.conv = nn.Conv3d(3, 2 * conv.out_channels, (3, 7, 7), conv.stride, padding=(1, 3, 3))
        self.conv.load_state_dict({"weight": torch.cat([even, odd]), "bias": conv.bias.repeat(2)})
        self.pool = stem.pool

    def forward(self, clips: Tensor) -> Tensor:
        """Map (B, 3, T, H, W) to (B, C, 2T, H / 4, W / 4)."""
        both = self.pool(self.conv(clips).relu())
        return both.unflatten(1, (2, -1)).permute(0, 2, 3, 1, 4, 5).flatten(2, 3)


class SlowFast(ConvNetwork):
    def __init__(self, model: Any) -> None:
        super().__init__()
        stems = model.blocks[0].multipathway_blocks
        stems[1] = DoubledFramesStem(stems[1])
        self.stages = model.blocks[:5]
        self.slow_frames = nn.Buffer(torch.tensor(_SLOW_FRAMES))

    def trunk(self, clips: Tensor) -> list[Tensor]:
        pathways = [clips.index_select(2, self.slow_frames), clips]
        for stage in self.stages:
            pathways = stage(pathways)
        return pathways

    def head(self, maps: list[Tensor]) -> Tensor:
        return torch.cat([pathway.mean(dim=(2, 3, 4)) for pathway in maps], dim=1)
