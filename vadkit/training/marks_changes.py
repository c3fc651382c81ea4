"""What marks changed: where they lie, and on footage that the new run did not learn from."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from vadkit.alarms.thresholds import default_rule
from vadkit.data.features.timeline import Row
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run
from vadkit.eval.incidents import Rule
from vadkit.eval.summary import summarise
from vadkit.eval.videos import ScoredVideos
from vadkit.mil.video_model import VideoModel, judge_part, score_part
from vadkit.training.marks_reading import MarkedRows, by_mark, sample

_MOST_ROWS = {Row.STEP: 750, Row.CLIP: 10_000, Row.SEGMENT: 10_000}
_TITLES = {
    "event": "events that are found",
    "normal": "false alarms raised",
    "incidents": "incidents",
    "abnormal_auc": "AUC in abnormal videos",
    "auc": "frame AUC",
    "video_auc": "video AUC",
    "found": "events found",
    "false_alarms": "false alarms",
}
_TEST_FIGURES = "abnormal_auc", "auc", "video_auc", "found", "false_alarms"


def changes(
    old: Run,
    new: Run,
    models: Sequence[VideoModel],
    calibrations: Sequence[Calibration | None],
    pieces: Sequence[MarkedRows],
) -> dict[str, Any]:
    """Give figures before and after: for each mark, the test videos and a sample of the detections without marks."""
    unseen = sample(pieces, "unseen", _MOST_ROWS[old.row])
    rules = [default_rule(each) for each in calibrations]
    counts = [
        sum(_incidents(model, piece, _rule(piece, rule, rules[0])) for piece in unseen)
        for model, rule in zip(models, rules, strict=True)
    ]
    scored = ScoredVideos(new.truth, old.scores, new.timelines, old.config["alignment"])
    both = [each | (each["events"] or {}) for each in (summarise(scored, rules[0]), new.metrics)]
    test = {
        key: [each[key] for each in both] for key in _TEST_FIGURES if all(each.get(key) is not None for each in both)
    }
    seconds = sum(float(np.ptp(piece.times)) for piece in unseen)
    marks = _outcomes(old, models, rules, pieces)
    raised = {
        verdict: [sum(each[when] for each in marks if each["verdict"] == verdict) for when in ("before", "after")]
        for verdict in sorted({each["verdict"] for each in marks})
    }
    lines = _lines(f"At the {len(marks)} marks that it learnt", raised)
    others = _lines(f"On the {len(new.truth)} test videos that have no marks", test)
    if unseen:
        others[:0] = _lines(
            f"On {seconds / 60:.1f} minutes of the detections that have no marks", {"incidents": counts}
        )
    lines += others or ["No footage is left that the marks did not touch. To see more, run vadkit detect on more."]
    return {"marks": marks, "unmarked": {"seconds": seconds, "incidents": counts}, "test": test, "summary": lines}


def _outcomes(
    old: Run, models: Sequence[VideoModel], rules: Sequence[Rule | None], pieces: Sequence[MarkedRows]
) -> list[dict[str, Any]]:
    """Tell for each mark whether the old run and the new one raise an incident there."""

    def was_raised(piece: MarkedRows) -> bool:
        if piece.footage.run != os.path.abspath(old.path):
            return _raises(models[0], piece, _rule(piece, rules[0], rules[0]))
        first, last = piece.times[[0, -1]]
        return (
            any(each.start < last and first < each.end for each in piece.footage.incidents)
            or piece.peak >= piece.footage.threshold
        )

    return [
        {
            "video": own[0].footage.id,
            "start": mark.start,
            "end": mark.end,
            "verdict": mark.verdict,
            "before": bool(any(map(was_raised, own))),
            "after": any(_raises(models[1], piece, _rule(piece, rules[1], rules[0])) for piece in own),
        }
        for mark, own in by_mark(pieces).items()
    ]


def _raises(model: VideoModel, piece: MarkedRows, rule: Rule) -> bool:
    part = piece.in_context()
    own = islice(judge_part(model, part), piece.rows.start - part.rows.start, piece.rows.stop - part.rows.start)
    return any(each.alarms or each.score >= rule.threshold for each in own)


def _rule(piece: MarkedRows, own: Rule | None, old: Rule | None) -> Rule:
    """Keep to a threshold that the user chose, and otherwise take each run's own."""
    if own and old and np.isclose(piece.footage.threshold, old.threshold):
        return own
    return Rule(piece.footage.threshold, own.usual if own else 0.0)


def _incidents(model: VideoModel, piece: MarkedRows, rule: Rule) -> int:
    return len(rule.find(score_part(model, piece.part()), piece.times))


def _lines(heading: str, figures: dict[str, list[Any]]) -> list[str]:
    def number(value: float) -> str:
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    rows = [f"  {_TITLES[key]:24}{number(pair[0])} before, {number(pair[1])} now" for key, pair in figures.items()]
    return [f"{heading}:", *rows] if rows else []
