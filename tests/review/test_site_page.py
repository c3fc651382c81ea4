"""The page of a running watch, whose side is played here by the files that it writes."""

import io
import re
import threading
from datetime import datetime, timedelta
from pathlib import Path

import av
import msgspec
import pytest

from tests.data.detections.drawn import footage, write_detections
from tests.helpers import frame_number, wait_until, write_video
from vadkit._io.documents import encode_json, heading
from vadkit.data.detections.site_state import STATUS_FILE, STATUS_VERSION, CameraStatus, read_adjustments
from vadkit.data.labels.marks import Mark, read_marks


def ago(seconds):
    return datetime.now().astimezone() - timedelta(seconds=seconds)


def write_status(folder, **fields):
    status = CameraStatus(**{"state": "watching", "time": ago(0), "size": (96, 64), **fields})
    document = {**heading("status", STATUS_VERSION), "cameras": {"gate": msgspec.to_builtins(status)}}
    (folder / STATUS_FILE).write_bytes(encode_json(document))


@pytest.mark.parametrize(
    ("fields", "age", "words"),
    [
        ({"state": "down", "cause": "it refuses the password"}, 0, "Not watched: it refuses the password"),
        ({}, 60, "Not watched: the watch has not been heard from since"),
        ({"state": "stopped"}, 60, "Not watched: the watch was stopped at"),
        ({"state": "learning", "learn_minutes_left": 12}, 0, "No alerts yet: it learns for 12 more minutes"),
    ],
)
def test_no_trouble_looks_like_a_quiet_night(client, folder, fields, age, words):
    write_status(folder, time=ago(age), **fields)
    assert words in client.get("/").text


def test_it_opens_with_todays_incidents_the_newest_first(client, folder):
    midnight = ago(0).replace(hour=0, minute=0, second=0, microsecond=0)
    late = midnight + timedelta(hours=1)
    write_detections(
        folder, footage("gate/early", (1, 2, 0.9), began=midnight), footage("gate/late", (1, 2, 0.6), began=late)
    )
    write_status(folder)
    text = client.get("/").text
    assert re.findall(r"gate/(\w+)</b>", text.partition("<nav>")[2]) == ["late", "early"]
    assert "2 of 2 incidents today to review" in text and "3 others to review" in text and "Not watched" not in text


def test_regions_are_asked_for_and_taken_back(client, folder):
    write_status(folder)
    for refused in [90, 0, 10, 10], [0, 0, 96, 64], [0, 0, 0, 5]:
        assert client.post("/ignore", json={"camera": "gate", "region": refused}).status_code == 400
    body = {"camera": "gate", "region": [0, 0, 40, 10]}
    client.post("/ignore", json=body)
    assert read_adjustments(folder)["gate"].ignore == [(0, 0, 40, 10)] and "has yet to take up" in client.get("/").text
    write_status(folder, ignore=[(0, 0, 40, 10)])
    assert "has yet to take up" not in client.get("/").text
    client.post("/stop-ignoring", json=body)
    assert read_adjustments(folder)["gate"].ignore == []


def test_the_watch_is_asked_for_the_footage_of_a_missed_event(client, folder):
    def enter_what_is_asked_for():
        wait_until(lambda: read_adjustments(folder))
        ((start, _),) = read_adjustments(folder)["gate"].keep
        write_detections(folder, footage("gate/kept", began=start - timedelta(seconds=5)))

    def mark(time):
        body = {"camera": "gate", "day": f"{time:%F}", "start": f"{time:%T}", "verdict": "event"}
        return client.post("/clock-time", json=body)

    write_status(folder, kept_since=ago(600))
    assert "remembers only from" in mark(ago(900)).text
    watch = threading.Thread(target=enter_what_is_asked_for)
    watch.start()
    mark(ago(300))
    watch.join()
    assert read_marks(folder / "marks.csv") == [Mark("gate/kept", 5, None, "event")]
    assert read_adjustments(folder)["gate"].keep == []


def test_an_h265_excerpt_is_served_as_webm(client, folder):
    write_video(folder / "media" / "camera.mp4", 175, codec="libx265")
    video = footage("gate/live", (1, 6, 0.95), seconds=7)
    video.incidents[0] = msgspec.structs.replace(video.incidents[0], excerpt="media/camera.mp4")
    write_detections(folder, video)
    with av.open(io.BytesIO(client.get("/media/camera.mp4?part=1").data)) as part:
        shown = {frame_number(frame.to_ndarray(format="rgb24")): frame.time for frame in part.decode(video=0)}
    assert shown == {number: pytest.approx(number / 25 - 6) for number in range(150, 175, 2)}


def test_the_stored_sample_of_adjustments_opens():
    gate = read_adjustments(Path(__file__).parents[1] / "formats" / "4" / "adjustments")["gate"]
    assert (gate.runs, gate.ignore) == (["/site/runs/gate-marked"], [(0, 0, 400, 40)])
    assert gate.keep[0][1].isoformat() == "2026-03-01T14:05:10+01:00"
