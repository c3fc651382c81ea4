"""Methods side by side in one scenario: their means, the blind baselines, and paired tests."""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from vadkit.bench.analysis.statistics import RankTest, rank_test
from vadkit.bench.analysis.study import Study
from vadkit.bench.cell_figures import decode_resampled
from vadkit.eval.frame_figures import WITH_STRONGEST_BASELINE

LEAST_DATA_SETS = 6  # with fewer, Wilcoxon's test cannot reach 0.05
_MOST_TESTED = 30  # methods
_COMPARISONS, _MOST_PAIRS = (12, 60), 2400  # the more methods there are, the fewer comparisons
CHANCE, BY_LABEL, BY_PLACE = "chance", "video labels", "mid-video"
STRONGEST = "strongest"  # for each figure, the best of those and of preferring the start or the end


class Lead(NamedTuple):
    leader: str
    other: str
    lead: float
    p_value: float  # NaN where nothing varies
    adjusted: float  # by Holm's method over the leader's pairs, or by Friedman's test


def blind_figures(cells: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Give, for each cell, the figures of scorers that never see the features."""

    def column(name: str) -> pd.Series:
        return cells.reindex(columns=[name])[name].astype(float)

    share = (column("anomalous_frames") / column("test_frames")).fillna(column("test_anomalies") / column("test_rows"))
    halves = {name: column(name) * 0 + 0.5 for name in ("auc", "abnormal_auc", "video_auc")}
    by_label = {
        "auc": "video_label_auc",
        "ap": "video_label_ap",
        **{each: each for each in cells if each.startswith("map")},
    }
    return {
        CHANCE: pd.DataFrame({"ap": share, **halves}),
        BY_LABEL: pd.DataFrame({metric: column(f"baseline_{name}") for metric, name in by_label.items()}),
        BY_PLACE: pd.DataFrame({"abnormal_auc": column("baseline_middle_abnormal_auc")}),
        STRONGEST: pd.DataFrame({name: column(f"baseline_strongest_{name}") for name in WITH_STRONGEST_BASELINE}),
    }


class Comparison:
    """Its units are the seeds of one data set or, where there are enough for a test, the data sets."""

    def __init__(self, study: Study, scenario: int, name: str | None) -> None:
        self._study, self.scenario, self.is_across_data = study, scenario, name is None
        cells = study.cells[study.cells["scenario"] == scenario]
        self.cells = cells if name is None else cells[cells["name"] == name]
        self.methods = [method for method in study.methods if method in set(self.cells["method"])]
        subject = name or f"{self.cells['name'].nunique()} data sets"
        self.title = f"{subject}, {study.titles[scenario]}" if len(study.titles) > 1 else subject
        self.units = "data sets" if name is None else "seeds"
        self.values, self.differences = cache(self._values), cache(self._differences)

    def has(self, metric: str) -> bool:
        return metric in self.cells and bool(self.cells[metric].notna().any())

    def _values(self, metric: str) -> pd.DataFrame:
        """Give units by the methods that lack no cell, the highest mean first."""
        if self.is_across_data:
            found = self._study.scenario(metric, self.scenario)
        else:
            own, methods = self.cells[metric].astype(float), self.cells["method"].astype(str)
            found = own.groupby([self.cells["seed"], methods]).mean().unstack()
            found = found.drop(columns=list(set(methods[own.isna()])))
        return found[found.mean().sort_values(ascending=False, kind="stable").index]

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """Give baselines by metrics. Each unit counts once, however many methods it has."""
        unit = self.cells["name" if self.is_across_data else "seed"]
        scored = self.cells[self._study.metric].notna()
        blind = blind_figures(self.cells[scored])
        means = {name: each.groupby(unit[scored], observed=True).mean().mean() for name, each in blind.items()}
        return pd.DataFrame(means).T.dropna(how="all")

    def rank_test(self, metric: str) -> RankTest | None:
        """Give the test of the diagram of ranks, wherever there is one."""
        return rank_test(self.values(metric)) if self.is_across_data and self.has(metric) else None

    @property
    def test(self) -> str:
        if self.rank_test(self._study.metric):
            return (
                "Nemenyi's test of the mean ranks over the data sets, which counts only where Friedman's is significant"
            )
        return f"{self._paired_test}. Holm's correction is over each method's own rows"

    @property
    def _paired_test(self) -> str:
        if self.is_across_data:
            return "Wilcoxon's signed-rank test over the data sets"
        if self.has("resampled"):
            return "a paired t-test whose variance is that between the seeds plus that between draws of the test videos"
        correction = ", corrected for their shared rows" if self.has("train_rows") else ""
        return f"a paired t-test over the seeds{correction}"

    def _differences(self, metric: str) -> list[Lead]:
        """Give each pair once, with the better method first."""
        if test := self.rank_test(metric):
            return _rank_differences(test, self.values(metric).mean())
        values = self.values(metric).iloc[:, :_MOST_TESTED]
        draws = {method: self._draws(method, metric) for method in values}
        pairs = [
            (first, second, *self._paired(values[first] - values[second], draws[first], draws[second]))
            for first, second in combinations(values.columns, 2)
        ]
        found = []
        for leader in values:
            own = [pair for pair in pairs if pair[0] == leader]
            found += [Lead(*pair, p) for pair, p in zip(own, holm([pair[3] for pair in own]), strict=True)]
        return found

    def _draws(self, method: str, metric: str) -> dict[int, np.ndarray | None]:
        if self.is_across_data or not self.has("resampled"):
            return {}
        own = self.cells[self.cells["method"] == method]
        return {seed: decode_resampled(text, metric) for seed, text in zip(own["seed"], own["resampled"], strict=True)}

    def _paired(self, gaps: pd.Series, ours: dict, theirs: dict) -> tuple[float, float]:
        gaps = gaps.dropna().round(12)
        if len(gaps) and not gaps.any():
            return 0.0, 1.0
        if self.is_across_data:
            return gaps.mean(), stats.wilcoxon(gaps, method="exact" if len(gaps) <= 50 else "approx").pvalue
        pairs = [(ours.get(seed), theirs.get(seed)) for seed in gaps.index]
        by_videos = [np.nanvar(a - b) for a, b in pairs if a is not None and b is not None]
        overlap = 0.0
        if self.has("train_rows") and not self.has("split_column"):
            overlap = float((self.cells["test_rows"] / self.cells["train_rows"]).mean())
        videos = self.cells["test_videos"].min() if by_videos else 0
        return gaps.mean(), paired_p_value(gaps.to_numpy(), overlap, np.mean(by_videos or [0.0]), videos)


def _rank_differences(test: RankTest, means: pd.Series) -> list[Lead]:
    """The better method is here the one with the better mean rank, so its lead in the mean may be negative."""
    return [
        Lead(first, second, means[first] - means[second], test.pair_p(first, second), test.adjusted_p(first, second))
        for first, second in combinations(test.mean_ranks.index[:_MOST_TESTED], 2)
    ]


def paired_p_value(gaps: np.ndarray, overlap: float, by_videos: float, videos: int) -> float:
    """Test whether the mean of the seeds' gaps is 0.

    `overlap` is Nadeau and Bengio's test rows over training rows, for splits that are drawn from one table. `by_videos`
    is the gap's variance over draws of the test videos, which more seeds do not lessen. The degrees of freedom are
    Satterthwaite's.
    """
    by_seeds = gaps.var(ddof=1) * (1 / len(gaps) + overlap) if len(gaps) > 1 else 0.0
    if not (variance := by_seeds + by_videos) > 1e-20:
        return math.nan
    freedom = variance**2 / (by_seeds**2 / max(1, len(gaps) - 1) + by_videos**2 / max(1, videos - 2))
    return float(2 * stats.t.sf(abs(gaps.mean()) / math.sqrt(variance), freedom))


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)  # NaN comes last
    steps = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(steps).clip(max=1)[np.argsort(order)].tolist()


def _subjects(study: Study) -> Iterator[tuple[int, str | None]]:
    names = study.cells[["scenario", "name"]].drop_duplicates().astype({"name": str}).groupby("scenario")["name"]
    for scenario, own in names.agg(sorted).items():
        yield from ((scenario, name) for name in (own if len(own) < LEAST_DATA_SETS else [None]))


def comparisons(study: Study) -> tuple[list[Comparison], int]:
    """Give an evenly spaced choice of them, and how many there are."""
    subjects = list(_subjects(study))
    most = np.clip(_MOST_PAIRS // max(1, math.comb(len(study.methods), 2)), *_COMPARISONS)
    places = np.unique(np.linspace(0, len(subjects) - 1, most).round().astype(int))
    return [Comparison(study, *subjects[place]) for place in places], len(subjects)
