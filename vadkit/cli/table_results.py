"""A table's run and its ranked rows, as the commands print them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vadkit.data.runs.table import TableRun

_TITLES = {
    "auc": "AUC",
    "ap": "AP",
    "row_ap": "AP of rows' own scores",
    "bag_ap": "AP of bags",
    **{f"ood{rate}_ap": f"AP, {rate}% unknown" for rate in (0, 25, 50, 75, 100)},
    "ece": "calibration error",
}


def table_result(run: "TableRun", metrics: dict[str, Any]) -> dict[str, Any]:
    own = {key: run.config[key] for key in ("model", "table", "protocol", "seed", "fit_seconds", "score_seconds")}
    return {**metrics, **own, "run": run.path, "report": run.path / "report.html", "rows_folder": run.rows_path}


def _figures(result: dict[str, Any]) -> list[str]:
    lines = []
    for key, title in _TITLES.items():
        if result.get(key) is not None:
            beside = f"   baseline {result['baselines']['chance_ap']:.3f}, chance" if key == "ap" else ""
            lines.append(f"  {title:24}{result[key]:.3f}{beside}")
    return lines


def describe_paper(result: dict[str, Any]) -> list[str]:
    from vadkit.protocols.paper.runs import paper_sentences

    return paper_sentences(result)


def describe_table(result: dict[str, Any]) -> str:
    lines = [
        f"{result['model']}, trained on {result['train_rows']:,} rows with {result['known_anomalies']:,} known "
        f"anomalies, tested on {result['test_rows']:,} with {result['test_anomalies']:,}",
        f"Protocol: {result['protocol']}; test rows with a copy in training: {result['test_rows_also_in_training']:,}",
    ]
    if result["flipped_normals"] or result["flipped_anomalies"]:
        flips = f"{result['flipped_normals']:,} normal and {result['flipped_anomalies']:,} anomalous labels flipped"
        lines.append(f"Noise: {flips}; {result['label_precision'] or 0:.0%} of the known anomalies are real")
    if "known_class" in result:
        lines.append(f"Known class: {result['known_class']}")
    lines += ["", *_figures(result)]
    lines += [f"  n/a: {reason}" for reason in dict.fromkeys(result["reasons"].values())]
    if figures := result.get("validation"):
        lines += ["", f"Validation: {figures['rows']:,} rows, known anomalies: {figures['known_anomalies']:,}"]
        lines += [f"  n/a: {figures['reasons']['auc']}"] if figures["auc"] is None else _figures(figures)
    if sentences := describe_paper(result):
        lines += ["", *sentences]
    lines += ["", f"Run:    {result['run']}", f"Report: {result['report']}"]
    if result.get("rows_folder"):
        lines.append(f"Rows:   {result['rows_folder']}")
    return "\n".join(lines)


def describe_ranking(result: dict[str, Any]) -> str:
    flagged = "" if result["flagged"] is None else f", {result['flagged']:,} flagged"
    lines = [f"{result['table']}: {result['rows']:,} rows ranked by {result['model']}{flagged}", ""]
    key, heading = ("file_line", "line") if "file_line" in result["top"][0] else ("row", "row")
    lines.append(f"     score {heading:>8}  driven by")
    lines += [f"  {each['score']:8.3g} {each[key]:8}  {each['driven_by']}".rstrip() for each in result["top"]]
    return "\n".join([*lines, "", f"All rows: {result['ranked']}", f"Report:   {result['report']}"])
