import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from vadkit.mil.method import Config, Method, Stage
from vadkit.mil.training_set import TrainingSet
from vadkit.mil.windows import LONG_WINDOW, Window

# Clips whose standardised features have this cosine or more count fully as one scene.
_SAME_SCENE_COSINE = 1 / 3
# Whatever the number of videos: longer training learns the scenes instead of the events.
_STEPS_AN_EPOCH = 50


@dataclass(frozen=True, kw_only=True)
class ContextMILConfig(Config):
    optimizer: str = "adamw"
    lr: float = 1e-3
    weight_decay: float = 1e-2
    batch_size: int = 16
    epochs: int = 10
    min_steps: int = 0
    lr_drops: tuple[float, ...] = (0.7,)
    members: int = 2  # of each of the two kinds
    width: int = 64
    input_dropout: float = 0.6
    dropout: float = 0.5
    top_share: float = 0.125
    center_weight: float = 0.0  # AR-Net's term


class _Members(nn.Module):
    """Small networks side by side, mapping (..., inputs) to logits (..., members)."""

    def __init__(self, inputs: int, config: ContextMILConfig) -> None:
        super().__init__()
        self.hidden = nn.Sequential(
            nn.Linear(inputs, config.members * config.width), nn.ReLU(), nn.Dropout(config.dropout)
        )
        self.weight = nn.Parameter(torch.empty(config.members, config.width).uniform_(-1, 1) / math.sqrt(config.width))
        self.bias = nn.Parameter(torch.zeros(config.members))

    def forward(self, clips: Tensor) -> Tensor:
        return (self.hidden(clips).unflatten(-1, self.weight.shape) * self.weight).sum(dim=-1) + self.bias


def scene_means(bags: Tensor) -> Tensor:
    """Map (B, T, D) to each clip's mean of the clips like it, so that a cut to another scene is no anomaly."""
    unit = normalize(bags, dim=-1)
    weights = (unit @ unit.mT / _SAME_SCENE_COSINE).clamp(0, 1)
    return weights @ bags / weights.sum(dim=-1, keepdim=True).clamp_min(1)


class ContextMIL(Method):
    """vadkit's own: small top-k networks, half of which also see how a clip differs from its scene.

    Nothing in it depends on the order of the clips, so it cannot learn that anomalies come mid-video.
    """

    config_type = ContextMILConfig
    mean: Tensor
    deviation: Tensor

    def __init__(self, feature_dim: int, config: ContextMILConfig) -> None:
        super().__init__(feature_dim, config)
        self.alone, self.in_context = _Members(feature_dim, config), _Members(3 * feature_dim, config)
        self.input_dropout = nn.Dropout(config.input_dropout)
        self.register_buffer("mean", torch.zeros(feature_dim))
        self.register_buffer("deviation", torch.ones(feature_dim))

    def window(self, segments: int) -> Window:
        return LONG_WINDOW

    def logits(self, bags: Tensor) -> Tensor:
        """Map (B, T, D) to (B, T, 2 × members)."""
        clips = (bags - self.mean) / self.deviation
        change = clips - scene_means(clips)
        seen = self.input_dropout(torch.cat([clips, change, change.abs()], dim=-1))
        return torch.cat([self.alone(seen[..., : clips.shape[-1]]), self.in_context(seen)], dim=-1)

    def forward(self, bags: Tensor) -> Tensor:
        return self.logits(bags).mean(dim=-1).sigmoid()

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        logits = self.logits(torch.cat([normal, abnormal]).flatten(0, 1))
        count = math.ceil(logits.shape[1] * self.config.top_share)
        normal_top, abnormal_top = logits.topk(count, dim=1).values.mean(dim=1).chunk(2)
        spread = logits.chunk(2)[0].sigmoid().var(dim=1, correction=0).mean() / 2
        return (softplus(normal_top) + softplus(-abnormal_top)).mean() + self.config.center_weight * spread

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.mean, deviation = data.moments()
        self.deviation = deviation + 0.1 * deviation.mean()  # or a feature that is nearly always 0 would explode
        crops, size = data.by_crop(), self.config.batch_size
        groups = [np.flatnonzero(crops.labels == label) for label in (0, 1)]

        def losses(random: np.random.Generator) -> Iterator[Tensor]:
            for _ in range(_STEPS_AN_EPOCH):
                yield self.loss(*(crops.read(random.choice(group, size)) for group in groups))

        return [Stage(config=self.config, parameters=self.parameters(), steps_an_epoch=_STEPS_AN_EPOCH, losses=losses)]
