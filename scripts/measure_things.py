"""Measure what `scene` finds and names with its default settings, on real footage.

    python -m scripts.measure_things DATA --stores FOLDER [--only cameras ped2 falls fights resnet fire weather]

Videos that FOLDER's stores lack are extracted. "Motion" leaves out the tracks and the looks. "Motion and things" has
the tracks but no words, which is also what a network with random weights gives.
"""

import argparse
import csv
import itertools
import logging
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

import vadkit
from scripts.camera_trials import Span, divide, read_events, try_camera, write_spans
from scripts.weather import OVERLAYS
from vadkit.data.features.base import Features
from vadkit.data.features.timeline import Row
from vadkit.data.labels.csv_file import read_label_csv
from vadkit.mil.video_model import FitContext, ModelOptions, judge_part, score_part
from vadkit.scene.model import CellMILModel, PlacesModel
from vadkit.training.fitting import fit_anew
from vadkit.training.video_parts import part_of

VARIANTS: dict[str, dict[str, Any]] = {
    "motion, things and words": {},
    "motion and things": {"random_weights": True},
    "motion": {"look_dim": 0, "look_network": ""},
}
PED2_THINGS = {f"Test{number:03}": "a cart" if number == 4 else "a bicycle" for number in range(1, 12)}
FIGHT_FOLDS = 5
RESNET = "timm:resnet18.a1_in1k"
WEATHER_FPS, WEATHER_SECONDS = 5, 8
# The camera, the video, and the second from which it was not learnt.
ORDINARY_CLIPS = [
    *(("ped2", f"ucsd-ped2/videos/Train{number:03}.mp4", 0) for number in range(13, 17)),
    ("lawn", "cameras/videos/lawn/2.mp4", 0),
    ("lawn", "cameras/videos/lawn/2.mp4", 10),
    ("campus", "cameras/videos/campus/1.mp4", 40),
    ("plaza", "cameras/videos/plaza/1.mp4", 90),
    ("highway", "cameras/videos/highway/1.mp4", 40),
    ("river", "cameras/videos/river/1.mp4", 18),
]
EVENT_CLIPS = {
    "a person is down": ("coffee-room", "cameras/videos/coffee-room/1.avi", 0),
    "a crowd runs": ("lawn", "cameras/videos/lawn/2.mp4", 19),
    "a cart": ("ped2", "ucsd-ped2/videos/Test004.mp4", 2),
}


class Bench:
    def __init__(self, data: Path, stores: Path, work: Path, overlays: Sequence[str]) -> None:
        self.data, self._stores, self.work, self.overlays = data, stores, work, overlays

    def store(self, name: str, backbone: str = "scene") -> Features:
        videos = self.data / name / "videos"
        store = self._stores / (name if backbone == "scene" else f"{name}-{backbone.replace(':', '-')}")
        vadkit.extract.extract_features(videos if videos.exists() else videos.parent, backbone=backbone, out=store)
        return vadkit.open_features(store)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.work))

    def learn(self, store: Features, spans: Sequence[Span]) -> Path:
        folder = self.folder()
        write_spans(store, {f"normal/{span[0]}": span for span in spans}, folder / "store")
        return vadkit.train(folder / "store", out=folder / "run", progress=False).path


def _whole(store: Features, videos: Sequence[str]) -> list[Span]:
    return [(video, 0, store.meta(video)["frames"]) for video in videos]


def measure_cameras(bench: Bench) -> None:
    store, events = bench.store("cameras"), read_events(bench.data)
    for variant, changes in VARIANTS.items():
        outcomes = [try_camera(store, events, *camera, bench.folder(), **changes) for camera in divide(store)]
        found = dict(itertools.chain.from_iterable(outcome.found.items() for outcome in outcomes))
        false = [f"{row['video']} ({row['reason']})" for outcome in outcomes for row in outcome.false]
        seconds = sum(outcome.ordinary_seconds for outcome in outcomes)
        stated = sum(outcome.stated_per_hour * outcome.ordinary_seconds / 3600 for outcome in outcomes)
        delays = []
        for event, incidents in found.items():
            named = [row["alerted_frame"] for row in incidents if row["reason"] == "a person is down"]
            if named and "falls" in event.what:
                delays.append(round((min(named) - event.start_frame) / store.meta(event.video)["fps"], 1))
        print(f"cameras, by {variant}: {sum(map(bool, found.values()))} of {len(found)} events found", end="")
        print(f", missing {[event.video for event, incidents in found.items() if not incidents]}")
        blind = np.sum([(outcome.blind_found, outcome.blind_false) for outcome in outcomes], axis=0)
        print("  the same incidents at random times find {:.1f}, and {:.1f} are false".format(*blind))
        print(f"  falls named, after seconds: {delays}")
        print(f"  {len(false)} false in {seconds:.0f} s, where train stated {stated:.1f}: {false}", flush=True)


