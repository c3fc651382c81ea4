"""One video on many decoders gives what one decoder gives."""

import shutil
import threading
from types import SimpleNamespace

import av
import numpy as np
import pytest

import vadkit
from tests.helpers import assert_same_features, extract, walking_frames, write_video
from tests.video.test_times import restamp, wipe
from vadkit.extract import feeding
from vadkit.extract.feeding import Feeder
from vadkit.extract.split_video import SplitVideo
from vadkit.video import segments, worker
from vadkit.video.cutting import Cut
from vadkit.video.messages import Finished, Request
from vadkit.video.process import Decoder
from vadkit.video.sampling import Sampling

FRAMES = 200
ALL_FRAMES = Cut(tuple(range(16)))
OPEN_GOP = {"x264-params": "open-gop=1:keyint=24:scenecut=0:b-adapt=0:bframes=3:ref=4"}
VARIABLE_RATE = np.cumsum(np.random.default_rng(0).choice([1, 1, 1, 2, 40, 400], FRAMES)).tolist()
WHOLE = {
    "closed.mp4": {"g": "25"},
    "open.mp4": OPEN_GOP,
    "open.ts": OPEN_GOP,
    "open.mkv": {"codec": "libx265", "preset": "ultrafast", "x265-params": "open-gop=1:keyint=24:log-level=none"},
    "mpeg2.ts": {"codec": "mpeg2video", "bf": "2", "g": "15"},
    "variable.mp4": {"times": VARIABLE_RATE, **OPEN_GOP},
    "variable.mkv": {"times": VARIABLE_RATE, "g": "30"},
    "edit-list.mp4": {"times": list(range(-7, FRAMES - 7)), "g": "25"},
    "turned.mp4": {"g": "25", "prepare": lambda stream: stream.set_display_rotation(90)},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "av1.mkv": {"codec": "libsvtav1", "g": "32", "preset": "12", "svtav1-params": "lp=1"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "30", "deadline": "realtime"},
}


class DecoderHere(Decoder):
    """Answers in this process, one request at a time."""

    lock = threading.Lock()

    def _ask(self, request):
        pieces = []
        with self.lock:
            found = worker._serve(request, pieces.append)
        yield from (piece for piece in pieces if isinstance(piece, feeding.Piece))
        yield Finished(found, 0.0)


@pytest.fixture(autouse=True)
def splits(monkeypatch):
    """Split any video after its first clips, into short segments. Gives the videos that were split."""
    made, run = [], SplitVideo.run

    def run_and_keep(split, *arguments):
        made.append(split)
        split.description = run(split, *arguments)
        return split.description

    monkeypatch.setattr(SplitVideo, "run", run_and_keep)
    monkeypatch.setattr(segments, "_LEAST_FRAMES", 16)
    monkeypatch.setattr(feeding._Pace, "seconds_left", lambda *_, **__: 100.0)
    return made


def feed(path, cores, cut=ALL_FRAMES, first_frame=0):
    """Give the pieces that reach the video's task, in order, and its description."""
    pieces = []
    task = SimpleNamespace(is_open=True, add=lambda piece, *_: pieces.append(piece))
    queue = SimpleNamespace(put=lambda item, _: item[0].add(item[1], np.empty(0), {}))
    feeder = Feeder(queue, cores, lambda: 1)
    feeder.new_decoder = DecoderHere
    description = feeder.feed(task, DecoderHere(), Request(path, cut=cut, first_frame=first_frame), 10_000)
    return pieces, description


def assert_as_one_decoder(path, **options):
    (expected, described), (found, description) = (feed(path, cores, **options) for cores in (1, 4))
    assert description == described
    assert [piece[:2] for piece in found] == [piece[:2] for piece in expected] != []
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.start == pytest.approx(theirs.start) and len(ours.pixels) == len(theirs.pixels)
        assert all(map(np.array_equal, ours.pixels, theirs.pixels))
    return description


@pytest.mark.parametrize("name", WHOLE)
def test_segments_give_the_frames_and_times_of_one_decoder(name, tmp_path, splits):
    assert_as_one_decoder(write_video(tmp_path / name, FRAMES, **WHOLE[name]))
    (split,) = splits
    assert len(split.segments) >= 4 and split.description


def test_a_recording_that_was_cut_between_key_frames_is_split(tmp_path, splits):
    path = write_video(tmp_path / "a.ts", FRAMES, g="20", bf="0", sc_threshold="0")
    with av.open(path) as container:
        offset = [packet.pos for packet in container.demux(video=0)][7]
    path.write_bytes(path.read_bytes()[offset:])
    assert assert_as_one_decoder(path)["frames"] == FRAMES - 20 and splits[0].description


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return {name: write_video(folder / name, FRAMES, **WHOLE[name]) for name in ("open.mp4", "open.ts", "variable.mkv")}


