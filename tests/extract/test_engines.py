import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from tests.helpers import TINY, numbered_frame, relative_error
from vadkit import VadkitError
from vadkit.extract.backbones.resnet3d import SinglePathway, i3d_r50
from vadkit.extract.engines import start_engines, vino
from vadkit.extract.engines.folding import fold_batch_norms
from vadkit.extract.engines.framewise import start_frame_by_frame
from vadkit.extract.engines.half import HalfPrecisionGuard
from vadkit.extract.engines.winograd import use_winograd
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings

CLIPS = [[np.stack([numbered_frame(seed, seed=seed)] * 2)] for seed in range(4)]


def start(**options):
    settings = Settings(**{**TINY, "crops": 10, **options})
    return start_engines(FrozenBackbone(settings), settings)[0]


def run(engine, clips=CLIPS):
    with engine.running():
        return engine.submit(clips)()[0]


def test_openvino_in_float32_is_the_default_and_torch_stands_in(monkeypatch, caplog):
    assert start(engine="auto").record == {"engine": "openvino", "device": "cpu", "precision": "float32"}
    monkeypatch.setitem(sys.modules, vino.__name__, None)
    assert start(engine="auto").record["engine"] == "torch"
    assert "OpenVINO cannot be loaded" in caplog.text and "times as long" in caplog.text


def test_a_network_that_openvino_cannot_take_falls_back_unless_it_was_asked_for(monkeypatch, tmp_path):
    monkeypatch.setenv("VADKIT_CACHE", str(tmp_path))
    monkeypatch.setattr(vino.ov, "convert_model", None)
    engine = start(engine="auto")
    assert engine.record["engine"] == "torch" and "object is not callable" in engine.fallback_reason
    with pytest.raises(VadkitError, match=r"object is not callable.*Use --engine torch"):
        start(engine="openvino")


def test_bfloat16_needs_fast_and_a_processor_that_has_it(monkeypatch):
    exact, real = run(start(engine="openvino", fast=True, precision="float32")), vino.ov.Core.get_property
    monkeypatch.setattr(
        vino.ov.Core,
        "get_property",
        lambda core, device, key: ["BF16"] if key == "OPTIMIZATION_CAPABILITIES" else real(core, device, key),
    )
    assert start(engine="openvino").record["precision"] == "float32"
    engine = start(engine="openvino", fast=True)
    assert engine.record["precision"] == "bfloat16" and relative_error(run(engine), exact) < 0.05


