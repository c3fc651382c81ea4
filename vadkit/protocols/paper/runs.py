"""One run on a table beside the paper: its settings, its leak, and the published figure if one is like it."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from vadkit.protocols.paper import published
from vadkit.protocols.paper.data_sets import describe_group, group_of
from vadkit.protocols.paper.settings import LEAK, describe_settings, paper_settings, spell_settings


def _changed_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Runs from before the protocol took the paper's settings do not list them, and had vadkit's."""
    if "changed_settings" in config:
        return dict(config["changed_settings"])
    own = config["settings"]
    return {key: own[key] for key, value in paper_settings(config["model"]).items() if own.get(key, value) != value}


def _matching(config: Mapping[str, Any]) -> list[published.Published] | str:
    """Give the published figures, or why none is like this run's."""
    if _changed_settings(config):
        return "The paper's figures are for its own settings."
    group = group_of(PurePath(config["table"]))
    if group and (group.files > 1 or not config.get("paper_data_set")):
        return describe_group(group)
    if "paper_data_set" not in config:
        return "This run is too old to record whether its table is one of the paper's."
    if config["paper_data_set"] is None:
        return "By its name and its shape, this table is none of the paper's."
    wanted = config["paper_data_set"], config["model"], published.experiment_of(config), *published.label_amount(config)
    found = [
        each
        for each in published.table_figures()
        if (each.dataset, each.method, each.experiment, each.labels, each.level) == wanted
    ]
    return found or "The paper gives none for this method and these options on a single data set."


def beside_paper(config: Mapping[str, Any], figures: Mapping[str, Any]) -> dict[str, Any]:
    """Give the keys `paper` and `published` of a run's figures. Only the protocol `paper` has them."""
    if config["protocol"] != "paper":
        return {}
    model, changed, found = config["model"], _changed_settings(config), _matching(config)
    notes = describe_settings(model, spell_settings(changed))
    matched = {}
    if isinstance(found, str):
        notes.append(f"No published figure is like this one. {found}")
    else:
        matched = {
            each.metric: {"value": each.value, "table": each.table, "difference": figures[each.metric] - each.value}
            for each in found
            if figures[each.metric] is not None
        }
        if reason := published.doubt(model, found[0].labels, found[0].experiment):
            notes.append(f"The published figure is no safe target: it {reason}.")
    taken = {key: value for key, value in paper_settings(model).items() if key not in changed}
    return {"paper": {"settings": taken, "changed_settings": changed, "notes": notes}, "published": matched}


def paper_sentences(figures: Mapping[str, Any]) -> list[str]:
    """Word what `beside_paper` gave, for one run or for the mean of several seeds."""
    if "paper" not in figures:
        return []
    copies, tested = figures["test_rows_also_in_training"], figures["test_rows"]
    on_average = "on average, " if "seeds" in figures else ""
    sentences = [f"{LEAK} Here, {on_average}{copies:,.0f} of the {tested:,.0f} test rows are copies of training rows."]
    sentences += figures["paper"]["notes"]
    for metric, cell in figures["published"].items():
        deviation = figures.get("std", {}).get(metric)
        spread = "with one seed" if deviation is None else f"± {deviation:.3f} between the seeds"
        sentences.append(
            f"{metric.upper()} is {figures[metric]:.3f} {spread}, and {cell['value']:.3f} in the paper's Table "
            f"{cell['table']}: a difference of {cell['difference']:+z.3f}."
        )
    return [*sentences, published.CREDIT] if figures["published"] else sentences
