"""Published figures beside a study's: WSADBench's, where they are alike in every way, or those of a user's file."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from vadkit.bench.analysis.study import Study
from vadkit.data.tables.table import Table
from vadkit.errors import some
from vadkit.protocols.paper import published
from vadkit.protocols.paper.data_sets import FILE_COUNTS, GROUPS, describe_group, group_of
from vadkit.protocols.paper.published import WHOLE_MODALITY
from vadkit.protocols.paper.settings import LEAK, describe_settings

PUBLISHED = ", published"  # after the name of a method whose figures are the paper's
_METRICS = ("ap", "auc", "ece")
# A user's file has no column for these, so its figures are taken to be without them.
_SWITCHES = ("unlabelled", "flip_normal", "flip_anomaly", "cleanlab", "platt", "ood", "bag_size")
_WORDS, _NUMBERS = ("dataset", "modality", "labels", "backbone", "alignment"), ("level", "segments")
_KEYS = ("method", "metric", "dataset", "experiment", "labels", "level", "backbone", "segments", "alignment")
_GROUP_FILES = {group.name.lower(): group.files for group in GROUPS}


def read_figures(path: Path) -> pd.DataFrame:
    """Read a user's file of figures, one to a row."""
    table = Table(path, ["method", "metric", "value"])
    names = table.require(["method", "metric", "value"], "Give published figures with one to a row.")
    found = pd.DataFrame({key: table.words(name) for key in ("method", "metric", *_WORDS) if (name := table.find(key))})
    for key in _NUMBERS:
        if name := table.find(key):
            found[key] = table.numbers([name])[:, 0]
    found["value"] = table.numbers(names[-1:])[:, 0]
    if "dataset" not in found and "modality" in found:
        found["dataset"] = WHOLE_MODALITY
    if name := table.find("condition"):
        found = found[table.words(name) == ""]
    return found


def _shipped_figures(modality: str) -> pd.DataFrame:
    figures = pd.DataFrame(published.video_figures() if modality == "video" else published.table_figures())
    figures["dataset"] = figures["dataset"].str.lower()
    # Table 12 repeats some of Tables 23 and 24, which come first this way.
    return figures.dropna(axis=1, how="all").sort_values("table", ascending=False, kind="stable")


def _text(cells: pd.DataFrame, column: str) -> pd.Series:
    return cells.reindex(columns=[column])[column].astype("string").fillna("")


def _of_the_paper_protocol(study: Study) -> pd.DataFrame:
    return study.cells[_text(study.cells, "protocol") == "paper"]


def _changed_methods(study: Study) -> set[str]:
    """Video has no protocol, and a method's defaults there are the paper's."""
    changed = _text(study.cells, "set" if study.modality == "video" else "changed_settings")
    return set(study.cells["method"][changed != ""])


def _described(study: Study) -> pd.DataFrame:
    """Give the cells, with their options as the published figures spell them."""
    cells, scenarios = study.cells, {}
    for row in cells.drop_duplicates("scenario").astype(object).to_dict("records"):
        options: dict[Any, Any] = {key: value for key, value in row.items() if np.ndim(value) == 0 and pd.notna(value)}
        labels, level = published.label_amount(options)
        scenarios[row["scenario"]] = {
            "experiment": published.experiment_of(options),
            "labels": labels,
            "level": level,
            "is_plain": not any(options.get(key) for key in _SWITCHES),
            "is_paper": options.get("protocol") == "paper" or study.modality == "video",
        }
    described = cells.reindex(columns=["scenario", "seed", "name", "data", "alignment", "segments", *_METRICS])
    described = described.astype(dict.fromkeys(["segments", *_METRICS], float) | {"alignment": "string", "name": str})
    # A cell that failed does not know its data set, but the other cells of its file do.
    data_sets = _text(cells, "paper_data_set").replace("", pd.NA).groupby(described["name"]).transform("first")
    return described.assign(
        shown=cells["method"].astype(str),
        method=cells["model"],
        backbone=_text(cells, "data_backbone"),
        paper_data_set=data_sets,
    ).join(pd.DataFrame(scenarios).T.infer_objects(), on="scenario")


def _with_enough_files(cells: pd.DataFrame, needed: pd.Series | int) -> pd.DataFrame:
    return cells[cells.groupby(["scenario", "shown", "dataset"])["data"].transform("nunique") >= needed]


def _as_the_papers(cells: pd.DataFrame, modality: str) -> list[pd.DataFrame]:
    """Name the cells by the paper's data sets, and again by their modality. A mean needs all of its files."""
    known = cells.dropna(subset="paper_data_set")
    by_data_set = known.assign(dataset=known["paper_data_set"].str.lower(), title=known["paper_data_set"])
    found = [_with_enough_files(by_data_set, by_data_set["dataset"].map(_GROUP_FILES).astype(float).fillna(1))]
    if modality in FILE_COUNTS:
        whole = known.assign(dataset=WHOLE_MODALITY, title=f"all {FILE_COUNTS[modality]} files")
        found.append(_with_enough_files(whole, FILE_COUNTS[modality]))
    return found


def _by_own_name(cells: pd.DataFrame) -> pd.DataFrame:
    """Give those that `_as_the_papers` does not already call so. A group's name is kept for the paper's own files."""
    names = cells["data"].str.lower()
    is_named = names == cells["paper_data_set"].str.lower().fillna("")
    return cells.assign(dataset=names, title=cells["data"])[~is_named & ~names.isin(_GROUP_FILES)]


