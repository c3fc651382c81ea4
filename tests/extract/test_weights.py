import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from safetensors.torch import save_file

from scripts import reference_recipe
from tests.helpers import extract, write_video
from vadkit import VadkitError
from vadkit.extract.backbones import kinetics
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "x3d.pyth"
    torch.save({"model_state": reference_recipe.MODELS["x3d"]().state_dict(), "epoch": 3}, path)
    return path


@pytest.fixture
def zoo(checkpoint, monkeypatch, tmp_path):
    """pytorchvideo's download host, on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            body = b"<html>Log in</html>" if server.fault == "page" else checkpoint.read_bytes()
            self.send_response(404 if server.fault == "missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: 1000 if server.fault else None])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.fault = [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(kinetics, "MODEL_ZOO", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("VADKIT_CACHE", str(tmp_path))
        yield server
        server.shutdown()


def x3d(weights=None):
    return FrozenBackbone(Settings(backbone="x3d", weights=weights and str(weights)))


def test_published_weights_are_downloaded_once_loaded_and_hashed(zoo, checkpoint):
    first = x3d()
    assert x3d().recipe == first.recipe == x3d(checkpoint).recipe and not first.recipe.random_weights
    assert zoo.requests == ["/X3D_M.pyth"]
    torch.testing.assert_close(first.published_model().state_dict(), torch.load(checkpoint)["model_state"])


@pytest.mark.parametrize("fault", ["missing", "cut", "page"])
def test_a_failed_download_gives_the_address_and_the_flag_and_caches_nothing(zoo, tmp_path, fault):
    zoo.fault = fault
    with pytest.raises(VadkitError, match=r"http://127.0.0.1:\d+/X3D_M.pyth.*--weights FILE"):
        x3d()
    assert not list((tmp_path / "weights").iterdir())


def test_the_hash_follows_the_values_and_not_the_file(checkpoint, tmp_path):
    state = torch.load(checkpoint)["model_state"]
    save_file(state, tmp_path / "same.safetensors")
    state["blocks.0.norm.bias"][0] += 1e-3
    torch.save(state, tmp_path / "other.pt")
    assert x3d(tmp_path / "same.safetensors").recipe == x3d(checkpoint).recipe != x3d(tmp_path / "other.pt").recipe


def test_random_weights_are_seeded_and_recorded():
    assert x3d("random").recipe == x3d("random").recipe and x3d("random").recipe.random_weights


@pytest.mark.parametrize("backbone", ["x3d", "timm:test_resnet"])
def test_a_missing_tensor_is_refused_and_leaves_no_store(tmp_path, backbone):
    state = FrozenBackbone(Settings(backbone=backbone, weights="random")).published_model().state_dict()
    state.pop(name := next(iter(state)))
    torch.save(state, tmp_path / "part.pt")
    with pytest.raises(VadkitError, match=f"part.pt: does not fit.*{name}"):
        extract(write_video(tmp_path / "a.mp4", 1), tmp_path / "store", backbone=backbone, weights=tmp_path / "part.pt")
    assert not (tmp_path / "store").exists()


def test_a_checkpoint_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"model_state": Touch()}, tmp_path / "code.pt")
    with pytest.raises(VadkitError, match="no checkpoint of plain tensors"):
        x3d(tmp_path / "code.pt")
    assert not (tmp_path / "ran").exists()
