import io
import json
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

import vadkit
from scripts.servers import ESCAPED_PASSWORD, PASSWORD, free_port
from tests.helpers import wait_until, write_video
from tests.watch.rig import CODING, ENGINE, THRESHOLD, ThreadWatch, decoded, hall, write_site
from vadkit.cli import main
from vadkit.data.detections.folder import Detections
from vadkit.inference import shared_networks
from vadkit.watch.watching import watch_site


@pytest.fixture(scope="module")
def watched(hall_run, tmp_path_factory):
    """A recording with two incidents, through `watch` and through `detect`."""
    folder = tmp_path_factory.mktemp("watched")
    video = write_video(folder / "hall.mp4", hall(400, (50, 100), (300, 350)), **CODING)
    alerts = list(watch_site(write_site(folder, {"hall": video.name}, run=hall_run, threshold=THRESHOLD), **ENGINE))
    vadkit.detect(hall_run, video, out=folder / "found", threshold=THRESHOLD, excerpts=False, progress=False, **ENGINE)
    return video, alerts, Detections.read(folder / "incidents"), Detections.read(folder / "found")


def test_a_recording_gives_the_incidents_scores_and_features_that_detect_gives(watched):
    _, alerts, kept, detected = watched
    whole = detected.videos["hall"]
    cells = vadkit.open_features(detected.folder / whole.features[0]).cells("hall")
    assert [alert["state"] for alert in alerts] == ["start", "end"] * 2
    for alert, expected in zip(alerts[1::2], whole.incidents, strict=True):
        own = kept.videos[alert["incident"]]
        first = whole.scores.index(pytest.approx(max(own.scores))) - np.argmax(own.scores)
        rows, found = slice(first, first + len(own.scores)), own.incidents[0]
        assert own.scores == pytest.approx(whole.scores[rows])
        assert np.add([found.start, found.end], whole.times[first]) == pytest.approx([expected.start, expected.end])
        assert (alert["score"], alert["reason"]) == (pytest.approx(expected.score), expected.reason)
        assert tuple(alert["box"]) == expected.box and alert["seconds"] == pytest.approx(expected.end - expected.start)
        np.testing.assert_allclose(
            vadkit.open_features(kept.folder / own.features[0]).cells(own.id), cells[rows], atol=0.01
        )


def test_an_excerpt_holds_the_very_frames_from_five_seconds_before_and_the_folder_has_a_report(watched):
    video, alerts, kept, _ = watched
    (found,) = kept.videos[alerts[-1]["incident"]].incidents
    source, excerpt = (
        [frame.to_ndarray().tobytes() for frame in decoded(each)[1]] for each in (video, alerts[-1]["excerpt"])
    )
    assert excerpt == source[175 : 175 + len(excerpt)] and 175 + len(excerpt) > 350
    assert found.start - found.excerpt_start == pytest.approx(5, abs=0.5)
    assert found.excerpt in vadkit.write_report(kept.folder).read_text()
    assert vadkit.release.verify(next(kept.folder.glob("features/*")))["failed"] == {}


def test_marks_on_its_incidents_are_learnt_from(watched, hall_run, tmp_path):
    _, alerts, kept, _ = watched
    rows = [f"{each.id},{each.incidents[0].start},{each.incidents[0].end},normal" for each in kept.videos.values()]
    (marks := kept.folder / "marks.csv").write_text("\n".join(["video,start,end,verdict", *rows]))
    run = vadkit.train(from_run=hall_run, marks=[marks], out=tmp_path / "run", progress=False)
    store = kept.folder / kept.videos[alerts[0]["incident"]].features[0]
    after = vadkit.detect(run.path, store, out=tmp_path / "found", threshold=0, progress=False)["incidents"]
    assert max(each["score"] for each in after) < max(each["score"] for each in alerts)


