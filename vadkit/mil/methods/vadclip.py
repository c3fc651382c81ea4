import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool1d, cross_entropy, normalize, pad

from vadkit._runtime.settings import require
from vadkit.errors import VadkitError
from vadkit.mil.layers import TimeConv, nearness
from vadkit.mil.losses import bag_bce, top_sixteenth
from vadkit.mil.method import Config, Method, Stage
from vadkit.mil.training_set import TrainingSet
from vadkit.mil.windows import Window
from vadkit.words.networks import CLIP_BACKBONES, ImageTextNetwork, NetworkConfig
from vadkit.words.text_half import TextHalf

log = logging.getLogger(__name__)

_POSITIONS = 256
_CLIP_CONTEXT = 77  # tokens
_LEARNED_TOKENS = 10  # on either side of a class's name


@dataclass(frozen=True, kw_only=True)
class VadCLIPConfig(Config):
    optimizer: str = "adamw"
    lr: float = 2e-5
    weight_decay: float = 1e-2
    batch_size: int = 32  # crops
    epochs: int = 10
    min_steps: int = 200
    lr_drops: tuple[float, ...] = (0.4, 0.8)
    text_encoder: str = "auto"  # the features' own, if any; or clip, xclip or a folder
    attention_window: int = 8
    text_weight: float = 0.1
    score_by_text: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "attention_window", self.attention_window > 0, "more than 0")


def _named_network(text_encoder: str) -> ImageTextNetwork:
    if text_encoder in CLIP_BACKBONES:
        return ImageTextNetwork(CLIP_BACKBONES[text_encoder])
    if not os.path.isfile(os.path.join(text_encoder, "tokenizer.json")):
        raise VadkitError(
            f"{text_encoder}: holds no text encoder. Use --set text_encoder=auto, clip or xclip, or a folder with "
            "CLIP's tokenizer.json and weights."
        )
    return ImageTextNetwork(os.path.abspath(text_encoder))


def prompted_tokens(text_half: TextHalf, names: Sequence[str]) -> Tensor:
    """Give tokens (names, length) in which each name stands between two runs of -1, the learned prompt's places."""
    gap, rows = [-1] * _LEARNED_TOKENS, []
    for name in names:
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name)  # RoadAccidents and road_accidents are two words
        start, own, end = text_half.tokenize(words)
        room = text_half.context - len(start) - len(end) - 2 * _LEARNED_TOKENS
        rows.append([*start, *gap, *own[:room], *gap, *end])
    return text_half.pad(rows)


class _QuickGELU(nn.Module):
    def forward(self, values: Tensor) -> Tensor:
        return values * (1.702 * values).sigmoid()


def _mlp() -> nn.Sequential:
    return nn.Sequential(nn.Linear(512, 2048), _QuickGELU(), nn.Linear(2048, 512))


class _GraphBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(512, 256, bias=False), nn.Linear(256, 256, bias=False)
        self.shortcut, self.activation = TimeConv(512, 256, 5), _QuickGELU()
        for layer in (self.first, self.second):
            nn.init.xavier_uniform_(layer.weight)

    def forward(self, steps: Tensor, graph: Tensor) -> Tensor:
        hidden = self.activation(graph @ self.first(steps) + self.shortcut(steps))
        return self.activation(graph @ self.second(hidden) + hidden)


