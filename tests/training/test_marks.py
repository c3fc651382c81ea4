"""Runs on drawn cells and planted clips, corrected by typed marks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import planted_bags, write_planted_project, write_store
from tests.scene.streets import EVENT, street
from vadkit import VadkitError
from vadkit.cli import main
from vadkit.data.features import cells as layout
from vadkit.data.features.recipe import read_recipes
from vadkit.training.marks_learning import learn_marks

RECIPE = read_recipes({"backbone": "scene"}, "")[0].to_json() | {
    "version": 2,
    "response": [],
    "scene": 1,
}


def write_cells(folder, videos):
    write_store(
        folder, {video: np.ones((len(cells) * 10 // 16, 1, 4)) for video, cells in videos.items()}, recipe=RECIPE
    )
    for video, cells in videos.items():
        np.save(folder / f"{video}.cells.npy", cells.astype(np.float16))
        starts, path = np.arange(len(cells)), folder / f"{video}.meta.json"
        steps = {"step_start_frames": (10 * starts).tolist(), "step_start_seconds": (0.4 * starts).tolist()}
        path.write_text(json.dumps(json.loads(path.read_text()) | steps | {"width": 100, "height": 80}))
    return folder


def new_footage():
    return {
        "jog": street(0, speed=0.12),
        "another-jog": street(0, speed=0.11),
        "sprint": street(0, speed=0.5),
        "trespass": street(0, row=1),
        **{f"slip{column}": slip(column) for column in (2, 4, 7)},
    }


def slip(column):
    """A change that cannot be followed, of which normal footage makes nothing."""
    cells = street(0)
    cells[EVENT, 1:4, column, layout.CHANGED] = 1
    return cells


def mark(folder, *rows):
    (file := folder / "marks.csv").write_text("\n".join(["video,start,end,verdict,x,y,width,height", *rows]))
    return file


def flagged(run, store, out, **options):
    return {row["video"] for row in vadkit.detect(run, store, out=out, progress=False, **options)["incidents"]}


def retrain(run, marks, out):
    return vadkit.train(from_run=run, marks=marks, out=out, progress=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    write_cells(folder / "usual", {f"normal/{index}": street(0, 16, speed=0.04 + index / 200) for index in range(3)})
    vadkit.train(folder / "usual", out=folder / "run", progress=False)
    found = flagged(folder / "run", write_cells(folder / "new", new_footage()), folder / "detections")
    assert found == {"jog", "another-jog", "sprint", "trespass"}
    return folder


@pytest.fixture
def site(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run", "detections"):
        shutil.copytree(trained / name, name)
    return Path()


def test_a_false_alarm_silences_its_kind_and_nothing_else(site, trained, capsys):
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    assert not main(["train", "--from", "run", "--marks", str(mark(Path("detections"), "jog,2,,normal"))])
    assert "3 before, 2 now" in capsys.readouterr().out
    assert flagged("run-marked", trained / "new", "again") == {"sprint", "trespass"}
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before
    (record,) = vadkit.open_run("run-marked").config["marks"]
    assert (record["video"], record["start"], record["verdict"]) == ("jog", 2, "normal")


def test_missed_events_are_found_next_time_and_earlier_marks_hold(site, trained):
    first = retrain("run", mark(Path("detections"), "jog,0,3,normal"), "first")
    later = mark(Path(shutil.copytree("detections", "later")), "slip2,1.8,,event", "slip7,1.2,2.4,event")
    second = retrain(first.path, later, "second")
    assert flagged(second.path, trained / "new", "again") == set(new_footage()) - {"jog", "another-jog"}
    shutil.rmtree("later")
    third = retrain(second.path, mark(Path("detections"), "trespass,0,3,normal"), "third")
    # The marks of the deleted folder hold, and the one that was taken out of its file does not.
    assert flagged(third.path, trained / "new", "again") == set(new_footage()) - {"trespass"}


def test_a_run_keeps_its_marks_when_their_folder_is_emptied_and_used_again(site, trained):
    first = retrain("run", mark(Path("detections"), "jog,0,3,normal"), "first")
    adapted = vadkit.train(trained / "usual", from_run=first.path, out="adapted", progress=False)
    shutil.rmtree("detections")
    assert flagged(adapted.path, trained / "new", "detections") == {"sprint", "trespass"}
    second = retrain(adapted.path, mark(Path("detections"), "trespass,0,3,normal", "sprint,0,3,event"), "second")
    assert flagged(second.path, trained / "new", "again") & {"jog", "trespass", "sprint"} == {"sprint"}
    outcomes = {each["video"]: (each["before"], each["after"]) for each in second.config["changes"]["marks"]}
    assert outcomes == {"jog": (False, False), "trespass": (True, False), "sprint": (True, True)}


def test_marks_on_footage_that_was_replaced_in_its_store_are_refused(site):
    flagged("run", write_cells(Path("store"), {"a": street(0, speed=0.12)}), "found")
    write_cells(Path("store"), {"a": street(0, speed=0.5)})
    with pytest.raises(VadkitError, match=r"line 2: the features of a .* other footage"):
        retrain("run", mark(Path("found"), "a,0,3,normal"), "out")


@pytest.mark.parametrize("rows", [["jog,0,3,normal,0,0,100,20"], ["jog,0,3,normal", "another-jog,0,3,event"]], ids=str)
def test_a_mark_keeps_to_its_box_and_yields_to_an_event(site, trained, rows):
    assert "another-jog" in flagged(
        retrain("run", mark(Path("detections"), *rows), "out").path, trained / "new", "again"
    )


def test_a_scene_run_needs_none_of_its_own_videos(site, trained):
    document = json.loads((file := Path("run/run.json")).read_text())
    file.write_text(json.dumps(document | {"config": document["config"] | {"features": ["gone"]}}))
    run = retrain("run", mark(Path("detections"), "jog,0,3,normal"), "out")
    assert flagged(run.path, trained / "new", "again") == {"sprint", "trespass"}


@pytest.mark.parametrize(
    ("folder", "rows", "options", "message"),
    [
        ("detections", [], {}, "has no marks"),
        ("detections", ["nobody,1,2,normal"], {}, "line 2.*no video here"),
        (".", ["jog,1,2,normal"], {}, "no detections folder"),
        ("detections", ["jog,1,2,normal"], {"from_run": None}, "Give --from"),
        ("detections", ["jog,1,2,normal"], {"marks": "missing.csv"}, "no such file"),
    ],
)
def test_marks_that_cannot_be_used_are_refused(site, folder, rows, options, message):
    with pytest.raises(VadkitError, match=message):
        vadkit.train(**{"from_run": "run", "marks": mark(Path(folder), *rows), "out": "out", **options})
    assert not Path("out").exists()


def test_a_model_of_clips_learns_a_false_alarm_and_is_tested_without_marked_videos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_planted_project(tmp_path)
    old = vadkit.train(
        labels="labels.csv",
        model="arnet",
        segments=10,
        settings={"lr": 0.005, "epochs": 8},
        calibration="none",
        out="run",
        progress=False,
    )
    bags = planted_bags(6, seed=1)[0][::2]
    for bag in bags:
        bag[8:12, :, :2] += 5  # half of what makes an event
    store = write_store(Path("new"), {"normal/v00": bags[0], "b": bags[1], "c": bags[2]})
    assert flagged("run", store.path, "detections", threshold=0.5) == set(store)
    new = retrain("run", mark(Path("detections"), "normal/v00,5,8,normal", "b,5,8,normal"), "out")
    peaks = [vadkit.mil.load(run.path).score(bags[2])[8:12].max() for run in (old, new)]
    assert peaks[1] < 0.55 < 0.75 < peaks[0] and len(new.truth) == len(old.truth) - 1
    assert new.config["changes"]["test"]["found"] == [4, 4]
    shutil.rmtree("features")
    with pytest.raises(VadkitError, match="Put their features back"):
        retrain("run", "detections/marks.csv", "refused")


def test_a_run_that_would_lose_a_confirmed_event_is_not_saved(site, monkeypatch):
    def learn_without_events(old, calibration, training, lessons, context):
        return learn_marks(old, calibration, training, [each for each in lessons if each.kind == "normal"], context)

    monkeypatch.setattr("vadkit.training.marks.learn_marks", learn_without_events)
    with pytest.raises(VadkitError, match="would miss confirmed events that the old one finds: another-jog at 1 s"):
        retrain("run", mark(Path("detections"), "jog,0,3,normal", "another-jog,1,3,event"), "out")
    assert not Path("out").exists()
