from dataclasses import dataclass

import torch
from torch import Tensor, nn

from vadkit.detectors.deep import DeepDetector, balanced_batches, layers


@dataclass(kw_only=True, eq=False, repr=False)
class DevNet(DeepDetector):
    """DevNet (Pang et al., KDD 2019): unlabelled rows score near 0, and known anomalies 5 deviations above.

    The reference distribution is N(0, 1) itself, not a sample of it.
    """

    deep: bool = False
    margin: float = 5.0
    lr: float = 1e-3
    weight_decay: float = 0.01
    epochs: int = 50
    steps_an_epoch: int = 20
    batch_size: int = 512

    def _build(self, columns: int) -> nn.Module:
        return layers(columns, *[1000, 250] * self.deep, 20, 1).append(nn.Flatten(0))

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        def loss(batch: Tensor) -> Tensor:
            unlabelled, anomalous = self.network_(rows[batch]).chunk(2)
            return (unlabelled.abs() + (self.margin - anomalous).relu()).mean() / 2

        optimizer = torch.optim.RMSprop(self.network_.parameters(), lr=self.lr, weight_decay=self.weight_decay)
        batches = balanced_batches(is_anomaly, self.batch_size, self.steps_an_epoch)
        self._optimise(loss, batches, optimizer, self.epochs, clip_norm=1, keep_best=True)
