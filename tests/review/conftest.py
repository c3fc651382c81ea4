import os
import shutil
from datetime import datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

import vadkit
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import write_video
from vadkit.data.detections.incident import Box
from vadkit.inference.excerpts import add_excerpts
from vadkit.report.detection_page import write_detection_page
from vadkit.review.live_folder import LiveFolder
from vadkit.review.retraining import Retrainer
from vadkit.review.routes import create_app
from vadkit.video.sources import describe_source

MARKUP = "yard/<img src=x onerror=alert(1)> #1 & 'é'"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Two cameras on two days. Browsers cannot play the first one's codec, and the second one's file is gone."""
    root = tmp_path_factory.mktemp("site")
    source, folder = write_video(root / "monday.avi", 500, codec="mpeg4"), root / "detections"
    known = {"seconds": 20, "size": (96, 64)}
    gate = footage("gate/monday", (2, 5, 0.9), (14, 17, 0.8), source=describe_source(source), **known)
    yard = footage(MARKUP, (9, 11, 0.7), source={"path": str(root / "gone.mp4")}, **known)
    gate.began, yard.began = datetime(2026, 3, 2, 14, 5), datetime(2026, 3, 3, 9, 0)
    gate.incidents = [
        replace(each, box=Box(10, 20, 30, 30), reason="faster than usual here") for each in gate.incidents
    ]
    add_excerpts(write_detections(folder).folder, [gate], 2, progress=False)
    detections = write_detections(folder, gate, yard, footage("gate/quiet"))
    write_detection_page(detections, folder)
    return folder


@pytest.fixture
def folder(site, tmp_path):
    return shutil.copytree(site, tmp_path / "detections")


@pytest.fixture
def address(folder):
    with vadkit.serve_review(folder) as server:
        yield server.address


@pytest.fixture
def client(folder):
    return create_app(LiveFolder(folder), Retrainer()).test_client()


@pytest.fixture(scope="session")
def walkway_run(shared, tmp_path_factory):
    """A run that has learnt UCSD Ped2's walkway."""
    root = Path(os.environ.get("VADKIT_TEST_WORK") or tmp_path_factory.mktemp("walkway"), "walkway")
    if not (root / "run").exists():
        (root / "videos" / "normal").mkdir(parents=True, exist_ok=True)
        for name in "Train001.mp4", "Train002.mp4", "Train003.mp4", "Train004.mp4":
            shutil.copyfile(shared / "ucsd-ped2" / "videos" / name, root / "videos" / "normal" / name)
        vadkit.extract.extract_features(root / "videos", backbone="motion", out=root / "store", progress=False)
        vadkit.train(root / "store", out=root / "run", progress=False)
    return root / "run"