def test_int8_is_close_to_float32_and_is_refused_where_it_is_not(monkeypatch, capfd):
    pytest.importorskip("nncf")
    monkeypatch.setattr("vadkit.extract.engines.int8._CALIBRATION_VIEWS", 4)
    options = {"engine": "auto", "fast": True, "crops": 1}
    other = FrozenBackbone(Settings(**TINY))
    other.network = lambda: nn.Sequential(nn.AdaptiveAvgPool3d((1, 1, other.recipe.dim // 3)), nn.Flatten())
    with monkeypatch.context() as broken, pytest.raises(VadkitError, match="spoils the features"):
        broken.setattr("nncf.quantize", lambda *_, **__: vino._convert(other, "int8"))
        start(**options, precision="int8")
    exact, engine = run(start(**options, precision="float32")), start(**options, precision="int8")
    assert engine.record["precision"] == "int8" and 1e-4 < relative_error(run(engine), exact) < 0.2
    assert capfd.readouterr().out == ""
    for wrong in {"fast": False}, {"backbone": "x3d"}, {"engine": "torch"}:
        with pytest.raises(VadkitError, match="--precision int8"):
            start(**options | wrong, precision="int8")


def test_the_compiled_model_is_cached_and_a_damaged_one_is_made_again(monkeypatch, tmp_path):
    monkeypatch.setenv("VADKIT_CACHE", str(tmp_path))
    conversions, convert = [], vino._convert
    monkeypatch.setattr(vino, "_convert", lambda *arguments: conversions.append(1) or convert(*arguments))
    expected = run(start(engine="openvino"))
    np.testing.assert_array_equal(run(start(engine="openvino")), expected)
    assert len(conversions) == 1
    (blob,) = (tmp_path / "openvino").iterdir()
    np.memmap(blob)[blob.stat().st_size // 2] ^= 1
    np.testing.assert_array_equal(run(start(engine="openvino")), expected)
    assert len(conversions) == 2


def test_openvino_opens_no_connection_and_never_loads_its_telemetry(tmp_path):
    code = """
import os, sys
# Ends the process before any packet could leave.
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(7))
from tests.extract.test_engines import run, start
run(start(engine="openvino"))
assert not [name for name, module in sys.modules.items() if name.startswith("openvino_telemetry") and module]
"""
    environment = {**os.environ, "HOME": str(tmp_path), "VADKIT_CACHE": str(tmp_path / "cache")}
    environment.pop("CI", None)  # the telemetry keeps quiet where this is set
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, cwd=Path(__file__).parents[2])
    assert not (tmp_path / "intel").exists()


@pytest.mark.parametrize(
    ("conv", "shape"),
    [
        (nn.Conv2d(128, 130, 3, padding=1), (2, 128, 7, 11)),
        (nn.Conv3d(128, 128, (1, 3, 3), padding=(0, 1, 1), bias=False), (1, 128, 3, 1, 8)),
        (nn.Conv3d(300, 256, (3, 1, 1), padding=(1, 0, 0)), (1, 300, 9, 2, 3)),
    ],
)
@torch.no_grad()
def test_winograd_equals_the_convolution(conv, shape):
    maps, network = torch.randn(shape), use_winograd(nn.Sequential(conv))
    assert network[0] is not conv
    assert relative_error(network(maps), conv(maps)) < 5e-5


@torch.no_grad()
def test_i3d_gives_the_same_maps_frame_by_frame():
    network = SinglePathway(i3d_r50()).eval()
    for name, parameter in network.named_parameters():
        if name.endswith("norm_c.weight"):  # which starts at 0, and would hide its whole branch
            parameter.fill_(0.5)
    clip = torch.randn(1, 3, 10, 33, 40)
    (expected,), stages = network.trunk(clip), len(network.stages)
    (found,) = start_frame_by_frame(fold_batch_norms(network)).trunk(clip)
    assert len(network.stages) < stages and relative_error(found, expected) < 5e-5


@torch.no_grad()
def test_a_norm_is_folded_only_where_it_alone_reads_the_convolution():
    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.alone, self.shared = (nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3)) for _ in range(2))

        def forward(self, maps):
            maps = self.shared[0](self.alone(maps))
            return maps + self.shared[1](maps)

    network, maps = Network(), torch.randn(2, 3, 4, 4)
    network(maps * 9)
    expected = network.eval()(maps)
    torch.testing.assert_close(fold_batch_norms(network)(maps), expected)
    assert (type(network.alone[1]), type(network.shared[1])) == (nn.Identity, nn.BatchNorm2d)


@pytest.mark.parametrize("fitting", [3, 0])
def test_the_batch_shrinks_when_memory_runs_out(fitting):
    def allocate(_module, inputs):
        if len(inputs[0]) > fitting:
            raise torch.OutOfMemoryError

    engine = start()
    expected = run(engine)
    engine._network.register_forward_pre_hook(allocate)
    if fitting:
        assert relative_error(run(engine), expected) < 1e-5 and engine._batch_views == 2
    else:
        with pytest.raises(VadkitError, match="too little free memory"):
            run(engine)


@pytest.mark.parametrize(("scale", "precision"), [(1, "float16"), (1e6, "float32")])
@torch.no_grad()
def test_half_precision_is_measured_and_dropped_where_it_fails(scale, precision):
    record, network, batch = {"device": "cpu"}, nn.Linear(64, 64), torch.randn(2, 64) * scale
    with HalfPrecisionGuard(record, network, "cpu", enabled=True).casting(batch):
        assert network(batch).dtype == getattr(torch, precision)
    assert record["precision"] == precision
    assert 0 < record["precision_error"] < 0.01 if precision == "float16" else "precision_error" not in record


@pytest.mark.slow
def test_torch_compile_gives_the_same_features():
    assert relative_error(run(start(compile=True)), run(start())) < 1e-4
