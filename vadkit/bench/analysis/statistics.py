"""Whether methods differ, and what the differences come from."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from vadkit.bench.analysis.study import Study

_MOST_DESIGN_VALUES = 10_000_000
SIGNIFICANT = 0.05


class RankTest(NamedTuple):
    """Friedman's test, and then Nemenyi's. The report's words, its tables and its diagram all ask `adjusted_p`."""

    mean_ranks: pd.Series  # the best first
    data_sets: int
    statistic: float
    p_value: float  # Friedman's

    @property
    def critical_difference(self) -> float:
        return critical_difference(len(self.mean_ranks), self.data_sets)

    def pair_p(self, first: str, second: str) -> float:
        """Nemenyi's, which allows for the number of pairs."""
        methods, gap = len(self.mean_ranks), abs(self.mean_ranks[first] - self.mean_ranks[second])
        return float(stats.studentized_range.sf(gap / _rank_error(methods, self.data_sets), methods, np.inf))

    def adjusted_p(self, first: str, second: str) -> float:
        """No pair differs unless Friedman's test finds that some do."""
        return max(self.pair_p(first, second), self.p_value)


def _rank_error(methods: int, data_sets: int) -> float:
    return math.sqrt(methods * (methods + 1) / (12 * data_sets))


@cache
def critical_difference(methods: int, data_sets: int) -> float:
    return float(stats.studentized_range.ppf(1 - SIGNIFICANT, methods, np.inf) * _rank_error(methods, data_sets))


def data_sets_needed(methods: int, gap: float) -> int:
    """Give the fewest data sets on which this gap in mean rank passes the critical difference."""
    return math.floor((critical_difference(methods, 1) / gap) ** 2) + 1


def rank_test(scores: pd.DataFrame) -> RankTest | None:
    """Take data sets by methods. Friedman's test needs three methods, two data sets, and some difference."""
    if scores.shape[1] < 3 or len(scores) < 2 or scores.nunique(axis=1).max() < 2:
        return None
    ranks = scores.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    friedman = stats.friedmanchisquare(*scores.to_numpy().T)
    return RankTest(ranks, len(scores), friedman.statistic, friedman.pvalue)


def cliques(test: RankTest) -> list[tuple[float, float]]:
    """Give the spans of rank of the largest groups in which no two methods differ significantly."""
    ranks, spans = test.mean_ranks, list[tuple[float, float]]()
    for place, first in enumerate(ranks.index):
        last = [other for other in ranks.index[place:] if test.adjusted_p(first, other) >= SIGNIFICANT][-1]
        if last != first and (not spans or ranks[last] > spans[-1][1]):
            spans.append((ranks[first], ranks[last]))
    return spans


def _sequential_squares(cells: pd.DataFrame, terms: Sequence[tuple[str, ...]]) -> tuple[np.ndarray, np.ndarray]:
    """Give the degrees of freedom and the type I sum of squares of each term, and last of the residual."""
    scores, design, left = cells["score"].to_numpy(float), np.ones((len(cells), 1)), []
    for term in [(), *terms]:
        if term:
            design = np.hstack([design, pd.get_dummies(cells.groupby(list(term), observed=True).ngroup())])
        weights, _, rank, _ = np.linalg.lstsq(design, scores, rcond=None)
        left.append((len(scores) - rank, np.square(scores - design @ weights).sum()))
    freedom, squares = np.maximum(0, -np.diff([*left, (0, 0)], axis=0)).T
    return freedom, squares


def anova(study: Study) -> pd.DataFrame | str:
    """Give each term's share of the sum of squares, over the methods that lack no cell; or why there is none."""
    cells = study.cells[study.cells["method"].isin(study.means(study.metric).dropna(axis=1).columns)]
    scenario = study.factors[0] if len(study.factors) == 1 else "scenario"
    columns = {"name": "data", "scenario": scenario, "method": "method", "seed": "seed", study.metric: "score"}
    cells = cells[list(columns)].dropna().rename(columns=columns)
    levels = {name: count for name, count in cells.drop(columns="score").nunique().items() if count > 1}
    terms = [(name,) for name in levels] + list(combinations([name for name in levels if name != "seed"], 2))
    width = sum(math.prod(levels[name] - 1 for name in term) for term in terms)
    if len(levels) < 2 or len(cells) <= width + 1 or cells["score"].nunique() < 2:
        return "It needs two factors that vary, and more cells than terms."
    if len(cells) * width > _MOST_DESIGN_VALUES:
        return f"Its {len(cells):,} cells by {width:,} terms are too many. Run it on a smaller grid."
    freedom, squares = _sequential_squares(cells, terms)
    with np.errstate(divide="ignore", invalid="ignore"):  # a term may add nothing, and the terms may leave nothing
        mean_squares = squares / np.where(freedom, freedom, np.nan)
        ratios = np.append(mean_squares[:-1] / mean_squares[-1], np.nan)
    found = pd.DataFrame(
        {"share, %": 100 * squares / squares.sum(), "F": ratios, "p": stats.f.sf(ratios, freedom, freedom[-1])}
    )
    return found.set_axis([*(" × ".join(map(str, term)) for term in terms), "residual"]).rename_axis("term")


def gap_correlations(meta: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Give Spearman's correlation, over data sets, of each meta-feature with the best method's lead over each other."""
    scores = scores.loc[scores.index.intersection(meta.index)]
    best, *others = scores.mean().sort_values(ascending=False, kind="stable").index
    gaps = pd.DataFrame({f"{best} - {other}": scores[best] - scores[other] for other in others})
    both = pd.concat([meta.loc[gaps.index], gaps], axis=1).corr("spearman", min_periods=4)
    return both.loc[meta.columns, gaps.columns].rename_axis("meta-feature")
