"""What a released vadkit stored must open whole for ever. The samples are synthetic, and are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit
from tests.helpers import extract

VERSION_1 = Path(__file__).parent / "formats" / "1"


def test_a_version_1_run_opens_and_its_model_gives_its_scores_from_its_store():
    store, run = vadkit.open_features(VERSION_1 / "store"), vadkit.open_run(VERSION_1 / "run")
    assert len(store) == 4 and run.recipe == store.recipe and len(run.truth) == 2
    for truth in run.truth:
        assert store.meta(truth.video)["frames"] == truth.frames
        found = vadkit.mil.load(run.path).score_crops(store[truth.video])
        np.testing.assert_allclose(found, run.scores[truth.video], atol=1e-5)
    figures = vadkit.eval.evaluate_run(run.path)
    assert all(figures[key] == pytest.approx(run.metrics[key]) for key in ("auc", "ap", "abnormal_auc", "video_auc"))


def test_a_version_1_store_can_be_continued_with_the_same_features(tmp_path):
    store = shutil.copytree(VERSION_1 / "store", tmp_path / "store")
    (store / "normal/0.npy").unlink()
    summary = extract(VERSION_1 / "videos", store, backbone="timm:resnet18.a1_in1k", weights=None)
    assert (summary.extracted, len(summary.skipped)) == (["normal/0"], 3)
    np.testing.assert_allclose(np.load(store / "normal/0.npy"), np.load(VERSION_1 / "store/normal/0.npy"), atol=0.05)


@pytest.fixture
def second(tmp_path, monkeypatch):
    """The samples of the second release: version 2 of a video model, and version 1 of the other formats."""
    monkeypatch.chdir(shutil.copytree(VERSION_1.with_name("2"), tmp_path / "samples"))


@pytest.mark.parametrize("folder", ["run", "broadcast-run"])
def test_a_stored_model_gives_its_scores_from_a_stored_release(second, folder):
    release, run = vadkit.open_features("release"), vadkit.open_run(folder)
    assert vadkit.release.verify("release")["failed"] == {} and len(release) == 8 and len(run.scores) == 2
    for video, scores in run.scores.items():
        np.testing.assert_allclose(vadkit.mil.load(folder).score_crops(release[video]), scores, atol=1e-5)
    assert Path(vadkit.write_report(folder)).exists()


def test_a_stored_calibration_gives_the_stored_detections_again(second):
    stored = json.loads(Path("detections/detections.json").read_text())
    found = vadkit.detect("run", "release", out="detections", progress=False)
    assert found["threshold"] == pytest.approx(stored["threshold"]) and stored["incidents"]
    for row, was in zip(found["incidents"], stored["incidents"], strict=True):
        assert {column: row[column] for column in was} == pytest.approx(was, abs=1e-5)


def test_a_stored_table_run_gives_its_scores_from_its_table(second):
    run = vadkit.open_run("table-run")
    ranked = pd.read_csv(vadkit.rank_rows("table-run", "table.csv", out="ranked")["ranked"]).sort_values("row")
    np.testing.assert_allclose(ranked["score"].to_numpy()[run.rows], run.scores, atol=1e-5)
    assert ranked["probability"].between(0, 1).all()


def test_a_stored_grid_opens_whole_and_has_nothing_to_run_again(second):
    assert vadkit.bench.run_grid("grid.toml", out="grid")["to_run"] == 0
    assert vadkit.bench.read_results("grid")["ap"].notna().tolist() == [True] * 4


@pytest.fixture
def third(tmp_path, monkeypatch):
    """The samples of the third release, which added cells, their models, marks and the records of detections."""
    monkeypatch.chdir(shutil.copytree(VERSION_1.with_name("3"), tmp_path / "samples"))


@pytest.mark.parametrize("features", ["scene-store", "scene-release"])
@pytest.mark.parametrize(("run", "scores"), [("scene-run", "detections/scores"), ("marked-run", "marked-scores")])
def test_a_stored_scene_model_gives_its_scores_from_stored_cells(third, features, run, scores):
    assert vadkit.release.verify(features)["failed"] == {}
    (found,) = vadkit.detect(run, features, out="new", excerpts=False, progress=False)["incidents"]
    assert (found["video"], found["reason"]) == ("abnormal/3", "faster than usual here")
    for video in "normal/3", "abnormal/3":
        np.testing.assert_allclose(np.load(f"new/scores/{video}.npy"), np.load(f"{scores}/{video}.npy"), atol=1e-4)


def test_stored_detections_keep_their_incidents_and_marks(third):
    assert "1 incident in 1 of 2 videos" in Path(vadkit.write_report("detections")).read_text()
    vadkit.forget("detections", "normal/3")
    assert pd.read_csv("detections/incidents.csv")[["video", "x", "width"]].values.tolist() == [["abnormal/3", 72, 26]]
    assert pd.read_csv("detections/marks.csv")["verdict"].tolist() == ["event"]


def test_stored_detections_keep_their_numbers_and_history_and_a_stored_run_its_marks(third):
    for name in "numbered-detections", "taught-run":
        shutil.copytree(VERSION_1.with_name("4") / name, name)
    marks = Path("numbered-detections/marks.csv")
    marks.write_text("video,start,end,verdict\nnormal/3,0,1,normal\n")  # by a spreadsheet that never saw the other
    (found,) = vadkit.detect("scene-run", "scene-store", out=marks.parent, progress=False)["incidents"]
    assert (found["number"], found["id"]) == (1, "fa728bc03a77")
    assert pd.read_csv(marks)["video"].tolist() == ["normal/3", "abnormal/3"]
    shutil.rmtree(marks.parent)
    Path("detections/marks.csv").write_text("video,start,end,verdict\nnormal/3,0,1,normal\n")
    new = vadkit.train(from_run="taught-run", marks="detections/marks.csv", progress=False)
    assert [record["video"] for record in new.config["marks"]] == ["normal/3", "abnormal/3"]


def test_stored_seeds_give_their_figures_and_their_scores(third):
    stored = [vadkit.open_run(f"seeds/seed{seed}") for seed in (0, 1)]
    assert vadkit.eval.evaluate_run("seeds")["auc"] == pytest.approx(np.mean([run.metrics["auc"] for run in stored]))
    vadkit.detect("seeds", "scene-store", out="new", excerpts=False, progress=False)
    np.testing.assert_allclose(np.load("new/scores/normal/3.npy")[::16], stored[0].scores["normal/3"][:, 0], atol=1e-5)


def test_stored_looks_and_a_run_that_keeps_its_words_give_their_events_without_the_network(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(VERSION_1.with_name("4"), tmp_path / "samples"))
    for features in ("things-store", "things-release"):
        assert vadkit.release.verify(features, progress=False)["failed"] == {}
    assert len(vadkit.open_features("things-store").steps("normal/gate/a").looks) == 7
    found = vadkit.detect("things-run", "things-release", out="found", excerpts=False, progress=False)["incidents"]
    assert [(row["reason"], row["start"]) for row in found] == [("a person is down", 2.0), ("a ladder", 7.2)]
    assert [row["score"] for row in found] == pytest.approx([0.98601, 0.97227], abs=1e-4)
