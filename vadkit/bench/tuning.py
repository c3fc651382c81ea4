"""Choosing a model's settings on validation data. No test figure of a trial is ever stored."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

import pandas as pd

from vadkit.bench.cells import Cell, Part, hashed
from vadkit.bench.models import GridModel, Range
from vadkit.errors import require_extra

TUNING, SELECTED = "tuning", "selected"  # the column `stage`
# What settings are ranked by, and what breaks a tie.
MEASURES = {
    "features": ("validation_video_auc", "validation_video_ap"),
    "table": ("validation_ap", "validation_auc"),
}

Figures = Mapping[str, tuple[float, ...] | None]  # by the key of each finished trial; None where it failed


def trial_figures(frame: pd.DataFrame) -> Figures:
    trials = frame[frame["stage"].eq(TUNING).fillna(False)] if "stage" in frame else frame[:0]
    found: dict[str, Any] = dict.fromkeys(trials["key"])
    for measures in MEASURES.values():
        known = trials.reindex(columns=["key", *measures]).dropna()
        found |= {key: tuple(values) for key, *values in known.itertuples(index=False)}
    return found


def _staged(model: Part, stage: str, place: str, **columns: Any) -> Part:
    options = model.options | {"is_trial": True} if stage == TUNING else model.options
    return Part(options, model.columns | {"stage": stage, **columns}, stage + model.identity, stage + place)


class SettingsSearch:
    """One model's trials on one data set, for the seeds that share a test set, and then its last fits."""

    def __init__(self, data: Part, protocols: list[tuple[Part, Part]], model: GridModel, trials: int | None) -> None:
        self._data, self._protocols, self._model, self._trials = data, protocols, model, trials
        self.name = hashed([data.place, protocols[0][1].place, model.name])
        self._sampler = _Sampler(model, protocols[0][1].columns["seed"]) if trials else None
        self._tried = [self._sampler.ask()] if self._sampler else model.parts()

    @property
    def unasked(self) -> int:
        """How many of its cells have no settings yet, since they follow from those before."""
        return ((self._trials or len(self._tried)) - len(self._tried)) * len(self._protocols)

    def replaced_slots(self) -> list[str]:
        """Those of the cells that would test every setting, had the grid no `select`."""
        return [Cell(self._data, last, part).slot for _, last in self._protocols for part in self._tried]

    def cells(self, figures: Figures) -> list[Cell]:
        """Give the trials so far and the last fits, which have no options until the settings are chosen."""

        def is_done(part: Part) -> bool:
            return all(cell.key in figures for cell in self._trial(part))

        while self._sampler and self.unasked and is_done(self._tried[-1]):
            self._sampler.tell((self._merit(self._tried[-1], figures) or [None])[0])
            self._tried.append(self._sampler.ask())
        chosen = Part({}, {"model": self._model.name}, self._model.name, "")
        if all(map(is_done, self._tried)) and any(merits := [self._merit(part, figures) for part in self._tried]):
            chosen = self._tried[merits.index(max(merits))]
        last = _staged(chosen, SELECTED, self._model.name, search=self.name)
        trials = [cell for part in self._tried for cell in self._trial(part)]
        return trials + [Cell(self._data, protocol, last) for _, protocol in self._protocols]

    def _trial(self, part: Part) -> list[Cell]:
        staged = _staged(part, TUNING, part.place, search=self.name)
        return [Cell(self._data, protocol, staged) for protocol, _ in self._protocols]

    def _merit(self, part: Part, figures: Figures) -> tuple[float, ...]:
        """Give the measures' means over the seeds, or nothing if a seed failed."""
        found = [figures[cell.key] or () for cell in self._trial(part)]
        return tuple(round(fmean(values), 9) for values in zip(*found, strict=False))


class _Sampler:
    """Optuna's TPE. It is seeded, so a rerun asks for the same settings and finds their results stored."""

    def __init__(self, model: GridModel, seed: int) -> None:
        require_extra("optuna", "A grid with trials")
        import optuna

        for space in model.spaces:  # so that a value that the model refuses comes out before anything runs
            firsts = {key: values[0] for key, values in space.items()}
            for key, values in space.items():
                for value in values[:2] if isinstance(values, Range) else values:
                    model.part(firsts | {key: value})
        level = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # it announces each study
        self._study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed % 2**32))
        optuna.logging.set_verbosity(level)
        self._model = model

    def ask(self) -> Part:
        self._trial = self._study.ask()
        number = self._suggest("set", list(range(len(self._model.spaces))))
        space = self._model.spaces[number]
        return self._model.part({key: self._suggest(f"{number} {key}", values) for key, values in space.items()})

    def _suggest(self, name: str, values: list[Any] | Range) -> Any:
        if not isinstance(values, Range):
            return values[self._trial.suggest_categorical(name, range(len(values)))]
        if isinstance(values.low, int) and isinstance(values.high, int):
            return self._trial.suggest_int(name, values.low, values.high, log=values.log)
        # Rounded, so that a paper can print the setting, and another machine finds the same key.
        return float(f"{self._trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")

    def tell(self, value: float | None) -> None:
        # The measures are 0 at worst, which steers the search away from settings that fail.
        self._study.tell(self._trial, value or 0.0)
