"""UCSD Ped2's usual split in one command, and the figures of place that a run on it gives."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vadkit
from tests.helpers import save_arrays, walking_frames
from vadkit.bench import ped2
from vadkit.cli import main
from vadkit.data.labels.csv_file import read_label_csv
from vadkit.data.runs.maps import StoredMaps


def test_the_masks_give_the_makers_labels(shared):
    videos, masks = ped2._find_footage(shared / "ucsd-ped2")
    makers = {label.video: label.intervals for label in read_label_csv(shared / "ucsd-ped2/labels.csv")}
    labels = ped2._labels(masks)
    assert {label.video: label.intervals for label in labels} == makers and len(videos) == 28
    assert all(label.split == ("test" if "Test" in label.video else "train") for label in labels)


def save_frames(folder, frames, ending):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(folder / f"{number:03}{ending}")


def test_the_makers_layout_runs_and_its_maps_give_the_same_criteria_by_every_way(monkeypatch, capsys):
    monkeypatch.setattr(ped2, "_TRAINING", ["Train001", "Train002"])
    monkeypatch.setattr(ped2, "_TESTS", ["Test001"])
    for name in ped2._TRAINING:
        save_frames(Path("all/UCSDped2/Train", name), walking_frames(40), ".tif")
    frames = np.array([*walking_frames(20), *walking_frames(20, pace=4)])
    masks = np.abs(frames - np.median(frames, axis=0)).max(axis=-1) > 40
    masks[:20] = False
    save_frames(Path("all/UCSDped2/Test/Test001"), frames, ".tif")
    save_frames(Path("all/UCSDped2/Test/Test001_gt"), masks, ".bmp")

    assert main(["bench", "ped2", "--data", "all", "--override", "backbone=motion", "--json"]) == 0
    figures, run = json.loads(capsys.readouterr().out), vadkit.open_run("results/ped2/run")
    assert figures["train_videos"] == 2 and figures["anomalous_frames"] == 20
    assert figures["rbdc"] > figures["baselines"]["strongest_rbdc"] and "TBDC" in (run.path / "report.html").read_text()
    save_arrays(Path("scores"), run.scores)
    save_arrays(Path("maps"), {"Test001": run.timelines["Test001"].spread(run.maps["Test001"])})
    theirs = {"labels": "results/ped2/labels.csv", "level": "segment", "maps": "maps", "masks": "all/UCSDped2/Test"}
    for again in (vadkit.eval.evaluate_run(run.path), vadkit.eval.evaluate_scores("scores", **theirs)):
        assert (again["rbdc"], again["tbdc"]) == pytest.approx((figures["rbdc"], figures["tbdc"]))
    (run.path / "maps.npz").unlink()
    without = vadkit.eval.evaluate_run(run.path)
    assert (
        without["on_mask"] == figures["on_mask"] and without["rbdc"] is None and "no maps" in without["reasons"]["rbdc"]
    )


def test_what_cannot_be_the_benchmark_is_refused(capsys):
    command = ["bench", "ped2", "--data", "."]
    assert main(command) == main([*command, "--jobs", "2"]) == main([*command, "--override", "seed=1,2"]) == 2
    message = capsys.readouterr().err
    assert all(cause in message for cause in ("lacks Train001", "takes no --jobs", "takes one seed"))


def test_stored_maps_open():
    maps = StoredMaps(Path(__file__).parents[1] / "formats/4/maps", ["a", "b"])
    assert maps["a"].shape == (2, 2, 3) and maps["b"].tolist() == [[[0.5]]]


@pytest.mark.slow
def test_ped2_from_normal_footage_alone(shared):
    figures = vadkit.bench.run_ped2(shared / "ucsd-ped2", backbone="motion", progress=False).metrics
    assert figures["auc"] > 0.96 and figures["rbdc"] > 0.7 and figures["tbdc"] > 0.9
    assert figures["baselines"]["strongest_auc"] == pytest.approx(0.750, abs=0.001)
