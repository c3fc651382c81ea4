"""MViT-B 32x3 (Fan et al., 2021) on a clip of 16 frames, with fused attention.

Layers have the names that they have in pytorchvideo's checkpoint. Tokens are (B, 1 + T × H × W, C): the class token,
and then a grid whose time always has 16 steps.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from vadkit.extract.backbones.resnet3d import KINETICS_CLASSES, conv, in_turn

_STEPS, _FIRST_SIDE = 16, 56  # of the grid
_HEAD_DIM = 96
_STAGE_DEPTHS = 1, 2, 11, 2  # each stage doubles the channels, and halves the grid's side
_NORM_EPSILON = 1e-6  # but for the norms after pooling, which have torch's default


def _pooled(tokens: Tensor, pool: nn.Module, side: int) -> Tensor:
    """Apply a 3D layer to the grid of `side` × `side` in (B, 1 + N, C), and pass the class token by."""
    grid = rearrange(tokens[:, 1:], "b (t h w) c -> b c t h w", h=side, w=side)
    return torch.cat([tokens[:, :1], rearrange(pool(grid), "b c t h w -> b (t h w) c")], dim=1)


class PoolingAttention(nn.Module):
    """Each head's keys and values are pooled, and so are its queries where the grid shrinks."""

    def __init__(self, dim: int, side: int, *, shrinks: bool, key_stride: int) -> None:
        super().__init__()
        self.heads, self.side, self.shrinks = dim // _HEAD_DIM, side, shrinks
        self.q, self.k, self.v, self.proj = (nn.Linear(dim, dim) for _ in range(4))
        if shrinks:
            self.pool_q, self.norm_q = self._pool_and_norm(2)
        self.pool_k, self.norm_k = self._pool_and_norm(key_stride)
        self.pool_v, self.norm_v = self._pool_and_norm(key_stride)

    @staticmethod
    def _pool_and_norm(stride: int) -> tuple[nn.Module, nn.Module]:
        return conv(_HEAD_DIM, _HEAD_DIM, (3, 3, 3), (1, stride, stride), groups=_HEAD_DIM), nn.LayerNorm(_HEAD_DIM)

    def forward(self, tokens: Tensor, wanted: slice) -> Tensor:
        """Give the `wanted` tokens, each of which attends to all."""
        queries, keys, values = (
            rearrange(projected, "b n (heads c) -> (b heads) n c", heads=self.heads)
            for projected in (self.q(tokens[:, wanted]), self.k(tokens), self.v(tokens))
        )
        if self.shrinks:
            queries = self.norm_q(_pooled(queries, self.pool_q, self.side))
        keys = self.norm_k(_pooled(keys, self.pool_k, self.side))
        values = self.norm_v(_pooled(values, self.pool_v, self.side))
        # The fused kernels, which keep no (queries, keys) matrix in memory, want the heads on an axis of their own.
        mixed = scaled_dot_product_attention(*(each.unflatten(0, (-1, self.heads)) for each in (queries, keys, values)))
        return self.proj(rearrange(mixed, "b heads n c -> b n (heads c)"))


class MultiscaleBlock(nn.Module):
    def __init__(self, dim: int, outputs: int, attention: PoolingAttention) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(dim, _NORM_EPSILON)
        self.attn = attention
        self.norm2 = nn.LayerNorm(dim, _NORM_EPSILON)
        self.mlp = in_turn(fc1=nn.Linear(dim, 4 * dim), act=nn.GELU(), fc2=nn.Linear(4 * dim, outputs))
        self.proj = nn.Linear(dim, outputs) if outputs != dim else None
        self.pool_skip = nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)) if attention.shrinks else None

    def forward(self, tokens: Tensor, wanted: slice = slice(None)) -> Tensor:
        skipped = tokens[:, wanted] if self.pool_skip is None else _pooled(tokens, self.pool_skip, self.attn.side)
        tokens = skipped + self.attn(self.norm1(tokens), wanted)
        normed = self.norm2(tokens)
        return (tokens if self.proj is None else self.proj(normed)) + self.mlp(normed)


class PositionalEncoding(nn.Module):
    """Puts the class token before the patches, and adds positions that are learnt apart for space and time."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 1, dim))
        self.pos_embed_spatial = nn.Parameter(torch.zeros(1, _FIRST_SIDE**2, dim))
        self.pos_embed_temporal = nn.Parameter(torch.zeros(1, _STEPS, dim))
        self.pos_embed_class = nn.Parameter(torch.zeros(1, 1, dim))

    def forward(self, patches: Tensor) -> Tensor:
        """Map (B, C, T, H, W) to tokens."""
        positions = (self.pos_embed_temporal[:, :, None] + self.pos_embed_spatial[:, None]).flatten(1, 2)
        first = (self.cls_token + self.pos_embed_class).expand(patches.shape[0], -1, -1)
        return torch.cat([first, patches.flatten(2).transpose(1, 2) + positions], dim=1)


def _blocks() -> nn.Sequential:
    blocks, side = [], _FIRST_SIDE
    for stage, depth in enumerate(_STAGE_DEPTHS):
        dim = _HEAD_DIM * 2**stage
        for index in range(depth):
            shrinks = stage > 0 and index == 0
            widens = stage < len(_STAGE_DEPTHS) - 1 and index == depth - 1
            attention = PoolingAttention(dim, side, shrinks=shrinks, key_stride=8 // 2**stage)
            blocks.append(MultiscaleBlock(dim, 2 * dim if widens else dim, attention))
            if shrinks:
                side //= 2
    return nn.Sequential(*blocks)


def mvit_base_32x3() -> nn.ModuleDict:
    """Make the checkpoint's layers. A store made with `--weights random` is tied to these draws and their order."""
    model = nn.ModuleDict(
        {
            "patch_embed": in_turn(patch_model=nn.Conv3d(3, _HEAD_DIM, (3, 7, 7), (2, 4, 4), (1, 3, 3))),
            "cls_positional_encoding": PositionalEncoding(_HEAD_DIM),
            "blocks": _blocks(),
            "norm_embed": nn.LayerNorm(768, _NORM_EPSILON),
            "head": in_turn(proj=nn.Linear(768, KINETICS_CLASSES)),
        }
    )
    for positions in model["cls_positional_encoding"].parameters():
        nn.init.trunc_normal_(positions, std=0.02)
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            nn.init.trunc_normal_(layer.weight, std=0.02)
            nn.init.zeros_(layer.bias)
    return model


class MViT(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        # The recipe doubles each frame, and the patches step by two: so two of their three taps in time
        # always fall on the same frame, and can be summed.
        doubled = model.get_submodule("patch_embed.patch_model").state_dict()
        before, first, second = doubled["weight"].unbind(dim=2)
        single = nn.Conv3d(3, _HEAD_DIM, (2, 7, 7), stride=(1, 4, 4), padding=(0, 3, 3))
        single.load_state_dict({"weight": torch.stack([before, first + second], dim=2), "bias": doubled["bias"]})
        self.patches = nn.Sequential(nn.ConstantPad3d((0, 0, 0, 0, 1, 0), 0.0), single)
        self.positions = model.get_submodule("cls_positional_encoding")
        self.blocks = model.get_submodule("blocks")
        self.norm = model.get_submodule("norm_embed")

    def forward(self, clips: Tensor) -> Tensor:
        """Map (B, 3, 16, 224, 224) to the class token, (B, 768)."""
        *earlier, last = self.blocks.children()
        tokens = self.positions(self.patches(clips))
        for block in earlier:
            tokens = block(tokens)
        return self.norm(last(tokens, wanted=slice(1))[:, 0])
