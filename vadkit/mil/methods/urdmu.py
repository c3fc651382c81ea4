from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, triplet_margin_loss

from vadkit.mil.layers import global_local_encoder
from vadkit.mil.losses import bag_bce, bce, top_sixteenth
from vadkit.mil.method import Config, Method
from vadkit.mil.windows import LONG_WINDOW, Window


@dataclass(frozen=True, kw_only=True)
class URDMUConfig(Config):
    optimizer: str = "adam"
    lr: float = 1e-4
    weight_decay: float = 5e-5
    batch_size: int = 32
    epochs: int = 1
    min_steps: int = 3000
    dropout: float = 0.5
    memory_weight: float = 0.1
    triplet_weight: float = 0.1
    kl_weight: float = 1e-3
    distance_weight: float = 1e-4


class _Memory(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.slots = nn.Parameter(torch.empty(60, 512).uniform_(-(512**-0.5), 512**-0.5))

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        """Map (..., 512) to how well each step matches (...), and what it reads (..., 512)."""
        weights = (steps @ self.slots.T * 512**-0.5).sigmoid()
        return weights.topk(4).values.mean(dim=-1), weights @ self.slots


def _best_matching(steps: Tensor, matches: Tensor) -> Tensor:
    """Map (B, C, T, F) to (B, F): the mean over crops, and over each crop's best matches (B, C, T)."""
    chosen = matches.topk(matches.shape[-1] // 16 + 1).indices
    return steps.take_along_dim(chosen[..., None], dim=2).mean(dim=(1, 2))


class URDMU(Method):
    """UR-DMU (Zhou et al., AAAI 2023): segments read a normal and an abnormal memory, the first with uncertainty.

    The optimiser is the authors' Adam, not WSADBench's Adagrad.
    """

    config_type = URDMUConfig

    def __init__(self, feature_dim: int, config: URDMUConfig) -> None:
        super().__init__(feature_dim, config)
        self.encoder = global_local_encoder(feature_dim, config.dropout)
        self.normal_memory, self.abnormal_memory = _Memory(), _Memory()
        self.mean, self.log_variance = nn.Linear(512, 512), nn.Linear(512, 512)
        self.head = nn.Sequential(nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 1), nn.Sigmoid())

    def window(self, segments: int) -> Window:
        return LONG_WINDOW

    def forward(self, bags: Tensor) -> Tensor:
        steps = self.encoder(bags)
        read = self.mean(self.normal_memory(steps)[1]) + self.mean(self.abnormal_memory(steps)[1])
        return self.head(torch.cat([steps, read], dim=-1)).squeeze(-1)

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        bags = torch.stack([normal, abnormal])
        steps = self.encoder(bags.flatten(0, 2)).unflatten(0, bags.shape[:3])
        normal_match, normal_read = self.normal_memory(steps)
        abnormal_match, abnormal_read = self.abnormal_memory(steps)
        normal_mean, abnormal_mean = self.mean(normal_read), self.mean(abnormal_read)
        log_variance = self.log_variance(normal_read[0])
        sample = normal_mean[0] + (log_variance / 2).exp() * torch.randn_like(log_variance)
        read = abnormal_mean + torch.stack([sample, normal_mean[1]])
        scores = self.head(torch.cat([steps, read], dim=-1)).squeeze(-1)

        triplet = triplet_margin_loss(
            normalize(_best_matching(steps[0], normal_match[0])),
            normalize(_best_matching(steps[1], normal_match[1])),
            normalize(_best_matching(steps[1], abnormal_match[1])),
        )
        kl = -0.5 * (1 + log_variance - normal_mean[0].square() - log_variance.exp()).sum(dim=2).mean()
        normal_length = _best_matching(sample, normal_match[0]).norm(dim=-1)
        abnormal_length = _best_matching(abnormal_mean[1], abnormal_match[1]).norm(dim=-1)
        distance = (100 - abnormal_length + normal_length).relu().mean()
        over_crops = (each.mean(dim=2) for each in (scores, normal_match, abnormal_match))
        return self.objective(*over_crops, triplet=triplet, kl=kl, distance=distance)

    def objective(
        self,
        scores: Tensor,
        normal_match: Tensor,
        abnormal_match: Tensor,
        *,
        triplet: Tensor,
        kl: Tensor,
        distance: Tensor,
    ) -> Tensor:
        """Take scores and the matches with each memory, all (2, B, T), and three scalars."""
        config = self.config
        memory = (
            bce(top_sixteenth(abnormal_match[1]), 1)
            + bce(top_sixteenth(1 - normal_match[1]), 1)
            + bce(normal_match[0], 1)
            + bce(abnormal_match[0], 0)
        )
        return (
            bag_bce(top_sixteenth(scores))
            + config.memory_weight * memory
            + config.triplet_weight * triplet
            + config.kl_weight * kl
            + config.distance_weight * distance
        )
