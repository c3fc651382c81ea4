"""Simulate marks from the truth on one half of some test footage, retrain, and measure on the other half.

    python -m scripts.measure_marks DATA --work FOLDER

With `--tuning`, UR Fall's test videos are left out and the walkway is seen by another camera. Features stay in FOLDER.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import vadkit
from scripts import alterations
from scripts.altered_sites import CAMERAS, clip_file
from vadkit.data.labels.csv_file import VideoLabel, encode_label_csv, read_label_csv

MARKED, FPS = 10, 30
LOW_THRESHOLD = 0.4  # at which UR Fall has ten false alarms to mark
OTHER_EVENTS = [each for each in alterations.EVENTS if each not in (alterations.running, alterations.wrong_way)]


class Trial:
    """Trains and detects in a folder of its own, on parts of one store."""

    def __init__(self, store: Path, folder: Path, threshold: float | None = None) -> None:
        self._store, self._folder, self._options = store, folder, {"threshold": threshold, "progress": False}

    def _new(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder)) / "out"

    def _part(self, videos: Iterable[str]) -> Path:
        (part := self._new()).mkdir()
        for file in ["store.json", *(each.name for video in videos for each in self._store.glob(f"{video}.*"))]:
            shutil.copy(self._store / file, part)
        return part

    def train(self, labels: Sequence[VideoLabel], model: str) -> Path:
        (file := self._new()).write_bytes(encode_label_csv(replace(label, split="train") for label in labels))
        store = self._part(label.video for label in labels)
        return vadkit.train(store, labels=file, model=model, out=self._new(), progress=False).path

    def detect(self, run: Path, videos: Iterable[str]) -> tuple[Path, list[dict[str, Any]]]:
        """Faults are left out: another room is a turned camera, which would count as finding whatever happens there."""
        out = self._new()
        found = vadkit.detect(run, self._part(videos), out=out, excerpts=False, **self._options)["incidents"]
        return out, [each for each in found if each["kind"] != "fault"]

    def retrain(self, run: Path, detections: Path, marks: Iterable[str]) -> tuple[Path, float]:
        """Give the new run, and its seconds of CPU."""
        (file := detections / "marks.csv").write_text("\n".join(["video,start,end,verdict", *marks]))
        started = time.process_time()
        return vadkit.train(
            from_run=run, marks=file, out=self._new(), progress=False
        ).path, time.process_time() - started


def false_alarms(
    name: str, trial: Trial, run: Path, marked: list[str], harmless: list[str], events: dict[str, range]
) -> None:
    """Mark ten incidents of the `marked` videos, which are harmless too. `events` gives each video's frames."""
    folder, incidents = trial.detect(run, marked)
    chosen = [incidents[index] for index in np.random.default_rng(0).permutation(len(incidents))[:MARKED]]
    new, seconds = trial.retrain(
        run, folder, (f"{each['video']},{each['start']},{each['end']},normal" for each in chosen)
    )
    counts, found = [], []
    for each in (run, new):
        _, incidents = trial.detect(each, [*harmless, *events])
        counts.append(sum(row["video"] in harmless for row in incidents))
        spans = ((row, events[row["video"]]) for row in incidents if row["video"] in events)
        found.append(
            {row["video"] for row, own in spans if row["start_frame"] < own.stop and row["end_frame"] > own.start}
        )
    lost = f"{len(found[0] - found[1])} of {len(found[0])}"
    print(f"| {name} | {len(chosen)} | {counts[0]} | {counts[1]} | {lost} | {seconds:.0f} |", flush=True)


def runners(data: Path, work: Path, scratch: Path, name: str) -> None:
    """People may run here. The halves are made from different clips."""
    camera = CAMERAS[name]
    first, second = camera.held_out[::2], camera.held_out[1::2]

    def clips(numbers: Sequence[int], alter: alterations.Alteration, seeds: range) -> list[str]:
        return [clip_file(data, work, name, numbers[seed % len(numbers)], alter, seed).stem for seed in seeds]

    learnt = [VideoLabel(video=clip_file(data, work, name, each).stem, label=0, origin="") for each in camera.learnt]
    marked, harmless = clips(first, alterations.running, range(14)), clips(second, alterations.running, range(20, 34))
    events = {video: range(10**6) for alter in OTHER_EVENTS for video in clips(second, alter, range(3))}
    vadkit.extract.extract_features(work / name, backbone="scene", out=work / f"{name}-store", progress=False)
    trial = Trial(work / f"{name}-store", scratch)
    false_alarms(f"runners on the {name}", trial, trial.train(learnt, "places"), marked, harmless, events)


def other_rooms(trial: Trial, labels: Sequence[VideoLabel]) -> None:
    """Learn from the first daily activities alone, so that the later ones give false alarms."""
    normal = [label for label in labels if not label.label]
    learnt = [label for label in normal if label.split == "train"][:4]
    others = [label.video for label in normal if label not in learnt]
    falls = {label.video: range(*label.intervals[0]) for label in labels if label.label}
    false_alarms("daily activities in UR Fall", trial, trial.train(learnt, "places"), others[::2], others[1::2], falls)


def glances(trial: Trial, labels: Sequence[VideoLabel], model: str) -> None:
    """Mark a random moment of each fall in one half of the test videos. Each half takes its turn."""
    run = trial.train([label for label in labels if label.split == "train"], model)
    falls, figures = [label for label in labels if label.split == "test" and label.label], []
    random = np.random.default_rng(0)
    for marked, measured in ((falls[::2], falls[1::2]), (falls[1::2], falls[::2])):
        marks = [f"{label.video},{random.uniform(*label.intervals[0]) / FPS:.2f},,event" for label in marked]
        new, seconds = trial.retrain(run, trial.detect(run, (label.video for label in marked))[0], marks)
        truth = np.concatenate([np.isin(np.arange(each.frames), range(*each.intervals[0])) for each in measured])
        folders = (trial.detect(each, (label.video for label in measured))[0] for each in (run, new))
        scores = ([np.load(folder / "scores" / f"{each.video}.npy") for each in measured] for folder in folders)
        figures.append([*(vadkit.eval.metrics(truth, np.concatenate(each))["auc"] for each in scores), seconds])
    before, after, seconds = np.transpose(figures)
    pairs = (" and ".join(f"{value:.3f}" for value in each) for each in (before, after))
    print(f"| {model} | {' | '.join(pairs)} | {seconds.max():.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path("work"))
    parser.add_argument("--models", nargs="*", default=["places", "cellmil", "contextmil"])
    parser.add_argument("--tuning", action="store_true")
    args = parser.parse_args()
    store, labels = args.work / "ur-fall", read_label_csv(args.data / "ur-fall" / "labels.csv")
    vadkit.extract.extract_features(args.data / "ur-fall" / "videos", backbone="scene", out=store, progress=False)
    if args.tuning:
        train = (label for label in labels if label.split == "train")
        labels = [replace(label, split=("train", "test")[index % 2]) for index, label in enumerate(train)]
    with tempfile.TemporaryDirectory(dir=args.work) as scratch:
        print("| false alarms | marked | before | after | events lost | s of CPU |\n" + "| --- " * 6 + "|")
        runners(args.data, args.work, Path(scratch), "oblique" if args.tuning else "walkway")
        other_rooms(Trial(store, Path(scratch), LOW_THRESHOLD), labels)
        print("\n| run | AUC in abnormal videos, before | after | s of CPU |\n" + "| --- " * 4 + "|")
        for model in args.models:
            glances(Trial(store, Path(scratch)), labels, model)


if __name__ == "__main__":
    main()
