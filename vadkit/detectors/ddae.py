from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from vadkit.detectors.deep import DeepDetector, adam, layers, shuffled_batches

_LEVELS = 50


class _Network(nn.Module):
    kept: Tensor
    noise: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.denoiser = layers(columns + 4, 512, 512, columns, between=nn.LeakyReLU)
        self.register_buffer("kept", (1 - torch.linspace(1e-4, 0.02, _LEVELS)).cumprod(dim=0))
        self.register_buffer("noise", torch.randn(_LEVELS, columns))

    def denoise(self, rows: Tensor, levels: Tensor, noise: Tensor) -> Tensor:
        kept, angles = self.kept[levels, None], torch.stack([levels, levels / 100], dim=1)
        noisy = kept.sqrt() * rows + (1 - kept).sqrt() * noise
        return self.denoiser(torch.cat([noisy, angles.cos(), angles.sin()], dim=1))

    def forward(self, rows: Tensor) -> Tensor:
        levels = torch.arange(1, _LEVELS, device=rows.device)
        cleaned = (self.denoise(rows, level.expand(len(rows)), self.noise[level]) for level in levels)
        return torch.stack([(rows - each).norm(dim=1) for each in cleaned]).sum(dim=0)


@dataclass(kw_only=True, eq=False, repr=False)
class DDAE(DeepDetector):
    """DDAE (Sattarov et al., KDD 2025): anomalies are denoised badly, at every level of a diffusion's noise.

    The noise for scoring is drawn once, so that a row always gets the same score.
    """

    needs_labels = False

    lr: float = 1e-3
    epochs: int = 100

    def _build(self, columns: int) -> _Network:
        return _Network(columns)

    def _train(self, rows: Tensor, is_anomaly: Tensor) -> None:
        def loss(batch: Tensor) -> Tensor:
            chosen = rows[batch]
            levels = torch.randint(1, _LEVELS, (len(batch),), device=rows.device)
            return mse_loss(self.network_.denoise(chosen, levels, torch.randn_like(chosen)), chosen)

        rest = (~is_anomaly).nonzero()[:, 0]
        size = min((2**power for power in range(3, 14)), key=lambda size: abs(size - len(rest) / 10))
        self._optimise(loss, shuffled_batches(rest, size), adam(self.network_, self.lr), self.epochs)
