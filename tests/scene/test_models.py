"""An event is someone going slowly down the picture. To run up it is harmless, though it looks more unusual."""

import numpy as np
import pytest

from scripts.held_steps import held_part
from tests.scene.streets import COLUMNS, EVENT, ROWS, going_down, judge, street
from vadkit import VadkitError
from vadkit.data.cameras import Camera, Edges
from vadkit.data.features import cells as layout
from vadkit.mil.registry import create_video_model
from vadkit.mil.video_model import FitContext, ModelOptions
from vadkit.scene import camera_learning
from vadkit.scene.cell_network import LOOK_INPUTS, Neighbours
from vadkit.scene.recognition import RecognisingScorer
from vadkit.training.fitting import fit_anew

CAMERAS = (0, 5, "gate"), (1, 1, "yard")  # each one's view, and the row where people walk


def fit(name, parts, **settings):
    return fit_anew(ModelOptions(name=name, settings=settings), FitContext(), parts)


def block(cells):
    return next(held_part(cells).blocks())


def other_scenes(normal, abnormal, count=6):
    """Each video has a view of its own, as clips gathered from many cameras do."""
    return [
        held_part((normal, abnormal)[view % 2](street(view), 2 + view // 2), view % 2, video=f"{view:02}")
        for view in range(2 * count)
    ]


def going_up(cells, column):
    return going_down(cells, column, speed=-0.15)


@pytest.fixture(scope="module")
def mixed():
    return fit("cellmil", other_scenes(going_up, going_down), epochs=60)


@pytest.fixture(scope="module")
def two_cameras():
    return fit("places", [held_part(street(view, 24, row), camera=name) for view, row, name in CAMERAS])


def test_labels_teach_when_and_where_in_a_new_scene(mixed):
    judged, harmless = judge(mixed, going_down(street(50), 4)), judge(mixed, going_up(street(50), 4))
    assert judged.scores[EVENT].min() > max(judged.scores[: EVENT.start].max(), harmless.scores.max())
    peak = judged.scores.argmax()
    assert peak in range(8)[EVENT] and abs(judged.maps[peak].max(axis=0).argmax() - 4) <= 1
    assert "abnormal" in judged.reasons[peak]
    assert mixed.taught.trust > 0.2 and mixed.losses[-1] < mixed.losses[0] / 2


def test_another_scene_is_not_unfamiliar_to_a_model_of_many(two_cameras):
    many = fit("places", [held_part(street(view, 1)) for view in range(30)])
    for model, share in ((many, 0), (two_cameras, 1)):
        scorer = model.scorer(Camera(), is_live=False)
        scorer.push(block(street(50)))
        assert scorer.unfamiliar_share == share


def test_appearance_is_used_only_where_motion_cannot_tell(mixed):
    def in_red(cells, column):
        cells[:, :4, column, layout.COLOUR.start] = 0.3
        return going_down(cells, column)

    model = fit("cellmil", other_scenes(going_down, in_red), epochs=40)
    assert judge(model, in_red(street(50), 4)).scores.max() > 1.5 * judge(model, going_down(street(50), 4)).scores.max()
    assert not mixed.taught.network.direct[LOOK_INPUTS].any() and not mixed.taught.network.hidden[LOOK_INPUTS].any()


def test_labels_that_add_nothing_leave_the_scores_of_normal_footage():
    videos = [held_part(street(0, speed=0.05 + 0.15 * (index % 2)), index % 2) for index in range(6)]
    cellmil, places, cells = fit("cellmil", videos, epochs=10), fit("places", videos), street(0, speed=0.2)
    assert cellmil.taught.trust == 0 and np.array_equal(judge(cellmil, cells).maps, judge(places, cells).maps)


def test_one_abnormal_video_leaves_a_model_of_normal_footage(caplog):
    model = fit("cellmil", [held_part(street(0), label) for label in (0, 0, 1)])
    assert "too few" in caplog.text and model.parameter_count() is None and model.lag_rows == 0


def test_neither_the_split_into_calls_nor_saving_changes_a_score(mixed, tmp_path):
    mixed.save(tmp_path)
    cells, loaded = going_down(street(0), 4), create_video_model(mixed.options)
    loaded.load(tmp_path)
    scorer, steps = loaded.scorer(Camera(), is_live=True), []
    for part in np.split(cells, [1, 5]):
        steps += scorer.push(block(part))
    assert len(steps) == len(cells) - loaded.lag_rows
    maps = np.array([step.map for step in steps + scorer.finish()])
    assert np.array_equal(maps, judge(mixed, cells).maps) and len(judge(mixed, cells[:1]).scores) == 1


def test_ignored_cells_influence_nothing(mixed):
    ignored = np.zeros(street(0).shape[1:3], bool)
    ignored[:4, 3:6] = True
    regions = (Edges(3 / COLUMNS, 0, 6 / COLUMNS, 4 / ROWS),)
    maps = judge(mixed, going_down(street(50), 4), ignored=regions).maps
    assert np.array_equal(maps, judge(mixed, street(50), ignored=regions).maps) and not maps[:, ignored].any()


@pytest.mark.parametrize("camera", ["gate", "yard", ""])
def test_the_picture_decides_whose_habits_apply(two_cameras, camera):
    gate, yard = (judge(two_cameras, street(view, row=1), camera).scores.max() for view in (0, 1))
    assert gate > 0.5 > yard


def test_adapting_adds_a_camera_and_replaces_one_only_with_its_own_view(two_cameras):
    adapted = two_cameras.adapted([held_part(street(2, 24), camera="gate"), held_part(street(1), camera="yard")])
    assert adapted.cameras == ["gate (2)", "yard", "gate"] and two_cameras.cameras == ["gate", "yard"]
    assert (
        judge(adapted, street(2, row=1), "gate").scores.max() > 0.5 > judge(two_cameras, street(2, row=1)).scores.max()
    )


@pytest.mark.parametrize(("view", "is_cut"), [(0, False), (1, True)], ids=["exposure", "cut"])
def test_motion_is_dropped_across_a_cut_and_not_at_a_step_of_the_exposure(two_cameras, view, is_cut):
    scorer, after = RecognisingScorer(two_cameras.models, Camera("gate")), street(view)[1]
    after[..., layout.GREY] *= 1.2
    after[..., layout.FLICKER] = 20
    _, scored = scorer.score(block(np.stack([street(0)[0], after])))
    assert scored.step.cells[..., layout.SPEED].any() != is_cut


def test_each_item_comes_once_between_its_neighbours():
    window = Neighbours()
    due = [*window.push("a"), *window.push("b"), *window.push("c"), *window.flush(), *window.flush()]
    assert ["".join(three) for three in due] == ["aab", "abc", "bcc"]


@pytest.mark.parametrize(
    ("name", "videos", "settings", "message"),
    [
        ("places", [held_part(street(0), 1)], {}, "no normal footage"),
        ("places", [held_part(street(0) * np.nan, video="torn")], {}, "torn.*non-finite"),
        ("cellmil", [held_part(street(0))], {}, "needs abnormal"),
        ("places", [], {"lr": 1}, "takes none"),
        ("cellmil", [], {"appearance": "maybe"}, "auto, always or never"),
    ],
)
def test_what_cannot_be_learnt_is_refused(name, videos, settings, message):
    with pytest.raises(VadkitError, match=message):
        fit(name, videos, **settings)


def test_a_later_fit_takes_the_peaks_of_its_own_footage_and_of_no_other(monkeypatch):
    monkeypatch.setattr(camera_learning, "_LEAST_RECALLED_STEPS", 1)
    walks = [held_part(street(0), video=str(number)) for number in range(7)]
    sprint = held_part(street(0, speed=0.2), video="sprint")
    context = FitContext()

    def speed_scale(parts):
        models = fit_anew(ModelOptions(name="places"), context, parts).models
        return models.own[""].views[0].scales[models.signals.names.index("speed")]

    with_sprint = speed_scale([*walks, sprint])
    monkeypatch.setattr(camera_learning, "_peaks", lambda *_: pytest.fail("a step was scored again"))
    assert speed_scale(walks) < with_sprint / 3 < speed_scale([*walks[2:], sprint])


def test_a_fixed_camera_stays_fixed_when_it_learns_more_views():
    parts = [held_part(street(view), video=str(number)) for number, view in enumerate([0, 0, 0, 0, 1, 1, 2])]
    camera = fit("places", parts[:4]).adapted(parts).models.own[""]
    assert len(camera.views) == 3 and camera.is_fixed
    assert not fit("places", parts).models.own[""].is_fixed
