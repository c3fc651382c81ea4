import hashlib
import json
import sys

import numpy as np
import pytest

import vadkit
from tests.helpers import TINY, walking_frames, write_video
from vadkit import VadkitError
from vadkit._runtime import weights
from vadkit.cli import doctor, run_command
from vadkit.extract.backbones import kinetics
from vadkit.extract.doctor import examining, footage, inventory, trial
from vadkit.extract.engines.eager import TorchEngine
from vadkit.extract.settings import Settings

OPTIONS = {"backbone": TINY["backbone"], "weights": "random", "device": "cpu"}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(footage, "DECODING_SECONDS", 0.03)
    monkeypatch.setattr(trial, "NETWORK_SECONDS", 0.01)


@pytest.fixture
def on_torch(monkeypatch):
    """Compiling for OpenVINO would take most of a test's time."""
    monkeypatch.setattr(trial, "start_engines", lambda backbone, _: [TorchEngine(backbone, "cpu", compile=False)])


def test_it_estimates_a_folder_names_its_bad_file_and_shows_no_path(tmp_path, capsys, on_torch):
    write_video(tmp_path / "good.mp4", 40)
    (tmp_path / "bad.mp4").write_text("no video")
    status = run_command("doctor", [str(tmp_path), "--json", *(f"--{key}={value}" for key, value in OPTIONS.items())])
    result = json.loads(printed := capsys.readouterr().out)
    assert status == 1 and list(result["failed"]) == ["video bad"] and str(tmp_path) not in printed
    assert [result["footage"][key] for key in ("videos", "frames", "clips", "sizes")] == [2, 40, 3, ["96x64"]]
    assert result["devices"]["cpu"]["agrees"] and result["devices"]["cpu"]["error"] < 1e-5
    assert result["estimate"]["seconds"] == pytest.approx(3 / result["estimate"]["clips_a_second"])
    assert "agrees with plain float32" in (text := doctor.describe(result)) and "FAILED      video bad" in text
    with pytest.raises(VadkitError, match=r"None of the videos can be read\. bad: "):
        vadkit.extract.examine_machine(tmp_path / "bad.mp4", **OPTIONS)


def test_a_backbone_without_a_network_is_estimated_by_its_decoding(tmp_path):
    result = vadkit.extract.examine_machine(write_video(tmp_path / "a.mp4", 40), backbone="motion")
    assert (result["devices"], result["failed"], result["estimate"]["bottleneck"]) == ({}, {}, "decoding")
    assert "times real time" in doctor.describe(result)


def test_a_device_that_computes_wrongly_or_crashes_is_named(on_torch, monkeypatch):
    settings, failed = Settings(**{**TINY, "crops": 10, "fast": True}), {}
    samples = [[np.stack(walking_frames(2))]]
    tried, forward = trial.Trial(examining._at_hand(settings, failed), settings, samples), TorchEngine._forward
    assert examining._try_devices(tried, ["cpu"], failed)["cpu"]["agrees"] and not failed
    monkeypatch.setattr(TorchEngine, "_forward", lambda *given: forward(*given) * 1.01)
    assert examining._try_devices(tried, ["cuda:0"], failed)["cuda:0"]["error"] == pytest.approx(0.01, rel=0.01)
    monkeypatch.setattr(TorchEngine, "_forward", lambda _, batch: batch.view(7))
    assert examining._try_devices(tried, ["cuda:1"], failed) == {}
    assert "differ from plain float32" in failed["cuda:0"] and "shape" in failed["cuda:1"]


@pytest.mark.parametrize(
    ("devices", "videos", "can_split", "expected"),
    [
        ({"cuda:0": 100}, 50, False, ("decoding", 25, 11)),
        ({"cuda:0": 100}, 1, False, ("decoding", 100, 11)),
        ({"cuda:0": 100}, 1, True, ("decoding", 25, 11)),
        ({"cuda:0": 10, "cuda:1": 10}, 50, True, ("network", 50, 3)),
        ({"cpu": 10}, 50, True, ("network", 125, None)),
    ],
)
def test_the_estimate_follows_the_slower_side(devices, videos, can_split, expected, monkeypatch):
    monkeypatch.setattr(examining, "usable_cores", lambda: 4)
    measured = footage.FootageSurvey(videos, clips=1000, seconds_a_clip=0.1, inputs_a_clip=1, can_split=can_split)
    speeds = {name: {"inputs_a_second": speed, "decoding_cores": 4} for name, speed in devices.items()}
    estimate = examining._estimate(measured, speeds, is_drawn=False)
    assert (estimate["bottleneck"], round(estimate["seconds"], 6), estimate["cores_needed"]) == expected


def test_kinetics_weights_are_hashed_where_present_and_never_downloaded(tmp_path, monkeypatch):
    assert {name: each[0] for name, each in inventory.KINETICS_FILES.items()} == {
        name: each[1] for name, each in kinetics._MODELS.items()
    }
    monkeypatch.setenv("VADKIT_CACHE", str(tmp_path))
    monkeypatch.setattr(weights, "urlopen", lambda *_, **__: pytest.fail("a download was started"))
    assert examining._at_hand(Settings(backbone="x3d"), failed := {}).recipe.random_weights and not failed
    monkeypatch.setitem(inventory.KINETICS_FILES, "sf50", ("own.pyth", hashlib.sha256(b"weights").hexdigest()))
    for name in ("X3D_M.pyth", "own.pyth", "I3D_8x8_R50.pyth"):
        (tmp_path / "weights" / name).write_bytes(b"weights")
    checks = inventory.check_kinetics_weights("x3d", None)
    assert {each["backbone"]: each["matches"] for each in checks} == {"i3d": None, "x3d": False, "sf50": True}
    assert (
        examining._at_hand(Settings(backbone="x3d"), failed).recipe.random_weights and "cut short" in failed["weights"]
    )


@pytest.mark.slow
def test_without_a_folder_it_checks_every_device_cuda_included_on_a_drawn_video():
    result = vadkit.extract.examine_machine()
    assert list(result["devices"]) == ["cpu", *result["machine"]["gpus"]] and not result["failed"]
    assert result["footage"]["sizes"] == ["1280x720"] and result["estimate"]["seconds"] is None
    assert "times real time" in doctor.describe(result)


def test_it_says_why_the_tuned_engine_cannot_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "vadkit.extract.engines.vino", None)
    result = vadkit.extract.examine_machine(**OPTIONS)
    assert result["devices"]["cpu"]["engine"] == "torch" and result["estimate"]
    assert "FAILED      openvino: OpenVINO cannot be loaded (ModuleNotFoundError" in doctor.describe(result)


@pytest.mark.slow
def test_scenes_rounded_network_agrees():
    result = vadkit.extract.examine_machine(backbone="scene", device="cpu")
    assert result["devices"]["cpu"]["precision"] == "int8" and not result["failed"]
