import os
from contextlib import closing
from pathlib import Path

import pytest

import vadkit
from scripts.servers import PASSWORD, MediaMtx, Mosquitto, missing_servers
from tests.helpers import write_video
from tests.watch.rig import CODING, Hook, Subscriber, hall


@pytest.fixture(scope="session")
def hall_run(tmp_path_factory):
    """A run that has seen someone walk."""
    folder = Path(os.environ.get("VADKIT_TEST_WORK") or tmp_path_factory.mktemp("watch"), "hall")
    if (folder / "run").exists():
        return folder / "run"
    write_video(folder / "videos/normal/hall.mp4", hall(400), **CODING)
    vadkit.extract.extract_features(folder / "videos", out=folder / "store", backbone="motion", progress=False)
    return vadkit.train(folder / "store", out=folder / "run", progress=False).path


@pytest.fixture(scope="session")
def hall_video(tmp_path_factory):
    """Eight seconds, in the fourth and fifth of which the walker runs."""
    return write_video(tmp_path_factory.mktemp("video") / "hall.mp4", hall(200, (75, 125)), **CODING)


@pytest.fixture(scope="session")
def covered_video(tmp_path_factory):
    """An incident that goes on for as long as this is played."""
    frames = [hall(1)[0] * 0] * 100
    return write_video(tmp_path_factory.mktemp("covered") / "covered.mp4", frames, **CODING)


@pytest.fixture
def servers(monkeypatch):
    if missing := missing_servers():
        pytest.skip(missing)
    monkeypatch.setenv("PASSWORD", PASSWORD)


@pytest.fixture
def rtsp(servers, tmp_path):
    with closing(MediaMtx(tmp_path)) as server:
        yield server


@pytest.fixture
def broker(servers, tmp_path):
    with closing(Mosquitto(tmp_path)) as server:
        yield server


@pytest.fixture
def heard(broker):
    with closing(Subscriber(broker.port)) as subscriber:
        yield subscriber


@pytest.fixture
def hook():
    with closing(Hook()) as server:
        yield server
