from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.data.detections.drawn import footage, write_detections
from vadkit.data.detections.marked import Marked
from vadkit.data.labels.marks import Mark, editing_marks, read_marks
from vadkit.errors import VadkitError

TYPED = "Checked\n Video ;Verdict;START;end;who\ngate/monday;False alarm;83,5;86;Kim\n;;;;\nmonday.mp4;EVENT;12:40\n"


def test_typed_rows_are_read_and_outlast_an_edit(tmp_path):
    (path := tmp_path / "marks.csv").write_text(TYPED)
    typed = [Mark("gate/monday", 83.5, 86, "normal", extra=(("who", "Kim"),)), Mark("monday.mp4", 760, None, "event")]
    assert read_marks(path) == typed
    new = Mark("=gate", 100, 100.125, "event", (0, 2, 3, 4), "fall", "=1+1; twice")
    with editing_marks(path) as marks:
        marks[1:] = [new]
    assert read_marks(path) == [typed[0], new]
    assert all(text in path.read_text() for text in ("Checked", "False alarm;83,5;86;Kim", "'=gate", "'=1+1"))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,1,2,maybe", "no verdict"),
        ("a,5,2,event", "before start"),
        ("a,,2,event", "no start"),
        ("a,soon,,event", "no time"),
        ("a,1,2,event,4,4", "box needs"),
    ],
)
def test_a_bad_row_is_named_and_the_file_is_left_alone(tmp_path, row, cause):
    (path := tmp_path / "marks.csv").write_text(text := f"video,start,end,verdict,x,y\n{row}\n")
    with pytest.raises(VadkitError, match=f"line 2: .*{cause}"), editing_marks(path) as marks:
        marks.clear()
    assert path.read_text() == text


def test_writers_side_by_side_lose_no_mark(tmp_path):
    def add(second):
        with editing_marks(tmp_path / "marks.csv") as marks:
            marks.append(Mark("a", second, None, "event"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(24)))
    assert sorted(mark.start for mark in read_marks(tmp_path / "marks.csv")) == list(range(24))


def test_marks_find_their_videos_and_incidents(tmp_path):
    first = footage("gate/a", (5, 8, 0.9), (20, 24, 0.8), (30, 33, 0.7), (58, 63, 0.6))
    detections = write_detections(tmp_path, first, footage("gate/b", continues="gate/a"), footage("yard/b"))
    marks = [Mark("a.mp4", 0, 25, "normal"), Mark("a", 21, None, "event"), Mark("gate/a", 58, 63, "event")]
    marked = Marked(detections, marks)
    assert [marked.verdict(first, found) for found in first.incidents] == ["normal", "event", None, "event"]
    assert marked.named == {"gate/a", "gate/b"}
    assert [part for _, part in marked.parts[2:]] == [Mark("gate/a", 58, 60, "event"), Mark("gate/b", 0, 3, "event")]
    for video, start, cause in [("b", 1, "could be"), ("c", 1, "no video"), ("a", 760, "lasts 60")]:
        with pytest.raises(VadkitError, match=cause):
            Marked(detections, [Mark(video, start, None, "event")]).refuse_faults()


@pytest.mark.parametrize(
    ("video", "typed"), [("0001", "1"), ("gate/0001", "1"), ("gate ", "gate"), ("a/gate ", "a/gate")]
)
def test_a_name_that_a_spreadsheet_trimmed_finds_its_video(tmp_path, video, typed):
    detections = write_detections(tmp_path, footage(video), footage("0010"))
    assert list(Marked(detections, [Mark(typed, 1, None, "event")]).by_video) == [video]


def test_a_verdict_on_an_incident_outranks_a_moment_that_is_typed_later(tmp_path):
    detections = write_detections(tmp_path, video := footage("a", (5, 9, 0.9)))
    marked = Marked(detections, [Mark("a", 5, 9, "normal"), Mark("a", 6, None, "event")])
    assert marked.verdict(video, video.incidents[0]) == "normal"


def test_incidents_that_overlap_each_get_their_verdict(tmp_path):
    video = footage("a", (5, 6, 0.9), (5, 12, 0.8), (5.5, 6.5, 0.7))
    marked = Marked(write_detections(tmp_path, video), [Mark("a", 5, 12, "normal"), Mark("a", 5, 6, "event")])
    assert [marked.verdict(video, found) for found in video.incidents] == ["event", "normal", "event"]
