"""The image half of an image-text network from the Hugging Face Hub, such as SigLIP 2 (Tschannen et al., 2025)."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from vadkit._runtime.weights import read_checkpoint
from vadkit.errors import VadkitError
from vadkit.extract.backbones.base import Backbone, State
from vadkit.words.networks import IMAGE_HALF, SIGLIP2, NetworkConfig, build_half, parse_backbone, select_half

if TYPE_CHECKING:
    from torch import nn

_MIDDLE_FRAME = 8
_LARGEST_SIDE = 1024


class Preprocessing(msgspec.Struct):
    """The part of a preprocessor_config.json that vadkit reads."""

    image_mean: tuple[float, float, float]
    image_std: tuple[float, float, float]
    do_normalize: bool = True


_OF_SIGLIP2 = Preprocessing(image_mean=(0.5, 0.5, 0.5), image_std=(0.5, 0.5, 0.5))


def _to_network(model: nn.Module, *, interpolates_positions: bool) -> nn.Module:
    from torch import Tensor, nn  # a network that is compiled already does without

    class ImageHalf(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, clips: Tensor) -> Tensor:
            """Map (B, 3, 1, H, W) to embeddings (B, dim), which are not scaled to unit length."""
            output = self.model(pixel_values=clips[:, :, 0], interpolate_pos_encoding=interpolates_positions)
            return output["image_embeds"] if "image_embeds" in output else output["pooler_output"]

    return ImageHalf()


def _read_image_half(checkpoint: Path) -> State:
    return select_half(read_checkpoint(checkpoint), IMAGE_HALF)


def _build(config: NetworkConfig, state: State | None) -> nn.Module:
    assert config.family.image_class
    model = build_half(config.family.image_class, config.vision_config | {"projection_dim": config.dim}, state)
    for module in model.modules():
        if hasattr(type(module), "loss_function"):
            module.loss_function = None  # type: ignore[assignment]  # tracing reads it, and unset it logs a warning
    return model


def describe(name: str) -> Backbone:
    network, side = parse_backbone(name)
    # The default network is known without its repository, so that --weights FILE serves a machine that is offline.
    is_default = network.source == SIGLIP2
    config = NetworkConfig(model_type="siglip") if is_default else network.config()
    if config.family.image_class is None:
        raise VadkitError(f"--backbone {name}: is a network for video. Use --backbone xclip.")
    trained_side = config.vision_config.get("image_size", 224)
    patch = config.vision_config.get("patch_size", config.family.patch_size)
    side = trained_side if side is None else side
    is_resized = side != trained_side
    if is_resized and (side % patch or not patch <= side <= _LARGEST_SIDE):
        raise VadkitError(f"--backbone {name}: the side must be a multiple of {patch}, up to {_LARGEST_SIDE}.")
    preprocessing = _OF_SIGLIP2 if is_default else network.read_json("preprocessor_config.json", Preprocessing)
    return Backbone(
        name=f"hf:{network.source}@{side}" if is_resized else f"hf:{network.source}",
        dim=config.dim,
        frames_used=(_MIDDLE_FRAME,),
        crop_size=(side, side),
        mean=preprocessing.image_mean if preprocessing.do_normalize else (0.0, 0.0, 0.0),
        std=preprocessing.image_std if preprocessing.do_normalize else (1.0, 1.0, 1.0),
        default_recipe="native",
        download=network.checkpoint,
        read=_read_image_half,
        build=partial(_build, config),
        to_network=partial(_to_network, interpolates_positions=is_resized),
        is_convolutional=lambda _size: False,
    )
