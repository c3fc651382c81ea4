"""Measure what video labels teach on `scene` features, beside blind guesses and parts of the model left out.

    python scripts/measure_weak_scene.py DATA --work FOLDER               # on the test splits
    python scripts/measure_weak_scene.py DATA --work FOLDER --folds 4     # on the training splits alone

`ur-fall-moving` is UR Fall seen through a camera of each clip's own, which is zoomed, tilted, perhaps mirrored, and
sways. Features stay in FOLDER.
"""

import argparse
import copy
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from alterations import read
from benchmark_detection import join_test_clips
from held_steps import held_part

import vadkit
from vadkit.data.features import cells as layout
from vadkit.data.features.base import Features
from vadkit.data.labels.csv_file import VideoLabel, read_label_csv
from vadkit.data.labels.truth import settle_truth
from vadkit.eval.videos import ScoredVideos
from vadkit.mil.video_model import FitContext, ModelOptions, VideoPart, score_part
from vadkit.scene.cell_network import CellNetwork
from vadkit.scene.model import CellMILModel
from vadkit.scene.scorer import Taught

SETS = "ur-fall", "ucsd-ped2", "ur-fall-moving"
FPS = 30
Change = Callable[[np.ndarray], object]


def film_by_hand(videos: Path, out: Path) -> None:
    out.mkdir(exist_ok=True)
    for number, path in enumerate(sorted(videos.iterdir())):
        if (out / path.name).exists():
            continue
        random, frames = np.random.default_rng(number), read(path)
        height, width = frames.shape[1:3]
        zoom, tilt, side = random.uniform(1.1, 1.4), random.uniform(-12, 12), random.choice([-1, 1])
        rates, phases, sway = random.uniform(0.1, 0.5, 2), random.uniform(0, 2 * np.pi, 2), random.uniform(0.02, 0.08)
        with av.open(str(out / path.name), "w") as container:
            stream = container.add_stream("libx264", rate=FPS, options={"preset": "ultrafast", "threads": "1"})
            stream.codec_context.width, stream.codec_context.height = width, height
            for index, frame in enumerate(frames):
                transform = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, zoom)
                transform[:, 2] += sway * height * np.sin(2 * np.pi * rates * index / FPS + phases)
                moved = cv2.warpAffine(frame, transform, (width, height), borderMode=cv2.BORDER_REFLECT)
                container.mux(stream.encode(av.VideoFrame.from_ndarray(moved[:, ::side].copy())))
            container.mux(stream.encode())


def without_motion(cells: np.ndarray) -> None:
    cells[..., : layout.CHANGED] = cells[..., layout.CAMERA_SPEED] = 0
    cells[..., layout.CHANGED] = 1  # so that the network sees the look of every cell


def without_appearance(cells: np.ndarray) -> None:
    cells[..., layout.MOTION.stop :] = 0.5


def without_cells(cells: np.ndarray) -> None:
    cells[..., layout.MOTION] = cells[..., layout.MOTION].mean(axis=(1, 2), keepdims=True)
    cells[..., layout.COLOUR.start :] = cells[..., layout.COLOUR.start :].mean(axis=(1, 2), keepdims=True)
    cells[..., layout.GREY.start : layout.DETAIL.stop] = 0.5


VARIANTS: dict[str, tuple[Change, dict[str, Any]]] = {
    "cellmil": (len, {}),
    "with appearance forced": (len, {"appearance": "always"}),
    "without appearance": (without_appearance, {"appearance": "never"}),
    "without motion": (without_motion, {"appearance": "always"}),
    "without cells": (without_cells, {}),
}


def changed_part(store: Features, label: VideoLabel, change: Change) -> VideoPart:
    cells = np.array(store.cells(label.video))
    change(cells)
    return held_part(cells, label.label, video=label.video, seconds=np.diff(store.step_timeline(label.video).times))


