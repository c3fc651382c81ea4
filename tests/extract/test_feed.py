"""Large and still footage, from the file to the store and to a stream's rows."""

import functools
import http.server
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.extract.live import live_pieces
from tests.helpers import RECORD, TINY, decode, extract, numbered_frame, relative_error, walking_frames, write_video
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.extract.engines import start_engines
from vadkit.extract.engines.eager import TorchEngine
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.job import extract_sources
from vadkit.extract.matching import match_recipe
from vadkit.extract.settings import Settings
from vadkit.extract.stepwise import cut_for
from vadkit.extract.streaming import Extractor
from vadkit.video.messages import Request
from vadkit.video.process import Decoder
from vadkit.video.sources import find_sources
from vadkit.video.worker import open_reader

FAST = {**TINY, "fast": True, "crops": 5}


@pytest.fixture(scope="module")
def pausing(tmp_path_factory):
    """Large frames of a walker who stands through clips 1 to 3, and through the short last one."""
    walk = [frame.repeat(4, 0).repeat(4, 1) for frame in walking_frames(33)]
    frames = [*walk[:16], *[walk[16]] * 48, *walk[16:32], *[walk[32]] * 22]
    return write_video(tmp_path_factory.mktemp("pausing") / "a.ts", frames, preset="ultrafast", qp="0")


def extractor(*options):
    return Extractor([(settings := Settings(**each), FrozenBackbone(settings)) for each in options], steps=False)


def repeats(rows):
    return [index for index in range(1, len(rows)) if np.array_equal(rows[index], rows[index - 1])]


def test_an_exact_recipe_gives_the_features_of_the_whole_frames(tmp_path):
    video = write_video(tmp_path / "a.mp4", [numbered_frame(n, 640, 360) for n in range(22)], preset="ultrafast")
    extract(video, tmp_path / "store", crops=5)
    frames, settings = np.stack(decode(video)[0]), Settings(**{**TINY, "crops": 5})
    (engine,) = start_engines(FrozenBackbone(settings), settings)
    store = vadkit.open_features(tmp_path / "store")
    assert relative_error(store["a"], engine.submit([[frames[[4, 12]]], [frames[[20, 21]]]])()[0]) < 1e-5
    assert "clips_reused" not in store.meta("a") and "quick_feed" not in store.recipe


def test_fast_skips_still_clips_alike_in_a_store_and_in_a_stream_also_fused(pausing, tmp_path, monkeypatch):
    seen, submit = [], TorchEngine.submit
    monkeypatch.setattr(TorchEngine, "submit", lambda self, clips: seen.extend(clips) or submit(self, clips))
    extract(pausing, tmp_path / "fast", **FAST)
    store = vadkit.open_features(tmp_path / "fast")
    assert (repeats(store["a"]), store.meta("a")["clips_reused"], len(seen)) == ([2, 3, 6], 3, 4)
    assert seen[0][0].shape == (2, *store.recipe["resize"], 3)
    extract(pausing, tmp_path / "exact", crops=5)
    for options, stores in ([FAST], ["fast"]), ([FAST, {**TINY, "crops": 5}], ["fast", "exact"]):
        streaming = extractor(*options)
        rows = [row.values for row in streaming.rows(streaming.pieces(open_reader(Request(pausing)).frames()))]
        assert relative_error(rows, vadkit.open_features([tmp_path / name for name in stores])["a"]) < 1e-5


def test_a_resumed_decoder_knows_which_clips_are_still(pausing):
    cut = cut_for([FrozenBackbone(Settings(**FAST)).recipe])
    with Decoder() as decoder:
        *pieces, finished = decoder.read(Request(pausing, cut=cut, first_frame=48))
    assert [bool(piece.pixels) for piece in pieces] == [False, True, True, False]
    assert finished.description["clips_reused"] == 3


def test_a_repeated_row_waits_for_the_one_that_it_repeats(tmp_path):
    create_store(tmp_path, read_recipes({"backbone": "made-up"}, tmp_path)[0])
    writer = VideoWriter(tmp_path, "a", (1, 1), "float16")
    for index, value in [(3, None), (2, None), (0, 5), (4, 7), (1, 6)]:
        writer.repeat(index) if value is None else writer.write(index, np.full((1, 1), value), RECORD)
    writer.publish({"frames": 80})
    assert np.load(tmp_path / "a.npy").ravel().tolist() == [5, 6, 6, 6, 7]


def test_a_fast_store_or_run_from_before_the_quick_feed_goes_on_without_it(pausing, tmp_path):
    first = write_video(tmp_path / "first.mp4", 1)
    extract_sources(find_sources([first]), Settings(**FAST, quick_feed=False), tmp_path / "store", progress=False)
    assert extract(pausing, tmp_path / "store", **FAST).extracted == ["a"]
    store = vadkit.open_features(tmp_path / "store")
    assert "version" not in store.recipe and "clips_reused" not in store.meta("a")
    assert not match_recipe(read_recipes(store.recipe, "")[0], [])[1].recipe.quick_feed


def test_a_live_stream_skips_still_clips_with_any_recipe_but_a_growing_file_does_not(pausing):
    streaming = extractor(TINY)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=pausing.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        request = Request(pausing, cut=streaming.cut, patience=0)
        live = live_pieces(request._replace(address=f"http://127.0.0.1:{server.server_port}/a.ts"))
        server.shutdown()
    whole = live_pieces(request)
    assert [index for index, piece in enumerate(live) if not piece.pixels] == [2, 3, 6]
    assert all(piece.pixels for piece in whole)
    assert relative_error(*([row.values for row in streaming.rows(each)] for each in (live, whole))) < 1e-5


PLUGIN = """
import torch
class Mean(torch.nn.Module):
    frames_used, crop_size, mean, std, dim = (0,), (8, 8), (0.5,) * 3, (0.25,) * 3, 3
    def forward(self, clips):
        return clips.{}
"""


def test_editing_a_plugins_code_changes_its_recipe_unless_its_features_stay(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    video = write_video(tmp_path / "a.mp4", 1)

    def extract_with(code):
        Path(tmp_path, "edited.py").write_text(PLUGIN.format(code))
        try:
            return extract(video, tmp_path / "store", backbone="edited:Mean", weights=None)
        finally:
            sys.modules.pop("edited")

    assert extract_with("mean(dim=(2, 3, 4))").extracted == ["a"]
    assert extract_with("mean(dim=(2, 3, 4))  # a comment").skipped == ["a"]
    with pytest.raises(vadkit.VadkitError, match="the code of edited:Mean has changed"):
        extract_with("amax(dim=(2, 3, 4))")


def test_a_decoder_that_cannot_serve_says_what_to_do(monkeypatch):
    with pytest.raises(vadkit.VadkitError, match="Use --decoder pyav on a CPU"):
        Settings(**TINY, decoder="cuda")
    monkeypatch.setattr("vadkit.errors.find_spec", lambda name: None)
    with pytest.raises(vadkit.VadkitError, match="needs the decord extra"):
        Settings(**TINY, decoder="decord")
