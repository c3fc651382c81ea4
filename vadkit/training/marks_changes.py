"""What marks changed on footage that the new run did not learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vadkit.alarms.thresholds import default_rule
from vadkit.data.features.timeline import Row
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run
from vadkit.eval.incidents import Rule
from vadkit.eval.summary import summarise
from vadkit.eval.videos import ScoredVideos
from vadkit.mil.video_model import VideoModel, score_part
from vadkit.training.marks_reading import Piece, sample

_MOST_ROWS = {Row.STEP: 750, Row.CLIP: 10_000, Row.SEGMENT: 10_000}
_TITLES = {
    "incidents": "incidents",
    "abnormal_auc": "AUC in abnormal videos",
    "auc": "frame AUC",
    "video_auc": "video AUC",
    "found": "events found",
    "false_alarms": "false alarms",
}


def changes(
    old: Run,
    new: Run,
    models: Sequence[VideoModel],
    calibrations: Sequence[Calibration | None],
    pieces: Sequence[Piece],
) -> dict[str, Any]:
    """Give each figure before and after, for the test videos and for a sample of the detections without marks."""
    unseen = sample(pieces, "unseen", _MOST_ROWS[old.row])
    rules = [default_rule(each) for each in calibrations]
    counts = [
        sum(_incidents(model, piece, _rule(piece, rule, rules[0])) for piece in unseen)
        for model, rule in zip(models, rules, strict=True)
    ]
    scored = ScoredVideos(new.truth, old.scores, new.timelines, old.config["alignment"])
    both = [each | (each["events"] or {}) for each in (summarise(scored, rules[0]), new.metrics)]
    test = {key: [each[key] for each in both] for key in _TITLES if all(each.get(key) is not None for each in both)}
    seconds = sum(float(np.ptp(piece.times)) for piece in unseen)
    lines = _lines(f"On {seconds / 60:.1f} minutes of the detections that have no marks", {"incidents": counts})
    lines = lines * bool(unseen) + _lines(f"On the {len(new.truth)} test videos that have no marks", test)
    nothing = "No footage is left that the marks did not touch. To see what changed, run vadkit detect on more."
    return {"unmarked": {"seconds": seconds, "incidents": counts}, "test": test, "summary": lines or [nothing]}


def _rule(piece: Piece, own: Rule | None, old: Rule | None) -> Rule:
    """Keep to a threshold that the user chose, and otherwise take each run's own."""
    if own and old and np.isclose(piece.footage.threshold, old.threshold):
        return own
    return Rule(piece.footage.threshold, own.usual if own else 0.0)


def _incidents(model: VideoModel, piece: Piece, rule: Rule) -> int:
    return len(rule.find(score_part(model, piece.part()), piece.times))


def _lines(heading: str, figures: dict[str, list[Any]]) -> list[str]:
    def number(value: float) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    rows = [f"  {_TITLES[key]:24}{number(pair[0])} before, {number(pair[1])} now" for key, pair in figures.items()]
    return [f"{heading}:", *rows] if rows else []
