"""Measure how well `vadkit find` ranks clips with no training: fights, falls, and fires against ordinary cameras.

    python -m scripts.measure_words DATA --stores FOLDER [--part test|development|all]

DATA holds fights/, ur-fall/, fire/ and cameras/. Stores that FOLDER lacks are extracted with --backbone scene. A clip's
score is its highest frame's. The way of scoring was fixed on the development part. The baseline of random
weights has a random text half, and the same looks.
"""

import argparse
import csv
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import vadkit
from vadkit.data.features import cells as layout
from vadkit.data.features.steps import Steps
from vadkit.words.networks import ImageTextNetwork
from vadkit.words.phrases import TEMPLATE, PhraseEncoder
from vadkit.words.query import Query, StepMatcher
from vadkit.words.text_half import TextHalf

PHRASES = {
    "fights": ("people fighting", "personas peleando", "Menschen, die sich prügeln", "有人在打架"),
    "ur-fall": ("a person falling", "a person lying on the floor"),
    "fire": ("fire and flames", "Feuer und Flammen"),
}
_RESAMPLES = 2000


class Clip(NamedTuple):
    dataset: str
    path: Path
    video: str
    label: int
    is_development: bool


@cache
def _random_text_half(network: ImageTextNetwork) -> TextHalf:
    torch.manual_seed(0)
    return TextHalf(network, network.config(), None)


@cache
def _random_vector(network: ImageTextNetwork, text: str) -> np.ndarray:
    return _random_text_half(network).encode([text])[0]


class RandomEncoder(PhraseEncoder):
    """Keeps its vectors out of the cache on disk."""

    def encode(self, phrases: Sequence[str], template: str = TEMPLATE) -> np.ndarray:
        return np.array([_random_vector(self.network, template.format(phrase)) for phrase in phrases])


def _labelled(data: Path, dataset: str) -> list[Clip]:
    """The development part is UR Fall's training split, and the fights' sources 00, 04, 08 and so on."""
    with (data / dataset / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    clips = []
    for row in rows:
        is_development = row["split"] == "train" if "split" in row else int(row["group"][-2:]) % 4 == 0
        (path,) = (data / dataset / "videos").glob(f"{row['video']}.*")
        clips.append(Clip(dataset, path, row["video"], int(row["label"]), is_development))
    return clips


def _fires_and_cameras(data: Path) -> list[Clip]:
    """Every other fire and every other camera, in the order of their names, is for development."""
    fires = sorted((data / "fire").iterdir())
    clips = [Clip("fire", path, path.stem, 1, place % 2 == 0) for place, path in enumerate(fires)]
    for place, camera in enumerate(sorted((data / "cameras/videos").iterdir())):
        for path in sorted(camera.iterdir()):
            clips.append(Clip("cameras", path, f"{camera.name}/{path.stem}", 0, place % 2 == 0))
    return clips


def _extract_missing(clips: Sequence[Clip], stores: Path) -> None:
    for dataset in {clip.dataset for clip in clips}:
        store = stores / dataset
        known = vadkit.open_features(store) if store.exists() else ()
        missing = [clip for clip in clips if clip.dataset == dataset and clip.video not in known]
        with tempfile.TemporaryDirectory() as folder:
            for clip in missing:  # links give the videos their ids
                link = Path(folder, clip.video + clip.path.suffix)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(os.path.abspath(clip.path))
            if missing:
                vadkit.extract.extract_features(folder, backbone="scene", out=store)


def _found_scores(phrase: str, clips: Sequence[Clip], stores: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        for dataset in {clip.dataset for clip in clips}:
            vadkit.find(phrase, stores / dataset, out=Path(out, dataset), excerpts=False, progress=False)
        return [np.load(Path(out, clip.dataset, "scores", f"{clip.video}.npy")).max() for clip in clips]


def _peaks(query: Query, videos: Sequence[Steps]) -> list[float]:
    peaks = []
    for steps in videos:
        matcher = StepMatcher(query)
        peaks.append(max(matcher.push(block).scores.max() for block in steps.blocks("a clip")))
    return peaks


def _auc(labels: np.ndarray, scores: Sequence[float]) -> float:
    differences = np.subtract.outer(np.asarray(scores)[labels == 1], np.asarray(scores)[labels == 0])
    return float(np.mean(differences > 0) + np.mean(differences == 0) / 2)


def _interval(labels: np.ndarray, scores: Sequence[float]) -> str:
    """Give the AUC's 95% interval, from resampling the clips of each label."""
    random, aucs = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        drawn = np.concatenate([random.choice(np.flatnonzero(labels == own), sum(labels == own)) for own in (0, 1)])
        aucs.append(_auc(labels[drawn], np.asarray(scores)[drawn]))
    return "{:.2f} to {:.2f}".format(*np.quantile(aucs, [0.025, 0.975]))


def measure(task: str, clips: Sequence[Clip], stores: Path) -> None:
    _extract_missing(clips, stores)
    opened = {dataset: vadkit.open_features(stores / dataset) for dataset in {clip.dataset for clip in clips}}
    videos = [opened[clip.dataset].steps(clip.video) for clip in clips]
    labels = np.array([clip.label for clip in clips])
    length = _auc(labels, [len(steps) for steps in videos])
    motion = _auc(labels, [steps.cells[..., layout.MOVING].mean(dtype=float) for steps in videos])
    print(f"{task}: {labels.sum()} of {len(clips)} clips. Blind: length {max(length, 1 - length):.3f}, ", end="")
    print(f"share of the picture that moves {motion:.3f}")
    for phrase in PHRASES[task]:
        scores = _found_scores(phrase, clips, stores)
        query = Query.of(PhraseEncoder.of(opened[task]), [phrase])
        looks_alone = replace(query, motion_weights=0 * query.motion_weights)
        motion_alone = replace(query, vectors=0 * query.vectors, ordinary=0 * query.ordinary)
        figures = {
            "looks alone": _auc(labels, _peaks(looks_alone, videos)),
            "motion alone": _auc(labels, _peaks(motion_alone, videos)),
        }
        figures["random weights"] = _auc(labels, _peaks(Query.of(RandomEncoder.of(opened[task]), [phrase]), videos))
        others = ", ".join(f"{name} {auc:.3f}" for name, auc in figures.items())
        print(f"  {phrase}: AUC {_auc(labels, scores):.3f} ({_interval(labels, scores)}); {others}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stores", type=Path, required=True)
    parser.add_argument("--part", nargs="+", choices=("test", "development", "all"), default=["test"])
    options = parser.parse_args()
    for part, task in product(options.part, PHRASES):
        clips = _fires_and_cameras(options.data) if task == "fire" else _labelled(options.data, task)
        if part != "all":
            clips = [clip for clip in clips if clip.is_development == (part == "development")]
        print(f"{part}, ", end="")
        measure(task, clips, options.stores)


if __name__ == "__main__":
    main()
