"""Training the network on video labels, and finding how far held-out videos bear it out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from vadkit.errors import VadkitError
from vadkit.scene.cell_bags import CellBag
from vadkit.scene.cell_network import LOOK_INPUTS, CellMILSettings, CellNetwork, blend

_FOLDS = 5
_EPOCHS_A_SEARCH = 5  # for which a video's highest cells are taken to stay the same
_STEPS_AT_ONCE = 512
_TRUSTS = np.linspace(0, 1, 11)
_RESAMPLES = 200
_CLEAR_GAIN, _NEARLY_ALWAYS = 0.03, 0.9  # of video AUC, and of the resamples


class Lesson(NamedTuple):
    network: CellNetwork
    trust: float  # its share of the score
    losses: list[float]
    held_out: np.ndarray  # (trusts, videos), each video's highest score by the network that did not see it

    @property
    def held_out_peaks(self) -> np.ndarray:
        """Those at the trust that was chosen."""
        return self.held_out[np.abs(_TRUSTS - self.trust).argmin()]


def teach(bags: Sequence[CellBag], settings: CellMILSettings, seed: int) -> Lesson:
    """Appearance readily tells videos apart by what was in the room, so it must be clearly better to be used."""
    lesson = _lesson(bags, settings, seed, sees_looks=settings.appearance == "always")
    by_motion = _resampled_aucs(lesson.held_out, bags).max(axis=0)
    if settings.appearance != "auto" or by_motion.mean() > 1 - _CLEAR_GAIN:
        return lesson
    other = _lesson(bags, settings, seed, sees_looks=True)
    gains = _resampled_aucs(other.held_out, bags).max(axis=0) - by_motion
    return other if gains.mean() > _CLEAR_GAIN and (gains > 0).mean() >= _NEARLY_ALWAYS else lesson


def _lesson(bags: Sequence[CellBag], settings: CellMILSettings, seed: int, *, sees_looks: bool) -> Lesson:
    """Train one network for each fold without that fold's videos, and average them."""
    random = np.random.default_rng(seed)
    folds = _deal(np.array([bag.label for bag in bags]), random)
    is_used = folds != np.arange(folds.max() + 1)[:, None]
    networks, losses = _train(bags, is_used, sees_looks, settings, random)
    taught = [networks[fold].scores(bag.inputs) for fold, bag in zip(folds, bags, strict=True)]
    held_out = np.empty((len(_TRUSTS), len(bags)))
    for video, (bag, scores) in enumerate(zip(bags, taught, strict=True)):
        held_out[:, video] = [blend(bag.usual, scores, trust).max() for trust in _TRUSTS]
    trust = _supported_trust(_resampled_aucs(held_out, bags))
    return Lesson(CellNetwork.mean_of(networks), trust, losses, held_out)


def _supported_trust(aucs: np.ndarray) -> float:
    """Give none if normal footage alone ranks the videos best, and otherwise the middle of the trusts that do."""
    is_best = aucs == aucs.max(axis=0)
    return float(np.median(np.where(is_best[0], 0, _TRUSTS @ is_best / is_best.sum(axis=0))))


