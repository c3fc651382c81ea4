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
from vadkit.extract.engines.base import Engine, Pixels
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.preprocess import Preprocessor, cut
from vadkit.extract.settings import Settings

NETWORK_SECONDS = 2.0
TOLERANCES = {"float32": 1e-3, "float16": 2e-2, "bfloat16": 5e-2}


class Trial:
    def __init__(self, backbone: FrozenBackbone, settings: Settings, samples: Sequence[Pixels]) -> None:
        self._backbone, self._settings, self._samples = backbone, settings, samples
        recipe = backbone.recipe
        # The centre crop, or with a shared trunk the five crops that come from the unmirrored frame.
        self._crops = slice(0, 5) if recipe.shares_trunk else slice(4, 5) if recipe.crops > 1 else slice(0, 1)
        with torch.inference_mode():
            clip = Preprocessor(recipe, "cpu")([torch.from_numpy(run) for run in samples[0]])
            self._expected = backbone.network()(cut(clip, recipe.views()[self._crops.start])[None]).numpy().ravel()

    def run(self, device: str) -> dict[str, Any]:
        backbone, crops, repeats = copy.copy(self._backbone), self._crops, 1
        if device == "cpu" and not backbone.recipe.shares_trunk:  # one crop stands for ten, which can take a minute
            crops, repeats = slice(0, 1), backbone.recipe.crops
            backbone.recipe = msgspec.structs.replace(backbone.recipe, crops=1)
        (engine,) = start_engines(backbone, replace(self._settings, device=device))
        batch = list(islice(cycle(self._samples), engine.batch_clips))
        with engine.running():
            rows, record = engine.submit(batch[:1] if device == "cpu" else batch)()  # a GPU tunes itself meanwhile
            engine.stopwatch.take()
            seconds = _seconds_a_batch(engine, batch) / len(batch)
        stages = engine.stopwatch.take()
        seconds *= 1 + (repeats - 1) * stages["network"] / sum(stages.values())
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


def _seconds_a_batch(engine: Engine, batch: Sequence[Pixels]) -> float:
    """A GPU is given its next batch before the last is collected, as in the pipeline."""
    started, batches, collect = time.perf_counter(), 1, engine.submit(batch)
    if engine.record["device"] == "cpu":
        collect()
    while time.perf_counter() - started < NETWORK_SECONDS:
        following, batches = engine.submit(batch), batches + 1
        collect()
        collect = following
    collect()
    return (time.perf_counter() - started) / batches
