import errno
import os
import shutil
from contextlib import suppress

import numpy as np
import pytest
from msgspec.structs import replace

import vadkit
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import flashing_frames, write_store, write_video
from vadkit.cli import main
from vadkit.data.detections.folder import Detections
from vadkit.data.labels.marks import read_marks
from vadkit.video.sources import describe_source


def test_nothing_of_a_forgotten_video_is_left(flash_run, tmp_path, capsys):
    videos, out = tmp_path / "videos", tmp_path / "out"
    for seed, name in enumerate(["secret/visitor", "gate/gone", "gate/changed"]):
        write_video(videos / f"{name}.mp4", flashing_frames(64, (16, 48), seed=seed))
    vadkit.detect(flash_run, videos, out=out, threshold=0.5, engine="torch", progress=False)
    store = shutil.copytree(next(out.glob("features/*")), tmp_path / "store")
    (out / "marks.csv").write_text("video,start,verdict\nvisitor.mp4,1,event\ngone,1,normal\n")
    (videos / "gate/gone.mp4").unlink()
    write_video(videos / "gate/changed.mp4", 8)
    assert len([*out.glob("media/*")]) == 12

    for wrong in "nobody", tmp_path / "another day" / "visitor.mp4", "":
        with pytest.raises(vadkit.VadkitError, match="Nothing was removed"):
            vadkit.forget(out, ["gone", wrong])
    assert main(["forget", str(out), str(videos / "secret"), "--also", str(store)]) == 0
    assert capsys.readouterr().out.count("source gone: gate/gone\n  source changed: gate/changed") == 2
    for path in [*out.rglob("*"), *store.rglob("*")]:
        assert "secret" not in path.name and (path.is_dir() or b"visitor" not in path.read_bytes())
    assert len([*out.glob("media/*")]) == 8 and (videos / "secret/visitor.mp4").exists()
    assert [mark.video for mark in read_marks(out / "marks.csv")] == ["gone"]

    assert vadkit.forget(out, "changed", gone=True)["folders"][str(out)]["removed"] == ["gate/changed"]
    assert vadkit.forget(out, "gone")["folders"][str(out)]["removed"] == ["gate/gone"]
    assert not [*out.glob("media/*")] and "No incident in 0 videos" in (out / "report.html").read_text()
    assert list(vadkit.open_features(store)) == ["gate/changed", "gate/gone"]


@pytest.fixture
def marked(tmp_path):
    """Two videos with a mark and an excerpt each."""
    videos = [footage(name, (1, 2, 0.9)) for name in "ab"]
    for number, video in enumerate(videos):
        video.incidents = [replace(video.incidents[0], excerpt=f"media/{number:020}.mp4")]
    write_detections(tmp_path, *videos)
    (tmp_path / "media").mkdir()
    for video in videos:
        (tmp_path / video.incidents[0].excerpt).write_bytes(b"footage")
    (tmp_path / "marks.csv").write_text("video,start,verdict\na,1,event\nb,1,event\n")
    return tmp_path


@pytest.mark.parametrize(("cause", "left"), [(errno.ENOSPC, ["b"]), (errno.EIO, ["a", "b"])], ids=["full", "broken"])
def test_forget_makes_room_for_itself_or_else_removes_nothing(marked, monkeypatch, cause, left):
    def write(*arguments):
        if (marked / f"media/{0:020}.mp4").exists():
            raise OSError(cause, os.strerror(cause))
        return real(*arguments)

    real = os.pwrite
    monkeypatch.setattr(os, "pwrite", write)
    with suppress(vadkit.VadkitError):
        vadkit.forget(marked, "a")
    assert list(Detections.read(marked).videos) == [mark.video for mark in read_marks(marked / "marks.csv")] == left
    assert len([*marked.glob("media/*")]) == len(left)


def test_nothing_is_gone_after_a_project_or_its_detections_have_moved(tmp_path):
    source = describe_source(write_video(tmp_path / "old/videos/a.mp4", 16))
    write_detections(tmp_path / "old/detections", footage("a", source=source))
    write_store(tmp_path / "old/features/store", {"a": np.ones((1, 1, 4))}, source=source)
    (tmp_path / "old").rename(tmp_path / "new")
    folders = [tmp_path / "new/detections", tmp_path / "new/features/store"]
    nothing = {"removed": [], "gone": [], "changed": []}
    assert list(vadkit.forget(folders, gone=True)["folders"].values()) == [nothing, nothing]
    (tmp_path / "new").rename(tmp_path / "old")
    alone = (tmp_path / "old/detections").rename(tmp_path / "alone")
    assert Detections.read(alone).videos["a"].source == source
