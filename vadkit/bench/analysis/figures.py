"""The figures of a study. A missing mean is a gap in a line, or a grey square."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from vadkit.bench.analysis.statistics import SIGNIFICANT, RankTest, cliques
from vadkit.bench.analysis.study import FAMILIES, METRICS, Study, family

_MARKERS = "osD^v"
_MOST_PANELS = 4


def _style(study: Study, method: str) -> dict[str, Any]:
    place = study.methods.index(method)
    marker, line = _MARKERS[place // 10 % len(_MARKERS)], ("-", "--", ":")[place // 10 % 3]
    return {
        "color": colormaps["tab10"](place % 10),
        "marker": marker,
        "linestyle": line,
        "markersize": 4,
        "label": method,
    }


def _panels(count: int, columns: int, width: float, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    columns, rows = min(count, columns), math.ceil(count / columns)
    figure = Figure(figsize=(columns * width + 2, rows * height), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1, **options) for place in range(count)]


def _legend(figure: Figure, axes: Any) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside right center", frameon=False, ncols=1 + len(labels) // 20, fontsize=9)


def critical_difference_diagram(test: RankTest, title: str, metric: str) -> Figure:
    count, spans = len(test.mean_ranks), cliques(test)
    half, depth = math.ceil(count / 2), 0.35 * len(spans) + 0.8
    figure = Figure(figsize=(8, 1.1 + 0.24 * (half + depth)), layout="constrained")
    axes = figure.add_subplot(xlim=(1, count), ylim=(half + depth, 0), yticks=[])
    axes.xaxis.tick_top()
    axes.set_xticks(range(1, count + 1, 1 + count // 20))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    for place, (method, rank) in enumerate(test.mean_ranks.items()):
        is_left = place < half
        edge, height = (0.8, depth + place) if is_left else (count + 0.2, depth + count - 1 - place)
        axes.plot([rank, rank, edge], [0, height, height], color="#1f5fa8", linewidth=1, clip_on=False)
        axes.text(edge, height, f" {method} ({rank:.1f}) ", ha="right" if is_left else "left", va="center")
    for place, span in enumerate(spans):
        axes.plot(span, [0.4 + 0.35 * place] * 2, color="#d9482b", linewidth=3, solid_capstyle="round")
    joined = f"methods under {test.critical_difference:.2f} apart"
    if test.p_value >= SIGNIFICANT:
        joined = "all, as Friedman's test finds no difference"
    axes.set_title(f"{title}: mean rank by {METRICS[metric]}; a bar joins {joined}", fontsize=10)
    return figure


def _draw_lines(study: Study, axes: Any, means: pd.DataFrame, name: str) -> None:
    """Take the values of a factor by methods."""
    for method in study.methods:
        axes.plot(means.index, means.get(method, means.index * np.nan), **_style(study, method))
    if len(unsupervised := [each for each in means if family(each) == "unsupervised"]) > 2:
        middle = means[unsupervised].median(axis=1, skipna=False)
        axes.plot(means.index, middle, color="black", linestyle="-.", label="median unsupervised")
    if means.index.min() > 0 and means.index.max() > 9 * means.index.min():
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(means.index, [f"{value:g}" for value in means.index])
    axes.set(xlabel=name, ylabel=f"mean {METRICS[study.metric]}")
    axes.grid(alpha=0.3)


def curves(study: Study, factor: str) -> Figure | None:
    if not (sweeps := study.sweeps(factor)[:_MOST_PANELS]):
        return None
    figure, panels = _panels(len(sweeps), 2, 5, 3.8)
    for axes, (title, scenarios) in zip(panels, sweeps, strict=True):
        means = study.means(study.metric).loc[scenarios.index].set_axis(scenarios[factor].astype(float)).sort_index()
        _draw_lines(study, axes, means, factor)
        axes.set_title(title, fontsize=10)
    _legend(figure, panels[0])
    return figure


def ood_curves(study: Study, rates: Sequence[int]) -> Figure:
    figure, panels = _panels(len(numbers := study.some_scenarios(12)), 3, 3.6, 3.2)
    means = {rate: study.means(f"ood{rate}_ap") for rate in rates}
    for axes, number in zip(panels, numbers, strict=True):
        _draw_lines(
            study,
            axes,
            pd.DataFrame({rate: each.loc[number] for rate, each in means.items()}).T,
            "unknown anomalies, %",
        )
        axes.set_title(study.titles[number], fontsize=10)
    _legend(figure, panels[0])
    return figure


def _heat_map(axes: Any, values: pd.DataFrame, colours: str, low: float, high: float) -> Any:
    image = axes.imshow(
        values, cmap=colormaps[colours].with_extremes(bad="#bbbbbb"), vmin=low, vmax=high, aspect="auto"
    )
    for set_ticks, labels in ((axes.set_xticks, values.columns), (axes.set_yticks, values.index)):
        set_ticks(range(len(labels)), [each if isinstance(each, str) else f"{each:g}" for each in labels], fontsize=8)
    for (row, column), value in np.ndenumerate(values.to_numpy(float) if values.size <= 200 else np.empty((0, 0))):
        is_dark = np.isfinite(value) and sum(image.to_rgba(value)[:3]) < 1.5
        text = f"{value:.2f}" if np.isfinite(value) else "n/a"
        axes.text(column, row, text, ha="center", va="center", fontsize=7, color="white" if is_dark else "black")
    return image


def surfaces(study: Study, first: str, second: str) -> Figure | None:
    crossed = [
        (title, each)
        for title, each in study.sweeps(first, second)
        if len(each) >= each[first].nunique() + each[second].nunique()
    ]
    if not crossed:
        return None
    title, scenarios = crossed[0]
    means = study.means(study.metric).reindex(index=scenarios.index, columns=study.methods)
    means.index = pd.MultiIndex.from_frame(scenarios[[first, second]].astype(float))
    figure, panels = _panels(len(study.methods), 4, 2.7, 2.7)
    for axes, method in zip(panels, study.methods, strict=True):
        image = _heat_map(axes, means[method].unstack().iloc[::-1], "Blues", means.min(axis=None), means.max(axis=None))
        axes.set(title=method, xlabel=second, ylabel=first)
    measure = f"mean {METRICS[study.metric]}"
    figure.colorbar(image, ax=panels, shrink=0.8, label=f"{measure}, {title}" if title else measure)
    return figure


def correlations(values: pd.DataFrame, title: str, metric: str) -> Figure:
    figure, (axes,) = _panels(1, 1, 2.5 + 0.55 * values.shape[1], 5.5)
    figure.colorbar(
        _heat_map(axes, values, "RdBu_r", -1, 1), label=f"Spearman's correlation with the lead in {METRICS[metric]}"
    )
    axes.set_xticks(axes.get_xticks(), values.columns, rotation=40, ha="right")
    axes.set_title(title, fontsize=10)
    return figure


def radar(study: Study) -> Figure | None:
    if len(numbers := study.some_scenarios(9)) < 3:
        return None
    ranks = study.means(study.metric).reindex(index=numbers, columns=study.methods).rank(axis=1, ascending=False)
    figure, (axes,) = _panels(1, 1, 7, 5.5, projection="polar", theta_offset=math.pi / 2, theta_direction=-1)
    angles, count = np.linspace(0, 2 * math.pi, len(numbers) + 1), len(study.methods)
    for method in study.methods[:10]:
        axes.plot(angles, [*ranks[method], ranks[method].iloc[0]], **_style(study, method))
    axes.set_xticks(angles[:-1], [study.titles[number].replace(", ", "\n") for number in numbers], fontsize=8)
    axes.tick_params(axis="x", pad=22)
    axes.set(ylim=(count + 0.5, 0.5), yticks=range(1, count + 1, 1 + count // 5))
    axes.set_title(
        f"Rank by {METRICS[study.metric]} in each scenario, the best outermost"
        + (", of the first ten methods" if count > 10 else ""),
        fontsize=10,
        pad=24,
    )
    _legend(figure, axes)
    return figure


def summary_plot(study: Study) -> Figure | None:
    if (means := study.means(study.metric).dropna(axis=1)).empty:
        return None
    spread = study.deviations(study.metric).mean().fillna(0)
    seconds = (
        (study.cells["fit_seconds"] + study.cells["score_seconds"]).groupby(study.cells["method"], observed=True).mean()
    )
    figure, (axes,) = _panels(1, 1, 6, 5)
    for place, name in enumerate([*FAMILIES, "other"]):
        if members := [each for each in means if family(each) == name]:
            sizes = 30 + 120 * np.log10(1 + 10 * seconds[members].to_numpy())
            colour = "black" if name == "other" else colormaps["tab20"](2 * place % 20 + place // 10)
            axes.scatter(spread[members], means[members].mean(), sizes, color=colour, alpha=0.7, label=name)
    points = pd.DataFrame({"x": spread[means.columns], "y": means.mean()})
    scaled = points / (points.max() - points.min() + 1e-9) * [1, 5]  # a name is about five times as wide as high
    for method, (x, y) in points.iterrows():
        gaps = scaled.drop(method) - scaled.loc[method]
        is_left = len(gaps) and gaps["x"][(gaps**2).sum(axis=1).idxmin()] > 0  # away from its nearest neighbour
        offset, side = ((-10, 0), "right") if is_left else ((10, 0), "left")
        axes.annotate(method, (x, y), offset, textcoords="offset points", ha=side, va="center", fontsize=9)
    axes.margins(0.15)
    axes.set(xlabel="standard deviation", ylabel=f"mean {METRICS[study.metric]}")
    axes.set_title("Over all scenarios; a bubble's area grows with the logarithm of the time", fontsize=10)
    _legend(figure, axes)
    return figure


def reliability_diagrams(study: Study) -> Figure:
    figure, panels = _panels(len(numbers := study.some_scenarios(_MOST_PANELS)), 2, 4.2, 3.8)
    for axes, number in zip(panels, numbers, strict=True):
        cells = study.cells[study.cells["scenario"] == number].dropna(subset="reliability")
        for method in study.methods:
            bins = [each for text in cells["reliability"][cells["method"] == method] for each in json.loads(text)]
            rows, said, found = np.reshape(bins, (-1, 3)).T
            places = np.minimum(said * 10, 9).astype(int)
            total, x, y = (np.bincount(places, weights) for weights in (rows, rows * said, rows * found))
            axes.plot(x[total > 0] / total[total > 0], y[total > 0] / total[total > 0], **_style(study, method))
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        axes.set(xlabel="probability", ylabel="share of anomalies")
        axes.set_title(study.titles[number], fontsize=10)
    _legend(figure, panels[0])
    return figure
