"""Which class a video model's name stands for. Each is imported only when it is asked for."""

import logging
import pkgutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from vadkit._runtime import plugins
from vadkit._runtime.settings import model_key
from vadkit.data.features.base import Features
from vadkit.data.features.timeline import Row
from vadkit.data.runs.folders import MODEL_FILE, RUN_FILE, is_table_run
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import VadkitError
from vadkit.mil.video_model import ModelOptions, VideoModel

log = logging.getLogger(__name__)


class VideoModelEntry(NamedTuple):
    reference: str  # module:Class
    description: str


# Any other name is a method or a row detector, which `ClipModel` runs.
VIDEO_MODELS = {
    "places": VideoModelEntry(
        "vadkit.scene.model:PlacesModel", "what is usual for each place, from normal footage alone, on scene"
    ),
    "cellmil": VideoModelEntry("vadkit.scene.model:CellMILModel", "places, and what video labels add to it, on scene"),
    "words": VideoModelEntry(
        "vadkit.mil.words_model:WordsModel", "likeness to the phrases of --event, with no training, on scene or hf:REPO"
    ),
}
DEFAULT_ON_STEPS = "cellmil"  # where there are abnormal videos
STEPS_REMEDY = "extract with --backbone scene, which learns from normal footage alone"


def default_model(store: Features, *, has_abnormal: bool) -> str:
    """Give the model that `auto` stands for."""
    if store.has_cells:
        return DEFAULT_ON_STEPS if has_abnormal else "places"
    if has_abnormal:
        return "auto"  # the methods' own default
    log.warning("%s: these features see no motion and no place. For better, %s.", store.path, STEPS_REMEDY)
    return "iforest"


def own_model_name(spelling: str) -> str | None:
    """Give the name of a model that has a class of its own, or None for a method or a row detector."""
    if model_key(spelling) in VIDEO_MODELS:
        return model_key(spelling)
    plugin = plugins.find(plugins.MODELS, spelling)
    return spelling if isinstance(plugin, type) and VideoModel in plugin.__mro__ else None


def check_clip_model(file: Path, remedy: str) -> None:
    """Refuse the model file of a video run whose model is no method or row detector."""
    if file.name != MODEL_FILE or not (file.parent / RUN_FILE).exists() or is_table_run(file.parent):
        return
    name = open_video_run(file.parent).config["model"]
    plugins.check_stored(name, file.parent)
    if own_model_name(name):
        raise VadkitError(f"{file.parent}: {name} is no single network or detector that scores clips. {remedy}")


def create_video_model(options: ModelOptions) -> VideoModel:
    """Make an untrained model. Whatever is wrong with its options is refused here."""
    name = own_model_name(options.name)
    if name is None:
        from vadkit.mil.clip_model import ClipModel  # which imports torch

        return ClipModel(options)
    entry = VIDEO_MODELS.get(name)
    kind: type[VideoModel] = pkgutil.resolve_name(entry.reference) if entry else plugins.find(plugins.MODELS, name)
    model = kind(replace(options, name=name))
    model.reads = Row(model.reads)  # a plugin gives it as text
    return model


def load_video_model(run: Run, device: str) -> VideoModel:
    config = run.config
    plugins.check_stored(config["model"], run.path)
    options = ModelOptions(
        name=config["model"],
        seed=config["seed"],
        device=device,
        settings=config["settings"],
        segments=config["segments"],
        smooth=config.get("smooth", 1),
        events=tuple(config.get("events", ())),
    )
    model = create_video_model(options)
    model.load(run.path)
    return model
