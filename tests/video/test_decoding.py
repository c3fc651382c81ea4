"""Valid but awkward videos."""

import csv
import socket

import av
import numpy as np
import pytest
from PIL import Image

from tests.helpers import decode, frame_number, numbered_frame, write_video
from vadkit import VadkitError
from vadkit.video.sources import find_sources


def numbers(frames):
    return [frame_number(frame) for frame in frames]


def test_the_awkward_files_give_their_frames_and_size(shared):
    with (shared / "awkward/expected.csv").open() as file:
        for row in csv.DictReader(file):
            path = shared / "awkward" / row["file"]
            if row["frames"] == "0":
                with pytest.raises(VadkitError, match="no video stream"):
                    decode(path)
                continue
            frames, found = decode(path)
            assert [len(frames), *frames[0].shape[1::-1]] == [int(row[key]) for key in ("frames", "width", "height")]
            assert (found["height"], found["width"], found["warnings"]) == (*frames[0].shape[:2], []), path
            assert (np.diff(found["clip_start_seconds"]) > 0).all()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("raw.h264", {}),
        ("b-frames.AVI", {"bf": "3"}),
        ("xvid.avi", {"codec": "mpeg4", "bf": "2"}),
        ("program.mpg", {"codec": "mpeg2video", "bf": "2"}),
        ("grey.mkv", {"codec": "ffv1", "pixels": "gray"}),
        ("twelve-bits.mkv", {"codec": "ffv1", "pixels": "yuv444p12le"}),
        ("10:30 é#1.ts", {}),
    ],
)
def test_every_frame_comes_in_order_and_on_time(tmp_path, name, options):
    frames, found = decode(write_video(tmp_path / name, 40, **options))
    assert numbers(frames) == list(range(40))
    assert found["clip_start_seconds"] == pytest.approx([0, 0.64, 1.28])
    assert (found["fps"], found["seconds"], found["warnings"]) == (25, pytest.approx(1.6), [])


def test_decord_gives_the_same_pixels_across_its_batches(tmp_path):
    pytest.importorskip("decord")
    path = write_video(tmp_path / "a.mp4", [numbered_frame(n, 960, 544) for n in range(40)], preset="veryfast", g="25")
    (ours, found), (theirs, expected) = decode(path), decode(path, decoder="decord")
    np.testing.assert_array_equal(ours, theirs)
    assert found["clip_start_seconds"] == pytest.approx(expected["clip_start_seconds"])


def test_one_frame_is_a_video(tmp_path):
    assert decode(write_video(tmp_path / "a.mp4", 1))[1]["frames"] == 1


