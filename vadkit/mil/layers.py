"""Pieces that several methods share. Sequences are (B, T, channels)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


def linear(inputs: int, outputs: int, initialise: Any) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    initialise(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class TimeConv(nn.Conv1d):
    """A convolution over time, zero-padded to keep the length."""

    def __init__(self, inputs: int, outputs: int, kernel: int, *, dilation: int = 1, bias: bool = True) -> None:
        super().__init__(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=bias)

    def forward(self, steps: Tensor) -> Tensor:
        return super().forward(steps.mT).mT


class TimeBatchNorm(nn.BatchNorm1d):
    def forward(self, steps: Tensor) -> Tensor:
        return super().forward(steps.reshape(-1, steps.shape[-1])).view(steps.shape)


def time_gaps(like: Tensor) -> Tensor:
    """Give |i - j| as (T, T), for a sequence `like`."""
    times = torch.arange(like.shape[-2], device=like.device, dtype=like.dtype)
    return (times[:, None] - times).abs()


def nearness(like: Tensor) -> Tensor:
    """Give exp(-|i - j| / e) as (T, T)."""
    gaps = time_gaps(like)
    # Further out the values approach the denormal range, where a CPU multiplies very slowly.
    return (-gaps.clamp(max=64) / math.e).exp() * (gaps < 64)


class GlobalLocalLayer(nn.Module):
    """UR-DMU's transformer layer: each head attends once by content, and once by nearness in time."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 2048, bias=False))
        self.merge = nn.Sequential(nn.Linear(1024, 512), nn.Dropout(dropout))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(512),
            nn.Linear(512, 512),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(512, 512),
            nn.Dropout(dropout),
        )

    def forward(self, steps: Tensor) -> Tensor:
        query, key, value, local = self.project(steps).unflatten(-1, (4, 4, 128)).permute(2, 0, 3, 1, 4)
        near = nearness(steps)
        heads = torch.cat([scaled_dot_product_attention(query, key, value), near / near.sum(dim=0) @ local], dim=-1)
        steps = steps + self.merge(heads.transpose(1, 2).flatten(2))
        return steps + self.feed_forward(steps)


def global_local_encoder(feature_dim: int, dropout: float) -> nn.Sequential:
    """Map (B, T, D) to (B, T, 512)."""
    return nn.Sequential(TimeConv(feature_dim, 512, 3), nn.ReLU(), GlobalLocalLayer(dropout), GlobalLocalLayer(dropout))
