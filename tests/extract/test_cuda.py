"""The CUDA engine: its bookkeeping with mocks for streams and events, and the real thing where there is a GPU."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from torch import nn

import vadkit
from tests.extract.test_engines import CLIPS, run, start
from tests.helpers import (
    SCENE,
    TINY,
    extract,
    extract_command,
    flashing_frames,
    numbered_frame,
    relative_error,
    write_video,
)
from vadkit.errors import VadkitError
from vadkit.extract.engines import cuda as cuda_engine
from vadkit.extract.engines import start_engines
from vadkit.extract.engines.base import Engine
from vadkit.extract.engines.cuda import CudaEngine
from vadkit.extract.engines.half import HalfPrecisionGuard
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings

GPUS = torch.cuda.device_count() if torch.cuda.is_available() else 0
needs_cuda = pytest.mark.skipif(not GPUS, reason="no CUDA device")
needs_two = pytest.mark.skipif(GPUS < 2, reason="no second CUDA device")


@pytest.fixture
def mocked(monkeypatch):
    """An engine for which the CPU computes, and the features that it should give."""
    cuda = MagicMock(**{"max_memory_allocated.return_value": 10, "memory_allocated.return_value": 0})
    cuda.mem_get_info.return_value = (100, 100)
    cuda.Event.return_value.elapsed_time.return_value = 1.0
    expected, backbone = run(start()), FrozenBackbone(Settings(**{**TINY, "crops": 10}))
    monkeypatch.setattr(torch, "cuda", cuda)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda tensor, stream: None)
    return CudaEngine(backbone, Settings(**TINY), "cpu"), expected


def test_the_batch_leaves_room_for_the_processes_that_decode_on_the_gpu(mocked, monkeypatch):
    monkeypatch.setattr(cuda_engine, "usable_cores", lambda: 16)
    torch.cuda.mem_get_info.return_value, torch.cuda.max_memory_allocated.return_value = (8 << 30, 0), 1 << 28
    found = {}
    for decoder in ("pyav", "cuda"):
        settings = Settings(**{**TINY, "device": "auto", "decoder": decoder})
        engine = CudaEngine(FrozenBackbone(settings), settings, "cpu")
        found[decoder] = engine.decoding_cores, engine._batch_views
    assert found == {"pyav": (15, 16), "cuda": (2, 8)}


def test_the_thread_that_drives_the_gpu_takes_one_core(mocked):
    torch.set_num_threads(2)
    try:
        engine = CudaEngine(FrozenBackbone(Settings(**TINY)), Settings(**TINY), "cpu")
        assert (engine._thread.submit(torch.get_num_threads).result(), torch.get_num_threads()) == (1, 2)
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("fault", [torch.OutOfMemoryError(), RuntimeError("CUDA error: out of memory")])
def test_a_full_gpu_is_passed_over_unless_it_was_named(fault, monkeypatch, caplog):
    def engine_on(backbone, settings, device):
        if device in full:
            raise fault
        return Engine(name="torch", device=device, precision="float32", batch_clips=1)

    def devices_for(device):
        settings = Settings(**{**TINY, "device": device})
        return [engine.record["device"] for engine in start_engines(FrozenBackbone(settings), settings, most=1)]

    monkeypatch.setattr(cuda_engine, "CudaEngine", engine_on)
    monkeypatch.setattr("vadkit._runtime.machine.find_gpus", lambda: (["cuda:0", "cuda:1"], None))
    full = {"cuda:0"}
    assert devices_for("auto") == devices_for("cuda") == ["cuda:1"] and "cuda:0 has too little free" in caplog.text
    with pytest.raises(VadkitError, match=r"cuda:0 has too little free memory.*another --device"):
        devices_for("cuda:0,cuda:1")
    full.add("cuda:1")
    assert devices_for("auto") == ["cpu"] and "Going on with the CPU" in caplog.text
    with pytest.raises(VadkitError, match="cuda:1 has too little free memory"):
        devices_for("cuda")


def test_an_overflowed_batch_is_redone_in_float32(mocked):
    engine, expected = mocked
    assert (engine._batch_views, engine.batch_clips) == (4, 2)
    assert 0 < relative_error(run(engine, CLIPS[:1]), expected[:1]) < 0.01 and engine.record["precision"] == "float16"
    engine._network.register_forward_hook(lambda _, __, rows: rows * (np.inf if rows.dtype == torch.half else 1))
    assert relative_error(run(engine), expected) < 1e-5 and engine.record["precision"] == "float32"


def test_the_network_stays_on_one_thread_whichever_thread_asks(mocked):
    (engine, _), threads = mocked, set()
    engine._guard.enabled = False
    engine._network.register_forward_hook(lambda *_: threads.add(threading.current_thread()))
    for _ in range(2):
        with ThreadPoolExecutor(1) as caller:
            caller.submit(run, engine, CLIPS[:1]).result()
    assert len(threads) == 1
    torch.cuda.set_device.assert_called_once_with(engine._device)


@pytest.mark.parametrize(
    ("version", "conv", "is_half"),
    [(90701, nn.Conv3d, True), (91002, nn.Conv3d, False), (91002, nn.Conv2d, True), (91501, nn.Conv3d, True)],
)
def test_3d_convolutions_stay_in_float32_on_a_broken_cudnn(version, conv, is_half, monkeypatch, caplog):
    monkeypatch.setattr(torch.backends.cudnn, "version", lambda: version)
    assert HalfPrecisionGuard({"device": "cuda:0"}, conv(1, 1, 3), "cuda", enabled=True).enabled == is_half
    assert ("cuDNN 9.10" in caplog.text) != is_half


@needs_cuda
@pytest.mark.parametrize("backbone", [TINY["backbone"], "x3d", "sf50", "mvit"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("auto", 2e-2)])
def test_cuda_equals_the_cpu(backbone, precision, tolerance):
    clips = CLIPS if backbone == TINY["backbone"] else [[np.stack([numbered_frame(n) for n in range(16)])]]
    engine = start(backbone=backbone, device="cuda:0", precision=precision, crops=5)
    assert relative_error(run(engine, clips), run(start(backbone=backbone, crops=5), clips)) < tolerance
    assert engine.record["precision"] == ("float16" if precision == "auto" else "float32")
    assert engine.stopwatch.take()["network"] > 0


@needs_cuda
@pytest.mark.parametrize("device", ["cuda:0", *(pytest.param(each, marks=needs_two) for each in ("cuda:1", "cuda"))])
def test_a_store_made_on_cuda_equals_the_cpus_and_names_its_devices(device, long_job, tmp_path):
    videos, expected = long_job[0], vadkit.open_features(long_job[1])
    found = vadkit.open_features(extract(videos, tmp_path / "store", crops=5, device=device).store)
    assert max(relative_error(found[video], expected[video]) for video in expected) < 2e-2
    used = {name for video in found for name in found.meta(video)["device"].split(",")}
    assert len(used) > 1 if device == "cuda" else used == {device}


@needs_cuda
@pytest.mark.slow  # it needs the GPU to itself
def test_a_really_full_cuda_device_gives_a_message_or_the_cpu(tmp_path):
    video = write_video(tmp_path / "a.mp4", 16)
    ballast = torch.empty(torch.cuda.mem_get_info()[0] - (64 << 20), dtype=torch.uint8, device="cuda:0")
    named, auto = (
        subprocess.run(extract_command(video, tmp_path / "store", device=device), capture_output=True, text=True)
        for device in ("cuda:0", "auto")
    )
    del ballast
    torch.cuda.empty_cache()
    assert (named.returncode, auto.returncode) == (2, 0), named.stderr + auto.stderr
    assert "cuda:0 has too little free memory" in named.stderr and "Going on with" in auto.stderr


@needs_cuda
@pytest.mark.parametrize("options", [TINY, SCENE], ids=["image network", "scene"])
def test_from_videos_to_incidents_on_cuda_and_the_cpu_agrees(options, tmp_path):
    for number in range(8):
        kind, flashes = ("abnormal", [(16, 48)]) if number % 2 else ("normal", [])
        write_video(tmp_path / "videos" / kind / f"{number}.mp4", flashing_frames(96, *flashes, seed=number // 2))
    store = extract(tmp_path / "videos", tmp_path / "store", **{**options, "device": "cuda"}).store
    trained = vadkit.train(store, out=tmp_path / "run", device="cuda", progress=False).path
    scores = []
    for device in ("cuda", "cpu"):
        vadkit.detect(trained, tmp_path / "videos" / "abnormal" / "1.mp4", out=tmp_path / device, device=device)
        scores.append(np.load(tmp_path / device / "scores" / "1.npy"))
    assert scores[0][16:48].mean() > scores[0][64:].mean() and relative_error(*scores) < 0.05