def test_a_site_of_real_servers(hall_run, hall_video, rtsp, broker, heard, hook, tmp_path, caplog, monkeypatch):
    batchers, start_batcher = [], shared_networks.Batcher
    monkeypatch.setattr(shared_networks, "Batcher", lambda engine: batchers.append(engine) or start_batcher(engine))
    cameras = {"gate": rtsp.address("gate", "${PASSWORD}"), "locked": rtsp.address("gate", "wrong")}
    cameras["dead"] = f"rtsp://viewer:${{PASSWORD}}@127.0.0.1:{free_port()}/live"
    receivers = {"mqtt": broker.address("${PASSWORD}"), "webhook": hook.url.replace("//", "//hook:${PASSWORD}@")}
    site = write_site(tmp_path, cameras, run=hall_run, threshold=THRESHOLD, down_seconds=0, **receivers)
    with rtsp.camera("gate", hall_video), closing(ThreadWatch(site)) as watch:
        watch.until(lambda: watch.alerts(camera="gate", state="end") and watch.alerts(camera="dead"))
        start, end = watch.alerts(camera="gate")[:2]
        wait_until(lambda: [each["state"] for each in heard.json("vadkit/locked/status")[-1:]] == ["failed"])
        assert heard.json("vadkit/dead/status")[-1]["state"] == "down"
    wait_until(lambda: heard.raw("vadkit/status") == [b"online", b"offline"])

    assert (start["state"], end["state"], start["camera"]) == ("start", "end", "gate") and len(batchers) == 1
    assert start["id"] != end["id"] and start["incident"] == end["incident"] and start["score"] >= THRESHOLD
    assert 0 < (datetime.now(UTC) - datetime.fromisoformat(start["time"])).total_seconds() < 200
    assert heard.json("vadkit/gate/incident")[:2] == [start, end]
    posted = next(alert for alert in hook.alerts if alert["camera"] == "gate")
    still = b64decode(posted.pop("still_jpeg"))
    for camera, cause in {"dead": "Connection refused", "locked": "refused the user or the password"}.items():
        (fault,) = watch.alerts(camera=camera)
        assert fault["kind"] == "fault" and cause in fault["reason"]
        assert heard.json(f"vadkit/{camera}/incident") == [fault] and fault | {"still_jpeg": None} in hook.alerts
    assert posted == start and still == heard.raw("vadkit/gate/still")[0]
    assert Image.open(io.BytesIO(still)).size == (160, 120) and len(decoded(end["excerpt"])[1]) > 10
    assert b64decode(hook.logins.pop().split()[1]).decode() == f"hook:{PASSWORD}"
    entities = [json.loads(payload) for topic, payload in heard.messages if topic.startswith("homeassistant/")]
    assert {"vadkit/gate/home-assistant/state", "vadkit/gate/status"} <= {each.get("state_topic") for each in entities}
    assert rtsp.log.read_text().count("authentication failed\n") == 1
    written = [path.read_bytes() for path in (tmp_path / "incidents").rglob("*") if path.is_file()]
    everything = b"".join([caplog.text.encode(), *written, *(payload for _, payload in heard.messages)])
    assert PASSWORD.encode() not in everything and ESCAPED_PASSWORD.encode() not in everything


def test_check_names_what_works_and_what_does_not(hall_run, hall_video, broker, hook, tmp_path, capsys):
    other = write_video(tmp_path / "other.mp4", [frame[::-1, ::-1] for frame in hall(50)], **CODING)
    cameras = {"hall": hall_video, "other": other, "blind": {"source": hall_video, "ignore": [0, 0, 160, 120]}}
    site = write_site(
        tmp_path, cameras, run=hall_run, mqtt=broker.address("hunter2"), webhook=hook.url, heartbeat=hook.url
    )
    assert main(["watch", str(site), "--check", "--json", "--engine=torch"]) == 1
    printed = capsys.readouterr().out
    found = json.loads(printed)
    assert set(found["passed"]) == {"camera hall", "camera other", "webhook", "heartbeat", "out"}
    assert "160 × 120 at 25" in found["passed"]["camera hall"] and "knows this view" in found["passed"]["camera hall"]
    assert (
        list(found["warnings"]) == ["camera other"]
        and "no view that its run knows" in found["warnings"]["camera other"]
    )
    assert "Not authorized" in found["failed"]["mqtt"] and "whole picture" in found["failed"]["camera blind"]
    assert "hunter2" not in printed and not hook.alerts and not (tmp_path / "incidents").exists()
