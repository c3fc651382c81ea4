import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, linear

from vadkit.detectors.deep import DeepDetector, dropout_mask, shuffled_batches

_WIDTH, _CONTEXT, _DROPOUT = 265, 96, 0.389
_PAIRS_AT_ONCE = 32 * _CONTEXT  # whose hidden units fit a CPU's cache
_CANDIDATES_AT_ONCE = 1 << 15


class _Network(nn.Module):
    rows: Tensor
    labels: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.embed, self.key = nn.Linear(columns, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.label_values = nn.Parameter(torch.empty(2, _WIDTH).uniform_(-1, 1))
        self.widen, self.narrow = nn.Linear(_WIDTH, 2 * _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH, bias=False)
        self.context_dropout = nn.Dropout(_DROPOUT)
        self.block = nn.Sequential(
            *(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU()),
            *(nn.Dropout(_DROPOUT), nn.Linear(2 * _WIDTH, _WIDTH)),
        )
        self.head = nn.Sequential(nn.LayerNorm(_WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1), nn.Flatten(0))
        self.register_buffer("rows", torch.zeros(0, columns))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.int64))

    @torch.no_grad()
    def _nearest(self, keys: Tensor, weight: Tensor, own: Tensor | None) -> Tensor:
        """Give the numbers (n, context) of the training rows whose keys, without their bias, are nearest."""
        count, gaps, numbers = min(_CONTEXT, len(self.rows) - 1), [], []
        for start in range(0, len(self.rows), _CANDIDATES_AT_ONCE):
            candidates = linear(self.rows[start : start + _CANDIDATES_AT_ONCE], weight)
            squares = torch.addmm(candidates.square().sum(dim=1), keys, candidates.T, alpha=-2)
            if own is not None:
                is_own = own[:, None] == start + torch.arange(len(candidates), device=keys.device)
                squares.masked_fill_(is_own, math.inf)
            best = squares.topk(min(count, len(candidates)), largest=False, sorted=False)
            gaps.append(best.values)
            numbers.append(best.indices + start)
        return torch.cat(numbers, dim=1).gather(1, torch.cat(gaps, dim=1).topk(count, largest=False).indices)

    def forward(self, rows: Tensor, own: Tensor | None = None) -> Tensor:
        """`own` numbers rows that are training rows, which may not retrieve themselves.

        Only differences of keys are used, and the layers up to the first ReLU are linear. So they are applied to
        each row once, not to each pair, and the last layer after the weighted sum.
        """
        weight = self.key.weight @ self.embed.weight
        keys = linear(rows, weight)
        used, context = self._nearest(keys, weight, own).unique(return_inverse=True)
        others = linear(self.rows[used], weight)
        squares = torch.addmm(others.square().sum(dim=1), keys, others.T, alpha=-2).gather(1, context)
        shares = self.context_dropout((-squares).softmax(dim=1))
        ours, theirs = self.widen(keys), linear(others, self.widen.weight)
        mixed = []
        for parts in zip(*(each.split(_PAIRS_AT_ONCE // _CONTEXT) for each in (ours, context, shares)), strict=True):
            hidden = (parts[0][:, None] - embedding(parts[1], theirs)).relu_()
            kept = hidden * dropout_mask(hidden, _DROPOUT) if self.training else hidden
            mixed.append((parts[2][:, None] @ kept)[:, 0])
        anomalous = (shares * self.labels[used][context]).sum(dim=1)
        values = torch.stack([shares.sum(dim=1) - anomalous, anomalous], dim=1) @ self.label_values
        values = self.embed(rows) + values + self.narrow(torch.cat(mixed) / (1 - _DROPOUT * self.training))
        return self.head(values + self.block(values))


@dataclass(kw_only=True, eq=False, repr=False)
class TabRS(DeepDetector):
    """TabR-S (Gorishniy et al., ICLR 2024): a classifier that looks up similar training rows, and so keeps them."""

    block_rows = 512

    lr: float = 3.12e-4
    weight_decay: float = 1.2e-6
    epochs: int = 50
    batch_size: int = 256

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        network = self.network_
        network.rows, network.labels = rows, is_anomaly.long()
        decayed = [layer.weight for layer in network.modules() if isinstance(layer, nn.Linear)]
        others = [each for each in network.parameters() if all(each is not weight for weight in decayed)]
        groups = [{"params": decayed, "weight_decay": self.weight_decay}, {"params": others, "weight_decay": 0}]

        def loss(batch: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(network(rows[batch], batch), is_anomaly[batch].float())

        batches = shuffled_batches(torch.arange(len(rows), device=rows.device), self.batch_size)
        self._optimise(loss, batches, torch.optim.AdamW(groups, self.lr, fused=True), self.epochs)
