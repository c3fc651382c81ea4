"""All the figures of some scored videos: those of their ranking, and those that take a threshold or intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vadkit.data.features.timeline import ASSUMED_FPS
from vadkit.errors import VadkitError
from vadkit.eval.events import evaluate_events
from vadkit.eval.incidents import Rule
from vadkit.eval.localisation import localise, localise_blindly
from vadkit.eval.ranking import metrics
from vadkit.eval.videos import ScoredVideos

PAPERS_THRESHOLD = 0.5

ClassScores = Mapping[str, Mapping[str, np.ndarray]]  # by class and video: one score a row


def summarise(
    scored: ScoredVideos,
    rule: Rule | None = None,
    threshold: float | None = None,
    class_scores: ClassScores | None = None,
) -> dict[str, Any]:
    """Without a `threshold`, events are found by the run's `rule`, and false alarms are counted at the papers'."""
    if threshold is not None and not math.isfinite(threshold):
        raise VadkitError(f"--threshold cannot be {threshold}. Give a number.")
    result, cut = scored.evaluate(), PAPERS_THRESHOLD if threshold is None else threshold
    curves = {video: (rows.mean(axis=1), scored.timelines[video].borders) for video, rows in scored.scores.items()}
    normal = [curves[each.video] for each in scored.truth if not each.label]
    alarms = sum(int(np.diff(borders)[scores > cut].sum()) for scores, borders in normal)
    result["false_alarm_rate"] = alarms / sum(int(borders[-1]) for _, borders in normal) if normal else None
    result |= {"false_alarm_threshold": cut, "map": None, "map_baseline": None, "events": None}
    events = {each.video: each.intervals for each in scored.truth}
    if not scored.obstacle:
        rule = rule or Rule(cut)
        result["events"] = _events(scored, rule if threshold is None else rule._replace(threshold=threshold))
    if not scored.obstacle and any(events.values()):
        frames = {video: int(borders[-1]) for video, (_, borders) in curves.items()}
        result |= {"map": localise(curves, events), "map_baseline": localise_blindly(frames, events)}
        result |= _by_class(scored, class_scores) if class_scores else {}
    reasons = {
        "map": scored.obstacle or "it needs abnormal test videos",
        "false_alarm_rate": "it needs normal test videos",
    }
    result["reasons"] |= {
        key: reason if scored.truth else scored.obstacle for key, reason in reasons.items() if result[key] is None
    }
    return result


def _by_class(scored: ScoredVideos, class_scores: ClassScores) -> dict[str, Any]:
    by_class = {}
    for name in sorted({name for each in scored.truth if each.intervals for name in each.classes}):
        curves = {video: (own, scored.timelines[video].borders) for video, own in class_scores.get(name, {}).items()}
        by_class[name] = localise(curves, {each.video: each.intervals for each in scored.truth if name in each.classes})
    ious = next(iter(by_class.values()), {})
    mean = {iou: float(np.mean([each[iou] for each in by_class.values()])) for iou in ious}
    return {"class_map": mean, "map_by_class": by_class} if by_class else {}


def _events(scored: ScoredVideos, rule: Rule) -> dict[str, Any]:
    """Frames are timed by each video's mean rate."""
    videos, events = {}, {}
    for each in scored.truth:
        timeline = scored.timelines[each.video].at_rate(each.fps or ASSUMED_FPS)
        videos[each.video] = scored.scores[each.video].mean(axis=1), timeline.times
        events[each.video] = timeline.seconds_at(each.intervals).tolist()
    assumed = {} if all(each.fps for each in scored.truth) else {"assumed_fps": ASSUMED_FPS}
    return evaluate_events(videos, events, rule) | assumed


def validation_figures(labels: Sequence[int], peaks: Sequence[float]) -> dict[str, Any]:
    """Rank videos by their highest scores, which is all that video labels can judge."""
    figures = metrics(labels, peaks)
    reasons = dict.fromkeys(("video_auc", "video_ap"), "it needs normal and abnormal validation videos")
    return {
        "video_auc": figures["auc"],
        "video_ap": figures["ap"],
        "videos": len(labels),
        "baselines": {"chance_ap": sum(labels) / len(labels)},
        "reasons": reasons if figures["auc"] is None else {},
    }
