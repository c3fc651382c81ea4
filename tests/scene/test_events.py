"""Events and names, on made-up looks whose likeness to each phrase is known. The last test has the real network."""

import dataclasses
import shutil
import zlib

import msgspec
import numpy as np
import pytest

import vadkit
from tests.helpers import MOTION, decode, extract, walking_frames, write_video
from vadkit.cli import main
from vadkit.data.cameras import Camera
from vadkit.data.features import cells as layout
from vadkit.data.features.recipe import read_recipes
from vadkit.data.features.steps import NO_TRACK, TRACK, LookKind, Steps, look_record
from vadkit.data.features.store_writer import VideoWriter, create_store
from vadkit.data.features.timeline import Row
from vadkit.mil.video_model import VideoPart
from vadkit.scene.look_probe import learn_probe
from vadkit.scene.vocabulary import DEFAULT_EVENTS, Vocabulary
from vadkit.training.video_parts import folds_within_cameras
from vadkit.words import PhraseEncoder

DIM, GRID = 256, (6, 8)
RECIPE = msgspec.structs.replace(
    read_recipes({"backbone": "scene", "crops": 1, "dim": 1}, "")[0],
    steps_version=2,
    cell_dim=layout.MEASURED_DIM,
    look_dim=DIM,
    look_network="siglip2",
)
BACKGROUND = np.random.default_rng(0).uniform(0.3, 0.7, (*GRID, 16))
LYING, STANDING, WHOLE = (0.5, 0.6, 0.75, 0.7), (0.15, 0.4, 0.2, 0.7), (0, 0, 1, 1)
DOWN, FIRE = DEFAULT_EVENTS[0].phrases, DEFAULT_EVENTS[2].phrases
AXES = {}


def axis(name):
    return np.eye(DIM, dtype=np.float32)[AXES.setdefault(name, len(AXES))]


def sight(*phrases, strength=0.06, looks_like=None):
    """A unit vector with that cosine to each phrase. Those of the same phrases resemble each other, and no others."""
    vector = strength * sum(map(axis, phrases))
    return vector + np.sqrt(1 - vector @ vector) * axis(("rest", looks_like or phrases))


