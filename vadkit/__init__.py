"""Weakly supervised anomaly detection: raw video to features, scores and frame-level metrics.

Names load on first use, so that `vadkit.open_features` and `--help` never wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vadkit.errors import VadkitError

if TYPE_CHECKING:
    from vadkit import bench, detectors, eval, extract, mil, release
    from vadkit.catalogue import available
    from vadkit.data import protocols
    from vadkit.data.opening import open_features, open_run
    from vadkit.demo import run_demo
    from vadkit.detection import detect, follow
    from vadkit.extract.embedding import embed
    from vadkit.reporting import write_report
    from vadkit.seeds import train_seeds
    from vadkit.tabular import rank_rows, train_table
    from vadkit.training import train

__version__ = "0.1.0"
__all__ = [
    "VadkitError",
    "available",
    "bench",
    "detect",
    "detectors",
    "embed",
    "eval",
    "extract",
    "follow",
    "mil",
    "open_features",
    "open_run",
    "protocols",
    "rank_rows",
    "release",
    "run_demo",
    "train",
    "train_seeds",
    "train_table",
    "write_report",
]

_FUNCTION_MODULES = {
    "available": "catalogue",
    "detect": "detection",
    "embed": "extract.embedding",
    "follow": "detection",
    "open_features": "data.opening",
    "open_run": "data.opening",
    "rank_rows": "tabular",
    "run_demo": "demo",
    "train": "training",
    "train_seeds": "seeds",
    "train_table": "tabular",
    "write_report": "reporting",
}


def __getattr__(name: str) -> Any:
    if name in _FUNCTION_MODULES:
        return getattr(import_module(f"vadkit.{_FUNCTION_MODULES[name]}"), name)
    if name in __all__:
        return import_module("vadkit.data.protocols" if name == "protocols" else f"vadkit.{name}")
    raise AttributeError(f"module 'vadkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
