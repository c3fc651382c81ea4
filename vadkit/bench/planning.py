"""From a grid's axes to its cells and its searches. Whatever is wrong with an option is refused here."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby, product
from pathlib import Path
from typing import Any, NamedTuple

from vadkit._io.addresses import is_hub_address
from vadkit._runtime.settings import plain
from vadkit.bench.cells import Cell, Part, as_text, combinations
from vadkit.bench.grid import PATH_KEYS, VIDEO_KEYS, Axes
from vadkit.bench.inputs import READING, GridInputs, has_cells, has_one_split, is_wsadbenchs
from vadkit.bench.models import GridModel, models
from vadkit.bench.tuning import SettingsSearch
from vadkit.protocols import Protocol
from vadkit.training.options import PROTOCOL_OPTIONS
from vadkit.training.video_options import VideoOptions

_COLUMN_KEYS = ("label_column", "ignore_columns", "column_kinds", "decimal", "split_column")
_OF_THE_MODEL = ("model", "settings", "device")
_VALIDATION_SHARE = 0.2


class Plan(NamedTuple):
    cells: dict[str, Cell]  # by key, and those of one data set together
    searches: list[SettingsSearch]


def _protocol_parts(axes: Axes) -> Iterator[Part]:
    is_table = "table" in axes
    for given in combinations(
        axes, {*PROTOCOL_OPTIONS, "validation"} if is_table else VIDEO_KEYS - {"model", "device"}
    ):
        given = {key: None if value == "None" else value for key, value in given.items()}
        options = given if is_table else {"calibration": "none", **given}
        own = {key: value for key, value in options.items() if key != "validation"}
        checked = Protocol(**own) if is_table else VideoOptions(**own)
        columns = {key: plain(value) for key, value in asdict(checked).items() if key not in _OF_THE_MODEL}
        columns["validation"] = VideoOptions(validation=options.get("validation")).validation
        # Defaults are left out, so that an option added later leaves every key as it is.
        identity = as_text({key: value for key, value in columns.items() if value != getattr(type(checked), key, None)})
        spelled = {key: _spelled(value) or None for key, value in columns.items() if isinstance(value, tuple)}
        yield Part(options, columns | spelled, identity, identity)


def _data_parts(axes: Axes, inputs: GridInputs) -> Iterator[Part]:
    for given in combinations(axes, (*PATH_KEYS, *_COLUMN_KEYS)):
        written = {key: given.pop(key) for key in PATH_KEYS if key in given}
        paths = {key: [inputs.locate(each) for each in names] for key, names in written.items()}
        named = inputs.describe(paths, given, axes.get("modality", [None])[0])
        digests = {key: list(map(inputs.digest, each)) for key, each in paths.items()}
        options = {key: [_for_workers(path) for path in each] for key, each in paths.items()}
        columns = named | {key: _spelled(value) for key, value in (written | given).items()}
        if "features" in paths and "labels" not in paths and is_wsadbenchs(paths["features"]):
            columns["paper_data_set"] = named["data"]
        yield Part(options | given, columns, as_text([named, digests, given]), as_text([written, given]))


def _for_workers(path: Path) -> str:
    return str(path if is_hub_address(path) else path.absolute())


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        value = tuple(f"{key}={each}" for key, each in value.items())
    return " + ".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _with_targets(data: Part, everything: list[tuple[Part, dict[str, Any]]]) -> Part:
    """Add the other data sets to test on: those of its backbone or, if no other has that name, those of any."""
    others = [(part, reading) for part, reading in everything if part.place != data.place]
    alike = [each for each in others if each[0].columns["backbone"] == data.columns["backbone"]]
    own_videos = [data.columns.get(key) for key in ("data", "labels")]
    chosen = alike or [
        each for each in others if [each[0].columns.get(key) for key in ("data", "labels")] != own_videos
    ]
    targets = [
        (part.columns["features"], part.columns.get("labels"), part.options | reading) for part, reading in chosen
    ]
    identity = as_text([data.identity, [(part.identity, reading) for part, reading in chosen]])
    return data._replace(options=data.options | {"targets": targets}, identity=identity)


def _seed_groups(axes: Axes, data: Part) -> Iterator[list[tuple[Part, Part]]]:
    """Give the protocols that choose their settings together, each for tuning and for the last fit.

    Where the seed draws the test set, one seed's validation data is another's test data, so each chooses alone.
    """
    share = axes.get("validation", [None if "split_column" in axes else _VALIDATION_SHARE])
    last = {key: values for key, values in axes.items() if key not in ("seed", "validation")}
    last["seed"] = axes.get("seed", [0])
    pairs = zip(_protocol_parts({"validation": share, **last}), _protocol_parts(last), strict=True)
    for others, seeds in groupby(pairs, lambda pair: pair[1].options | {"seed": 0}):
        group = list(seeds)
        yield from [group] if has_one_split(data.options | others) else ([each] for each in group)


def _tuned_and_plain(axes: Axes, for_cells: bool) -> tuple[list[GridModel], list[Part]]:
    every = list(models(axes, has_cells=for_cells))
    tuned = [model for model in every if "select" in axes and model.has_choices]
    return tuned, [part for model in every if model not in tuned for part in model.parts()]


def make_plan(blocks: list[Axes], inputs: GridInputs) -> Plan:
    # Under `select`, the share is for the trials alone: whatever is tested trains on all the training data.
    protocols = [list(_protocol_parts(axes | {"validation": [None]} if "select" in axes else axes)) for axes in blocks]
    data_parts = [list(_data_parts(axes, inputs)) for axes in blocks]
    transferable = {
        part.place: (part, {key: own[0].options[key] for key in READING if key in own[0].options})
        for axes, parts, own in zip(blocks, data_parts, protocols, strict=True)
        for part in parts
        if axes.get("transfer") == [True]
    }
    plan = Plan({}, [])
    for axes, parts, own in zip(blocks, data_parts, protocols, strict=True):
        has = {data.place: has_cells(data.options) for data in parts}
        by_kind = {kind: _tuned_and_plain(axes, kind) for kind in set(has.values())}
        for data in parts:
            tuned, untuned = by_kind[has[data.place]]
            if axes.get("transfer") == [True]:
                data = _with_targets(data, list(transferable.values()))
            plan.cells.update((cell.key, cell) for cell in (Cell(data, *each) for each in product(own, untuned)))
            for group in _seed_groups(axes, data) if tuned else ():
                plan.searches.extend(
                    SettingsSearch(data, group, model, axes.get("trials", [None])[0]) for model in tuned
                )
    return plan
