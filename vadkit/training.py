"""From a store and labels to a run folder."""

import logging
import os
from collections.abc import Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from vadkit.data.arrays import as_bag, read_blocks
from vadkit.data.labels import load_labels
from vadkit.data.runs import MODEL_FILE, Run, check_unused, new_run_folder, open_run, write_run
from vadkit.data.splits import Split, split_videos
from vadkit.data.store import FeatureStore, open_features
from vadkit.data.truth import check_lengths, settle_truth
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval import evaluate_videos
from vadkit.eval.alignment import ALIGNMENTS
from vadkit.mil import Model
from vadkit.report.curves import plot_scores

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def train(
    features: PathLike | Sequence[PathLike] | None = None,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    model: str = "auto",
    segments: int = 32,
    pooled: bool = False,
    alignment: str = "frame",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Do what `vadkit train` does; the arguments are its options, and `settings` is `--set`."""
    check_choice("--alignment", alignment, ALIGNMENTS)
    learner = Model(model, segments, seed, device, settings or {})
    store, label_files = _open_store(_paths(features)), _paths(labels)
    videos = load_labels(store, label_files)
    split = split_videos(videos, seed)
    _check_classes(split, some(label_files) or str(store.path))
    # Whatever is wrong with the test videos should come out now, not after the training.
    check_lengths(store, videos, pooled=pooled)
    truth = [settle_truth(store, label, pooled=pooled) for label in split.test]
    _check_test_features(store, split)
    if out is not None:
        check_unused(Path(out))
    if store.recipe is None:
        log.warning("%s: the recipe of these features is unknown, so new videos cannot be matched to it.", store.path)
    elif store.recipe.get("random_weights"):
        log.warning("%s: was extracted with random weights, so the figures say nothing of detection.", store.path)

    learner.fit(store, {label.video: label.label for label in split.train}, progress=progress)
    scores = {each.video: learner.score_crops(store[each.video]) for each in truth}
    name = f"{learner.name}-{store.path.resolve().name}-seed{seed}"
    run = Run(
        path=Path(out) if out is not None else unused_path(Path("runs", name)),
        config={
            "model": learner.name,
            "segments": learner.segments,
            "seed": learner.seed,
            "settings": learner.settings,
            "epochs_run": len(learner.losses),
            "device": learner.device,
            "features": [str(store.path)],
            "labels": [str(file) for file in label_files],
            "pooled": pooled,
            "alignment": alignment,
            "split": split.method,
        },
        recipe=store.recipe,
        train_videos=[label.video for label in split.train],
        truth=truth,
        scores=scores,
        metrics=evaluate_videos(truth, scores, alignment=alignment, pooled=pooled),
    )
    with new_run_folder(run.path) as folder:
        write_run(run, folder)
        learner.save(folder / MODEL_FILE)
        if truth:
            plot_scores(run, folder / "scores.png")
    return open_run(run.path)


def _paths(given: PathLike | Sequence[PathLike] | None) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(path) for path in given or ()]


def _open_store(given: list[Path]) -> FeatureStore:
    stores = given or sorted(path for path in Path("features").glob("[!.]*") if path.is_dir())
    if not stores:
        raise VadkitError("features/ holds no store. Run vadkit-extract first, or give --features STORE.")
    if len(stores) > 1:
        raise VadkitError(f"There are several stores: {some(stores)}. Name one with --features.")
    store = open_features(stores[0])
    if not store:
        raise VadkitError(f"{store.path}: holds no finished video. Run vadkit-extract again.")
    return store


def _check_classes(split: Split, origin: str) -> None:
    for label, kind in enumerate(("normal", "abnormal")):
        if not any(video.label == label for video in split.train):
            raise VadkitError(
                f"{origin}: no training video is {kind}, and a single class teaches nothing. Add at least one "
                f"{kind} video to the training split."
            )


def _check_test_features(store: FeatureStore, split: Split) -> None:
    _, crops, dim = store[split.train[0].video].shape
    for label in split.test:
        for _ in read_blocks(as_bag(store[label.video], label.video, crops=crops, dim=dim), label.video):
            pass


def unused_path(wanted: Path) -> Path:
    paths = chain([wanted], (wanted.with_name(f"{wanted.name}-{number}") for number in count(2)))
    return next(path for path in paths if not path.exists())
