"""Every frame keeps its time, whatever is wrong with the file around it."""

import shutil
from fractions import Fraction
from functools import cache

import av
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.helpers import MOTION, decode_here, extract, frame_number, numbered_frame, write_video
from vadkit import open_features
from vadkit.data.features.timeline import Row, Timeline
from vadkit.video import worker
from vadkit.video.cutting import Cut, Cutter
from vadkit.video.messages import Request

FRAMES, GOP = 100, 10
KINDS = {
    "b.mp4": {},
    "p.mp4": {"bf": "0"},
    "b.ts": {},
    "p.mkv": {"bf": "0", "muxer": {"cluster_time_limit": "300"}},
}


def read(path, **options):
    """Give each frame's number, the description, and the timeline that a store would make of it."""
    frames, meta = decode_here(path, **options)
    return [frame_number(frame) for frame in frames], meta, Timeline.recorded(meta, Row.CLIP, -(-len(frames) // 16))


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return cache(lambda name: write_video(folder / name, FRAMES, g=str(GOP), sc_threshold="0", **KINDS[name]))


def restamp(source, out, shift, sound=False):
    """Copy a video, with each frame shown `shift(number)` seconds later."""
    with av.open(source) as original, av.open(out, "w") as copy:
        stream, start = copy.add_stream_from_template(original.streams.video[0]), original.streams.video[0].start_time
        if sound:
            track, silence = copy.add_stream("mp2", rate=32000), av.AudioFrame("s16", "stereo", 32000)
            silence.sample_rate, silence.pts = 32000, 0
            silence.planes[0].update(bytes(silence.planes[0].buffer_size))
            copy.mux(track.encode(silence))
        for count, packet in enumerate(packet for packet in original.demux(video=0) if packet.size):
            number = round((packet.pts - start) * packet.time_base * 25)
            packet.pts, packet.dts = number + round(25 * shift(number)), count - 2
            packet.time_base, packet.duration, packet.stream = Fraction(1, 25), 1, stream
            copy.mux(packet)
    return out


def wipe(path, first, last):
    """Zero the bytes from one packet to another, but not an index after them."""
    with av.open(path) as container:
        spans = [(packet.pos, packet.pos + packet.size) for packet in container.demux(video=0) if packet.size]
    start, end = spans[first][0], spans[last][0] if last < len(spans) else spans[-1][1]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(end - start))


def assert_on_time(path, spoilt=(), **options):
    numbers, meta, timeline = read(path, **options)
    assert [None if at in spoilt else number for at, number in enumerate(numbers)] == [
        None if number in spoilt else number for number in range(FRAMES)
    ]
    np.testing.assert_allclose(timeline.seconds_at(range(FRAMES + 1)), np.arange(FRAMES + 1) / 25, atol=2e-3)
    return meta


@given(
    name=st.sampled_from(list(KINDS)),
    strays=st.dictionaries(st.integers(1, 24).map(lambda at: 4 * at), st.sampled_from([0.2, 3, 60, 39600]), max_size=3),
    hole=st.none() | st.tuples(st.integers(GOP + 1, FRAMES - 3 * GOP), st.integers(1, 15)),
    threads=st.sampled_from([1, 3]),
)
@example(name="b.ts", strays={40: 39600}, hole=None, threads=1)
def test_every_frame_keeps_its_place_among_stray_stamps_and_damage(clean, name, strays, hole, threads):
    spoilt = range(hole[0] - 4, sum(hole) // GOP * GOP + 2 * GOP) if hole else ()
    # A frame that has lost both its picture and its time leaves nothing to go by.
    strays = {at: shift for at, shift in strays.items() if at not in spoilt and (shift > 1 or not hole)}
    path = restamp(clean(name), clean(name).with_stem("altered"), lambda number: strays.get(number, 0))
    if hole:
        wipe(path, hole[0], sum(hole))
    meta = assert_on_time(path, spoilt, threads=threads)
    assert bool(meta["warnings"]) == bool(hole or max(strays.values(), default=0) > 1)


@pytest.mark.parametrize("name", ["b.ts", "p.mkv"])
@pytest.mark.parametrize(
    "shift",
    [
        lambda number: 39600 * (number == 0),
        lambda number: 39600 * (number == FRAMES - 1),
        lambda number: 600 * (20 <= number < 70),
        lambda number: 500 - (number - 40) / 25 if number >= 40 else 0,
    ],
    ids=["first", "last", "a long stretch", "stuck"],
)
def test_other_wrong_stamps_are_mended_and_named(clean, tmp_path, name, shift):
    assert "far out" in assert_on_time(restamp(clean(name), tmp_path / name, shift))["warnings"][0]


@pytest.mark.parametrize("name", ["p.mp4", "b.ts"])
def test_a_stamp_far_in_the_past_is_mended(clean, tmp_path, name):
    assert_on_time(restamp(clean(name), tmp_path / name, lambda number: 50 * (number != 41)))


@pytest.mark.parametrize(("name", "first", "last"), [("b.mp4", 0, 13), ("b.mp4", 88, FRAMES), ("p.mkv", 0, 13)])
def test_lost_first_and_last_frames_are_counted(clean, tmp_path, name, first, last):
    wipe(path := shutil.copy(clean(name), tmp_path / name), first, last)
    assert assert_on_time(path, range(first - 4, last + 2 * GOP))["held_frames"]


def test_the_times_within_a_clip_follow_a_gap_and_a_very_long_one_is_named(clean, tmp_path):
    _, meta, timeline = read(restamp(clean("p.mkv"), tmp_path / "a.mkv", lambda number: 3600 * (number >= 40)))
    assert timeline.frames_at([1.4, 3601.6, 3601.8]).tolist() == [35, 40, 45]
    assert "no frame from 1.6 s to 3601.6 s" in meta["warnings"][0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_video_with_a_gap_ends_one_usual_frame_after_its_last(tmp_path, name):
    path = write_video(tmp_path / name, 50, times=[*range(10), *range(25 * 39599 + 10, 25 * 39599 + 50)], bf="0")
    assert read(path)[1]["seconds"] == pytest.approx(39599 + 50 / 25, abs=1e-3)
    first, second, *_ = Cutter(Cut()).pieces(worker.open_reader(Request(path)).frames())
    assert first.end == pytest.approx(second.start)


def test_damage_at_the_end_fills_no_gap_long_before_it(tmp_path):
    path = write_video(tmp_path / "a.mkv", FRAMES, times=[*range(10), *range(400, 390 + FRAMES)], bf="0")
    wipe(path, 95, FRAMES)
    numbers, meta, _ = read(path)
    assert numbers == list(range(95)) and "errors from 19.4 s on" in meta["warnings"][0]


@pytest.mark.parametrize("name", ["p.mkv", "b.ts"])
def test_times_count_from_the_sound_where_the_picture_starts_late(clean, tmp_path, name):
    _, meta, timeline = read(restamp(clean(name), tmp_path / name, lambda number: 2, sound=True))
    assert timeline.frames_at([1, 3, 4]).tolist() == [0, 25, 50] and "2.0 s after its sound" in meta["warnings"][0]


@pytest.mark.slow
def test_the_steps_of_a_late_picture_start_with_it(clean, tmp_path):
    extract(restamp(clean("p.mkv"), tmp_path / "a.mkv", lambda number: 2, sound=True), tmp_path / "store", **MOTION)
    steps = open_features(tmp_path / "store").step_timeline("a")
    np.testing.assert_allclose(steps.times, 2 + np.arange(11) * 0.4, atol=0.02)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_thumbnail_before_the_footage_is_passed_over(tmp_path, name):
    with av.open(tmp_path / name, "w") as container:
        cover = container.add_stream("mjpeg", rate=25, width=96, height=64, pix_fmt="yuvj420p")
        footage = container.add_stream("mpeg4", rate=25, width=96, height=64)
        for stream, numbers in (cover, [999]), (footage, range(30)):
            for number in numbers:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_frame(number))))
            container.mux(stream.encode())
    assert read(tmp_path / name)[0] == list(range(30))


