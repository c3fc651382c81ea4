"""What befalls a real camera, done to UCSD Ped2's walkway: faults, gaps, another stream and regions to ignore."""

import itertools
import logging
import shutil

import av
import cv2
import numpy as np
import pytest

import vadkit
from tests.helpers import write_video
from tests.scene.streets import move
from vadkit.data.cameras import Camera
from vadkit.data.features.timeline import Row
from vadkit.inference.camera_stream import TimedBlock
from vadkit.mil.video_model import VideoPart

TICKS_A_FRAME = 5  # of write_video's 25 a second: every other frame of Ped2's ten, which are all that motion uses


def film(shared, clip, alter=lambda frame, seconds: frame, seconds=99):
    with av.open(str(shared / "ucsd-ped2" / "videos" / f"{clip}.mp4")) as container:
        frames = itertools.islice(container.decode(video=0), 0, 10 * seconds, 2)
        return [alter(frame.to_ndarray(format="rgb24"), number / 5) for number, frame in enumerate(frames)]


def record(path, frames, gap=0):
    """With `gap`, so many seconds are missing after the third."""
    times = [TICKS_A_FRAME * number + (25 * gap if number >= 15 else 0) for number in range(len(frames))]
    return write_video(path, frames, times=times, crf="18", preset="ultrafast")


def covered(share, start=0, end=99):
    def alter(frame, seconds):
        if start <= seconds < end:
            frame[:, : round(share * frame.shape[1])] = 0
        return frame

    return alter


def extract(videos, out):
    return vadkit.extract.extract_features(videos, backbone="motion", out=out, progress=False).store


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    """Six normal clips. One is black from 5 to 8 s, and one has a gap."""
    folder = tmp_path_factory.mktemp("walkway")
    for number in range(1, 7):
        frames = film(shared, f"Train{number:03}", covered(1, 5, 8) if number == 3 else covered(0))
        record(folder / f"videos/normal/gate/2026-03-0{number}/14-05-00.mp4", frames, gap=20 if number == 5 else 0)
    ordinary = film(shared, "Train008", seconds=8)
    wide = [cv2.resize(frame, (640, 360)) for frame in ordinary]
    new = {
        "ordinary": ordinary,
        "cart": film(shared, "Test004"),
        "covered": film(shared, "Train008", covered(1, 3), 6),
        "covered-throughout": film(shared, "Train008", covered(0.7), 4),
        "turned-throughout": [frame[::-1, ::-1].copy() for frame in ordinary[:20]],
        "wide": wide,
        "wide-covered": [covered(0.6, 2)(frame.copy(), number / 5) for number, frame in enumerate(wide[:25])],
    }
    for name, frames in new.items():
        record(folder / f"new/{name}.mp4", frames)
    for gap in (3, 20):
        record(folder / f"new/gap-{gap}.mp4", ordinary, gap)
    extract(folder / "videos", folder / "normal")
    extract(folder / "new", folder / "unseen")
    return folder


@pytest.fixture(scope="module")
def trained(site):
    """Give the run, and what training said."""
    said, handler = [], logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    logging.getLogger("vadkit").addHandler(handler)
    run = vadkit.train(site / "normal", out=site / "run", progress=False)
    logging.getLogger("vadkit").removeHandler(handler)
    return run, "\n".join(said)


def detect(run, site, out, **options):
    return vadkit.detect(run.path, site / "unseen", out=out, excerpts=False, progress=False, **options)


def kinds_by_video(result):
    found = {video: [] for video in result["videos"]}
    for row in result["incidents"]:
        found[row["video"]].append(row["reason"] if row["kind"] == "fault" else row["kind"])
    return found


@pytest.fixture(scope="module")
def detected(trained, site):
    return detect(trained[0], site, site / "detections")


