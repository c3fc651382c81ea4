"""From vectors and cells to scores and moments, on worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from vadkit.data.features import cells as layout
from vadkit.data.features.steps import NO_TRACK, TRACK, LookKind, Steps, look_record
from vadkit.words import motion
from vadkit.words.moments import find_moments
from vadkit.words.query import Query, StepMatcher, match_clips

RIGHT, DOWN, LEFT, UP = 0, 2, 4, 6
BOX = 0.25, 0.25, 0.5, 0.75


def query(weights=(0, 0, 0)):
    """The first axis is the phrase, and the next three are ordinary things."""
    return Query(("fire",), np.eye(1, 5, dtype=np.float32), np.eye(3, 5, 1, np.float32), np.array([weights], "f"))


def picture(log_odds):
    cosine = 0.02 * log_odds
    return cosine, 0, 0, 0, np.sqrt(1 - cosine**2)


def moving(*headings, speed=0.5, steps=1):
    """Give cells in which a patch moves, in equal shares of the headings."""
    cells = np.zeros((steps, 10, 10, layout.MEASURED_DIM), np.float32)
    patch = cells[:, 3:7, 3:7]
    patch[..., layout.MOVING], patch[..., layout.SPEED] = 1, speed
    for heading in headings:
        patch[..., layout.DIRECTIONS.start + heading] = 1 / len(headings)
    return cells


def test_a_clip_is_scored_against_its_three_likeliest_ordinary_things_whatever_its_length():
    clip = 7 * np.array([[[0.5, 0.5, 0.5, 0.5, 0, 99]]], np.float32)  # the last value is no part of the embedding
    assert match_clips(query(), clip).scores.item() == pytest.approx(0.5)
    assert logit(match_clips(query(), np.array([[picture(2)]])).scores.item()) == pytest.approx(2, abs=1e-4)


def test_a_look_holds_until_the_next_or_until_its_thing_has_gone():
    looks = [
        (0, NO_TRACK, LookKind.WHOLE, (0, 0, 1, 1), picture(-2)),
        (1, 7, LookKind.MOVER, BOX, picture(4)),
        (2, 7, LookKind.EMPTY, BOX, picture(9)),
        (3, 7, LookKind.STOPPED, BOX, picture(2)),
        (5, NO_TRACK, LookKind.WHOLE, (0, 0, 1, 1), picture(-1)),
    ]
    tracks = np.zeros(3, TRACK)
    tracks["step"], tracks["track"], tracks["box"] = [1, 2, 3], 7, BOX
    steps = Steps(moving(RIGHT, LEFT, steps=6), tracks, np.array(looks, look_record(5)))

    matches = StepMatcher(query()).push(steps)

    np.testing.assert_allclose(logit(matches.scores[:, 0]), [-2, 1, 1, 0, -2, -1], atol=0.01)
    assert (matches.edges[1:4] == BOX).all() and np.isnan(matches.edges[[0, 4, 5]]).all()
    at_once, live = StepMatcher(query((1, 1, 1))).push(steps), StepMatcher(query((1, 1, 1)))
    one_by_one = [live.push(steps[step : step + 1]).scores for step in range(6)]
    np.testing.assert_allclose(np.concatenate(one_by_one), at_once.scores, atol=1e-6)


def test_each_measure_answers_to_its_own_kind_of_motion():
    assert motion.agitation(moving(RIGHT)) == pytest.approx(0, abs=1e-6)
    assert motion.agitation(moving(RIGHT, LEFT)) == pytest.approx(16 / 17)
    assert motion.agitation(moving(RIGHT, LEFT, speed=0.005)) < 0.1
    assert motion.descent(moving(DOWN)) > 2 and motion.descent(moving(UP)) == 0
    assert motion.haste(moving(UP)) == pytest.approx(np.log(11))


def test_a_fall_counts_at_once_for_two_seconds_and_agitation_builds_up():
    still = np.zeros_like(moving(DOWN, steps=6))
    fall = motion.RecentMotion(motion.MOTION_KINDS["descent"]).push(np.concatenate([moving(DOWN, speed=1), still]))
    assert (fall > 0).tolist() == [True] * 5 + [False] * 2
    struggle = motion.RecentMotion(motion.MOTION_KINDS["agitation"]).push(moving(UP, DOWN, steps=5))
    assert struggle[0] < 0 < struggle[1] and (np.diff(struggle) > 0).all()


def test_a_phrase_gets_the_motion_that_it_points_to_and_none_by_chance():
    phrases = np.array([[0.1, 0.9, 0.0, 5.0], [-1.0, 0.2, 0.375, 0.0]])
    np.testing.assert_allclose(motion.motion_weights(phrases, np.eye(3, 4)), [[0, 1, 0], [0, 0, 0.5]])


def test_a_match_is_one_moment_across_a_short_dip_but_not_across_a_gap():
    scores = np.array([0.6, 0.9, 0.1, 0.7, 0.8, 0.1, 0.1, 0.1, 0.1, 0.3, 0.2, 0.1], np.float32)
    gaps = np.zeros(len(scores), bool)
    assert [(each.peak, each.rows) for each in find_moments(scores, gaps)] == [(1, range(5)), (9, range(9, 11))]
    gaps[3] = True
    assert [each.rows for each in find_moments(scores, gaps)] == [range(4), range(4, 5), range(9, 11)]


@given(st.lists(st.sampled_from([0.0, 0.1, 0.2, 0.5, 0.9, 1.0]), min_size=1, max_size=30))
def test_moments_never_overlap_and_the_first_is_the_highest_score(values):
    scores = np.array(values, np.float32)
    moments = find_moments(scores, np.zeros(len(scores), bool))
    rows = [row for moment in moments for row in moment.rows]
    assert len(rows) == len(set(rows)) and moments[0].score == scores.max()
    assert all(moment.score == scores[moment.rows].max() for moment in moments)
