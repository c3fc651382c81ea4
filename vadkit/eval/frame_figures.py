"""What papers on normal-only benchmarks add to the pooled AUC, and the blind scorers that do best in each figure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vadkit.eval.alignment import Aligned
from vadkit.eval.ranking import Ranking

FRAME_FIGURES = ("macro_auc", "padded_macro_auc", "eer")
WITH_STRONGEST_BASELINE = ("auc", "ap", "abnormal_auc", *FRAME_FIGURES)
# Past so many frames in all, a blind scorer gives neighbouring frames one score, so that memory stays bounded.
_MOST_PLACES, _LEAST_PLACES_A_VIDEO = 200_000, 100


def rank_frames(videos: Sequence[Aligned]) -> Ranking:
    return Ranking(*([getattr(video, part) for video in videos] for part in ("scores", "anomalous", "normal")))


def equal_error_rate(ranking: Ranking) -> float | None:
    """Find where the ROC curve misses as large a share of the anomalous frames as it flags of the normal ones."""
    anomalous, normal = ranking.counts()
    if not anomalous.any() or not normal.any():
        return None
    found, flagged = (np.append(0, counts.cumsum() / counts.sum()) for counts in (anomalous, normal))
    return float(np.interp(1, found + flagged, flagged))


def frame_figures(videos: Sequence[Aligned], pooled: Ranking) -> dict[str, float | None]:
    """Average the videos' own AUCs, in two ways, since a video that is all of one kind has none.

    `macro_auc` leaves such a video out. `padded_macro_auc` adds to each video a normal frame below all its scores and
    an anomalous one above them, as many papers' code does, which gives such a video an AUC of 1.
    """
    own, padded = [], []
    for video in videos:
        anomalous, normal = float(video.anomalous.sum()), float(video.normal.sum())
        right_pairs = 0.0
        if anomalous and normal:
            own.append(rank_frames([video]).figures()["auc"] or 0.0)
            right_pairs = own[-1] * anomalous * normal
        padded.append((right_pairs + anomalous + normal + 1) / ((anomalous + 1) * (normal + 1)))
    return {
        "macro_auc": float(np.mean(own)) if own else None,
        "padded_macro_auc": float(np.mean(padded)) if own else None,
        "eer": equal_error_rate(pooled),
    }


def _by_place(video: Aligned, places: int) -> Aligned:
    """Score frames by their place in the video, from -1 at its start to 1 at its end."""
    count = min(places, video.frames)
    borders = np.arange(count + 1) * video.frames // count
    anomalous = np.diff(video.truth.anomalous_before(borders.clip(max=video.length)))
    scores = (borders[:-1] + borders[1:] - video.frames) / video.frames
    return video._replace(scores=scores, anomalous=anomalous, normal=np.diff(borders) - anomalous)


def by_video_label(video: Aligned) -> Aligned:
    anomalous, normal = video.anomalous.sum(keepdims=True), video.normal.sum(keepdims=True)
    return video._replace(scores=np.array([float(video.truth.label)]), anomalous=anomalous, normal=normal)


def strongest_baselines(videos: Sequence[Aligned]) -> dict[str, dict[str, Any]]:
    """Give, for each figure, the best `value` that a scorer gets without seeing the footage, and that `scorer`."""
    places = max(_LEAST_PLACES_A_VIDEO, _MOST_PLACES // len(videos))
    late = [_by_place(video, places) for video in videos]
    scorers = {
        "knowing only each video's label": list(map(by_video_label, videos)),
        "preferring the middle of each video": [video._replace(scores=-abs(video.scores)) for video in late],
        "preferring the end of each video": late,
        "preferring the start of each video": [video._replace(scores=-video.scores) for video in late],
    }
    is_abnormal = np.array([video.truth.label == 1 for video in videos])
    strongest: dict[str, dict[str, Any]] = {}
    for scorer, scored in scorers.items():
        ranking = rank_frames(scored)
        figures = ranking.figures() | frame_figures(scored, ranking)
        figures["abnormal_auc"] = ranking.figures(is_abnormal)["auc"]
        for name in WITH_STRONGEST_BASELINE:
            value, sign = figures[name], -1 if name == "eer" else 1
            if value is not None and (name not in strongest or sign * value > sign * strongest[name]["value"]):
                strongest[name] = {"value": value, "scorer": scorer}
    return strongest