def measure_ped2(bench: Bench) -> None:
    store, ped2 = bench.store("ucsd-ped2"), bench.data / "ucsd-ped2"
    with (ped2 / "labels.csv").open() as file:
        rows = [row | {"split": "train" if "Train" in row["video"] else "test"} for row in csv.DictReader(file)]
    with (labels := bench.work / "ped2.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    for variant, changes in VARIANTS.items():
        folder = bench.folder()
        write_spans(store, {span[0]: span for span in _whole(store, list(store))}, folder / "store", **changes)
        run = vadkit.train(folder / "store", labels=labels, out=folder / "run", progress=False)
        figures = vadkit.eval.evaluate_run(run.path, masks=ped2 / "masks")
        print(f"Ped2, by {variant}: frame AUC {figures['auc']:.4f}, highest cell on the mask {figures['on_mask']:.1%}")
        if not changes:
            found = vadkit.detect(run.path, folder / "store", out=folder / "found", excerpts=False, progress=False)
            strongest = {row["video"]: row.get("thing") for row in reversed(found["incidents"])}
            wrong = {
                video: strongest.get(video, "not found")
                for video, thing in PED2_THINGS.items()
                if strongest.get(video) != thing
            }
            print(
                f"  {len(PED2_THINGS) - len(wrong)} of {len(PED2_THINGS)} bicycles and carts named rightly; {wrong}",
                flush=True,
            )


def measure_falls(bench: Bench) -> None:
    labels = bench.data / "ur-fall" / "labels.csv"
    run = vadkit.train(
        bench.store("ur-fall").path, labels=labels, calibration="none", out=bench.folder() / "run", progress=False
    )
    figures, blind = run.metrics, run.metrics["baselines"]
    print(
        f"UR Fall, with labels: AUC in abnormal videos {figures['abnormal_auc']:.3f} "
        f"(blind {blind['middle_abnormal_auc']:.3f})",
        end="",
    )
    print(f", frame AUC {figures['auc']:.3f} (blind {blind['video_label_auc']:.3f})", flush=True)


def measure_fights(bench: Bench) -> None:
    """Every clip is scored once, by a model that has seen nothing of its source."""
    store = bench.store("fights")
    parts = [part_of(store, label, Row.STEP) for label in read_label_csv(bench.data / "fights" / "labels.csv")]
    labels, groups = np.array([part.label for part in parts]), [part.group or "" for part in parts]
    peaks = {name: np.zeros(len(parts)) for name in ("motion and looks", "motion alone", "no labels")}
    by_fold: dict[str, list[float]] = {name: [] for name in peaks}
    events = np.zeros(len(parts), bool)
    for learnt, held in GroupKFold(FIGHT_FOLDS).split(labels, groups=groups):
        model, plain = CellMILModel(ModelOptions(name="cellmil")), PlacesModel(ModelOptions(name="places"))
        model.fit([parts[index] for index in learnt], FitContext())
        plain.models, plain.looks = model.models, model.looks
        peaks["motion and looks"][held] = [score_part(model, parts[index]).max() for index in held]
        model.taught, model.looks = model.taught._replace(probe=None), None
        peaks["motion alone"][held] = [score_part(model, parts[index]).max() for index in held]
        for index in held:
            judged = list(judge_part(plain, parts[index]))
            peaks["no labels"][index] = max(each.highest for each in judged)
            alarms = itertools.chain.from_iterable(each.alarms for each in judged)
            events[index] = any(alarm.is_confirmed and alarm.reason == "a fight" for alarm in alarms)
        for name, own in peaks.items():
            by_fold[name].append(roc_auc_score(labels[held], own[held]))
    is_unseen = np.array([int(group[-2:]) % 4 != 0 for group in groups])  # the others fixed the constants
    for name, own in peaks.items():
        print(
            f"fights, by {name}: AUC {roc_auc_score(labels, own):.3f} pooled, {np.mean(by_fold[name]):.3f} by fold",
            end="",
        )
        print(f", {roc_auc_score(labels[is_unseen], own[is_unseen]):.3f} on the unseen sources")
    print(
        f"  the event is raised in {events[labels == 1].sum()} of {labels.sum()} fights "
        f"and {events[labels == 0].sum()} of {(1 - labels).sum()} others",
        flush=True,
    )


def measure_resnet(bench: Bench) -> None:
    """The fights' folds again, by plain ResNet-18 and the model that `auto` gives it."""
    store = bench.store("fights", RESNET)
    parts = [part_of(store, label, Row.CLIP) for label in read_label_csv(bench.data / "fights" / "labels.csv")]
    labels, groups = np.array([part.label for part in parts]), [part.group or "" for part in parts]
    peaks, by_fold = np.zeros(len(parts)), []
    for learnt, held in GroupKFold(FIGHT_FOLDS).split(labels, groups=groups):
        model = fit_anew(ModelOptions(name="auto"), FitContext(), [parts[index] for index in learnt])
        peaks[held] = [score_part(model, parts[index]).max() for index in held]
        by_fold.append(roc_auc_score(labels[held], peaks[held]))
    print(f"fights, by ResNet-18: AUC {roc_auc_score(labels, peaks):.3f} pooled, {np.mean(by_fold):.3f} by fold")


def measure_fire(bench: Bench) -> None:
    """The fires have no normal footage, so the run is that of an ordinary camera."""
    cameras, fires = bench.store("cameras"), bench.store("fire")
    run = bench.learn(cameras, _whole(cameras, ["campus/1"]))
    found = vadkit.detect(run, fires.path, out=bench.folder(), excerpts=False, progress=False)["incidents"]
    alerts = {
        row["video"]: row["alerted"]
        for row in sorted(found, key=lambda row: -row["alerted"])
        if row["reason"] == "fire or smoke"
    }
    print(f"fire: named in {len(alerts)} of {len(fires)} clips, after seconds: {sorted(alerts.values())}", flush=True)


def _frames(video: Path, start: float) -> list[np.ndarray]:
    frames: list[np.ndarray] = []
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            if frame.time >= start + len(frames) / WEATHER_FPS - 0.01:
                frames.append(frame.to_ndarray(format="rgb24"))
            if len(frames) == WEATHER_SECONDS * WEATHER_FPS:
                break
    return frames


def measure_weather(bench: Bench) -> None:
    cameras, ped2 = bench.store("cameras"), bench.store("ucsd-ped2")
    needed = {clip[0] for clip in (*ORDINARY_CLIPS, *EVENT_CLIPS.values())}
    runs = {camera: bench.learn(cameras, learnt) for camera, learnt, _ in divide(cameras) if camera in needed}
    runs["ped2"] = bench.learn(ped2, _whole(ped2, [f"Train{number:03}" for number in range(1, 13)]))
    predictors = {camera: vadkit.open_predictor(run) for camera, run in runs.items()}
    for predictor in predictors.values():  # one copy of the network serves them all
        predictor.extractor = predictors["ped2"].extractor

    def reasons(overlay: str, camera: str, video: str, start: float) -> list[str]:
        frames: Sequence[np.ndarray] | Iterator[np.ndarray] = _frames(bench.data / video, start)
        if overlay != "none":
            random = np.random.default_rng(zlib.crc32(f"{overlay} {video} {start}".encode()))
            frames = OVERLAYS[overlay](list(frames), WEATHER_FPS, random)
        steps = predictors[camera].stream(frames, WEATHER_FPS)
        return [incident.reason or "" for incident in itertools.chain.from_iterable(step.opened for step in steps)]

    for overlay in bench.overlays:
        raised = [(clip[0], found) for clip in ORDINARY_CLIPS if (found := reasons(overlay, *clip))]
        events = {what: reasons(overlay, *clip) for what, clip in EVENT_CLIPS.items()}
        print(
            f"{overlay}: {len(raised)} of {len(ORDINARY_CLIPS)} ordinary clips raise an incident {raised}; {events}",
            flush=True,
        )


MEASURES: dict[str, Callable[[Bench], None]] = {
    "cameras": measure_cameras,
    "ped2": measure_ped2,
    "falls": measure_falls,
    "fights": measure_fights,
    "resnet": measure_resnet,
    "fire": measure_fire,
    "weather": measure_weather,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stores", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=list(MEASURES))
    parser.add_argument("--overlays", nargs="+", choices=["none", *OVERLAYS], default=["none", *OVERLAYS])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as work:
        for name in options.only:
            MEASURES[name](Bench(options.data, options.stores, Path(work), options.overlays))


if __name__ == "__main__":
    main()
