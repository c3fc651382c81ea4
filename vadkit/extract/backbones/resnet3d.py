"""The residual blocks that I3D, X3D and SlowFast share, and the first two of those networks.

Layers have the names that they have in pytorchvideo's checkpoints (Fan et al., 2021), which load as they are.
Maps are (B, C, T, H, W).
"""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import cycle, islice

import torch
from torch import Tensor, nn

from vadkit.extract.backbones.convolutional import ConvNetwork

KINETICS_CLASSES = 400
Size = tuple[int, int, int]  # time, height, width


def in_turn(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def conv(inputs: int, outputs: int, kernel: Size, stride: Size = (1, 1, 1), *, groups: int = 1) -> nn.Conv3d:
    """Make a convolution without bias, padded so that only its stride changes the map's size."""
    padding = kernel[0] // 2, kernel[1] // 2, kernel[2] // 2
    return nn.Conv3d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, branch: nn.Module, *, always_norm: bool = True) -> None:
        """Without `always_norm`, a shortcut that only strides has no batch norm."""
        super().__init__()
        is_projected = inputs != outputs or stride != 1
        is_normed = is_projected if always_norm else inputs != outputs
        self.branch1_conv = conv(inputs, outputs, (1, 1, 1), (1, stride, stride)) if is_projected else nn.Identity()
        self.branch1_norm = nn.BatchNorm3d(outputs) if is_normed else nn.Identity()
        self.branch2 = branch

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.branch1_norm(self.branch1_conv(maps)) + self.branch2(maps))


def resnet_stem(outputs: int, taps: int) -> nn.Sequential:
    """`taps` is the kernel's length in time."""
    return in_turn(
        conv=conv(3, outputs, (taps, 7, 7), (1, 2, 2)),
        norm=nn.BatchNorm3d(outputs),
        activation=nn.ReLU(),
        pool=nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
    )


def resnet_stage(inputs: int, inner: int, *, depth: int, stride: int, taps: Sequence[int]) -> nn.Sequential:
    """Make `depth` bottlenecks with 4 × `inner` outputs. Their first kernels' lengths in time cycle through `taps`."""
    blocks, outputs = [], 4 * inner
    for length in islice(cycle(taps), depth):
        branch = in_turn(
            conv_a=conv(inputs, inner, (length, 1, 1)),
            norm_a=nn.BatchNorm3d(inner),
            act_a=nn.ReLU(),
            conv_b=conv(inner, inner, (1, 3, 3), (1, stride, stride)),
            norm_b=nn.BatchNorm3d(inner),
            act_b=nn.ReLU(),
            conv_c=conv(inner, outputs, (1, 1, 1)),
            norm_c=nn.BatchNorm3d(outputs),
        )
        blocks.append(ResidualBlock(inputs, outputs, stride, branch))
        inputs, stride = outputs, 1
    return in_turn(res_blocks=nn.Sequential(*blocks))


def whole_model(*blocks: nn.Module) -> nn.ModuleDict:
    """Gather a checkpoint's layers, and initialise them as its publisher does.

    A store made with `--weights random` is tied to these draws, and to their order.
    """
    model = nn.ModuleDict({"blocks": nn.ModuleList(blocks)})
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Conv3d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
        elif isinstance(layer, nn.BatchNorm3d) and name.endswith("norm_c"):
            nn.init.zeros_(layer.weight)
        if isinstance(layer, nn.Conv3d | nn.Linear) and layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return model


def i3d_r50() -> nn.ModuleDict:
    """I3D (Carreira and Zisserman, 2017) on ResNet-50, inflated as by Wang et al. (2018)."""
    return whole_model(
        resnet_stem(64, taps=5),
        resnet_stage(64, 64, depth=3, stride=1, taps=[3]),
        nn.MaxPool3d((2, 1, 1)),
        resnet_stage(256, 128, depth=4, stride=2, taps=[3, 1]),
        resnet_stage(512, 256, depth=6, stride=2, taps=[3, 1]),
        resnet_stage(1024, 512, depth=3, stride=2, taps=[1, 3]),
        nn.ModuleDict({"pool": nn.AvgPool3d((4, 7, 7), stride=1), "proj": nn.Linear(2048, KINETICS_CLASSES)}),
    )


class SqueezeExcitation(nn.Module):
    """Scales each channel by a gate on the means of all (Hu et al., 2018)."""

    def __init__(self, channels: int, squeezed: int) -> None:
        super().__init__()
        self.block = nn.Sequential(
            nn.Conv3d(channels, squeezed, 1), nn.ReLU(), nn.Conv3d(squeezed, channels, 1), nn.Sigmoid()
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps * self.block(maps.mean(dim=(2, 3, 4), keepdim=True))


def _x3d_stage(inputs: int, outputs: int, *, inner: int, squeezed: int, depth: int) -> nn.Sequential:
    blocks, stride = [], 2
    for index in range(depth):
        gate = SqueezeExcitation(inner, squeezed) if index % 2 == 0 else nn.Identity()
        branch = in_turn(
            conv_a=conv(inputs, inner, (1, 1, 1)),
            norm_a=nn.BatchNorm3d(inner),
            act_a=nn.ReLU(),
            conv_b=conv(inner, inner, (3, 3, 3), (1, stride, stride), groups=inner),
            norm_b=nn.Sequential(nn.BatchNorm3d(inner), gate),
            act_b=nn.SiLU(),
            conv_c=conv(inner, outputs, (1, 1, 1)),
            norm_c=nn.BatchNorm3d(outputs),
        )
        blocks.append(ResidualBlock(inputs, outputs, stride, branch, always_norm=False))
        inputs, stride = outputs, 1
    return in_turn(res_blocks=nn.Sequential(*blocks))


def x3d_m() -> nn.ModuleDict:
    """X3D-M (Feichtenhofer, 2020)."""
    # The checkpoint has these two names the wrong way round: `conv_t` is over space, and `conv_xy` over time.
    separable = in_turn(conv_t=conv(3, 24, (1, 3, 3), (1, 2, 2)), conv_xy=conv(24, 24, (5, 1, 1), groups=24))
    pool = in_turn(
        pre_conv=conv(192, 432, (1, 1, 1)),
        pre_norm=nn.BatchNorm3d(432),
        pre_act=nn.ReLU(),
        pool=nn.AvgPool3d((16, 7, 7), stride=1),
        post_conv=conv(432, 2048, (1, 1, 1)),
        post_act=nn.ReLU(),
    )
    return whole_model(
        in_turn(conv=separable, norm=nn.BatchNorm3d(24), activation=nn.ReLU()),
        _x3d_stage(24, 24, inner=54, squeezed=8, depth=3),
        _x3d_stage(24, 48, inner=108, squeezed=8, depth=5),
        _x3d_stage(48, 96, inner=216, squeezed=16, depth=11),
        _x3d_stage(96, 192, inner=432, squeezed=32, depth=7),
        nn.ModuleDict({"pool": pool, "proj": nn.Linear(2048, KINETICS_CLASSES)}),
    )


class SinglePathway(ConvNetwork):
    """I3D and X3D up to their features. I3D's pool leaves overlapping time steps, so their mean is a weighted one."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        *stages, classifier = model.get_submodule("blocks").children()
        self.stages = nn.Sequential(*stages)
        self.pool = classifier.get_submodule("pool")

    def trunk(self, clips: Tensor) -> list[Tensor]:
        return [self.stages(clips)]

    def head(self, maps: list[Tensor]) -> Tensor:
        return torch.mean(self.pool(maps[0]), dim=(2, 3, 4))
