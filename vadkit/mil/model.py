"""A method with its settings and, once fitted, its weights."""

import json
import os
from collections.abc import Iterable, Mapping, Sized
from contextlib import closing
from dataclasses import asdict, fields
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.torch
import torch
from numpy.typing import ArrayLike

from vadkit.data.arrays import as_bag, read_blocks
from vadkit.data.runs import MODEL_FILE
from vadkit.errors import VadkitError, check_choice, some
from vadkit.machine import resolve_devices
from vadkit.mil.bags import PooledBags
from vadkit.mil.method import Method
from vadkit.mil.methods import METHODS, method_name
from vadkit.mil.trainer import train_network

MODEL_VERSION = 1
MAX_SEGMENTS = 10_000


class Model:
    """Make one with `create` or `load`. After `fit`, `losses` holds each epoch's mean loss."""

    def __init__(self, name: str, segments: int, seed: int, device: str, settings: Mapping[str, Any]) -> None:
        for option, value, least, most in (("segments", segments, 1, MAX_SEGMENTS), ("seed", seed, 0, 2**63 - 1)):
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise VadkitError(f"--{option} cannot be {value!r}. Give a whole number from {least} to {most:,}.")
        self.name, self.segments, self.seed = method_name(name), int(segments), int(seed)
        self.device = resolve_devices(device)[0]
        self.losses: list[float] = []
        config_type = METHODS[self.name].config_type
        for key in settings:
            check_choice(f"A setting of {self.name}", key, [field.name for field in fields(config_type)])
        # Whoever asks for so many epochs means it.
        floor = {"min_steps": 0} if "epochs" in settings else {}
        self._config = config_type(**floor | {key: _plain(value) for key, value in settings.items()})
        self._network: Method | None = None
        self._dim = 0

    def __repr__(self) -> str:
        return f"<Model {self.name}, {self.segments} segments, {'fitted' if self._network else 'not fitted'}>"

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting of the method, defaults included."""
        return asdict(self._config)

    def fit(
        self,
        bags: Iterable[ArrayLike] | Mapping[str, ArrayLike],
        labels: ArrayLike | Mapping[str, int],
        *,
        progress: bool = False,
    ) -> Self:
        """Learn from bags (clips, crops, dim) or (clips, dim), each with a label: 1 abnormal, 0 normal.

        Give two sequences, or a store and a mapping from the ids to train on to their labels.
        """
        named, targets = _pair(bags, labels)
        with closing(PooledBags(named, self.segments)) as pooled:
            self._network, self.losses = train_network(
                METHODS[self.name], self._config, pooled, targets, seed=self.seed, device=self.device, progress=progress
            )
        self._dim = pooled.shape[-1]
        return self

    def score(self, bag: ArrayLike) -> np.ndarray:
        """Give one score a clip, the mean over its crops; higher is more anomalous."""
        return self.score_crops(bag).mean(axis=1)

    def score_crops(self, bag: ArrayLike) -> np.ndarray:
        """Give scores (clips, crops)."""
        network = self._fitted()
        blocks = read_blocks(as_bag(bag, "the bag", dim=self._dim), "the bag")
        with torch.inference_mode():
            scores = [network(torch.from_numpy(block).to(self.device).transpose(0, 1)).T for block in blocks]
        return torch.cat(scores).cpu().numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file, which `load` reads."""
        description = {
            "format_version": MODEL_VERSION,
            "name": self.name,
            "segments": self.segments,
            "seed": self.seed,
            "settings": self.settings,
            "dim": self._dim,
            "losses": self.losses,
        }
        weights = {key: value.cpu() for key, value in self._fitted().state_dict().items()}
        Path(path).write_bytes(safetensors.torch.save(weights, metadata={"vadkit": json.dumps(description)}))

    def _fitted(self) -> Method:
        if self._network is None:
            raise VadkitError(f"This {self.name} model has not been trained. Call fit first.")
        return self._network


def _plain(value: Any) -> Any:
    """Turn numpy's numbers and JSON's lists into what a configuration holds."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _pair(bags: Any, labels: Any) -> tuple[Iterable[tuple[str, ArrayLike]], np.ndarray]:
    """Name the bags for messages, without opening more than one of a store's at a time."""
    if isinstance(bags, Mapping) != isinstance(labels, Mapping):
        raise VadkitError("Labels join a store by id, never by position. Give two mappings, or two sequences.")
    if isinstance(labels, Mapping):
        if missing := [video for video in labels if video not in bags]:
            raise VadkitError(f"These labelled videos have no features: {some(missing)}. Extract them first.")
        named, labels = ((video, bags[video]) for video in labels), list(labels.values())
    else:
        bags = bags if isinstance(bags, Sized) else list(bags)
        if np.shape(labels) != (len(bags),):
            raise VadkitError(f"There are {len(bags)} bags and {np.size(labels)} labels. Give one label a bag.")
        named = ((f"bag {index}", bag) for index, bag in enumerate(bags))
    if (found := set(np.asarray(labels).tolist())) != {0, 1}:
        raise VadkitError(f"Training needs both classes, 0 (normal) and 1 (abnormal), and got: {some(found)}.")
    return named, np.asarray(labels, dtype=int)


def create(name: str = "auto", *, segments: int = 32, seed: int = 0, device: str = "auto", **settings: Any) -> Model:
    """Make an untrained model. `settings` are those of `--set`, such as lr or epochs."""
    return Model(name, segments, seed, device, settings)


def load(path: str | os.PathLike[str], *, device: str = "auto") -> Model:
    """Read the model of a run folder, or a file that `Model.save` wrote."""
    file = Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)
    try:
        with safetensors.safe_open(file, framework="pt") as opened:
            saved = json.loads(opened.metadata()["vadkit"])
        if saved["format_version"] > MODEL_VERSION:
            raise VadkitError(f"{file}: has format version {saved['format_version']}. Upgrade vadkit.")
        model = Model(saved["name"], saved["segments"], saved["seed"], device, saved["settings"])
        with torch.device("meta"):
            network = METHODS[model.name](saved["dim"], model._config)
        network.load_state_dict(safetensors.torch.load_file(file), assign=True)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, RuntimeError, json.JSONDecodeError) as error:
        raise VadkitError(f"{file}: is missing, damaged or no vadkit model. Restore it, or train again.") from error
    model._network, model._dim, model.losses = network.to(model.device).eval(), saved["dim"], saved["losses"]
    return model
