"""The matrix of training sets by test sets."""

import json
from collections.abc import Iterator

import pandas as pd

from vadkit.bench.analysis.conclusion import leaders
from vadkit.bench.analysis.study import Study, spelled
from vadkit.bench.analysis.tables import ResultTable, as_table

_FIGURES = ("auc", "ap", "abnormal_auc", "video_auc")


def transfer_tables(study: Study) -> Iterator[tuple[str, ResultTable]]:
    """For each metric, give methods and their training sets by test sets."""
    if not study.has("transfer"):
        return
    cells = study.cells.reindex(columns=study.cells.columns.union(["labels"]))
    cells["labels"] = cells["labels"].astype("string").fillna("")
    sets = cells.drop_duplicates(["features", "labels"]).astype({"name": str})
    is_ambiguous = sets.duplicated(["name", "data_backbone"], keep=False)
    titles = sets["name"].mask(is_ambiguous, sets["features"])
    names = dict(zip(zip(sets["features"], sets["labels"], strict=True), titles, strict=True))
    trained_on = [names[key] for key in zip(cells["features"], cells["labels"], strict=True)]
    # A backbone that merely bears the name of each data set's folder is no scenario here.
    factors = [each for each in study.factors if cells[each].groupby(trained_on).nunique().max() > 1]
    rows = []
    for cell in cells.astype(object).to_dict("records"):
        method = " ".join(filter(None, [cell["method"], spelled({each: cell[each] for each in factors})]))
        own = {"method": method, "trained on": names[cell["features"], cell["labels"]]}
        for tested in [cell, *(json.loads(cell["transfer"]) if isinstance(cell["transfer"], str) else ())]:
            target = names.get((tested["features"], tested["labels"] or ""), tested["features"])
            rows.append(own | {"tested on": target} | {metric: tested.get(metric) for metric in _FIGURES})
    groups = (
        pd.DataFrame(rows)
        .set_index(["method", "trained on", "tested on"])
        .apply(pd.to_numeric)
        .groupby(level=[0, 1, 2])
    )
    means = groups.mean().where(groups.count().eq(groups.size(), axis=0)).dropna(axis=1, how="all")
    for metric in means:
        matrix = means[metric].unstack().astype(float)
        best = {
            (matrix.index.get_loc(row), place) for place, name in enumerate(matrix, 2) for row in leaders(matrix[name])
        }
        yield metric, as_table(matrix.add_prefix("tested on "))._replace(best=best)
