"""Any image model of timm (Wightman, 2019): its pooled features, averaged over frames of the clip."""

import difflib
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from vadkit._runtime.weights import download_from_hub, download_url
from vadkit.errors import VadkitError
from vadkit.extract.backbones.base import Backbone, State
from vadkit.extract.backbones.convolutional import ConvNetwork

_FRAMES_USED = (4, 12)


class FrameAverage(ConvNetwork):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def trunk(self, clips: Tensor) -> list[Tensor]:
        return [self.model.forward_features(clips.transpose(1, 2).flatten(0, 1))]

    def head(self, maps: list[Tensor]) -> Tensor:
        frames = self.model.forward_head(maps[0], pre_logits=True)
        return frames.reshape(-1, len(_FRAMES_USED), frames.shape[1]).mean(dim=1)


def _build(name: str, state: State | None) -> nn.Module:
    if state is None:
        return timm.create_model(name)
    # timm's own loader is strict, and knows how each family's published keys are spelled.
    return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"state_dict": dict(state)})


def _download(name: str, config: Any) -> Path:
    if config.hf_hub_id:
        return download_from_hub(config.hf_hub_id, config.hf_hub_filename or "model.safetensors")
    if config.url:
        return download_url(config.url)
    raise VadkitError(f"timm publishes no weights for {name}. Give your own with --weights FILE.")


def _is_convolutional(name: str, size: tuple[int, int]) -> bool:
    model = timm.create_model(name).eval()
    try:
        with torch.inference_mode():
            maps = model.forward_features(torch.zeros(1, 3, *size))
            model.forward_head(maps[..., 1:, 1:], pre_logits=True)
    except (AssertionError, RuntimeError, TypeError, ValueError):  # how each family refuses another size
        return False
    return maps.ndim == 4 and maps.shape[1] == model.num_features


def describe(name: str) -> Backbone:
    wanted = name.removeprefix("timm:").removeprefix("timm/")
    try:
        config = timm.models.get_pretrained_cfg(wanted) if timm.is_model(wanted) else None
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None:
        alike = difflib.get_close_matches(wanted, timm.list_pretrained()) or ["resnet18.a1_in1k"]
        raise VadkitError(f"--backbone {name}: timm has no such model. Try timm:{', timm:'.join(alike)}.")
    model_name = config.architecture + (f".{config.tag}" if config.tag else "")
    model = timm.create_model(model_name)
    return Backbone(
        name=f"timm:{model_name}",
        dim=getattr(model, "head_hidden_size", None) or model.num_features,
        frames_used=_FRAMES_USED,
        crop_size=tuple(config.input_size[1:]),
        mean=tuple(config.mean),
        std=tuple(config.std),
        default_recipe="native",
        download=partial(_download, model_name, config),
        build=partial(_build, model_name),
        to_network=FrameAverage,
        is_convolutional=partial(_is_convolutional, model_name),
    )
