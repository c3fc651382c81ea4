"""A grid of the protocol `paper`: its settings, its modalities, and the published figures beside its own."""

import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit
from tests.bench.test_grids import write_wsadbench_release
from tests.helpers import write_table
from vadkit.bench import read_results, run_grid
from vadkit.bench.analysis.published import (
    among_published,
    matched_cells,
    matching_notes,
    read_figures,
    summarise_matches,
)
from vadkit.bench.analysis.study import Study, studies_by_modality
from vadkit.bench.results import read_description
from vadkit.cli import main
from vadkit.protocols.paper.published import table_figures

pytestmark = pytest.mark.usefixtures("in_this_process", "undrawn")
SAMPLES = Path(__file__).parents[1] / "formats/4"


def test_a_paper_grid_shows_the_published_cells_names_its_leak_and_keeps_modalities_apart(shared):
    pytest.importorskip("xgboost")
    Path("g.toml").write_text(
        'table = ["*/45_wine.npz", "*/14_glass.npz", "*/MVTec-AD_bottle.npz"]\nmodel = "xgboost"\nprotocol = "paper"\n'
        "label_ratio = 0.01\nseeds = 5"
    )
    page = vadkit.write_report(run_grid("g.toml", data=shared / "adbench", out="out")["out"]).read_text()
    beside = pd.read_csv("out/tables/tabular-published.csv")
    assert set(beside["dataset"]) == {"wine", "glass"} and beside["difference"].abs().max() < 0.0005
    assert Path("out/tables/tabular-paper-table-35.tex").exists() and not list(Path("out/tables").glob("image-p*ed.*"))
    assert "mean of 15 files of ViT features" in page and "base_score=None" in page
    captioned = [*Path("out/tables").glob("tabular-*.tex"), *Path("out/tables").glob("tabular-*.md")]
    assert captioned and all("300 of a cell's 300 test rows are copies" in path.read_text() for path in captioned)
    cells = read_results("out")
    means = [pd.read_csv(f"out/tables/{name}-ap.csv")["mean"].item() for name in ("tabular", "image")]
    assert means == pytest.approx(cells["ap"].groupby(cells["data"].str.startswith("MVTec")).mean().tolist())


def test_a_grid_gives_each_protocol_its_own_settings_as_train_does():
    pytest.importorskip("xgboost")
    Path("g.toml").write_text('table = "t.npz"\nmodel = "xgboost"\nprotocol = ["clean", "paper"]\nlabel_count = 1')
    write_table("t.npz", rows=1000)
    run_grid("g.toml", out="out")
    auc = read_results("out").set_index("protocol")["auc"]
    assert auc["paper"] == 0.5 < auc["clean"]
    assert run_grid("g.toml", out="out", overrides={"set": "base_score=None"}, dry_run=True)["to_run"] == 1


def test_cells_from_before_the_protocol_took_settings_open_and_do_not_pass_for_the_papers():
    pytest.importorskip("xgboost")
    shutil.copytree(SAMPLES / "paper-grid", "sample")
    earlier, present = (read_results(f"sample/{name}").set_index("model") for name in ("second-format", "third-format"))
    assert (
        earlier["set"].to_dict()
        == earlier["changed_settings"].to_dict()
        == {"xgboost": "base_score=0.5", "iforest": ""}
    )
    assert earlier.at["xgboost", "auc"] != 0.5 == present.at["xgboost", "auc"]
    page = vadkit.write_report("sample/second-format").read_text()
    assert "settings by base_score=0.5" in page and "base_score=None" not in page
    assert run_grid("sample/grid.toml", out="sample/third-format")["to_run"] == 0
    assert run_grid("sample/grid.toml", out="sample/second-format")["to_run"] == 1
    assert sorted(read_results("sample/second-format")["key"]) == sorted(present["key"])


def group_cells(name, files, folder, **columns):
    """Cells of DevNet whose AP is a tenth of the seed plus a hundredth of the file's number."""
    rows = [
        {"data": f"{name}_{file}", "table": f"{folder}/{name}_{file}.npz", "seed": seed, "ap": seed / 10 + file / 100}
        for file, seed in product(range(files), (0, 1))
    ]
    usual = {"model": "devnet", "protocol": "paper", "label_ratio": 0.1, "status": "ok", "changed_settings": ""}
    is_papers = folder.endswith(("ViT", "RoBERTa"))
    return pd.DataFrame(rows).assign(**usual | columns, paper_data_set=name if is_papers else None)


def published_ap(dataset, modality="image"):
    wanted = modality, dataset, "devnet", "ap", "ratio", 0.1
    return next(
        each.value
        for each in table_figures()
        if (each.modality, each.dataset, each.method, each.metric, each.labels, each.level) == wanted
    )


def summary(study, keys=("title",)):
    return summarise_matches(matched_cells(study).query("metric == 'ap'"), list(keys))


def test_a_group_of_files_is_matched_only_whole_and_with_the_papers_encoder(shared):
    found = summary(Study(group_cells("MVTec-AD", 15, "CV_by_ViT"), "image")).loc["MVTec-AD"]
    value = published_ap("MVTec-AD")
    assert found.tolist() == pytest.approx([15, 0.12, np.std([0, 0.1], ddof=1), value, 0.12 - value])
    for files, folder in ((14, "CV_by_ViT"), (15, "CV_by_ResNet18")):
        study = Study(group_cells("MVTec-AD", files, folder), "image")
        assert matched_cells(study).empty and "15 files" in next(matching_notes(study, matched_cells(study)))
        for file in ("tabular.csv", "summary.csv"):
            assert matched_cells(study, read_figures(shared.parent / "paper" / file)).empty