def with_controls(model: CellMILModel, seeds: int) -> Iterator[tuple[str, CellMILModel]]:
    places = copy.copy(model)
    places.taught = Taught()
    yield "places, from the normal videos alone", places
    for seed in range(seeds):
        untrained, random = copy.copy(model), np.random.default_rng(seed)
        weights = (random.normal(0, len(each) ** -0.5, each.shape).astype(np.float32) for each in model.taught.network)
        untrained.taught = Taught(CellNetwork(*weights), 1.0)
        yield f"random weights/{seed}", untrained


def splits(labels: Sequence[VideoLabel], folds: int) -> Iterator[tuple[list[VideoLabel], list[VideoLabel]]]:
    train = [label for label in labels if label.split == "train"]
    if not folds:
        yield train, [label for label in labels if label.split == "test"]
    for fold in range(folds):
        held = [label for kind in (0, 1) for label in [each for each in train if each.label == kind][fold::folds]]
        yield [label for label in train if label not in held], held


def measure(name: str, store: Features, labels: Sequence[VideoLabel], args: argparse.Namespace) -> None:
    scores: dict[str, dict[str, np.ndarray]] = {}
    for train, test in splits(labels, args.folds):
        for variant in args.variants:
            change, settings = VARIANTS[variant]
            seen, unseen = ([changed_part(store, label, change) for label in each] for each in (train, test))
            for seed in range(args.seeds if variant == "cellmil" else 1):
                started = time.process_time()
                model = CellMILModel(ModelOptions(name="cellmil", seed=seed, settings=settings))
                model.fit(seen, FitContext())
                print(
                    f"<!-- {variant}: trust {model.taught.trust:.2f}, {time.process_time() - started:.0f} s of CPU -->"
                )
                controls = with_controls(model, args.seeds) if (variant, seed) == ("cellmil", 0) else ()
                for row, each in [(f"{variant}/{seed}", model), *controls]:
                    scores.setdefault(row, {}).update({part.video: score_part(each, part) for part in unseen})
    figures: dict[str, list[list[float]]] = {}
    for row, own in scores.items():
        truth = [settle_truth(store, label) for label in labels if label.video in own]
        result = ScoredVideos(truth, own, {video: store.step_timeline(video) for video in own}, "frame").evaluate()
        figures.setdefault(row.split("/")[0], []).append([result[key] for key in ("abnormal_auc", "auc", "video_auc")])
    for row, values in figures.items():
        spreads = (f"{each.mean():.3f}" + f" ± {each.std():.3f}" * (len(each) > 1) for each in np.transpose(values))
        print(f"| {name} | {row} | {' | '.join(spreads)} |")
    blind = result["baselines"]
    print(f"| {name} | blind | {blind['middle_abnormal_auc']:.3f} | {blind['video_label_auc']:.3f} | |", flush=True)


def find_falls(data: Path, work: Path) -> None:
    """Train as a user does, and detect at the run's own threshold."""
    video, events = join_test_clips(data, work)
    with tempfile.TemporaryDirectory(dir=work) as folder:
        run = vadkit.train(work / "ur-fall", labels=data / "labels.csv", out=Path(folder, "run"), progress=False)
        found = vadkit.detect(run.path, video, labels=events, out=Path(folder, "out"), excerpts=False, progress=False)
    figures = found["events"]
    print(
        f"\nUR Fall's test clips joined, at {found['threshold']:.3f}: {figures['found']} of {figures['events']} falls, "
        f"{figures['false_alarms']} false alarms, and {figures['flagged_share']:.1%} of the footage flagged"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--folds", type=int, default=0, help="cross-validate on the training split instead")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print("| data | model | AUC in abnormal videos | frame AUC | video AUC |\n" + "| --- " * 5 + "|")
    for name in args.sets:
        data = args.data / name.removesuffix("-moving")
        videos = data / "videos"
        if data.name != name:
            film_by_hand(videos, videos := args.work / f"{name}-videos")
        vadkit.extract.extract_features(videos, backbone="scene", out=args.work / name, progress=False)
        measure(name, vadkit.open_features(args.work / name), read_label_csv(data / "labels.csv"), args)
    if "ur-fall" in args.sets and not args.folds:
        find_falls(args.data / "ur-fall", args.work)


if __name__ == "__main__":
    main()
