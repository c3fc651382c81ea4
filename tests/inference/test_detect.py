import csv
import json
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import extract, flashing_frames, planted_bags, write_video
from vadkit.cli import main
from vadkit.mil.methods import METHODS

CPU = ["--engine", "torch", "--device", "cpu"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def detect(capsys, run, *arguments, status=0):
    assert main(["detect", str(run), *arguments, *CPU, "--json"]) == status
    printed = capsys.readouterr()
    return printed.err if status == 2 else json.loads(printed.out)


def test_incidents_take_their_times_from_timestamps_and_a_rerun_extracts_nothing(flash_run, capsys):
    # The camera pauses for four seconds after frame 31.
    times = [number + 100 * (number >= 32) for number in range(120)]
    write_video(Path("new/=cam 3.mkv"), flashing_frames(120, (64, 96)), times=times)
    Path("new/broken.mp4").write_text("no video")
    Path("truth.csv").write_text("video,label,start_frame,end_frame\n'=cam 3,1,64,96")
    result = detect(capsys, flash_run, "new", "--threshold", "0.5", "--labels", "truth.csv", status=1)
    assert list(result["failed"]) == ["broken"] and (result["events"]["found"], result["extracted"]) == (1, 1)
    header, row = csv.reader(Path("detections/incidents.csv").read_text().splitlines())
    assert header[:6] == ["video", "start", "end", "start_frame", "end_frame", "score"]
    assert row[:5] == ["'=cam 3", "6.56", "7.84", "64", "96"]
    scores = np.load("detections/scores/=cam 3.npy")
    assert scores.shape == (120,) and scores[64:96].min() > 0.5 > scores[:64].max()

    again = detect(capsys, flash_run, "new", status=1)
    assert again["extracted"] == 0 and "had not learnt from it" in again["threshold_source"]
    assert "too little to support 10 false alarms an hour" in again["warnings"][0]


def test_a_store_is_taken_unless_its_recipe_differs(flash_run, capsys):
    result = detect(capsys, flash_run, str(flash_run.parent / "store"), "--threshold", "0.5")
    assert sorted(each["video"] for each in result["incidents"]) == [f"abnormal/{n}" for n in (1, 3, 5, 7)]
    extract(write_video(Path("a.mp4"), 16), "other", recipe="wsadbench")
    assert "resize: " in detect(capsys, flash_run, "other", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.mp4"], "no such file"),
        (["a.mp4", "--threshold", "0.5", "--false-alarms-per-hour", "1"], "Give one"),
        (["a.mp4", "--false-alarms-per-hour", "0"], "a rate above 0"),
        (["a.mp4", "--out", "mine"], "holds other files"),
        (["."], "lies inside the input"),
        (["ftp://127.0.0.1/a", "--follow"], "is no stream"),
    ],
)
def test_mistakes_are_refused(flash_run, capsys, arguments, message):
    write_video(Path("a.mp4"), 1)
    Path("mine").mkdir()
    Path("mine/incidents.csv").write_text("mine")
    assert message in detect(capsys, flash_run, *arguments, status=2)
    assert Path("mine/incidents.csv").read_text() == "mine"


def test_a_run_without_calibration_needs_a_threshold(flash_run, capsys):
    Path(shutil.copytree(flash_run, "run"), "calibration.safetensors").unlink()
    assert "Give --threshold" in detect(capsys, "run", str(flash_run.parent / "store"), status=2)


def test_another_days_files_of_the_same_names_get_their_own_scores(flash_run, capsys):
    write_video(Path("monday/cam.mp4"), flashing_frames(48, (16, 32)))
    write_video(Path("tuesday/cam.mp4"), flashing_frames(32))
    found = [
        detect(capsys, flash_run, *days, "--threshold=0.5", "--no-excerpts")
        for days in (["monday"], ["tuesday"], ["monday", "tuesday"])
    ]
    assert [[row["video"] for row in each["incidents"]] for each in found] == [["cam"], [], ["cam"]]
    assert [each["videos"] for each in found] == [["cam"], ["tuesday/cam"], ["cam", "tuesday/cam"]]
    assert not Path("detections/media").exists()


def test_a_deleted_files_incidents_and_excerpts_stay(flash_run, capsys):
    for name, frames in (("old", 48), ("new", 64)):
        write_video(Path(f"cam/{name}.mp4"), flashing_frames(frames, (16, 32)))
    first = detect(capsys, flash_run, "cam", "--threshold=0.5")
    Path("cam/old.mp4").unlink()
    again = detect(capsys, flash_run, "cam", "--threshold=0.5")
    assert again["incidents"] == first["incidents"] and again["kept"] == ["old"] and len(first["incidents"]) == 2
    assert all(Path("detections", row["excerpt"]).exists() for row in again["incidents"])
    write_video(Path("other/old.mp4"), 16)
    assert detect(capsys, flash_run, "other")["videos"] == ["other/old"]


def test_a_store_that_no_longer_fits_its_videos_is_named(flash_run, capsys):
    extract(write_video(Path("a.mp4"), 96), "store")
    write_video(Path("a.mp4"), 16)
    assert "a: the source has changed" in detect(capsys, flash_run, "store")["warnings"][-1]
    np.save("store/a.npy", np.load("store/a.npy")[:3])
    assert "a.npy: has 3 clips, which do not fit the video's 96 frames" in detect(capsys, flash_run, "store", status=2)


@pytest.mark.parametrize(
    "arguments",
    [
        ["rtsp://admin:hunter2@127.0.0.1:1/live"],
        ["rtsp://127.0.0.1:1/user=admin&password=hunter2/live", "second", "--follow"],
        ["ftp://127.0.0.1:1/hunter2/live", "--follow"],
        ["a.mp4", "--fps", "http://127.0.0.1:1/a?key=hunter2"],
    ],
)
def test_no_password_is_printed(flash_run, capsys, arguments):
    with suppress(SystemExit):
        main(["detect", str(flash_run), *arguments])
    assert (printed := "".join(capsys.readouterr())) and "hunter2" not in printed


def test_the_default_scores_clips_joined_into_a_long_video_as_it_scores_them_apart():
    bags, labels, _ = planted_bags(64, dim=64, crops=1)
    scenes = 2 * np.random.default_rng(1).normal(size=(64, 1, 1, 64)).astype(np.float32)
    scenes[..., :16] = 0
    bags = list(bags + scenes)
    model = vadkit.mil.create().fit(bags[:40], labels[:40])
    apart, joined = np.concatenate([model.score(bag) for bag in bags[40:]]), model.score(np.concatenate(bags[40:]))
    assert model.name in METHODS and 20 < (apart > 0.5).sum() < 100
    assert np.abs(apart - joined).mean() < 0.04  # with the whole video's mean for a scene, it is 0.08
