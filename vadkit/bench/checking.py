"""Finding, without training, the cells that their data will make fail."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from vadkit.bench.cells import Cell
from vadkit.bench.inputs import READING, fit_on_table, open_videos
from vadkit.data.labels.corpus import Corpus
from vadkit.detectors.registry import DETECTORS
from vadkit.errors import VadkitError
from vadkit.training.video_options import VideoOptions

# The options that decide whether data can be used at all. Trying each seed and amount of labels would take too long.
_DECIDING = (*READING, "validation", "protocol", "ood", "bag_size")


class _Reached(Exception):
    """The training would begin here."""


def _stop(*_: Any, **__: Any) -> None:
    raise _Reached


class _Checker:
    """Remembers its verdicts, and the last data that it opened."""

    def __init__(self) -> None:
        self._causes: dict[tuple[Any, ...], str | None] = {}
        self._opened: dict[tuple[Any, ...], Corpus | VadkitError] = {}

    def cause(self, cell: Cell) -> str | None:
        data, name = (cell.data.identity, *map(cell.protocol.options.get, _DECIDING)), cell.model.options["model"]
        is_table = "table" in cell.data.options
        needs_labels = name not in DETECTORS or DETECTORS[name].needs_labels
        if (kind := (*data, needs_labels if is_table else name)) not in self._causes:
            self._causes[kind] = None
            try:
                with suppress(_Reached):
                    if is_table:
                        learner = SimpleNamespace(name="the model", needs_labels=needs_labels, fit=_stop)
                        fit_on_table(cell.options | {"cleanlab": False}, lambda _: learner)
                    else:
                        self._try_videos(cell.options, data)
            except VadkitError as error:
                self._causes[kind] = str(error)
        return self._causes[kind]

    def _try_videos(self, options: dict[str, Any], data: tuple[Any, ...]) -> None:
        if data not in self._opened:
            try:
                self._opened = {data: open_videos(options)}
            except VadkitError as error:
                self._opened = {data: error}
        if isinstance(corpus := self._opened[data], VadkitError):
            raise corpus
        checked = VideoOptions(
            **{each.name: options[each.name] for each in fields(VideoOptions) if each.name in options}
        )
        if checked.validation:
            corpus.split.carved(checked.validation, checked.seed)
        checked.model_for(corpus)


def foreseen_causes(cells: Iterable[Cell]) -> Iterator[tuple[Cell, str | None]]:
    checker = _Checker()
    return ((cell, checker.cause(cell)) for cell in cells)
