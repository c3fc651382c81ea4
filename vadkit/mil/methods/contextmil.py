import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from vadkit.detectors.deep import dropout_mask
from vadkit.mil.method import Method, Stage
from vadkit.mil.methods.arnet import ARNet, ARNetConfig
from vadkit.mil.training_set import TrainingSet
from vadkit.mil.windows import LONG_WINDOW, Window

# Clips whose standardised features have this cosine or more count fully as one scene.
_SAME_SCENE_COSINE = 1 / 3
_ARNET_WEIGHT, _MOST_ARNET_STEPS = 4, 270  # an epoch of UCF-Crime


@dataclass(frozen=True, kw_only=True)
class ContextMILConfig(ARNetConfig):
    """AR-Net's settings, and the small networks' schedule."""

    context_lr: float = 1e-3
    context_epochs: int = 10


class _View(NamedTuple):
    parts: tuple[str, ...]  # what its network sees of a clip
    weight: int
    top_share: float
    input_dropout: float
    steps_an_epoch: int  # whatever the number of videos: longer training learns them by heart


_VIEWS = (
    _View(("scene",), 2, 1 / 4, 0.0, 20),
    _View(("clip", "change"), 1, 1 / 4, 0.0, 20),
    _View(("clip", "change", "size of change"), 1, 1 / 8, 0.6, 50),
)


def scene_means(bags: Tensor) -> Tensor:
    """Map (B, T, D) to each clip's mean of the clips like it, so that a cut to another scene is no anomaly."""
    unit = normalize(bags, dim=-1)
    weights = (unit @ unit.mT / _SAME_SCENE_COSINE).clamp(0, 1)
    return weights / weights.sum(dim=-1, keepdim=True).clamp_min(1) @ bags


class ContextMIL(Method):
    """vadkit's own: AR-Net, with small top-k networks that see a clip's scene and how the clip differs from it.

    Nothing in it depends on the order of the clips, so it cannot learn that anomalies come mid-video.
    """

    config_type = ContextMILConfig
    mean: Tensor
    deviation: Tensor

    def __init__(self, feature_dim: int, config: ContextMILConfig) -> None:
        super().__init__(feature_dim, config)
        self.arnet = ARNet(feature_dim, config)
        self.members = nn.ModuleList(
            nn.Sequential(
                *(nn.Linear(len(view.parts) * feature_dim, 64), nn.ReLU()),
                *(nn.Dropout(0.5), nn.Linear(64, 1), nn.Flatten(-2)),
            )
            for view in _VIEWS
        )
        self.register_buffer("mean", torch.zeros(feature_dim))
        self.register_buffer("deviation", torch.ones(feature_dim))

    def window(self, segments: int) -> Window:
        return LONG_WINDOW

    def _parts(self, bags: Tensor) -> dict[str, Tensor]:
        clips = (bags - self.mean).div_(self.deviation)
        change = clips - (scenes := scene_means(clips))
        return {"clip": clips, "scene": scenes, "change": change, "size of change": change.abs()}

    def _logits(self, member: int, parts: dict[str, Tensor]) -> Tensor:
        seen, rate = torch.cat([parts[name] for name in _VIEWS[member].parts], dim=-1), _VIEWS[member].input_dropout
        if self.training and rate:
            seen.mul_(dropout_mask(seen, rate)).div_(1 - rate)
        return self.members[member](seen)

    def forward(self, bags: Tensor) -> Tensor:
        parts, total = self._parts(bags), _ARNET_WEIGHT * self.arnet.scorer(bags).squeeze(-1)
        for member, view in enumerate(_VIEWS):
            total = total + view.weight * self._logits(member, parts)
        return (total / (_ARNET_WEIGHT + sum(view.weight for view in _VIEWS))).sigmoid()

    def _member_loss(self, member: int, normal: Tensor, abnormal: Tensor) -> Tensor:
        logits = self._logits(member, self._parts(torch.cat([normal, abnormal])[:, 0]))
        top = logits.topk(math.ceil(logits.shape[1] * _VIEWS[member].top_share)).values.mean(dim=1)
        return (softplus(top[: len(normal)]) + softplus(-top[len(normal) :])).mean()

    def stages(self, data: TrainingSet) -> list[Stage]:
        """Each network trains alone, on single crops, so that the time does not grow with the data."""
        self.mean, deviation = data.moments()
        self.deviation = deviation + 0.1 * deviation.mean()  # or a feature that is nearly always 0 would explode
        config, crops = self.config, data.by_crop()
        groups = [np.flatnonzero(crops.labels == label) for label in (0, 1)]

        def stage(own: ContextMILConfig, network: nn.Module, loss: Callable[..., Tensor], steps: int) -> Stage:
            def losses(random: np.random.Generator) -> Iterator[Tensor]:
                for _ in range(steps):
                    yield loss(*(crops.read(random.choice(group, own.batch_size)) for group in groups))

            return Stage(config=own, parameters=list(network.parameters()), steps_an_epoch=steps, losses=losses)

        schedule = {"lr": config.context_lr, "epochs": config.context_epochs, "min_steps": 0, "lr_drops": (0.7,)}
        small = replace(config, optimizer="adamw", weight_decay=0.01, batch_size=16, **schedule)
        return [
            stage(config, self.arnet, self.arnet.loss, min(_MOST_ARNET_STEPS, data.pair_count(config.batch_size))),
            *(
                stage(small, self.members[at], partial(self._member_loss, at), view.steps_an_epoch)
                for at, view in enumerate(_VIEWS)
            ),
        ]
