"""Users' own models and backbones: by an entry point's name, or as `module:Class`."""

import os
import pkgutil
import re
import sys
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vadkit.errors import VadkitError

MODELS, BACKBONES = "vadkit.models", "vadkit.backbones"


@cache
def installed(group: str) -> dict[str, str]:
    """Map the names of a group's entry points to their `module:Class`."""
    return {each.name: each.value for each in entry_points(group=group)}


def _is_reference(name: str) -> bool:
    return bool(re.fullmatch(r"\w+(\.\w+)*:\w+", name)) and not name.startswith(("timm:", "hf:"))


def find(group: str, name: str) -> Any:
    """Give the class that a name stands for, or None if it is no plugin's."""
    if not _is_reference(reference := installed(group).get(name, name)):
        return None
    # An installed command does not look in the working folder, as `python` does. Last, so that it shadows nothing.
    if find_spec(re.split("[.:]", reference)[0]) is None:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(reference)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise VadkitError(
            f"{name}: cannot be imported ({error}). Put its module in the working folder, or install it."
        ) from error


def check_stored(name: str, run: Path) -> None:
    """A run may name code of the user's environment, but none that could have come with it."""
    package = re.split("[.:]", name)[0]
    if _is_reference(name) and not ({package, name.partition(":")[0]} <= set(sys.modules)):
        spec = None if "__main__" in name else find_spec(package)
        places = [*(spec.submodule_search_locations or [spec.origin or "/"])] if spec else []
        is_in_run = (run / "run.json").exists() and any(
            Path(each).resolve().is_relative_to(run.resolve()) for each in places
        )
        if not places or is_in_run:
            raise VadkitError(
                f"{run}: was made with {name}. If you trust that code, install it, or put its folder on PYTHONPATH."
            )
