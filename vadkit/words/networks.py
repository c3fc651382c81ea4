"""Image-text networks: which one made a store's features, and where its files are.

Nothing here loads torch or transformers before a file is asked for, so cached phrases need neither.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from vadkit._io.documents import Schema, read_json
from vadkit.data.features.base import Features
from vadkit.data.features.recipe import Recipe
from vadkit.errors import VadkitError, some

if TYPE_CHECKING:
    from torch import Tensor, nn

SIGLIP2 = "google/siglip2-base-patch16-224"
CLIP = "openai/clip-vit-base-patch16"
XCLIP = "microsoft/xclip-base-patch32"
SHORT_NAMES = {"siglip2": SIGLIP2}
CLIP_BACKBONES = {"clip": CLIP, "xclip": XCLIP}

# How the names of each half's weights begin, in every family.
IMAGE_HALF = ("vision_model.", "visual_projection.")
TEXT_HALF = ("text_model.", "text_projection.")


class Family(NamedTuple):
    """An architecture: its classes in transformers, and the sizes that its config.json may leave unsaid."""

    image_class: str | None  # None where the image half is a backbone of its own
    text_class: str
    patch_size: int
    # SigLIP reads its vector at the last position, so it must see the full length that it was trained on.
    pads_fully: bool


FAMILIES = {
    "siglip": Family("SiglipVisionModel", "SiglipTextModel", 16, pads_fully=True),
    "clip": Family("CLIPVisionModelWithProjection", "CLIPTextModelWithProjection", 32, pads_fully=False),
    "xclip": Family(None, "CLIPTextModelWithProjection", 32, pads_fully=False),
}


class NetworkConfig(msgspec.Struct, frozen=True):
    """The part of a config.json that vadkit reads."""

    model_type: str = ""
    vision_config: dict[str, Any] = {}
    text_config: dict[str, Any] = {}
    projection_dim: int = 512

    @property
    def family(self) -> Family:
        return FAMILIES[self.model_type]

    @property
    def dim(self) -> int:
        """The width of the space that pictures and words share."""
        return self.vision_config.get("hidden_size", 768) if self.model_type == "siglip" else self.projection_dim


@dataclass(frozen=True)
class ImageTextNetwork:
    """A network that puts pictures and words in one space."""

    source: str  # a repository on the Hugging Face Hub, or the absolute path of a copy of one

    def file(self, name: str) -> Path:
        if os.path.isabs(self.source):
            path = Path(self.source, name)
            if not path.is_file():
                raise VadkitError(f"{self.source}: has no {name}. Give a whole copy of the network's repository.")
            return path
        from vadkit._runtime.weights import download_from_hub

        return download_from_hub(self.source, name, "Check the name, or give a copy of the repository as hf:FOLDER.")

    def read_json(self, name: str, schema: type[Schema]) -> Schema:
        return msgspec.convert(read_json(self.file(name), schema, remedy="Download it again."), schema)

    def config(self) -> NetworkConfig:
        config = self.read_json("config.json", NetworkConfig)
        if config.model_type not in FAMILIES:
            raise VadkitError(
                f"{self.source}: is of the type {config.model_type!r}. Choose an image-text network of the type "
                f"siglip or clip, such as {SIGLIP2}."
            )
        return config

    def checkpoint(self) -> Path:
        try:
            return self.file("model.safetensors")
        except VadkitError:
            with suppress(VadkitError):  # older repositories have only this
                return self.file("pytorch_model.bin")
            raise


def parse_backbone(name: str) -> tuple[ImageTextNetwork, int | None]:
    """Read `hf:REPO`, `hf:FOLDER` or a short name, each with an optional `@SIDE` in pixels."""
    source, _, side = name.rpartition("@")
    if not (source and side.isdecimal()):
        source, side = name, ""
    source = SHORT_NAMES.get(source.lower()) or source[len("hf:") :]
    if Path(source, "config.json").expanduser().is_file():
        source = os.path.abspath(os.path.expanduser(source))
    return ImageTextNetwork(source), int(side) if side else None


def names_hub_network(name: str) -> bool:
    return name.lower().startswith("hf:") or name.lower().partition("@")[0] in SHORT_NAMES


def network_of(recipe: Recipe | None) -> ImageTextNetwork | None:
    """Give the network whose image half made these features, or None where no text half belongs to them."""
    if recipe is None:
        return None
    name = recipe.look_network or recipe.backbone
    if names_hub_network(name):
        return parse_backbone(name)[0]
    return ImageTextNetwork(CLIP_BACKBONES[name]) if name in CLIP_BACKBONES else None


def has_text_half(store: Features) -> bool:
    return len(store.recipes) == 1 and network_of(store.recipes[0]) is not None


def select_half(state: "dict[str, Tensor]", half: tuple[str, ...]) -> "dict[str, Tensor]":
    """Keep one half of a checkpoint. A safetensors file is mapped, so the other half is never read from disk."""
    return {key: value for key, value in state.items() if key.startswith(half) and value.is_floating_point()}


def build_half(class_name: str, settings: dict[str, Any], state: "dict[str, Tensor] | None") -> "nn.Module":
    """Build a class of transformers in float32 with exactly these weights, or with random ones for None."""
    import torch
    import transformers

    kind = getattr(transformers, class_name)
    # A half's own config may hold a stale `model_type`, such as X-CLIP's for a text half that is CLIP's.
    config = kind.config_class(**{key: value for key, value in settings.items() if key != "model_type"})
    if state is None:
        return kind(config).float()
    # On the meta device nothing is initialised, which would take longer than loading.
    with torch.device("meta"):
        model = kind(config)
    own_names = model.state_dict()
    weights = {key if key in own_names else key.partition(".")[2]: value.float() for key, value in state.items()}
    if missing := [key for key in own_names if key not in weights]:
        raise KeyError(f"it lacks {some(missing, 3)}")
    model.load_state_dict(weights, assign=True)
    for name, counter in list(model.named_buffers()):  # the positions 0, 1, 2..., which no checkpoint holds
        owner, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(owner), attribute, torch.arange(counter.shape[-1])[None])
    return model
