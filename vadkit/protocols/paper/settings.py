"""Where vadkit's detectors depart from WSADBench's, and the settings that undo that."""

from collections.abc import Mapping
from typing import Any, NamedTuple

LEAK = "WSADBench's protocol (paper) leaks: it draws a table of under 1,000 rows up to 1,000 before it splits it."


class Departure(NamedTuple):
    setting: str
    papers: Any
    vadkits: Any


# docs/detectors.md gives the reason for each.
_UNDONE = {
    "xgboost": [Departure("base_score", None, 0.5)],
    "soelntl": [Departure("query", "blind", "known")],
    "repen": [Departure("epochs", 1000, 30)],
    "aabigan": [Departure("loss", "reference", "original"), Departure("steps_an_epoch", 1_000_000, 30)],
    "vae": [Departure("output_activation_name", "sigmoid", "identity")],
}
_REMAINING = {
    "tabrs": "drops a fixed number of neighbours, and reuses a dropout mask every 32 rows",
    "vae": "scores from its code's mean",
    "deepsvdd": "is trained, and the paper's was not",
    "ecod": "scores each row alone, not pooled with the other test rows",
    "tabm": "gets shuffled batches",
    "fttransformer": "gets shuffled batches",
    "prenet": "draws its partners once, not at each scoring",
    "ddae": "draws its noise once, not at each scoring",
    "soelntl": "has batches of at most 4,096 rows",
    "dualmgan": "has batches of at most 4,096 rows",
}


def paper_settings(model: str) -> dict[str, Any]:
    """Give the settings that the protocol `paper` uses in place of the model's defaults."""
    return {each.setting: each.papers for each in _UNDONE.get(model, ())}


def replaced_defaults(model: str) -> dict[str, Any]:
    """Give the defaults that those replace. Results from before the protocol took any settings have these."""
    return {each.setting: each.vadkits for each in _UNDONE.get(model, ())}


def spell_settings(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in sorted(settings.items()))


def describe_settings(model: str, changed: str) -> list[str]:
    """Say what a model took from the paper and where it still departs. `changed` is spelled as by `spell_settings`."""
    changed_keys = {each.partition("=")[0] for each in changed.split()}
    taken = {key: value for key, value in paper_settings(model).items() if key not in changed_keys}
    sentences = []
    if taken:
        sentences.append(f"{model} takes the paper's {spell_settings(taken)} in place of vadkit's default.")
    if changed:
        sentences.append(f"{model} departs from the paper's settings by {changed}.")
    if model in _REMAINING:
        sentences.append(f"Unlike the paper's, this {model} {_REMAINING[model]}.")
    return sentences
