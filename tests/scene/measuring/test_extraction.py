import json
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import vadkit
from tests.extract.live import live_pieces
from tests.helpers import SCENE, TINY, extract, litter, relative_error, walking_frames, write_video
from tests.words.tiny import write_network
from vadkit.data.features import cells as layout
from vadkit.data.features.removing import remove_videos
from vadkit.data.features.steps import LookKind, Steps
from vadkit.data.features.store_writer import create_store
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.matching import match_recipe
from vadkit.extract.settings import Settings
from vadkit.extract.streaming import Extractor
from vadkit.inference.shared_networks import SharedNetworks
from vadkit.scene.measuring.grid import grid_shape
from vadkit.scene.measuring.steps import SUMMARY_DIM, summarise
from vadkit.video.messages import Request
from vadkit.video.worker import open_reader
from vadkit.words import networks


def extractor(*options, steps):
    return Extractor([(settings := Settings(**each), FrozenBackbone(settings)) for each in options], steps=steps)


def frames_of(path):
    return open_reader(Request(path)).frames()


@pytest.fixture(scope="module", autouse=True)
def tiny_network(tmp_path_factory):
    write_network(folder := tmp_path_factory.mktemp("network"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(networks.SHORT_NAMES, "siglip2", str(folder))
        yield


@pytest.fixture(scope="module")
def site(tmp_path_factory, tiny_network):
    """A walker, and an empty room."""
    folder = tmp_path_factory.mktemp("scene")
    write_video(folder / "videos" / "walk.ts", walking_frames(90), crf="10")
    write_video(folder / "videos" / "still.mp4", walking_frames(70, pace=0), crf="10")
    assert not extract(folder / "videos", folder / "store", **SCENE).failed
    return folder


def assert_same_steps(found, expected):
    np.testing.assert_array_equal(found.cells, expected.cells)
    np.testing.assert_array_equal(found.tracks, expected.tracks)
    np.testing.assert_array_equal(*(each.looks[["step", "track", "kind", "box"]] for each in (found, expected)))
    np.testing.assert_allclose(found.looks["vector"], expected.looks["vector"], atol=2e-3)


def test_a_store_has_cells_tracks_and_looks_for_steps_and_a_vector_for_clips(site):
    store = vadkit.open_features(site / "store")
    assert list(store) == ["still", "walk"] and store.has_looks and litter(store.path) == []
    assert json.loads((store.path / "store.json").read_text())["format_version"] == 3
    steps, timeline = store.steps("walk"), store.step_timeline("walk")
    assert (steps.cells.shape, steps.cells.dtype) == ((9, *grid_shape(120, 160), layout.MEASURED_DIM), np.float16)
    assert timeline.borders.tolist() == list(range(0, 91, 10))
    np.testing.assert_allclose(timeline.times, np.arange(10) * 0.4)
    np.testing.assert_array_equal(np.load(store.path / "walk.looks.npy"), steps.looks)
    assert {LookKind.WHOLE, LookKind.MOVER} <= set(steps.looks["kind"])
    assert set(steps.looks["track"]) <= set(steps.tracks["track"])
    np.testing.assert_allclose(np.linalg.norm(steps.looks["vector"].astype(float), axis=1), 1, atol=2e-3)
    np.testing.assert_allclose(
        store["walk"][1, 0], [*steps.looks["vector"][0], *summarise(steps.cells[1:4])], rtol=1e-6
    )
    assert store.steps("still").looks["kind"].tolist() == [LookKind.WHOLE]


def test_streamed_steps_are_the_stored_ones_from_frames_and_from_a_live_source_on_a_shared_network(site, tmp_path):
    store, video = vadkit.open_features(site / "store"), site / "videos" / "walk.ts"
    with closing(SharedNetworks()) as shared:
        backbones = [(settings := Settings(**SCENE), FrozenBackbone(settings))]
        streaming = shared.extractor(store.recipes, lambda: backbones, steps=True)
        live = live_pieces(Request(video, cut=streaming.cut, patience=0))
        for pieces in (live, streaming.pieces(frames_of(video))):
            rows = list(streaming.rows(pieces))
            assert_same_steps(Steps.join([row.steps for row in rows]), store.steps("walk"))
            assert [row.start_frame for row in rows] == store.meta("walk")["step_start_frames"]
            np.testing.assert_allclose([row.end for row in rows], store.step_timeline("walk").times[1:])
            assert rows[0].size == (160, 120)


def test_tracks_and_looks_travel_through_a_release_are_verified_and_are_forgotten(site, tmp_path):
    store = vadkit.open_features(site / "store")
    vadkit.release.pack(store.path, out=tmp_path / "release", progress=False)
    vadkit.release.import_features(tmp_path / "release", out=tmp_path / "again", progress=False)
    for copy in (tmp_path / "release", tmp_path / "again"):
        assert vadkit.release.verify(copy, progress=False)["failed"] == {}
        assert_same_steps(vadkit.open_features(copy).steps("walk"), store.steps("walk"))
    entry = vadkit.open_features(tmp_path / "release").manifest["videos"]["walk"]
    for file, offset in ((f"release/{entry['shard']}", entry["looks"]["offset"] + 30), ("again/walk.tracks.npy", -4)):
        content = bytearray((tmp_path / file).read_bytes())
        content[offset] ^= 1
        (tmp_path / file).write_bytes(content)
        assert "altered" in vadkit.release.verify((tmp_path / file).parent, progress=False)["failed"]["walk"]
    remove_videos(tmp_path / "again", ["walk"])
    assert not list((tmp_path / "again").glob("walk*"))
    vadkit.release.pack(store.path, out=tmp_path / "pooled", segments=2, progress=False)
    pooled = vadkit.open_features(tmp_path / "pooled")
    assert not pooled.has_cells and not pooled.recipes[0].differences("", store.recipes[0], "")


def test_a_store_of_the_first_version_goes_on_with_its_own_network(site, tmp_path):
    first = Settings(**SCENE, steps_version=1)
    create_store(tmp_path, FrozenBackbone(first).recipe)
    extract(site / "videos" / "walk.ts", tmp_path, **SCENE)
    store = vadkit.open_features(tmp_path)
    assert store.recipe["version"] == 2 and not store.has_looks and store["walk"].shape == (6, 1, 512 + SUMMARY_DIM)
    appearance = store.cells("walk")[..., layout.LOOK]
    assert (np.flatnonzero(np.diff(appearance, axis=0).any(axis=(1, 2, 3))) + 1).tolist() == [3, 6]
    assert match_recipe(store.recipes[0], [])[0].steps_version == 1


def test_streamed_clips_are_the_stored_ones_also_fused_and_come_without_delay(site, tmp_path):
    video = site / "videos" / "walk.ts"
    extract(site / "videos", tmp_path)
    for options, folders in (([SCENE], [site / "store"]), ([TINY, SCENE], [tmp_path, site / "store"])):
        streaming, store = extractor(*options, steps=False), vadkit.open_features(folders)
        rows = list(streaming.rows(streaming.pieces(frames_of(video))))
        assert relative_error([row.values for row in rows], store["walk"]) < 1e-3
        np.testing.assert_allclose([row.start for row in rows], store.meta("walk")["clip_start_seconds"])
    assert not store.has_cells
    with pytest.raises(vadkit.VadkitError, match="has no cells"):
        store.cells("walk")
    next(streaming.rows(streaming.pieces(frames := frames_of(video))))
    assert len(list(frames)) == 90 - 21  # the step that holds frame 15 ends as frame 20 comes


def test_a_frame_folder_is_measured_at_an_assumed_rate_until_it_gets_one(tmp_path):
    (folder := tmp_path / "videos" / "walk").mkdir(parents=True)
    for number, frame in enumerate(walking_frames(25)):
        Image.fromarray(frame).save(folder / f"{number}.bmp")
    summary = extract(folder, tmp_path / "store", **SCENE)
    assert "assume 30 frames a second" in summary.warnings["walk"][0]
    assert vadkit.open_features(tmp_path / "store").meta("walk")["step_start_frames"] == [0, 12, 24]
    summary = extract(folder, tmp_path / "store", **SCENE, fps=15)
    assert (summary.extracted, summary.warnings) == (["walk"], {})
    assert vadkit.open_features(tmp_path / "store").meta("walk")["step_start_frames"] == [0, 6, 12, 18, 24]
    assert extract(folder, tmp_path / "store", **SCENE, fps=15).skipped == ["walk"]


def test_lost_cells_are_named_and_made_again_and_no_video_takes_their_name(site, tmp_path):
    store = shutil.copytree(site / "store", tmp_path / "store")
    np.save(store / "walk.cells.npy", np.load(store / "walk.cells.npy")[:-1])
    with pytest.raises(vadkit.VadkitError, match=r"walk\.cells\.npy: .* the shape \(9,"):
        vadkit.open_features(store).cells("walk")
    (store / "still.looks.npy").unlink()
    odd = shutil.copy(site / "videos" / "still.mp4", tmp_path / "walk.cells.mp4")
    summary = extract([site / "videos", odd], store, **SCENE)
    assert summary.extracted == ["still", "walk"] and "ends in .cells" in summary.failed["walk.cells"]
    assert len(vadkit.open_features(store).cells("walk")) == 9 and litter(store) == []
    extract(odd, tmp_path / "clips")
    assert list(vadkit.open_features(tmp_path / "clips")) == ["walk.cells"]
    (store / "store.json").unlink()
    assert list(vadkit.open_features(store)) == ["still", "walk"]


def test_motion_gives_the_measured_cells_and_incidents_without_torch(site, tmp_path):
    program = """
import sys, vadkit
vadkit.extract.extract_features(sys.argv[1], backbone="motion", out="store")
open("labels.csv", "w").write("video,label,split\\nwalk,0,train\\nstill,0,train")
vadkit.train("store", labels="labels.csv", out="run")
vadkit.detect("run", sys.argv[1], excerpts=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, site / "videos"], check=True, cwd=tmp_path)
    motion, scene = vadkit.open_features(tmp_path / "store"), vadkit.open_features(site / "store")
    np.testing.assert_array_equal(motion.cells("walk"), scene.cells("walk"))
    np.testing.assert_array_equal(motion["walk"], scene["walk"][..., -SUMMARY_DIM:])
    with pytest.raises(vadkit.VadkitError, match="has no network"):
        extract(site / "videos", tmp_path / "store", backbone="motion")
