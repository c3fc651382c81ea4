"""Detectors by name. An entry here enrols one in the contract tests, and lets it train on video."""

from pathlib import Path
from typing import Any

from vadkit.data.tensor_files import open_tensor_file, write_tensor_file
from vadkit.detectors.base import Detector
from vadkit.detectors.catboost import CatBoost
from vadkit.detectors.deepsad import DeepSAD
from vadkit.detectors.devnet import DevNet
from vadkit.detectors.feawad import FEAWAD
from vadkit.detectors.iforest import IForest
from vadkit.errors import check_choice, require_extra
from vadkit.paths import PathLike
from vadkit.settings import model_key, plain

DETECTOR_VERSION = 1
DETECTORS: dict[str, type[Detector]] = {
    "iforest": IForest,
    "catboost": CatBoost,
    "devnet": DevNet,
    "deepsad": DeepSAD,
    "feawad": FEAWAD,
}


def create(name: str, **settings: Any) -> Detector:
    """Make an unfitted detector. `settings` are its parameters, such as random_state or epochs."""
    check_choice("The detector", model_key(name), list(DETECTORS))
    detector = DETECTORS[model_key(name)]()
    if detector.extra:
        require_extra(detector.extra, name)
    for key in settings:
        check_choice(f"A setting of {name}", key, list(detector.get_params()))
    return detector.set_params(**settings)


def save(detector: Detector, path: PathLike) -> None:
    """Write a fitted detector as one safetensors file, which holds no code."""
    name = {kind: name for name, kind in DETECTORS.items()}[type(detector)]
    settings = {key: plain(value) for key, value in detector.get_params().items() if key != "device"}
    if not isinstance(settings["random_state"], int):
        settings["random_state"] = None
    state = detector.state()
    columns = list(getattr(detector, "feature_names_in_", ()))
    description = {"format_version": DETECTOR_VERSION, "detector": name, "settings": settings, "columns": columns}
    write_tensor_file(Path(path), description, state)


def load(path: PathLike) -> Detector:
    """Read what `save` wrote."""
    with open_tensor_file(Path(path), kind="detector", newest=DETECTOR_VERSION) as (saved, state):
        detector = create(saved["detector"], **{key: plain(value) for key, value in saved["settings"].items()})
        detector.restore(state, saved["columns"])
    return detector
