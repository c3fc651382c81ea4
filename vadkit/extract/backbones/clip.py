"""CLIP (Radford et al., 2021) and X-CLIP (Ni et al., 2022), through transformers."""

from functools import partial
from typing import Any

from torch import Tensor, nn

from vadkit._runtime.weights import download_from_hub
from vadkit.extract.backbones.base import Backbone, State, load_strictly
from vadkit.words.networks import CLIP, XCLIP


class ClipImage(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.projection = model.vision_model, model.visual_projection

    def forward(self, clips: Tensor) -> Tensor:
        return self.projection(self.encoder(pixel_values=clips[:, :, 0]).pooler_output)


class XClipVideo(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.projection, self.integration = (model.vision_model, model.visual_projection, model.mit)

    def forward(self, clips: Tensor) -> Tensor:
        frames = self.projection(self.encoder(pixel_values=clips.transpose(1, 2).flatten(0, 1)).pooler_output)
        return self.integration(frames.unflatten(0, (-1, int(clips.shape[2]))))[1]


def _build(name: str, state: State | None) -> nn.Module:
    import transformers

    # The sizes are spelled out here, not fetched, so that --weights FILE works with no network.
    if name == "xclip":
        model = transformers.XCLIPModel(transformers.XCLIPConfig())
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(vision_config={"patch_size": 16}))
    model.vision_model.loss_function = None  # tracing reads every property, and an unset one logs a warning
    if state is not None:
        # Older checkpoints saved this counter, which is no weight.
        state = {key: value for key, value in state.items() if not key.endswith(".position_ids")}
    return load_strictly(model, state)


def describe(name: str) -> Backbone:
    video = name == "xclip"
    return Backbone(
        name=name,
        dim=512,
        frames_used=tuple(range(0, 16, 2)) if video else (8,),
        crop_size=(224, 224),
        mean=(0.485, 0.456, 0.406) if video else (0.48145466, 0.4578275, 0.40821073),
        std=(0.229, 0.224, 0.225) if video else (0.26862954, 0.26130258, 0.27577711),
        default_recipe="native",
        download=(
            partial(download_from_hub, XCLIP, "model.safetensors")
            if video
            else partial(download_from_hub, CLIP, "pytorch_model.bin")
        ),
        build=partial(_build, name),
        to_network=XClipVideo if video else ClipImage,
        is_convolutional=lambda _size: False,
    )
