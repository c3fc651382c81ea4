"""Spare cores change when a step comes, and nothing in it."""

import itertools

import av
import numpy as np
import psutil
import pytest

from vadkit.scene.measuring import flow_helpers
from vadkit.scene.measuring.looks import LookCutter
from vadkit.video.readers.base import Frame


@pytest.fixture(scope="module")
def frames(shared):
    """People walk. Frames are repeated here and there, so that some pairs that were expected are not wanted."""
    with av.open(str(shared / "ucsd-ped2/videos/Train001.mp4")) as container:
        walking = [each.to_ndarray(format="rgb24") for each in itertools.islice(container.decode(video=0), 0, 80, 2)]
    return [*walking[:15], *[walking[14]] * 2, *walking[15:25], *[walking[24]] * 8, *walking[25:]]


def helpers():
    return [child for child in psutil.Process().children() if flow_helpers.__name__ in child.cmdline()]


def measure(frames, spare_cores, at_frame_20=lambda: None):
    cutter, steps = LookCutter(spare_cores), []
    for number, frame in enumerate(frames):
        steps += cutter.push(Frame(number / 5, frame.view))
        if number == 20:
            at_frame_20()
    return steps + cutter.finish()


@pytest.mark.parametrize(("spare_cores", "is_killed"), [(1, False), (7, False), (1, True)])
def test_helpers_give_the_steps_of_one_core_and_end_with_the_video(frames, monkeypatch, spare_cores, is_killed):
    monkeypatch.setattr(flow_helpers, "_PAIRS_BEFORE_HELP", 3)

    def check_helpers():
        assert len(helpers()) == min(spare_cores, 2)
        if is_killed:
            helpers()[0].kill()

    alone, helped = measure(frames, 0), measure(frames, spare_cores, check_helpers)
    for expected, found in zip(alone, helped, strict=True):
        assert found[:4] == expected[:4] and np.array_equal(found.cells, expected.cells)
        assert np.array_equal(found.tracks, expected.tracks) and np.array_equal(found.pictures, expected.pictures)
    assert not helpers()
