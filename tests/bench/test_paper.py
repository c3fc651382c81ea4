"""docs/paper.md as a researcher would follow it, and what keeps its figures sound."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit
from tests.helpers import planted_bags, write_planted_project, write_store
from vadkit.bench import read_results, run_grid, worker
from vadkit.cli import main
from vadkit.mil.methods import METHODS

pytestmark = pytest.mark.usefixtures("in_this_process", "undrawn")
PAGE = (Path(__file__).parents[2] / "docs/paper.md").read_text()
VIDEOS = 'features = "features/mine"\nlabels = "labels.csv"\nmodel = "topk:TopK"\n'


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture(autouse=True)
def project(elsewhere, monkeypatch, tmp_path):
    write_planted_project(Path())
    Path("features/planted").rename("features/mine")
    Path("topk.py").write_text(blocks("python")[0])
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("topk", None)
    METHODS.pop("topk:TopK", None)


def test_the_documented_way_from_a_plugin_to_a_latex_table(capsys):
    assert len(list(filter(None, blocks("python")[0].splitlines()))) <= 20
    brief = "[set]\nepochs = 2\ncontextmil.context_epochs = 1\n"
    Path("paper.toml").write_text(
        brief.join(re.split(r"(?=\[set\.)", blocks("toml")[0].replace("= 3", "= 2"), maxsplit=1))
    )
    assert [main(shlex.split(line)[1:]) for line in blocks("sh")[0].splitlines()] == [0, 0, 0]
    assert "18 cells: 0 already stored, 18 to run" in capsys.readouterr().out

    cells = read_results("results/paper").query("model == 'topk:TopK'")
    trials, last = (cells[cells["stage"] == stage] for stage in ("tuning", "selected"))
    assert trials[["auc", "ap", "video_auc"]].isna().all(axis=None) and len(trials) == 6
    merits = trials.groupby("set", sort=False)["validation_video_auc"].mean()
    assert set(last["set"]) == {merits.idxmax()}
    settings = {"epochs": 2, "k": int(merits.idxmax().rpartition("=")[2])}
    run = vadkit.train(labels="labels.csv", model="topk:TopK", settings=settings, calibration="none")
    assert last["auc"].iloc[0] == run.metrics["auc"]

    for name in re.findall(r"`([\w-]+\.tex)`", PAGE.partition("## Your own loop")[0]):
        assert r"\caption{" in Path("results/paper/tables", name).read_text()
    table, figures = (
        Path("results/paper/tables/methods.tex").read_text(),
        pd.read_csv("results/paper/tables/methods.csv", index_col=0),
    )
    assert figures.loc["topk:TopK", "AUC"] == pytest.approx(last["auc"].mean())
    assert figures.loc["blind: video labels", "AP"] == run.metrics["baselines"]["video_label_ap"]
    assert rf"{figures['AUC'][:4].idxmax()} & \textbf{{{figures['AUC'][:4].max():.3f}" in table
    assert "by test figures" not in Path("results/paper/report.html").read_text()
    exec(blocks("python")[1], {})


def flip_test_videos():
    rows = pd.read_csv("labels.csv")
    is_test = rows["split"] == "test"
    rows.loc[is_test, "label"] = 1 - rows["label"]
    rows.loc[is_test, ["start_frame", "end_frame", "class"]] = np.nan
    rows.loc[is_test & (rows["label"] == 1), ["start_frame", "end_frame"]] = 0, 99
    rows.to_csv("labels.csv", index=False, float_format="%d")


def write_rows(is_flipped):
    labels, is_test = np.arange(200) % 5 == 0, np.arange(200) < 60
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)) + labels[:, None], columns=list("abc"))
    rows.assign(label=(labels ^ (is_test & is_flipped)) * 1, part=np.where(is_test, "test", "train")).to_csv(
        "t.csv", index=False
    )


@pytest.mark.parametrize(
    "grid",
    [
        VIDEOS + "[set]\nepochs = 15\nlr = [1e-5, 0.3, 0.01]",
        VIDEOS + "trials = 3\n[set]\nepochs = 15\nlr = {low = 1e-3, high = 1, log = true}\nk = {low = 1, high = 8}",
        'table = "t.csv"\nsplit_column = "part"\nvalidation = 0.3\nmodel = "devnet"\n'
        "[set]\nepochs = 1\nlr = [1e-5, 0.03]",
    ],
    ids=["video", "optuna", "table"],
)
def test_flipping_every_test_label_changes_no_selected_setting_and_no_weight(grid, monkeypatch):
    if "trials" in grid:
        pytest.importorskip("optuna")
    Path("g.toml").write_text('select = "validation"\n' + grid)
    models, fit_videos, create_learner = [], worker.fit_videos, worker.create_learner
    monkeypatch.setattr(
        worker, "fit_videos", lambda *a, **k: models.append((fit := fit_videos(*a, **k)).model._model._learner) or fit
    )
    monkeypatch.setattr(
        worker, "create_learner", lambda *a, **k: models.append((made := create_learner(*a, **k))._detector) or made
    )

    def outcome(out):
        (chosen,), cells = run_grid("g.toml", out=out)["selected"], read_results(out)
        return chosen, models[-1].state(), cells["auc"].max(), cells.filter(regex="^(set|validation_)")

    write_rows(False)
    chosen, weights, auc, trials = outcome("true")
    assert run_grid("g.toml", out="true")["to_run"] == 0 and trials["set"].nunique() > 1
    flip_test_videos()
    write_rows(True)
    chosen_again, weights_again, flipped_auc, trials_again = outcome("flipped")
    assert chosen["settings"]["lr"] > 1e-5  # which is listed first, and learns nothing
    assert chosen_again == chosen and trials_again.equals(trials) and flipped_auc < 0.5 < auc
    assert weights and all(np.array_equal(weights[key], weights_again[key]) for key in weights)


def test_seeds_with_test_sets_of_their_own_each_select_alone_and_shards_keep_a_search_whole():
    write_rows(False)
    Path("g.toml").write_text(
        'table = "t.csv"\nmodel = "lof"\nseeds = 2\nselect = "validation"\nset.neighbours = [2, 30]'
    )
    for shard in (0, 1):
        assert [each["seed"] for each in run_grid("g.toml", out="out", shard=f"{shard}/2")["selected"]] == [shard]
    assert read_results("out").groupby("search")["status"].agg(list).tolist() == [["ok"] * 3] * 2


def test_selecting_replaces_the_cells_that_tested_every_setting_and_passes_over_one_that_fails():
    Path("g.toml").write_text(VIDEOS + '[set]\nepochs = 1\n"topk:TopK".k = [99, 2]')
    run_grid("g.toml", out="out")
    tuned = {"select": "validation", "validation": 0.3, "model": ["topk:TopK", "arnet"]}
    result = run_grid("g.toml", out="out", overrides=tuned)
    assert result["selected"][0]["settings"]["k"] == 2 and result["failures"] == 1
    tested = read_results("out").dropna(subset="auc")
    assert sorted(tested["stage"].fillna("untuned")) == ["selected", "untuned"] and tested["validation"].isna().all()


def test_a_plugins_cells_follow_its_code_and_that_of_its_modules_but_not_its_comments():
    def edit(name, text):
        with open(name, "a") as file:
            file.write(text)
        return run_grid("g.toml", out="out")["to_run"]

    Path("g.toml").write_text(VIDEOS.replace('"topk:TopK"', '["topk:TopK", "arnet"]') + "set.epochs = 1")
    Path("margins.py").write_text("MARGIN = 1\n")
    assert [edit("topk.py", text) for text in ("", "# a remark\n", "from margins import MARGIN\n")] == [2, 0, 1]
    assert edit("margins.py", "MARGIN = 2\n") == 1 and len(read_results("out")) == 2


def test_the_matrix_tests_each_training_set_on_every_test_set():
    bags, _, _ = planted_bags(24)
    names = pd.read_csv("labels.csv")["video"]
    write_store(Path("features/other"), {name: -bag for name, bag in zip(names, bags, strict=True)})
    Path("other.csv").write_text(Path("labels.csv").read_text())
    cases = "".join(
        f'[[cases]]\nfeatures = "features/{a}"\nlabels = "{b}.csv"\n'
        for a, b in (("mine", "labels"), ("other", "other"))
    )
    Path("g.toml").write_text(f'model = "topk:TopK"\nset = "lr=0.1"\ntransfer = true\n{cases}')
    vadkit.write_report(run_grid("g.toml", out="out", keep_scores=True)["out"])
    matrix, cells = pd.read_csv("out/tables/transfer-auc.csv", index_col=[0, 1]), read_results("out").set_index("data")
    matrix = matrix.droplevel(0).rename(columns=lambda name: name.removeprefix("tested on "))
    for trained, tested in [cells.index, cells.index[::-1]]:
        kept = vadkit.eval.evaluate_run(Path("out/scores", cells.at[trained, "key"]))
        assert (
            matrix.at[trained, trained] == pytest.approx(kept["auc"])
            and matrix.at[trained, tested] < 0.1 < 0.9 < kept["auc"]
        )
