import os
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vadkit import VadkitError
from vadkit.data.clock_time import (
    Recorded,
    join_consecutive,
    parse_start_time,
    spell_time,
    time_at,
    time_in_name,
    without_times,
)
from vadkit.data.detections.incident import Incident

AFTERNOON = datetime(2026, 3, 1, 14, 5)


@contextmanager
def local_zone(name):
    try:
        with mock.patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()


def recordings(names, seconds=2.0, given=None):
    return join_consecutive([Recorded(name, f"/{name}.mp4", None, seconds, (320, 240)) for name in names], given)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("Gate/2026-03-01/2026-03-01T14-05-00 motion.mp4", "2026-03-01T14:05:00"),
        ("Camera 2026-03-01 at 2.05.00\u202fPM.mov", "2026-03-01T14:05:00"),
        ("gate_20260301_140500Zone1.mp4", "2026-03-01T14:05:00"),
        ("gate_20260301_140500-0001.mp4", "2026-03-01T14:05:00"),
        ("gate_20260301_140500.264", "2026-03-01T14:05:00"),
        ("gate_2026-03-01_09.00.00-10.00.00.mp4", "2026-03-01T09:00:00"),
        ("cam_201001_20200301_140500.mp4", "2020-03-01T14:05:00"),
        ("gate_2026-03-01T14:05:00+01:00.mp4", "2026-03-01T14:05:00+01:00"),
        ("gate_2026-03-01T14:05:00.000Z.mp4", "2026-03-01T14:05:00+00:00"),
        ("gate_2026-03-01T14:05:00-05.mp4", "2026-03-01T14:05:00-05:00"),
        ("gate 2026-03-01 14.05.00 GMT+1.mp4", "2026-03-01T14:05:00+01:00"),
        ("gate 2026-03-01 14.05.00 UTC+10.mp4", "2026-03-01T14:05:00+10:00"),
        ("gate/2026-03-01_14-05-00-123456-+0700.mp4", "2026-03-01T14:05:00.123456+07:00"),
        ("recordings/2026-07-01/02/gate/06.56.mp4", "2026-07-01T02:06:56+00:00"),
        ("1772373900-1772373902.mp4", "2026-03-01T14:05:00+00:00"),
    ],
)
def test_recorders_names_give_the_time(path, expected):
    assert time_in_name(path).isoformat() == expected


@pytest.mark.parametrize(
    "path",
    [
        *("clip_20260301.mp4", "20261301_140500.mp4", "20260230_140500.mp4", "export-20260301-140500/a.mp4"),
        *("01-03-2026_14-05-00.mp4", "2026-03-01/01-03-26_14-05-00.mp4", "2026-03-01_2026-03-02.mp4"),
        *("2026-03-01/2026-03-01.mp4", "2026-03-01/000123.mp4", "20260301_1405_01.mp4", "SN1772373900.mp4"),
        *("1600000001_1772373900.mp4", "1772373900/a.mp4", "1/2026-03-01/123456/123456-video.mp4"),
    ],
)
def test_no_time_is_guessed(path):
    assert time_in_name(path) is None