class VadCLIP(Method):
    """VadCLIP (Wu et al., AAAI 2024): one branch scores segments, and one matches them with the classes' names.

    Nothing is padded, and test videos are cut to the length that was trained, so no untrained position is used.
    The names' codes are kept, so a trained model needs no text encoder. K counts the classes, normal first.
    """

    config_type = VadCLIPConfig
    needs_classes = True
    class_codes: Tensor

    def __init__(self, feature_dim: int, config: VadCLIPConfig, classes: Sequence[str] = ()) -> None:
        super().__init__(feature_dim, config)
        self.embed = nn.Linear(feature_dim, 512)
        self.positions = nn.Parameter(0.01 * torch.randn(_POSITIONS, 512))
        self.prompt = nn.Parameter(0.01 * torch.randn(_CLIP_CONTEXT, 512))  # `stages` gives it its true shape
        self.local_layers = nn.ModuleList(
            nn.TransformerEncoderLayer(512, 1, 2048, 0.0, _QuickGELU(), batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.by_similarity, self.by_distance = _GraphBranch(), _GraphBranch()
        self.merge, self.text_mlp, self.visual_mlp, self.head = nn.Linear(512, 512), _mlp(), _mlp(), nn.Linear(512, 1)
        self.register_buffer("class_codes", torch.zeros(1 + len(classes), 512))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        # The first format did not list the classes, so only its weights say how many there are.
        self.class_codes = self.class_codes.new_empty(len(state[f"{prefix}class_codes"]), 512)
        self.prompt.data = self.prompt.new_empty(state[f"{prefix}prompt"].shape)
        super()._load_from_state_dict(state, prefix, *rest)

    def window(self, segments: int) -> Window:
        return Window(min(segments, _POSITIONS))

    def encode(self, bags: Tensor) -> tuple[Tensor, Tensor]:
        """Map (B, T, D) to features (B, T, 512) and logits (B, T)."""
        steps = self.embed(bags) + self.positions[: bags.shape[1]]
        groups = torch.arange(bags.shape[1], device=bags.device) // self.config.attention_window
        for layer in self.local_layers:
            steps = layer(steps, src_mask=groups[:, None] != groups)
        cosines = normalize(steps, dim=-1) @ normalize(steps, dim=-1).mT
        similarity = (cosines * (cosines > 0.7)).softmax(dim=-1)
        branches = [self.by_similarity(steps, similarity), self.by_distance(steps, nearness(steps))]
        features = self.merge(torch.cat(branches, dim=-1))
        return features, self.head(features + self.visual_mlp(features)).squeeze(-1)

    def _match(self, features: Tensor, logits: Tensor, codes: Tensor) -> Tensor:
        """Give (B, T, K)."""
        prompted = codes + normalize(logits[:, None] @ features, dim=-1)
        return normalize(features, dim=-1) @ normalize(prompted + self.text_mlp(prompted), dim=-1).mT / 0.07

    def class_logits(self, bags: Tensor) -> Tensor:
        """Map (B, T, D) to (B, T, K)."""
        return self._match(*self.encode(bags), self.class_codes)

    def class_scores(self, bags: Tensor) -> Tensor:
        return self.class_logits(bags).softmax(dim=-1)[..., 1:]

    def class_evidence(self, bags: Tensor) -> Tensor:
        return self.class_logits(bags)[..., 1:]

    def forward(self, bags: Tensor) -> Tensor:
        if self.config.score_by_text:
            return 1 - self.class_logits(bags).softmax(dim=-1)[..., 0]
        return self.encode(bags)[1].sigmoid()

    def _class_coder(self, data: TrainingSet) -> Callable[[], Tensor]:
        """Shape the prompt, and give the function that makes the classes' codes (K, 512) from it."""
        names = ["normal", *data.class_names]
        named = None if self.config.text_encoder == "auto" else _named_network(self.config.text_encoder)
        if data.phrases and named in (None, data.phrases.network):
            text_half = data.phrases.load_text_half()
            encode = self._prompted(text_half, names, data.device)
            # The layer that takes in the pictures takes in the words too, so that they stay in one space.
            return lambda: self.embed(pad(encode(), (0, data.dim - text_half.dim)))
        if named:
            log.warning(
                "VadCLIP: unless these features come from the same network as the text encoder %s, the classes' "
                "names give only arbitrary codes to start from, and its text branch is an ordinary classifier.",
                self.config.text_encoder,
            )
            return self._prompted(TextHalf(named, NetworkConfig("clip"), named.checkpoint()), names, data.device)
        log.warning(
            "VadCLIP: no image-text network is known to have made these features, so it reads no words. Its text "
            "branch is an ordinary classifier, with one learned code a class. For words, extract with --backbone "
            "siglip2, clip or xclip."
        )
        self.prompt = nn.Parameter(0.5 * torch.randn(len(names), 512).to(data.device))  # about as long as CLIP's codes
        return self.prompt.clone

    def _prompted(self, text_half: TextHalf, names: Sequence[str], device: str) -> Callable[[], Tensor]:
        tokens = prompted_tokens(text_half.to(device), names)
        if self.prompt.shape != (text_half.context, text_half.token_dim):
            self.prompt = nn.Parameter(0.01 * torch.randn(text_half.context, text_half.token_dim).to(device))
        return lambda: text_half.embed(tokens, self.prompt)

    def stages(self, data: TrainingSet) -> list[Stage]:
        data, names = data.by_crop(), data.class_names
        class_codes = self._class_coder(data)
        members = [[not own, *(name in own for name in names)] for own in data.classes]
        targets = normalize(torch.tensor(members, dtype=torch.float32, device=data.device), p=1)

        def losses(random: np.random.Generator) -> Iterator[Tensor]:
            for indices in map(np.concatenate, data.pairs(self.config.batch_size, random)):
                bags, codes = data.read(indices)[:, 0], class_codes()
                if bags.shape[1] > _POSITIONS:
                    bags = adaptive_avg_pool1d(bags.mT, _POSITIONS).mT
                features, logits = self.encode(bags)
                by_class = top_sixteenth(self._match(features, logits, codes).mT)
                yield self.objective(logits.sigmoid().unflatten(0, (2, -1)), by_class, targets[indices], codes)

        def keep_codes() -> None:
            self.class_codes = class_codes()

        steps = data.pair_count(self.config.batch_size)
        return [
            Stage(
                config=self.config, parameters=self.parameters(), steps_an_epoch=steps, losses=losses, finish=keep_codes
            )
        ]

    def objective(self, scores: Tensor, by_class: Tensor, targets: Tensor, codes: Tensor) -> Tensor:
        """Take scores (2, B, T), pooled class logits and their targets (2 × B, K), and the codes (K, 512)."""
        likeness = torch.cosine_similarity(codes[:1], codes[1:]).abs().mean()
        return bag_bce(top_sixteenth(scores)) + cross_entropy(by_class, targets) + self.config.text_weight * likeness
