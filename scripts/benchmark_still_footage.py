"""Compare `scene` on busy footage and on footage that is still nine tenths of the time: its cost, and its incidents.

    python -m scripts.benchmark_still_footage DATA

Both are two minutes of UCSD Ped2's training clips at 320 × 240 and 30 frames a second, with sensor noise, and with the
same three runners pasted in. Times are CPU time, so they hold on a loaded machine.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import vadkit
from scripts import alterations
from scripts.altered_sites import CAMERAS, film
from scripts.measure_places import cells_of, judge, learn, steps_of
from vadkit.eval.incidents import find_incidents
from vadkit.scene.camera_model import CameraModel
from vadkit.video.readers.pyav import PyAvReader

_FPS, _CLIP_FRAMES, _SLOTS, _RUNNERS = 30, 120, 10, 3
_CAMERA = CAMERAS["walkway"]._replace(stride=1)


def _film(data: Path, number: int, alter: alterations.Alteration | None = None) -> np.ndarray:
    return np.stack([cv2.resize(frame, (320, 240)) for frame in film(data, _CAMERA, number, alter, number)])


def _record(path: Path, clips: list[np.ndarray]) -> Path:
    random = np.random.default_rng(0)
    noises = random.normal(0, 3, (23, 240, 320, 1)).repeat(3, axis=-1).astype(np.int16)
    frames = np.concatenate(clips)
    for index, frame in enumerate(frames):
        frame[:] = cv2.add(frame, noises[index % len(noises)], dtype=cv2.CV_8U)
    path.write_bytes(alterations.record(frames, _FPS, "crf=23:keyint=60"))
    return path


def _cpu_seconds(work: Callable[[], object]) -> float:
    """Count child processes too."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def _extraction_seconds(video: Path) -> float:
    with tempfile.TemporaryDirectory() as store:
        return _cpu_seconds(lambda: vadkit.extract.extract_features(video, backbone="scene", out=store, progress=False))


def _report(video: Path, places: CameraModel, threshold: float, start_up: float) -> None:
    decoding = _cpu_seconds(lambda: sum(1 for _ in PyAvReader(video, fps=None, threads=1).frames()))
    start, steps, middle = time.process_time(), steps_of(video), time.process_time()
    scores, end = judge(places, steps).scores, time.process_time()
    costs = decoding, middle - start - decoding, end - middle, _extraction_seconds(video) - start_up
    incidents = find_incidents(scores, [0, *(step.end for step in steps)], threshold=np.nextafter(threshold, 1))
    columns = [
        video.stem,
        f"{np.mean([not step.moved for step in steps]):.0%}",
        *(f"{1000 * cost / steps[-1].end:.0f}" for cost in costs),
        ", ".join(f"{incident.start:.1f}" for incident in incidents),
    ]
    print("|", " | ".join(columns), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    cv2.setNumThreads(0)
    normal = [_film(data, number)[:_CLIP_FRAMES] for number in _CAMERA.held_out]
    events = [_film(data, number, alterations.running)[-_CLIP_FRAMES:] for number in _CAMERA.held_out[:_RUNNERS]]
    empty = np.median(np.concatenate(normal)[::20], axis=0).astype(np.uint8)
    fillings = {"busy": (normal * 2)[: _SLOTS - 1], "still": [np.stack([empty] * _CLIP_FRAMES)] * (_SLOTS - 1)}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        learnt = (_record(work / "learnt.mp4", [_film(data, number)]) for number in _CAMERA.learnt)
        places = learn(cells_of(steps_of(video)) for video in learnt)
        threshold = judge(places, steps_of(_record(work / "normal.mp4", normal))).scores.max()
        short = _record(work / "short.mp4", [normal[0][:16]])
        start_up = min(_extraction_seconds(short) for _ in range(2))
        print("| footage | still steps | decode | cells | score | all of extract | incidents start, s |")
        print("| --- " * 7 + "|")
        for name, filling in fillings.items():
            clips = [clip for event in events for clip in (*filling, event)]
            _report(_record(work / f"{name}.mp4", clips), places, threshold, start_up)
    print("Costs are in ms for each second of video.")


if __name__ == "__main__":
    main()