def test_training_finds_one_camera_and_leaves_out_its_fault_and_its_gap(trained):
    run, said = trained
    assert "leaves out normal/gate/2026-03-03/14-05-00 from 4.8 to " in said and "the camera is covered" in said
    # The clips last 93 s, of which 3 are black.
    assert list(run.config["cameras"]) == ["gate"] and 86 < run.config["cameras"]["gate"]["seconds"] < 90
    assert run.config["calibration"]["threshold"] < 0.6  # the fault or the gap would raise it to 0.73 or more


@pytest.mark.parametrize(
    ("video", "expected"),
    [
        ("ordinary", []),
        ("gap-3", []),
        ("gap-20", []),
        ("wide", []),
        ("cart", ["unusual"]),
        ("covered", ["the camera is covered"]),
        ("covered-throughout", ["the camera is covered"]),
        ("turned-throughout", ["the camera was turned"]),
        ("wide-covered", ["the camera is covered"]),
    ],
)
def test_each_video_gives_its_own_incidents(detected, video, expected):
    assert kinds_by_video(detected)[video] == expected


def test_a_gap_is_no_footage(detected):
    assert detected["footage_seconds"] == pytest.approx(4 * 8 + 18 + 6 + 4 + 4 + 5, abs=1.5)


def test_no_threshold_silences_a_fault(trained, site, detected, tmp_path):
    faults = {video: found for video, found in kinds_by_video(detected).items() if found not in ([], ["unusual"])}
    at_highest = kinds_by_video(detect(trained[0], site, tmp_path, threshold=0.99))
    assert {video: found for video, found in at_highest.items() if found} == faults and len(faults) == 4


def test_a_camera_that_was_turned_while_its_stream_was_down_is_a_fault_even_under_another_name(trained, site):
    stream = vadkit.open_predictor(trained[0].path).camera_stream("yard", stored=trained[0].row)
    store, incidents = vadkit.open_features(site / "unseen"), []
    for video in ("ordinary", "turned-throughout"):
        part = VideoPart.whole(store, video, Row.STEP, Camera())
        (block,) = part.blocks()
        steps = list(stream.judge([TimedBlock(block, part.timeline.borders.tolist(), part.timeline.times.tolist())]))
        incidents.append([step.closed for step in steps if step.closed] + stream.interrupt())
    assert incidents[0] == [] and [(each.kind, each.start) for each in incidents[1]] == [("fault", 0)]


def with_traffic(store, out):
    """Copy a store, and let something race along the top rows of every video."""
    shutil.copytree(store, out)
    for file in out.rglob("*.cells.npy"):
        cells = np.load(file)
        for step in range(len(cells)):
            move(cells[step, :2, step % 18 :][:, :3], 0.3 if step % 40 else 0.9, 0)
        np.save(file, cells)
    return out


def test_an_ignored_region_is_left_out_of_learning_and_the_threshold_and_stays_with_the_run(site, trained, tmp_path):
    road, busy = "gate:0,0,360,30", with_traffic(site / "normal", tmp_path / "busy")
    quiet_run = vadkit.train(site / "normal", ignore=[road], out=tmp_path / "a", progress=False)
    busy_run = vadkit.train(busy, ignore=[road], out=tmp_path / "b", progress=False)
    assert busy_run.config["calibration"] == quiet_run.config["calibration"] and busy_run.config["ignore"] == [road]
    new = with_traffic(site / "unseen", tmp_path / "new")
    options = {"excerpts": False, "progress": False}
    found = kinds_by_video(vadkit.detect(busy_run.path, new, out=tmp_path / "c", **options))
    assert (found["ordinary"], found["cart"]) == ([], ["unusual"])
    assert kinds_by_video(vadkit.detect(trained[0].path, new, out=tmp_path / "d", **options))["ordinary"]


def test_a_region_that_is_ignored_only_in_detection_no_longer_sets_the_threshold(trained):
    whole, top = (vadkit.open_predictor(trained[0].path, ignore=each) for each in ([], ["0,60,360,180"]))
    assert top.threshold_for().rule.threshold < 0.8 * whole.threshold_for().rule.threshold