# `t` and `end` are by the recorder's own clock, and `u` is the same instant as `t` in UTC.
BY_THE_CLOCK = [
    "{camera}_{t:%Y%m%d_%H%M%S}",
    "{camera}/{t:%Y-%m-%d/%Y-%m-%dT%H-%M-%S} motion",
    "{camera}/{t:%Y-%m-%d/%H-%M-%S}",  # ZLMediaKit
    "{t:%Y-%m-%d}/{camera}/{t:%H.%M.%S}",
    "{t:%Y/%m/%d}/{camera}_00_{t:%Y%m%d%H%M%S}",  # Reolink, by FTP
    "{camera}/Mp4Record/{t:%Y-%m-%d}/RecM02_DST{t:%Y%m%d_%H%M%S}_{end:%H%M%S}_6D28808_{t:%S%M}A8",
    "{camera}_{t:%Y%m%d%H%M%S}_{end:%Y%m%d%H%M%S}",  # Hikvision
    "{camera}/{t:%Y-%m-%d}/001/dav/{t:%H/%H.%M.%S}-{end:%H.%M.%S}[M][0@0][0]",  # Dahua
    "exports/{camera}_{t:%Y%m%d_%H%M%S}-{end:%Y%m%d_%H%M%S}_x{t:%S}k{t:%M}",  # Frigate
    "{t:%Y-%m/%d/%H}/{camera}/{t:%M.%S}",  # Frigate before 0.12
    "{camera}/{t:%Y%m%d%p}/{camera}-{t:%Y%m%d-%H%M%S}-{unix}000-1",  # Synology
    "{camera} {t:%Y-%m-%d at %I.%M.%S %p}",
    "{camera} - {t:%Y-%m-%d, %Hh%Mm%Ss}",
    "{t:%Y-%m-%d_%H-%M-%S}-{camera}",
    "{camera}/{t:%Y_%m%d_%H%M%S}",
]
WITH_A_ZONE = [
    "recordings/{u:%Y-%m-%d/%H}/{camera}/{u:%M.%S}",  # Frigate
    "clips/{camera}-{unix}.000000-a{t:%S}z{t:%M}",
    "{camera}/{t:%Y-%m-%d_%H-%M-%S-%f-%z}",  # MediaMTX
    "{camera}/{u:%Y-%m-%d_%H-%M-%S-%f}-Z",
    "{camera}.{u:%Y%m%d_%H%M%S}Z",  # Blue Iris
    "{camera}_{t:%Y-%m-%dT%H_%M_%S%z}",  # Blink
    "{camera} - {t:%Y-%m-%d - %H.%M.%S%z}",  # UniFi Protect's downloader
    "{camera}_{t:%Y-%m-%d_%H-%M-%S%z}",  # vadkit clip
    "{camera}/{iso}",
    "{camera}/{u:%Y-%m-%dT%H-%M-%S}-000Z",
    "{camera}/PXL_{u:%Y%m%d_%H%M%S}000",
    "{camera}/{unix}-{unix_end}",  # Tapo
]
ZONES = ["UTC", "America/New_York", "America/St_Johns", "Europe/Berlin", "Asia/Kathmandu", "Pacific/Auckland"]
instants = st.integers(1_520_000_000, 1_760_000_000)


def name_of(layout, camera, unix, zone):
    start, end = (datetime.fromtimestamp(each, ZoneInfo(zone)) for each in (unix, unix + 600))
    times = {"t": start, "end": end, "u": start.astimezone(UTC), "iso": start.isoformat()}
    return layout.format(camera=camera, unix=unix, unix_end=unix + 600, **times)


@settings(max_examples=100)
@given(
    instants,
    instants,
    st.sampled_from(ZONES),
    st.sampled_from(["gate", "Zone 2", "cam3", "ch01", "cam_100001", "cam_201001", "2019x", "192.168.1.20", "PMS"]),
    st.sampled_from(["", "/srv/nvr/", "backup 2025-12-31/", "export-20251231-235959/"]),
)
def test_a_recorders_name_gives_its_instant_back(unix, another, zone, camera, above):
    for layout in [*BY_THE_CLOCK, *WITH_A_ZONE]:
        name, expected = name_of(layout, camera, unix, zone), datetime.fromtimestamp(unix, ZoneInfo(zone))
        found = time_in_name(f"{above}{name}.mp4")
        if layout in WITH_A_ZONE:
            assert found.tzinfo and found.timestamp() == unix, name
        else:
            assert found == expected.replace(tzinfo=None), name
        assert camera in without_times(name) == without_times(name_of(layout, camera, another, zone)), name