def test_a_raw_stream_takes_its_rate_from_fps(tmp_path):
    assert decode(write_video(tmp_path / "a.h264", 20), fps=10)[1]["clip_start_seconds"] == [0, 1.6]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_the_gaps_of_a_variable_rate_stay_gaps(tmp_path, name):
    frames, found = decode(write_video(tmp_path / name, 40, times=[*range(10), *range(60, 90)]))
    assert numbers(frames) == list(range(40)) and found["warnings"] == []
    assert found["clip_start_seconds"] == pytest.approx([0, 2.64, 3.28])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_turned_as_a_player_would(tmp_path, degrees, mirrored):
    def turn(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    (plain,), _ = decode(write_video(tmp_path / "plain.mp4", 1))
    (turned,), _ = decode(write_video(tmp_path / "turned.mp4", 1, prepare=turn))
    np.testing.assert_array_equal(turned, np.rot90(plain, degrees // 90)[:, :: -1 if mirrored else 1])


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize(("colour_range", "expected"), [(1, 19), (2, 32)], ids=["limited", "full"])
def test_the_colour_range_is_honoured(tmp_path, pixels, colour_range, expected):
    frame = av.VideoFrame(64, 64, pixels)
    frame.color_range = colour_range
    for plane, value in zip(frame.planes, (32, 128, 128), strict=True):
        deep = pixels.endswith("le")
        plane.update(np.full(plane.buffer_size // (1 + deep), value << 2 * deep, np.uint16 if deep else np.uint8))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=25, width=64, height=64, pix_fmt=pixels)
        stream.codec_context.color_range = colour_range
        container.mux([*stream.encode(frame), *stream.encode()])
    assert decode(tmp_path / "a.mkv")[0][0].mean() == pytest.approx(expected, abs=2.5)


def test_joined_recordings_change_size_and_time_runs_on(tmp_path):
    parts = [[numbered_frame(n, width) for n in span] for width, span in ((96, range(40)), (192, range(40, 70)))]
    joined = b"".join(write_video(tmp_path / "part.ts", part).read_bytes() for part in parts)
    (tmp_path / "a.ts").write_bytes(joined)
    frames, found = decode(tmp_path / "a.ts")
    assert numbers(frames) == list(range(70)) and [frame.shape[1] for frame in frames[39:41]] == [96, 192]
    assert found["clip_start_seconds"] == pytest.approx([0, 0.64, 1.28, 1.92, 2.56])


def test_tags_need_not_be_utf8(tmp_path):
    path = write_video(tmp_path / "a.avi", 3, prepare=lambda stream: stream.container.metadata.update(title="cafXX"))
    path.write_bytes(path.read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert numbers(decode(path)[0]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("failure", "said", "blames_the_file"),
    [
        ("TypeError('no such argument')", r"one of its libraries failed \(TypeError: no such argument", False),
        ("SystemExit(1)", r"one of its libraries failed \(exit status 1", False),
        ("OSError(5, 'Input/output error')", "Input/output error.*Check the disk", False),
        ("av.InvalidDataError(1, 'Invalid data')", "cannot be decoded", True),
    ],
)
def test_only_what_ffmpeg_refuses_is_blamed_on_the_file(tmp_path, monkeypatch, failure, said, blames_the_file):
    path = write_video(tmp_path / "a.mp4", 3)
    (tmp_path / "broken_worker.py").write_text(
        "import av\nfrom vadkit.video import worker\n"
        f"def fail(request): raise {failure}\n"
        "worker.open_reader = fail\nworker.serve(worker._answer)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("vadkit.video.process._WORKER", "broken_worker")
    with pytest.raises(VadkitError, match=said) as raised:
        decode(path)
    assert ("Export it again" in str(raised.value)) == blames_the_file


def test_a_frame_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W10000 H10000 F25:1 C420\nFRAME\n")
    with pytest.raises(VadkitError, match="10000 × 10000, past the limit"):
        decode(tmp_path / "a.y4m")


def test_a_playlist_in_disguise_fetches_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n")
        with pytest.raises(VadkitError):
            decode(tmp_path / "a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(("pattern", "first"), [("{}.png", 0), ("img_{}.JPG", 1)])
def test_frame_folders_sort_numerically(tmp_path, pattern, first):
    for number in range(20):
        Image.fromarray(numbered_frame(number)).save(tmp_path / pattern.format(first + number))
    for stray in ("cover.png", "thumb2.png", "._3.png"):
        Image.new("RGB", (8, 8)).save(tmp_path / stray)
    frames, found = decode(tmp_path, fps=8)
    assert numbers(frames) == list(range(20)) and found["clip_start_seconds"] == [0, 2]
    assert "thumb2.png" in found["warnings"][0]
    assert decode(tmp_path)[1]["clip_start_seconds"] is None


@pytest.mark.parametrize("names_restart", [False, True])
def test_frames_nested_below_a_folder_named_like_a_video_are_one_video(tmp_path, names_restart):
    for number in range(24):
        folder = tmp_path / "a.mp4" / "0" / str(number // 2)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(numbered_frame(number)).save(folder / f"{number % 2 if names_restart else number}.png")
    (source,) = find_sources([tmp_path])
    assert source.id == "a" and numbers(decode(source.path)[0]) == list(range(24))


@pytest.mark.parametrize("system_folder", ["@eaDir", "#recycle", "@Recycle", "$RECYCLE.BIN", "#snapshot"])
def test_the_folders_that_a_nas_keeps_for_itself_hold_no_footage(tmp_path, system_folder):
    previews = [f"{system_folder}/a.mp4/FILM_H.mp4", f"b.mp4/0/{system_folder}/1.png/THUMB_2.png"]
    for name in ["a.mp4", "b.mp4/0/1.png", *previews]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [source.id for source in find_sources([tmp_path])] == ["a", "b"]
    assert len(find_sources([tmp_path / system_folder])) == 1


def test_an_unreadable_image_keeps_its_place(tmp_path):
    for number in range(5):
        Image.fromarray(numbered_frame(number)).save(tmp_path / f"{number}.png")
    (tmp_path / "3.png").write_bytes((tmp_path / "3.png").read_bytes()[:100])
    frames, found = decode(tmp_path)
    assert numbers(frames) == [0, 1, 2, 2, 4] and found["held_frames"] == [[3, 4]]


def test_sixteen_bit_images_are_scaled_and_not_clipped(tmp_path):
    Image.fromarray(np.full((8, 8), 100 << 8, np.uint16)).save(tmp_path / "0.png")
    assert (decode(tmp_path)[0][0] == 100).all()
