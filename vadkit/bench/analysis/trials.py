"""The settings that a grid tried on validation data."""

import pandas as pd

from vadkit.bench.analysis.study import Study
from vadkit.bench.analysis.tables import ResultTable, as_table
from vadkit.bench.tuning import SELECTED

_TITLES = {
    "validation_video_auc": "Video AUC",
    "validation_video_ap": "Video AP",
    "validation_ap": "AP",
    "validation_auc": "AUC",
}


def tuning_table(study: Study) -> ResultTable | None:
    """Give each search's trials, the best first, and which was selected."""
    if study.trials.empty:
        return None
    trials = study.trials.reindex(columns=["search", "set", "model", "seed", "status", "cause", *_TITLES])
    trials = trials.astype(dict.fromkeys(_TITLES, float)).rename(columns=_TITLES)
    last = study.cells.dropna(subset="search").drop_duplicates("search").set_index("search").fillna({"set": "?"})
    rows = []
    for (search, settings), own in trials[trials["search"].isin(last.index)].groupby(["search", "set"], sort=False):
        causes = own["cause"].astype("string").fillna("it has not run")[own["status"] != "ok"]
        rows.append(
            {
                "data": last.at[search, "name"],
                "scenario": study.titles[last.at[search, "scenario"]] if len(study.titles) > 1 else None,
                "method": own["model"].iloc[0],
                "seeds": " ".join(map(str, sorted(own["seed"]))),
                "settings": settings,
                **own[list(_TITLES.values())].mean(skipna=False),
                "outcome": SELECTED if last.at[search, "set"] == settings else next(iter(causes), ""),
            }
        )
    if not rows:
        return None
    found = pd.DataFrame(rows).dropna(axis=1, how="all")
    keys, measures = ([name for name in names if name in found] for names in (list(rows[0])[:4], _TITLES.values()))
    found = found.sort_values([*keys, *measures], ascending=[True] * len(keys) + [False] * len(measures), kind="stable")
    best = {(row, len(keys)) for row, outcome in enumerate(found["outcome"]) if outcome == SELECTED}
    return as_table(found.set_index("data"))._replace(best=best)