@pytest.mark.parametrize(
    ("video", "expected"),
    [
        ("normal/gate/2026-03-01/14-05-00", "normal/gate"),
        ("2026-03-01/14/gate/05.00", "gate"),
        ("cam_100002_20260301_140500", "cam_100002"),
        ("20260301_140500_100002", "100002"),
        *((f"gate_20260301_140500_{each}", "gate") for each in ("0001", "A1B2C3D4", "motion")),
        *((f"20260301_140500_{each}", each) for each in ("ch1", "cam2", "gate", "2", "cafe", "ACCC8E123456")),
        ("2026/03/01/gate/clip7", "gate/clip7"),
        ("Front Door - 2-9-2020, 11.21.12pm", "Front Door"),
        ("gate/14-05-00", "gate"),
        ("20260301_140500", ""),
        ("Abuse/Abuse028_x264", "Abuse/Abuse028_x264"),
        ("01_0014", "01_0014"),
    ],
)
def test_an_id_without_its_times(video, expected):
    assert without_times(video) == expected


def test_a_start_time_as_people_type_it():
    assert {
        parse_start_time(text) for text in ("2026-03-01 14:05", " 2026/03/01  14:05:00", "2026-03-01t14:05:00")
    } == {AFTERNOON}
    with pytest.raises(VadkitError, match="the year first"):
        parse_start_time("01/03/2026 14:05")


def test_an_instant_is_shown_as_local_time_with_its_offset():
    with local_zone("America/New_York"):
        assert spell_time(time_in_name("2026-07-01/02/gate/06.56.mp4")) == "2026-06-30 22:06:56-04:00"
        assert spell_time(AFTERNOON) == "2026-03-01 14:05:00"
        assert time_at(datetime(2026, 3, 8, 1, 59, 58), 5) == datetime(2026, 3, 8, 3, 0, 3)
        assert time_at(datetime(2026, 3, 8, 2, 30), 5) == datetime(2026, 3, 8, 2, 30, 5)


@pytest.mark.parametrize(
    ("created", "expected"),
    [("2026-07-01T02:06:56.5+00:00", "2026-06-30 22:06:56-04:00"), ("2026-07-01T09:13:07Z", "2026-07-01 02:06:56")],
)
def test_frigates_export_takes_its_zone_from_a_container_that_agrees(created, expected):
    video = Recorded("gate", "/gate_20260701_020656-20260701_020756_k3x9ab.mp4", created, 60.0, (320, 240))
    with local_zone("America/New_York"):
        assert spell_time(join_consecutive([video], None)[0]["gate"]) == expected


def test_an_incidents_row_has_the_local_time():
    found = Incident(start=4.0, end=5.0, start_frame=100, end_frame=125, score=1.0, peak=4.5)
    with local_zone("Europe/Berlin"):
        assert found.to_row(datetime(2026, 3, 29, 0, 59, 58, tzinfo=UTC))["time"] == "2026-03-29T03:00:02.000+02:00"


def test_only_one_cameras_files_without_a_gap_are_joined():
    names = ["a_20260301_140500", "a_20260301_140510", "a_20260301_140600", "b_20260301_140520", "plain"]
    names += ["cam_100001_20260301_140500", "cam_100002_20260301_140510"]
    assert sorted(map(list, recordings(names, 10.0))) == sorted([names[:2], *([name] for name in names[2:])])


@pytest.mark.parametrize(
    "times",
    [
        ["20260308_015958", "20260308_030000"],
        ["20261101_015956", "20261101_015958", "20261101_010000", "20261101_010002"],
        ["20261101_015958", "20261101_020000"],
    ],
)
def test_files_on_either_side_of_a_change_of_the_clocks_are_one_recording(times):
    names = [f"gate_{each}" for each in times]
    with local_zone("America/New_York"):
        (recording,) = recordings(names)
        assert list(recording) == names
        assert [f"{time_at(began):%Y%m%d_%H%M%S}" for began in recording.values()] == times
    with local_zone("Asia/Tokyo"):
        assert len(recordings(names)) == (1 if times[-1].endswith("020000") else 2)


def test_a_given_start_keeps_the_true_distances():
    with local_zone("America/New_York"):
        (recording,) = recordings(["gate_20260308_015958", "gate_20260308_030000"], given=AFTERNOON)
    assert list(recording.values()) == [AFTERNOON, AFTERNOON + timedelta(seconds=2)]
