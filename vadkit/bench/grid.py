"""Reading a grid's file into its axes."""

import difflib
import glob
import math
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import Any

from vadkit._io.addresses import is_hub_address
from vadkit._io.files import read_text
from vadkit.errors import VadkitError, check_choice, some
from vadkit.protocols.paper.data_sets import FILE_COUNTS
from vadkit.training.options import check_kind, table_options
from vadkit.training.video_options import VideoOptions

SHIPPED = Path(__file__).with_name("grids")
MAX_CELLS = 5_000_000
PATH_KEYS = ("table", "features", "labels")
MAX_TRIALS = 10_000
VIDEO_KEYS = {field.name for field in fields(VideoOptions)} - {"settings"}
_OWN_KEYS = {"set", "seeds", "cases", "select", "trials", "transfer", "modality"}
_KEYS = {*table_options(), *VIDEO_KEYS, *PATH_KEYS, *_OWN_KEYS} - {"out", "progress", "settings", "callbacks", "log"}
_AMOUNTS = ("label_ratio", "label_count")

Axes = dict[str, list[Any]]  # a product of these gives cells


def find_grid(name: str) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if not Path(name).is_file() and name not in shipped:
        raise VadkitError(
            f"{name}: no such file. Give a TOML file, paper, ped2, or one of the paper's grids: {some(shipped, 20)}."
        )
    return Path(name) if Path(name).is_file() else shipped[name]


def read_grid(path: Path, data: Path | None, overrides: Mapping[str, Any]) -> tuple[list[Axes], Path]:
    """Give the grid's blocks, and the folder that their paths start from."""
    try:
        common = _normalised(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise VadkitError(
            f'{path}: is no TOML ({error}). Write lines such as model = ["devnet", "iforest"].'
        ) from error
    except VadkitError as error:
        raise VadkitError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from error
    if data is None and path.parent == SHIPPED and not set(overrides) & {"table", "features"}:
        raise VadkitError(f"The grid {path.stem} needs --data FOLDER, where you keep its data.")
    root = data or (Path() if path.parent == SHIPPED else path.parent)
    try:
        cases, changed = _listed("cases", common.pop("cases", {})), _normalised(overrides)
        replaced = set(_AMOUNTS) if set(_AMOUNTS) & set(changed) else set()
        merged = [
            {key: value for key, value in (common | _normalised(case)).items() if key not in replaced} for case in cases
        ]
        blocks = [block for each in merged for block in _blocks(each | changed, root)]
        if (count := sum(math.prod(map(len, block.values())) for block in blocks)) > MAX_CELLS:
            raise VadkitError(f"has {count:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    except VadkitError as error:
        raise VadkitError(f"{path}: {error}") from error
    return blocks, root


def _normalised(given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise VadkitError("cases must be tables. Write each under [[cases]].")
    found = {key.lower().replace("-", "_"): value for key, value in given.items()}
    for key in set(found) - _KEYS:
        alike = difflib.get_close_matches(key, _KEYS, 1)
        raise VadkitError(f"{key} is no key of a grid. {f'Is it {alike[0]}?' if alike else 'See vadkit train --help.'}")
    if isinstance(seeds := found.pop("seeds", None), int) and not 0 < seeds <= MAX_CELLS:
        raise VadkitError(f"seeds cannot be {seeds}. Give a count, such as 3.")
    return found if seeds is None else found | {"seed": list(range(seeds)) if isinstance(seeds, int) else seeds}


def _listed(key: str, value: Any) -> list[Any]:
    if value == []:
        raise VadkitError(f"{key} is an empty list, which leaves no cell. Give a value, or leave it out.")
    return value if isinstance(value, list) else [value]


def _blocks(options: dict[str, Any], root: Path) -> list[Axes]:
    """Ratios and counts of labels lie along one axis, so each gets a block. So does each protocol, for its settings."""
    if "table" not in options and "features" not in options:
        raise VadkitError('names no data. Add table = "x.npz", or features = "features/sf50".')
    if "cases" in options:
        raise VadkitError("cases stand only at the top of the file. Write each under [[cases]].")
    check_kind(set(options) - _OWN_KEYS)
    axes = {key: _listed(key, value) for key, value in options.items()}
    _check_own_keys(axes)
    for key in set(axes) & set(PATH_KEYS):
        axes[key] = [found for value in axes[key] for found in _paths(key, value, root)]
    axes = {key: [tuple(each) if isinstance(each, list) else each for each in values] for key, values in axes.items()}
    amounts = {key: axes.pop(key) for key in _AMOUNTS if key in axes}
    blocks = [axes | {key: values} for key, values in amounts.items()] or [axes]
    if "protocol" not in axes:
        return blocks
    return [block | {"protocol": [protocol]} for block, protocol in product(blocks, axes["protocol"])]


def _check_own_keys(axes: Axes) -> None:
    for key in ("select", "trials", "transfer", "modality", *["validation"] * ("select" in axes)):
        if len(axes.get(key, ())) > 1:
            raise VadkitError(f"{key} is no axis here. Give it one value.")
    (select,), (trials,), (transfer,) = (axes.get(key, [None]) for key in ("select", "trials", "transfer"))
    for modality in axes.get("modality", ()):
        check_choice("modality", modality, FILE_COUNTS if "table" in axes else ["video"])
    if select is not None:
        check_choice("select", select, ["validation"])
    if trials is not None and not (select and type(trials) is int and 0 < trials <= MAX_TRIALS):
        raise VadkitError(f'trials is a count up to {MAX_TRIALS:,}, and goes with select = "validation". Give both.')
    if transfer is not None and not (isinstance(transfer, bool) and "features" in axes):
        raise VadkitError("transfer is true or false, and is for video. Correct it, or leave it out.")


def _paths(key: str, value: Any, root: Path) -> list[tuple[str, ...]]:
    """A pattern is an axis of its matches, and an inner list is several files that go together."""
    if isinstance(value, list) and value and key != "table":
        return [tuple(path for each in value for paths in _paths(key, each, root) for path in paths)]
    if not isinstance(value, str | Path):
        raise VadkitError(f"{key} cannot be {value!r}. Give a path in quotes.")
    if is_hub_address(value) and key == "features":
        return [(str(value),)]
    path = Path(value).expanduser()
    if (root / path).exists() or path.exists():
        return [(str(path if (root / path).exists() else path.absolute()),)]
    found = sorted(glob.glob(str(path), root_dir=root, recursive=True))
    if not (found := [each for each in found if key != "features" or (root / each).is_dir()]):
        raise VadkitError(f"{key} {root / path}: no such file or folder. Correct it, or give --data FOLDER.")
    return [(each,) for each in found]