def matched_cells(study: Study, theirs: pd.DataFrame | None = None) -> pd.DataFrame:
    """Give a row for each cell and metric that has a published figure: in `theirs`, or else in the paper."""
    cells = _described(study)
    if theirs is None:
        cells = cells[
            cells["is_paper"] & cells["paper_data_set"].notna() & ~cells["shown"].isin(_changed_methods(study))
        ]
        if cells.empty:
            return cells
        theirs, named = _shipped_figures(study.modality), _as_the_papers(cells, study.modality)
    elif "dataset" in theirs:
        cells = cells[cells["is_plain"]]
        named = [*_as_the_papers(cells, study.modality), _by_own_name(cells)]
    else:
        named = [cells[cells["is_plain"]].assign(dataset="", title="")]
    if "modality" in theirs:
        theirs = theirs[theirs["modality"] == study.modality]
    keys = _keys(theirs, study.modality)
    theirs = theirs.drop_duplicates(keys).reindex(columns=[*keys, "table", "value"])
    ours = pd.concat(named)
    ours = ours.melt(ours.columns.drop(list(_METRICS)), var_name="metric", value_name="ours")
    return ours.merge(theirs.rename(columns={"value": "published"}), on=keys)


def _keys(theirs: pd.DataFrame, modality: str) -> list[str]:
    others = ("labels", "level") if modality == "video" else ("backbone", "segments", "alignment")
    return [key for key in _KEYS if key in theirs and key not in others]


def among_published(study: Study, metric: str) -> pd.DataFrame:
    """Give the study's methods and all the paper's by scenario, each as its mean over the same files.

    This is where a method or a setting that the paper lacks finds its place.
    """
    cells = _described(study)
    cells = cells[cells["is_paper"] & cells["paper_data_set"].notna()]
    if cells.empty:
        return pd.DataFrame()
    theirs = _shipped_figures(study.modality)
    theirs = theirs[theirs["metric"] == metric]
    keys = [key for key in _keys(theirs, study.modality) if key not in ("method", "metric")]
    cells = _as_the_papers(cells, study.modality)[0]
    files = cells[["scenario", "name", *keys]].drop_duplicates().merge(theirs, on=keys)
    if files.empty:
        return pd.DataFrame()
    by_file = files.pivot(index=["scenario", "name"], columns="method", values="value").add_suffix(PUBLISHED)
    ours = cells.groupby(["scenario", "name", "shown"])[metric].agg(lambda seeds: seeds.mean(skipna=False))
    by_scenario = by_file.join(ours.unstack("shown")).groupby("scenario")
    return by_scenario.agg(lambda own: own.mean(skipna=False)).dropna(axis=1, how="all").T


def summarise_matches(matched: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Average as the paper does, over seeds and then over files. One missing score leaves the mean missing."""
    files = matched.groupby([*keys, "name"])[["ours", "published"]].mean()
    is_whole = matched["ours"].notna().groupby([matched[key] for key in keys]).all()
    found = files.groupby(keys).mean().assign(files=files.groupby(keys).size())
    found["ours"] = found["ours"].where(is_whole)
    found["seeds' deviation"] = matched.groupby([*keys, "seed"])["ours"].mean().groupby(keys).std().where(is_whole)
    found["difference"] = found["ours"] - found["published"]
    return found[["files", "ours", "seeds' deviation", "published", "difference"]]


def without_repeats(matched: pd.DataFrame) -> pd.DataFrame:
    """Leave out the mean of a whole modality where its data sets have figures of their own."""
    is_whole = matched["dataset"] == WHOLE_MODALITY
    is_alone = is_whole.groupby([matched[key] for key in ("metric", "scenario", "shown")]).transform("all")
    return matched[is_alone | ~is_whole]


def leak_note(study: Study) -> str | None:
    if (cells := _of_the_paper_protocol(study)).empty:
        return None
    counts = cells.reindex(columns=["test_rows_also_in_training", "test_rows"]).astype(float).dropna()
    if not len(counts := counts[counts["test_rows"] > 0]):
        return LEAK
    copies, tested = counts.loc[(counts["test_rows_also_in_training"] / counts["test_rows"]).idxmax()]
    return f"{LEAK} In this grid, up to {copies:,.0f} of a cell's {tested:,.0f} test rows are copies of training rows."


def settings_notes(study: Study) -> list[str]:
    """Say what each method took from the paper, and where it departs from it."""
    cells = _of_the_paper_protocol(study)
    cells = cells[cells["status"] == "ok"]
    kinds = sorted(set(zip(cells["model"], _text(cells, "changed_settings"), strict=True)))
    return list(dict.fromkeys(note for model, changed in kinds for note in describe_settings(model, changed)))


def matching_notes(study: Study, matched: pd.DataFrame) -> Iterator[str]:
    """Say why results that look like the paper's have no figure beside them, and which figures are in doubt."""
    cells, of_protocol = study.cells, _of_the_paper_protocol(study)
    is_papers = _text(cells, "paper_data_set") != ""
    if study.modality != "video" and of_protocol.empty and is_papers.any():
        yield 'WSADBench published figures for some of these data sets. To see them here, add protocol = "paper".'
    if changed := sorted(_changed_methods(study) & set(cells["method"][is_papers])):
        yield f"No published figure stands beside {some(changed)}, whose settings are not the paper's."
    groups = dict.fromkeys(group_of(PurePath(table)) for table in _text(of_protocol, "table").unique())
    for group in groups:
        if group and (matched.empty or group.name not in set(matched["title"])):
            yield f"{describe_group(group)} This grid lacks some, so none stands beside it."
    if not matched.empty:
        kinds = matched[["method", "labels", "experiment"]].drop_duplicates().to_numpy()
        doubts = {(method, published.doubt(method, labels, experiment)) for method, labels, experiment in kinds}
        for method, reason in sorted(each for each in doubts if each[1]):
            yield f"The published figure for {method} is no safe target: it {reason}."
