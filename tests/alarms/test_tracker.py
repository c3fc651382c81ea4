from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vadkit.alarms.tracker import Alarm, Step, Tracker
from vadkit.data.detections.incident import Box, Incident, IncidentKind
from vadkit.eval.incidents import Rule

COVERED = Alarm(IncidentKind.FAULT, "covered", 0.9, is_blinding=True)
SUSPECTED = COVERED._replace(score=0.0, is_confirmed=False)
FIRE = Alarm(IncidentKind.EVENT, "fire", 0.7)


def track(rule, rows, lag_rows=0):
    """Each row is a second long, and is a score or a step's fields. Give the incidents as they opened and closed."""
    tracker = Tracker(rule, partial(Incident.identified, footage="a"), "gate", lag_rows)
    opened, closed = [], []
    for at, row in enumerate(rows):
        step = tracker.add(Step(at, at + 1, 16 * at, 16 * at + 16, **row if isinstance(row, dict) else {"score": row}))
        opened += step.opened
        closed += [step.closed] if step.closed else []
    return opened, closed + tracker.finish()


def alarmed(score, *alarms):
    return {"score": score, "alarms": alarms}


def spans(incidents):
    return sorted((each.kind, each.start, each.end) for each in incidents)


@given(st.lists(st.sampled_from([0, 0.4, 0.6]), min_size=1, max_size=40), st.integers(0, 3), st.integers(0, 3))
def test_the_tracker_finds_what_the_whole_curve_gives_and_opens_each_once(scores, least, gap):
    rule = Rule(0.5, 0, least, gap)
    opened, closed = track(rule, scores)
    whole = rule.find(np.array(scores), np.arange(len(scores) + 1))
    assert [(each.start, each.end, each.score) for each in closed] == [each[:3] for each in whole]
    assert [(each.id, each.start, each.alerted) for each in opened] == [(e.id, e.start, e.alerted) for e in closed]


@pytest.mark.parametrize("threshold", [0.5, 0.95])
def test_a_fault_is_one_incident_from_its_first_sign_whatever_the_threshold(threshold):
    rows = [0, alarmed(0.99, SUSPECTED), alarmed(0.9, COVERED), alarmed(0.9, COVERED), 0.99, 0, 0]
    _, (fault,) = track(Rule(threshold), rows)
    assert (fault.kind, fault.start, fault.end, fault.alerted, fault.reason) == ("fault", 1, 4, 3, "covered")


def test_what_only_looked_like_a_fault_is_still_unusual():
    assert spans(track(Rule(0.5), [0, alarmed(0.8, SUSPECTED), 0, 0])[1]) == [("unusual", 1, 2)]


def test_events_and_the_unusual_hide_nothing_from_each_other_even_if_they_end_together():
    both = alarmed(0.8, FIRE, FIRE._replace(reason="a fight"))
    opened, closed = track(Rule(0.5), [both, both, 0, 0])
    assert spans(closed) == [("event", 0, 2), ("event", 0, 2), ("unusual", 0, 2)]
    assert len({each.id for each in opened}) == 3


def test_no_incident_lasts_over_a_gap():
    assert spans(track(Rule(0.5), [{"score": 0.8, "is_before_gap": True}, 0.8])[1]) == [
        ("unusual", 0, 1),
        ("unusual", 1, 2),
    ]


def test_an_incident_has_its_boxes_its_camera_and_the_time_of_its_alert():
    here, there = Box(0, 0, 5, 5), Box(9, 0, 5, 5)
    rows = [{"score": score, "box": box} for score, box in ((0.4, here), (0.6, here), (0.8, there))]
    _, (found,) = track(Rule(0.5), rows, lag_rows=2)
    assert (found.track, found.box, found.peak) == (((0, *here), (2, *there)), there, 2.5)
    assert (found.camera, found.alerted) == ("gate", 4)
