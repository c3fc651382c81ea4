"""Fitting a run's model, and scoring footage that it was not fitted on."""

import logging
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vadkit.alarms.calibration import hot_spots
from vadkit.data.detections.incident import IncidentKind
from vadkit.data.runs.calibration import CROSS_FITTED, Calibration, HeldOutScores
from vadkit.mil.registry import create_video_model
from vadkit.mil.video_model import FitContext, ModelOptions, VideoModel, VideoPart, judge_part, score_part
from vadkit.training.video_parts import folds_of_groups, folds_within_cameras, with_label

log = logging.getLogger(__name__)

CALIBRATIONS = ("auto", "cross-fit", "none")
_FOLDS = 3
# From here on a fifth of the normal footage can be spared, and is an hour or more.
_PLENTY_OF_HOURS, _HELD_OUT_FOLDS = 5, 5

Fitter = Callable[[Sequence[VideoPart]], VideoModel]


class CalibratedModel(NamedTuple):
    model: VideoModel
    parts: Sequence[VideoPart]  # that it was fitted on
    calibration: Calibration | None


def fit_anew(options: ModelOptions, context: FitContext, parts: Sequence[VideoPart]) -> VideoModel:
    model = create_video_model(options)
    model.fit(parts, context)
    return model


def fit_and_calibrate(
    fit: Fitter, parts: Sequence[VideoPart], validation: Sequence[VideoPart], how: str, *, by_camera: bool
) -> CalibratedModel:
    """`how` is one of `CALIBRATIONS`. With `by_camera`, every fit sees some footage of every camera."""
    deal = folds_within_cameras if by_camera else folds_of_groups
    if how == "auto" and normal_hours(validation):
        model = fit(parts)
        return CalibratedModel(model, parts, calibrate([(model, validation)], "from the validation split"))
    hours = normal_hours(parts)
    if how == "none" or not hours:
        return CalibratedModel(fit(parts), parts, None)
    if how == "auto" and hours >= _PLENTY_OF_HOURS:
        spared, *others = deal(parts, _HELD_OUT_FOLDS)
        if len(others) == _HELD_OUT_FOLDS - 1 and normal_hours(spared):
            kept = sorted(_joined([*others, with_label(spared, 1)]), key=lambda part: part.video)
            model = fit(kept)
            return CalibratedModel(model, kept, calibrate([(model, with_label(spared, 0))], "held out of training"))
    return CalibratedModel(fit(parts), parts, _cross_fit(fit, deal(parts, _FOLDS)))


def _joined(folds: Iterable[Sequence[VideoPart]]) -> list[VideoPart]:
    return [part for fold in folds for part in fold]


def _cross_fit(fit: Fitter, folds: Sequence[Sequence[VideoPart]]) -> Calibration | None:
    if len(folds) < 2:
        return None
    fits = []
    for number, fold in enumerate(folds, 1):
        log.info("Calibrating the threshold: fit %d of %d, each without some of the footage.", number, len(folds))
        rest, abnormal = _joined(other for other in folds if other is not fold), with_label(fold, 1)
        if abnormal and not with_label(rest, 1):  # it cannot learn without them
            rest, fold = rest + abnormal, with_label(fold, 0)
        fits.append((fit(rest), fold))
    return calibrate(fits, CROSS_FITTED)


def _can_calibrate(part: VideoPart) -> bool:
    """It needs a clock, and the rows that a threshold will meet, which a video that alone is pooled lacks."""
    return bool(part.timeline.clock) and not part.store.meta(part.video).get("pooled", False)


def normal_hours(parts: Sequence[VideoPart]) -> float:
    return sum(float(part.seconds.sum()) for part in with_label(parts, 0) if _can_calibrate(part)) / 3600


def calibrate(fits: Sequence[tuple[VideoModel, Sequence[VideoPart]]], method: str) -> Calibration | None:
    """Take each model with the footage that it has not seen."""
    normal: list[HeldOutScores] = []
    abnormal: list[HeldOutScores] = []
    for model, unseen in fits:
        for part in filter(_can_calibrate, unseen):
            if part.label:
                abnormal.append(HeldOutScores(score_part(model, part), part.seconds))
            else:
                normal += _sound_stretches(model, part)
    if not normal:
        return None
    model, hours = fits[0][0], sum(float(each.seconds.sum()) for each in normal) / 3600
    normal = [each._replace(scores=model.scores_to_expect(each.scores, hours)) for each in normal]
    return Calibration.of(normal, method, abnormal)


def _sound_stretches(model: VideoModel, part: VideoPart) -> list[HeldOutScores]:
    """Score normal footage, and divide it at its gaps and its faults. A fault has a threshold of its own."""
    scores, is_sound, spots = np.empty(len(part), np.float32), np.ones(len(part), bool), []
    suspected_since, new_events = 0, np.zeros(len(part), int)
    events: set[str] = set()
    for row, judgement in enumerate(judge_part(model, part)):
        scores[row] = judgement.score
        if judgement.map is not None:
            spots.append(hot_spots(judgement.map, part.size))
        holding = [alarm for alarm in judgement.alarms if alarm.kind is IncidentKind.EVENT]
        confirmed = {alarm.reason for alarm in holding if alarm.is_confirmed}
        new_events[row] = len(confirmed - events)
        events = confirmed | (events & {alarm.reason for alarm in holding})
        faults = [alarm for alarm in judgement.alarms if alarm.is_blinding]
        if not faults:
            suspected_since = row + 1
        elif any(alarm.is_confirmed for alarm in faults):
            is_sound[suspected_since : row + 1] = False
    seconds, all_spots = part.seconds, np.array(spots)
    if not is_sound.all():
        log.warning("%s: %.1f s look like a fault, and do not set the threshold.", part.video, seconds[~is_sound].sum())
    ends = np.flatnonzero(part.gaps[:-1] | np.diff(is_sound)) + 1
    return [
        HeldOutScores(scores[rows], seconds[rows], all_spots[rows] if spots else None, int(new_events[rows].sum()))
        for rows in np.split(np.arange(len(part)), ends)
        if is_sound[rows[0]]
    ]
