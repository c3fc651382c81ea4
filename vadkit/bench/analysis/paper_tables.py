"""The tables that a paper prints: methods by metrics and by classes, intervals and paired tests."""

import json
from collections.abc import Collection

import pandas as pd

from vadkit.bench.analysis.comparisons import Comparison, blind_figures
from vadkit.bench.analysis.conclusion import leaders
from vadkit.bench.analysis.study import LOWER_IS_BETTER, METRICS
from vadkit.bench.analysis.tables import MISSING, ResultTable, as_table, p_value

_WITH_INTERVALS = ("auc", "ap", "abnormal_auc")


def _of_methods(
    means: pd.DataFrame, deviations: pd.DataFrame, blind: pd.DataFrame, lower_is_better: Collection[str] = ()
) -> ResultTable:
    """Take methods by columns twice, and baselines by columns."""
    text = means.map("{:.3f}".format) + deviations.reindex_like(means).map(" ± {:.3f}".format).replace(" ± nan", "")
    blind = blind.reindex(columns=means.columns).dropna(how="all").rename(index="blind: {}".format)
    text = pd.concat([text.mask(means.isna(), MISSING), blind.map("{:.3f}".format).replace("nan", "")])
    best = {
        (means.index.get_loc(method), place)
        for place, name in enumerate(means, 1)
        for method in leaders(means[name], is_lower_better=name in lower_is_better)
    }
    numbers = pd.concat([means, blind]).join(deviations.add_suffix(" deviation"))
    text, numbers = (each.rename_axis("method").reset_index() for each in (text, numbers))
    return ResultTable(text, numbers, best if len(means) > 1 else ())


def _in_order(comparison: Comparison, metric: str) -> list[str]:
    ranked = comparison.values(metric).columns if comparison.has(metric) else []
    return list(dict.fromkeys([*ranked, *comparison.methods]))


def _by_metrics(comparison: Comparison, titles: dict[str, str], metric: str) -> ResultTable | None:
    if not (values := {title: comparison.values(name) for name, title in titles.items() if comparison.has(name)}):
        return None
    means, deviations = (
        pd.DataFrame({title: each.agg(how) if each.size else pd.Series(dtype=float) for title, each in values.items()})
        for how in ("mean", "std")
    )
    blind, lower = comparison.baselines.rename(columns=titles), [METRICS[name] for name in LOWER_IS_BETTER]
    return _of_methods(means.reindex(_in_order(comparison, metric)), deviations, blind, lower)


def methods_table(comparison: Comparison, metric: str) -> ResultTable | None:
    return _by_metrics(comparison, METRICS, metric)


def localisation_table(comparison: Comparison, metric: str) -> ResultTable | None:
    titles = {name: f"IoU {name[4:]}" for name in comparison.cells if name.startswith("map_")}
    return _by_metrics(comparison, titles | {"map": "mean"}, metric)


def intervals_table(comparison: Comparison, metric: str) -> ResultTable | None:
    if comparison.is_across_data or not (names := [name for name in _WITH_INTERVALS if comparison.has(f"{name}_low")]):
        return None
    columns = {f"{name}_{end}": f"{METRICS[name]} {end}" for name in names for end in ("low", "high")}
    ends = pd.DataFrame({title: comparison.values(name).mean() for name, title in columns.items()})
    ends = ends.reindex(_in_order(comparison, metric)).dropna(how="all").rename_axis("method")
    text = ends.map("{:.3f}".format)
    spans = {METRICS[name]: text[f"{METRICS[name]} low"] + " to " + text[f"{METRICS[name]} high"] for name in names}
    return (
        ResultTable(pd.DataFrame(spans).replace("nan to nan", MISSING).reset_index(), ends.reset_index())
        if len(ends)
        else None
    )


def classes_table(comparison: Comparison, metric: str, order_by: str) -> ResultTable | None:
    if comparison.is_across_data or not comparison.has("classes"):
        return None
    cells = comparison.cells
    known = cells.dropna(subset="classes")
    rows = pd.DataFrame(
        {"method": method, "class": name, **figures}
        for method, text in zip(known["method"], known["classes"], strict=True)
        for name, figures in json.loads(text).items()
    )
    if metric not in rows:
        return None
    groups = rows[~rows["method"].isin(cells["method"][cells["classes"].isna()])].groupby(["method", "class"])[metric]
    means, deviations = (
        each.unstack().reindex(_in_order(comparison, order_by)) for each in (groups.mean(), groups.std())
    )
    blind = {
        name: each[metric].groupby(rows["class"]).mean() for name, each in blind_figures(rows).items() if metric in each
    }
    return _of_methods(means, deviations, pd.DataFrame(blind).T) if means.size else None


def paired_table(comparison: Comparison, metric: str) -> ResultTable | None:
    rows = [
        (METRICS[name], *difference)
        for name in dict.fromkeys([metric, *_WITH_INTERVALS])
        if comparison.has(name)
        for difference in comparison.differences(name)
    ]
    adjusted = "p, after Friedman" if comparison.rank_test(metric) else "p, Holm"
    found = pd.DataFrame(rows, columns=["measure", "method", "against", "lead", "p", adjusted])
    return as_table(found.set_index("measure"), formats={"p": p_value, adjusted: p_value}) if rows else None