@pytest.fixture(autouse=True)
def orthogonal_words(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(PhraseEncoder, "encode", lambda _, phrases: np.array([axis(each) for each in phrases]))


class Footage:
    def __init__(self, seconds):
        self.steps, self.tracks, self.looks = round(seconds / 0.4), [], []
        self.altered = slice(0)  # the steps in which the picture has something at LYING
        self.look(0, NO_TRACK, LookKind.WHOLE, WHOLE, sight("an empty street"))

    def look(self, step, track, kind, box, vector):
        self.looks.append((step, track, kind, box, vector))

    def thing(self, start, end, box, vector, *, stays=True, solidity=0.9, looks=(1.2, 2.8), empty=None):
        track, first = len(self.looks), round(start / 0.4)
        for step in range(first, round(end / 0.4)):
            age = 0.4 * (step - first)
            self.tracks.append((step, track, box, 0, age, age if stays else 0, 0.1, solidity))
        for seconds in looks:
            self.look(first + round(seconds / 0.4), track, LookKind.STOPPED if stays else LookKind.MOVER, box, vector)
        if empty is not None:
            self.look(first + 4, track, LookKind.EMPTY, box, empty)
        return self

    def write(self, store, video):
        cells = np.zeros((self.steps, *GRID, layout.MEASURED_DIM))
        cells[..., layout.GREY], cells[..., layout.DETAIL], cells[..., layout.FLICKER] = BACKGROUND, 0.02, 1
        cells[:, :3, :, layout.COLOUR] = 0.1
        cells[self.altered, 3:5, 4:6, layout.GREY] = BACKGROUND[3:5, 4:6, ::-1]
        tracks, looks = np.array(self.tracks, TRACK), np.array(self.looks, look_record(DIM))
        create_store(store, RECIPE)
        writer, frames = VideoWriter(store, video, (1, 1), "float32"), 16 * self.steps
        writer.start_steps(RECIPE.step_arrays)
        writer.write_steps(Steps(cells, *(each[each["step"].argsort(kind="stable")] for each in (tracks, looks))))
        for clip in range(self.steps):
            writer.write(clip, np.zeros((1, 1)), {})
        starts = (0.4 * np.arange(self.steps)).tolist()
        meta = {"frames": frames, "fps": 40.0, "seconds": 0.4 * self.steps, "width": 320, "height": 240, "warnings": []}
        meta |= {
            "clip_start_seconds": starts,
            "step_start_seconds": starts,
            "step_start_frames": [*range(0, frames, 16)],
        }
        writer.publish(meta | {"source": {"fingerprint": str(zlib.crc32(looks.tobytes() + video.encode()))}})
        return store


def street(vector=None, **options):
    footage, vector = Footage(12), sight("a person walking") if vector is None else vector
    for start in (0, 4, 8):
        footage.thing(start, start + 4, STANDING, vector, **{"stays": False, **options})
    return footage


def train(tmp_path, footage=None, **options):
    (footage or street()).write(tmp_path / "normal", "normal/gate/a")
    return vadkit.train(tmp_path / "normal", out=tmp_path / "run", progress=False, **options)


def detect(tmp_path, footage, run="run", **options):
    for folder in ("new", "found"):
        shutil.rmtree(tmp_path / folder, ignore_errors=True)
    footage.write(tmp_path / "new", "gate/b")
    return vadkit.detect(run, "new", out="found", excerpts=False, progress=False, **options)["incidents"]


def test_a_person_who_is_down_is_one_incident_for_as_long_as_he_lies_whatever_the_threshold(tmp_path):
    train(tmp_path)
    (incident,) = detect(tmp_path, Footage(160).thing(4, 150, LYING, sight(*DOWN)), threshold=0.99)
    assert (incident["kind"], incident["reason"], incident["thing"]) == ("event", "a person is down", "a person")
    assert incident["alerted"] < 4 + 3 and 150 <= incident["end"] <= 155
    assert [incident[side] for side in ("x", "y", "width", "height")] == [160, 144, 80, 24]
    scores = np.load("found/scores/gate/b.npy")
    assert scores[400:6000].min() > 0.8 > scores[:160].max()


def test_he_is_still_down_in_a_recorders_next_file_until_the_picture_shows_that_he_has_gone(tmp_path):
    train(tmp_path)
    footage = Footage(40).thing(2, 10, LYING, sight(*DOWN))
    footage.tracks.append((25, NO_TRACK, WHOLE, 0, 0, 0, 0, 1))
    footage.altered = slice(5, 75)
    (incident,) = detect(tmp_path, footage, threshold=0.99)
    assert 30 <= incident["end"] <= 35


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"stays": False}, 0),
        ({"vector": sight(*DOWN, strength=0.013), "looks": [1.2]}, 0),
        ({"vector": sight(*DOWN, strength=0.013)}, 1),
        ({"solidity": 0.3, "empty": sight(*DOWN)}, 0),
        ({"solidity": 0.3, "empty": sight("a pavement")}, 1),
    ],
    ids=["a mover", "one faint look", "two faint looks", "lit bags", "a faint body"],
)
def test_what_it_takes_to_be_down(tmp_path, options, count):
    train(tmp_path)
    assert len(detect(tmp_path, Footage(8).thing(2, 8, LYING, **{"vector": sight(*DOWN), **options}))) == count


def test_a_lamp_in_the_normal_footage_is_no_fire_and_hides_none(tmp_path, capsys):
    lamp = sight(*FIRE, looks_like="lamp")
    street(lamp).write(tmp_path / "normal", "normal/gate/a")
    assert main(["train", "--features", "normal", "--out", "run"]) == 0
    said = capsys.readouterr().out
    assert "fire or smoke (fire and flames): 6, most of all normal/gate/a at" in said and "Too weak" in said
    assert "a person is down: nothing" in said and "gate does not cover: night" in said
    assert not detect(tmp_path, street(lamp))
    (incident,) = detect(tmp_path, Footage(6).thing(1, 6, LYING, sight(*FIRE), stays=False))
    assert (incident["reason"], incident["thing"]) == ("fire or smoke", "fire")


def test_words_are_given_to_training_or_to_detection_and_ignored_regions_raise_none(tmp_path, caplog):
    train(tmp_path, events="a ladder")
    new = Footage(12).thing(1, 5, LYING, sight("a ladder")).thing(6, 12, STANDING, sight("une échelle"))
    assert [each["reason"] for each in detect(tmp_path, new)] == ["a ladder"]
    assert {each["reason"] for each in detect(tmp_path, new, events=["une échelle"])} == {"a ladder", "une échelle"}
    assert not detect(tmp_path, new, ignore=["150,130,110,60"])
    assert not detect(tmp_path, street(), events=["a person walking"])
    assert "'a person walking' matches the normal footage too" in caplog.text


