from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import vadkit
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.features.timeline import Row
from vadkit.data.labels.marks import read_marks
from vadkit.errors import VadkitError
from vadkit.watch.archive import Archive


def video(number):
    return f"gate/20260301-14050{number}-abcd"


def enter(archive, number):
    excerpt = f"media/{number:020}.mp4"
    found = Incident(
        id=video(number), start=0, end=1, start_frame=0, end_frame=25, score=0.9, peak=0.5, excerpt=excerpt
    )
    rows = {"row": Row.STEP, "borders": [0, 25], "times": [0, 1], "scores": [0.9]}
    began = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=number)
    footage = Footage(id=video(number), run="run", threshold=0.5, began=began, incidents=[found], **rows)
    archive.enter(footage, {excerpt: bytes(100_000)}, print, {})
    return [int(each[-6]) for each in Detections.read(archive.folder).videos]


def test_the_oldest_incidents_go_when_the_folder_is_full_but_none_with_marks(tmp_path):
    with closing(Archive(tmp_path, 350_000)) as archive:
        assert [enter(archive, number) for number in range(4)][-1] == [1, 2, 3]
    (marks := tmp_path / "marks.csv").write_text(
        f"video,start,end,verdict\n{video(1)},0,1,event\n{video(3)},0,,normal\n"
    )
    with closing(Archive(tmp_path, 350_000)) as archive:
        assert enter(archive, 4) == [1, 3, 4]
        archive.max_bytes = 250_000
        assert enter(archive, 5) == [1, 3, 5]
        assert [mark.video for mark in read_marks(marks)] == [video(1), video(3)]
        marks.write_text("no marks that can be read")
        archive.max_bytes = 1
        assert enter(archive, 6) == [1, 3, 5, 6]
    assert [len(list(tmp_path.glob(pattern))) for pattern in ("media/*", "records/*/*", "scores/*/*")] == [4, 4, 4]


def test_a_watch_goes_on_after_forget_and_after_records_are_deleted(tmp_path):
    with closing(Archive(tmp_path, 1e9)) as archive:
        assert [enter(archive, number) for number in range(3)][-1] == [0, 1, 2]
        vadkit.forget(tmp_path, video(1))
        archive.refresh()
        assert enter(archive, 3) == [0, 2, 3]
        assert all(path.is_dir() or video(1).encode() not in path.read_bytes() for path in tmp_path.rglob("*"))
    (tmp_path / "records" / f"{video(0)}.json").unlink()
    with closing(Archive(tmp_path, 1e9)) as archive:
        assert enter(archive, 4) == [2, 3, 4]
    assert [found.number for _, found in Detections.read(tmp_path).ranked()] == [3, 4, 5]


def test_a_deleted_summary_is_made_again_and_a_damaged_one_only_delays_the_evidence(tmp_path):
    with closing(Archive(tmp_path, 1e9)) as archive:
        enter(archive, 0)
        with pytest.raises(VadkitError, match="another vadkit is writing it"):
            Archive(tmp_path, 1e9)
    (tmp_path / "status.json").touch()
    (tmp_path / "detections.json").write_text("")
    with closing(Archive(tmp_path, 1e9)) as archive:
        assert "evidence is not being kept" in archive.trouble and "detections.json" in archive.trouble
        with pytest.raises(VadkitError):  # by the reading in `enter`, after the archive has taken the video
            enter(archive, 1)
        (tmp_path / "detections.json").unlink()
        assert enter(archive, 2) == [0, 1, 2]
        assert archive.prolong(video(2), 90).number == 3
    assert Detections.read(tmp_path).videos[video(2)].incidents[0].end == 90
