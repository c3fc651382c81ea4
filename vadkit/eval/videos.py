"""Evaluating a set of videos, beside what scorers that never see the footage would get."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vadkit.data.runs import open_run
from vadkit.data.truth import Truth
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval.alignment import ALIGNMENTS, Aligned, align
from vadkit.eval.ranking import FIGURES, counted_metrics, metrics

_FRAME_FIGURES = (*FIGURES, "abnormal_auc")
_BASELINES = ("video_label_auc", "video_label_ap", "middle_abnormal_auc")


def evaluate_videos(
    truth: Sequence[Truth], scores: Mapping[str, ArrayLike], *, alignment: str = "frame", pooled: bool = False
) -> dict[str, Any]:
    """Evaluate each video's scores, (clips,) or (clips, crops), over all frames together.

    A figure that the labels cannot support is None, and `reasons` says why.
    """
    check_choice("--alignment", alignment, ALIGNMENTS)
    rows = {each.video: _score_rows(each.video, scores) for each in truth}
    peaks = [rows[each.video].mean(axis=1).max() for each in truth]
    result: dict[str, Any] = {
        **dict.fromkeys(_FRAME_FIGURES),
        "video_auc": metrics([each.label for each in truth], peaks)["auc"],
        "baselines": dict.fromkeys(_BASELINES),
        "classes": {},
        "alignment": alignment,
        "test_videos": len(truth),
        "test_frames": None,
    }
    obstacle = _why_no_frame_figures(truth, pooled=pooled)
    if obstacle is None:
        videos = [align(each, rows[each.video], alignment, pooled=pooled) for each in truth]
        result.update(_frame_figures(videos), test_frames=sum(len(video.mask) for video in videos))
        for name in sorted({name for each in truth for name in each.classes}):
            chosen = [video for video in videos if name in video.truth.classes or not video.truth.label]
            result["classes"][name] = {"videos": sum(v.truth.label for v in chosen), **_frame_figures(chosen)}
    reasons = {
        **dict.fromkeys(FIGURES, obstacle or "the test frames are all normal or all anomalous"),
        "abnormal_auc": obstacle or "it needs normal and anomalous frames within the abnormal test videos",
        "video_auc": "it needs normal and abnormal test videos",
    }
    return {**result, "reasons": {name: reason for name, reason in reasons.items() if result[name] is None}}


def evaluate_run(run: str | os.PathLike[str], *, alignment: str | None = None) -> dict[str, Any]:
    """Work out a run's figures again from its test scores, by default with its own alignment."""
    opened = open_run(run)
    alignment = alignment or opened.config["alignment"]
    return evaluate_videos(opened.truth, opened.scores, alignment=alignment, pooled=opened.config["pooled"])


def _score_rows(video: str, scores: Mapping[str, ArrayLike]) -> np.ndarray:
    rows = np.asarray(scores.get(video, ()), dtype=float)
    if rows.ndim not in (1, 2) or not rows.size or not np.isfinite(rows).all():
        raise VadkitError(f"{video}: its scores are missing or not finite. Give (clips,) or (clips, crops).")
    return rows.reshape(len(rows), -1)


def _why_no_frame_figures(truth: Sequence[Truth], *, pooled: bool) -> str | None:
    if not truth:
        return "there are no test videos"
    if untimed := [each.video for each in truth if each.label and not each.intervals]:
        return f"the labels do not say when the anomaly is in {some(untimed, 3)}; give start and end in --labels"
    if pooled and (uncounted := [each.video for each in truth if not each.frames]):
        return f"pooled features need the frame count of {some(uncounted, 3)}; give frames in --labels"
    return None


def _rank(videos: Sequence[Aligned]) -> dict[str, float | None]:
    if not videos:
        return dict.fromkeys(FIGURES)
    columns = zip(*((video.scores, video.anomalous, video.normal) for video in videos), strict=True)
    return counted_metrics(*map(np.concatenate, columns))


def _by_video_label(video: Aligned) -> Aligned:
    return video._replace(scores=np.full(len(video.scores), float(video.truth.label)))


def _by_nearness_to_the_middle(video: Aligned) -> Aligned:
    frames = len(video.mask)
    nearness = -np.abs(2 * np.arange(frames) + 1 - frames) / frames
    return video._replace(scores=nearness, anomalous=video.mask, normal=~video.mask)


def _frame_figures(videos: Sequence[Aligned]) -> dict[str, Any]:
    abnormal = [video for video in videos if video.truth.label]
    by_label = _rank([_by_video_label(video) for video in videos])
    by_place = _rank([_by_nearness_to_the_middle(video) for video in abnormal])
    return {
        **_rank(videos),
        "abnormal_auc": _rank(abnormal)["auc"],
        "baselines": dict(zip(_BASELINES, (by_label["auc"], by_label["ap"], by_place["auc"]), strict=True)),
    }
