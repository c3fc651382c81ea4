from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.mil.layers import TimeBatchNorm, global_local_encoder
from vadkit.mil.method import Config, Method, Stage
from vadkit.mil.training_set import TrainingSet
from vadkit.mil.windows import LONG_WINDOW, Window


@dataclass(frozen=True, kw_only=True)
class BNWVADConfig(Config):
    optimizer: str = "adam"
    lr: float = 1e-4
    weight_decay: float = 5e-5
    batch_size: int = 64  # crops
    epochs: int = 1
    min_steps: int = 1000
    clip_norm: float = 1.0
    dropout: float = 0.0
    video_share: float = 0.2
    batch_share: float = 0.4
    first_weight: float = 5.0
    second_weight: float = 20.0


class DistanceNorm(TimeBatchNorm):
    def distance(self, steps: Tensor) -> Tensor:
        """Map (..., F) to the distance (...) from the running mean, in running deviations."""
        assert self.running_mean is not None and self.running_var is not None
        return ((steps - self.running_mean) / self.running_var.clamp_min(1e-12).sqrt()).norm(dim=-1)


class BNWVAD(Method):
    """BN-WVAD (Zhou et al., 2023): a batch norm's running mean stands for normality, and distance from it scores.

    Scores have no upper bound.
    """

    config_type = BNWVADConfig

    def __init__(self, feature_dim: int, config: BNWVADConfig) -> None:
        super().__init__(feature_dim, config)
        self.encoder = global_local_encoder(feature_dim, config.dropout)
        self.first, self.first_norm = nn.Linear(512, 32), DistanceNorm(32)
        self.second, self.second_norm = nn.Linear(32, 16), DistanceNorm(16)
        self.head = nn.Sequential(nn.Linear(16, 1), nn.Sigmoid())

    def window(self, segments: int) -> Window:
        return LONG_WINDOW

    def stages(self, data: TrainingSet) -> list[Stage]:
        return super().stages(data.by_crop())

    def _parts(self, bags: Tensor) -> Tensor:
        """Map (B, T, D) to (3, B, T): the classifier's score, and each layer's distance."""
        first = self.first(self.encoder(bags))
        second = self.second(self.first_norm(first).relu())
        scores = self.head(self.second_norm(second).relu()).squeeze(-1)
        return torch.stack([scores, self.first_norm.distance(first), self.second_norm.distance(second)])

    def forward(self, bags: Tensor) -> Tensor:
        scores, first, second = self._parts(bags)
        return scores * (first + second)

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        return self.objective(*self._parts(torch.cat([normal, abnormal]).flatten(0, 1)).unflatten(1, (2, -1)))

    def objective(self, scores: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """Take scores and each layer's distances, all (2, B, T)."""
        return (
            scores[0].norm(dim=-1).mean()
            + self.config.first_weight * self._pull_and_push(*first)
            + self.config.second_weight * self._pull_and_push(*second)
        )

    def _pull_and_push(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        videos, segments = abnormal.shape
        chosen = torch.zeros_like(abnormal, dtype=torch.bool)
        chosen.scatter_(1, abnormal.topk(max(1, int(self.config.video_share * segments))).indices, True)
        chosen.view(-1)[abnormal.flatten().topk(int(self.config.batch_share * videos * segments)).indices] = True
        pushed = abnormal[chosen]
        pulled = normal.topk(min(segments, len(pushed) // videos + 1)).values.T.flatten()[: len(pushed)]
        return (1 + pulled - pushed).relu().mean()
