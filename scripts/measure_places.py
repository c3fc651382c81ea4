"""Measure what normal footage alone teaches: UCSD Ped2's test clips, and altered copies of real training footage.

    python -m scripts.measure_places DATA --work FOLDER [--only ped2|altered]

DATA holds ucsd-ped2/ and ur-fall/. The altered clips stay in FOLDER, so a second run is quicker.
"""

import argparse
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from scripts.alterations import EVENTS, NUISANCES, Alteration
from scripts.altered_sites import CAMERAS, ONSET_SHARE, clip_file
from scripts.held_steps import held_part, score_cells
from vadkit.data.features import cells as layout
from vadkit.eval import metrics
from vadkit.scene.camera_learning import learn_camera
from vadkit.scene.camera_model import CameraModel
from vadkit.scene.measuring.steps import GridCutter, GridStep
from vadkit.scene.signals import SignalSet
from vadkit.video.readers.pyav import PyAvReader

_CLIPS_AN_EVENT, _CLIPS_A_TROUBLE = 10, 6
_SIGNALS = SignalSet()
_IS_OF_MOTION = np.isin(_SIGNALS.names, ["speed", "direction", "place", "size"])
_FITTING = {  # part of the reason that each should be given
    "running": "faster",
    "wrong_way": "direction",
    "across_the_path": "direction",
    "where_nobody_goes": "usually none",
    "left_behind": "left",
    "lying_still": "lying still",
    "smoke": "smoke",
    "covered": "covered",
    "turned": "turned",
    "frozen": "frozen",
}


def steps_of(video: Path) -> list[GridStep]:
    cutter, frames = GridCutter(), PyAvReader(video, fps=None, threads=1).frames()
    return [step for frame in frames for step in cutter.push(frame)] + cutter.finish()


def cells_of(steps: Sequence[GridStep]) -> np.ndarray:
    return np.stack([step.cells for step in steps]).astype(np.float16)


def learn(videos: Iterable[np.ndarray], *, by_place: bool = True) -> CameraModel:
    return learn_camera([held_part(cells) for cells in videos], _SIGNALS, by_place=by_place)


class Judged(NamedTuple):
    maps: np.ndarray  # (steps, rows, columns)
    scores: np.ndarray
    reasons: list[str]
    signals: np.ndarray  # (steps, rows, columns, signals), scaled and weighed


def judge(places: CameraModel, steps: Sequence[GridStep]) -> Judged:
    scored = score_cells(
        places, held_part(cells_of(steps), seconds=np.array([step.end - step.start for step in steps]))
    )
    maps, signals = np.stack([step.map for step in scored]), np.stack([step.signals for step in scored])
    return Judged(maps, maps.max(axis=(1, 2)), [step.reason for step in scored], _SIGNALS.weighed(signals))


def _variants(
    steps: list[GridStep], places: CameraModel, pooled: CameraModel, busiest: np.ndarray
) -> dict[str, np.ndarray]:
    """Give maps (steps, rows, columns), or scores (steps,) where a variant has no places."""
    judged, cells = judge(places, steps), cells_of(steps).astype(np.float32)
    moving, position = cells[..., layout.MOVING], (np.arange(len(steps)) + 0.5) / len(steps)
    signals = judged.signals
    centre = np.zeros_like(judged.maps)
    centre[:, centre.shape[1] // 2, centre.shape[2] // 2] = 1
    return {
        "all signals": judged.maps,
        "motion alone": signals[..., _IS_OF_MOTION].max(axis=-1),
        "speed alone": signals[..., _SIGNALS.names.index("speed")],
        "appearance alone": signals[..., ~_IS_OF_MOTION].max(axis=-1),
        "one habit for all places": judge(pooled, steps).maps,
        "the mean of the cells": judged.maps.mean(axis=(1, 2)),
        "the whole picture's mean speed": (cells[..., layout.SPEED] * moving).sum((1, 2)) / (moving.sum((1, 2)) + 1),
        "blind: later in the video": position,
        "blind: nearer the video's middle": -np.abs(position - 0.5),
        "blind: the centre cell": centre,
        "blind: the busiest training cell": np.broadcast_to(busiest, centre.shape),
    }


def measure_ped2(ped2: Path) -> dict[str, tuple[float, float | None]]:
    """Give each variant's frame AUC, and the share of anomalous frames whose highest cell holds part of the mask."""
    training = [cells_of(steps_of(video)) for video in sorted(ped2.glob("videos/Train*"))]
    models = learn(training), learn(training, by_place=False)
    busiest = np.concatenate(training)[..., layout.MOVING].sum(axis=0, dtype=float)
    truth, clips = [], []
    for video in sorted(ped2.glob("videos/Test*")):
        for file in sorted((ped2 / "masks" / video.stem).glob("*.png")):
            mask = np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), np.float32)
            truth.append(cv2.resize(mask, busiest.shape[::-1], interpolation=cv2.INTER_AREA).ravel() > 0)
        steps = steps_of(video)
        frames = [step.end_frame - step.start_frame for step in steps]
        clips.append({name: each.repeat(frames, axis=0) for name, each in _variants(steps, *models, busiest).items()})
    masks, figures = np.array(truth), {}
    is_anomalous = masks.any(axis=1)
    for name in clips[0]:
        maps = np.concatenate([clip[name] for clip in clips]).reshape(len(masks), -1)
        on_mask = masks[np.arange(len(masks)), maps.argmax(axis=1)][is_anomalous].mean()
        figures[name] = metrics(is_anomalous, maps.max(axis=1))["auc"], on_mask if maps.shape[1] > 1 else None
    return figures


