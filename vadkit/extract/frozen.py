"""A backbone with its weights: the recipe that they make, and the network on demand."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from vadkit._runtime.weights import hash_checkpoint, hash_weights
from vadkit.data.features.recipe import Recipe
from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError
from vadkit.extract.backbones import find_backbone, find_stepwise
from vadkit.extract.settings import Settings

if TYPE_CHECKING:
    from torch import nn

    from vadkit.extract.backbones.base import Backbone
    from vadkit.extract.stepwise import StepwiseBackbone

log = logging.getLogger(__name__)

_RANDOM_SEED = 0


def resize_for(backbone: "Backbone", recipe: str, crops: int) -> tuple[int, int]:
    """Give (height, width): the literature's 340 and 256, in proportion to the backbone's crop."""
    if recipe == "native" and crops == 1:
        return backbone.crop_size
    height, width = (340, 256) if recipe == "wsadbench" else (256, 340)
    return round(height * backbone.crop_size[0] / 224), round(width * backbone.crop_size[1] / 224)


def _response(network: "nn.Module", backbone: "Backbone") -> tuple[float, ...]:
    """Sum up a plugin's features of fixed clips: noise, moving waves, and black turning white.

    Unlike a hash of its file, this follows edits in whatever the plugin calls, and passes over a changed comment.
    """
    import torch

    random, shape = np.random.RandomState(0), (3, len(backbone.frames_used), *backbone.crop_size)
    channel, time, row, column = np.indices(shape)
    waves = 0.5 + 0.5 * np.sin(channel + time / 2 + row / 11 + column / 7)
    clips = np.stack([random.random_sample(shape), waves, time / max(1, time.max())])
    mean, std = (np.reshape(each, (3, 1, 1, 1)) for each in (backbone.mean, backbone.std))
    with torch.random.fork_rng(devices=[]), torch.inference_mode():
        torch.default_generator.manual_seed(_RANDOM_SEED)
        features = np.concatenate([network(clip[None]) for clip in torch.tensor((clips - mean) / std).float()], None)
    return tuple((random.standard_normal((8, features.size)) @ np.nan_to_num(features)).tolist())


def _with_steps(recipe: Recipe, stepwise: "StepwiseBackbone") -> Recipe:
    return msgspec.structs.replace(
        recipe,
        dim=recipe.dim + stepwise.summary_dim,
        quick_feed=False,
        steps_version=stepwise.version,
        cell_dim=stepwise.cell_dim,
        look_dim=recipe.dim if stepwise.look_network else 0,
        look_network=stepwise.look_network,
    )


def _recipe_without_network(settings: Settings) -> Recipe:
    if settings.weights or settings.fast:
        raise VadkitError(f"--backbone {settings.backbone} has no network. Leave out --weights and --fast.")
    return Recipe(
        backbone=settings.backbone.lower(),
        weights="",
        random_weights=False,
        resize=(0, 0),
        crop_size=(0, 0),
        crops=1,
        clip_frames=CLIP_FRAMES,
        frames_used=(),
        mean=(),
        std=(),
        dim=0,
        fast=False,
        response=(),
        steps_version=0,
    )


class FrozenBackbone:
    """It loads torch only when it must read or build a network."""

    def __init__(self, settings: Settings) -> None:
        stepwise = find_stepwise(settings.backbone, settings.steps_version)
        backbone = stepwise.network() if stepwise else find_backbone(settings.backbone)
        self.has_network = backbone is not None
        self.code = backbone.code if backbone else ""
        recipe = self._load(backbone, settings) if backbone else _recipe_without_network(settings)
        self.recipe = _with_steps(recipe, stepwise) if stepwise else recipe

    def _load(self, backbone: "Backbone", settings: Settings) -> Recipe:
        self._backbone = backbone
        resize = resize_for(backbone, settings.recipe or backbone.default_recipe, settings.crops)
        if settings.fast and not backbone.is_convolutional(resize):
            raise VadkitError(
                f"{backbone.name} has no fast path: only a convolutional network can share its trunk between "
                "crops. Leave out --fast, or save time with --crops 1."
            )
        if settings.fast and settings.crops == 1:
            log.warning("With one crop there is no trunk to share: --fast saves little but on still footage.")
        self._checkpoint: Path | None = None
        if settings.weights and settings.weights != "random":
            self._checkpoint = Path(settings.weights)
        elif not settings.weights and backbone.download:
            self._checkpoint = backbone.download()
        return Recipe(
            backbone=backbone.name,
            weights=self._hash(is_self_loading=not settings.weights and not backbone.download),
            random_weights=settings.weights == "random",
            resize=resize,
            crop_size=backbone.crop_size,
            crops=settings.crops,
            clip_frames=CLIP_FRAMES,
            frames_used=backbone.frames_used,
            mean=backbone.mean,
            std=backbone.std,
            dim=backbone.dim,
            fast=settings.fast,
            response=_response(self.published_model(), backbone) if backbone.code else (),
            steps_version=0,
            quick_feed=settings.fast and settings.quick_feed,
        )

    def _hash(self, *, is_self_loading: bool) -> str:
        name = self._backbone.name
        if self._checkpoint:
            return hash_checkpoint(self._checkpoint, self._backbone.read, f"{name} {self.code}")
        found = hash_weights(self.published_model().state_dict())
        if is_self_loading and found != hash_weights(self.published_model(seed=1).state_dict()):
            raise VadkitError(f"{name}: its weights are random. Load them as it is built, or give --weights.")
        return found

    def published_model(self, seed: int = _RANDOM_SEED) -> "nn.Module":
        """Build the publisher's whole model, classifier included."""
        import torch

        state = self._backbone.read(self._checkpoint) if self._checkpoint else None
        try:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                return self._backbone.build(state).eval()
        except (RuntimeError, KeyError) as error:
            detail = " ".join(str(error).split())
            raise VadkitError(
                f"{self._checkpoint}: does not fit {self._backbone.name} ({detail[:300]}...). "
                "Give this backbone's own checkpoint as --weights."
            ) from error

    def network(self) -> "nn.Module":
        """Build a new map from views (B, 3, T, H, W) to the features of their crops, (B, crops a view × dim)."""
        from vadkit.extract.backbones.convolutional import ConvNetwork, SharedTrunk

        network = self._backbone.to_network(self.published_model())
        if self.recipe.shares_trunk:
            assert isinstance(network, ConvNetwork)
            network = SharedTrunk(network, self.recipe)
        return network.eval().requires_grad_(False)
