"""The report on a training run."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from vadkit.alarms.thresholds import run_threshold
from vadkit.data.labels.truth import Truth
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run
from vadkit.eval.ranking import Ranking
from vadkit.eval.results import scored_run
from vadkit.report.charts import UNIT, Chart, chart, loss_charts, ranking_charts
from vadkit.report.pages import Scale, strip_path, write_page

_SUSPECTS, _WORST = 5, 6
_FLAWLESS_AUC = 0.995  # which reads as 1.00
_FEW_VIDEOS = 30


def _charts(run: Run) -> list[Chart]:
    charts = [] if run.metrics["auc"] is None else ranking_charts(scored_run(run).ranking)
    if (events := run.metrics.get("events")) and events["events"]:
        rates = np.maximum.accumulate([point["false_alarms_per_hour"] for point in events["curve"]])
        x = "false alarms an hour", np.append(0, rates), Scale(0, max(1, rates[-1]))
        charts.append(chart("Events", x, ("recall", [0, *(point["recall"] for point in events["curve"])], UNIT)))
    return charts + loss_charts(run.config.get("losses", ()))


def chance_margin(anomalous: int, normal: int) -> float:
    """Give how far from 0.5 an AUC must be to differ from chance, by the Mann-Whitney test at 5%."""
    return 1.96 * math.sqrt((anomalous + normal + 1) / (12 * anomalous * normal))


def _own_aucs(run: Run) -> dict[str, float]:
    """Give the AUC within each video that has both normal and anomalous frames."""
    if run.metrics["abnormal_auc"] is None:
        return {}
    aucs = {}
    for video in scored_run(run).aligned:
        if (auc := Ranking([video.scores], [video.anomalous], [video.normal]).figures()["auc"]) is not None:
            aucs[video.truth.video] = auc
    return aucs


def _strip(run: Run, truth: Truth, scale: Scale, auc: float | None) -> dict[str, Any]:
    scores = run.scores[truth.video].mean(axis=1)
    length = (borders := run.timelines[truth.video].borders)[-1]
    return {
        "id": truth.video,
        "truth": truth,
        "peak": scores.max(),
        "auc": auc,
        "path": strip_path(scores, borders, scale),
        "shaded": [(start / length, end / length) for start, end in truth.intervals if truth.frames],
        "predicted": run.predicted_classes.get(truth.video),
    }


def _blind_timing(run: Run) -> tuple[float | None, str]:
    """Give the best AUC within abnormal videos that a blind scorer gets, and what that scorer does."""
    strongest = run.metrics.get("strongest_baselines", {}).get("abnormal_auc")
    if strongest:
        return strongest["value"], strongest["scorer"]
    return run.metrics["baselines"].get("middle_abnormal_auc"), "preferring the middle of each video"


def _beats_blind_timing(run: Run) -> bool | None:
    """Whether the whole interval of its AUC within abnormal videos is above a guess's. None: the labels cannot tell."""
    own, (blind, _) = run.metrics["abnormal_auc"], _blind_timing(run)
    if own is None or blind is None:
        return None
    low = (run.metrics.get("intervals", {}).get("abnormal_auc") or [own])[0]
    return bool(low > max(blind, 0.5))


def _may_doubt_labels(run: Run) -> bool:
    """Only a model that has shown that it knows something may contradict a person."""
    if (auc := run.metrics["video_auc"]) is None or _beats_blind_timing(run) is False:
        return False
    abnormal = sum(truth.label for truth in run.truth)
    return auc > 0.5 + chance_margin(abnormal, len(run.truth) - abnormal)


def _conclusion(run: Run) -> str:
    own, (blind, scorer) = run.metrics["abnormal_auc"], _blind_timing(run)
    if not run.truth:
        return "All the videos were used for training, so the model has not been tested."
    if own is None or blind is None:
        told = (
            "" if (auc := run.metrics["video_auc"]) is None else f"It ranks the test videos with an AUC of {auc:.3f}. "
        )
        return f"{told}The test labels cannot show whether the model knows when something happens."
    guess = scorer if blind > 0.5 else "chance"
    blind = max(blind, 0.5)
    if _beats_blind_timing(run):
        verdict = "better than"
    else:
        verdict = "not clearly better than" if own > blind else "no better than"
    return (
        f"The model finds the moment of an anomaly {verdict} a blind guess: its AUC within abnormal videos is "
        f"{own:.3f}, and {guess} gives {blind:.3f}."
    )


def _suspects(strips: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Give the videos whose peak is nearer the usual peak of the other label than that of their own."""
    by_peak = sorted(strips, key=lambda strip: strip["peak"])
    normal, abnormal = ([strip for strip in by_peak if strip["truth"].label == label] for label in (0, 1))
    border = np.mean([np.median([strip["peak"] for strip in own]) for own in (normal, abnormal)])
    found = {
        "Labelled normal, but scored high": [strip for strip in normal[::-1] if strip["peak"] > border],
        "Labelled abnormal, but scored low": [strip for strip in abnormal if strip["peak"] < border],
    }
    return {title: own[:_SUSPECTS] for title, own in found.items() if own}


def _settings(run: Run) -> dict[str, Any]:
    settings = {**run.config["settings"], "segments": run.config["segments"], "seed": run.config["seed"]}
    if (trained := len(run.config.get("losses", ()))) and settings.get("epochs", trained) != trained:
        settings["epochs"] = f"{trained} were run in all, with a setting of {settings['epochs']}"
    return settings


def write_run_page(run: Run, folder: Path, calibration: Calibration | None) -> Path:
    scale = Scale.around(np.concatenate([each.mean(axis=1) for each in run.scores.values()] or [[0]]))
    aucs = _own_aucs(run)
    strips = [_strip(run, truth, scale, aucs.get(truth.video)) for truth in run.truth]
    flawed = [strip for strip in strips if aucs.get(strip["id"], 1) < _FLAWLESS_AUC]
    return write_page(
        "run.html",
        folder,
        run=run,
        threshold=calibration and run_threshold(scored_run(run), calibration),
        metrics={"intervals": {}, "events": None, "map": None, **run.metrics},
        data=[Path(store).name for store in run.config["features"]],
        conclusion=_conclusion(run),
        charts=_charts(run),
        strips=sorted(strips, key=lambda strip: -strip["truth"].label),
        worst=sorted(flawed, key=lambda strip: strip["auc"])[:_WORST],
        timed=len(aucs),
        below_chance=sum(auc < 0.5 for auc in aucs.values()),
        suspects=_suspects(strips) if _may_doubt_labels(run) else None,
        has_few_videos=0 < len(strips) < _FEW_VIDEOS,
        settings=_settings(run),
        scale=scale,
    )
