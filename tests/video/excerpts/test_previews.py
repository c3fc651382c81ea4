from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.helpers import frame_number, numbered_frame, write_video
from vadkit.data.features.timeline import Row, Timeline
from vadkit.video.excerpts.previews import Excerpt, Still, VideoFile, write_previews


def video_file(path, frames, offset=0.0):
    return VideoFile(path, Timeline.of(Row.FRAME, frames).at_rate(25), offset)


def test_an_excerpt_holds_every_moment_of_two_files_at_its_time(tmp_path):
    paths = [
        write_video(tmp_path / f"{first}.mp4", [*map(numbered_frame, range(first, first + 100))]) for first in (0, 100)
    ]
    excerpt, still = Excerpt(tmp_path / "a.webm", 2, 7), Still(tmp_path / "a.jpg", 6)
    write_previews([video_file(paths[0], 100), video_file(paths[1], 100, offset=4)], [excerpt, still])
    with av.open(str(excerpt.path)) as film:
        shown = {frame_number(frame.to_ndarray(format="rgb24")): frame.time for frame in film.decode(video=0)}
    assert (min(shown), max(shown), np.diff([*shown]).max()) == (50, 174, 2)
    assert [*shown.values()] == pytest.approx([number / 25 - 2 for number in shown], abs=0.002)
    with Image.open(still.path) as image:
        assert frame_number(np.asarray(image)) == 150


@pytest.mark.parametrize(("degrees", "size"), [(0, (192, 64)), (90, (64, 192))])
def test_wide_pixels_are_stretched_and_the_box_with_them(tmp_path, degrees, size):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    path = write_video(tmp_path / "a.mp4", [np.zeros((64, 96, 3), np.uint8)] * 4, prepare=prepare)
    excerpt, still = Excerpt(tmp_path / "a.webm", 0, 1), Still(tmp_path / "a.jpg", 0, (0.5, 0.25, 0.75, 1))
    write_previews([video_file(path, 4)], [excerpt, still])
    with av.open(str(excerpt.path)) as film, Image.open(still.path) as image:
        assert next(film.decode(video=0)).to_image().size == image.size == size
        drawn = Image.fromarray(np.asarray(image)[..., 0] > 100).getbbox()
    assert drawn == pytest.approx((size[0] / 2, size[1] / 4, size[0] * 0.75, size[1]), abs=2)
