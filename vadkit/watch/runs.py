"""Which run a camera is to use, and loading it with the network that it shares with the others."""

import hashlib
import os
import re
import threading
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vadkit.data.detections.site_state import Adjustment
from vadkit.data.runs.folders import RUN_FILE
from vadkit.errors import VadkitError
from vadkit.extract.settings import Settings
from vadkit.inference.predictor import Predictor, open_predictor
from vadkit.inference.shared_networks import Backbones, SharedNetworks, SharingExtractor
from vadkit.watch.site import CameraSettings

RELEARNT = "relearnt"  # the folder, below the watch's own, for the runs that cameras learn as the days go by
_RELEARNT_NAME = re.compile(r"[0-9a-f]{8}-\d+")  # the digest of the run that it was learnt from, and its Unix time


def run_digest(run: str) -> str:
    """Tell a run from any other that has had its path. It is empty where there is none."""
    try:
        return hashlib.sha256(Path(run, RUN_FILE).read_bytes()).hexdigest()[:8]
    except OSError:
        return ""


def relearnt_runs(out: Path, camera: str) -> list[Path]:
    """List them, the newest last. The runs that the page trains lie among them, and are not listed."""
    runs = [path for path in (out / RELEARNT / camera).glob("*") if _RELEARNT_NAME.fullmatch(path.name)]
    return sorted(runs, key=lambda path: int(path.name.partition("-")[2]))


class RunChoice(NamedTuple):
    """All that decides how a camera's footage is judged."""

    settings: CameraSettings  # the site file's, with the regions that the page has added
    given: str  # the run that the page names, or else the site file
    run: str  # that one, or the latest that the camera has learnt from it
    digest: str  # of `run`
    is_relearnt: bool = False  # whether `run` or one that it comes from has learnt from what a watch let pass

    @property
    def must_learn(self) -> bool:
        return self.given == self.settings.run and self.settings.must_learn


def choose_run(settings: CameraSettings, adjustment: Adjustment, out: Path) -> RunChoice:
    given = adjustment.runs[-1] if adjustment.runs else settings.run
    relearnt = relearnt_runs(out, settings.name) if settings.keep_learning else []
    prefix = f"{run_digest(given)}-"
    run = next((str(path) for path in reversed(relearnt) if path.name.startswith(prefix)), given)
    settings = replace(settings, ignore=[*settings.ignore, *adjustment.ignore])
    return RunChoice(settings, given, run, run_digest(run), Path(run).is_relative_to(out / RELEARNT))


def predictor_for(choice: RunChoice, device: str, engine: str) -> Predictor:
    settings = choice.settings

    def opened(run: str, threshold: float | None) -> Predictor:
        if not os.path.exists(run):
            remedy = "Correct the path, or add learn_minutes = 30 to learn it there."
            raise VadkitError(f"{run}: no such run. {remedy if run == settings.run else 'Go back to the one before.'}")
        return open_predictor(
            run,
            threshold=threshold,
            false_alarms_per_hour=settings.false_alarms_per_hour if threshold is None else None,
            min_seconds=settings.min_seconds,
            merge_seconds=settings.merge_seconds,
            ignore=settings.ignore,
            events=settings.events,
            weights=settings.weights,
            device=device,
            engine=engine,
        )

    predictor = opened(choice.run, settings.threshold)
    threshold = predictor.threshold_for().rule.threshold  # a run without one is refused now
    if choice.is_relearnt and settings.threshold is None and os.path.exists(settings.run):
        # Footage that raised no incident lacks the highest normal scores, so each relearning would lower it further.
        least = opened(settings.run, None).threshold_for().rule.threshold
        if threshold < least:
            return opened(choice.run, least)
    return predictor


class LoadedRun(NamedTuple):
    choice: RunChoice
    predictor: Predictor | None  # there is none yet for a camera that must learn
    extractor: SharingExtractor

    @property
    def threshold_source(self) -> str:
        assert self.predictor
        chosen = self.predictor.threshold_for()
        if chosen.expected is None and self.choice.settings.threshold is None:
            return "that of the site file's run, below which relearning never takes it"
        return chosen.source.replace("--", "")


class RunLoader:
    """Any thread may call it."""

    def __init__(self, device: str, engine: str) -> None:
        self._device, self._engine, self._networks = device, engine, SharedNetworks()
        self._backbone = cache(self._load_backbone)
        self._lock = threading.Lock()

    def load(self, choice: RunChoice) -> LoadedRun:
        with self._lock:
            if choice.must_learn:
                backbones = self._backbone(choice.settings.backbone, choice.settings.weights)
                recipes = [backbone.recipe for _, backbone in backbones]
                if choice.settings.events and not recipes[0].look_network:
                    raise VadkitError(f"backbone {recipes[0].backbone} has no looks to compare with events. Use scene.")
                return LoadedRun(choice, None, self._networks.extractor(recipes, lambda: backbones, steps=True))
            predictor = predictor_for(choice, self._device, self._engine)
            return LoadedRun(choice, predictor, predictor.shared_extractor(self._networks))

    def _load_backbone(self, name: str, weights: str | None) -> Backbones:
        from vadkit.extract.frozen import FrozenBackbone

        settings = Settings(backbone=name, weights=weights, device=self._device, engine=self._engine)
        return [(settings, FrozenBackbone(settings))]

    def close(self) -> None:
        self._networks.close()
