"""SlowFast (Feichtenhofer et al., 2019) on a clip of 16 frames.

The recipe stretches the clip to 32 frames, `round(linspace(0, 15, 32))`, which shows each frame twice.
Layers have the names that they have in pytorchvideo's checkpoints.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from vadkit.extract.backbones.convolutional import ConvNetwork
from vadkit.extract.backbones.resnet3d import KINETICS_CLASSES, conv, in_turn, resnet_stage, resnet_stem, whole_model

_SLOW_FRAMES = [index // 2 for index in (0, 4, 8, 13, 17, 22, 26, 31)]
_SLOW_TAPS = 1, 1, 3, 3  # in time, for each stage
_CHANNEL_RATIO, _RATE_RATIO = 8, 4  # the paper's 1 / beta and alpha


class TwoPathways(nn.Module):
    """A stage of both pathways. Given `fusion_taps`, the fast one's map then joins the slow one's channels."""

    def __init__(self, slow: nn.Module, fast: nn.Module, fast_channels: int, fusion_taps: int | None) -> None:
        super().__init__()
        self.multipathway_blocks = nn.ModuleList([slow, fast])
        self.multipathway_fusion = None
        if fusion_taps:
            self.multipathway_fusion = in_turn(
                conv_fast_to_slow=conv(fast_channels, 2 * fast_channels, (fusion_taps, 1, 1), (_RATE_RATIO, 1, 1)),
                norm=nn.BatchNorm3d(2 * fast_channels),
                activation=nn.ReLU(),
            )

    def forward(self, slow: Tensor, fast: Tensor) -> tuple[Tensor, Tensor]:
        slow, fast = self.multipathway_blocks[0](slow), self.multipathway_blocks[1](fast)
        if self.multipathway_fusion is not None:
            slow = torch.cat([slow, self.multipathway_fusion(fast)], dim=1)
        return slow, fast


def slowfast(depths: Sequence[int], *, fusion_taps: int) -> nn.ModuleDict:
    """Make the checkpoint's layers, with so many blocks in each of the four stages."""
    channels, fast_channels = 64, 64 // _CHANNEL_RATIO
    stems = resnet_stem(channels, taps=1), resnet_stem(fast_channels, taps=5)
    stages = [TwoPathways(*stems, fast_channels, fusion_taps)]
    for index, (depth, taps) in enumerate(zip(depths, _SLOW_TAPS, strict=True)):
        inner, stride = 64 * 2**index, 2 if index else 1
        slow = resnet_stage(channels + 2 * fast_channels, inner, depth=depth, stride=stride, taps=[taps])
        fast = resnet_stage(fast_channels, inner // _CHANNEL_RATIO, depth=depth, stride=stride, taps=[3])
        channels, fast_channels = 4 * inner, 4 * inner // _CHANNEL_RATIO
        is_last = index == len(depths) - 1
        stages.append(TwoPathways(slow, fast, fast_channels, None if is_last else fusion_taps))
    pools = nn.Identity()  # they have no weights, but the checkpoint counts them as a block
    return whole_model(*stages, pools, in_turn(proj=nn.Linear(channels + fast_channels, KINETICS_CLASSES)))


class DoubledFramesStem(nn.Module):
    """The fast pathway's stem on doubled frames, computed without doubling them.

    Its five taps in time touch only three distinct frames, in one pattern for even outputs and another for
    odd ones. Summing the taps that share a frame gives the same numbers for three fifths of the work.
    """

    def __init__(self, stem: nn.Module) -> None:
        super().__init__()
        convolution, norm, _, pool = stem.children()
        assert isinstance(convolution, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d)
        fused = fuse_conv_bn_eval(convolution, norm).state_dict()
        a, b, c, d, e = fused["weight"].unbind(dim=2)
        even, odd = torch.stack([a + b, c + d, e], dim=2), torch.stack([a, b + c, d + e], dim=2)
        self.conv = nn.Conv3d(3, 2 * convolution.out_channels, (3, 7, 7), stride=(1, 2, 2), padding=(1, 3, 3))
        self.conv.load_state_dict({"weight": torch.cat([even, odd]), "bias": fused["bias"].repeat(2)})
        self.pool = pool

    def forward(self, clips: Tensor) -> Tensor:
        """Map (B, 3, T, H, W) to (B, C, 2T, H / 4, W / 4)."""
        both = self.pool(self.conv(clips).relu())
        return both.unflatten(1, (2, -1)).permute(0, 2, 3, 1, 4, 5).flatten(2, 3)


class SlowFast(ConvNetwork):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        fast_stem = "blocks.0.multipathway_blocks.1"
        model.set_submodule(fast_stem, DoubledFramesStem(model.get_submodule(fast_stem)))
        self.stages = nn.ModuleList(stage for stage in model.modules() if isinstance(stage, TwoPathways))
        self.slow_frames = nn.Buffer(torch.tensor(_SLOW_FRAMES))

    def trunk(self, clips: Tensor) -> list[Tensor]:
        slow, fast = clips.index_select(2, self.slow_frames), clips
        for stage in self.stages:
            slow, fast = stage(slow, fast)
        return [slow, fast]

    def head(self, maps: list[Tensor]) -> Tensor:
        return torch.cat([pathway.mean(dim=(2, 3, 4)) for pathway in maps], dim=1)
