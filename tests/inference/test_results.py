"""Results belong to footage, whatever becomes of its file."""

import errno
from pathlib import Path

import av
import pytest

import vadkit
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import flashing_frames, write_video
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.marked import Marked
from vadkit.data.detections.stored_features import StoredFeatures
from vadkit.inference.excerpts import add_excerpts
from vadkit.inference.results import add_results
from vadkit.video.excerpts import previews
from vadkit.video.excerpts.previews import MAX_EXCERPT_SECONDS
from vadkit.video.sources import describe_source


def test_a_card_that_grows_and_is_used_again_loses_nothing(flash_run, tmp_path, monkeypatch):
    def detect(*flashes, frames, seed):
        write_video(Path("card/MOVI0001.mp4"), flashing_frames(frames, *flashes, seed=seed))
        vadkit.detect(flash_run, "card", threshold=0.5, engine="torch", progress=False)
        detections = Detections.read(Path("detections"))
        marked = Marked.read(detections)
        return {
            found.number: (video.id, found.end_frame, marked.verdict(video, found))
            for video, found in detections.ranked()
        }

    monkeypatch.chdir(tmp_path)
    assert detect((32, 64), frames=64, seed=0) == {1: ("MOVI0001", 64, None)}
    Path("detections/marks.csv").write_text("video,start,end,verdict\nMOVI0001,1.28,2.56,event\n")
    grown = {1: ("MOVI0001", 80, "event")}
    assert detect((32, 80), frames=112, seed=0) == grown
    assert vadkit.export_incident("detections", 1)["video"] == "MOVI0001"
    assert detect((32, 80), frames=128, seed=1) == grown | {2: ("MOVI0001-2", 80, None)}

    videos, features = Detections.read(Path("detections")).videos.values(), StoredFeatures(Path("detections"))
    assert [len(features.store_of(video).bag(features.name_of(video))) for video in videos] == [7, 8]
    vadkit.forget("detections", "MOVI0001")
    assert list(vadkit.open_features(next(Path("detections/features").iterdir()))) == ["MOVI0001"]
    assert len([*Path("detections/media").iterdir()]) == 4


def add(detections, *videos):
    for video in videos:
        video.source = {"fingerprint": video.id}
    add_results(detections, videos, detections.summary, excerpts=False, progress=False)
    return {
        found.number: (video.id, found.start, found.end) for video, found in Detections.read(detections.folder).ranked()
    }


def test_an_incident_gets_its_number_back_when_it_is_found_again(tmp_path):
    detections = write_detections(tmp_path)
    assert add(detections, footage("a", (5, 8, 0.9), (20, 22, 0.6))) == {1: ("a", 5, 8), 2: ("a", 20, 22)}
    ids = [found.id for _, found in detections.ranked()]
    assert add(detections, footage("a", (6, 8, 0.9))) == {1: ("a", 6, 8)}
    again = add(detections, footage("a", (4, 9, 0.9), (19, 23, 0.6), (40, 41, 0.95)))
    assert again == {1: ("a", 4, 9), 2: ("a", 19, 23), 3: ("a", 40, 41)}
    assert [found.id for _, found in detections.ranked()][1:] == ids


def test_an_incident_across_two_files_stays_whole_when_one_is_detected_alone(tmp_path):
    detections = write_detections(tmp_path)
    whole = add(detections, footage("a", (58, 63, 0.9)), footage("b", continues="a"))
    assert add(detections, footage("a", (58, 60, 0.9))) == add(detections, footage("b", (0, 3, 0.9))) == whole


def test_the_id_of_a_deleted_record_goes_to_no_other_footage(tmp_path):
    add(write_detections(tmp_path), footage("a"))
    (tmp_path / "records/a.json").unlink()
    detections, other = Detections.read(tmp_path), footage("a", source={"fingerprint": "other"})
    assert add_results(detections, [other], detections.summary, excerpts=False, progress=False)["videos"] == ["a-2"]


@pytest.mark.parametrize(("start", "end", "shown"), [(8, 28, 22), (3, 400, MAX_EXCERPT_SECONDS)])
def test_an_excerpt_holds_all_of_an_incident_up_to_the_limit(tmp_path, start, end, shown):
    videos = [footage("a", (start, end, 0.9), seconds=10), footage("b", seconds=400, continues="a")]
    for video in videos:  # a frame a second
        video.borders = list(range(len(video.times)))
        path = write_video(tmp_path / f"{video.id}.mp4", flashing_frames(video.borders[-1]), times=range(0, 10_000, 25))
        video.source = describe_source(path)
    assert add_excerpts(tmp_path, videos, 1, progress=False) == []
    (found,) = videos[0].incidents
    assert (found.excerpt_start, found.excerpt_end) == (start - 1, start - 1 + shown)
    assert found.stills[-1][1] == pytest.approx(end, abs=0.2)
    with av.open(str(tmp_path / found.excerpt)) as film:
        assert [round(frame.time) for frame in film.decode(video=0)] == [*range(int(shown))]


def test_a_full_disk_under_an_excerpt_is_named_and_loses_no_incident(tmp_path, monkeypatch):
    def publish(path, _content):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(previews, "publish", publish)
    detections = write_detections(tmp_path / "out")
    video = footage("a", (1, 2, 0.9), seconds=3, source=describe_source(write_video(tmp_path / "a.mp4", 75)))
    result = add_results(detections, [video], detections.summary, excerpts=True, progress=False)
    assert len(result["incidents"]) == 1 and "excerpt" not in result["incidents"][0]
    assert any("-0.jpg: No space left" in warning for warning in result["warnings"])
