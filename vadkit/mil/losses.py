"""Terms that several losses share. Where an axis of 2 leads, it is normal and then abnormal."""

from torch import Tensor
from torch.nn.functional import dropout


def bce(probabilities: Tensor, targets: Tensor | float) -> Tensor:
    """Unlike torch's own, this passes a NaN on to the trainer instead of raising."""
    anomalous, normal = (each.clamp_min(1e-12).log() for each in (probabilities, 1 - probabilities))
    return -(targets * anomalous + (1 - targets) * normal).mean()


def bag_bce(bag_scores: Tensor) -> Tensor:
    """Map (2, ...) to the cross-entropy with the bags' labels."""
    return (bce(bag_scores[0], 0) + bce(bag_scores[1], 1)) / 2


def top_sixteenth(scores: Tensor) -> Tensor:
    """Map (..., T) to the mean of the T // 16 + 1 largest."""
    return scores.topk(scores.shape[-1] // 16 + 1).values.mean(dim=-1)


def roughness(scores: Tensor) -> Tensor:
    """Map (..., T) to the sum of squared steps, inside each video."""
    return scores.diff(dim=-1).square().sum(dim=-1)


def select_by_magnitude(scores: Tensor, features: Tensor, count: int, hidden_share: float) -> tuple[Tensor, Tensor]:
    """Take each video's longest features, with a random share of its segments hidden from the choice.

    Map scores (2, B, T) and features (2, B, C, T, F) to bag scores (2, B) and the chosen (2, B, C, count, F).
    """
    magnitudes = dropout(features.detach().norm(dim=-1).mean(dim=2), hidden_share)
    chosen = magnitudes.topk(min(count, scores.shape[-1])).indices
    return scores.gather(-1, chosen).mean(dim=-1), features.take_along_dim(chosen[:, :, None, :, None], dim=3)