@pytest.mark.parametrize("unlike", [{"protocol": "clean"}, {"changed_settings": "lr=0.1"}, {"flip_anomaly": 0.1}])
def test_results_that_are_unlike_the_papers_get_no_figure(unlike):
    assert matched_cells(Study(group_cells("SVHN", 10, "CV_by_ViT", **unlike), "image")).empty


def test_a_whole_modality_meets_the_papers_mean_and_a_missing_score_hides_in_none():
    sizes = {"CIFAR10": 10, "FashionMNIST": 10, "MNIST-C": 16, "MVTec-AD": 15, "SVHN": 10}
    cells = pd.concat([group_cells(name, files, "CV_by_ViT") for name, files in sizes.items()], ignore_index=True)
    by_table = summary(Study(cells, "image"), ["table"])
    assert by_table["published"].to_dict() == pytest.approx(
        {25: published_ap("all"), 37: published_ap("all")}, abs=0.001
    )
    cells.loc[0, ["ap", "status", "paper_data_set"]] = np.nan, "failed", None
    assert summary(Study(cells, "image"))["ours"].isna().to_dict() == dict.fromkeys(sizes, False) | {
        "CIFAR10": True,
        "all 61 files": True,
    }


def test_video_is_matched_only_on_wsadbenchs_own_features():
    usual = {"data": "ucf-crime", "backbone": "i3d", "model": "arnet", "segments": 32, "alignment": "frame", "seed": 0}
    cells = pd.DataFrame([usual | {"auc": 0.8, "ap": 0.2, "status": "ok", "set": "", "features": "x"}])
    assert matched_cells(Study(cells, "video")).empty
    assert set(matched_cells(Study(cells.assign(paper_data_set="ucf-crime"), "video"))["table"]) == {59, 60}


def test_a_tables_modality_comes_from_embed_from_adbenchs_names_or_from_the_grid():
    for name, first_id in {"pictures": "good/0.png", "reviews": "1"}.items():
        write_table(f"{name}.npz", encoder="hf:some/encoder", ids=[first_id] * 200)
    for name in ("plain", "20news_0", "declared"):
        write_table(f"{name}.npz")
    cases = '[[cases]]\ntable = "[!d]*.npz"\n[[cases]]\ntable = "declared.npz"\nmodality = "image"'
    Path("g.toml").write_text(f'model = "iforest"\nset = "trees=5"\n{cases}')
    run_grid("g.toml", out="out")
    studies = studies_by_modality(read_results("out"), read_description(Path("out"))["tables"])
    assert {study.modality: sorted(study.cells["data"]) for study in studies} == {
        "tabular": ["plain"],
        "image": ["declared", "pictures"],
        "text": ["20news_0", "reviews"],
    }


def test_a_method_of_ones_own_stands_among_the_papers_on_the_same_files():
    cells = pd.concat([group_cells("SVHN", 10, "CV_by_ViT"), group_cells("CIFAR10", 3, "CV_by_ViT")])
    means = among_published(Study(cells.assign(model="mine:Mine").reset_index(), "image"), "ap")[0]
    assert len(means) == 19
    assert means[["mine:Mine", "devnet, published"]].tolist() == pytest.approx([0.095, published_ap("SVHN")])


def test_one_command_makes_the_papers_tables_that_the_data_allow_and_names_the_rest(shared, capsys):
    pytest.importorskip("xgboost")
    for name in ("Classical/45_wine.npz", "NLP_by_BERT/20news_3.npz"):
        Path("data", name).parent.mkdir(parents=True)
        Path("data", name).symlink_to(shared / "adbench" / name)
    command = ["bench", "paper", "--data", "data", "--override", "seeds=1"]
    assert main([*command, "model=XGBoost", "experiment=count,video,foundation"]) == 0
    printed = capsys.readouterr().out
    assert (
        printed.startswith("7 cells") and "Made: Table 24, 30, 47, 48, 49, 50, 51, 52, 53, 54, 55 (counts)\n" in printed
    )
    assert all(text in printed for text in ("NLP_by_RoBERTa", "CV_by_I3D", "none of the chosen", "passed over: 1"))
    links = re.findall(r'href="([^":#]+)"', Path("results/wsadbench/report.html").read_text())
    assert links and all(Path("results/wsadbench", link).exists() for link in links)
    assert set(read_results("results/wsadbench/count")["protocol"]) == {"paper"}
    own = {"model": ["xgboost", "auto"], "experiment": "count", "seeds": 1}
    planned = vadkit.bench.reproduce_paper("data", overrides=own, dry_run=True)
    assert (planned["stored"], planned["to_run"]) == (7, 7)
    assert main([*command, "label_ratio=0.1"]) == main([*command, "--out", "results/wsadbench/count"]) == 2


def test_the_same_command_finds_wsadbenchs_video_features():
    write_wsadbench_release(Path("data/video/CV_by_I3D/UCF_Crime"))
    result = vadkit.bench.reproduce_paper("data", overrides={"model": "iforest", "seeds": 1}, progress=False)
    assert [each["label"] for each in result["made"]] == ["Table 7 (video)", "Table 58"]
    beside = pd.read_csv("results/wsadbench/broadcast/tables/published.csv")
    assert beside[["dataset", "method"]].to_numpy().tolist() == [["ucf-crime", "iforest"]] * 2
