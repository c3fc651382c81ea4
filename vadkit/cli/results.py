"""Figures, as `train`, `eval` and `demo` print them."""

from typing import TYPE_CHECKING, Any

from vadkit.cli.table_results import describe_paper, describe_table, table_result
from vadkit.errors import some

if TYPE_CHECKING:
    from vadkit.data.runs.table import TableRun
    from vadkit.data.runs.video import Run

_CAMERAS_SHOWN = 16
# key: title, and the key and description of the baseline to beat
_ROWS = {
    "auc": ("frame AUC", "video_label_auc", "knowing only each video's label"),
    "ap": ("frame AP", "video_label_ap", "knowing only each video's label"),
    "ap_trapezoid": ("frame AP, trapezoid", "", ""),
    "abnormal_auc": ("AUC in abnormal videos", "middle_abnormal_auc", "preferring the middle of each video"),
    "video_auc": ("video AUC", "", ""),
    "macro_auc": ("mean of videos' AUCs", "", ""),
    "padded_macro_auc": ("  padded", "", ""),
    "eer": ("equal error rate", "", ""),
    "rbdc": ("RBDC", "", ""),
    "tbdc": ("TBDC", "", ""),
}


def run_result(run: "Run | TableRun", metrics: dict[str, Any]) -> dict[str, Any]:
    from vadkit.data.runs.table import TableRun

    if isinstance(run, TableRun):
        return table_result(run, metrics)
    plot, report = run.path / "scores.png", run.path / "report.html"
    result = {
        "run": run.path,
        "plot": plot if plot.exists() else None,
        "report": report if report.exists() else None,
        "train_videos": len(run.train_videos),
        "videos": run.config.get("videos"),
        **{
            key: run.config.get(key)
            for key in ("model", "segments", "seed", "split", "dataset", "convention", "calibration", "cameras")
        },
        **metrics,
    }
    result |= {key: run.config[key] for key in ("changes", "not_covered", "named_events") if key in run.config}
    if run.predicted_classes:
        result |= {"predicted_classes": run.predicted_classes, "class_accuracy": run.class_accuracy}
    return result


def _number(value: float | None) -> str:
    return "  n/a" if value is None else f"{value:.3f}"


def _span(interval: list[float] | None, sign: str = "") -> str:
    return f"({interval[0]:{sign}.3f} to {interval[1]:{sign}.3f})" if interval else ""


def _heading(result: dict[str, Any]) -> list[str]:
    frames = f" ({result['test_frames']:,} frames, {result['alignment']} alignment)" if result["test_frames"] else ""
    if "run" in result:
        subject = f"{result['model']}, trained on {result['train_videos']} videos"
    else:
        subject = f"{result['scores']}, one score a {result['level']}"
    lines = [f"{subject}, tested on {result['test_videos']}{frames}"]
    if "split" in result:
        lines.append(f"Split: {result['split']}")
    for name, count in (result.get("videos") or {}).items():
        lines.append(f"  {name:11}{count['normal']:,} normal and {count['abnormal']:,} abnormal videos")
    if result["dataset"]:
        read_as = f", intervals read as {result['convention']}" if result["convention"] else ""
        lines.append(f"Labels: {result['dataset']}{read_as}")
    if any((result["lengths"] or {}).values()):
        trimmed, extended = result["lengths"].values()
        lines.append(f"Lengths: padding trimmed in {trimmed} videos, the last score extended in {extended}")
    return lines


def _cameras(cameras: dict[str, dict[str, float]]) -> list[str]:
    from vadkit.report.pages import clock

    lines = [f"Cameras: {len(cameras)}"]
    for name, footage in list(cameras.items())[:_CAMERAS_SHOWN]:
        lines.append(f"  {name or '(no name)'}: {clock(footage['seconds'])} in {footage['videos']:,} normal videos")
    if len(cameras) > _CAMERAS_SHOWN:
        lines.append(f"  and {len(cameras) - _CAMERAS_SHOWN:,} more")
    return lines


def _not_covered(by_camera: dict[str, list[str]]) -> list[str]:
    cameras: dict[str, list[str]] = {}
    for camera, lacking in by_camera.items():
        cameras.setdefault(", ".join(lacking), []).append(camera or "the camera")
    return [
        f"The normal footage of {some(names, 4)} does not cover: {lacking}. Expect more false alarms then, or add it."
        for lacking, names in cameras.items()
    ]


def _named_events(events: list[dict[str, Any]]) -> list[str]:
    from vadkit.report.pages import clock

    lines = [f"Named events, and what their words match among {events[0]['looks']:,} looks at the normal footage:"]
    for event in events:
        shared = sum(other["event"] == event["event"] for other in events) > 1
        name = f"{event['event']} ({event['phrase']})" if shared else event["event"]
        moments = ", ".join(f"{moment['video']} at {clock(moment['seconds'])}" for moment in event["moments"])
        lines.append(f"  {name}: {event['matches']:,}, most of all {moments}" if moments else f"  {name}: nothing")
        if event["is_weak"]:
            lines.append("    Too weak to use here: its threshold is above what is usual, and will miss most events.")
    return lines


def _papers_figures(result: dict[str, Any]) -> list[str]:
    titles = {"map": "mAP at IoU 0.1 to 0.5", "map_baseline": "  by whole videos", "class_map": "  by class"}
    lines = [
        f"  {title:24}{' '.join(map(_number, result[key].values()))}"
        for key, title in titles.items()
        if result.get(key)
    ]
    if result.get("false_alarm_rate") is not None:
        above = f" score above {result['false_alarm_threshold']:g}" if "false_alarm_threshold" in result else ""
        lines.append(f"  {'false-alarm rate':24}{result['false_alarm_rate']:.4f} of normal videos' frames{above}")
    return lines