def scramble(path, packet):
    """Spoil a picture, and leave the container whole."""
    with av.open(path) as container:
        content = [bytes(each) for each in container.demux(video=0)][packet]
    middle = content[len(content) // 2 :][:8]
    path.write_bytes(path.read_bytes().replace(middle, b"\xff" * len(middle), 1))


@pytest.mark.parametrize("name", ["open.mp4", "open.ts", "variable.mkv"])
@pytest.mark.parametrize("packet", [96, 190])
@pytest.mark.parametrize("spoil", [scramble, lambda path, packet: wipe(path, packet, packet + 6)], ids=["bits", "hole"])
def test_a_damaged_video_gives_what_one_decoder_gives(clean, name, packet, spoil, tmp_path):
    spoil(path := shutil.copy(clean[name], tmp_path / name), packet)
    assert_as_one_decoder(path)


def test_the_rows_well_before_damage_are_kept(clean, tmp_path, splits):
    scramble(path := shutil.copy(clean["open.mp4"], tmp_path / "a.mp4"), 189)
    assert "damaged" in assert_as_one_decoder(path)["warnings"][0]
    assert splits[0].description is None and 64 <= splits[0].proved_frames <= 189 - 48


def test_damage_before_the_place_where_a_video_resumes_is_found(clean, tmp_path, splits):
    scramble(path := shutil.copy(clean["open.mp4"], tmp_path / "a.mp4"), 24)
    assert "damaged" in assert_as_one_decoder(path, first_frame=128)["warnings"][0] and splits


@pytest.mark.parametrize("shift", [3, -3, 39600])
def test_a_stray_timestamp_is_mended_as_by_one_decoder(tmp_path, shift):
    video = write_video(tmp_path / "a.ts", FRAMES, g="20")
    path = restamp(video, tmp_path / "b.ts", lambda number: 10 + (shift if number == 130 else 0))
    assert "far out" in assert_as_one_decoder(path)["warnings"][0]


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.h264", {"g": "25"}), ("a.avi", {"g": "25"}), ("a.mp4", {"x264-params": "intra-refresh=1:keyint=20"})],
    ids=["no timestamps", "guessed timestamps", "no whole key frames"],
)
def test_other_videos_go_to_one_decoder(name, options, tmp_path, splits):
    assert_as_one_decoder(write_video(tmp_path / name, FRAMES, **options))
    assert not any(split.description for split in splits)


def test_a_segment_whose_pixels_differ_at_the_seam_is_not_used(clean, splits, monkeypatch):
    def misled(reader, segment, *arguments):
        if segment.start_frame >= 128:
            reader.converter = lambda first: SimpleNamespace(to_rgb=lambda frame: np.zeros((64, 96, 3), np.uint8))
        return decode_segment(reader, segment, *arguments)

    decode_segment = worker._decode_segment
    monkeypatch.setattr(worker, "_decode_segment", misled)
    assert_as_one_decoder(clean["open.mp4"])
    assert splits[0].description is None


def test_the_same_clips_are_still(tmp_path, splits):
    walk = walking_frames(40)
    path = write_video(tmp_path / "a.mp4", [*walk[:20], *[walk[20]] * 1050, *walk[20:]], preset="ultrafast", g="50")
    cut = Cut((4, 12), sampling=Sampling((256, 340), is_quick=True, skips_still=True))
    assert assert_as_one_decoder(path, cut=cut)["clips_reused"] > 60 and len(splits[0].segments) == 3


@pytest.mark.slow
def test_real_awkward_files(shared, splits):
    for path in sorted((shared / "awkward").iterdir()):
        if path.suffix not in (".csv", ".mp3"):
            assert_as_one_decoder(path, cut=Cut((0, 15)))
    assert any(split.description for split in splits)


def test_a_store_has_the_same_features_from_real_processes(clean, tmp_path, splits, monkeypatch):
    for cores in (1, 2):
        monkeypatch.setattr("vadkit.extract.engines.base.Engine.decoding_cores", cores)
        extract(clean["variable.mkv"], tmp_path / str(cores))
    assert_same_features(tmp_path / "1", tmp_path / "2")
    one, two = (vadkit.open_features(tmp_path / name).meta("variable") for name in "12")
    assert len(splits) == 1 and splits[0].description and one | {"sha256": ""} == two | {"sha256": ""}
