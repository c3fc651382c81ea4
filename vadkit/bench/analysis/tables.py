"""The tables of a study, as text."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from vadkit.bench.analysis.statistics import RankTest
from vadkit.bench.analysis.study import LOWER_IS_BETTER, Study

MISSING = "missing"
_LISTED = 200


class ResultTable(NamedTuple):
    text: pd.DataFrame
    numbers: pd.DataFrame  # for the CSV file
    best: Collection[tuple[int, int]] = ()  # the rows and columns in bold


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def count(value: float) -> str:
    return f"{value:,.0f}"


def as_table(
    frame: pd.DataFrame, digits: int = 3, formats: Mapping[str, Callable[[Any], str]] | None = None
) -> ResultTable:
    def cell(value: Any, name: Any) -> str:
        if pd.isna(value):
            return "n/a"
        if formats and name in formats:
            return formats[name](value)
        return f"{value:z.{digits}f}" if isinstance(value, float) else str(value)

    numbers = frame.reset_index()
    rows = [list(map(cell, row, numbers.columns)) for row in numbers.astype(object).to_numpy()]
    return ResultTable(pd.DataFrame(rows, columns=list(map(str, numbers.columns))), numbers)


def means_table(study: Study, metric: str) -> ResultTable:
    """Give `mean ± deviation (rank)`, or how many cells keep it from being known."""
    means, deviations = (
        each.reindex(columns=study.methods) for each in (study.means(metric), study.deviations(metric))
    )
    ranks = means.round(9).rank(axis=1, ascending=metric in LOWER_IS_BETTER, method="min")
    places = [study.cells["scenario"], study.cells["method"]]
    absent = study.cells[metric].isna().groupby(places, observed=True).agg(["sum", "size"])

    def cell(number: int, method: str) -> str:
        if pd.notna(mean := means.at[number, method]):
            spread = f" ± {deviations.at[number, method]:.3f}" if pd.notna(deviations.at[number, method]) else ""
            return f"{mean:.3f}{spread} ({ranks.at[number, method]:.0f})"
        lacking, planned = absent.loc[(number, method)] if (number, method) in absent.index else (0, 0)
        return (
            f"{MISSING} {lacking} of {planned}" if lacking else "not on all the data" if planned else "not in the grid"
        )

    found = {title: [cell(number, method) for method in study.methods] for number, title in enumerate(study.titles)}
    figures = {"mean": means, "deviation": deviations, "rank": ranks}
    numbers = pd.DataFrame({name: each.set_axis(study.titles).stack() for name, each in figures.items()})
    best = {(row, column + 1) for column, row in zip(*(ranks.to_numpy() == 1).nonzero(), strict=True)}
    text = pd.DataFrame(found, pd.Index(study.methods, name="method")).reset_index()
    return ResultTable(text, numbers.rename_axis(["scenario", "method"]).reset_index(), best if len(text) > 1 else ())


def missing_table(study: Study) -> ResultTable:
    cells = study.cells[study.cells[study.metric].isna()]
    causes = cells["cause"].astype("string").fillna("it has not run").rename("cause")
    counts = cells.groupby(["method", cells["name"].rename("data"), "status", causes], observed=True).size()
    return as_table(counts.rename("cells").head(_LISTED).to_frame())


def friedman_table(study: Study, tests: dict[int, RankTest]) -> ResultTable:
    rows = {
        study.titles[number]: {
            "methods": len(test.mean_ranks),
            "χ²": test.statistic,
            "p": test.p_value,
            "critical difference": test.critical_difference,
            "mean ranks": ", ".join(f"{method} {rank:.2f}" for method, rank in test.mean_ranks.items()),
        }
        for number, test in tests.items()
    }
    return as_table(pd.DataFrame(rows).T.rename_axis("scenario"), 2, {"p": p_value})


def cleanlab_table(study: Study) -> ResultTable:
    means = study.means(study.metric).reindex(columns=study.methods)
    gains = {
        title or "all": 100 * means.loc[pair.sort_values("cleanlab").index].diff().iloc[-1]
        for title, pair in study.sweeps("cleanlab")
    }
    return as_table(pd.DataFrame(gains).rename_axis("method"), 2)


def cost_table(study: Study) -> ResultTable:
    groups = study.cells.reindex(columns=["method", "fit_seconds", "score_seconds", "parameters", "device"]).groupby(
        "method", observed=True
    )
    costs = groups[["fit_seconds", "score_seconds"]].median().set_axis(["fitting, s", "scoring, s"], axis=1)
    costs["parameters"] = groups["parameters"].median()
    costs["device"] = groups["device"].agg(lambda each: ", ".join(each.dropna().unique()))
    return as_table(costs.rename(index=str).reindex(study.methods), formats={"parameters": count})
