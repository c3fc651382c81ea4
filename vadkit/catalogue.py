"""What this installation can run."""

from importlib.util import find_spec
from typing import Any

from vadkit.extract.backbones import BACKBONES
from vadkit.mil.methods import METHODS


def available() -> dict[str, dict[str, dict[str, Any]]]:
    """Describe each backbone and model, and the extra that it needs."""
    return {
        "backbones": {
            name: {
                "description": entry.description,
                "extra": entry.extra,
                "installed": entry.extra is None or find_spec(entry.extra) is not None,
            }
            for name, entry in BACKBONES.items()
        },
        "models": {
            name: {"description": (method.__doc__ or "").partition(":")[0], "extra": None, "installed": True}
            for name, method in METHODS.items()
        },
    }
