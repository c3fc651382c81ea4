"""WSADBench's tables and figures of results, each with the experiment and the report's file that stand for it."""

from typing import NamedTuple


class Exhibit(NamedTuple):
    label: str
    subject: str
    experiment: str  # a grid that ships with vadkit
    modalities: tuple[str, ...]
    pattern: str  # of its files in that grid's report, without a modality's prefix


_ROWS, _TABULAR, _VIDEO = ("tabular", "image", "text"), ("tabular",), ("video",)
_RATIOS, _COUNTS = ("1%", "5%", "10%", "25%", "50%", "100%"), (1, 3, 5, 10)
# The numbers of the tables of means, in AP and in AUC.
_MEANS = {
    ("tabular", "ratio"): (23, 29),
    ("tabular", "count"): (24, 30),
    ("image", "ratio"): (25, 31),
    ("image", "count"): (26, 32),
    ("text", "ratio"): (28, 33),
    ("text", "count"): (27, 34),
}


def _table(
    number: int, subject: str, experiment: str, modalities: tuple[str, ...], name: str, part: str = ""
) -> tuple[int, Exhibit]:
    """`part` tells apart the halves of a table that takes two experiments."""
    label = f"Table {number} ({part})" if part else f"Table {number}"
    return number, Exhibit(label, subject, experiment, modalities, f"tables/{name}.tex")


def _tables() -> list[Exhibit]:
    correlations = "meta-features against the best method's lead, with {} of the labels"
    tables = [
        _table(3, "mean AP in each modality", "ratio", _ROWS, "ap"),
        _table(4, "methods by backbone", "video", _VIDEO, "auc"),
        _table(5, correlations.format("all"), "ratio", _TABULAR, "correlations-6"),
        _table(6, "AP gained by Cleanlab", "cleanlab", _TABULAR, "cleanlab"),
        _table(7, "row methods on video", "broadcast", _VIDEO, "ap", "video"),
        _table(7, "bag methods on tables", "bags", _TABULAR, "ap", "tables"),
        _table(11, "calibration error", "calibration", _TABULAR, "ece"),
        _table(12, "foundation models", "foundation", _TABULAR, "ap"),
        _table(13, "means of the video results", "video", _VIDEO, "auc"),
        _table(14, "means of the video results", "video", _VIDEO, "ap"),
        _table(15, "ANOVA of the video results", "video", _VIDEO, "anova"),
        _table(16, "frame against grid alignment", "alignment", _VIDEO, "auc"),
        _table(18, "bags by size and probability", "bags", _TABULAR, "ap"),
        _table(21, correlations.format("1%"), "ratio", _TABULAR, "correlations-1"),
        _table(22, correlations.format("5%"), "ratio", _TABULAR, "correlations-2"),
        _table(58, "row methods on video", "broadcast", _VIDEO, "paper-table-58"),
        _table(59, "AUC of bag methods on video", "video", _VIDEO, "paper-table-59"),
        _table(60, "AP of bag methods on video", "video", _VIDEO, "paper-table-60"),
    ]
    for (modality, experiment), numbers in _MEANS.items():
        for number, metric in zip(numbers, ("AP", "AUC"), strict=True):
            subject = f"mean {metric} by label {experiment}, {modality}"
            tables.append(_table(number, subject, experiment, (modality,), metric.lower()))
    for number, modality in enumerate(_ROWS, 55):
        for experiment in ("ratio", "count"):
            subject = f"mean AP by label {experiment}, {modality}"
            tables.append(_table(number, subject, experiment, (modality,), "ap", f"{experiment}s"))
    number = 35
    for experiment, amounts in (("ratio", _RATIOS), ("count", _COUNTS)):
        for metric in ("AP", "AUC"):
            for amount in amounts:
                subject = f"{metric} of each data set, label {experiment} {amount}"
                tables.append(_table(number, subject, experiment, _ROWS, f"paper-table-{number}"))
                number += 1
    return [exhibit for _, exhibit in sorted(tables, key=lambda numbered: numbered[0])]


EXHIBITS = [
    *_tables(),
    Exhibit("Figure 9", "critical differences", "ratio", _ROWS, "figures/ranks-*.pdf"),
    Exhibit("Figure", "AP against its deviation", "ratio", _ROWS, "figures/summary.pdf"),
    Exhibit("Figure", "ranks as a radar, over the label ratios", "ratio", _ROWS, "figures/radar.pdf"),
    Exhibit("Figure", "AP by label ratio", "ratio", _ROWS, "figures/curves-label_ratio.pdf"),
    Exhibit("Figure", "AP by label count", "count", _ROWS, "figures/curves-label_count.pdf"),
    Exhibit("Figure", "AP by labelled and unlabelled rows", "unlabelled", _TABULAR, "figures/surfaces-*.pdf"),
    Exhibit("Figure", "AP by each kind of label noise", "noise", _TABULAR, "figures/curves-flip_*.pdf"),
    Exhibit("Figure", "AP by both kinds of label noise", "noise", _TABULAR, "figures/surfaces-*.pdf"),
    Exhibit("Figure", "AP by the share of unknown anomalies", "ood", ("classes",), "figures/curves-ood.pdf"),
]
