from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vadkit.detectors.deep import DeepDetector, adam, balanced_batches, shuffled_batches


class _Network(nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(columns, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.decoder = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, columns), nn.ReLU())
        self.first, self.second, self.last = nn.Linear(64 + columns + 1, 256), nn.Linear(257, 32), nn.Linear(33, 1)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
                nn.init.zeros_(layer.bias)

    def scores_and_errors(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        codes = self.encoder(rows)
        residuals = rows - self.decoder(codes)
        errors = residuals.norm(dim=1, keepdim=True)
        hidden = self.first(torch.cat([codes, residuals / (errors + 1e-8), errors], dim=1)).relu()
        hidden = self.second(torch.cat([hidden, errors], dim=1)).relu()
        return self.last(torch.cat([hidden, errors], dim=1))[:, 0], errors[:, 0]

    def forward(self, rows: Tensor) -> Tensor:
        return self.scores_and_errors(rows)[0]


@dataclass(kw_only=True, eq=False, repr=False)
class FEAWAD(DeepDetector):
    """FEAWAD (Zhou et al., TNNLS 2021): scores a row from an autoencoder's code, error and the error's direction."""

    margin: float = 5.0
    lr: float = 1e-4
    pretrain_epochs: int = 100
    epochs: int = 30
    steps_an_epoch: int = 20
    batch_size: int = 512

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        network = self.network_
        autoencoder = nn.Sequential(network.encoder, network.decoder)

        def reconstruction(batch: Tensor) -> Tensor:
            chosen = rows[batch]
            return mse_loss(autoencoder(chosen), chosen)

        def loss(batch: Tensor) -> Tensor:
            unlabelled, anomalous = torch.stack(network.scores_and_errors(rows[batch])).chunk(2, dim=1)
            return (unlabelled.abs() + (self.margin - anomalous).relu()).sum(dim=0).mean() / 2

        batches = shuffled_batches((~is_anomaly).nonzero()[:, 0], self.batch_size)
        self._optimise(reconstruction, batches, adam(autoencoder, self.lr), self.pretrain_epochs)
        batches = balanced_batches(is_anomaly, self.batch_size, self.steps_an_epoch)
        self._optimise(loss, batches, adam(network, self.lr), self.epochs, keep_best=True)
