import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn
from torch.nn.functional import softplus

from vadkit.detectors.deep import DeepDetector, descend, distances, layers

_CLUSTERS, _MOST_ROWS_A_BATCH = 10, 4096


def _started(network: nn.Sequential, initialise: Any) -> nn.Sequential:
    for name, values in network.named_parameters():
        (initialise if name.endswith("weight") else nn.init.zeros_)(values)
    return network


def _classifier(columns: int, hidden: int) -> nn.Sequential:
    return _started(layers(columns, hidden, 10, 1), nn.init.kaiming_normal_)


def _sgd(module: nn.Module, lr: float) -> torch.optim.SGD:
    return torch.optim.SGD(module.parameters(), lr, momentum=0.9, weight_decay=1e-6, fused=True)


def _clusters(rows: Tensor) -> list[Tensor]:
    if len(rows) <= _CLUSTERS:
        return list(rows[:, None])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct rows than clusters
        found = KMeans(_CLUSTERS, random_state=int(torch.randint(2**31, ()))).fit_predict(rows.cpu().numpy())
    return [rows[found == cluster] for cluster in sorted(set(found))]


def _some(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]


def _are_mixed(real: Tensor, fake: Tensor, threshold: float) -> bool:
    probes = real[torch.randperm(len(real))[:20]]
    # The nearest of all is the probe itself.
    nearest = torch.cdist(probes, torch.cat([real, fake])).topk(len(probes) + 1, largest=False).indices[:, 1:]
    return bool(((nearest >= len(real)).float().mean(dim=1) > threshold).float().mean() > threshold)


class _GAN:
    def __init__(self, like: Tensor, hidden: int) -> None:
        self._columns, self._device = like.shape[1], like.device
        self._generator = _started(layers(*[self._columns] * 3), nn.init.eye_).append(nn.ReLU()).to(like.device)
        self._critic = _classifier(self._columns, hidden).to(like.device)
        self._optimizers = _sgd(self._generator, 1e-4), _sgd(self._critic, 1e-2)

    def generate(self, count: int) -> Tensor:
        return self._generator(torch.rand(count, self._columns, device=self._device))

    def step(self, real: Tensor) -> Tensor:
        """Train once on these rows, and give as many generated ones."""
        fake = self.generate(len(real))
        for_real, for_fake = self._critic(torch.stack([real, fake.detach()]))
        descend((softplus(-for_real) + softplus(for_fake)).mean() / 2, self._optimizers[1])
        descend(softplus(-self._critic(fake)).mean(), self._optimizers[0])
        return fake.detach()


@dataclass(kw_only=True, eq=False, repr=False)
class DualMGAN(DeepDetector):
    """Dual-MGAN (Li et al., TKDD 2022): small GANs multiply the anomalies and make near-normal negatives.

    The score is the classifier's logit. An epoch is one batch.
    """

    lr: float = 1e-3
    epochs: int = 1000
    growing_steps: int = 2000
    width: int = 1000  # or the number of rows, if that is less

    def _build(self, columns: int) -> nn.Module:
        return _classifier(columns, self.width_).insert(4, nn.Dropout(0.2)).append(nn.Flatten(0))

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        self.width_ = min(len(rows), self.width)
        super()._fit(rows, is_anomaly, seed)

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        self.width_ = len(state["0.weight"])
        super()._restore(state)

    def _grow(self, cluster: Tensor, factor: int, rows: Tensor) -> Tensor:
        """Give `factor` times as many rows like the cluster's: generated, or where that fails its own again."""
        gan, wanted, kept = _GAN(rows, self.width_), (factor - 1) * len(cluster), cluster[:0]
        if len(cluster) == 1:
            reach = distances(cluster, rows).kthvalue(min(5, len(rows))).values
        else:
            reach = torch.pdist(cluster[:_CLUSTERS]).mean()

        def near(candidates: Tensor) -> Tensor:
            return candidates[distances(candidates, cluster).mean(dim=1) <= reach].detach()

        for _ in range(self.growing_steps * (wanted > 0)):
            fake = gan.step(cluster)
            if len(cluster) > _CLUSTERS:
                kept = gan.generate(wanted).detach() if _are_mixed(cluster, fake, 0.4) else kept
            elif len(found := near(fake)):
                kept = torch.cat([kept, found, near(gan.generate(wanted))])
            if len(kept) >= wanted:
                return torch.cat([cluster, kept[:wanted]])
        return torch.cat([cluster, _some(cluster, wanted)])

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        rest, half = rows[~is_anomaly], min(len(rows) // 5 + 1, _MOST_ROWS_A_BATCH) / 2
        factor = math.ceil(len(rest) / int(is_anomaly.sum()))
        grown = [self._grow(cluster, factor, rows) for cluster in _clusters(rows[is_anomaly])]
        clusters, grown_rows = _clusters(rest), sum(map(len, grown))
        gans = [_GAN(rows, self.width_) for _ in clusters]
        is_active = [True] * len(gans)

        def loss(_batch: Any) -> Tensor:
            normal = [_some(each, max(2, math.ceil(half * len(each) / len(rest)))) for each in clusters]
            for place, (gan, real) in enumerate(zip(gans, normal, strict=True)):
                is_active[place] = is_active[place] and not _are_mixed(real, gan.step(real), 0.2)
            with torch.no_grad():
                anomalous = [_some(each, math.ceil(half * len(each) / grown_rows)) for each in grown]
                anomalous += [gan.generate(math.ceil(half / len(gans))) for gan in gans]
            logits, count = self.network_(torch.cat(normal + anomalous)), sum(map(len, normal))
            return softplus(torch.cat([logits[:count], -logits[count:]])).mean()

        self._optimise(loss, lambda: [rows], _sgd(self.network_, self.lr), self.epochs)
