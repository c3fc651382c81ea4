"""The first day with a camera: normal footage alone, and then when and where."""

import json
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import MOTION, decode, extract, walking_frames, write_video
from vadkit.cli import main

CPU = {"engine": "torch", "device": "cpu"}


def with_a_sprint():
    """Six seconds, with a run from 2 to 4 s in rows 40 to 72."""
    return walking_frames(50) + walking_frames(50, pace=3) + walking_frames(50)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for number in range(3):
        write_video(folder / "videos/normal" / f"{number}.mp4", walking_frames(130 + number))
    extract(folder / "videos", folder / "store", **MOTION)
    vadkit.train(folder / "store", out=folder / "run", progress=False)
    extract(write_video(folder / "new.mp4", with_a_sprint()), folder / "new", **MOTION)
    return folder


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def detect(site, videos, **options):
    return vadkit.detect(site / "run", videos, progress=False, **{"threshold": 0.5, **CPU, **options})


def test_normal_footage_alone_gives_a_calibrated_run_and_row_detectors_train_too(site):
    run = vadkit.open_run(site / "run")
    assert run.config["model"] == "places" and "what it catches is unknown" in run.config["calibration"]["verdict"]
    assert (
        vadkit.train(site / "store", model="iforest", calibration="none", progress=False).config["model"] == "iforest"
    )
    with pytest.raises(vadkit.VadkitError, match="leave out --model"):
        vadkit.train(site / "store", model="arnet")
    with pytest.raises(vadkit.VadkitError, match="open_predictor"):
        vadkit.mil.load(run.path)


def test_an_incident_has_a_time_a_box_a_reason_and_a_map(site):
    (found,) = detect(site, site / "new", maps=True, start_time="2026-03-01 14:05:00")["incidents"]
    assert 1.5 < found["start"] < 3.2 < found["end"] < 5.5 and found["time"].startswith("2026-03-01T14:05:0")
    assert (
        found["y"] < 72 and found["y"] + found["height"] > 40 and found["height"] < 80 and "faster" in found["reason"]
    )
    maps, scores = np.load("detections/maps/new.npy"), np.load("detections/scores/new.npy")
    np.testing.assert_array_equal(maps.max(axis=(1, 2)).repeat(150 // len(maps)), scores)
    assert "time" not in detect(site, site / "new", excerpts=False)["incidents"][0]
    assert detect(site, site / "new", ignore=["0,30,160,50"])["incidents"] == []


def test_a_file_a_stream_and_a_users_frames_get_the_same_scores(site):
    (found,) = detect(site, site / "new.mp4", excerpts=False)["incidents"]
    predictor = vadkit.open_predictor(site / "run", threshold=0.5, **CPU)
    steps = list(predictor.stream(decode(site / "new.mp4")[0], fps=25))
    scores = np.concatenate([np.full(step.end_frame - step.start_frame, step.score) for step in steps])
    np.testing.assert_allclose(scores, np.load("detections/scores/new.npy"), atol=1e-3)
    last = [step.incident for step in steps if step.incident][-1]
    assert (last.start_frame, last.end_frame) == (found["start_frame"], found["end_frame"])
    *_, closed = vadkit.follow(site / "run", site / "new.mp4", threshold=0.5, give_up_after=0, **CPU)
    assert {key: closed[key] for key in ("start", "end", "x", "score")} == pytest.approx(
        {key: found[key] for key in ("start", "end", "x", "score")}, abs=1e-3
    )


def test_an_event_across_two_files_is_one_incident(site):
    write_video(Path("cam/gate_20260301_140500.mp4"), with_a_sprint()[:75])
    write_video(Path("cam/gate_20260301_140503.mp4"), with_a_sprint()[75:])
    (found,) = detect(site, "cam", excerpts=False)["incidents"]
    assert found["video"].endswith("140500") and found["start"] < 3 < found["end"]


def test_another_view_is_warned_of_until_the_run_has_been_adapted_to_it(site):
    extract(write_video(Path("yard.mp4"), [255 - frame[::-1, ::-1] for frame in walking_frames(150)]), "yard", **MOTION)
    assert "train --from RUN --features STORE" in detect(site, "yard", excerpts=False)["warnings"][-1]
    assert main(["train", "--from", str(site / "run"), "--features", "yard", "--out", "both"]) == 0
    for store, incidents in (("yard", 0), (site / "new", 1)):
        result = vadkit.detect("both", store, threshold=0.5, excerpts=False, progress=False)
        assert (result["warnings"], len(result["incidents"])) == ([], incidents)


def test_the_highest_cell_is_held_against_masks(site, capsys):
    masks = np.zeros((150, 120, 160), np.uint8)
    masks[50:100, 40:72] = 1
    Path("masks").mkdir()
    np.save("masks/new.npy", masks)
    Path("labels.csv").write_text("video,label,start_frame,end_frame\nnew,1,50,100")
    assert main(["eval", str(site / "run"), "--features", str(site / "new"), "--labels", "labels.csv", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["on_mask"] > 0.9 > 0.4 > figures["baselines"]["random_cell_on_mask"]
