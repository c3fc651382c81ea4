from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vadkit.detectors.deep import DeepDetector, shuffled_batches


class _Network(nn.Module):
    def __init__(self, columns: int) -> None:
        import tabm

        super().__init__()
        self.members = tabm.TabM.make(n_num_features=columns, d_out=2)

    def forward(self, rows: Tensor) -> Tensor:
        return self.members(rows).mean(dim=1).double().softmax(dim=1)[:, 1]


@dataclass(kw_only=True, eq=False, repr=False)
class TabM(DeepDetector):
    """TabM (Gorishniy et al., ICLR 2025): 32 perceptrons that share most of their weights."""

    extra = "tabm"
    block_rows = 256

    lr: float = 2e-3
    weight_decay: float = 3e-4
    epochs: int = 100
    batch_size: int = 256

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        def loss(batch: Tensor) -> Tensor:
            logits = self.network_.members(rows[batch])
            return cross_entropy(logits.mT, is_anomaly[batch].long()[:, None].expand(logits.shape[:2]))

        optimizer = torch.optim.AdamW(self.network_.parameters(), self.lr, weight_decay=self.weight_decay, fused=True)
        self._optimise(loss, shuffled_batches(torch.arange(len(rows)), self.batch_size), optimizer, self.epochs)
