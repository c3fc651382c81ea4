"""A study's results beside published figures, as tables."""

from collections.abc import Iterator

import pandas as pd

from vadkit.bench.analysis.conclusion import leaders
from vadkit.bench.analysis.published import among_published, summarise_matches, without_repeats
from vadkit.bench.analysis.study import METRICS, Study
from vadkit.bench.analysis.tables import MISSING, ResultTable, as_table

_COLUMNS = {"shown": "method", "title": "dataset"}


def _titled(study: Study, summary: pd.DataFrame) -> pd.DataFrame:
    titled = summary.rename(index=dict(enumerate(study.titles)), level="scenario")
    return titled.reset_index().rename(columns=_COLUMNS)


def means_beside_published(study: Study, matched: pd.DataFrame) -> ResultTable:
    """Show the means over the matched files. The CSV file has each data set."""
    keys, matched = ["metric", "scenario", "shown"], without_repeats(matched)
    means = _titled(study, summarise_matches(matched, keys)).set_index("metric").rename(index=METRICS)
    table = as_table(means, formats={"difference": "{:+z.3f}".format})
    return table._replace(numbers=_titled(study, summarise_matches(matched, [*keys, "title"])))


def among_published_table(study: Study, metric: str) -> ResultTable | None:
    """Give methods by scenarios, the highest mean first and the best of each scenario in bold."""
    if (means := among_published(study, metric)).empty:
        return None
    means = means.loc[means.mean(axis=1).sort_values(ascending=False, kind="stable").index]
    means.columns = [study.titles[number] for number in means.columns]
    best = set()
    for place, title in enumerate(means, 1):
        best |= {(means.index.get_loc(method), place) for method in leaders(means[title])}
    return as_table(means.rename_axis("method"))._replace(best=best)


def _beside(row: pd.Series) -> str:
    if pd.isna(row["ours"]):
        return f"{MISSING} ({row['published']:.3f})"
    deviation = row["seeds' deviation"]
    spread = "" if pd.isna(deviation) else f" ± {deviation:.3f}"
    return f"{row['ours']:.3f}{spread} ({row['published']:.3f}, {row['difference']:+z.3f})"


def papers_tables(study: Study, matched: pd.DataFrame) -> Iterator[tuple[int, str, ResultTable]]:
    """Give each of the paper's tables that has a match, with its number and its subject: data sets by methods."""
    for number in sorted(matched["table"].unique()):
        own = matched[matched["table"] == number]
        numbers = _titled(study, summarise_matches(own, ["metric", "scenario", "title", "shown"]))
        numbers["metric"] = numbers["metric"].map(METRICS)
        fixed = [key for key in ("metric", "scenario") if numbers[key].nunique() == 1]
        rows = [key for key in ("metric", "scenario", "dataset") if key not in fixed]
        cells = numbers.assign(text=numbers.apply(_beside, axis=1)).pivot(index=rows, columns="method", values="text")
        subject = ", ".join(numbers[key].iloc[0] for key in fixed if numbers[key].iloc[0] != "all")
        yield int(number), subject, ResultTable(cells.fillna("").rename_axis(columns=None).reset_index(), numbers)
