import json

import av
import numpy as np
import pytest
from msgspec.structs import replace

import vadkit
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import frame_number, numbered_frame, write_video
from vadkit.cli import main
from vadkit.video.sources import describe_source


def pictures(path):
    """Give what a player shows, which must be all that the file holds."""
    with av.open(str(path)) as container:
        shown = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    with av.open(str(path), options={"ignore_editlist": "1"}) as container:
        assert sum(packet.size > 0 for packet in container.demux(video=0)) == len(shown)
    return shown


@pytest.mark.parametrize(
    ("name", "codec", "copied"),
    [("a.mp4", "libx264", True), ("a.mkv", "libx264", True), ("a.ts", "libx264", True), ("a.avi", "ffv1", False)],
)
def test_an_incident_across_two_files_is_one_mp4_of_just_its_frames(tmp_path, name, codec, copied):
    files = [
        write_video(tmp_path / f"{first}{name}", [*map(numbered_frame, range(first, first + 100))], codec=codec, g="20")
        for first in (0, 100)
    ]
    first = footage("gate/a", (3.2, 5, 0.9), seconds=4, source=describe_source(files[0]))
    write_detections(
        tmp_path / "d", first, footage("gate/b", seconds=4, continues="gate/a", source=describe_source(files[1]))
    )
    result = vadkit.export_incident(tmp_path / "d", 1, out=tmp_path / "out", margin=0.4)
    assert (result["file"], result["copied"]) == (str(tmp_path / "out" / "gate-a_0h00m03.2s.mp4"), copied)
    made, first = pictures(result["file"]), 60 if copied else 70
    assert [*map(frame_number, made)][: 135 - first] == [*range(first, 135)] and len(made) < 140 - first
    assert result["seconds_before"] == pytest.approx(3.2 - first / 25)
    difference = np.abs(np.array(made[: 100 - first], int) - pictures(files[0])[first:]).mean()
    assert difference == 0 if copied else difference < 3


@pytest.mark.parametrize(
    ("options", "frames"),
    [({"g": "250"}, (175, 300)), ({"x264-params": "open-gop=1:keyint=40:scenecut=0"}, (160, 300))],
)
def test_no_earlier_footage_hides_in_the_file(tmp_path, options, frames):
    source = write_video(tmp_path / "a.mp4", [numbered_frame(number % 250) for number in range(300)], **options)
    write_detections(tmp_path / "d", footage("a", (9, 10, 0.9), seconds=12, source=describe_source(source)))
    made = pictures(vadkit.export_incident(tmp_path / "d", 1, out=tmp_path)["file"])
    assert [*map(frame_number, made)] == [number % 250 for number in range(*frames)]


@pytest.mark.parametrize(("margin", "seconds"), [(0, 2), (1, 4)], ids=["encoded", "copied"])
def test_sound_and_the_upright_picture_are_kept(tmp_path, margin, seconds):
    with av.open(str(source := tmp_path / "a.mov"), "w") as container:
        video, sound = container.add_stream("libx264", 25, width=96, height=64), container.add_stream("aac", 8000)
        video.set_display_rotation(90)
        for number in range(100):
            container.mux(video.encode(av.VideoFrame.from_ndarray(numbered_frame(number))))
            samples = av.AudioFrame.from_ndarray(np.zeros((2, 320), np.float32), "fltp", "stereo")
            samples.sample_rate, samples.pts = 8000, 320 * number
            container.mux(sound.encode(samples))
        container.mux([*video.encode(), *sound.encode()])
    write_detections(tmp_path / "d", footage("a", (1, 3, 0.9), seconds=4, source=describe_source(source)))
    with av.open(vadkit.export_incident(tmp_path / "d", 1, out=tmp_path, margin=margin)["file"]) as made:
        frame = next(made.decode(video=0))
        assert (frame.rotation, frame.width) == ((90, 96) if margin else (0, 64))
        assert made.streams.audio[0].duration / 8000 == pytest.approx(seconds, abs=0.3)


def test_the_command_names_camera_and_time_and_refuses_other_footage(folder, tmp_path, capsys):
    assert main(["clip", str(folder), "2", "--out", str(tmp_path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["file"] == str(tmp_path / "gate_2026-03-02_14-05-14.mp4")
    source = write_video(tmp_path / "a.mp4", 25)
    write_detections(folder, footage("a", (0, 1, 0.1), seconds=1, source=describe_source(source)))
    with pytest.raises(vadkit.VadkitError, match="footage itself"):
        vadkit.export_incident(folder, 4, out=source)
    write_video(source, 25, seed=1)
    for number, cause in (3, "is gone"), (4, "has changed"), (5, "no incident 5"):
        with pytest.raises(vadkit.VadkitError, match=cause):
            vadkit.export_incident(folder, number, out=tmp_path)


def test_without_a_source_the_cut_from_the_stream_is_handed_over(tmp_path):
    video = footage("gate/1", (1, 2, 0.9))
    video.incidents = [replace(video.incidents[0], excerpt="media/cut.mp4")]
    write_detections(tmp_path, video)
    cut = write_video(tmp_path / "media" / "cut.mp4", 5)
    vadkit.export_incident(tmp_path, 1, out=tmp_path / "out.mp4")
    assert (tmp_path / "out.mp4").read_bytes() == cut.read_bytes()


def test_an_export_replaces_no_other_of_the_same_name(tmp_path):
    source = describe_source(write_video(tmp_path / "a.mp4", 100))
    write_detections(tmp_path / "d", footage("a", (1, 2, 0.9), (1, 3, 0.8), seconds=4, source=source))
    files = [vadkit.export_incident(tmp_path / "d", number, out=tmp_path, margin=0)["file"] for number in (1, 2, 1)]
    assert files[0] == files[2] and [len(pictures(file)) for file in files] == [25, 50, 25]


def test_sound_that_an_mp4_cannot_hold_is_left_out(tmp_path):
    with av.open(str(source := tmp_path / "a.mkv"), "w") as container:
        video, sound = container.add_stream("libx264", 25, width=96, height=64), container.add_stream("mp3", 8000)
        samples = av.AudioFrame.from_ndarray(np.zeros((2, 8000), np.float32), "fltp", "stereo")
        samples.sample_rate, samples.pts = 8000, 0
        frames = [av.VideoFrame.from_ndarray(numbered_frame(number)) for number in range(25)]
        for frame in [*frames, None]:
            container.mux(video.encode(frame))
        container.mux([*sound.encode(samples), *sound.encode()])
    write_detections(tmp_path / "d", footage("a", (0, 1, 0.9), seconds=1, source=describe_source(source)))
    result = vadkit.export_incident(tmp_path / "d", 1, out=tmp_path)
    assert result["copied"] and len(pictures(result["file"])) == 25
