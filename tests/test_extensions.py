"""A new signal is one file, and a new video model one plugin. Each reaches train, detect, watch and the report."""

import re
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import walking_frames, write_video
from tests.watch.rig import CODING, write_site
from vadkit.scene import signals

RED_SIGNAL = """
from vadkit.data.features.cells import COLOUR
from vadkit.scene.signals.base import Scaling, Signal


class Redness(Signal):
    reason = "something red"
    scaling = Scaling(least=0.01)
    first = None

    def step(self, seen):
        red = seen.step.cells[0, ..., COLOUR.start]
        self.first = red if self.first is None else self.first
        gain = (red - self.first).clip(0)
        gain[:10] = 0  # where someone walks
        return gain
"""


def with_a_red_glow():
    """From 2 to 4 s, in a patch that is as bright as it was."""
    frames = walking_frames(150)
    for frame in frames[50:100]:
        frame[88:, 16:48] = np.clip(frame[88:, 16:48] + np.array([80, -35, -30]), 0, 255)
    return frames


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extensions")
    for number in range(3):
        write_video(folder / f"videos/normal/{number}.mp4", walking_frames(100 + number))
    write_video(folder / "new.mp4", with_a_red_glow(), **CODING)
    vadkit.extract.extract_features(folder / "videos", backbone="motion", out=folder / "store", progress=False)
    return folder


def assert_is_found_everywhere(footage, run, reason, threshold):
    result = vadkit.detect(run.path, footage / "new.mp4", threshold=threshold, progress=False)
    (found,) = result["incidents"]
    assert found["reason"] == reason and 1.5 < found["start"] < 2.5 and found["y"] > 72
    assert reason in Path(result["report"]).read_text()
    camera = {"source": str(footage / "new.mp4"), "run": str(run.path.absolute()), "threshold": threshold}
    alerts = list(vadkit.watch_site(write_site(Path(), {"gate": camera})))
    assert [(alert["state"], alert["reason"]) for alert in alerts] == [("start", reason), ("end", reason)]


def test_a_signal_in_one_file(footage, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    earlier = vadkit.train(footage / "store", out="earlier", calibration="none", progress=False)
    Path("more").mkdir()
    Path("more/redness.py").write_text(RED_SIGNAL)
    with monkeypatch.context() as patch:
        patch.setattr(signals, "__path__", [*signals.__path__, str(tmp_path / "more")])
        run = vadkit.train(footage / "store", out="run", progress=False)
        assert_is_found_everywhere(footage, run, "something red", 0.8)
        assert not vadkit.detect(earlier.path, footage / "new.mp4", threshold=0.8, progress=False)["incidents"]
    with pytest.raises(vadkit.VadkitError, match="uses the signal redness"):
        vadkit.open_predictor(run.path)


def test_the_manuals_video_model(footage, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text()
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", manual, re.S) if "VideoModel" in block)
    (tmp_path / "red_model.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    run = vadkit.train(footage / "store", model="red_model:Redder", out="run", progress=False)
    assert run.config["calibration"]["threshold"] < 0.1
    assert_is_found_everywhere(footage, run, "redder than usual", 0.15)
