from datetime import datetime

import pytest

from vadkit import VadkitError
from vadkit.data.clock_time import Recorded, join_consecutive, parse_start_time, time_in_name

AFTERNOON = datetime(2026, 3, 1, 14, 5)


@pytest.mark.parametrize(
    "path",
    [
        "cam3_20260301_140500.mp4",
        "gate-2026-03-01T14-05-00.mkv",
        "ch01_20260301140500_20260301141000.mp4",
        "Camera 2026-03-01 at 02.05.00 PM.mov",
        "recordings/2026-03-01/14/gate/05.00.mp4",
        "2026-03-01/001/dav/14/14.05.00-14.10.00[M][0@0][0].dav",
    ],
)
def test_recorders_names_give_the_time(path):
    assert time_in_name(path)[0].replace(tzinfo=None) == AFTERNOON


@pytest.mark.parametrize(
    "path", ["clip_20260301.mp4", "20261301_140500.mp4", "export-20260301-140500/a.mp4", "01-03-2026_14-05-00.mp4"]
)
def test_no_time_is_guessed(path):
    assert time_in_name(path) is None


def test_a_start_time_as_people_type_it():
    assert {
        parse_start_time(text) for text in ("2026-03-01 14:05", " 2026/03/01  14:05:00", "2026-03-01t14:05:00")
    } == {AFTERNOON}
    with pytest.raises(VadkitError, match="the year first"):
        parse_start_time("01/03/2026 14:05")


def test_only_one_cameras_files_without_a_gap_are_joined():
    names = ["a_20260301_140500", "a_20260301_140510", "a_20260301_140600", "b_20260301_140520", "plain"]
    joined = join_consecutive([Recorded(name, f"/{name}.mp4", None, 10.0, (320, 240)) for name in names], None)
    assert sorted(map(list, joined)) == [names[:2], *([name] for name in names[2:])]
