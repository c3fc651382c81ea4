"""Evaluating a set of videos, beside what scorers that never see the footage would get."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from vadkit.data.features.timeline import Row, Timeline
from vadkit.data.labels.truth import Truth
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval.alignment import ALIGNMENTS, Aligned, align
from vadkit.eval.bootstrap import interval, resampled_figures
from vadkit.eval.frame_figures import FRAME_FIGURES, by_video_label, frame_figures, rank_frames, strongest_baselines
from vadkit.eval.ranking import FIGURES, Ranking, metrics

_BY_FRAMES = (*FIGURES, "abnormal_auc", *FRAME_FIGURES)
_BASELINES = ("video_label_auc", "video_label_ap", "middle_abnormal_auc")
_EXACT_FRAMES, _STEPS, _LEAST_STEPS = 3_000_000, 200_000, 1000  # of the baseline that prefers the middle


def evaluate_videos(
    truth: Sequence[Truth], scores: Mapping[str, ArrayLike], *, alignment: str = "frame", pooled: bool = False
) -> dict[str, Any]:
    """Evaluate each video's scores, (clips,) or (clips, crops), over all frames together.

    A figure that the labels cannot support is None, and `reasons` says why.

    Args:
        truth: The test videos.
        scores: Each video's scores, by its id.
        alignment: How scores meet frames: `frame`, or `grid` as in WSADBench.
        pooled: Whether the scores are equal divisions of each video instead of clips.
    """
    return ScoredVideos.in_rows(truth, scores, Row.SEGMENT if pooled else Row.CLIP, alignment).evaluate()


class ScoredVideos:
    def __init__(
        self, truth: Sequence[Truth], scores: Mapping[str, ArrayLike], timelines: Mapping[str, Timeline], alignment: str
    ) -> None:
        check_choice("--alignment", alignment, ALIGNMENTS)
        self.truth, self.timelines, self.alignment = truth, timelines, alignment
        self.scores = {each.video: _score_rows(each.video, scores) for each in truth}
        self.as_given = {each.video: np.asarray(scores[each.video]) for each in truth}
        self.labels = np.array([each.label for each in truth], int)
        self.obstacle = _why_no_frame_figures(truth, timelines)

    @classmethod
    def in_rows(cls, truth: Sequence[Truth], scores: Mapping[str, ArrayLike], row: Row, alignment: str) -> Self:
        rows = {each.video: _score_rows(each.video, scores) for each in truth}
        timelines = {each.video: Timeline.of(row, len(rows[each.video]), each.frames) for each in truth}
        return cls(truth, rows, timelines, alignment)

    @cached_property
    def aligned(self) -> list[Aligned]:
        return [align(each, self.scores[each.video], self.timelines[each.video], self.alignment) for each in self.truth]

    @cached_property
    def ranking(self) -> Ranking:
        return rank_frames(self.aligned)

    def resampled(self) -> dict[str, np.ndarray]:
        return resampled_figures(self.ranking, self.labels)

    def evaluate(self) -> dict[str, Any]:
        peaks = [self.scores[each.video].mean(axis=1).max() for each in self.truth]
        result: dict[str, Any] = {
            **dict.fromkeys(_BY_FRAMES),
            "video_auc": metrics(self.labels, peaks)["auc"],
            "baselines": dict.fromkeys(_BASELINES),
            "strongest_baselines": {},
            "intervals": {},
            "classes": {},
            "alignment": self.alignment,
            "test_videos": len(self.truth),
            "test_frames": None,
            "anomalous_frames": None,
            "lengths": None,
        }
        if self.obstacle is None:
            result |= self._frame_results()
        within_videos = self.obstacle or "it needs normal and anomalous frames within the abnormal test videos"
        reasons = {
            **dict.fromkeys([*FIGURES, "eer"], self.obstacle or "the test frames are all normal or all anomalous"),
            **dict.fromkeys(["abnormal_auc", "macro_auc", "padded_macro_auc"], within_videos),
            "video_auc": "it needs normal and abnormal test videos",
        }
        return {**result, "reasons": {name: reason for name, reason in reasons.items() if result[name] is None}}

    def _frame_results(self) -> dict[str, Any]:
        by_label = rank_frames([by_video_label(video) for video in self.aligned])
        by_place = rank_frames(_by_nearness_to_the_middle(self.aligned))

        def figures(chosen: np.ndarray) -> dict[str, Any]:
            blind = by_label.figures(chosen)
            baselines = blind["auc"], blind["ap"], by_place.figures(chosen)["auc"]
            return {
                **self.ranking.figures(chosen),
                "abnormal_auc": self.ranking.figures(chosen & (self.labels == 1))["auc"],
                "baselines": dict(zip(_BASELINES, baselines, strict=True)),
            }

        classes = {}
        for name in sorted({name for each in self.truth for name in each.classes}):
            members = np.array([name in each.classes and each.label == 1 for each in self.truth])
            classes[name] = {"videos": int(members.sum()), **figures(members | (self.labels == 0))}
        overall, surplus = figures(np.ones(len(self.truth), bool)), np.array([each.surplus for each in self.aligned])
        strongest = strongest_baselines(self.aligned)
        overall["baselines"] |= {f"strongest_{name}": each["value"] for name, each in strongest.items()}
        return {
            **overall,
            **frame_figures(self.aligned, self.ranking),
            "videos_of_one_kind": sum(not (video.anomalous.any() and video.normal.any()) for video in self.aligned),
            "strongest_baselines": strongest,
            "intervals": {name: interval(each) for name, each in self.resampled().items() if overall[name] is not None},
            "classes": classes,
            "test_frames": sum(video.frames for video in self.aligned),
            "anomalous_frames": sum(
                int(video.truth.anomalous_before(np.array(video.length))) for video in self.aligned
            ),
            "lengths": {"trimmed": int((surplus > 0).sum()), "extended": int((surplus < 0).sum())},
        }


def _score_rows(video: str, scores: Mapping[str, ArrayLike]) -> np.ndarray:
    rows = np.asarray(scores.get(video, ()), dtype=float)
    if rows.ndim not in (1, 2) or not rows.size or not np.isfinite(rows).all():
        raise VadkitError(f"{video}: its scores are missing or not finite. Give (clips,) or (clips, crops).")
    return rows.reshape(len(rows), -1)


def _why_no_frame_figures(truth: Sequence[Truth], timelines: Mapping[str, Timeline]) -> str | None:
    if not truth:
        return "there are no test videos"
    if untimed := [each.video for each in truth if each.label and not each.intervals]:
        return f"the labels do not say when the anomaly is in {some(untimed, 3)}; give start and end in --labels"
    if uncounted := [each.video for each in truth if not timelines[each.video].frames]:
        return f"pooled features need the frame count of {some(uncounted, 3)}; give frames in --labels"
    return None


def _by_nearness_to_the_middle(videos: Sequence[Aligned]) -> list[Aligned]:
    """Score abnormal videos alone. Frames equally far before and after the middle tie, so they share a score.

    Past a limit, frames about equally far share one too, so that memory does not grow with the footage.
    """
    abnormal = [video.frames for video in videos if video.truth.label]
    steps = None if sum(abnormal) <= _EXACT_FRAMES else max(_LEAST_STEPS, _STEPS // len(abnormal))
    return [_folded(video, steps) for video in videos]


def _folded(video: Aligned, steps: int | None) -> Aligned:
    frames = video.frames * video.truth.label
    half = (frames + 1) // 2
    if steps and frames:
        nearness, first = np.arange(steps, dtype=float), np.arange(steps + 1) * half // steps
    else:
        nearness, first = (2 * np.arange(half) + 1 - frames) / max(1, frames), np.arange(half + 1)
    last = frames - first.clip(max=frames // 2)  # the middle frame of an odd number counts once
    before, after = (video.truth.anomalous_before(each.clip(max=video.length)) for each in (first, last))
    anomalous = np.diff(before - after).astype(np.int32)
    return video._replace(
        scores=nearness, anomalous=anomalous, normal=np.diff(first - last).astype(np.int32) - anomalous
    )