def test_a_vehicle_among_people_is_named(tmp_path):
    train(tmp_path)
    (incident,) = detect(tmp_path, Footage(8).thing(1, 8, LYING, sight("a van"), stays=False))
    assert (incident["kind"], incident["thing"], incident["reason"]) == ("unusual", "a van", "not seen here before")


def test_a_marked_false_alarm_does_not_come_again_and_other_events_do(tmp_path):
    train(tmp_path)
    bags = Footage(8).thing(1, 8, LYING, sight(*DOWN, looks_like="bags"))
    assert len(detect(tmp_path, bags)) == 1
    (tmp_path / "found/marks.csv").write_text("video,start,end,verdict\ngate/b,2,8,normal\n")
    vadkit.train(from_run="run", marks="found/marks.csv", out="taught", progress=False)
    assert not detect(tmp_path, bags, "taught")
    assert len(detect(tmp_path, Footage(8).thing(1, 8, LYING, sight(*DOWN)), "taught")) == 1


def test_an_event_that_held_out_footage_raises_counts_in_the_stated_rate(tmp_path):
    rates = []
    for name, vector in (("plain", sight("a person walking")), ("odd", sight(*FIRE))):
        street().write(tmp_path / name, "normal/gate/a")
        street(vector, looks=[1.2]).write(tmp_path / name, "normal/gate/b")
        run = vadkit.train(tmp_path / name, out=f"{name}-run", progress=False)
        rates.append(run.config["calibration"]["false_alarms_per_hour"])
    assert rates == pytest.approx([3600 / 24, 2 * 3600 / 24])


def parts_of(store):
    store = vadkit.open_features(store)
    return [VideoPart.whole(store, video, Row.STEP, Camera(video.partition("/")[0])) for video in store]


def test_a_fold_holds_out_consecutive_recordings(tmp_path):
    names = [f"gate/2026-03-01_{hour:02}-00-00" for hour in (1, 2, 9, 10, 21, 22)]
    for name in names:
        Footage(1).write(tmp_path, name)
    folds = folds_within_cameras(parts_of(tmp_path)[::-1], 3)
    assert [[part.video for part in fold] for fold in folds] == [names[:2], names[2:4], names[4:]]


def test_looks_learn_from_labels_only_what_motion_cannot(tmp_path):
    for number in range(12):
        vector = sight("a ladder" if number % 2 else "a hat", strength=0.3, looks_like=number + 1)
        Footage(4).thing(0, 4, STANDING, vector).write(tmp_path, f"{number // 2}/{number % 2}")
    parts = [dataclasses.replace(part, label=int(part.video[-1])) for part in parts_of(tmp_path)]
    labels, vocabulary = np.array([part.label for part in parts]), Vocabulary.encode(PhraseEncoder(RECIPE), [])
    assert learn_probe(parts, 0.2 + 0.5 * labels, vocabulary) is None
    probe = learn_probe(parts, np.random.default_rng(0).uniform(0.2, 0.7, 12), vocabulary)
    assert probe.weights[-DIM:] @ axis("a ladder") > 0 > probe.weights[-DIM:] @ axis("a hat")


def test_words_are_refused_where_there_are_no_looks(tmp_path):
    write_video(tmp_path / "videos/normal/a.mp4", walking_frames(40))
    extract("videos", "store", **MOTION)
    with pytest.raises(vadkit.VadkitError, match="has no looks to compare with --event"):
        vadkit.train("store", events=["a ladder"], progress=False)
    with pytest.raises(vadkit.VadkitError, match="has no looks to compare with --event"):
        vadkit.open_predictor(vadkit.train("store", progress=False).path, events=["a ladder"])


@pytest.mark.slow
def test_a_real_fall_is_named_from_normal_footage_alone(shared, tmp_path):
    clips = shared / "cameras/videos/coffee-room"
    write_video(tmp_path / "videos/normal/lead-in.mp4", decode(clips / "2.avi")[0][:135])
    vadkit.extract.extract_features("videos", backbone="scene", progress=False)
    run = vadkit.train(progress=False)
    incidents = vadkit.detect(run.path, clips / "1.avi", progress=False)["incidents"]
    (event,) = [each for each in incidents if each["kind"] == "event"]
    assert event["reason"] == "a person is down" and 3 < event["alerted"] < 8
