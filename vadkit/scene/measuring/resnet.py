"""The network of the first version of `scene`: a ResNet-18 (He et al., 2016) that tells how each place looks."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate

from vadkit._runtime.weights import download_from_hub
from vadkit.extract.backbones.base import Backbone, State, load_strictly
from vadkit.scene.measuring.first_version import LOOK_DIM, LOOK_SIZE, POOLED_DIM

_MODEL = "resnet18.a1_in1k"


def _projection(channels: int) -> Tensor:
    """Give a fixed (LOOK_DIM, channels, 1, 1) kernel. Its rows sum to 0, so that it ignores a shared level."""
    kernel = np.random.RandomState(channels).standard_normal((LOOK_DIM, channels))  # a stream that numpy keeps fixed
    return torch.tensor(kernel - kernel.mean(axis=1, keepdims=True)).float()[..., None, None]


def _project(maps: Tensor, kernel: Tensor) -> Tensor:
    """Scale each place's features to unit length first, so that the result is of about unit size."""
    return conv2d(maps, kernel) * (maps.square().sum(dim=1, keepdim=True) + 1e-6).rsqrt()


class AppearanceNetwork(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.early = nn.Sequential(model.conv1, model.bn1, model.act1, model.maxpool, model.layer1, model.layer2)
        self.middle, self.late = model.layer3, model.layer4
        self.fine, self.coarse = nn.Buffer(_projection(128)), nn.Buffer(_projection(256))

    def forward(self, clips: Tensor) -> Tensor:
        """Map (B, 3, 1, H, W) to the pooled features and then the flattened maps, (H / 8, W / 8, LOOK_DIM)."""
        fine = self.early(clips[:, :, 0])
        coarse = self.middle(fine)
        enlarged = interpolate(_project(coarse, self.coarse), scale_factor=2.0, mode="bilinear")
        maps = (_project(fine, self.fine) + enlarged) * 0.5**0.5
        return torch.cat([self.late(coarse).mean(dim=(2, 3)), maps.permute(0, 2, 3, 1).flatten(1)], dim=1)


def _build(state: State | None) -> nn.Module:
    import timm  # here: it takes seconds, and a cached compiled model needs none of it

    return load_strictly(timm.create_model(_MODEL), state)


def describe() -> Backbone:
    return Backbone(
        name="scene",
        dim=POOLED_DIM,
        frames_used=(0,),
        crop_size=LOOK_SIZE,
        mean=(0.485, 0.456, 0.406),
        std=(0.229, 0.224, 0.225),
        default_recipe="native",
        download=partial(download_from_hub, f"timm/{_MODEL}", "model.safetensors"),
        build=_build,
        to_network=AppearanceNetwork,
        is_convolutional=lambda _size: True,
    )
