"""A store from an earlier release: what that misread is read again, and the rest is left as it is."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import extract, write_video
from vadkit.extract.planning import is_finished
from vadkit.video.process import Decoder
from vadkit.video.sources import Source

FORMATS = Path(__file__).parents[1] / "formats"
GAP = [*range(10), *range(1010, 1050)]


def test_a_stored_video_is_finished_only_if_it_names_this_reader(tmp_path):
    video = FORMATS / "1" / "videos" / "normal" / "0.mp4"
    assert is_finished(shutil.copytree(FORMATS / "4" / "store", tmp_path / "new"), Source("0", video), None)
    assert not is_finished(shutil.copytree(FORMATS / "1" / "store", tmp_path / "old"), Source("normal/0", video), None)


def test_only_the_videos_that_may_be_wrong_are_read_again_and_only_once(tmp_path, monkeypatch):
    videos, store = tmp_path / "videos", tmp_path / "store"
    write_video(videos / "plain.mp4", 40)
    write_video(videos / "gap.mp4", 50, times=GAP)
    write_video(videos / "ycgco.mp4", 20, colorspace="ycgco")
    write_video(videos / "short.mp4", 40)
    extract(videos, store)
    right = {name: vadkit.open_features(store).meta(name) for name in ("plain", "gap", "ycgco", "short")}
    mistakes = {"gap": {"seconds": 42.8}, "short": {"frames": 35, "seconds": 1.4}}
    for name, meta in right.items():
        old = {key: value for key, value in meta.items() if key != "reader_version"} | mistakes.get(name, {})
        (store / f"{name}.meta.json").write_text(json.dumps(old))
    rows = np.load(store / "gap.npy")

    described, describe = [], Decoder.describe
    monkeypatch.setattr(Decoder, "describe", lambda *given: described.append(given[1].stem) or describe(*given))
    summary = extract(videos, store)
    assert (summary.extracted, summary.skipped) == (["short", "ycgco"], ["gap", "plain"])
    assert sorted(described) == ["gap", "short"]
    for name, meta in right.items():
        assert vadkit.open_features(store).meta(name) | {"sha256": ""} == meta | {"sha256": ""}
    assert right["gap"]["seconds"] == pytest.approx(42.0)
    np.testing.assert_array_equal(np.load(store / "gap.npy"), rows)

    monkeypatch.setattr(Decoder, "read_header", None)
    assert len(extract(videos, store).skipped) == 4
