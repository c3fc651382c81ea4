import csv
import errno
import json
from dataclasses import replace

import pytest

from vadkit.data.labels import marks as module
from vadkit.data.labels.marks import Mark, editing_marks, forget_marks, read_marks, secure_marks, withdrawn_marks
from vadkit.errors import VadkitError

A, B, C, D = (Mark(video, 1, 2, "event") for video in "abcd")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "marks.csv"


def change(path, add=(), remove=()):
    with editing_marks(path) as marks:
        marks[:] = [*(mark for mark in marks if mark not in remove), *add]


@pytest.mark.parametrize("is_typed", [True, False])
def test_a_spreadsheet_that_saves_over_the_pages_marks_loses_neither_set(path, is_typed):
    if is_typed:
        path.write_text("video,start,end,verdict\na,1,2,event\nb,1,2,event\n")
    else:
        change(path, [A, B])
    opened = path.read_text()
    change(path, [C, replace(A, verdict="normal")], [A])
    for _ in range(2):  # it stays open, and is saved again
        path.write_text("".join(line for line in opened.splitlines(True) if line[0] != "b") + "d,1,2,event\n")
        assert secure_marks(path) == [D, C, replace(A, verdict="normal")]
        assert [row["video"] for row in csv.DictReader(path.read_text().splitlines())] == ["d", "c", "a"]
    assert withdrawn_marks(path) == {A.digest, B.digest}


def test_a_row_that_is_deleted_by_hand_goes_and_stays_in_the_history(path):
    change(path, [A])
    change(path, [B])
    path.write_text(typed := "".join(path.read_text().splitlines(True)[:2]))
    assert secure_marks(path) == [A] and path.read_text() == typed
    last = json.loads(path.with_name("marks-history.json").read_text())["changes"][-1]
    assert (last["by"], last["removed"][0]["video"]) == ("editor", "b")


def test_notes_and_own_columns_outlast_a_changed_verdict_and_its_undoing(path):
    path.write_text('video,start,verdict,note,who,,who\na,0:02,event,"one,\r\ntwo",Kim,x,Lee\n')
    (old,) = read_marks(path)
    assert old.note == "one,\ntwo"
    change(path, [new := replace(old, verdict="normal")], [old])
    assert read_marks(path) == [new] and '"one,\ntwo",Kim,x,Lee' in path.read_text()
    change(path, [old], [new])
    assert read_marks(path) == [old]


@pytest.mark.parametrize("video", ["gate ", " gate", "0001", "a\nb", "=1", "'"])
def test_any_name_is_read_back(path, video):
    change(path, [mark := Mark(video, 1, None, "event")])
    assert read_marks(path) == [mark]


def test_what_a_spreadsheet_garbled_is_restored(path):
    path.write_text("video,start,end,verdict\n0001,0:02,0:05,event\n")
    secure_marks(path)
    path.write_text("video,start,end,verdict\n1,00:02:00,00:05:00,event\n1,00:07:00,,event\n")
    assert set(secure_marks(path)) == {Mark("0001", 2, 5, "event"), Mark("1", 420, None, "event")}
    assert "0001,2,5,event" in path.read_text()


def test_a_garbled_row_does_not_bring_back_a_mark_that_was_undone(path):
    change(path, [mark := Mark("0001", 1, 2, "event")])
    opened = path.read_text()
    change(path, [A], [mark])
    path.write_text(opened.replace("0001", "1"))
    assert secure_marks(path) == [A]


def test_a_failed_write_changes_nothing(path, monkeypatch):
    def publish(path, _content):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    change(path, [A])
    monkeypatch.setattr(module, "publish", publish)
    with pytest.raises(VadkitError, match="No space"):
        change(path, [B], [A])
    path.write_text(path.read_text() + "c,1,2,event\n")
    assert secure_marks(path) == [A, C]


def test_a_forgotten_mark_leaves_the_history_too(path):
    change(path, [A, secret := Mark("visitor", 1, 2, "event")])
    change(path, [], [secret])
    forget_marks(path, lambda mark: mark.video == "visitor")
    assert all("visitor" not in file.read_text() for file in path.parent.iterdir())
    assert (read_marks(path), withdrawn_marks(path)) == ([A], {secret.digest})
