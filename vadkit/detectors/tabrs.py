import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, linear, pad

from vadkit.detectors.deep import DeepDetector, dropout_mask, shuffled_batches

_WIDTH, _CONTEXT, _DROPOUT = 265, 96, 0.389
_GROUP_ROWS = 32  # whose neighbours' hidden units fit a CPU's cache
_CANDIDATES_AT_ONCE = 1 << 15
_FEW_COLUMNS = 96  # up to which it is quicker to work with a row itself than with its key


def _groups(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(each.split(_GROUP_ROWS) for each in tensors), strict=True)


class _Network(nn.Module):
    rows: Tensor
    labels: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.embed, self.key = nn.Linear(columns, _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.label_values = nn.Parameter(torch.empty(2, _WIDTH).uniform_(-1, 1))
        self.widen, self.narrow = nn.Linear(_WIDTH, 2 * _WIDTH), nn.Linear(2 * _WIDTH, _WIDTH, bias=False)
        self.block = nn.Sequential(
            *(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU()),
            *(nn.Dropout(_DROPOUT), nn.Linear(2 * _WIDTH, _WIDTH)),
        )
        self.head = nn.Sequential(nn.LayerNorm(_WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1), nn.Flatten(0))
        self.register_buffer("rows", torch.zeros(0, columns))
        self.register_buffer("labels", torch.zeros(0, dtype=torch.int64))

    @torch.no_grad()
    def _nearest(self, rows: Tensor, weight: Tensor, own: Tensor | None) -> Tensor:
        """Give the numbers (n, context) of the training rows whose keys, without their bias, are nearest."""
        if weight.shape[1] < _WIDTH:
            weight = torch.linalg.qr(weight, mode="r").R  # shorter keys, with the same distances
        keys = linear(rows, weight)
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

    def _shares(self, squares: Tensor) -> Tensor:
        """In training, dropout leaves the first of the shuffled neighbours, and the others need no more work."""
        count = round(squares.shape[1] * (1 - _DROPOUT * self.training))
        return (-squares).softmax(dim=1)[:, :count] * (squares.shape[1] / count)

    def _kept(self, shares: Tensor) -> Tensor:
        """Draw dropout's mask for one group of rows. The batch's groups share it, as drawing is costly."""
        units = self.rows.new_empty(_GROUP_ROWS * self.training, shares.shape[1], 2 * _WIDTH)
        return units.copy_(dropout_mask(units, _DROPOUT))

    def _mix_keys(self, rows: Tensor, context: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Give the neighbours' shares (n, neighbours left), and the sum of their hidden units by those shares.

        The layers up to the first ReLU are linear, so they are applied to each row once, and not to each pair.
        """
        used, context = context.unique(return_inverse=True)
        keys, others = linear(rows, weight), linear(self.rows[used], weight)
        squares = torch.addmm(others.square().sum(dim=1), keys, others.T, alpha=-2).gather(1, context)
        shares = self._shares(squares)
        ours, theirs = self.widen(keys), linear(others, self.widen.weight)
        kept, mixed = self._kept(shares), []
        for own, numbers, own_shares in _groups(ours, context[:, : shares.shape[1]], shares):
            hidden = (own[:, None] - embedding(numbers, theirs)).relu_()
            mixed.append((own_shares[:, None] @ (hidden * kept[: len(own)] if self.training else hidden))[:, 0])
        return shares, torch.cat(mixed)

    def _mix_columns(self, rows: Tensor, context: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Give the same as `_mix_keys`, and need no gradient for each hidden unit of each pair.

        A unit that is on is linear in the pair's difference. So the differences are summed first, over the pairs
        in which the unit is on.
        """
        others = self.rows[context]
        squares = (((others - 2 * rows[:, None]) @ (weight.T @ weight)) * others).sum(dim=2)
        shares = self._shares(squares)
        differences = pad(rows[:, None] - others[:, : shares.shape[1]], (0, 1), value=1)  # the 1 carries the bias
        widen = torch.cat([(self.widen.weight @ weight).T, self.widen.bias[None]])
        kept, mixed = self._kept(shares), []
        for own, weighted in _groups(differences, shares[..., None] * differences):
            with torch.no_grad():
                is_on = (own @ widen).gt_(0)
                if self.training:
                    is_on *= kept[: len(own)]
            mixed.append(((weighted.mT @ is_on) * widen).sum(dim=1))
        return shares, torch.cat(mixed)

    def forward(self, rows: Tensor, own: Tensor | None = None) -> Tensor:
        """`own` numbers rows that are training rows, which may not retrieve themselves.

        Only differences of keys are used, and the layer after the hidden units is applied to their weighted sum.
        """
        weight = self.key.weight @ self.embed.weight
        context = self._nearest(rows, weight, own)
        if self.training:
            context = context.gather(1, torch.rand(context.shape, device=context.device).argsort(dim=1))
        shares, mixed = (self._mix_columns if rows.shape[1] <= _FEW_COLUMNS else self._mix_keys)(rows, context, weight)
        anomalous = (shares * self.labels[context[:, : shares.shape[1]]]).sum(dim=1)
        values = torch.stack([shares.sum(dim=1) - anomalous, anomalous], dim=1) @ self.label_values
        values = self.embed(rows) + values + self.narrow(mixed / (1 - _DROPOUT * self.training))
        return self.head(values + self.block(values))


@dataclass(kw_only=True, eq=False, repr=False)
class TabRS(DeepDetector):
    """TabR-S (Gorishniy et al., ICLR 2024): a classifier that looks up similar training rows, and so keeps them."""

    keeps_rows = True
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
