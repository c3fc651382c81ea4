import numpy as np
import pytest

from vadkit.eval import event_metrics, find_incidents
from vadkit.eval.events import evaluate_events
from vadkit.eval.incidents import Rule

SCORES = [0, 0.9, 0.6, 0, 0.8, 0, 0, 0.6, 0, 0, 0.95]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"merge_seconds": 0}, [(1, 2), (4, 5), (10, 11)]),
        ({"merge_seconds": 0, "release": 0.5}, [(1, 3), (4, 5), (10, 11)]),
        ({"release": 0.5}, [(1, 5), (10, 11)]),
        ({"release": 0.5, "min_seconds": 2}, [(1, 5)]),
    ],
)
def test_hysteresis_merging_and_the_least_length(options, expected):
    assert [each[:2] for each in find_incidents(SCORES, range(12), threshold=0.7, **options)] == expected


def test_events_worked_by_hand():
    incidents, events = {"a": [(12, 14), (15, 16), (50, 51)], "b": [(0, 2)]}, {"a": [(10, 20), (30, 40)], "c": [(0, 1)]}
    assert event_metrics(incidents, events, seconds=1800) == {
        "events": 3,
        "found": 1,
        "recall": 1 / 3,
        "false_alarms": 2,
        "false_alarms_per_hour": 4,
        "median_delay_seconds": 2,
        "flagged_share": 6 / 1800,
    }


def test_an_incident_that_began_long_before_its_event_times_no_reaction():
    scores = np.zeros(100)
    scores[5:45] = scores[72:75] = 1
    figures = evaluate_events({"a": (scores, np.arange(101))}, {"a": [(40, 42), (70, 74)]}, Rule(0.5))
    assert (figures["found"], figures["already_flagged"], figures["median_delay_seconds"]) == (2, 1, 2)
