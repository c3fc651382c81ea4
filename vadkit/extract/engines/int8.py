"""Rounding an image network to 8-bit integers with NNCF.

Its ranges come from scikit-learn's two sample photographs, so the features do not depend on which video came first.
"""

import io
import logging
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch
from sklearn.datasets import load_sample_images

from vadkit.data.features.recipe import Recipe
from vadkit.errors import VadkitError
from vadkit.extract.preprocess import Preprocessor

_CALIBRATION_VIEWS, _CHECKED_VIEWS = 32, 4
_LEAST_COSINE = 0.98


def _views(recipe: Recipe) -> Iterator[np.ndarray]:
    """Yield parts of the photographs as (1, 3, T, H, W), dim, bright or grey, as cameras' pictures are."""
    random, preprocess = np.random.default_rng(0), Preprocessor(recipe, "cpu")
    for photograph in cycle(load_sample_images().images):
        size = (np.array(photograph.shape[:2]) * random.uniform(0.3, 1)).astype(int)
        top, left = random.integers(0, photograph.shape[:2] - size + 1)
        part = photograph[top : top + size[0], left : left + size[1]]
        part = (part * random.uniform(0.3, 1.5)).clip(max=255)
        part += (part.mean(axis=2, keepdims=True) - part) * random.uniform()
        clip = preprocess([torch.from_numpy(np.stack([part] * len(recipe.frames_used)))])
        yield np.ascontiguousarray(recipe.views()[0].cut(clip.numpy()))[None]


def quantise(core: Any, model: Any, recipe: Recipe) -> Any:
    """Refuse a network whose features do not survive the rounding. Call it once OpenVINO's telemetry is off."""
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # NNCF's import looks for CUDA
    import nncf

    views = _views(recipe)
    nncf.set_log_level(logging.ERROR)
    # Rounding the pooled features would cap them at the photographs' largest.
    pools = nncf.IgnoredScope(types=["ReduceMean", "AdaptiveAvgPool"], validate=False)
    with redirect_stdout(io.StringIO()):  # its progress bars would spoil --json
        samples = nncf.Dataset(list(islice(views, _CALIBRATION_VIEWS)))
        rounded = nncf.quantize(model, samples, subset_size=_CALIBRATION_VIEWS, ignored_scope=pools)
    networks = [core.compile_model(each, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}) for each in (model, rounded)]
    pairs = torch.tensor(np.array([[each(view)[0][0] for each in networks] for view in islice(views, _CHECKED_VIEWS)]))
    if not (cosine := torch.cosine_similarity(pairs[:, 0], pairs[:, 1]).mean()) >= _LEAST_COSINE:
        raise VadkitError(
            f"--precision int8 spoils the features of {recipe.backbone}: their cosine to float32's is {cosine:.3f}, "
            f"and {_LEAST_COSINE} is the least. Leave out --precision."
        )
    return rounded