@pytest.mark.parametrize(("codec", "pixels"), [("mjpeg", "yuvj420p"), ("png", "rgb24")])
def test_pictures_one_after_another_take_their_rate_from_fps_or_say_that_they_have_none(tmp_path, codec, pixels):
    path = write_video(tmp_path / "a.mjpeg", 48, codec=codec, pixels=pixels) if codec == "mjpeg" else tmp_path / "a.bin"
    if codec == "png":
        write_video(tmp_path / "frames" / "%02d.png", 48, codec=codec, pixels=pixels)
        path.write_bytes(b"".join(file.read_bytes() for file in sorted((tmp_path / "frames").iterdir())))
    timed, untimed = read(path, fps=5)[1], read(path)[1]
    assert (timed["seconds"], timed["has_timestamps"], timed["warnings"]) == (9.6, False, [])
    assert "give the true rate with --fps" in untimed["warnings"][0]


@pytest.mark.parametrize(("degrees", "expected"), [(0, (96, 2)), (90, (64, 0.5))])
def test_the_shape_of_an_upright_pixel_is_recorded(clean, tmp_path, degrees, expected):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    meta = read(write_video(tmp_path / "a.mp4", 2, prepare=widen))[1]
    assert (meta["width"], meta["pixel_aspect"]) == expected and "pixel_aspect" not in read(clean("p.mp4"))[1]


@pytest.mark.parametrize(
    ("matrix", "read_as"), [("bt2020c", "bt2020nc"), ("ICtCp", "bt2020nc"), ("chroma-derived-nc", "bt709")]
)
def test_a_colour_matrix_that_the_scaler_refuses_is_read_as_a_near_one(tmp_path, matrix, read_as):
    def first_frame(code):
        path = write_video(tmp_path / "a.mp4", 1, **{"x264-params": f"colormatrix={code}"})
        return [each.to_rgb() for each in worker.open_reader(Request(path)).frames()]

    np.testing.assert_array_equal(first_frame(matrix), first_frame(read_as))


@pytest.mark.parametrize("pixels", ["yuv444p", "yuv420p", "yuv420p10le"])
@pytest.mark.parametrize(("is_full", "ycgco"), [(False, (85, 93, 198)), (True, (80, 88, 208))])
def test_ycgco_gives_its_own_colours(tmp_path, pixels, is_full, ycgco):
    planes = np.empty((3, 64, 96), np.uint8)
    planes[:] = np.reshape(ycgco, (3, 1, 1))
    coding = {"qp": "0", "colorspace": "ycgco", "color_range": "pc" if is_full else "tv"}
    frames = [numbered_frame(0), av.VideoFrame.from_ndarray(planes, "yuv444p")]
    path = write_video(tmp_path / "a.mp4", frames, pixels=pixels, **coding)
    np.testing.assert_allclose(decode_here(path)[0][1][32, 48], (200, 40, 40), atol=2)


def test_damage_is_noticed_with_no_space_for_temporary_files(clean, tmp_path, monkeypatch):
    wipe(path := shutil.copy(clean("p.mkv"), tmp_path / "a.mkv"), 43, 55)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "nowhere"))
    assert assert_on_time(path, range(39, 70))["held_frames"]
