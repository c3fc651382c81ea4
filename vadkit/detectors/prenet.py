from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.detectors.deep import DeepDetector, draw


class _Network(nn.Module):
    partners: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(columns, 20), nn.ReLU())
        self.pair = nn.Linear(40, 1)
        self.register_buffer("partners", torch.zeros(2, 20))  # the mean embedding of anomalies, and of the rest

    def forward(self, rows: Tensor) -> Tensor:
        embedded = self.embed(rows)
        return self.pair((self.partners.flatten() + embedded.repeat(1, 2)) / 2)[:, 0]


@dataclass(kw_only=True, eq=False, repr=False)
class PReNet(DeepDetector):
    """PReNet (Pang et al., KDD 2023): a pair of rows scores by how many known anomalies it holds.

    A pair's output is a sum, so a row's random partners are replaced by their mean, which removes only noise.
    """

    lr: float = 1e-3
    weight_decay: float = 0.01
    epochs: int = 50
    steps_an_epoch: int = 20
    batch_size: int = 512

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        network, quarter = self.network_, max(1, self.batch_size // 4)
        targets = torch.tensor([8.0, 4, 0, 0], device=rows.device).repeat_interleave(quarter)

        def batches() -> Tensor:
            known, rest = (draw(mask, self.steps_an_epoch, quarter, 5) for mask in (is_anomaly, ~is_anomaly))
            mixed = torch.stack([known[..., 2], rest[..., 0]], dim=-1)
            return torch.cat([known[..., :2], mixed, rest[..., 1:3], rest[..., 3:]], dim=1).flatten(1)

        def loss(batch: Tensor) -> Tensor:
            return (network.pair(network.embed(rows[batch]).view(-1, 40))[:, 0] - targets).abs().mean()

        optimizer = torch.optim.RMSprop(network.parameters(), lr=self.lr, weight_decay=self.weight_decay)
        self._optimise(loss, batches, optimizer, self.epochs)
        with torch.no_grad():
            embedded = network.embed(rows)
            network.partners = torch.stack([embedded[mask].mean(dim=0) for mask in (is_anomaly, ~is_anomaly)])
