"""What this installation can run."""

from importlib.util import find_spec
from typing import Any

from vadkit._runtime import plugins
from vadkit.bench.grid import SHIPPED
from vadkit.data.labels.datasets.catalogue import DATASETS
from vadkit.detectors.registry import AUTO, DETECTORS
from vadkit.extract.backbones import BACKBONES
from vadkit.mil.methods import ALIASES, METHODS
from vadkit.mil.registry import VIDEO_MODELS


def _entry(description: str, extra: str | None) -> dict[str, Any]:
    return {"description": description, "extra": extra, "installed": extra is None or find_spec(extra) is not None}


def _title(kind: type) -> str:
    return (kind.__doc__ or "").partition(":")[0]


def _plugins(group: str) -> dict[str, dict[str, Any]]:
    return {name: _entry(f"a plugin, {reference}", None) for name, reference in plugins.installed(group).items()}


def available() -> dict[str, dict[str, dict[str, Any]]]:
    """List what this installation can run, as `vadkit list` does.

    Returns:
        The `backbones`, `models`, `grids` and `datasets`, each by name. An entry has a `description`, the `extra` that
        it needs, and whether that is `installed`.
    """
    return {
        "backbones": {name: _entry(entry.description, None) for name, entry in BACKBONES.items()}
        | _plugins(plugins.BACKBONES),
        "models": {
            "auto": _entry(
                f"the default: places or cellmil on scene, {ALIASES['auto']} on other video, {AUTO} on a table", None
            ),
            **{name: _entry(entry.description, None) for name, entry in VIDEO_MODELS.items()},
            **{name: _entry(_title(kind), kind.extra) for name, kind in METHODS.items()},
            **{
                name: _entry(", ".join(filter(None, [_title(kind), "on rows", kind.caveat])), kind.extra)
                for name, kind in DETECTORS.items()
            },
            **_plugins(plugins.MODELS),
        },
        "grids": {
            path.stem: _entry(path.read_text().partition("\n")[0].lstrip("# "), None)
            for path in sorted(SHIPPED.glob("*.toml"))
        }
        | {"paper": _entry("all of these that the data allow, under the paper's protocol, with their tables", None)}
        | {"ped2": _entry("UCSD Ped2's usual split, from normal footage alone", None)},
        "datasets": {name: _entry(dataset.description, None) for name, dataset in DATASETS.items()},
    }
