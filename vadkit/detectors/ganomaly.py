from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, mse_loss, softplus

from vadkit.detectors.deep import DeepDetector, descend, layers, shuffled_batches


class _Network(nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        width = max(1, columns // (2 if columns < 8 else 4))
        self.encode, self.decode = nn.Linear(columns, width), nn.Linear(width, columns)
        self.encode_again = nn.Linear(columns, width)

    def copy(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Give the rows' reconstructions, their codes, and the reconstructions' codes."""
        copies = self.decode(codes := self.encode(rows).tanh())
        return copies, codes, self.encode_again(copies).tanh()

    def forward(self, rows: Tensor) -> Tensor:
        _, codes, again = self.copy(rows)
        return (codes - again).abs().sum(dim=1)


@dataclass(kw_only=True, eq=False, repr=False)
class GANomaly(DeepDetector):
    """GANomaly (Akcay et al., ACCV 2018): an anomaly's code changes when it is decoded and encoded again."""

    needs_labels = False

    lr: float = 0.01
    epochs: int = 50
    batch_size: int = 64

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        critic = layers(rows.shape[1], 100, 20, 1, between=nn.Tanh).to(rows.device)
        features = critic[:-1]
        optimizer, critic_optimizer = (
            torch.optim.SGD(each.parameters(), self.lr, momentum=0.7, fused=True) for each in (self.network_, critic)
        )

        def loss(batch: Tensor) -> Tensor:
            copies, codes, again = self.network_.copy(chosen := rows[batch])
            real, fake = critic(torch.stack([chosen, copies.detach()]))
            descend((softplus(-real) + softplus(fake)).mean() / 2, critic_optimizer)
            return (
                mse_loss(*features(torch.stack([copies, chosen]))) + l1_loss(copies, chosen) + l1_loss(again, codes)
            ) / 3

        self._optimise(loss, shuffled_batches((~is_anomaly).nonzero()[:, 0], self.batch_size), optimizer, self.epochs)
