from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from vadkit.mil.layers import TimeBatchNorm
from vadkit.mil.method import Config, Method, Stage
from vadkit.mil.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True)
class PUMAConfig(Config):
    optimizer: str = "amsgrad"
    lr: float = 1e-2
    weight_decay: float = 1e-5
    batch_size: int = 10  # videos of either class
    epochs: int = 100
    dropout: float = 0.1
    negatives: int = 10


def log_bag_is_normal(logits: Tensor) -> Tensor:
    """Map instance logits (..., T) to log(1 - P), weighting the lowest and the highest ranks."""
    ranks = torch.linspace(0, 1, logits.shape[-1], device=logits.device)
    weights = (-ranks.square() / 0.02).exp() + (-(1 - ranks).square() / 0.02).exp()
    return logsigmoid(-logits.sort().values) @ (weights / weights.sum())


class PUMA(Method):
    """PUMA (Perini et al., KDD 2023): an autoencoder's error, pooled to a bag's chance of being abnormal.

    Normal videos serve as its unlabelled bags. The score is the logit of the paper's probability, which has the
    same order and does not saturate into ties on long feature vectors.
    """

    config_type = PUMAConfig
    mean: Tensor
    deviation: Tensor

    def __init__(self, feature_dim: int, config: PUMAConfig) -> None:
        super().__init__(feature_dim, config)
        self.autoencoder = nn.Sequential(
            *(TimeBatchNorm(feature_dim), nn.Linear(feature_dim, 64), nn.ReLU(), nn.Dropout(config.dropout)),
            *(TimeBatchNorm(64), nn.Linear(64, 32), nn.ReLU(), nn.Dropout(config.dropout)),
            *(TimeBatchNorm(32), nn.Linear(32, 64), nn.Dropout(config.dropout)),
            *(TimeBatchNorm(64), nn.Linear(64, feature_dim), nn.Dropout(config.dropout)),
        )
        self.slope, self.offset = nn.Parameter(torch.rand(1)), nn.Parameter(torch.rand(1))
        self.register_buffer("mean", torch.zeros(feature_dim))
        self.register_buffer("deviation", torch.ones(feature_dim))

    def _errors(self, bags: Tensor) -> Tensor:
        standard = (bags - self.mean) / self.deviation
        return (standard - self.autoencoder(standard)).norm(dim=-1)

    def forward(self, bags: Tensor) -> Tensor:
        return self.slope * self._errors(bags) + self.offset

    def stages(self, data: TrainingSet) -> list[Stage]:
        self.mean, self.deviation = data.moments()
        # Even batches of two videos or more, so that batch norm never meets a single value.
        steps = min(-(-len(data) // self.config.batch_size), len(data) // 2)
        losses = partial(self._losses, data, steps)
        return [Stage(config=self.config, parameters=self.parameters(), steps_an_epoch=steps, losses=losses)]

    def _losses(self, data: TrainingSet, steps: int, random: np.random.Generator) -> Iterator[Tensor]:
        unlabelled = np.flatnonzero(data.labels == 0)
        if "negatives" not in self.notes:
            self.notes["negatives"] = torch.from_numpy(random.permutation(unlabelled)[: self.config.negatives])
        negatives = self.notes["negatives"].cpu().numpy()
        hidden_anomalies = max(0, (0.1 * len(data) - 0.25 * data.labels.sum()) / len(unlabelled))
        for videos in np.array_split(random.permutation(len(data)), steps):
            errors, is_positive = self._errors(data.read(videos)), data.labels[videos] == 1
            squared = errors[~is_positive].flatten().square().sort().values / data.dim
            kept = squared[: len(squared) - int(hidden_anomalies * len(squared))]
            logits = self.slope * errors + self.offset
            yield kept.sum() / max(1, len(kept)) + self.objective(
                logits[is_positive], logits[torch.tensor(np.isin(videos, negatives))]
            )
        self.eval()
        with torch.no_grad():
            normality = torch.cat([log_bag_is_normal(self(block)).mean(dim=1) for block in data.blocks(unlabelled)])
        most_normal = normality.argsort(descending=True)[: self.config.negatives].cpu()
        self.notes["negatives"] = torch.from_numpy(unlabelled)[most_normal]

    def objective(self, positive: Tensor, negative: Tensor) -> Tensor:
        """Give the loss but for reconstruction, from the logits (bags, C, T) of positive and of stand-in bags."""
        log_abnormal = (-log_bag_is_normal(positive).expm1()).clamp_min(1e-12).log()
        likelihood = log_abnormal.mean(dim=1).sum() + log_bag_is_normal(negative).mean(dim=1).sum()
        return 0.01 * (self.slope.square() + self.offset.square()).sum() - likelihood
