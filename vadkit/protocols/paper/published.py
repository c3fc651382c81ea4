"""The paper's published figures, which ship with vadkit. CREDIT.md says whose they are."""

import csv
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from vadkit.protocols.options import Protocol

CREDIT = "Published figures are means of five seeds, from Yao et al., WSADBench, KDD 2026 (CC BY 4.0)."
WHOLE_MODALITY = "all"  # in place of a data set's name
PLAIN, CALIBRATION = "plain", "calibration"  # experiments; those on bags are named by their size and probability

_FOUNDATION = "depends on the version of the weights"
_UNSHUFFLED = "comes from unshuffled batches"
_UNSAFE_METHODS = {
    "soelntl": "is one of two that the paper gives, and they disagree",
    "rosas": "disagrees with the paper's other tables for images and text",
    "aabigan": "disagrees with the paper's other tables for images and text",
    "tabm": _UNSHUFFLED,
    "fttransformer": _UNSHUFFLED,
    **dict.fromkeys(("tabpfn", "limix", "tabicl", "tabdpt", "mitra", "orionmsp"), _FOUNDATION),
}
_NO_PUBLISHED_FIGURE = ("unlabelled", "flip_normal", "flip_anomaly", "cleanlab", "ood", "validation")


class Published(NamedTuple):
    """Only tables have `labels` and a `level`, and only video has the last three."""

    table: int
    modality: str
    dataset: str
    method: str
    metric: str
    value: float
    experiment: str = PLAIN
    labels: str | None = None
    level: float | None = None
    backbone: str | None = None
    segments: float | None = None
    alignment: str | None = None


def _cells(name: str) -> Iterator[tuple[dict[str, str], str, float]]:
    """Give each figure with its row and its method. The methods are the columns after `metric`."""
    with Path(__file__).with_name(name).open() as file:
        rows = csv.DictReader(file)
        columns = list(rows.fieldnames or ())
        methods = columns[columns.index("metric") + 1 :]
        for row in rows:
            yield from ((row, method, float(row[method])) for method in methods if row[method])


@cache
def table_figures() -> list[Published]:
    return [
        Published(
            int(row["table"]),
            row["modality"],
            row.get("dataset", WHOLE_MODALITY),
            method,
            row["metric"],
            value,
            experiment=CALIBRATION if row["metric"] == "ece" else row.get("bags") or PLAIN,
            labels=row["labels"],
            level=float(row["level"]),
        )
        for name in ("by_data_set.csv", "by_modality.csv")
        for row, method, value in _cells(name)
    ]


@cache
def video_figures() -> list[Published]:
    return [
        Published(
            int(row["table"]),
            "video",
            row["dataset"],
            method,
            row["metric"],
            value,
            backbone=row["backbone"],
            segments=float(row["segments"]),
            alignment=row["alignment"],
        )
        for row, method, value in _cells("video.csv")
    ]


def label_amount(options: Mapping[str, Any]) -> tuple[str, float]:
    """Give `labels` and `level`. A ratio of 1 and a count of 1 differ."""
    if options.get("label_count"):
        return "count", float(options["label_count"])
    return "ratio", float(options.get("label_ratio") or 1)


def experiment_of(options: Mapping[str, Any]) -> str | None:
    """Name the experiment that a run's options make, or give None if the paper prints no figure for any such."""
    if any(options.get(key) for key in _NO_PUBLISHED_FIGURE):
        return None
    if options.get("test_share") not in (None, Protocol.test_share) or options.get("smooth") not in (None, 1):
        return None
    if options.get("bag_size"):
        return f"size_{options['bag_size']:g}_prob_{options['bag_probability']:g}"
    return CALIBRATION if options.get("platt") else PLAIN


def doubt(method: str, labels: str | None, experiment: str) -> str | None:
    """Say why a published figure is no safe target, as the end of a sentence about it."""
    if experiment != PLAIN:
        return "comes from an experiment that the paper does not fully specify"
    if method == "xgboost" and labels == "count":
        return "is not what XGBoost's default settings give with a count of labels"
    return _UNSAFE_METHODS.get(method)
