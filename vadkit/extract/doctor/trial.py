"""A backbone on one device: its distance from plain float32 on the CPU, and its speed."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import msgspec
import numpy as np
import torch

from vadkit.extract.engines import start_engines
from vadkit.extract.engines.base import Engine, Pixels, Rows
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor
from vadkit.extract.settings import Settings

NETWORK_SECONDS = 2.0
TOLERANCES = {"float32": 1e-3, "float16": 2e-2, "bfloat16": 5e-2, "int8": 0.15}


class Trial:
    def __init__(self, backbone: FrozenBackbone, settings: Settings, samples: Sequence[Pixels]) -> None:
        self._backbone, self._settings, self._samples = backbone, settings, samples
        recipe = backbone.recipe
        # The centre crop, or with a shared trunk the five crops that come from the unmirrored frame.
        self._crops = slice(0, 5) if recipe.shares_trunk else slice(4, 5) if recipe.crops > 1 else slice(0, 1)
        with torch.inference_mode():
            clip = Preprocessor(recipe, "cpu")([torch.from_numpy(run) for run in samples[0]])
            self._expected = backbone.network()(recipe.views()[self._crops.start].cut(clip)[None]).numpy().ravel()

    def run(self, device: str) -> dict[str, Any]:
        return self.finish(self.start(device))

    def start(self, device: str, **options: Any) -> Engine:
        """Give an engine that has run once, and so has tuned or compiled itself. `options` are those of `Settings`."""
        backbone = copy.copy(self._backbone)
        if self._one_crop_stands_in(device):
            backbone.recipe = msgspec.structs.replace(backbone.recipe, crops=1)
        (engine,) = start_engines(backbone, replace(self._settings, device=device, **options))
        with engine.running():
            engine.submit(self._samples[:1] if device == "cpu" else self._batch(engine))()
        return engine

    def finish(self, engine: Engine) -> dict[str, Any]:
        """Time an engine from `start`, and check its features."""
        crops, repeats, batch = self._crops, 1, self._batch(engine)
        if self._one_crop_stands_in(engine.record["device"]):
            crops, repeats = slice(0, 1), self._backbone.recipe.crops
        engine.stopwatch.take()
        with engine.running():
            seconds_a_batch, (rows, record) = _time_batches(engine, batch)
        stages = engine.stopwatch.take()
        seconds = seconds_a_batch / len(batch) * (1 + (repeats - 1) * stages["network"] / sum(stages.values()))
        error = float(np.abs(rows[0, crops].ravel() - self._expected).max() / np.abs(self._expected).max())
        return {
            "engine": record["engine"],
            "fallback_reason": engine.fallback_reason,
            "precision": record["precision"],
            "error": error if np.isfinite(error) else None,
            "agrees": error <= TOLERANCES[record["precision"]],
            "inputs_a_second": 1 / seconds,
            "decoding_cores": engine.decoding_cores,
        }

    def _one_crop_stands_in(self, device: str) -> bool:
        """Ten can take a minute on a CPU."""
        return device == "cpu" and not self._backbone.recipe.shares_trunk

    def _batch(self, engine: Engine) -> list[Pixels]:
        return list(islice(cycle(self._samples), engine.batch_clips))


def _time_batches(engine: Engine, batch: Sequence[Pixels]) -> tuple[float, Rows]:
    """Give the seconds of one, and its rows. As in the pipeline, a GPU has the next before the last is collected."""
    started, batches, collect = time.perf_counter(), 1, engine.submit(batch)
    if engine.record["device"] == "cpu":
        collect()
    while time.perf_counter() - started < NETWORK_SECONDS:
        following, batches = engine.submit(batch), batches + 1
        collect()
        collect = following
    rows = collect()
    return (time.perf_counter() - started) / batches, rows
