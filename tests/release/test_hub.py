"""Releases on the Hugging Face Hub, which is played by a server on this machine that speaks its download protocol."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pytest

import vadkit
from tests.helpers import write_planted_project
from tests.release.hub_cache import COMMIT, lay_out_as_cache
from vadkit import VadkitError
from vadkit.cli import main

ADDRESS = "hf://datasets/lab/planted"


def pack(**options):
    return vadkit.release.pack(
        "features/planted", out="release", labels="labels.csv", shard_size="20kB", progress=False, **options
    )


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    write_planted_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    pack()
    store = vadkit.open_features("features/planted")
    np.savez("scores.npz", **{video: store[video][:, 0, 0] for video in store})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        asked = re.fullmatch(rf"/datasets/lab/planted/resolve/(?:main|v1|{COMMIT})/(?:sf50/)?([\w.-]+)", self.path)
        file = self.server.folder / asked[1] if asked else None
        content = file.read_bytes() if file and file.is_file() else b""
        self.server.agents.add(self.headers["User-Agent"])
        self.send_response(200 if content else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.server.sent.append(self.path.rpartition("/")[2])
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.sent, server.agents = tmp_path / "release", [], set()
        endpoint, constants = f"http://127.0.0.1:{server.server_port}", huggingface_hub.constants
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def shards(hub):
    return {name for name in hub.sent if name.endswith(".h5")}


def evaluate(features, **options):
    return vadkit.eval.evaluate_scores("scores.npz", level="clip", features=features, **options)


def faults(path):
    return "\n".join(vadkit.release.verify(path, progress=False)["failed"].values())


@pytest.mark.parametrize("shares_blobs", [False, True])
def test_a_release_in_the_cache_verifies_and_evaluates_as_its_store_does(shares_blobs):
    snapshot = lay_out_as_cache(Path("release"), Path("cache"), shares_blobs=shares_blobs)
    expected = evaluate("features/planted", labels="labels.csv")
    assert expected["auc"] > 0.9 and not expected["events"].get("assumed_fps")
    assert evaluate(snapshot) == evaluate(snapshot.parents[1]) == expected
    assert faults(snapshot) == ""
    assert vadkit.release.import_features(snapshot, out="again", progress=False)["copied"] == 24
    blob = (snapshot / "shard-00001.h5").resolve()
    blob.write_bytes(blob.read_bytes()[:-1] + b"?")
    assert "shard-00001.h5" in faults(snapshot)


def test_a_link_in_the_cache_may_lead_only_to_its_blobs():
    snapshot = lay_out_as_cache(Path("release"), Path("cache"))
    blobs = snapshot.parents[1] / "blobs"
    blobs.symlink_to(blobs.rename("private").absolute())
    with pytest.raises(VadkitError, match="leads out"):
        vadkit.open_features(snapshot)


def test_labels_that_are_given_come_before_the_releases_own():
    Path("two.csv").write_text("video,label,start_frame,end_frame\nnormal/v00,0,,\nabnormal/v01,1,0,16")
    assert evaluate("release", labels="two.csv")["test_videos"] == 2
    assert evaluate("release")["test_videos"] == 8


def test_an_address_downloads_only_the_shards_that_are_read(hub):
    assert evaluate(ADDRESS) == evaluate("features/planted", labels="labels.csv")
    assert vadkit.release.info(ADDRESS)["rows"] == 24 * 20
    assert shards(hub) == set()
    release = vadkit.open_features(ADDRESS)
    assert np.array_equal(release["normal/v00"], vadkit.open_features("features/planted")["normal/v00"])
    assert shards(hub) == {release.manifest["videos"]["normal/v00"]["shard"]}
    assert faults(ADDRESS) == ""
    assert sorted(hub.sent) == sorted(path.name for path in Path("release").glob("[!.]*"))
    assert not any("torch" in agent for agent in hub.agents)


@pytest.mark.parametrize("address", ["hf://lab/planted", f"{ADDRESS}@v1/sf50/", Path(f"{ADDRESS}/sf50")])
def test_the_forms_of_an_address_and_then_the_cache_alone(hub, monkeypatch, address):
    expected = vadkit.open_features("release")["normal/v00"]
    assert np.array_equal(vadkit.open_features(address)["normal/v00"], expected)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert np.array_equal(vadkit.open_features(address)["normal/v00"], expected)


def test_training_detection_and_grids_take_an_address(hub):
    ours, theirs = (vadkit.train(each, model="iforest", progress=False) for each in (ADDRESS, "release"))
    assert ours.metrics == theirs.metrics
    assert vadkit.detect(ours.path, ADDRESS, out="found", progress=False)["incidents"]
    Path("grid.toml").write_text(f'features = "{ADDRESS}"\nmodel = "iforest"')
    summary = vadkit.bench.run_grid("grid.toml", dry_run=True)
    assert summary["to_run"] == 1 and "failed" not in summary


def test_what_the_hub_lacks_is_named(hub, capsys):
    assert main(["release", "info", "hf://datasets/lab/absent"]) == main(["release", "info", "hf://datasets/lab"]) == 2
    message = capsys.readouterr().err
    assert "hf://datasets/lab/absent: manifest.json could not be downloaded" in message
    assert "Write hf://datasets/OWNER/NAME" in message
    Path("release/shard-00001.h5").unlink()
    assert main(["release", "verify", ADDRESS, "--json"]) == 1
    assert list(json.loads(capsys.readouterr().out)["failed"]) == ["shard-00001.h5"]


def test_the_card_has_the_hubs_header_and_keeps_its_text_when_the_licence_changes():
    card = Path("release/README.md")
    assert huggingface_hub.DatasetCard.load(card).data.license == "unknown"
    card.write_text(card.read_text() + "\nFilmed by our lab.\n")
    pack(license="CC BY-NC 4.0")
    read = huggingface_hub.DatasetCard.load(card)
    assert (read.data.license, read.data.tags[0]) == ("cc-by-nc-4.0", "vadkit") and "our lab" in read.text
    card.write_text("Our terms")
    pack(license="other")
    assert card.read_text() == "---\nlicense: other\n---\n\nOur terms" and faults("release") == ""
    with pytest.raises(VadkitError, match="--license cannot be"):
        pack(license="mit\nviewer: true")
