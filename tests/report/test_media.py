import errno
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import vadkit
from tests.helpers import flashing_frames, frame_number, write_video
from vadkit.data.features.timeline import Row, Timeline
from vadkit.report import media
from vadkit.video.readers import seeking

WANTED = [3, 4, 39, 41, 58, 118, 119]


@pytest.mark.parametrize(
    ("name", "options", "seeks"),
    [
        ("a.mp4", {"x264-params": "open-gop=1"}, True),
        ("a.ts", {}, True),
        ("a.mkv", {"times": [number + number // 7 * 3 for number in range(120)]}, True),
        ("a.avi", {"codec": "mpeg4", "bf": "2"}, False),
        ("a.h264", {}, False),
    ],
)
def test_the_frames_read_are_those_that_extraction_counted(tmp_path, monkeypatch, name, options, seeks):
    path = write_video(tmp_path / name, 120, g="20", **options)
    if seeks:
        monkeypatch.delattr(seeking, "_count")
    pictures = seeking.read_pictures(path, WANTED, frames=120, fps=25)
    assert [frame_number(picture.to_rgb((96, 64))) for picture in pictures] == WANTED


def test_frames_held_over_damage_are_counted(tmp_path):
    path = write_video(tmp_path / "a.ts", 120, g="10", bf="0")
    packets = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188)
    path.write_bytes(np.delete(packets, slice(len(packets) // 3, len(packets) // 2), 0).tobytes())
    assert [frame_number(each.to_rgb((96, 64))) for each in seeking.read_pictures(path, [110], frames=120, fps=25)] == [
        110
    ]


@pytest.mark.parametrize(("degrees", "size"), [(0, (192, 64)), (90, (64, 192))])
def test_wide_pixels_are_stretched_and_the_box_with_them(tmp_path, degrees, size):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    path = write_video(tmp_path / "a.mp4", [np.zeros((64, 96, 3), np.uint8)] * 4, prepare=prepare)
    excerpt = media.Excerpt.of("a", range(4), (0,), np.tile([0.5, 0.25, 0.75, 1], (4, 1)))
    media.write_excerpts(path, [excerpt], tmp_path, Timeline.of(Row.FRAME, 4).at_rate(25))
    with av.open(str(tmp_path / excerpt.video_file)) as film, Image.open(tmp_path / excerpt.still_files[0]) as still:
        for image in next(film.decode(video=0)).to_image(), still:
            assert image.size == size
            drawn = Image.fromarray(np.asarray(image)[..., 0] > 100).getbbox()
            assert drawn == pytest.approx((size[0] / 2, size[1] / 4, size[0] * 0.75, size[1]), abs=2)


def test_a_full_disk_under_an_excerpt_is_named_and_loses_no_incident(flash_run, tmp_path, monkeypatch):
    def publish(path, _content):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(media, "publish", publish)
    video = write_video(tmp_path / "a.mp4", flashing_frames(64, (16, 48)))
    result = vadkit.detect(flash_run, video, out=tmp_path / "out", threshold=0.5, engine="torch", progress=False)
    assert len(result["incidents"]) == 1 and "excerpt" not in result["incidents"][0]
    assert any("-0.jpg: No space left" in warning for warning in result["warnings"])
