from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.detectors.deep import DeepDetector, distances, draw

_SUBSAMPLES, _SUBSAMPLE_ROWS = 50, 8


class _Network(nn.Module):
    subsamples: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(columns, 20), nn.ReLU())
        self.register_buffer("subsamples", torch.zeros(_SUBSAMPLES, _SUBSAMPLE_ROWS, 20))

    def forward(self, rows: Tensor) -> Tensor:
        gaps = distances(self.embed(rows), self.subsamples.flatten(0, 1)).unflatten(1, (_SUBSAMPLES, -1))
        return gaps.topk(2, largest=False).values.mean(dim=(1, 2))


@dataclass(kw_only=True, eq=False, repr=False)
class REPEN(DeepDetector):
    """REPEN (Pang et al., KDD 2018): an embedding that sets known anomalies apart, scored by nearest neighbours.

    As in WSADBench, no further outliers are mined from the unlabelled rows.
    """

    keeps_rows = True  # 400 of them as embeddings, which one layer does not hide

    margin: float = 1000.0
    lr: float = 1.0
    epochs: int = 30
    steps_an_epoch: int = 50
    batch_size: int = 256

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        network, rest = self.network_, (~is_anomaly).nonzero()[:, 0]
        shape = self.steps_an_epoch, self.batch_size

        def batches() -> Tensor:
            first = torch.randint(len(rest), shape)
            other = (first + torch.randint(1, max(2, len(rest)), shape)) % len(rest)
            return torch.stack([rest[first], rest[other], draw(is_anomaly, *shape)], dim=1)

        def loss(batch: Tensor) -> Tensor:
            embedded = network.embed(rows[batch])
            near, far = (embedded[1:] - embedded[0]).square().sum(dim=-1)
            return (self.margin + near - far).relu().mean()

        optimizer = torch.optim.Adadelta(network.parameters(), lr=self.lr)
        self._optimise(loss, batches, optimizer, self.epochs, keep_best=True)
        chosen = torch.stack([torch.randperm(len(rows))[:_SUBSAMPLE_ROWS] for _ in range(_SUBSAMPLES)])
        network.subsamples = network.embed(rows[chosen]).detach()
