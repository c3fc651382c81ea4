import json
import subprocess
import sys
from pathlib import Path

import pytest

import vadkit
from tests.helpers import TINY, write_video
from vadkit.cli import COMMANDS, main

TINY_FLAGS = [f"--{key}={value}" for key, value in TINY.items()]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_installed_and_shows_an_example(name):
    command = Path(sys.executable).with_name(f"vadkit-{name}")
    printed = subprocess.run([command, "--help"], capture_output=True, text=True, check=True).stdout
    assert f"example:\n  vadkit {name}" in printed


def test_list_names_the_extra_that_a_model_needs(capsys):
    assert main(["list"]) == 0
    text = capsys.readouterr().out
    assert "sultani" in text and "needs the catboost extra" in text


def test_two_commands_with_no_paths_go_from_videos_to_a_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        write_video(Path("videos", ("normal", "abnormal")[number % 2], f"$x_{number}$.mp4"), 20, seed=number)
    Path("videos/normal/broken.mp4").write_text("not a video")

    assert main(["extract", "--json", *TINY_FLAGS]) == 1
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert len(result["extracted"]) == 4 and "broken.mp4: cannot be opened" in result["failed"]["normal/broken"]
    assert "80/80" in printed.err and "frames" in printed.err

    assert main(["extract", *TINY_FLAGS, "--crops=5"]) == 2
    assert "crops: 1 in the store, 5 asked for" in capsys.readouterr().err

    assert main(["train", "--model", "arnet", "--segments", "32", "--set", "epochs=1"]) == 0
    run = vadkit.open_run(next(Path("runs").iterdir()))
    assert run.recipe == vadkit.open_features(result["store"]).recipe


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["extract", "absent", *TINY_FLAGS], "absent: no such file"),
        (["extract", "a.mp4", "--backbone", "sf5"], "Choose from: scene"),
        (["extract", "a.mp4", "--backbone", "timm:resnet18.a1_in1"], "Try timm:resnet18.a1_in1k"),
        (["extract", "a.mp4", "--backbone", "mvit", "--fast"], "mvit has no fast path"),
        (["extract", "a.mp4", *TINY_FLAGS, "--shard", "4/4"], "from 0 to N-1"),
        (["extract", "a.mp4", *TINY_FLAGS, "--device", "cuda:99"], "--device cuda:99: torch finds"),
        (["extract", "a.mp4", *TINY_FLAGS, "--out", "a.mp4/store"], "cannot be written"),
        (["train"], "Run vadkit-extract first"),
        (["eval", "."], "is no run"),
        (["demo", "--out", "."], "could overwrite"),
    ],
)
def test_a_mistake_is_refused_in_one_message(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_video(Path("a.mp4"), 1)
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
