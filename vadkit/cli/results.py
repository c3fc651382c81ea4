"""A run's figures, as `train`, `eval` and `demo` print them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vadkit.data.runs import Run

# key: title, and the key and description of the baseline to beat
_ROWS = {
    "auc": ("frame AUC", "video_label_auc", "knowing only each video's label"),
    "ap": ("frame AP", "video_label_ap", "knowing only each video's label"),
    "ap_trapezoid": ("frame AP, trapezoid", "", ""),
    "abnormal_auc": ("AUC in abnormal videos", "middle_abnormal_auc", "preferring the middle of each video"),
    "video_auc": ("video AUC", "", ""),
}


def run_result(run: "Run", metrics: dict[str, Any]) -> dict[str, Any]:
    plot = run.path / "scores.png"
    return {
        **metrics,
        "run": run.path,
        "plot": plot if plot.exists() else None,
        "train_videos": len(run.train_videos),
        **{key: run.config[key] for key in ("model", "segments", "seed", "split")},
    }


def _number(value: float | None) -> str:
    return "  n/a" if value is None else f"{value:.3f}"


def describe(result: dict[str, Any]) -> str:
    frames = f" ({result['test_frames']:,} frames, {result['alignment']} alignment)" if result["test_frames"] else ""
    lines = [
        f"{result['model']}, trained on {result['train_videos']} videos, tested on {result['test_videos']}{frames}",
        f"Split: {result['split']}",
        "",
    ]
    for key, (title, baseline, meaning) in _ROWS.items():
        floor = result["baselines"].get(baseline)
        beside = "" if floor is None else f"   baseline {floor:.3f}, {meaning}"
        lines.append(f"  {title:24}{_number(result[key])}{beside}")
    lines += [f"  n/a: {reason}" for reason in dict.fromkeys(result["reasons"].values())]
    if result["classes"]:
        width = max(5, *map(len, result["classes"]))
        lines += ["", f"  {'class':{width}}  videos  AUC (baseline)  AP (baseline)  in abnormal (baseline)"]
        for name, figures in result["classes"].items():
            pairs = (
                f"{_number(figures[key])} ({_number(figures['baselines'][baseline])})"
                for key, (_, baseline, _) in _ROWS.items()
                if baseline
            )
            lines.append(f"  {name:{width}}  {figures['videos']:6}   {'  '.join(pairs)}")
    lines += ["", f"Run:  {result['run']}", *([f"Plot: {result['plot']}"] if result["plot"] else [])]
    return "\n".join(lines)
