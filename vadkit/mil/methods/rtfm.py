from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.mil.layers import TimeBatchNorm, TimeConv
from vadkit.mil.losses import bag_bce, roughness, select_by_magnitude
from vadkit.mil.method import Config, Method
from vadkit.mil.windows import LONG_WINDOW, Window


@dataclass(frozen=True, kw_only=True)
class RTFMConfig(Config):
    optimizer: str = "adam"
    lr: float = 1e-3
    weight_decay: float = 5e-4
    batch_size: int = 64
    epochs: int = 50
    lr_drops: tuple[float, ...] = (0.32, 0.66)
    dropout: float = 0.7
    selection_dropout: float = 0.7
    top_k: int = 3
    margin: float = 100.0
    magnitude_weight: float = 1e-4
    sparsity_weight: float = 8e-3
    smoothness_weight: float = 8e-4


class _NonLocal(nn.Module):
    def __init__(self, feature_dim: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(feature_dim, 512, bias=False)
        self.query, self.key, self.value = (nn.Linear(512, 256) for _ in range(3))
        self.expand, self.norm = nn.Linear(256, 512), TimeBatchNorm(512)
        nn.init.zeros_(self.norm.weight)

    def forward(self, bags: Tensor) -> Tensor:
        reduced = self.reduce(bags).relu()
        affinity = self.query(reduced) @ self.key(reduced).mT / bags.shape[1]
        return reduced + self.norm(self.expand(affinity @ self.value(reduced)))


class RTFM(Method):
    """RTFM (Tian et al., ICCV 2021): an abnormal video's longest features should outgrow a normal video's.

    Unlike the paper's code, smoothness is measured inside each video.
    """

    config_type = RTFMConfig

    def __init__(self, feature_dim: int, config: RTFMConfig) -> None:
        super().__init__(feature_dim, config)
        dilated = [
            nn.Sequential(TimeConv(feature_dim, 512, 3, dilation=dilation), nn.ReLU(), TimeBatchNorm(512))
            for dilation in (1, 2, 4)
        ]
        self.branches = nn.ModuleList([*dilated, _NonLocal(feature_dim)])
        self.fuse = nn.Sequential(TimeConv(2048, feature_dim, 3, bias=False), nn.ReLU(), TimeBatchNorm(feature_dim))
        self.dropout = nn.Dropout(config.dropout)
        self.head = nn.Sequential(
            *(nn.Linear(feature_dim, 512), nn.ReLU(), nn.Dropout(config.dropout)),
            *(nn.Linear(512, 128), nn.ReLU(), nn.Dropout(config.dropout)),
            *(nn.Linear(128, 1), nn.Sigmoid()),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv1d):
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def window(self, segments: int) -> Window:
        return LONG_WINDOW

    def encode(self, bags: Tensor) -> Tensor:
        return self.dropout(bags + self.fuse(torch.cat([branch(bags) for branch in self.branches], dim=-1)))

    def forward(self, bags: Tensor) -> Tensor:
        return self.head(self.encode(bags)).squeeze(-1)

    def loss(self, normal: Tensor, abnormal: Tensor) -> Tensor:
        bags = torch.stack([normal, abnormal])
        features = self.encode(bags.flatten(0, 2)).unflatten(0, bags.shape[:3])
        scores = self.head(features).squeeze(-1).mean(dim=2)
        chosen = select_by_magnitude(scores, features, self.config.top_k, self.config.selection_dropout)
        return self.objective(scores, *chosen)

    def objective(self, scores: Tensor, bag_scores: Tensor, chosen: Tensor) -> Tensor:
        """Take scores (2, B, T), bag scores (2, B) and the chosen features (2, B, C, k, F)."""
        config = self.config
        normal_length, abnormal_length = chosen.mean(dim=3).norm(dim=-1)
        return (
            bag_bce(bag_scores)
            + config.magnitude_weight * ((config.margin - abnormal_length).abs() + normal_length).square().mean()
            + config.sparsity_weight * scores[1].norm()
            + config.smoothness_weight * roughness(scores[1]).sum()
        )
