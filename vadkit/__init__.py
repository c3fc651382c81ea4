"""Weakly supervised anomaly detection: raw video to features, scores and frame-level metrics.

Names load on first use, so that `vadkit.open_features` and `--help` never wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from vadkit.errors import VadkitError

if TYPE_CHECKING:
    from vadkit import eval, extract, mil
    from vadkit.catalogue import available
    from vadkit.data.runs import open_run
    from vadkit.data.store import open_features
    from vadkit.demo import run_demo
    from vadkit.training import train

__version__ = "0.1.0"
__all__ = ["VadkitError", "available", "eval", "extract", "mil", "open_features", "open_run", "run_demo", "train"]

_FUNCTION_MODULES = {
    "available": "catalogue",
    "open_features": "data.store",
    "open_run": "data.runs",
    "run_demo": "demo",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name in _FUNCTION_MODULES:
        return getattr(import_module(f"vadkit.{_FUNCTION_MODULES[name]}"), name)
    if name in __all__:
        return import_module(f"vadkit.{name}")
    raise AttributeError(f"module 'vadkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
