"""The commands of the README from end to end, with default settings, for scripts/test_versions.sh."""

import json

import numpy as np
import pytest

import vadkit
from scripts import reference_recipe
from tests.helpers import decode, relative_error, write_video
from tests.watch.rig import CODING, THRESHOLD, hall, write_site
from vadkit.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.main_job]


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """Run a command in a new folder, and return each JSON object that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        printed = capfd.readouterr()
        assert status == 0, printed.err
        return [json.loads(line) for line in printed.out.splitlines()]

    return run


def test_a_scene_is_learnt_and_a_runner_is_detected_and_alerted(command, tmp_path):
    write_video(tmp_path / "videos/normal/hall.mp4", hall(400), **CODING)
    write_video(tmp_path / "new.mp4", hall(200, (75, 125)), **CODING)
    command("extract", "--backbone", "scene", "--engine", "openvino", "--out", "store")
    command("train", "--features", "store", "--out", "run")

    (detected,) = command("detect", "run", "new.mp4", "--threshold", THRESHOLD)
    (incident,) = detected["incidents"]
    assert incident["start"] == pytest.approx(3, abs=1) and (tmp_path / "detections/report.html").exists()

    alerts = command("watch", write_site(tmp_path, {"hall": "new.mp4"}, run="run", threshold=THRESHOLD))
    assert [alert["state"] for alert in alerts] == ["start", "end"]


def test_slowfast_runs_on_the_tuned_engine_and_equals_the_reference(command, shared, tmp_path):
    real = decode(shared / "ur-fall/videos/fall-01-cam0.mp4")[0]
    for video, frames in {"normal/a": real[:16], "abnormal/b": real[96:112]}.items():
        write_video(tmp_path / f"videos/{video}.mp4", frames)
    crops = reference_recipe.ten_crops(np.stack(decode(tmp_path / "videos/abnormal/b.mp4")[0]))
    model = reference_recipe.write_fitted_weights("sf50", crops[[0]], tmp_path / "weights.pyth")
    options = ["--backbone", "sf50", "--weights", "weights.pyth", "--crops", 1, "--engine", "openvino"]
    command("extract", *options, "--out", "store")
    found = vadkit.open_features("store")["abnormal/b"][0, 0]
    assert relative_error(found, reference_recipe.features("sf50", model, crops[[4]])[0]) < 1e-4

    command("train", "--features", "store", "--model", "sultani", "--set", "epochs=3", "--out", "run")
    command("detect", "run", "store", "--threshold", 0.5)
    assert np.isfinite(np.load("detections/scores/abnormal/b.npy")).all()


def test_a_table_is_learnt_and_its_anomalies_are_ranked_first(command, tmp_path):
    labels = np.arange(300) % 10 == 0
    rows = np.random.default_rng(0).normal(size=(len(labels), 3)) + 4 * labels[:, None]
    np.savetxt("table.csv", np.c_[rows, labels], delimiter=",", header="a,b,c,fraud", comments="", fmt="%g")
    command("train", "--table", "table.csv", "--label-column", "fraud", "--out", "run")
    (ranked,) = command("detect", "run", "table.csv")
    assert np.genfromtxt(ranked["ranked"], delimiter=",", names=True)["fraud"][:25].all()
