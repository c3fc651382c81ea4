"""The one training loop. It is never given test data, and returns the last epoch's weights."""

import math
import sys
from collections.abc import Iterator

import numpy as np
import torch
from tqdm import tqdm

from vadkit.errors import VadkitError
from vadkit.mil.bags import PooledBags
from vadkit.mil.method import OPTIMIZERS, Config, Method


def epoch_batches(labels: np.ndarray, size: int, random: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Yield the indices of normal and abnormal videos, the smaller class topped up at even spacing."""
    classes = [np.flatnonzero(labels == label) for label in (0, 1)]
    length = max(map(len, classes))
    orders = [random.permutation(each[np.arange(length) * len(each) // length]) for each in classes]
    for start in range(0, length, size):
        yield [order[start : start + size] for order in orders]


def train_network(
    kind: type[Method], config: Config, bags: PooledBags, labels: np.ndarray, *, seed: int, device: str, progress: bool
) -> tuple[Method, list[float]]:
    """Return the network in evaluation mode, and each epoch's mean loss."""
    steps_an_epoch = math.ceil(np.bincount(labels).max() / config.batch_size)
    epochs = max(config.epochs, math.ceil(config.min_steps / steps_an_epoch))
    random, losses = np.random.default_rng(seed), []
    bar = tqdm(
        desc="Training",
        total=epochs * steps_an_epoch,
        unit=" steps",
        mininterval=0.5 if sys.stderr.isatty() else 30,
        maxinterval=60,
        disable=not progress,
    )
    with bar, torch.random.fork_rng(devices=[] if device == "cpu" else [device]):
        torch.manual_seed(seed)
        network = kind(bags.shape[-1], config).to(device).train()
        optimizer = OPTIMIZERS[config.optimizer](
            network.parameters(), lr=config.lr, weight_decay=config.weight_decay, fused=device == "cpu" or None
        )
        drops = [max(1, round(share * epochs)) for share in config.lr_drops]
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, drops, gamma=0.1)
        for epoch in range(epochs):
            total = torch.zeros((), device=device)
            for indices in epoch_batches(labels, config.batch_size, random):
                loss = network.loss(*(torch.from_numpy(bags.read(each)).to(device) for each in indices))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                total += loss.detach()
                bar.update()
            schedule.step()
            losses.append(total.item() / steps_an_epoch)
            if not math.isfinite(losses[-1]):
                raise VadkitError(
                    f"The loss is not finite in epoch {epoch + 1}. Lower the rate with --set lr=..., or scale "
                    "down the features."
                )
    return network.eval(), losses
