"""The tables of a study, as text."""

import pandas as pd

from vadkit.bench.analysis.statistics import RankTest
from vadkit.bench.analysis.study import Study

MISSING = "missing"
_LISTED = 200


def as_text(frame: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    def cell(value: object) -> str:
        if pd.isna(value):  # type: ignore[call-overload]
            return "n/a"
        return f"{value:.{digits}f}" if isinstance(value, float) else str(value)

    return frame.reset_index().astype(object).map(cell).rename(columns=str)


def means_table(study: Study, metric: str) -> pd.DataFrame:
    """Give `mean ± deviation (rank)`, or how many cells keep it from being known."""
    means, deviations = (
        each.reindex(columns=study.methods) for each in (study.means(metric), study.deviations(metric))
    )
    ranks = means.round(9).rank(axis=1, ascending=metric == "ece", method="min")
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
    return as_text(pd.DataFrame(found, pd.Index(study.methods, name="method")))


def missing_table(study: Study) -> pd.DataFrame:
    cells = study.cells[study.cells[study.metric].isna()]
    causes = cells["cause"].astype("string").fillna("it has not run").rename("cause")
    counts = cells.groupby(["method", cells["name"].rename("data"), "status", causes], observed=True).size()
    return as_text(counts.rename("cells").head(_LISTED).to_frame())


def friedman_table(study: Study, tests: dict[int, RankTest]) -> pd.DataFrame:
    rows = {
        study.titles[number]: {
            "methods": str(len(test.mean_ranks)),
            "χ²": f"{test.statistic:.1f}",
            "p": f"{test.p_value:.2g}",
            "critical difference": f"{test.critical_difference:.2f}",
            "mean ranks": ", ".join(f"{method} {rank:.2f}" for method, rank in test.mean_ranks.items()),
        }
        for number, test in tests.items()
    }
    return as_text(pd.DataFrame(rows).T.rename_axis("scenario"))


def cleanlab_table(study: Study) -> pd.DataFrame:
    means = study.means(study.metric).reindex(columns=study.methods)
    gains = {
        title or "all": 100 * means.loc[pair.sort_values("cleanlab").index].diff().iloc[-1]
        for title, pair in study.sweeps("cleanlab")
    }
    return as_text(pd.DataFrame(gains).rename_axis("method"), 2)


def cost_table(study: Study) -> pd.DataFrame:
    groups = study.cells.reindex(columns=["method", "fit_seconds", "score_seconds", "parameters", "device"]).groupby(
        "method", observed=True
    )
    costs = groups[["fit_seconds", "score_seconds"]].median().set_axis(["fitting, s", "scoring, s"], axis=1)
    costs["parameters"] = groups["parameters"].median().map("{:,.0f}".format, na_action="ignore")
    costs["device"] = groups["device"].agg(lambda each: ", ".join(each.dropna().unique()))
    return as_text(costs.rename(index=str).reindex(study.methods))
