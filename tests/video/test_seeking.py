import numpy as np
import pytest

from tests.helpers import frame_number, write_video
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
