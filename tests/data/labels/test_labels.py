import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import write_store
from vadkit import VadkitError, open_run, read_labels
from vadkit._io import files
from vadkit.cli import main
from vadkit.data.cameras import camera_of
from vadkit.data.features.ids import IdIndex
from vadkit.data.labels.csv_file import VideoLabel, encode_label_csv, read_label_csv
from vadkit.data.labels.lengths import settle_rows
from vadkit.data.labels.loading import Labels, load_labels
from vadkit.data.labels.splits import split_videos
from vadkit.data.labels.truth import Truth, settle_truth

BAG = np.ones((100, 1, 2), np.float32)
CLEAN = "video,split,label,frames,start,end\ncam1/a,test,1,1600,2,61.6\nb,train,0,,,\n"


@pytest.fixture
def read(tmp_path):
    store = write_store(tmp_path / "store", dict.fromkeys(["cam1/a", "cam2/a", "cam2/b"], BAG))

    def read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return [replace(label, origin="") for label in load_labels(store, [tmp_path / "labels.csv"]).videos]

    read.store = store
    return read


def test_labels_join_by_id_and_times_become_frames(read):
    first, second = read(CLEAN)
    assert (second.video, second.label, second.split) == ("cam2/b", 0, "train")
    assert settle_truth(read.store, first).intervals == [(50, 1540)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("61.6", "61,6").replace("1600", "1.600"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Our cameras, May\n\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb"),
        CLEAN.upper(),
        CLEAN.replace("2,61.6", "00:00:02,1:01.6"),
        CLEAN.replace(",1,1600", ",Abnormal,1600.0").replace(",0,,,", ",normal,N/A,-1,-1"),
        CLEAN.replace("cam1/a", r"C:\footage\cam1\a.MP4").replace("b,train,0,,,", "b.avi,train,0"),
        CLEAN + CLEAN,
        CLEAN.replace("1,1600,2,61.6", "1E+00,1.600e+03,2E+00,6.16E+01"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1,,", "line 2.*cam1/a, cam2/a"),
        ("cam3/b,1,,\nc,0,,", "2 labelled videos have no features.*cam3/b, c"),
        ("cam2/bb.mp4,1,,", "Did you mean 'cam2/b' for 'cam2/bb.mp4'"),
        ("b,2,,", "line 2: label '2' is no label"),
        ("b,,,", "line 2: label '' is no label"),
        (",1,1,2", "names no video"),
        ('"b,1,,\nc,0,,', "unclosed quote"),
        ("b,1,5,", "only one of start and end"),
        ("b,1,5,5", "not after"),
        ("b,0,1,2", "normal video has an anomalous interval"),
        ("b,1,1:75,3:00", "'1:75' is no time"),
        ('b,1,1,"1,234"', "thousands or decimals"),
        ("b,1,1,5,2,5", "more cells than the header"),
        ("b,1,1,2\nb,0,,", "line 3.*label 0 here, and 1 at .*line 2"),
        ("", "no rows"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, rows, message):
    with pytest.raises(VadkitError, match=f"labels.csv.*{message}"):
        read(f"video,label,start,end\n{rows}\n")


def test_files_that_are_no_label_csv_are_refused(read, monkeypatch):
    with pytest.raises(VadkitError, match="CSV UTF-8"):
        read(CLEAN, "utf-16")
    with pytest.raises(VadkitError, match="no header"):
        read("b,1\n")
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 10)
    with pytest.raises(VadkitError, match="is over"):
        read(CLEAN)


def test_written_labels_read_back_the_same_and_hold_no_formula(read):
    labels = read('video,label,start_frame,end_frame,class,group\nb,1,0,9,=1+1,@x\nb,1,20,30,"a,b",@x\nb,1,40,50,,\n')
    text = encode_label_csv(labels).decode()
    assert ",'=1+1,'@x" in text and read(text) == labels
    assert read(encode_label_csv(read(CLEAN)).decode()) == read(CLEAN)


def test_rows_add_intervals_which_are_clipped_to_the_video(read):
    (label,) = read("Video,Label,Start Frame,End Frame\nb,1,1500,1700\nb,1,0,10\n")
    assert settle_truth(read.store, label).intervals == [(0, 10), (1500, 1600)]
    with pytest.raises(VadkitError, match="starts at frame 2250, but the video has 1600"):
        settle_truth(read.store, *read("video,label,start,end\nb,1,1:30,1:40\n"))


def test_times_follow_timestamps_where_the_rate_varies(tmp_path):
    store = write_store(tmp_path, {"a": BAG[:3]}, clip_start_seconds=[0, 1, 9], seconds=10, fps=4.8)
    label = VideoLabel(video="a", label=1, origin="", timed_intervals=((1, 9.5),))
    assert settle_truth(store, label).intervals == [(16, 40)]


def test_times_need_a_frame_rate(tmp_path):
    store = write_store(tmp_path, {"a": BAG}, clip_start_seconds=None, fps=None)
    with pytest.raises(VadkitError, match="--fps"):
        settle_truth(store, VideoLabel(video="a", label=1, origin="", timed_intervals=((1, 2),)))


def test_a_gap_of_two_clips_is_refused_with_both_counts(read):
    settle_rows(read.store, Labels(read("video,label,frames\nb,0,1631\n")), pooled=False)
    with pytest.raises(VadkitError, match=r"1632 frames in the labels, 100 clips or 1600"):
        settle_rows(read.store, Labels(read("video,label,frames\nb,0,1632\n")), pooled=False)
    with pytest.raises(VadkitError, match="Leave out --pooled"):
        settle_rows(read.store, Labels(read("video,label\nb,0\n")), pooled=True)


def test_names_match_whole_and_in_either_spelling_of_an_accent():
    index = IdIndex(["01_001", "01_0014", "x/Bad.Boys.1995__#01", unicodedata.normalize("NFD", "café"), "y/01_001"])
    assert index.find("01_001.avi") == ["01_001"]
    assert index.find("Bad.Boys.1995__#01") == ["x/Bad.Boys.1995__#01"]
    assert len(index.find("café")) == 1
    assert index.find("01_00") == []


def test_folder_names_give_labels_classes_and_splits(tmp_path):
    store = write_store(tmp_path / "normal", dict.fromkeys(["test/Abnormal/Fire/a", "train/normal/b"], BAG))
    found = [(label.label, label.classes, label.split) for label in load_labels(store, []).videos]
    assert found == [(1, ("Fire",), "test"), (0, (), "train")]
    with pytest.raises(VadkitError, match=r"misc/c.*--labels"):
        load_labels(write_store(tmp_path / "normal", {"misc/c": BAG}), [])


def labelled(marks):
    return [VideoLabel(video=str(i), label=label, group=group, origin="") for i, (label, group) in enumerate(marks)]


def test_a_quarter_of_each_class_is_held_out_by_seed():
    labels = labelled([(0, None)] * 16 + [(1, None)] * 8)
    split = split_videos(labels, 0)
    assert sorted(label.label for label in split.test) == [0, 0, 0, 0, 1, 1]
    assert split == split_videos(labels, 0) and split.test != split_videos(labels, 1).test


@given(st.lists(st.tuples(st.integers(0, 1), st.sampled_from([None, "a", "b", "c"])), min_size=1), st.integers(0, 9))
def test_holding_out_keeps_groups_whole_and_every_class_in_training(marks, seed):
    train, test, *_ = split_videos(labelled(marks), seed)
    assert len(train) + len(test) == len(marks)
    assert {label.group for label in train} & {label.group for label in test} <= {None}
    assert {label.label for label in train} == {label for label, _ in marks}


def test_a_split_for_only_some_videos_is_refused():
    first, second = labelled([(0, None), (1, None)])
    with pytest.raises(VadkitError, match="these have none: 1"):
        split_videos([replace(first, split="test"), second], 0)


def test_a_refusal_over_length_gives_the_frames_decoded(tmp_path):
    store = write_store(tmp_path, {"a": BAG[:7]}, frames=100)
    with pytest.raises(VadkitError, match="200 frames in the labels, 7 clips or 100 frames"):
        settle_rows(store, Labels([VideoLabel(video="a", label=0, origin="", frames=200)]), pooled=False)


def test_stray_quotes_in_a_column_of_notes_hide_no_interval(read):
    with pytest.raises(VadkitError, match="line 2: an unclosed quote"):
        read('video,label,start,end,note\nb,1,1,2,"van\nb,1,5,6,\nb,1,8,9,"car\n')


def test_folders_of_other_names_need_only_the_normal_ones_named(tmp_path):
    store = write_store(tmp_path, dict.fromkeys(["test/gate/fight/a", "train/gate/noFight/night/b"], BAG))
    found = read_labels(features=store, normal="nofight/").values()
    assert [(each.label, each.classes, each.split) for each in found] == [(1, ("fight",), "test"), (0, (), "train")]
    assert [camera_of(each.video, None, each.label_folder) for each in found] == ["gate", "gate/night"]
    for normal, message in [
        (None, "--normal NAME"),
        (["calm"], "no folder calm, only fight, gate"),
        ("night", "beside"),
    ]:
        with pytest.raises(VadkitError, match=message):
            read_labels(features=store, normal=normal)


def test_the_public_reader_gives_frames_with_a_store_and_times_without(read, tmp_path):
    read(CLEAN + "cam1/a,test,1,,0,1\n")
    joined, alone = (read_labels(tmp_path / "labels.csv", store) for store in (read.store.path, None))
    assert list(joined) == ["cam1/a", "cam2/b"] and joined["cam1/a"].intervals == ((0, 25), (50, 1540))
    assert list(alone) == ["b", "cam1/a"] and alone["cam1/a"].timed_intervals == ((2, 61.6), (0, 1))


def test_a_name_that_is_not_utf8_is_written_and_found_again(tmp_path):
    store = write_store(tmp_path / "store", dict.fromkeys(["x/caf\udce9", "x/caf\udce8"], BAG))
    labels = [VideoLabel(video=video, label=label, origin="") for label, video in enumerate(store)]
    for text in (encode_label_csv(labels), "video,label\ncafè.mp4,0\ncafé,1".encode()):
        (path := tmp_path / "labels.csv").write_bytes(text)
        assert [replace(each, origin="") for each in load_labels(store, [path]).videos] == labels


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 12)), max_size=6))
def test_counting_by_intervals_agrees_with_the_mask(spans):
    truth = Truth(video="a", label=1, intervals=[[start, start + length] for start, length in spans])
    assert truth.anomalous_before(np.arange(1, 41)).tolist() == truth.mask(40).cumsum().tolist()


