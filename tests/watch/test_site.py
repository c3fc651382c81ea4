import pytest

from vadkit.errors import VadkitError
from vadkit.watch.site import read_site

CAMERA = '[[camera]]\nname = "gate"\nsource = "rtsp://me:hunter2@127.0.0.1/live"\n'


def read(folder, text):
    (folder / "site.toml").write_text(text)
    return read_site(folder / "site.toml")


def test_cameras_inherit_the_top_and_paths_start_at_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "a@b/c#%")
    monkeypatch.setenv("WHOLE", "rtsp://me:x@127.0.0.1/a?b=1")
    (tmp_path / "run").mkdir()
    site = read(
        tmp_path,
        """\ufeffrun = "run"\r
        false_alarms_per_hour = 2
        camera = [
          { name = "gate", source = "rtsp://me:${PASSWORD}@127.0.0.1/a", ignore = [0, 0, 4, 5] },
          { name = "Hof Süd", source = "${WHOLE}", threshold = 0.5, learn_minutes = 5 },
        ]
        mqtt.url = "mqtt://me:${PASSWORD}@127.0.0.1"
        """,
    )
    gate, yard = site.cameras
    assert (gate.source, gate.ignore) == ("rtsp://me:a%40b%2Fc%23%25@127.0.0.1/a", [(0, 0, 4, 5)])
    assert (gate.run, gate.false_alarms_per_hour, gate.must_learn) == (str(tmp_path / "run"), 2, False)
    assert (yard.source, yard.false_alarms_per_hour) == ("rtsp://me:x@127.0.0.1/a?b=1", None)
    assert yard.must_learn and yard.run == str(tmp_path / "incidents/runs/Hof Süd")
    assert site.mqtt.login == ("me", "a@b/c#%")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no camera"),
        (CAMERA + "run = runs", "no valid TOML.*line 4"),
        (CAMERA + "Threshold = 1", "camera gate: has no key Threshold. Choose from: name"),
        (CAMERA + 'threshold = "high"', "camera gate: .*threshold"),
        (CAMERA + "false_alarms_per_hour = 0", "gate: false_alarms_per_hour cannot be 0"),
        (CAMERA + "learn_minutes = nan", "learn_minutes"),
        (CAMERA + "ignore = [[1, 2]]", "gate: ignore cannot be"),
        (CAMERA + "keep_learning = true\nrecall_minutes = 0", "keep_learning needs 3 recall_minutes"),
        (CAMERA + '[heartbeat]\nurl = "http://127.0.0.1"\nseconds = 0', r"\[heartbeat\]: .*seconds"),
        (CAMERA + 'run = "${UNSET_NAME}"', "UNSET_NAME is not set"),
        (CAMERA + CAMERA.replace("gate", "Gate"), "several cameras have gate"),
        (CAMERA.replace("gate", "../gate"), "its name"),
        (CAMERA.replace("rtsp://", ""), "is no file"),
        (CAMERA + '[mqtt]\nurl = "me:hunter2@127.0.0.1"', r"\[mqtt\]: url is no address"),
        (CAMERA + '[webhook]\nurl = "http://me:hunter2/x"', r"\[webhook\]: .* is no address"),
        (CAMERA + '[webhook]\nurl = "http://127.0.0.1"\nheaders.Key = "hunter2\\n"', "headers"),
    ],
)
def test_a_mistake_is_named_without_any_password(tmp_path, text, cause):
    with pytest.raises(VadkitError, match=f"site.toml: .*{cause}") as error:
        read(tmp_path, text)
    assert "hunter2" not in str(error.value)
