"""A camera goes on learning. Its days are played here in seconds, by giving recalled footage other clock times."""

import time
from concurrent.futures import Future
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

import vadkit
from tests.helpers import write_store, write_video
from tests.watch.rig import CODING, ENGINE, THRESHOLD, ThreadWatch, hall, write_site
from vadkit.alarms.tracker import Step
from vadkit.data.detections.incident import Incident
from vadkit.data.detections.site_state import Adjustment
from vadkit.errors import VadkitError
from vadkit.scene import faults
from vadkit.video.readers.base import Frame
from vadkit.watch import learning, recall, trainer, watching
from vadkit.watch.archive import Archive
from vadkit.watch.evidence import Moment, footage_of, new_video_id
from vadkit.watch.learning import FirstLearning, Relearning
from vadkit.watch.recall import Recall
from vadkit.watch.runs import RunLoader, choose_run
from vadkit.watch.site import read_site
from vadkit.watch.stores import compact_rows, write_features
from vadkit.watch.usual_footage import UsualFootage, unseen_parts_of_day

HOUR = 3600
TOMORROW = datetime.fromtimestamp(time.time() + 24 * HOUR).replace(hour=0, minute=0, second=0).timestamp()


@pytest.fixture
def load(hall_run, tmp_path):
    def loaded(**settings):
        site = read_site(
            write_site(tmp_path, {"gate": "rtsp://127.0.0.1/unused"}, run=hall_run, keep_learning=True, **settings)
        )
        return loader.load(choose_run(site.cameras[0], Adjustment(), site.out))

    with closing(RunLoader(**ENGINE)) as loader:
        yield loaded


@pytest.fixture
def archive(tmp_path):
    with closing(Archive(tmp_path / "incidents", 1e9)) as opened:
        yield opened


def moments_of(frames, loaded):
    pieces = loaded.extractor.pieces(Frame(number / 25, frame.view) for number, frame in enumerate(frames))
    rows = compact_rows(loaded.extractor, pieces)
    return [Moment(Step(row.start, row.end, row.start_frame, row.end_frame, 0.1), row) for row in rows]


def test_quiet_footage_keeps_clear_of_incidents_breaks_and_what_may_yet_become_one(tmp_path):
    def add(seconds, incident_since=None):
        for second in seconds:
            span = {"start": incident_since, "end": second + 1, "start_frame": 0, "end_frame": 1}
            incidents = () if incident_since is None else (Incident(**span, score=1, peak=second),)
            memory.add(
                Moment(Step(second, second + 1, 0, 1, 0.0, incidents=incidents), SimpleNamespace(step=None)), 1000
            )

    def quiet():
        found = memory.quiet(15, 60)
        return found and (found.moments[0].step.start, found.moments[-1].step.start)

    with closing(Recall(tmp_path, 200)) as memory:
        add(range(40))
        assert quiet() is None
        add(range(40, 100))
        assert quiet() == (10, 69)
        add(range(100, 105), incident_since=60)  # its score had been rising for long
        assert quiet() == (0, 49)
        add(range(105, 150)), memory.note_break(), add(range(150, 200))
        assert quiet() == (115, 149)
        assert [each.step.start for each in memory.around(1151.5, 5, 1).moments] == [150, 151, 152, 153]
        add(range(200, 600))
        assert (
            200 <= 1600 - memory.since <= 260 and memory.around(1151.5, 5, 1) is None and not list(tmp_path.iterdir())
        )


