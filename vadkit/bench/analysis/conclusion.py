"""What a grid found, in words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from vadkit.bench.analysis.comparisons import LEAST_DATA_SETS, Comparison
from vadkit.bench.analysis.statistics import SIGNIFICANT, RankTest, data_sets_needed, rank_test
from vadkit.bench.analysis.study import METRICS, Study
from vadkit.errors import some

_NAMED = 6
MOST_AT_THE_TOP = 3  # findings; more are tallied there, and each stands by its table
_TOO_FEW_FOR_TWO = (
    f"Two methods can never differ significantly unless their scores differ on at least {LEAST_DATA_SETS} data sets."
)


class Conclusion(NamedTuple):
    title: str
    text: str
    warnings: list[str]


def _listed(names: Sequence[object], last: str = "and") -> str:
    if not 1 < len(names) <= _NAMED:
        return some(names, _NAMED)
    return f"{some(names[:-1])} {last} {names[-1]}"


def leaders(means: pd.Series, *, is_lower_better: bool = False) -> list[str]:
    """Those that print as the best."""
    shown = means.dropna().map("{:.3f}".format).astype(float)
    return list(shown.index[shown == (shown.min() if is_lower_better else shown.max())])


def _highest(means: pd.Series, metric: str) -> str:
    best, figure = leaders(means), f"{means.max():.3f}"
    if len(means) == 1:
        return f"{best[0]} has {METRICS[metric]} {figure}"
    return f"{_listed(best)} {'tie for' if best[1:] else 'has'} the highest {METRICS[metric]}, {figure}"


def selection_warnings(study: Study) -> Iterator[str]:
    """Say where a reader could choose settings by test figures."""
    if models := study.models_ranked_by_settings:
        yield (
            f"This report ranks the settings of {_listed(models)} by test figures. Whichever you pick from it will "
            'look better than it is. To choose settings soundly, add select = "validation" to the grid.'
        )
    if options := [each for each in ("segments", "smooth") if each in study.factors]:
        yield f"This report compares values of {_listed(options)} by test figures. Do not choose them from it."


def _tally(compared: list[Comparison], best: str, metric: str) -> str:
    pairs = [pair for each in compared if each.has(metric) for pair in each.differences(metric) if pair.leader == best]
    leads = sum(best in leaders(each.values(metric).mean()) for each in compared if each.has(metric))
    wins = Counter(pair.other for pair in pairs if pair.adjusted < SIGNIFICANT)
    beaten = _listed([f"{other} in {times}" for other, times in wins.most_common()])
    ending = f"significantly beats {beaten}" if wins else "no lead of its is shown to be significant"
    return f"Of the {len(compared)} comparisons below, {best} leads in {leads}, and {ending}."


def baseline_tally(compared: list[Comparison]) -> Iterator[str]:
    losses = [_losses(each) for each in compared]
    if losers := Counter(method for each in losses for method in {name for names in each for name in names}):
        counted = _listed([f"{method} in {times}" for method, times in sorted(losers.items())])
        yield f"These do not beat a blind baseline by some measure, of the {len(compared)} comparisons: {counted}."


def overall(study: Study, compared: list[Comparison]) -> Iterator[str]:
    """A single comparison says it all."""
    means = study.means(study.metric).dropna(axis=1).mean() if study.has(study.metric) else pd.Series()
    if not study.has(study.metric):
        yield "No cell has a score, so there is nothing to compare."
    elif len(compared) > 1 and len(means):
        counts = {"data sets": study.cells["name"].nunique(), "scenarios": len(study.titles)}
        over = " and ".join(f"{number} {name}" for name, number in counts.items() if number > 1)
        yield f"Averaged over {over}, {_highest(means, study.metric)}."
        if len(compared) > MOST_AT_THE_TOP:
            yield _tally(compared, leaders(means)[0], study.metric)
    yield from across_few_data_sets(study)
    if lacking := int(study.cells[study.metric].isna().sum()):
        methods = list(study.cells["method"][study.cells[study.metric].isna()].unique())
        yield (
            f"There is no score in {lacking:,} of the {len(study.cells):,} cells, which belong to {_listed(methods)}. "
            "A method is left out of each comparison in which it lacks one."
        )


def rank_limit(test: RankTest) -> str | None:
    """Say what so few data sets can never show."""
    methods, start = len(test.mean_ranks), f"With {len(test.mean_ranks)} methods, {test.data_sets} data sets"
    if test.critical_difference >= methods - 1:
        needed = data_sets_needed(methods, methods - 1)
        return f"{start} can never reach significance, whatever the scores. That takes at least {needed}."
    if test.critical_difference >= 1:
        needed = data_sets_needed(methods, 1)
        return f"{start} can never make a lead of one rank significant, even on all of them. That takes {needed}."
    return None


def rank_verdict(test: RankTest) -> str:
    """Say in words what the diagram of this test shows."""
    first, *others = test.mean_ranks.index
    tied = [other for other in others if test.mean_ranks[other] == test.mean_ranks[first]]
    beaten = [other for other in others if test.adjusted_p(first, other) < SIGNIFICANT]
    level = [other for other in others if other not in tied + beaten]
    shared = f", and so has {_listed(tied)}" if tied else ""
    sentences = [f"{first} has the best mean rank, {test.mean_ranks[first]:.2f}{shared}."]
    if beaten:
        sentences.append(f"It beats {_listed(beaten)} significantly.")
    if level:
        sentences.append(f"Its lead over {_listed(level)} is not significant.")
        sentences.append(rank_limit(test) or "")
    return " ".join(sentences).strip()


def across_few_data_sets(study: Study) -> Iterator[str]:
    """Where each data set has a comparison of its own, say what they show together, as the diagram does."""
    for number in study.some_scenarios(MOST_AT_THE_TOP) if study.has(study.metric) else ():
        scores = study.scenario(study.metric, number)
        count = study.cells["name"][study.cells["scenario"] == number].nunique()
        if not 1 < count < LEAST_DATA_SETS:
            continue
        scenario = f", {study.titles[number]}" if len(study.titles) > 1 else ""
        if test := rank_test(scores):
            yield f"Across the {len(scores)} data sets{scenario}: {rank_verdict(test)}"
        elif scores.shape[1] == 2:
            yield f"Across the {len(scores)} data sets{scenario}: {_TOO_FEW_FOR_TWO}"


def _significance(comparison: Comparison, metric: str, best: list[str]) -> str:
    if test := comparison.rank_test(metric):
        return f" {rank_verdict(test)}"
    scores = comparison.values(metric)
    if comparison.is_across_data and scores.shape[1] == 2 and (scores.nunique(axis=1) > 1).sum() < LEAST_DATA_SETS:
        return f" {_TOO_FEW_FOR_TWO}"
    pairs = [each for each in comparison.differences(metric) if each.leader == best[0] and each.other not in best]
    beaten = [each.other for each in pairs if each.adjusted < SIGNIFICANT]
    level = [each.other for each in pairs if each.adjusted >= SIGNIFICANT]
    untested = [each.other for each in pairs if math.isnan(each.adjusted)]
    subject = best[0] if best[1:] else "It"
    sentences = [f" {subject} beats {_listed(beaten)} significantly."] if beaten else []
    caveats = (level, "is not significant"), (untested, "cannot be tested without seeds that give different results")
    for others, caveat in caveats:
        if others:
            owner = "Its" if sentences or subject == "It" else f"{subject}'s"
            sentences.append(f" {owner} lead over {_listed(others)} {caveat}.")
    return "".join(sentences)


def _losses(comparison: Comparison) -> dict[tuple[str, ...], list[str]]:
    """Map sets of methods to the baselines that just those do not beat."""
    losses = defaultdict(list)
    for metric in filter(comparison.has, ("auc", "ap", "abnormal_auc", "video_auc", "map")):
        means, blind = comparison.values(metric).mean(), comparison.baselines.reindex(columns=[metric])[metric].dropna()
        if len(blind) and len(losers := means.index[means <= blind.max() + 1e-9]):
            losses[tuple(sorted(losers))].append(f"{METRICS[metric]} ({blind.max():.3f}, from {blind.idxmax()})")
    return losses


def _against_baselines(comparison: Comparison, scored: int) -> Iterator[str]:
    for losers, figures in _losses(comparison).items():
        who = f"{_listed(losers)} {'do' if losers[1:] else 'does'} not beat"
        yield f"{'No method beats' if len(losers) == scored else who} the blind baseline in {_listed(figures, 'or')}."


def finding(comparison: Comparison, metric: str) -> Conclusion:
    if not comparison.has(metric) or (means := comparison.values(metric).mean()).empty:
        return Conclusion(comparison.title, "No method has all its scores.", [])
    best = leaders(means)
    text = f"{_highest(means, metric)}.{_significance(comparison, metric, best)}"
    by_auc = comparison.values("auc").mean() if metric == "ap" and comparison.has("auc") else pd.Series()
    if len(by_auc) and not set(leaders(by_auc)) & set(best):
        text += f" The order depends on the measure: {_highest(by_auc, 'auc')}."
    if not (warnings := list(_against_baselines(comparison, len(means)))) and len(comparison.baselines):
        text += (
            " Every method's mean is above the blind baselines."
            if len(means) > 1
            else " That is above the blind baselines."
        )
    return Conclusion(comparison.title, text, warnings)
