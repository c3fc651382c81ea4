"""`vadkit find`, with a tiny network."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import vadkit
from tests.helpers import flashing_frames, write_store, write_video
from tests.words.tiny import write_network, write_planted_store
from vadkit.cli import main
from vadkit.data.detections.folder import Detections
from vadkit.inference.finding import search_detections
from vadkit.words import networks

PLANTED = {
    "normal/a": {},
    "normal/b": {},
    "abnormal/c": {range(5, 8): "red fire"},
    "abnormal/d": {range(12, 14): "blue flash"},
}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_planted_store(tmp_path, PLANTED).path


def spans(result):
    return [(row["video"], row["start_frame"], row["end_frame"]) for row in result["incidents"]]


def test_a_store_gives_an_ordinary_detections_folder_with_ranked_moments(store, tmp_path, capsys):
    assert main(["find", "Red fire", str(store), "--json"]) == 0

    result = json.loads(capsys.readouterr().out)
    assert spans(result)[0] == ("abnormal/c", 80, 128)
    table = pd.read_csv("found/incidents.csv")
    assert table.loc[0, ["start", "end", "kind", "reason"]].tolist() == [3.2, 5.12, "event", "Red fire"]
    assert table["score"].is_monotonic_decreasing and len(table) > result["matches"] > 0
    assert np.load("found/scores/abnormal/c.npy").shape == (320,)
    assert "Red fire" in (tmp_path / "found/report.html").read_text()


def test_a_detections_folder_is_searched_without_being_changed(store, tmp_path):
    run = vadkit.train(store, model="words", events="red fire", out="run", progress=False)
    vadkit.detect(run.path, store, out="detections", progress=False)
    before = (tmp_path / "detections/incidents.csv").read_bytes()

    result = vadkit.find("blue flash", "detections", top=1, progress=False)
    ((video, moment),) = search_detections(Detections.read(tmp_path / "detections"), "blue flash", top=1).ranked()

    assert spans(result) == [("abnormal/d", 192, 224)] == [(video.id, moment.start_frame, moment.end_frame)]
    with pytest.raises(vadkit.VadkitError, match="holds a run's incidents"):
        vadkit.find("blue flash", "detections", out="detections", progress=False)
    assert (tmp_path / "detections/incidents.csv").read_bytes() == before


def test_videos_are_extracted_once_and_can_be_searched_after_they_have_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_network(tmp_path / "network")
    monkeypatch.setitem(networks.SHORT_NAMES, "siglip2", str(tmp_path / "network"))
    write_video(tmp_path / "videos/gate.mp4", flashing_frames(48, (16, 32)))
    (tmp_path / "videos/broken.mp4").write_bytes(b"no video")

    first = vadkit.find("red flash", "videos", progress=False)
    scores = np.load("found/scores/gate.npy")
    second = vadkit.find("a person", "videos", excerpts=False, progress=False)
    shutil.rmtree("videos")
    vadkit.find("red flash", "found", progress=False)

    assert (first["extracted"], second["extracted"], list(first["failed"])) == (1, 0, ["broken"])
    assert "excerpt" in first["incidents"][0] and {row["reason"] for row in second["incidents"]} == {"a person"}
    np.testing.assert_array_equal(np.load("found/scores/gate.npy"), scores)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["", "store"], "holds no words"),
        (["red", "fire", "store"], "fire: no such file or folder. Put a phrase of several words in quotes"),
        (["fire", "store", "--top", "0"], "--top cannot be 0"),
        (["fire", "store", "other"], "give one store"),
        (["fire", "store", "--out", "store/found"], "lies inside the input"),
        (["fire", "store", "--backbone", "siglip2"], "is extracted already"),
        (["fire", "other"], "other: the features, of --backbone made-up, cannot be compared with words"),
        (["fire", "videos", "--backbone", "motion"], "--backbone motion, cannot be compared with words"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(store, tmp_path, capsys, arguments, cause):
    write_store(tmp_path / "other", {"a": np.ones((2, 1, 4), np.float32)})
    (tmp_path / "videos").mkdir()
    assert main(["find", *arguments]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "found").exists()