def _validation(result: dict[str, Any]) -> list[str]:
    titles = {"video_auc": "video AUC", "video_ap": "video AP", "auc": "AUC", "ap": "AP"}
    figures = result.get("validation") or {}
    shown = ", ".join(f"{title} {_number(figures[key]).strip()}" for key, title in titles.items() if key in figures)
    return [f"Validation: {shown}. Choose settings by these, never by the test figures."] if shown else []


def _figures(result: dict[str, Any]) -> list[str]:
    lines = []
    for key, (title, baseline, meaning) in _ROWS.items():
        if key not in result:
            continue
        floor = result["baselines"].get(baseline)
        if strongest := result.get("strongest_baselines", {}).get(key):
            floor, meaning = strongest["value"], strongest["scorer"]
        beside = "" if floor is None else f"   baseline {floor:.3f}, {meaning}"
        lines.append(f"  {title:24}{_number(result[key])} {_span(result['intervals'].get(key))}{beside}".rstrip())
    lines += _papers_figures(result)
    if result.get("class_accuracy") is not None:
        lines.append(f"  {'right class':24}{_number(result['class_accuracy'])} of the abnormal videos")
    if result.get("on_mask") is not None:
        random, middle = (result["baselines"][f"{cell}_cell_on_mask"] for cell in ("random", "middle"))
        beside = f"baseline {random:.3f}, a random cell; {middle:.3f}, the middle one"
        lines.append(f"  {'highest cell on mask':24}{_number(result['on_mask'])}   {beside}")
    if result.get("videos_of_one_kind") and result["macro_auc"] is not None:
        lines.append(
            f"  Videos that are normal or anomalous throughout: {result['videos_of_one_kind']:,}. The mean of the "
            "videos' AUCs leaves them out, and the padded mean counts each as 1."
        )
    if result["intervals"]:
        lines.append("  In brackets: 95% intervals over resampled test videos.")
    return lines + _reasons(result)


def describe_events(events: dict[str, Any] | None) -> list[str]:
    from vadkit.report.pages import events_in_words

    return [f"Events at {events['threshold']:.3g}: {events_in_words(events)}"] if events else []


def _threshold(result: dict[str, Any]) -> list[str]:
    from vadkit.alarms.thresholds import rounded_rate

    if not (chosen := result.get("calibration")):
        return describe_events(result["events"])
    catches = [
        f"  {row['threshold']:<8.3g} catches {row['caught']} of {row['videos']}, at "
        f"{rounded_rate(row['false_alarms_per_hour'])} false alarms an hour"
        + " (the default)"
        * (row["threshold"] == chosen["threshold"])
        for row in chosen.get("catches", ())
    ]
    notes = filter(None, (chosen.get(key) for key in ("warning", "verdict")))
    return [
        f"Threshold: {chosen['threshold']:.3g}, {chosen['source']}",
        *catches,
        *notes,
        *describe_events(result["events"]),
    ]


def _reasons(result: dict[str, Any]) -> list[str]:
    return [f"  n/a: {reason}" for reason in dict.fromkeys(result["reasons"].values())]


def _classes(classes: dict[str, Any]) -> list[str]:
    width = max(5, *map(len, classes))
    lines = [f"  {'class':{width}}  videos  AUC (baseline)  AP (baseline)  in abnormal (baseline)"]
    for name, figures in classes.items():
        pairs = (
            f"{_number(figures[key])} ({_number(figures['baselines'][baseline])})"
            for key, (_, baseline, _) in _ROWS.items()
            if baseline
        )
        lines.append(f"  {name:{width}}  {figures['videos']:6}   {'  '.join(pairs)}")
    return lines


def _comparison(comparison: dict[str, Any]) -> list[str]:
    return [f"Against {comparison['with']}, over the same resampled videos, and any seeds:"] + [
        f"  {title:24}{pair['difference']:+.3f} {_span(pair['interval'], '+')}   p = {pair['p_value']:.3f}"
        for key, (title, _, _) in _ROWS.items()
        if (pair := comparison.get(key))
    ]


def _seeds(result: dict[str, Any]) -> list[list[str]]:
    figures = [
        f"  {title.replace('frame ', '') if 'table' in result else title:24}{_number(result[key])}"
        + ("" if result["std"][key] is None else f" ± {result['std'][key]:.3f}")
        for key, (title, _, _) in _ROWS.items()
        if key in result
    ]
    heading = f"{result['model']}: mean and standard deviation of seeds {', '.join(map(str, result['seeds']))}"
    compared = _comparison(result["comparison"]) if "comparison" in result else []
    figures += _papers_figures(result) + _reasons(result)
    runs = [f"Run:  {run}" for run in result["runs"]]
    return [[heading], figures, _validation(result), describe_paper(result), compared, runs]


def describe(result: dict[str, Any]) -> str:
    if "seeds" in result:
        blocks = _seeds(result)
    elif "table" in result:
        return describe_table(result)
    else:
        blocks = [
            _heading(result),
            _cameras(result["cameras"]) if result.get("cameras") else [],
            _figures(result) if result["test_videos"] else [],
            _validation(result),
            _threshold(result) + _not_covered(result.get("not_covered", {})),
            _named_events(result["named_events"]) if "named_events" in result else [],
            result.get("changes", {}).get("summary", []),
            _classes(result["classes"]) if result["classes"] else [],
            _comparison(result["comparison"]) if "comparison" in result else [],
            [f"{f'{key.title()}:':8}{result[key]}" for key in ("run", "plot", "report") if result.get(key)],
        ]
    return "\n\n".join("\n".join(block) for block in blocks if block)