def test_train_and_pack_take_the_name_of_the_normal_folder(tmp_path):
    bags = {f"{'fight' if each % 2 else 'noFight'}/{each}": BAG[:8] * each for each in range(8)}
    store, normal = str(write_store(tmp_path / "store", bags).path), ["--normal", "noFight"]
    assert main(["release", "pack", store, *normal, "--out", str(tmp_path / "release")]) == 0
    assert [each.label for each in read_labels(features=tmp_path / "release").values()] == [1] * 4 + [0] * 4
    quick = ["--model", "iforest", "--set", "trees=5", "--calibration", "none"]
    assert main(["train", "--features", store, *normal, *quick, "--out", str(tmp_path / "run")]) == 0
    assert {each.video[:5]: each.label for each in open_run(tmp_path / "run").truth} == {"fight": 1, "noFig": 0}


def test_a_column_of_train_and_test_is_the_split_under_any_heading(tmp_path):
    (tmp_path / "l.csv").write_text("video,label,note,Subset\na,0,test,Training\nb,1,fine,test\n")
    assert [label.split for label in read_label_csv(tmp_path / "l.csv")] == ["train", "test"]


@pytest.mark.parametrize("start", ["1\u00a0130,25", "1,130.25", "1.130,25", "1'130.25"])
def test_seconds_with_their_thousands_set_apart(start, tmp_path):
    (tmp_path / "l.csv").write_text(f"video;label;start;end\na;1;{start};1 200\n")
    assert read_label_csv(tmp_path / "l.csv")[0].timed_intervals == ((1130.25, 1200),)
