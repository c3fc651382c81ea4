"""`vadkit eval --scores`, intervals and comparisons."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import vadkit
from tests.helpers import save_arrays, write_planted_project, write_store
from vadkit import VadkitError
from vadkit.cli import main
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.eval import Truth, evaluate_scores, evaluate_videos
from vadkit.eval.score_files import load_scores
from vadkit.eval.timings import find_timings

FRAMES = {"Normal_Videos_003_x264": 70, "Abuse028_x264": 100, "Arson011_x264": 64}
CLIPS = {video: np.random.default_rng(frames).random(-(-frames // 16)) for video, frames in FRAMES.items()}
PADDED = {video: scores.repeat(16) for video, scores in CLIPS.items()}
EXACT = {video: PADDED[video][:frames] for video, frames in FRAMES.items()}
EXPECTED = roc_auc_score(
    np.concatenate([np.zeros(70), np.arange(100) // 30 == 1, np.arange(64) < 20]), np.concatenate([*EXACT.values()])
)


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = ["Abuse028_x264 100 Abuse 31 60", "Arson011_x264 64 Arson 1 20", "Normal_Videos_003_x264 70 Normal -1 -1"]
    Path("annotation.txt").write_text("\n".join(lines))
    Path("test.list").write_text("\n".join(f"/data/{video}_i3d.npy" for video in FRAMES))
    Path("train.list").write_text("Abuse001_x264.mp4")


@pytest.mark.parametrize("form", ["scores", "scores.npz", "scores.npy"])
@pytest.mark.parametrize(("level", "arrays"), [("frame", EXACT), ("frame", PADDED), ("clip", CLIPS)])
def test_every_form_and_level_gives_the_same_figure(form, level, arrays, capsys):
    save_arrays(Path("scores"), {f"{video}.mp4": scores[:, None] for video, scores in arrays.items()})
    np.savez("scores.npz", **arrays)
    np.save("scores.npy", np.concatenate([*arrays.values()]))
    command = ["eval", "--scores", form, "--level", level, "--labels", "annotation.txt", "test.list", "train.list"]
    assert main([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["auc"] == pytest.approx(EXPECTED) and (result["test_frames"], result["anomalous_frames"]) == (234, 50)
    assert main(command) == 0 and "intervals read as 1-inclusive" in capsys.readouterr().out


def test_segments_and_lengths_from_the_features():
    np.save("segments.npy", [0, 0, 0, 1, 1, 0])
    Path("halves.csv").write_text("video,label,frames,start_frame,end_frame\nn,0,90,,\na,1,40,20,40\nb,1,8,0,4")
    assert evaluate_scores("segments.npy", labels="halves.csv", order="halves.csv", level="segment")["auc"] == 1
    save_arrays(Path("features"), {video: np.ones((len(scores), 2)) for video, scores in CLIPS.items()})
    Path("annotation.txt").write_text("Abuse028_x264 Abuse 31 60\nArson011_x264 Arson 1 20")
    np.save("clips.npy", np.concatenate([*CLIPS.values()]))
    options = {"labels": ["annotation.txt", "test.list"], "level": "clip"}
    with pytest.raises(VadkitError, match="--features"):
        evaluate_scores("clips.npy", **options)
    assert evaluate_scores("clips.npy", features="features", **options)["test_frames"] == 16 * 16


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (CLIPS, "not one score a frame for Abuse028_x264 .100 frames, 7 scores.*--level"),
        ({"Abuse028_x264": EXACT["Abuse028_x264"]}, "no scores in scores: Arson011_x264, Normal"),
        ({**EXACT, "Arson011_x264": np.full(64, np.nan)}, "Arson011_x264.npy: has scores that are NaN"),
        ({**EXACT, "Arson011_x264": np.ones((64, 1024))}, r"Save scores as \(rows,\)"),
    ],
)
def test_scores_that_do_not_fit_are_refused(arrays, message):
    with pytest.raises(VadkitError, match=message):
        evaluate_scores(save_arrays(Path("scores"), arrays), labels="annotation.txt")


def test_a_vector_without_its_list_is_refused():
    np.save("scores.npy", np.concatenate([*EXACT.values()]))
    with pytest.raises(VadkitError, match="--order"):
        evaluate_scores("scores.npy", labels="annotation.txt")


def test_intervals_equal_those_of_resampling_whole_videos():
    random = np.random.default_rng(0)
    truth = [Truth(video=str(i), label=i % 2, intervals=[(160, 1600)] * (i % 2)) for i in range(30)]
    masks = np.array([each.mask(3200)[::16] for each in truth])
    scores = masks + random.normal(size=masks.shape) + random.normal(size=(30, 1))
    draws = (2 * random.integers(0, 15, 30) + np.arange(30) % 2 for _ in range(400))
    expected = np.percentile([roc_auc_score(masks[each].ravel(), scores[each].ravel()) for each in draws], [2.5, 97.5])
    found = evaluate_videos(truth, {str(i): each for i, each in enumerate(scores)})["intervals"]["auc"]
    assert found == pytest.approx(expected, abs=0.015) and np.ptp(found) > 0.1


def test_a_comparison_is_paired(capsys):
    write_planted_project(Path())
    good = vadkit.train(labels="labels.csv", model="arnet", calibration="none")
    poor = vadkit.train(labels="labels.csv", model="iforest", calibration="none")
    pair = vadkit.eval.evaluate_run(good.path, compare=poor.path)["comparison"]["auc"]
    assert 0 < pair["interval"][0] < good.metrics["auc"] - poor.metrics["auc"] == pair["difference"]
    save_arrays(Path("scores"), {Path(video).name: scores for video, scores in poor.scores.items()})
    same = evaluate_scores("scores", labels="labels.csv", level="clip", compare=poor.path)["comparison"]["auc"]
    assert (same["interval"], same["p_value"]) == ([0, 0], 1)
    assert main(["eval", str(good.path), "--compare", str(poor.path)]) == 0 and "p = 0.00" in capsys.readouterr().out
    with pytest.raises(VadkitError, match="tested on other videos"):
        vadkit.eval.evaluate_run(good.path, compare=vadkit.train(model="iforest", calibration="none").path)


def test_labels_in_times_follow_the_rate_or_the_features_timestamps():
    save_arrays(Path("scores"), {"a": np.array([0, 1, 0]), "n": np.zeros(3)})
    Path("times.csv").write_text("video,label,start,end\na,1,1,9\nn,0,,\n")
    write_store(
        Path("store"), dict.fromkeys("an", np.ones((3, 1, 2))), clip_start_seconds=[0, 1, 9], seconds=10, frames=40
    )

    def truth(**timing):
        options = dict.fromkeys(("dataset", "convention", "order", "features"))
        found = load_scores(Path("scores"), [Path("times.csv")], level="clip", **options | timing)[0][0]
        return found.frames, found.intervals

    assert truth(fps=4) == (48, [(4, 36)]) and truth(features="store") == (40, [(16, 32)])
    with pytest.raises(VadkitError, match="add --fps"):
        truth()


def test_long_videos_need_little_memory_and_keep_their_baseline():
    def evaluate(scale):
        spans = {"a": [(40 * scale, 45 * scale)], "b": [(0, 7 * scale), (20 * scale, 60 * scale)]}
        truth = [Truth(video=video, label=1, frames=100 * scale + 1, intervals=spans[video]) for video in spans]
        return evaluate_videos(truth, dict.fromkeys(spans, np.arange(32)), pooled=True)

    exact = evaluate(1000)
    tracemalloc.start()
    long = evaluate(150_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6 and long["anomalous_frames"] == 52 * 150_000
    assert long["baselines"] == pytest.approx(exact["baselines"], abs=1e-4)


def test_scores_that_detect_wrote_know_their_times():
    samples = Path(__file__).parents[1] / "formats/2"
    video = json.loads((samples / "detections/detections.json").read_text())["videos"][0]
    label = VideoLabel(video=video, label=1, origin="", timed_intervals=((0, 1),))
    (timing,) = find_timings(samples / "detections/scores", [label], None, None).values()
    meta = vadkit.open_features(samples / "release").meta(video)
    assert (timing["frames"], timing["seconds"]) == (meta["frames"], pytest.approx(meta["seconds"]))
