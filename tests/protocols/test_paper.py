"""The protocol `paper`: its settings, and one run beside the published figure."""

import json
import re
from pathlib import Path, PurePath

import pandas as pd
import pytest

import vadkit
from tests.helpers import write_table
from vadkit._runtime.literals import parse_value
from vadkit.cli import main
from vadkit.detectors.registry import DETECTORS
from vadkit.protocols.paper import published
from vadkit.protocols.paper.data_sets import Shape, identify
from vadkit.protocols.paper.settings import paper_settings, replaced_defaults


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_protocol_takes_the_settings_in_the_manuals_table_in_place_of_the_defaults():
    page, listed = (Path(__file__).parents[2] / "docs/detectors.md").read_text(), {}
    for model, key, value in re.findall(r"^\| `(\w+)` \|.*\| `(\w+)=(\w+)` \|$", page, re.M):
        listed.setdefault(model, {})[key] = parse_value(value)
    assert listed == {model: paper_settings(model) for model in DETECTORS if paper_settings(model)}
    for model in listed:
        assert replaced_defaults(model).items() <= DETECTORS[model]().get_params().items()


def test_the_shipped_figures_are_the_papers(shared):
    keys = ["table", "dataset", "method", "metric", "value"]
    for name, shipped in {"tabular": published.table_figures(), "video": published.video_figures()}.items():
        theirs = pd.read_csv(shared.parent / f"paper/{name}.csv").query("dataset != 'mean'")
        ours = pd.DataFrame(shipped).query("dataset != 'all'")
        assert sorted(ours[keys].to_numpy().tolist()) == sorted(theirs[keys].to_numpy().tolist())


@pytest.mark.parametrize(
    ("path", "shape", "expected"),
    [
        ("Classical/45_wine.npz", (129, 13, 10), "wine"),
        ("wine.csv", (129, 13, 10), "wine"),
        ("wine.csv", (178, 13, 48), None),
        ("45_wine.npz", (129, 12, 10), None),
        ("NLP_by_RoBERTa/yelp.npz", (10000, 768, 500), "yelp"),
        ("NLP_by_BERT/yelp.npz", (10000, 768, 500), None),
        ("CV_by_ResNet18/MVTec-AD_bottle.npz", (292, 512, 63), None),
    ],
)
def test_a_name_alone_does_not_make_a_file_the_papers(path, shape, expected):
    assert identify(PurePath(path), Shape(*shape)) == expected


def test_xgboost_gives_the_published_cell_unasked_and_says_how(shared, capsys):
    pytest.importorskip("xgboost")
    table = str(shared / "adbench/Classical/45_wine.npz")
    options = ["--model", "xgboost", "--protocol", "paper", "--label-ratio", "0.01", "--seeds", "5", "--out", "run"]
    assert main(["train", "--table", table, *options]) == 0
    figures = vadkit.eval.evaluate_run("run")
    assert figures["published"]["ap"]["table"] == 35 and figures["paper"]["settings"] == {"base_score": None}
    assert figures["ap"] == pytest.approx(figures["published"]["ap"]["value"], abs=0.0005)
    pages = [vadkit.write_report("run").read_text(), Path("run/seed0/report.html").read_text()]
    for text in [capsys.readouterr().out, *pages]:
        assert all(
            part in text for part in ("of the 300 test rows are copies", "base_score=None", "Table 35", "Yao et al.")
        )


def test_only_a_run_that_is_like_the_papers_gets_its_figure(shared):
    pytest.importorskip("xgboost")

    def train(table="Classical/45_wine.npz", **options):
        options = {"protocol": "paper", "settings": {}, **options}
        return vadkit.train_table(shared / "adbench" / table, model="xgboost", progress=False, **options)

    clean, changed = train(protocol="clean"), train(settings={"base_score": 0.5})
    assert clean.config["settings"]["base_score"] == 0.5 and "published" not in clean.metrics
    assert changed.config["settings"]["base_score"] == 0.5 and changed.metrics["published"] == {}
    assert "departs from the paper's settings by base_score=0.5" in changed.metrics["paper"]["notes"][0]
    assert train(flip_normal=0.1).metrics["published"] == train(label_ratio=0.3).metrics["published"] == {}
    assert [train(**{key: 1}).metrics["published"]["ap"]["table"] for key in ("label_ratio", "label_count")] == [40, 47]
    bottle = train("CV_by_ResNet18/MVTec-AD_bottle.npz", label_ratio=0.01).metrics
    assert bottle["published"] == {} and "15 files of ViT features" in bottle["paper"]["notes"][-1]


def test_a_run_from_before_the_protocol_took_settings_does_not_pass_for_one_that_did():
    pytest.importorskip("xgboost")
    run = vadkit.train_table(write_table("t.npz"), model="xgboost", protocol="paper", settings={"base_score": 0.5})
    stored = json.loads((run.path / "run.json").read_text())
    del stored["config"]["changed_settings"], stored["config"]["paper_data_set"]
    (run.path / "run.json").write_text(json.dumps(stored))
    assert vadkit.eval.evaluate_run(run.path)["paper"]["changed_settings"] == {"base_score": 0.5}
