import shutil

import pytest

import vadkit
from tests.helpers import flashing_frames, write_video
from vadkit.cli import main
from vadkit.data.labels.marks import read_marks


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
