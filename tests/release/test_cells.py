import json

import h5py
import numpy as np
import pytest

import vadkit
from tests.helpers import RECORD, litter
from vadkit.data.features.cells import CELL_DIM
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.steps import Steps
from vadkit.data.features.store_writer import VideoWriter, check_recipe, create_store


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain = read_recipes({"backbone": "scene"}, "")[0].to_json()
    create_store(
        folder := tmp_path / "store",
        read_recipes({**plain, "version": 2, "response": [], "scene": 1}, "")[0],
    )
    random = np.random.default_rng(0)
    for video in ("a", "b/c"):
        (writer := VideoWriter(folder, video, (1, 4), "float32")).start_steps(["cells"])
        for index in range(2):
            writer.write(index, random.random((1, 4)), RECORD)
        for _ in range(3):
            writer.write_steps(Steps(random.random((1, 4, 5, CELL_DIM))))
        writer.publish({"frames": 30, "step_start_frames": [0, 10, 20], "step_start_seconds": [0, 0.4, 0.8]})
    return vadkit.open_features(folder)


def faults(path):
    return vadkit.release.verify(path, progress=False)["failed"]


def flip_a_bit(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def test_cells_travel_through_a_release_and_back_into_a_store(store):
    summary = vadkit.release.pack("store", out="release", progress=False)
    assert summary["cells"] == {"steps": 6, "bytes": 6 * 20 * CELL_DIM * 2} and summary["videos"] == 2
    assert vadkit.release.import_features("release", out="copy", progress=False)["copied"] == 2
    for folder in ("release", "copy"):
        copy = vadkit.open_features(folder)
        assert list(copy) == ["a", "b/c"] and faults(folder) == {} and litter(copy.path) == []
        assert all(np.array_equal(copy.cells(video), store.cells(video)) for video in store)
        assert copy.step_timeline("a").borders.tolist() == [0, 10, 20, 30]
    assert json.loads((copy.path / "store.json").read_text())["format_version"] == 2
    with h5py.File("release/shard-00000.h5") as shard:
        assert np.array_equal(shard["cells/1"], store.cells("b/c"))


def test_verify_names_altered_and_missing_cells(store):
    vadkit.release.pack("store", out="release", progress=False)
    release = vadkit.open_features("release")
    flip_a_bit(release.files("a")[0], release.manifest["videos"]["a"]["cells"]["offset"])
    assert "the cells of a are altered" in faults("release")["a"]
    flip_a_bit(store.path / "a.cells.npy", 128)
    (store.path / "b/c.cells.npy").unlink()
    assert "a.cells.npy: is altered" in faults("store")["a"] and "c.cells.npy: is missing" in faults("store")["b/c"]


def test_pooling_drops_the_cells_and_the_promise_of_them(store):
    assert "cells" not in vadkit.release.pack("store", out="release", segments=2, progress=False)
    release = vadkit.open_features("release")
    assert not release.has_cells and "step_start_frames" not in release.meta("a") and faults("release") == {}
    assert release.recipes[0].differences("", store.recipes[0], "") == ""
    vadkit.release.import_features("release", out="copy", progress=False)
    with pytest.raises(vadkit.VadkitError, match="without their cells"):
        check_recipe(store.path.with_name("copy"), store.recipes[0])
