"""Drawn cells of a street where people walk to the right along row 8."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from scripts.held_steps import held_part, score_cells
from tests.scene.streets import Judged
from vadkit.data.cameras import Camera, Edges
from vadkit.data.features import cells as layout
from vadkit.scene.camera_learning import learn_camera
from vadkit.scene.camera_model import CameraModel
from vadkit.scene.signals import SignalSet

ROWS, COLUMNS, STEPS, ONSET = 12, 16, 20, 4
CLEAR = 0.5


def ground(seed):
    coarse = np.random.default_rng(seed).uniform(0.4, 0.6, (ROWS, COLUMNS)).astype(np.float32)
    return cv2.resize(coarse, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST)


def footage(paint=lambda grey, step: grey, view=0, steps=STEPS, grain=0.5, walkers=(8,)):
    cells = np.zeros((steps, ROWS, COLUMNS, layout.CELL_DIM), np.float32)
    for step in range(steps):
        grey = paint(ground(view), step) if step >= ONSET else ground(view)
        cells[step, ..., layout.GREY] = grey.reshape(ROWS, 4, COLUMNS, 4).swapaxes(1, 2).reshape(ROWS, COLUMNS, 16)
    cells[..., layout.DETAIL], cells[..., layout.FLICKER] = 0.01, grain
    for row in walkers:
        walk(cells, row)
    return cells


def walk(cells, row, speed=0.05):
    for step, each in enumerate(cells):
        mover = each[row - 1 : row + 1, (3 + int(np.sign(speed)) * step) % COLUMNS]
        mover[:, [layout.MOVING, layout.CHANGED]] = 0.8
        mover[:, layout.SPEED], mover[:, layout.VELOCITY] = abs(speed), (speed, 0)
    return cells


def learn(videos, **options):
    return learn_camera([held_part(cells) for cells in videos], SignalSet(), **options)


def judge(places, cells, ignored=()):
    return Judged.of(score_cells(places, replace(held_part(cells), camera=Camera("", ignored))))


def bag(grey, step):
    grey[16:19, 40:44] = 0.1
    return grey


def smoke(grey, step):
    y, x = np.ogrid[: 4 * ROWS, : 4 * COLUMNS]
    opacity = 0.6 * np.exp(-((y - 16) ** 2 + (x - 42) ** 2) / 60) * (1 + 0.3 * np.sin(y / 2 + step))
    return grey + opacity * (0.9 - grey)


def freeze(cells):
    cells[ONSET:, ..., layout.MOTION] = 0
    return cells


@pytest.fixture(scope="module")
def places():
    return learn([footage(steps=32) for _ in range(4)])


@pytest.mark.parametrize(
    ("cells", "reason", "rows"),
    [
        (walk(footage(walkers=()), 8, 0.15), "faster", (7, 8)),
        (walk(footage(walkers=()), 8, -0.05), "direction", (7, 8)),
        (footage(walkers=(8, 2)), "usually none", (1, 2)),
        (footage(bag), "left", (4,)),
        (footage(smoke), "smoke", (3, 4)),
    ],
)
def test_an_event_is_found_named_and_placed(places, cells, reason, rows):
    judged = judge(places, cells)
    peak = judged.scores.argmax()
    assert CLEAR < judged.scores[peak] < 1 and reason in judged.reasons[peak]
    assert judged.maps[peak].max(axis=1).argmax() in rows


@pytest.mark.parametrize(
    "paint",
    [
        lambda grey, step: grey,
        lambda grey, step: 0.4 * grey**1.3,
        lambda grey, step: grey * np.linspace(1, 1.6, 4 * COLUMNS),
        lambda grey, step: np.roll(grey, step % 3 - 1, axis=1),
        lambda grey, step: grey / 2 + np.random.default_rng(step).normal(0, 0.01, grey.shape),
    ],
    ids=["nothing", "exposure", "lamp", "shaking", "night"],
)
def test_a_nuisance_is_no_event(places, paint):
    cells = footage(paint)
    assert judge(places, cells).scores.max() < 0.4 and places.unfamiliarity(cells[ONSET:]) < 1


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (footage(lambda grey, step: 0 * grey + 0.1), "covered"),
        (footage(lambda grey, step: np.roll(grey, 12, axis=1)), "turned"),
        (footage(lambda grey, step: ground(5)), "turned"),
        (freeze(footage()), "frozen"),
    ],
)
def test_a_fault_is_named_and_fills_the_map(places, cells, reason):
    judged = judge(places, cells)
    assert judged.scores[:ONSET].max() < 0.4 and judged.maps[-1].min() > CLEAR and reason in judged.reasons[-1]


def test_a_runner_counts_from_the_first_step(places):
    assert judge(places, walk(footage(walkers=(), steps=1), 8, 0.1)).scores[0] > CLEAR


def test_a_person_may_stand_for_longer_than_they_may_lie(places):
    def person(height, width):
        def paint(grey, step):
            grey[12 : 12 + height, 40 : 40 + width] = 0.1
            return grey

        return judge(places, footage(paint)).scores.max()

    assert person(9, 3) < 0.4 < CLEAR < person(3, 9)


def test_a_shadow_is_accepted_only_if_it_comes_with_a_lamp(places):
    assert judge(places, footage(lambda grey, step: 1.4 * bag(grey, step))).scores.max() < 0.4
    later = footage(lambda grey, step: bag(grey, step) * (1.4 if step > 9 else 1))
    assert judge(places, later).scores[-1] > CLEAR


def test_a_frozen_picture_is_found_while_the_encoder_refines_it(places):
    cells = freeze(footage())
    cells[np.arange(STEPS) % 5 > 1, ..., layout.FLICKER] += 0.2
    assert "frozen" in judge(places, cells).reasons[-1]


def test_a_picture_that_was_always_still_is_not_frozen():
    empty = footage(grain=0, walkers=())
    places = learn([empty])
    assert judge(places, np.concatenate([empty] * 3)).scores.max() < 0.1
    assert judge(places, footage(grain=0)).scores.max() > CLEAR


def test_saving_changes_no_score(places):
    restored = CameraModel.restore(places.state(), places.signals)
    np.testing.assert_array_equal(judge(restored, footage(bag)).maps, judge(places, footage(bag)).maps)


def test_ignored_cells_influence_nothing(places):
    ignored, cells = np.zeros((ROWS, COLUMNS), bool), footage()
    ignored[:5, 6:] = True
    regions = (Edges(6 / COLUMNS, 0, 1, 5 / ROWS),)
    plain = judge(places, cells, regions)
    cells[:, ignored] = np.random.default_rng(0).uniform(size=cells[:, ignored].shape)
    np.testing.assert_array_equal(judge(places, cells, regions).maps, plain.maps)
    assert plain.scores.max() < 0.4 and not plain.maps[:, ignored].any()
    assert judge(places, cells).scores.max() > CLEAR


def test_each_of_several_views_has_its_own_habits():
    rooms = [footage(view=view, walkers=(row,)) for view, row in enumerate((2, 8, 5))]
    places = learn(rooms * 3)
    assert judge(places, np.concatenate(rooms)).scores.max() < 0.4
    assert judge(places, footage(view=0, walkers=(8,))).scores.max() > CLEAR


def test_another_view_or_grid_is_unfamiliar_and_scored_by_speed(places):
    for cells in (footage(view=7, walkers=(2,)), footage(walkers=(2,))[:, :9]):
        assert places.unfamiliarity(cells) >= 1 and judge(places, cells).scores.max() < 0.4
        assert judge(places, walk(cells, 5, 0.2)).scores.max() > CLEAR


def test_pooled_places_learn_from_any_grids():
    places = learn([footage(), footage(view=1)[:, :10]], by_place=False)
    assert judge(places, footage(walkers=(2,))).scores.max() < 0.4
    assert judge(places, walk(footage(), 2, 0.2)).scores.max() > CLEAR


def test_one_step_is_enough_and_more_take_no_more_room(places):
    small = learn([footage(steps=1)])
    assert np.isfinite(judge(small, footage()).maps).all()
    little, much = (sum(map(np.size, each.state().values())) for each in (learn([footage(steps=2)]), places))
    assert little == much