def test_the_samples_are_bounded_cover_the_day_and_lose_a_missed_event(load, archive, monkeypatch):
    def tend(now):
        quiet = SimpleNamespace(quiet=lambda *_: recall.Recalled(moments, now - 90))
        relearning.tend(loaded, quiet, archive.marked(), now)

    def train_nothing(task):
        trainings.append(task)
        finished = Future()
        finished.set_result(None)
        return SimpleNamespace(failure=finished)

    loaded, trainings = load(), []
    moments, relearning = moments_of(hall(20), loaded), Relearning("gate", archive)
    monkeypatch.setattr(learning, "BackgroundTraining", train_nothing)
    for day in range(9):
        for hour in (3, 9, 15, 21)[: 4 if day else 3]:
            for minute in range(5, 60, 5) if hour == 3 or day < 2 else ():
                tend(TOMORROW + (24 * day + hour) * HOUR + 60 * minute)
        if day == 0:
            assert unseen_parts_of_day(vadkit.open_features(archive.folder / "learning/gate")) == ["evening"]
            assert not trainings  # the run that it was given may know the evening
    samples = UsualFootage(archive.folder, "gate").samples
    nights = [int(each.began - TOMORROW) // (24 * HOUR) for each in samples if each.hour == 3]
    assert nights == list(range(2, 9)) and len(samples) <= 28 and trainings

    missed, before = samples[-1], len(trainings)
    loaded.predictor.run.train_videos.append(missed.id)
    footage = footage_of(new_video_id("gate", missed.began), moments, missed.began, loaded)
    archive.enter(footage, {}, lambda _: None, {})
    (archive.folder / "marks.csv").write_text(f"video,start,end,verdict\n{footage.id},0.2,0.6,event\n")
    tend(missed.began + 200)
    assert missed.id not in vadkit.open_features(archive.folder / "learning/gate") and len(trainings) == before + 1


def test_a_relearnt_run_is_chosen_unless_it_would_lose_a_confirmed_event(load, archive):
    def store(name, frames):
        rows = [each.row for each in moments_of(frames, loaded)]
        write_features(archive.folder / name, "normal/gate/0", rows, loaded.extractor)
        return archive.folder / name

    loaded = load()
    event = trainer.ConfirmedEvent(store("event", hall(150, (75, 125))), "normal/gate/0", 3, 5)
    run = archive.folder / "relearnt/gate" / f"{loaded.choice.digest}-1"
    with pytest.raises(VadkitError, match="no longer find the confirmed events normal/gate/0"):
        trainer.relearn(store("hurried", hall(300, (0, 300))), load(threshold=THRESHOLD).choice, run, [event])
    assert load().choice == loaded.choice

    trainer.relearn(store("calm", hall(300)), loaded.choice, run, [event])
    thresholds = [each.predictor.threshold_for().rule.threshold for each in (loaded, load())]
    assert load().choice.run == str(run) and thresholds[1] >= thresholds[0]
    settings = replace(loaded.choice.settings, keep_learning=False)
    assert choose_run(settings, Adjustment(), archive.folder).run == loaded.choice.run


def test_minutes_of_other_features_are_set_aside_before_a_first_learning(load, archive):
    store = archive.folder / "learning/gate"
    write_store(store, {"normal/gate/0": np.ones((2, 1, 4))})
    FirstLearning(load(), archive)
    assert not store.exists() and len(vadkit.open_features(store.with_name("gate (other features)"))) == 1

    loaded = load()
    first = FirstLearning(loaded, archive)
    first.loaded = loaded._replace(
        choice=loaded.choice._replace(settings=replace(loaded.choice.settings, learn_minutes=9))
    )
    for moment in moments_of(hall(20), loaded):
        first.add(moment.row, TOMORROW)
    first.store_held()
    FirstLearning(loaded, archive)
    assert len(vadkit.open_features(store)) == 1


@pytest.mark.slow
def test_a_watch_that_learnt_by_day_learns_the_night_and_still_alerts(rtsp, tmp_path, monkeypatch):
    def night(*hurries):
        return [frame[::-1, ::-1].copy() for frame in hall(200, *hurries)]

    videos = {"day": hall(200), "night": night()[:1] * 200, "runner": night((75, 125))}
    videos = {name: write_video(tmp_path / f"{name}.mp4", frames, **CODING) for name, frames in videos.items()}
    monkeypatch.setattr(watching, "_REFRESH_SECONDS", 1)
    monkeypatch.setattr(recall, "REMEMBERED_SECONDS", 2)
    monkeypatch.setattr(faults, "BACKGROUND", SimpleNamespace(accepted_seconds=3))  # for which a new view is a fault
    monkeypatch.setattr(learning, "_SAMPLE_EVERY_SECONDS", 20)
    settings = {"learn_minutes": 0.3, "backbone": "motion", "threshold": THRESHOLD, "down_seconds": 600}
    with closing(ThreadWatch(write_site(tmp_path, {"gate": rtsp.address("gate")}, **settings))) as watch:
        with rtsp.camera("gate", videos["day"]):
            first = watch.until(lambda: watch.health("gate").get("run"))
            watch.until(lambda: watch.health("gate")["kept_since"])
            assert len(watch.health("gate")["not_yet_seen"]) >= 3
        with rtsp.camera("gate", videos["night"]):
            watch.until(lambda: "this view" in watch.health("gate")["not_yet_seen"])
            watch.until(
                lambda: watch.health("gate")["run"] != first and "this view" not in watch.health("gate")["not_yet_seen"]
            )
            status = watch.health("gate")
        with rtsp.camera("gate", videos["runner"]):
            watch.next_alert(state="start", kind="unusual")
    assert status["given_run"] == first and "relearnt" in status["run"] and status["refusal"] is None
