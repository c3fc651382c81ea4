from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vadkit.detectors.deep import DeepDetector, adam, layers, shuffled_batches


def _layers(*widths: int) -> nn.Sequential:
    return layers(*widths, between=nn.LeakyReLU, norm=partial(nn.BatchNorm1d, eps=1e-4, affine=False), bias=False)


class _Network(nn.Module):
    centre: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.encoder = _layers(columns, 100, 20, 10)
        self.register_buffer("centre", torch.zeros(10))

    def forward(self, rows: Tensor) -> Tensor:
        return (self.encoder(rows) - self.centre).square().sum(dim=1)


@dataclass(kw_only=True, eq=False, repr=False)
class DeepSAD(DeepDetector):
    """DeepSAD (Ruff et al., ICLR 2020): unlabelled rows are drawn to a centre, and known anomalies pushed from it.

    The rate is the one that WSADBench runs at, a tenth of the one that it names.
    """

    needs_labels = False

    anomaly_weight: float = 1.0
    lr: float = 1e-4
    weight_decay: float = 1e-6
    pretrain_epochs: int = 100
    epochs: int = 50
    batch_size: int = 128

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        network = self.network_
        batches = shuffled_batches(torch.arange(len(rows)), max(2, self.batch_size), whole_only=True)
        decoder = _layers(10, 20, 100, rows.shape[1]).to(rows.device)
        autoencoder = nn.Sequential(network.encoder, decoder, nn.Sigmoid())

        def reconstruction(batch: Tensor) -> Tensor:
            chosen = rows[batch]
            return mse_loss(autoencoder(chosen), chosen)

        def loss(batch: Tensor) -> Tensor:
            distances = network(rows[batch])
            return torch.where(is_anomaly[batch], self.anomaly_weight / (distances + 1e-6), distances).mean()

        self._optimise(reconstruction, batches, adam(autoencoder, self.lr, self.weight_decay), self.pretrain_epochs)
        with torch.no_grad():
            centre = network.encoder.eval()(rows).mean(dim=0)
        # Zero weights would reach a centre at 0 for every row.
        network.centre = centre.abs().clamp_min(0.1).copysign(centre)
        self._optimise(loss, batches, adam(network, self.lr, self.weight_decay), self.epochs)
