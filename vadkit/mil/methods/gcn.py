from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool1d, normalize

from vadkit.mil.losses import bce
from vadkit.mil.method import Config, Method, Stage
from vadkit.mil.training_set import TrainingSet

_REACH = 4  # segments on either side of a confident one that join the graph


@dataclass(frozen=True, kw_only=True)
class GCNConfig(Config):
    optimizer: str = "adam"
    lr: float = 1e-3
    weight_decay: float = 0.0
    batch_size: int = 64  # segments
    epochs: int = 10  # of the classifier, in each round
    min_steps: int = 0
    dropout: float = 0.5
    rounds: int = 3
    cleaner_lr: float = 1e-4
    cleaner_epochs: int = 8
    cleaner_dropout: float = 0.6
    confident_share: float = 0.3
    consistency_weight: float = 0.8


class _Cleaner(nn.Module):
    def __init__(self, feature_dim: int, dropout: float) -> None:
        super().__init__()
        self.embed = _hidden_layers(feature_dim, dropout)
        # Each holds both branches: by time, and by similarity.
        self.first = nn.Parameter(torch.empty(2, 128, 32).uniform_(-(32**-0.5), 32**-0.5))
        self.second = nn.Parameter(torch.empty(2, 32, 1).uniform_(-1, 1))

    def forward(self, segments: Tensor, times: Tensor) -> Tensor:
        """Map one video's (T, D), at places `times` (T,) in it, to probabilities (T,)."""
        hidden = self.embed(segments)
        unit = normalize(hidden)
        graphs = torch.stack([(-(times[:, None] - times).abs().clamp(max=30)).exp(), unit @ unit.T])
        scale = graphs.sum(dim=-1, keepdim=True).clamp_min(1e-6).rsqrt()
        graphs = scale * graphs * scale.mT
        return (graphs @ (graphs @ hidden @ self.first).relu() @ self.second).mean(dim=0).squeeze(-1).sigmoid()


def _hidden_layers(feature_dim: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(feature_dim, 512), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(512, 128), nn.ReLU(), nn.Dropout(dropout)),
    )


def confident_segments(scores: Tensor, share: float) -> Tensor:
    """Map scores (B, C, T) to a mask (B, T) of the least doubtful segments, at least two.

    Doubt is the variance over crops or, with one crop, that of the predicted label, s(1 - s).
    """
    doubt = scores.var(dim=1) if scores.shape[1] > 1 else (scores * (1 - scores))[:, 0]
    second_least = doubt.kthvalue(min(2, doubt.shape[-1]), keepdim=True).values
    return doubt <= doubt.quantile(share, dim=-1, keepdim=True).maximum(second_least)


class GCNAnomaly(Method):
    """GCN-Anomaly (Zhong et al., CVPR 2019): a graph network cleans the copied labels of a segment classifier.

    As in WSADBench, the backbone stays frozen. Unlike it, normal videos keep the label 0, and the graph measures
    time by a segment's place in the video.
    """

    config_type = GCNConfig

    def __init__(self, feature_dim: int, config: GCNConfig) -> None:
        super().__init__(feature_dim, config)
        self.classifier = nn.Sequential(_hidden_layers(feature_dim, config.dropout), nn.Linear(128, 1))
        self.cleaner = _Cleaner(feature_dim, config.cleaner_dropout)

    def forward(self, bags: Tensor) -> Tensor:
        return self.classifier(bags).squeeze(-1).sigmoid()

    def stages(self, data: TrainingSet) -> list[Stage]:
        config = self.config
        self.notes["targets"] = torch.tensor(data.labels, device=data.device).float()[:, None].repeat(1, data.segments)
        blocks = [min(data.block_size, len(data) - start) for start in range(0, len(data), data.block_size)]
        classify = Stage(
            config=config,
            parameters=list(self.classifier.parameters()),
            steps_an_epoch=sum(-(-videos * data.segments // config.batch_size) for videos in blocks),
            losses=partial(self._classifier_losses, data),
            finish=partial(self._predict, data),
        )
        clean = Stage(
            config=replace(
                config, optimizer="sgd", lr=config.cleaner_lr, weight_decay=5e-4, epochs=config.cleaner_epochs
            ),
            parameters=list(self.cleaner.parameters()),
            steps_an_epoch=len(data),
            losses=partial(self._cleaner_losses, data),
            finish=partial(self._relabel, data),
        )
        return [classify, *[clean, classify] * config.rounds]

    def _classifier_losses(self, data: TrainingSet, random: np.random.Generator) -> Iterator[Tensor]:
        # Segments are shuffled inside random blocks of videos, which bounds the memory.
        for videos in data.shuffled(data.block_size, random):
            rows, targets = data.read(videos).mean(dim=1).flatten(0, 1), self.notes["targets"][videos].flatten()
            for batch in torch.from_numpy(random.permutation(len(rows))).split(self.config.batch_size):
                yield binary_cross_entropy_with_logits(self.classifier(rows[batch]).squeeze(-1), targets[batch])

    def _predict(self, data: TrainingSet) -> None:
        scores = torch.cat([self(block) for block in data.blocks()])
        self.notes["predicted"] = scores.mean(dim=1) * torch.tensor(data.labels, device=data.device)[:, None]
        self.notes["running"] = self.notes["predicted"].clone()
        self.notes["confident"] = confident_segments(scores, self.config.confident_share)

    def _cleaner_losses(self, data: TrainingSet, random: np.random.Generator) -> Iterator[Tensor]:
        predicted, running, confident = (self.notes[key] for key in ("predicted", "running", "confident"))
        in_graph = max_pool1d(confident.float(), 2 * _REACH + 1, stride=1, padding=_REACH)
        for videos in data.shuffled(1, random):
            times = in_graph[videos[0]].nonzero()[:, 0]
            place = int(videos[0]), times
            cleaned = self.cleaner(data.read(videos)[0].mean(dim=0)[times], times.float())
            yield self.objective(cleaned, predicted[place], running[place], confident[place])
            running[place] = (running[place] + cleaned.detach()) / 2

    def objective(self, cleaned: Tensor, predicted: Tensor, running: Tensor, confident: Tensor) -> Tensor:
        """Take the cleaner's output, the classifier's, the running target and a mask, all (T,)."""
        consistency = (cleaned - running).abs().mean()
        return bce(cleaned[confident], predicted[confident]) + self.config.consistency_weight * consistency

    def _relabel(self, data: TrainingSet) -> None:
        times = torch.arange(data.segments, device=data.device).float()
        for video in np.flatnonzero(data.labels):
            self.notes["targets"][video] = self.cleaner(data.read(np.array([video]))[0].mean(dim=0), times)
