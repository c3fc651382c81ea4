"""The one trainer of the detectors that are neural networks."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vadkit.detectors.base import Detector
from vadkit.errors import VadkitError
from vadkit.machine import resolve_devices
from vadkit.progress import progress_bar

Batches = Callable[[], Iterable[Tensor]]  # gives one epoch's batches, as row numbers


def shuffled_batches(rows: Tensor, size: int, *, whole_only: bool = False) -> Batches:
    """Walk through the row numbers `rows` in a new order each epoch."""
    size = min(size, len(rows))
    used = len(rows) - len(rows) % size * whole_only
    return lambda: rows[torch.randperm(len(rows))[:used]].split(size)


def balanced_batches(is_anomaly: Tensor, size: int, steps: int) -> Batches:
    """Draw half of each batch from the unlabelled rows and then half from the anomalies, with replacement."""
    groups = [(is_anomaly == label).nonzero()[:, 0] for label in (False, True)]
    shape = steps, max(1, size // 2)
    return lambda: torch.cat([group[torch.randint(len(group), shape)] for group in groups], dim=1)


@dataclass(kw_only=True, eq=False, repr=False)
class DeepDetector(Detector):
    device: str = "auto"

    def _build(self, columns: int) -> nn.Module:
        """Make the network, which maps rows (n, d) to scores (n,)."""
        raise NotImplementedError

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        """Call `_optimise` for each stage."""
        raise NotImplementedError

    def _fit(self, rows: np.ndarray, is_anomaly: np.ndarray, seed: int) -> None:
        device = resolve_devices(self.device)[0]
        with torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
            torch.manual_seed(seed)
            self.network_: Any = self._build(rows.shape[1]).to(device)
            self._train(torch.from_numpy(rows).to(device), torch.from_numpy(is_anomaly).to(device))
        self.network_.eval()

    def _optimise(
        self,
        loss: Callable[[Tensor], Tensor],
        batches: Batches,
        optimizer: torch.optim.Optimizer,
        epochs: int,
        *,
        clip_norm: float | None = None,
        keep_best: bool = False,
    ) -> None:
        """Minimise the loss of each batch. With `keep_best`, end on the epoch of the lowest training loss."""
        self.network_.train()
        best, lowest = None, math.inf
        step = partial(self._step, loss, optimizer, clip_norm)
        with progress_bar("Training", total=epochs, unit="epochs", show=self.verbose) as bar:
            for epoch in range(epochs):
                mean = torch.stack([step(batch) for batch in batches()]).mean().item()
                if not math.isfinite(mean):
                    raise VadkitError(f"The loss is not finite in epoch {epoch + 1}. Lower the setting lr.")
                if keep_best and mean < lowest:
                    best, lowest = {key: value.clone() for key, value in self.network_.state_dict().items()}, mean
                self.losses_.append(mean)
                bar.update()
        if best:
            self.network_.load_state_dict(best)

    def _step(
        self, loss: Callable[[Tensor], Tensor], optimizer: torch.optim.Optimizer, clip_norm: float | None, batch: Tensor
    ) -> Tensor:
        value = loss(batch)
        optimizer.zero_grad()
        value.backward()
        if clip_norm:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], clip_norm)
        optimizer.step()
        return value.detach()

    def _score(self, rows: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.network_(torch.from_numpy(rows).to(next(self.network_.parameters()).device)).cpu().numpy()

    def _state(self) -> dict[str, np.ndarray]:
        return {key: value.cpu().numpy() for key, value in self.network_.state_dict().items()}

    def _restore(self, state: dict[str, np.ndarray]) -> None:
        with torch.device("meta"):
            network = self._build(self.n_features_in_)
        network.load_state_dict({key: torch.tensor(value) for key, value in state.items()}, assign=True)
        self.network_ = network.to(resolve_devices(self.device)[0]).eval()
