"""How a model learns from marks, and gets its threshold again."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vadkit.alarms.thresholds import calibrated_threshold
from vadkit.data.cameras import Edges
from vadkit.data.runs.calibration import Calibration
from vadkit.data.sampling import evenly
from vadkit.errors import VadkitError
from vadkit.mil.video_model import FitContext, MarkedPart, VideoModel, VideoPart, score_part
from vadkit.training.fitting import fit_and_calibrate, fit_anew
from vadkit.training.marks_reading import MarkedRows, sample
from vadkit.training.video_parts import with_label

log = logging.getLogger(__name__)

_UNMARKED_ROWS = 400
_TRAINING_STRETCHES, _STRETCH_ROWS = 30, 20  # of normal training footage, to tell the events from
_MARKS_SHARE = 0.5  # marks are repeated until they are as many as this share of the training videos of their label


def lessons_among(pieces: Sequence[MarkedRows]) -> list[MarkedRows]:
    return [piece for piece in pieces if piece.kind in ("event", "normal")] + sample(pieces, "unmarked", _UNMARKED_ROWS)


def learn_marks(
    old: VideoModel,
    calibration: Calibration | None,
    training: Sequence[VideoPart],
    lessons: Sequence[MarkedRows],
    context: FitContext,
) -> tuple[VideoModel, Calibration | None]:
    """Let the model correct itself or, if it has no way of its own, fit it again on its `training` and the marks."""
    marked = [_marked_part(piece) for piece in lessons]
    # Only events can raise a score, so without them the calibration holds as it is.
    normal = _normal_stretches(training) if any(each.kind == "event" for each in marked) else []
    thresholds = [each.threshold for each in marked]
    if calibration:
        thresholds.append(calibrated_threshold(calibration).rule.threshold)
    model = old.corrected([*marked, *(MarkedPart(part, "training") for part in normal)], min(thresholds), context)
    if model is None:
        return _fit_again(old, calibration is not None, training, marked, context)
    if not (calibration and normal):
        return model, calibration
    before, after = (np.concatenate([score_part(each, part) for part in normal]) for each in (old, model))
    return model, _shifted(calibration, before, after)


def _marked_part(piece: MarkedRows) -> MarkedPart:
    assert piece.kind != "unseen"
    box = piece.mark.box if piece.mark and piece.kind != "unmarked" else None
    region = Edges.of(box, piece.footage.size) if box and all(piece.footage.size) else None
    return MarkedPart(piece.part(), piece.kind, piece.footage.threshold, region)


def _normal_stretches(training: Sequence[VideoPart]) -> list[VideoPart]:
    stretches = []
    for part in evenly(with_label(training, 0), _TRAINING_STRETCHES):
        stretches += [part[start : start + _STRETCH_ROWS] for start in range(0, len(part), _STRETCH_ROWS)]
    return evenly(stretches, _TRAINING_STRETCHES)


def _shifted(calibration: Calibration, before: np.ndarray, after: np.ndarray) -> Calibration:
    """Raise each held-out score by as much as the same rank rose in a sample of normal footage.

    None is lowered, since the marks say that the old threshold was low enough to give false alarms.
    """
    before, after = np.sort(before), np.sort(after)
    scores, peaks = (
        each + np.interp(each, before, ((after - before) / (1 - before)).clip(0)) * (1 - each.clip(0))
        for each in (calibration.scores, calibration.abnormal_peaks)
    )
    return replace(calibration, scores=scores, abnormal_peaks=peaks)


def _fit_again(
    old: VideoModel,
    is_calibrated: bool,
    training: Sequence[VideoPart],
    marked: Sequence[MarkedPart],
    context: FitContext,
) -> tuple[VideoModel, Calibration | None]:
    name = old.options.name
    if not training or (old.needs_labels and not with_label(training, 1)):
        raise VadkitError(
            f"{name} learns marks together with the videos that it was first trained on, and those are not at "
            "hand. Put their features back, or give --from the run that was trained on them."
        )
    if not old.needs_labels and any(each.kind == "event" for each in marked):
        log.warning("%s learns nothing from events, only from false alarms. A scene run learns from both.", name)
        marked = [each for each in marked if each.kind == "normal"]

    def fit(parts: Sequence[VideoPart]) -> VideoModel:
        added = []
        for label in (0, 1):
            own = with_label((each.part for each in marked), label)
            repeats = round(_MARKS_SHARE * len(with_label(parts, label)) / max(1, len(own)))
            added += own * max(1, repeats)
        return fit_anew(old.options, context, [*parts, *added])

    how = "auto" if is_calibrated else "none"
    model, _, calibration = fit_and_calibrate(fit, training, [], how, by_camera=old.knows_cameras)
    return model, calibration
