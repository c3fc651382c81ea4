"""Published figures, in long form, beside a study's."""

from pathlib import Path

import pandas as pd

from vadkit.bench.analysis.study import Study
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError

# The paper publishes figures only for experiments in which these are all off.
_PLAIN = ("unlabelled", "flip_normal", "flip_anomaly", "cleanlab", "platt", "ood", "bag_size")
_OPTIONAL = ("dataset", "labels", "level", "backbone", "segments", "alignment")


def _read(path: Path) -> pd.DataFrame:
    table = Table(path, ["method", "metric", "value"])
    names = table.require(["method", "metric", "value"], "Give published figures with one to a row.")
    found = pd.DataFrame(
        {key: table.words(name) for key in ("method", "metric", *_OPTIONAL) if (name := table.find(key))}
    )
    for key in ("level", "segments"):
        if name := table.find(key):
            found[key] = table.numbers([name])[:, 0]
    found["published"] = table.numbers(names[-1:])[:, 0]
    if "dataset" not in found:  # means over a modality: only the tables' are of data that a grid can have
        for key, wanted in (("modality", "tabular"), ("condition", "")):
            found = found[table.words(name)[found.index] == wanted] if (name := table.find(key)) else found
    return found.drop_duplicates([key for key in found if key != "published"])


def beside_published(study: Study, path: Path) -> pd.DataFrame:
    """Give a row for each scenario, method, data set and metric that both have; a missing score stays empty."""
    theirs = _read(path)
    switches = study.cells.reindex(columns=_PLAIN)
    cells = study.cells[(switches.isna() | switches.isin([0])).all(axis=1)]
    amounts = cells.reindex(columns=["label_count", "label_ratio"]).astype(float)
    names = cells["data"].str.lower()
    if "dataset" in theirs:  # the paper has one figure for all of CIFAR10_0 to CIFAR10_9
        names = names.where(names.isin(theirs["dataset"]), names.str.replace("_.*", "", regex=True))
    ours = cells.assign(
        dataset=names,
        shown=cells["method"].astype(str),
        method=cells["model"],
        labels=amounts["label_count"].isna().map({True: "ratio", False: "count"}),
        level=amounts["label_count"].fillna(amounts["label_ratio"]).fillna(1),
    )
    keys = ["method", *(key for key in _OPTIONAL if key in theirs and key in ours)]
    groups = ours.astype({"auc": float, "ap": float}).groupby(["scenario", "shown", *keys], dropna=False)[["auc", "ap"]]
    means = groups.mean().where(groups.count().eq(groups.size(), axis=0))
    long = means.reset_index().melt(["scenario", "shown", *keys], var_name="metric", value_name="ours")
    if "segments" in keys:
        long["segments"] = long["segments"].astype(float)
    both = long.merge(theirs, on=[*keys, "metric"])
    if both.empty:
        raise VadkitError(f"{path}: has no figure for this grid's methods, data and labels. Give another file.")
    both = both.assign(scenario=[study.titles[number] for number in both["scenario"]], method=both["shown"])
    columns = ["metric", "scenario", "method", *["dataset"] * ("dataset" in keys), "ours", "published"]
    return both[columns].assign(difference=both["ours"] - both["published"])


def mean_differences(both: pd.DataFrame) -> pd.DataFrame:
    groups = both.groupby(["metric", "scenario", "method"], sort=False)[["ours", "published", "difference"]]
    means = groups.mean().where(groups.count().eq(groups.size(), axis=0))
    return means.assign(**{"data sets": groups.size()}) if "dataset" in both else means
