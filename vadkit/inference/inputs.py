"""Features of new footage that match a run's."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from vadkit._io.addresses import is_hub_address
from vadkit._io.files import walk_files
from vadkit.data.detections.stored_features import make_way
from vadkit.data.features.base import Features
from vadkit.data.features.ids import without_extension
from vadkit.data.features.opening import open_features
from vadkit.data.features.release import is_release
from vadkit.data.features.store import STORE_FILE, read_meta
from vadkit.data.features.timeline import Row
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError, some
from vadkit.extract.job import extract_sources
from vadkit.extract.settings import Settings
from vadkit.extract.steps_task import StepListener
from vadkit.video.sources import Source, describe_source, find_sources, source_state

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone

log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    store: Features
    folders: list[Path]
    videos: list[str]
    failed: dict[str, str]
    warnings: list[str]
    extracted: int = 0

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        log.warning("%s", message)


def holds_features(path: Path) -> bool:
    if not path.is_dir():
        return is_hub_address(path)
    if (path / STORE_FILE).exists() or is_release(path):
        return True
    names = list(walk_files(path, ""))
    is_footage = any(without_extension(name) != name or name.lower().endswith((".jpg", ".png")) for name in names)
    return not is_footage and any(name.endswith(".npy") for name in names)


def _has_changed(store: Features, video: str) -> bool:
    with suppress(VadkitError):
        return source_state(store.meta(video).get("source", {})) == "changed"
    return False


def open_inputs(run: Run, paths: list[Path]) -> Inputs | None:
    """Open features that were given in place of footage, or give None for footage."""
    if not (stores := [path for path in paths if holds_features(path)]):
        return None
    if len(stores) != len(paths):
        raise VadkitError(f"{some(paths)}: some hold features and some footage. Give stores, or footage alone.")
    store = open_features(paths, axes=run.config.get("axes"))
    if store.recipe is None and run.row is Row.SEGMENT:  # more arrays from the source of the run's
        store.row = run.row
    inputs = Inputs(store, paths, list(store), {}, [])
    for warning in run.check_features(store, paths, "Give the videos themselves."):
        inputs.warn(warning)
    if changed := [video for video in inputs.videos if _has_changed(store, video)]:
        inputs.warn(f"{some(changed, 3)}: the source has changed since it was extracted. Run vadkit extract again.")
    return inputs


def sources_in(paths: list[Path]) -> list[Source]:
    """Where names repeat between the inputs, as between two days' folders, each id starts with its input's path."""
    found = {root: find_sources([root]) for root in map(Path, map(os.path.abspath, paths))}
    sources = {source for own in found.values() for source in own}
    if len({source.id for source in sources}) < len(sources):
        above = os.path.commonpath(list(found))
        named = {source.path: source.path.relative_to(above).as_posix() for source in sources}
        stems = Counter(map(without_extension, named.values()))
        sources = {
            Source(name if stems[without_extension(name)] > 1 else without_extension(name), path)
            for path, name in named.items()
        }
    return sorted(sources)


def _make_way(store: Path, source: Source) -> None:
    """Other footage may have had this name, such as yesterday's. Its features must stay, as it may have marks."""
    try:
        held = read_meta(store, source.id)["source"]
        wanted = describe_source(source.path, held)["fingerprint"]
    except (VadkitError, KeyError, OSError):  # the name is free, or extraction will say what is wrong
        return
    if wanted != held["fingerprint"]:
        make_way(store, source.id, held["fingerprint"], wanted)


def _store_for(folder: Path, settings: Settings) -> Path:
    made_by = repr((settings.backbone, settings.crops, settings.recipe, settings.fast, settings.weights))
    if (settings.steps_version or 1) > 1:  # the first version's stores keep their names
        made_by += f" {settings.steps_version}"
    name = hashlib.sha256(made_by.encode()).hexdigest()[:8]
    return folder / name


def extract_inputs(
    sources: list[Source],
    backbones: Sequence[tuple[Settings, "FrozenBackbone"]],
    folder: Path,
    *,
    fps: float | None,
    listeners: Mapping[Source, StepListener] = {},
    progress: bool,
) -> Inputs:
    """Extract into a store for each recipe below `folder`, which a rerun finds finished."""
    failed: dict[str, str] = {}
    stores, extracted = [], 0
    for settings, backbone in backbones:
        stores.append(_store_for(folder, settings))
        for source in sources:
            _make_way(stores[-1], source)
        summary = extract_sources(
            sources, replace(settings, fps=fps), stores[-1], backbone=backbone, listeners=listeners, progress=progress
        )
        failed |= summary.failed
        extracted = max(extracted, len(summary.extracted))
    if not (videos := [source.id for source in sources if source.id not in failed]):
        raise VadkitError("\n".join(failed.values()))
    store = open_features(stores)
    warnings = [f"{video}: {'; '.join(found)}." for video in videos if (found := store.meta(video)["warnings"])]
    return Inputs(store, stores, videos, failed, warnings, extracted)
