"""What the review page and the site file tell a running watch, and what it tells the page."""

import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from PIL import Image

import vadkit
from tests.helpers import write_video
from tests.watch.rig import CODING, ENGINE, THRESHOLD, ThreadWatch, hall, write_site
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.site_state import Adjustment, picture_path, read_status, write_adjustments
from vadkit.inference.predictor import open_predictor
from vadkit.watch import evidence, reporting
from vadkit.watch.watching import watch_site


@pytest.fixture(scope="module")
def marked_run(hall_run, hall_video, tmp_path_factory):
    """It has been told that running is harmless, and judges each step two steps late."""
    folder = tmp_path_factory.mktemp("marked")
    _, end = watch_site(write_site(folder, {"gate": hall_video}, run=hall_run, threshold=THRESHOLD), **ENGINE)
    marks = folder / "incidents/marks.csv"
    marks.write_text(f"video,start,end,verdict\n{end['incident']},2.5,5.5,normal\n")
    return vadkit.train(from_run=hall_run, marks=[marks], out=folder / "run", progress=False).path


@pytest.mark.parametrize("is_going_back", [False, True])
def test_after_a_switch_each_row_is_judged_once_and_as_the_new_run_would_have(hall_run, marked_run, is_going_back):
    runs = (marked_run, hall_run) if is_going_back else (hall_run, marked_run)
    old, new = (open_predictor(run, threshold=THRESHOLD, **ENGINE) for run in runs)
    frames = hall(200, (50, 150))
    expected = [[step.score for step in each.stream(frames, 25)] for each in (old, new)]
    pieces = old.extractor.pieces(vadkit.inference.predictor._frame(each, n, 25) for n, each in enumerate(frames))
    stream = old.camera_stream("")

    def rows():
        for number, row in enumerate(old.extractor.rows(pieces)):
            if number == 9:
                stream.switch_to(new.camera_stream(""))
            yield row

    scores = [step.score for step in stream.judge_live(rows(), "hall")]
    assert scores[:7] == pytest.approx(expected[0][:7]) and scores[9:] == pytest.approx(expected[1][9:])
    assert old.model.lag_rows != new.model.lag_rows and expected[0][9:] != pytest.approx(expected[1][9:])


def test_a_run_is_swapped_and_swapped_back_while_an_incident_is_open(
    hall_run, marked_run, covered_video, rtsp, tmp_path, monkeypatch, caplog
):
    def adjust(**asked):
        write_adjustments(watch.out, {"gate": Adjustment(**asked)})

    def taken_up(count):
        watch.until(lambda: caplog.text.count("has taken up the change") == count)

    caplog.set_level("INFO", "vadkit")
    monkeypatch.setattr(reporting, "_SAVE_SECONDS", 0.5)
    site = write_site(tmp_path, {"gate": rtsp.address("gate")}, run=hall_run, threshold=THRESHOLD)
    with rtsp.camera("gate", covered_video), closing(ThreadWatch(site)) as watch:
        (start,) = watch.until(watch.alerts)
        adjust(runs=[str(marked_run)], ignore=[(0, 0, 160, 16)])
        taken_up(1)
        watch.until(lambda: watch.health("gate")["run"] == str(marked_run))
        status = read_status(watch.out)["gate"]
        assert (status.ignore, status.size, status.open_incidents) == (
            [(0, 0, 160, 16)],
            (160, 120),
            [start["incident"]],
        )

        adjust(runs=[str(marked_run)], ignore=[(0, 0, 160, 60), (0, 60, 160, 60)])
        watch.until(lambda: "whole picture" in (watch.health("gate")["refusal"] or ""))
        adjust(runs=[str(marked_run), str(tmp_path / "gone")])
        watch.until(lambda: "no such run" in (watch.health("gate")["refusal"] or ""))
        assert watch.health("gate")["run"] == str(marked_run)

        adjust()
        taken_up(2)
        watch.until(lambda: (watch.health("gate")["run"], watch.health("gate")["refusal"]) == (str(hall_run), None))
        monkeypatch.setattr(evidence, "MOST_SECONDS", 0)  # its video is full, and its end must go on growing

        def outlasts_its_video():
            video = Detections.read(watch.out).videos[start["incident"]]
            return video.incidents[0].end > video.times[-1] + 1

        watch.until(outlasts_its_video)
        watch.until(picture_path(watch.out, "gate").exists)
        status = watch.health("gate")
    assert [alert["id"] for alert in watch.alerts()] == [start["id"], f"{start['incident']}/end"]
    kept = Detections.read(watch.out)
    assert status["reconnections"] == 0 and Image.open(picture_path(watch.out, "gate")).size == (160, 120)
    assert status["dropped_seconds"] or np.diff(kept.videos[start["incident"]].times).max() < 0.5
    assert kept.summary["watched_seconds"] > kept.videos[start["incident"]].times[-1]


def test_a_changed_site_file_is_taken_up_and_footage_is_kept_on_request(hall_run, rtsp, hook, tmp_path):
    calm = write_video(tmp_path / "calm.mp4", hall(200), **CODING)
    gate, shared = rtsp.address("gate"), {"run": shutil.copytree(hall_run, tmp_path / "run"), "down_seconds": 600}
    site = write_site(tmp_path, {"gate": gate, "yard": rtsp.address("gate", "wrong")}, threshold=0.99, **shared)
    with rtsp.camera("gate", calm), closing(ThreadWatch(site)) as watch:
        since = datetime.fromisoformat(watch.until(lambda: watch.health("gate").get("kept_since")))
        missed = max(datetime.now(UTC), since + timedelta(seconds=1))
        write_adjustments(watch.out, {"gate": Adjustment(keep=[(missed, missed + timedelta(seconds=1))])})
        (kept,) = watch.until(
            lambda: [each for each in Detections.read(watch.out).videos.values() if not each.incidents]
        )
        assert 0 <= (missed - kept.began).total_seconds() < kept.times[-1] and kept.camera == "gate"
        assert len(vadkit.open_features(watch.out / kept.features[0]).cells(kept.id)) == len(kept.scores)

        watch.until(lambda: watch.alerts(camera="yard"))
        site.write_text("camera = oops")
        watch.until(lambda: "no valid TOML" in (watch.health("gate")["refusal"] or ""))
        write_site(tmp_path, {"gate": {"source": gate, "threshold": 0}, "yard": gate}, webhook=hook.url, **shared)
        watch.until(
            lambda: {("gate", "start"), ("yard", "end")} <= {(each["camera"], each["state"]) for each in hook.alerts}
        )
        assert (watch.health("gate")["reconnections"], watch.health("gate")["refusal"]) == (0, None)

        write_site(tmp_path, {"gate": f"{gate}?another"}, threshold=0.99, **shared)
        watch.until(lambda: watch.alerts(camera="gate", state="end") and watch.health("yard")["state"] is None)
        watch.reaches("gate", "watching", "behind")
    assert not watch.alerts(camera="gate", kind="fault")
