import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from vadkit.mil.layers import linear
from vadkit.mil.method import Config, Method


@dataclass(frozen=True, kw_only=True)
class ARNetConfig(Config):
    optimizer: str = "adam"
    lr: float = 1e-4
    weight_decay: float = 5e-4
    batch_size: int = 3
    epochs: int = 20
    dropout: float = 0.7
    top_share: float = 0.25
    center_weight: float = 20.0


class ARNet(Method):
    """AR-Net (Wan et al., ICME 2020): a bag's top quarter takes its label, and normal bags score evenly.

    As in WSADBench, and unlike the paper, the variance is biased and averaged over all bags, not only the
    normal ones, which halves the weight of the centre loss.
    """

    config_type = ARNetConfig

    def __init__(self, feature_dim: int, config: ARNetConfig) -> None:
        super().__init__(feature_dim, config)
        self.scorer = nn.Sequential(
            linear(feature_dim, feature_dim, nn.init.xavier_uniform_),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            linear(feature_dim, 1, nn.init.xavier_uniform_),
        )

    def forward(self, bags: Tensor) -> Tensor:
        return self.scorer(bags).squeeze(-1).sigmoid()

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        logits = self.scorer(torch.stack([normal, abnormal])).squeeze(-1)
        top = logits.topk(math.ceil(logits.shape[-1] * self.config.top_share)).values
        labels = torch.stack([torch.zeros_like(top[0]), torch.ones_like(top[1])])
        spread = logits[0].sigmoid().var(dim=-1, correction=0).mean() / 2
        return binary_cross_entropy_with_logits(top, labels) + self.config.center_weight * spread
