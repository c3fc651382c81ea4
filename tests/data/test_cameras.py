import pytest

from vadkit import VadkitError
from vadkit.data.cameras import Camera, IgnoredRegions, camera_among, camera_of, ignored_cells


@pytest.mark.parametrize(
    ("video", "camera"),
    [
        ("normal/Train001", ""),
        ("normal/gate/0001", "gate"),
        ("normal/gate/2026-03-01/14-05-00", "gate"),
        ("normal/gate/2026-03-02/MOVI0001", "gate"),
        ("normal/gate/2026/03/01/a", "gate"),
        ("normal/2026-03-01/14/gate/05.00", "gate"),
        ("2026-03-01/15/yard/59.50", "yard"),
        ("normal/cam_100001_20260301_140500", "cam_100001"),
        ("normal/cam_100002_20260301_140503", "cam_100002"),
        ("normal/gate_20260301_140500_0001", "gate"),
        ("train/normal/site/gate/20260301_140500", "site/gate"),
    ],
)
def test_a_camera_is_what_an_id_says_besides_label_split_and_time(video, camera):
    assert camera_of(video) == camera


def test_the_folders_above_an_input_name_its_camera_only_if_the_run_knows_it():
    assert camera_among(["gate", "yard"], "0001", "/nvr/gate/2026-03-01/0001.mp4") == "gate"
    assert camera_among(["gate", "yard"], "0001", "/nvr/tailgate/0001.mp4") == ""


def test_a_region_covers_the_cells_that_it_touches_in_a_stream_of_any_size():
    camera = Camera().ignoring([(0, 0, 120, 25)], (360, 240))
    assert ignored_cells(camera.ignored, (10, 9)).sum() == 2 * 3
    with pytest.raises(VadkitError, match="whole picture"):
        ignored_cells(camera.ignoring([(0, 0, 360, 240)], (360, 240)).ignored, (10, 9))


def test_a_region_is_one_cameras_or_every_cameras():
    regions = IgnoredRegions.read(["gate: 0,0,4,4", (1, 2, 3, 4)])
    assert (len(regions.of("gate")), regions.of("yard")) == (2, [(1, 2, 3, 4)])
    assert IgnoredRegions.read(regions.spellings()) == regions
    with pytest.raises(VadkitError, match=r"names the camera gate, but .* yard"):
        regions.check_names({"yard"})
