import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vadkit
from tests.extract.live import live_pieces
from tests.helpers import SCENE, TINY, extract, litter, relative_error, walking_frames, write_video
from vadkit.data.features import cells as layout
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings
from vadkit.extract.streaming import Extractor
from vadkit.scene.measuring.grid import grid_shape
from vadkit.scene.measuring.steps import SUMMARY_DIM, summarise
from vadkit.video.messages import Request
from vadkit.video.worker import open_reader


def extractor(*options, steps):
    return Extractor([(settings := Settings(**each), FrozenBackbone(settings)) for each in options], steps=steps)


def frames_of(path):
    return open_reader(Request(path)).frames()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A walker, and an empty room."""
    folder = tmp_path_factory.mktemp("scene")
    write_video(folder / "videos" / "walk.ts", walking_frames(90), crf="10")
    write_video(folder / "videos" / "still.mp4", walking_frames(70, pace=0), crf="10")
    assert not extract(folder / "videos", folder / "store", **SCENE).failed
    return folder


def test_a_store_has_cells_for_steps_and_a_vector_for_clips(site):
    store = vadkit.open_features(site / "store")
    assert list(store) == ["still", "walk"] and store.has_cells and litter(store.path) == []
    assert json.loads((store.path / "store.json").read_text())["format_version"] == 2
    cells, steps = store.cells("walk"), store.step_timeline("walk")
    assert (cells.shape, cells.dtype) == ((9, *grid_shape(120, 160), layout.CELL_DIM), np.float16)
    assert steps.borders.tolist() == list(range(0, 91, 10))
    np.testing.assert_allclose(steps.times, np.arange(10) * 0.4)
    assert 0.3 < cells[..., layout.LOOK].astype(float).std() < 3
    assert store["walk"].shape == (6, 1, 512 + SUMMARY_DIM)
    np.testing.assert_allclose(store["walk"][1, 0, 512:], summarise(cells[1:4]), rtol=1e-6)
    assert store["walk"][:, 0, 512].min() > 0.1 > store["still"][:, 0, 512].max()


def test_the_network_looks_once_a_second_and_only_after_a_change(site):
    store = vadkit.open_features(site / "store")
    looks = store.cells("walk")[..., layout.LOOK]
    assert (np.flatnonzero(np.diff(looks, axis=0).any(axis=(1, 2, 3))) + 1).tolist() == [3, 6]
    assert store.meta("walk")["looks_reused"] == 6
    assert store.meta("still")["looks_reused"] == len(store.cells("still")) - 1


def test_streamed_steps_are_the_stored_ones_from_frames_and_from_a_live_source(site):
    store, streaming = vadkit.open_features(site / "store"), extractor(SCENE, steps=True)
    live = live_pieces(Request(site / "videos" / "walk.ts", cut=streaming.cut, patience=0))
    own = streaming.pieces(frames_of(site / "videos" / "walk.ts"))
    pairs = list(zip(streaming.rows(live), streaming.rows(own), strict=True))
    for rows in zip(*pairs, strict=True):
        np.testing.assert_allclose([row.values for row in rows], store.cells("walk"), atol=4e-3)
        assert [row.start_frame for row in rows] == store.meta("walk")["step_start_frames"]
        np.testing.assert_allclose([row.end for row in rows], store.step_timeline("walk").times[1:])
        assert rows[0].size == (160, 120)


def test_streamed_clips_are_the_stored_ones_also_fused_and_come_without_delay(site, tmp_path):
    video = site / "videos" / "walk.ts"
    extract(site / "videos", tmp_path)
    for options, folders in (([SCENE], [site / "store"]), ([TINY, SCENE], [tmp_path, site / "store"])):
        streaming, store = extractor(*options, steps=False), vadkit.open_features(folders)
        rows = list(streaming.rows(streaming.pieces(frames_of(video))))
        assert relative_error([row.values for row in rows], store["walk"]) < 1e-5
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
    odd = shutil.copy(site / "videos" / "still.mp4", tmp_path / "walk.cells.mp4")
    summary = extract([site / "videos", odd], store, **SCENE)
    assert summary.extracted == ["walk"] and "ends in .cells" in summary.failed["walk.cells"]
    assert len(vadkit.open_features(store).cells("walk")) == 9 and litter(store) == []
    extract(odd, tmp_path / "clips")
    assert list(vadkit.open_features(tmp_path / "clips")) == ["walk.cells"]
    (store / "store.json").unlink()
    assert list(vadkit.open_features(store)) == ["still", "walk"]


def test_motion_gives_the_measured_cells_without_torch(site, tmp_path):
    program = (
        "import sys, vadkit; vadkit.extract.extract_features(sys.argv[1], backbone='motion', out=sys.argv[2]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, site / "videos", tmp_path], check=True)
    motion, scene = vadkit.open_features(tmp_path), vadkit.open_features(site / "store")
    np.testing.assert_array_equal(motion.cells("walk"), scene.cells("walk")[..., : layout.MEASURED_DIM])
    np.testing.assert_array_equal(motion["walk"], scene["walk"][..., -SUMMARY_DIM:])
    with pytest.raises(vadkit.VadkitError, match="has no network"):
        extract(site / "videos", tmp_path, backbone="motion")
