"""MViT (Fan et al., 2021) on a clip of 16 frames, with fused attention."""

from typing import Any

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class FusedAttention(nn.Module):
    """pytorchvideo's pooling attention, without its (heads, queries, keys) matrix in memory."""

    def __init__(self, attention: Any) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, tokens: Tensor, grid: list[int]) -> tuple[Tensor, list[int]]:
        """Map (B, N, C) on a (time, height, width) grid to (B, pooled N, C) and the pooled grid."""
        inner = self.attention
        projected = (
            rearrange(layer(tokens), "b n (heads c) -> b heads n c", heads=inner.num_heads)
            for layer in (inner.q, inner.k, inner.v)
        )
        queries, grid, keys, _, values, _ = inner._qkv_pool(*projected, grid)
        mixed = scaled_dot_product_attention(queries, keys, values, scale=inner.scale)
        return inner.proj(mixed.transpose(1, 2).flatten(2)), grid


class MViT(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        for block in model.blocks:
            block.attn = FusedAttention(block.attn)
        model.head = model.head.sequence_pool
        # The recipe doubles each frame, and the patches step by two: so two of their three taps in time
        # always fall on the same frame, and can be summed.
        doubled = model.patch_embed.patch_model
        before, first, second = doubled.weight.detach().unbind(dim=2)
        single = nn.Conv3d(3, doubled.out_channels, (2, 7, 7), stride=(1, 4, 4), padding=(0, 3, 3))
        single.load_state_dict({"weight": torch.stack([before, first + second], dim=2), "bias": doubled.bias})
        model.patch_embed.patch_model = nn.Sequential(nn.ConstantPad3d((0, 0, 0, 0, 1, 0), 0.0), single)
        self.model = model

    def forward(self, clips: Tensor) -> Tensor:
        return self.model(clips)
