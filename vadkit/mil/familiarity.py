"""Whether new clips are like those that a model learnt from."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from vadkit._io.documents import Versioned
from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit.data.features.arrays import Bag
from vadkit.data.sampling import evenly
from vadkit.mil.video_model import VideoPart

FAMILIAR_FILE = "familiar.safetensors"
FAMILIAR_VERSION = 1
_MOST_CLIPS, _MOST_VIDEOS, _CLIPS_TRIED = 512, 128, 32
_MARGIN = 1.25


def _sample(bag: Bag, most: int) -> np.ndarray:
    """Give (clips, dim), each of unit length."""
    clips = np.concatenate([bag[at : at + 1] for at in evenly(range(len(bag)), most)]).mean(axis=1, dtype=float)
    return clips / np.linalg.norm(clips, axis=1, keepdims=True).clip(1e-12)


class Familiar(NamedTuple):
    clips: np.ndarray  # (clips, dim), a sample of the training footage
    reach: np.ndarray  # (1,): how far from the nearest of them a clip of another training video lies, at most

    @classmethod
    def of(cls, parts: Sequence[VideoPart]) -> Self:
        chosen = evenly(parts, _MOST_VIDEOS)
        samples = [_sample(part.clips(), _MOST_CLIPS // len(chosen)) for part in chosen]
        samples = samples if len(samples) > 1 else np.array_split(samples[0], 3)
        clips, owners = np.concatenate(samples), np.repeat(np.arange(len(samples)), list(map(len, samples)))
        nearest = cdist(clips, clips).min(axis=1, where=owners[:, None] != owners, initial=2)
        return cls(clips.astype(np.float16), _MARGIN * np.quantile(nearest, [0.9]) + 0.01)

    @classmethod
    def read(cls, run: Path) -> Self | None:
        if not (path := run / FAMILIAR_FILE).exists():
            return None
        with open_tensor_file(path, Versioned, kind="sample of clips", newest=FAMILIAR_VERSION) as (_, arrays):
            return cls(**arrays)

    def write(self, run: Path) -> None:
        write_tensor_file(run / FAMILIAR_FILE, {"format_version": FAMILIAR_VERSION}, self._asdict())

    def unfamiliar_share(self, bag: Bag) -> float:
        return float((cdist(_sample(bag, _CLIPS_TRIED), self.clips.astype(float)).min(axis=1) > self.reach).mean())
