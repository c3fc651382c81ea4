"""`--model words`, through the same training, evaluation and detection as any other."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import vadkit
from tests.helpers import write_store
from tests.words.tiny import write_planted_store
from vadkit.mil.words_model import DEFAULT_EVENTS

SAMPLE = Path(__file__).parents[1] / "formats" / "4" / "words"
PLANTED = {"a": {}, "b": {}, "c": {range(5, 8): "red fire"}, "d": {range(12, 14): "blue flash"}}
LABELS = """video,split,label,start_frame,end_frame
a,train,0,,
b,test,0,,
c,test,1,80,128
d,test,1,192,224
"""


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "labels.csv").write_text(LABELS)
    return write_planted_store(tmp_path, PLANTED).path


def test_it_is_evaluated_with_no_abnormal_training_video_and_scores_as_find_does(store, tmp_path):
    options = {"labels": "labels.csv", "model": "words", "progress": False}
    run = vadkit.train(store, events=["red fire", "blue flash"], out="both", **options)
    assert run.metrics["auc"] == 1 and run.config["events"] == ["red fire", "blue flash"]

    single = vadkit.train(store, events="red fire", out="single", **options)
    vadkit.find("red fire", store, progress=False)
    np.testing.assert_allclose(np.load("found/scores/c.npy")[::16], single.scores["c"][:, 0], atol=1e-6)

    shutil.rmtree(tmp_path / "network")
    found = vadkit.detect(run.path, store, threshold=0.6, progress=False)["incidents"]
    assert {(row["video"], row["reason"]) for row in found} == {("c", "red fire"), ("d", "blue flash")}


def test_without_events_it_takes_the_default_ones_and_records_them(store):
    run = vadkit.train(store, labels="labels.csv", model="words", out="run", progress=False)
    assert run.config["events"] == list(DEFAULT_EVENTS)


def test_words_and_features_that_do_not_go_together_are_refused(store, tmp_path):
    other = write_store(tmp_path / "other", {name: np.ones((20, 1, 4), np.float32) for name in PLANTED})
    with pytest.raises(vadkit.VadkitError, match="cannot be compared with words"):
        vadkit.train(other.path, labels="labels.csv", model="words")
    with pytest.raises(vadkit.VadkitError, match="iforest reads no words"):
        vadkit.train(store, labels="labels.csv", model="iforest", events="fire")


def test_a_stored_run_gives_its_scores_from_its_store(tmp_path):
    vadkit.detect(SAMPLE / "run", SAMPLE / "store", out=tmp_path, progress=False)
    stored = vadkit.open_run(SAMPLE / "run").scores["c"][:, 0]
    np.testing.assert_allclose(np.load(tmp_path / "scores/c.npy")[::16], stored, atol=1e-5)
    assert stored[5:8].min() > stored[:5].max()
