import cv2
import numpy as np
import pytest

from scripts import weather
from vadkit.data.features import cells as layout
from vadkit.data.features.steps import LookKind
from vadkit.scene.measuring.looks import CONFIG, LookCutter, crop
from vadkit.scene.measuring.steps import CellCutter
from vadkit.video.readers.base import Frame

FPS = 5
RANDOM = np.random.default_rng(0)
ASPHALT = cv2.resize(RANDOM.integers(55, 70, (28, 38, 1), np.uint8).repeat(3, axis=2), (304, 224))
CLOTHES = cv2.resize(RANDOM.integers(15, 40, (10, 10, 1), np.uint8).repeat(3, axis=2), (60, 60))
LYING = 100, 150, 150, 168


def with_person(frame, left, top, right, bottom):
    frame = frame.copy()
    frame[top:bottom, left:right] = CLOTHES[: bottom - top, : right - left]
    return frame


def collapse(seconds, gets_up=np.inf):
    """Someone in black comes at 0.8 s, walks, and lies from 3 s on."""
    frames = []
    for time in np.arange(seconds * FPS) / FPS:
        left = round(20 + 30 * time)
        box = (left, 118, left + 18, 168) if time < 3 else LYING
        frames.append(with_person(ASPHALT, *box) if 0.7 < time < gets_up else ASPHALT)
    return frames


def measure(frames, cutter=LookCutter, times=None):
    cutter, steps = cutter(), []
    for index, frame in enumerate(frames):
        steps += cutter.push(Frame(times[index] if times else index / FPS, lambda frame=frame: frame))
    return steps + cutter.finish()


def stopped_in(step):
    return step.tracks[step.tracks["still_seconds"] > 0.7]


def test_a_person_in_black_is_followed_and_then_kept_through_a_passing_car_and_a_change_of_light():
    frames = collapse(14)
    for index in range(30, 36):
        frames[index] = cv2.rectangle(
            frames[index].copy(), (40 * index - 1200, 130), (40 * index - 1110, 180), (200, 0, 0), -1
        )
    frames[45:] = [cv2.convertScaleAbs(frame, alpha=1.6) for frame in frames[45:]]
    steps = measure(frames)
    assert len({track for step in steps[2:7] for track in step.tracks["track"]}) == 1
    assert steps[5].tracks["speed"] == pytest.approx(30 / 224, rel=0.25)
    (first,), (last,) = stopped_in(steps[11]), stopped_in(steps[-1])
    assert first["track"] == last["track"] and last["still_seconds"] == pytest.approx(11, abs=0.8)
    np.testing.assert_allclose(last["box"] * (304, 224, 304, 224), LYING, atol=4)


def test_what_stops_is_looked_at_twice_within_seconds_and_if_it_may_be_the_background_so_is_that(monkeypatch):
    monkeypatch.setattr("vadkit.scene.measuring.looks.SURE_SOLIDITY", 2)
    steps = measure(collapse(10))
    seen = [
        (step.end, look["kind"], picture)
        for step in steps
        for look, picture in zip(step.looks, step.pictures, strict=True)
    ]
    assert seen[0][:2] == (pytest.approx(0.4), LookKind.WHOLE)
    assert [end for end, kind, _ in seen if kind == LookKind.STOPPED][1] < 9
    middles = {kind: picture[70:90, 60:100].mean() for _, kind, picture in seen}
    assert middles[LookKind.STOPPED] < 40 < 55 < middles[LookKind.EMPTY]


def test_a_track_ends_when_its_thing_goes_and_one_that_was_there_at_first_leaves_no_ghost():
    assert not len(measure(collapse(9, gets_up=6))[-1].tracks)
    assert not len(measure([with_person(ASPHALT, *LYING)] * 4 + [ASPHALT] * 12)[-1].tracks)


def test_no_mover_is_followed_across_a_gap():
    frames = collapse(3)
    steps = measure(frames, times=[index / FPS + 20 * (index > 8) for index in range(len(frames))])
    assert not set(steps[3].tracks["track"]) & set(steps[-1].tracks["track"]) and len(steps[3].tracks)


def test_a_crowd_gets_no_more_looks_than_the_budget():
    frames = []
    for index in range(12 * FPS):
        frame = ASPHALT
        for lane in range(4):
            left = (index * (3 + 5 * lane)) % 280
            frame = with_person(frame, left, 5 + 55 * lane, left + 18, 50 + 55 * lane)
        frames.append(frame)
    looks = sum(len(step.looks) for step in measure(frames)[:-1])
    assert 5 < looks <= CONFIG.saved_looks + 12 * CONFIG.looks_a_second


@pytest.mark.parametrize("overlay", [weather.beam, weather.cloud, weather.snow, weather.rain])
def test_light_and_weather_are_no_things_and_hide_none(overlay):
    steps = measure(overlay(collapse(7), FPS, np.random.default_rng(1)))
    for step in steps[11:]:
        large = step.tracks[np.ptp(step.tracks["box"].reshape(-1, 2, 2), axis=1).max(axis=1) > 0.08]
        boxes = large["box"] * (304, 224, 304, 224)
        np.testing.assert_allclose([*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)], LYING, atol=9)


def test_snow_is_no_movement_and_dry_pictures_are_left_alone():
    def cells(frames, **options):
        return np.array([step.cells for step in measure(frames, lambda: CellCutter(**options))], np.float32)

    snowy = list(weather.snow([ASPHALT] * 12, FPS, np.random.default_rng(0)))
    cleared, raw = (cells(snowy, clears_weather=each)[..., layout.MOVING].sum() for each in (True, False))
    assert cleared < raw / 20
    np.testing.assert_array_equal(cells(collapse(3)), cells(collapse(3), clears_weather=False))


@pytest.mark.parametrize("box", [(0, 0, 0.01, 0.01), (0.9, 0.2, 1, 1), (0, 0, 1, 1)])
@pytest.mark.parametrize("shape", [(2160, 3840), (3, 2), (400, 30)])
def test_any_box_of_any_frame_gives_a_crop(box, shape):
    assert (crop(np.full((*shape, 3), 7, np.uint8), np.array(box)) == 7).all()
