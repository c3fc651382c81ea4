import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from vadkit.detectors.deep import DeepDetector, adam, draw, layers


@dataclass(kw_only=True, eq=False, repr=False)
class RoSAS(DeepDetector):
    """RoSAS (Xu et al., IP&M 2023): mixtures of rows get mixtures of their labels, beside a triplet loss.

    The score is the value before the final tanh, which has the same order and no ties.
    """

    margin: float = 2.0
    lr: float = 5e-3
    weight_decay: float = 1e-4
    epochs: int = 200
    steps_an_epoch: int = 16
    batch_size: int = 64

    def _build(self, columns: int) -> nn.Module:
        embed = layers(columns, columns + math.trunc((128 - columns) / 2), 128, between=nn.LeakyReLU, bias=False)
        return nn.Sequential(embed, nn.Linear(128, 64, bias=False), nn.LeakyReLU(), nn.Linear(64, 1), nn.Flatten(0))

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        embed, head = self.network_[0], self.network_[1:]
        rest, steps, size = (~is_anomaly).nonzero()[:, 0], self.steps_an_epoch, self.batch_size
        targets = torch.tensor([-1.0, -1, 1], device=rows.device).repeat_interleave(size)
        last_means = torch.ones(2, device=rows.device)
        seen: list[Tensor] = []

        def batches() -> Tensor:
            if seen:
                last_means.copy_(torch.stack(seen).mean(dim=0))
                seen.clear()
            lists = torch.ones(2 * steps, len(rest)).multinomial(size, replacement=len(rest) < size)
            return torch.cat([rest[lists].view(steps, -1), draw(is_anomaly, steps, size)], dim=1)

        def loss(batch: Tensor) -> Tensor:
            chosen, partners = rows[batch], torch.randperm(len(batch), device=rows.device)
            shares = (torch.rand_like(targets) * math.pi / 2).sin().square()  # Beta(0.5, 0.5)
            embedded = embed(torch.cat([chosen, chosen[partners].lerp(chosen, shares[:, None])]))
            scores, mixed = head(embedded).tanh().chunk(2)
            triplets = embedded[: len(batch)].unflatten(0, (3, size))
            near, far = (triplets[1:] - triplets[0]).norm(dim=-1)
            mixing = sum(smooth_l1_loss(mixed, each[partners].lerp(each, shares)) for each in (targets, scores))
            terms = torch.stack([(near - far + self.margin).relu().mean(), torch.as_tensor(mixing)])
            seen.append(terms.detach())
            weights = ((terms / (2 * last_means + 1e-8)).clamp(max=10) * (last_means > 0)).softmax(dim=0)
            return weights @ terms + 0.01 * triplets.sum(dim=0).norm()

        self._optimise(loss, batches, adam(self.network_, self.lr, self.weight_decay), self.epochs)