def _deal(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Give each video's fold. Neighbours stay together, since they often share a camera or an event."""
    counts, folds = np.bincount(labels), np.zeros(len(labels), int)
    for label, count in enumerate(counts):
        folds[labels == label] = np.roll(np.arange(count) * min(_FOLDS, *counts) // count, random.integers(count))
    return folds


def _resampled_aucs(peaks: np.ndarray, bags: Sequence[CellBag]) -> np.ndarray:
    """Map (trusts, videos) to the video AUC (trusts, resamples). Every call draws the same resamples."""
    random, labels = np.random.default_rng(0), np.array([bag.label for bag in bags])
    wins = (np.sign(peaks[:, labels == 1, None] - peaks[:, None, labels == 0]).astype(float) + 1) / 2
    abnormal, normal = (random.multinomial(count, np.full(count, 1 / count), _RESAMPLES) for count in wins.shape[1:])
    return ((abnormal @ wins) * normal).sum(axis=2) / wins[0].size


def _logits(weights: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """A `CellNetwork`'s logits for all folds at once: (folds, cells, inputs) or (cells, inputs) to (folds, cells)."""
    direct, hidden, hidden_bias, output, bias = weights
    units = (inputs @ hidden + hidden_bias[:, None]).relu()
    return (inputs @ direct[..., None] + units @ output[..., None])[..., 0] + bias


@torch.no_grad()
def _highest(weights: Sequence[Tensor], steps: Tensor, lengths: Tensor, settings: CellMILSettings) -> Tensor:
    """Map all videos' (steps, cells, inputs) to the highest cells of their highest steps, (folds, chosen, inputs)."""
    logits = torch.cat([_logits(weights, some.flatten(0, 1)) for some in steps.split(_STEPS_AT_ONCE)], dim=1)
    logits, cells = logits.view(-1, *steps.shape[:2]).topk(min(steps.shape[1], settings.top_cells))
    step_logits = logits.mean(dim=2).T.split(lengths.tolist())
    by_video = pad_sequence(list(step_logits), batch_first=True, padding_value=-torch.inf)
    ranks = torch.arange(settings.top_steps) % lengths[:, None]  # a short video repeats its steps
    order = by_video.permute(2, 0, 1).argsort(descending=True, stable=True).take_along_dim(ranks[None], dim=2)
    first_steps = lengths.cumsum(0) - lengths
    chosen = (order + first_steps[:, None]).flatten(1)[..., None]
    return steps[chosen, cells.take_along_dim(chosen, dim=1)].flatten(1, 2)


def _train(
    bags: Sequence[CellBag],
    is_used: np.ndarray,
    sees_looks: bool,
    settings: CellMILSettings,
    random: np.random.Generator,
) -> tuple[list[CellNetwork], list[float]]:
    """`is_used` is (folds, videos). Give each fold's network, and each epoch's loss."""
    folds, dim, units = len(is_used), bags[0].inputs.shape[-1], settings.hidden_dim
    labels, is_seen = np.array([bag.label for bag in bags]), np.ones(dim, np.float32)
    is_seen[LOOK_INPUTS] = sees_looks  # with neither input nor decay, a weight that starts at 0 stays there
    start = CellNetwork(
        direct=np.full((folds, dim), 0.01) * is_seen,  # so that the search begins with whatever is lively or unusual
        hidden=random.normal(0, 0.3 / dim**0.5, (folds, dim, units)) * is_seen[:, None],
        hidden_bias=np.zeros((folds, units)),
        output=np.tile(np.resize([0.2, -0.2], units), (folds, 1)),
        bias=np.zeros((folds, 1)),
    )
    weights = [torch.tensor(array, dtype=torch.float32, requires_grad=True) for array in start]
    direct, hidden, _, output, _ = weights
    # Each label weighs the same in each fold, however many videos have it.
    shares = torch.tensor(is_used / (2 * is_used.astype(float) @ (labels[:, None] == labels)), dtype=torch.float32)
    targets = torch.tensor(labels, dtype=torch.float32).expand(folds, -1)
    steps = torch.from_numpy(np.concatenate([bag.inputs for bag in bags])).mul_(torch.from_numpy(is_seen))
    lengths = torch.tensor([len(bag.inputs) for bag in bags])
    optimizer, losses = torch.optim.Adam(weights, settings.lr), []
    for epoch in range(settings.epochs):
        if epoch % _EPOCHS_A_SEARCH == 0:
            chosen = _highest(weights, steps, lengths, settings)
        videos = _logits(weights, chosen).view(folds, len(bags), -1).mean(dim=2)
        loss = binary_cross_entropy_with_logits(videos, targets, shares, reduction="sum")
        if not loss.isfinite():
            raise VadkitError("The loss is not finite. Lower the rate with --set lr=....")
        optimizer.zero_grad()
        penalty = sum(each.square().sum() for each in (direct, hidden, output))
        (loss + settings.weight_decay * penalty).backward()
        optimizer.step()
        losses.append(loss.item() / folds)
    trained = [each.detach().numpy() for each in weights]
    return [CellNetwork(*arrays) for arrays in zip(*trained, strict=True)], losses
