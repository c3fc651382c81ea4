"""Detectors by name. An entry here enrols one in the contract tests, and lets it train on video."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from vadkit._io.paths import PathLike
from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit._runtime import plugins
from vadkit._runtime.machine import resolve_devices
from vadkit._runtime.settings import model_key, plain
from vadkit.data.runs.folders import MODEL_FILE, is_table_run
from vadkit.data.runs.seeds import one_run
from vadkit.data.runs.table import TableRun
from vadkit.detectors import foundation, pyod_deep, pyod_shallow
from vadkit.detectors.aabigan import AABiGAN
from vadkit.detectors.adapter import adapt, settings_still_taken
from vadkit.detectors.base import Detector
from vadkit.detectors.blend import Blend
from vadkit.detectors.catboost import CatBoost
from vadkit.detectors.ddae import DDAE
from vadkit.detectors.deepsad import DeepSAD
from vadkit.detectors.devnet import DevNet
from vadkit.detectors.dualmgan import DualMGAN
from vadkit.detectors.feawad import FEAWAD
from vadkit.detectors.fttransformer import FTTransformer
from vadkit.detectors.ganomaly import GANomaly
from vadkit.detectors.iforest import IForest
from vadkit.detectors.lunar import LUNAR
from vadkit.detectors.prenet import PReNet
from vadkit.detectors.repen import REPEN
from vadkit.detectors.rosas import RoSAS
from vadkit.detectors.soelntl import SOELNTL
from vadkit.detectors.tabm import TabM
from vadkit.detectors.tabrs import TabRS
from vadkit.detectors.xgboost import XGBoost
from vadkit.errors import check_choice, require_extra

DETECTOR_VERSION = 3
_KINDS = (
    Blend,
    *(DevNet, DeepSAD, PReNet, REPEN, FEAWAD, RoSAS, DualMGAN, DDAE, SOELNTL, AABiGAN, GANomaly, TabRS),
    *(IForest, pyod_deep.AE, pyod_deep.VAE, pyod_deep.DeepSVDD),
    *(pyod_shallow.PCA, pyod_shallow.ECOD, pyod_shallow.CBLOF, pyod_shallow.LOF, LUNAR),
    *(pyod_shallow.XGBOD, XGBoost, CatBoost, FTTransformer, TabM),
    *(foundation.TabPFN, foundation.LimiX, foundation.TabICL, foundation.TabDPT, foundation.Mitra, foundation.OrionMSP),
)
DETECTORS: dict[str, type[Detector]] = {kind.__name__.lower(): kind for kind in _KINDS}
AUTO = "blend"
ALIASES = {"autoencoder": "ae", "tabr": "tabrs", "tabiclv2": "tabicl", "isolationforest": "iforest"}
_SET_BY_OPTIONS = ("random_state", "verbose", "device")


class _DetectorFile(TypedDict):
    detector: str
    settings: dict[str, Any]
    columns: list[str]


def enrol(name: str, plugin: Any) -> str:
    if name not in DETECTORS:
        DETECTORS[name] = adapt(name, plugin)
    return name


def create(name: str = "auto", **settings: Any) -> Detector:
    """Make an unfitted detector.

    Args:
        name: A detector that `vadkit list` shows, a plugin's name, or `module:Class`.
        **settings: The detector's parameters, such as `random_state` or `epochs`. Its `get_params()` lists them.

    Returns:
        A scikit-learn estimator with `fit` and `decision_function`.

    Raises:
        VadkitError: The name or a setting is unknown, or the detector's extra is not installed.
    """
    key = (ALIASES | {"auto": AUTO}).get(model_key(name), model_key(name))
    if key not in DETECTORS and (plugin := plugins.find(plugins.MODELS, name)):
        key = enrol(name, plugin)
    check_choice("The detector", key, ["auto", *DETECTORS, *plugins.installed(plugins.MODELS)])
    detector = DETECTORS[key]()
    if detector.extra:
        require_extra(detector.extra, name)
    for setting in settings:
        check_choice(f"A setting of {name}", setting, list(detector.get_params()))
    return detector.set_params(**settings)


def create_for_run(
    name: str, settings: Mapping[str, Any], *, seed: int, device: str, callers_settings: tuple[str, ...] = ()
) -> Detector:
    """Make a detector from a command's options, checked before any data is read."""
    detector = create(name, random_state=seed % 2**32)
    for setting in settings:
        check_choice(f"A setting of {name}", setting, [*run_settings(detector), *callers_settings])
    _place(detector, device).set_params(**{key: plain(value) for key, value in settings.items()}).check_settings()
    return detector


def run_settings(detector: Detector) -> dict[str, Any]:
    """An unset `contamination` is left out, which keeps the keys of stored grids."""
    left_out = (*_SET_BY_OPTIONS, "contamination") if detector.contamination is None else _SET_BY_OPTIONS
    return {key: value for key, value in detector.get_params().items() if key not in left_out}


def detector_name(detector: Detector) -> str:
    return {kind: name for name, kind in DETECTORS.items()}[type(detector)]


def _place(detector: Detector, device: str) -> Detector:
    device = resolve_devices(device)[0]
    return detector.set_params(device=device) if "device" in detector.get_params() else detector


def save(detector: Detector, path: PathLike) -> None:
    """Write a fitted detector as one safetensors file, which holds no code.

    Args:
        detector: A fitted detector that `create` made. If its `keeps_rows` is true, the file holds training rows.
        path: The file to write. One that exists is replaced.
    """
    settings = {key: plain(value) for key, value in run_settings(detector).items()}
    settings["random_state"] = seed if isinstance(seed := plain(detector.random_state), int) else None
    described = {"detector": detector_name(detector), "settings": settings}
    columns = list(getattr(detector, "feature_names_in_", ()))
    write_tensor_file(
        Path(path), {"format_version": DETECTOR_VERSION, **described, "columns": columns}, detector.state()
    )


def load(path: PathLike, *, device: str = "auto") -> Detector:
    """Read the detector of a table's run folder, or a file that `save` wrote.

    Args:
        path: The run's folder, or the file.
        device: Where a neural network or a foundation model runs: `auto`, `cpu`, `cuda` or `cuda:N`.

    Returns:
        The fitted detector.

    Raises:
        VadkitError: The file is missing, damaged or from a later vadkit, or needs an extra or a plugin that is not
            installed.
    """
    file, run = Path(path), Path(path).parent
    if file.is_dir():
        run = one_run(path)
        file = TableRun.read(run).model_file if is_table_run(run) else run / MODEL_FILE
    with open_tensor_file(file, _DetectorFile, kind="detector", newest=DETECTOR_VERSION) as (saved, state):
        plugins.check_stored(saved["detector"], run)
        settings = settings_still_taken(saved["detector"], saved["settings"])
        detector = create(saved["detector"], **{key: plain(value) for key, value in settings.items()})
        _place(detector, device).restore(state, saved["columns"])
    return detector
