from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.mil.layers import linear
from vadkit.mil.losses import roughness
from vadkit.mil.method import Config, Method


@dataclass(frozen=True, kw_only=True)
class SultaniConfig(Config):
    optimizer: str = "adagrad"
    lr: float = 1e-3
    weight_decay: float = 1e-3
    batch_size: int = 3
    epochs: int = 75
    lr_drops: tuple[float, ...] = (1 / 3, 2 / 3)
    dropout: float = 0.6
    sparsity_weight: float = 8e-5
    smoothness_weight: float = 8e-5


class Sultani(Method):
    """MIL ranking (Sultani et al., CVPR 2018): an abnormal bag's peak should top a normal bag's by a margin.

    As in WSADBench, and unlike the paper, both hidden layers have a ReLU and each abnormal bag meets one
    normal bag. Unlike WSADBench, smoothness is measured inside the abnormal bag alone.
    """

    config_type = SultaniConfig

    def __init__(self, feature_dim: int, config: SultaniConfig) -> None:
        super().__init__(feature_dim, config)
        self.scorer = nn.Sequential(
            linear(feature_dim, 512, nn.init.xavier_normal_),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            linear(512, 32, nn.init.xavier_normal_),
            nn.ReLU(),
            nn.Dropout(config.dropout),
            linear(32, 1, nn.init.xavier_normal_),
        )

    def forward(self, bags: Tensor) -> Tensor:
        return self.scorer(bags).squeeze(-1).sigmoid()

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        normal_scores, scores = self(torch.stack([normal, abnormal]))
        hinge = (1 - scores.amax(dim=-1) + normal_scores.amax(dim=-1)).relu()
        sparsity = self.config.sparsity_weight * scores.sum(dim=-1)
        smoothness = self.config.smoothness_weight * roughness(scores)
        return (hinge + sparsity + smoothness).mean()