class Outcome(NamedTuple):
    alter: Alteration
    clips: int
    flagged: int  # clips with an incident, which for an event or a fault must follow its onset
    named: int  # those whose highest step has the fitting reason
    by_motion: int
    by_appearance: int
    highest: float  # the odds of the highest score, over those of the threshold


def measure_altered(data: Path, work: Path, name: str) -> Iterator[Outcome]:
    """Judge by the highest score of any unaltered clip, so that none of them has an incident until it is altered.

    As in training, a clip that is learnt from is scored by a model of the other two thirds.
    """
    camera = CAMERAS[name]
    normal = {number: steps_of(clip_file(data, work, name, number)) for number in (*camera.learnt, *camera.held_out)}
    places = learn(cells_of(normal[number]) for number in camera.learnt)
    unseen = [judge(places, normal[number]) for number in camera.held_out]
    for third in (camera.learnt[start::3] for start in range(3)):
        others = learn(cells_of(normal[number]) for number in camera.learnt if number not in third)
        unseen += [judge(others, normal[number]) for number in third]
    threshold = max(each.scores.max() for each in unseen)
    highest = max(each.signals.max() for each in unseen)
    for alter in camera.alterations:
        clips, counts = _CLIPS_AN_EVENT if alter in EVENTS else _CLIPS_A_TROUBLE, np.zeros(4, int)
        peaks = []
        for seed in range(clips):
            number = camera.held_out[seed % len(camera.held_out)]
            judged = judge(places, steps_of(clip_file(data, work, name, number, alter, seed)))
            onset = 0 if alter in NUISANCES else int(ONSET_SHARE * len(judged.scores))
            peak = onset + judged.scores[onset:].argmax()
            peaks.append(judged.scores[peak])
            is_flagged = judged.scores[peak] > threshold
            is_high = judged.signals[onset:].max(axis=(0, 1, 2)) > highest
            is_named = is_flagged and _FITTING.get(alter.__name__, "no reason fits") in judged.reasons[peak]
            counts += [is_flagged, is_named, is_high[_IS_OF_MOTION].any(), is_high[~_IS_OF_MOTION].any()]
        yield Outcome(alter, clips, *counts, max(peaks) / (1 - max(peaks)) * (1 - threshold) / threshold)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "vadkit-places")
    parser.add_argument("--only", choices=["ped2", "altered"])
    options = parser.parse_args()
    cv2.setNumThreads(0)
    if options.only != "altered":
        print("| Ped2, scored by | frame AUC | highest cell on the mask |\n| --- | --- | --- |")
        for name, (auc, on_mask) in measure_ped2(options.data / "ucsd-ped2").items():
            print(f"| {name} | {auc:.3f} | {'' if on_mask is None else f'{on_mask:.1%}'} |")
    if options.only != "ped2":
        print("\n| camera | alteration | clips | flagged | rightly named | by motion | by appearance | highest |")
        print("| --- " * 8 + "|")
        for name in CAMERAS:
            for alter, *counts, highest in measure_altered(options.data, options.work, name):
                columns = name, alter.__name__.replace("_", " "), *counts, f"{highest:.2f}"
                print("|", " | ".join(map(str, columns)), "|", flush=True)


if __name__ == "__main__":
    main()
