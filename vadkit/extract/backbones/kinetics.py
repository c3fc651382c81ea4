"""The five Kinetics-400 checkpoints of pytorchvideo (Fan et al., 2021), at WSADBench's feature points.

The networks are vadkit's own, as pytorchvideo cannot be imported beside a current torch. The tests compare the two.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import nn

from vadkit._runtime.weights import download_url
from vadkit.extract.backbones.base import Backbone, load_strictly
from vadkit.extract.backbones.mvit import MViT, mvit_base_32x3
from vadkit.extract.backbones.resnet3d import SinglePathway, i3d_r50, x3d_m
from vadkit.extract.backbones.slowfast import SlowFast, slowfast

MODEL_ZOO = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics"


class _Published(NamedTuple):
    layers: Callable[[], nn.Module]
    checkpoint: str
    dim: int
    network: Callable[[nn.Module], nn.Module]


_MODELS = {
    "i3d": _Published(i3d_r50, "I3D_8x8_R50.pyth", 2048, SinglePathway),
    "x3d": _Published(x3d_m, "X3D_M.pyth", 2048, SinglePathway),
    "sf50": _Published(partial(slowfast, (3, 4, 6, 3), fusion_taps=7), "SLOWFAST_8x8_R50.pyth", 2304, SlowFast),
    "sf": _Published(partial(slowfast, (3, 4, 23, 3), fusion_taps=5), "SLOWFAST_8x8_R101.pyth", 2304, SlowFast),
    "mvit": _Published(mvit_base_32x3, "MVIT_B_32x3_f294077834.pyth", 768, MViT),
}


def describe(name: str) -> Backbone:
    published = _MODELS[name]
    return Backbone(
        name=name,
        dim=published.dim,
        frames_used=tuple(range(16)),
        crop_size=(224, 224),
        mean=(0.45, 0.45, 0.45),
        std=(0.225, 0.225, 0.225),
        default_recipe="wsadbench",
        download=lambda: download_url(f"{MODEL_ZOO}/{published.checkpoint}"),
        build=lambda state: load_strictly(published.layers(), state),
        to_network=published.network,
        is_convolutional=lambda _size: published.network is not MViT,
    )
