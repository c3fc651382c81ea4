from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from vadkit.detectors.deep import DeepDetector, shuffled_batches


class _Network(nn.Module):
    def __init__(self, columns: int) -> None:
        from rtdl_revisiting_models import FTTransformer as Module

        super().__init__()
        self.module = Module(n_cont_features=columns, cat_cardinalities=[], d_out=1, **Module.get_default_kwargs())

    def logits(self, rows: Tensor) -> Tensor:
        return self.module(rows, None)[:, 0]

    def forward(self, rows: Tensor) -> Tensor:
        return self.logits(rows).double().sigmoid()


@dataclass(kw_only=True, eq=False, repr=False)
class FTTransformer(DeepDetector):
    """FT-Transformer (Gorishniy et al., NeurIPS 2021): attention over the columns, so its cost is their square."""

    extra = "rtdl_revisiting_models"
    block_rows = 64

    lr: float = 1e-4
    weight_decay: float = 1e-5
    epochs: int = 100
    batch_size: int = 64

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        def loss(batch: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(self.network_.logits(rows[batch]), is_anomaly[batch].float())

        groups = self.network_.module.make_parameter_groups()
        optimizer = torch.optim.AdamW(groups, self.lr, weight_decay=self.weight_decay, fused=True)
        self._optimise(loss, shuffled_batches(torch.arange(len(rows)), self.batch_size), optimizer, self.epochs)
