"""Results arranged by scenario, method and data set. A mean with a cell missing is itself missing."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from vadkit.bench.results import TableEntry
from vadkit.bench.tuning import SELECTED, TUNING
from vadkit.protocols.paper.data_sets import MODALITIES, modality_by_name
from vadkit.training.options import PROTOCOL_OPTIONS

_FACTORS = (
    "backbone",
    "segments",
    "alignment",
    "smooth",
    "ignore",
    "calibration",
    "validation",
    *sorted(PROTOCOL_OPTIONS - {"seed"}),
)
_OF_THE_DATA = (
    *("table", "labels", "label_column", "ignore_columns", "dataset", "convention", "axes", "pooled"),
    *("column_kinds", "decimal", "split_column", "normal"),
)
METRICS = {
    "auc": "AUC",
    "ap": "AP",
    "abnormal_auc": "AUC in abnormal videos",
    "video_auc": "Video AUC",
    "macro_auc": "AUC averaged over videos",
    "eer": "Equal error rate",
    "map": "mAP",
    "class_map": "mAP by class",
    "false_alarm_rate": "False-alarm rate",
    "row_ap": "AP of the rows' own scores",
    "bag_ap": "AP of bags",
    "ece": "Calibration error",
    "validation_video_auc": "Video AUC on validation",
    "validation_ap": "AP on validation",
}
LOWER_IS_BETTER = ("false_alarm_rate", "ece", "eer")
FAMILIES = {
    "score learning": ("devnet", "prenet", "deepsad"),
    "representation": ("repen", "xgbod"),
    "reconstruction": ("feawad", "ddae"),
    "augmentation": ("rosas", "dualmgan"),
    "pseudo-labelling": ("soelntl",),
    "GAN": ("aabigan", "ganomaly"),
    "unsupervised": ("iforest", "ae", "vae", "pca", "deepsvdd", "ecod", "cblof", "lof", "lunar"),
    "boosted trees": ("xgboost", "catboost"),
    "deep supervised": ("fttransformer", "tabm", "tabrs"),
    "foundation": ("tabpfn", "limix", "tabicl", "tabdpt", "mitra", "orionmsp"),
    "MIL": ("sultani", "arnet", "rtfm", "mgfn", "urdmu", "vadclip", "gcn", "puma", "bnwvad", "contextmil"),
}


def family(method: str) -> str:
    return next((name for name, members in FAMILIES.items() if method.partition(" ")[0] in members), "other")


def spelled(values: dict[Any, Any]) -> str:
    given = {key: value for key, value in values.items() if not pd.isna(value)}
    return ", ".join(
        f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}" for key, value in given.items()
    )


def _names(cells: pd.DataFrame, name: list[str], details: tuple[str, ...]) -> pd.Categorical:
    """Give the last of the columns `name`, with whichever details tell apart the things that share it."""
    columns = [*name, *(each for each in details if each in cells)]
    kinds = cells[columns].drop_duplicates()
    labels = kinds[name[-1]].astype(str)
    for detail in columns[len(name) :]:
        varies = kinds.groupby([*name[:-1], labels], dropna=False)[detail].transform("nunique", dropna=False) > 1
        labels = labels.mask(varies, (labels + " " + kinds[detail].astype("string").fillna("")).str.strip())
    return pd.Categorical(labels).take(cells.groupby(columns, dropna=False, sort=False).ngroup().to_numpy())


class Study:
    """The results of one modality. `scenarios` has a row for each combination of the factors that vary,.

    `cells` gains its number. The `trials` of a selection have no test figures, and are kept apart.
    """

    def __init__(self, results: pd.DataFrame, modality: str = "tabular") -> None:
        self.modality = modality
        self.trials, settings = results[:0], results.reindex(columns=["model", "set"]).astype("string")
        tested = settings.drop_duplicates()
        if "stage" in results:
            is_trial, is_selected = (results["stage"].eq(each).fillna(False) for each in (TUNING, SELECTED))
            self.trials, results = results[is_trial], results[~is_trial]
            tested = settings[~is_trial & ~is_selected].drop_duplicates()
            settings = settings.assign(set=settings["set"].mask(is_selected, "tuned"))[~is_trial]
        self.models_ranked_by_settings = sorted(set(tested["model"][tested["model"].duplicated()]))
        cells = results.assign(
            method=_names(settings, ["model"], ("set",)), name=_names(results, ["data"], _OF_THE_DATA)
        )
        if "backbone" in cells:
            cells["data_backbone"] = cells["backbone"]
            cells["backbone"] = np.asarray(_names(cells, ["name", "backbone"], ("features",)))
        self.factors = [each for each in _FACTORS if each in cells and cells[each].nunique(dropna=False) > 1]
        groups = cells.groupby(self.factors or np.zeros(len(cells)), dropna=False)
        cells["scenario"] = groups.ngroup()
        self.scenarios = cells.drop_duplicates("scenario").set_index("scenario")[self.factors].sort_index()
        self.titles = [spelled(dict(row)) or "all" for _, row in self.scenarios.astype(object).iterrows()]
        self.cells = cells.reindex(columns=cells.columns.union(["auc", "ap", "cause"], sort=False))
        self._by_data: dict[str, pd.DataFrame] = {}

    def has(self, column: str) -> bool:
        return column in self.cells and bool(self.cells[column].notna().any())

    def by_data(self, metric: str) -> pd.DataFrame:
        """Give means over seeds, (scenario, data set) by method, less the data whose labels support no score."""
        if metric not in self._by_data:
            values = pd.DataFrame({"value": self.cells[metric].astype(float), "absent": self.cells["status"] != "ok"})
            groups = values.groupby([self.cells[key] for key in ("scenario", "name", "method")], observed=True)
            counts = groups["value"].count()
            can_score = (counts + groups["absent"].sum()).groupby(["scenario", "name"], observed=True).transform(
                "sum"
            ) > 0
            means = groups["value"].mean().where(counts == groups.size())[can_score]
            self._by_data[metric] = means.unstack("method").rename(columns=str)
        return self._by_data[metric]

    def scenario(self, metric: str, number: int) -> pd.DataFrame:
        """Give data sets by the methods that have all of them."""
        table = self.by_data(metric)
        return table[table.index.get_level_values("scenario") == number].droplevel("scenario").dropna(axis=1)

    def means(self, metric: str) -> pd.DataFrame:
        """Give scenarios by methods."""
        groups = self.by_data(metric).groupby("scenario")
        return groups.mean().where(groups.count().eq(groups.size(), axis=0)).reindex(self.scenarios.index)

    def deviations(self, metric: str) -> pd.DataFrame:
        """Between data sets or, where there is only one, between seeds."""
        if self.cells["name"].nunique() > 1:
            return self.by_data(metric).groupby("scenario").std().reindex(self.scenarios.index)
        values = self.cells[metric].astype(float)
        return (
            values.groupby([self.cells["scenario"], self.cells["method"]], observed=True)
            .std()
            .unstack()
            .rename(columns=str)
        )

    @cached_property
    def metric(self) -> str:
        """What methods are ranked by."""
        return "ap" if self.has("ap") or not self.has("video_auc") else "video_auc"

    @cached_property
    def methods(self) -> list[str]:
        """The best first."""
        ranked = self.means(self.metric).rank(axis=1, ascending=False, pct=True).mean().sort_values(kind="stable").index
        return list(dict.fromkeys([*ranked, *self.cells["method"].cat.categories]))

    def some_scenarios(self, most: int) -> list[int]:
        """Evenly spaced, where there are too many to draw."""
        return sorted(set(np.linspace(0, len(self.titles) - 1, most).round().astype(int).tolist()))

    def sweeps(self, *axes: str) -> list[tuple[str, pd.DataFrame]]:
        """Give the sets of scenarios along which only these factors change, each with what the others are."""
        found = self.scenarios.dropna(subset=list(axes))
        others = [each for each in self.factors if each not in axes]
        groups = [group for _, group in found.groupby(others, dropna=False)] if others else [found]
        return [
            (spelled(dict(group[others].astype(object).iloc[0])), group)
            for group in groups
            if (group[list(axes)].nunique() > 1).all()
        ]


def studies_by_modality(results: pd.DataFrame, tables: Mapping[str, TableEntry]) -> list[Study]:
    """Tables, images, text and video never share a mean, a ranking or a test."""

    def modality(table: str) -> str:
        if not table:
            return "video"
        if table not in tables:  # its cells were copied from another folder
            return modality_by_name(PurePath(table))
        return tables[table].get("modality") or modality_by_name(PurePath(tables[table]["path"]))

    files = results.reindex(columns=["table"])["table"].astype("string").fillna("")
    modalities = files.map({file: modality(file) for file in files.unique()})
    found = [name for name in MODALITIES if (modalities == name).any()]
    if len(found) == 1:
        return [Study(results, found[0])]
    return [Study(results[modalities == name].dropna(axis=1, how="all"), name) for name in found]
