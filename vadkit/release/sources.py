"""Features that are about to be copied, with whatever labels they have."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vadkit._io.paths import PathLike, as_paths
from vadkit.data.features.base import Features
from vadkit.data.features.foreign import AmbiguousAxes
from vadkit.data.features.opening import open_features
from vadkit.data.labels.lengths import settle_rows
from vadkit.data.labels.loading import Labels, NoLabels, load_labels
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)


class LabelledFeatures(NamedTuple):
    store: Features
    labels: Labels


def open_source(
    path: PathLike,
    out: Path,
    labels: PathLike | Sequence[PathLike] | None,
    *,
    dataset: str | None,
    convention: str | None,
    normal: str | Sequence[str] | None,
    axes: str | None,
    pooled: bool,
) -> LabelledFeatures:
    if not (store := open_features(path, axes=axes)):
        raise VadkitError(f"{path}: holds no finished video. Extract or download it again.")
    if out.resolve().is_relative_to(store.path.resolve()):
        raise VadkitError(f"{out}: lies inside {path}, which would then hold everything twice. Choose another --out.")
    try:
        found = load_labels(store, as_paths(labels), dataset, convention, normal=normal)
    except NoLabels:
        log.info("%s: has no labels, so none are included. --labels or --dataset adds them.", path)
        found = Labels([])
    whole = {video for video in store if _opens(store, video)}
    readable = found._replace(videos=[label for label in found.videos if label.video in whole])
    settle_rows(store, readable, pooled=pooled)
    return LabelledFeatures(store, found)


def _opens(store: Features, video: str) -> bool:
    try:
        return bool(store.bag(video).size)
    except AmbiguousAxes:
        raise
    except VadkitError:  # reported when its turn comes
        return False
