import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit
from tests.helpers import planted_bags, save_arrays, write_table
from vadkit._io.drafts import Draft
from vadkit.bench import read_results, run_grid
from vadkit.bench.grid import SHIPPED
from vadkit.cli import main

pytestmark = pytest.mark.usefixtures("in_this_process")
GRID = 'table = ["a.npz", "b.npz"]\nmodel = ["pca", "XGBoost"]\nlabel_ratio = [0.5, 1.0]\nseed = [0, 1]\n'


@pytest.fixture(autouse=True)
def tables(elsewhere):
    for seed, name in enumerate("ab"):
        write_table(f"{name}.npz", seed=seed, shift=1)
    Path("g.toml").write_text(GRID)


def scores(folder):
    return pd.read_csv(f"{folder}/results.csv").set_index("key")["ap"].sort_index()


def test_a_cell_is_what_train_gives_and_a_grid_resumes_grows_and_follows_its_inputs(capsys):
    assert main(["bench", "g.toml", "--dry-run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cells"] == 16 and not Path("results").exists()
    assert main(["bench", "g.toml", "--override", "model=xgboost", "label-ratio=1", "--out", "out"]) == 0
    assert run_grid("g.toml", out="out")["to_run"] == 12 and run_grid("g.toml", out="out")["to_run"] == 0
    (cell,) = (
        read_results("out")
        .query("data == 'b' and model == 'xgboost' and label_ratio == 0.5 and seed == 1")
        .to_dict("records")
    )
    assert cell["ap"] == vadkit.train_table("b.npz", model="xgboost", label_ratio=0.5, seed=1).metrics["ap"]
    assert cell["fit_seconds"] > 0 and "xgboost" in cell["versions"]

    before = scores("out")
    write_table("a.npz", seed=7)
    assert run_grid("g.toml", out="out")["to_run"] == 8 and len(scores("out")) == 16
    write_table("a.npz", shift=1)
    assert run_grid("g.toml", out="out")["to_run"] == 0 and scores("out").equals(before)


def test_shards_in_other_folders_merge_by_copying_even_with_a_torn_line():
    run_grid("g.toml", out="whole")
    assert [run_grid("g.toml", out=f"s{index}", shard=f"{index}/3")["to_run"] for index in range(3)] == [6, 5, 5]
    assert read_results("s0")["status"].value_counts().to_dict() == {"missing": 10, "ok": 6}
    (log,) = Path("s2/cells").iterdir()
    log.write_bytes(log.read_bytes()[:-20])
    for other in ("s1", "s2"):
        shutil.copytree(f"{other}/cells", "s0/cells", dirs_exist_ok=True)
    assert run_grid("g.toml", out="s0")["to_run"] == 1 and scores("s0").equals(scores("whole"))


def test_a_table_named_by_a_date_keeps_its_name():
    write_table("2024-03-01.npz")
    run_grid("g.toml", out="out", overrides={"table": "2024-03-01.npz", "model": "pca"})
    assert set(read_results("out")["data"]) == {"2024-03-01"}


@pytest.mark.parametrize(
    ("change", "message"), [((b'"ok"', b"ok"), "is damaged"), ((b'version": 3', b'version": 99'), "Upgrade vadkit")]
)
def test_a_log_that_cannot_be_read_is_named(change, message):
    run_grid("g.toml", out="out", overrides={"model": "pca"})
    (log,) = Path("out/cells").iterdir()
    log.write_bytes(log.read_bytes().replace(*change, 1))
    with pytest.raises(vadkit.VadkitError, match=f"{log.name}.*{message}"):
        read_results("out")


def test_settings_are_axes_for_all_models_or_for_one():
    Path("g.toml").write_text(
        'table = "a.npz"\nmodel = ["devnet", "prenet"]\n[set]\nepochs = 1\ndevnet.margin = [1, 5]'
    )
    found = read_results(run_grid("g.toml")["out"])
    assert found["set"].tolist() == ["epochs=1 margin=1", "epochs=1 margin=5", "epochs=1"]
    assert found["parameters"].tolist() == [121, 121, 141]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace("label_ratio", "label_ration"), "Is it label_ratio?"),
        (GRID.replace("pca", "pac"), "--model cannot be 'pac'"),
        (GRID.replace("1.0", "10"), "--label-ratio cannot be 10"),
        (GRID.replace("[0, 1]", '["0"]'), "--seed cannot be '0'"),
        (GRID.replace("[0, 1]", "[]"), "seed is an empty list"),
        (GRID.replace("b.npz", "c.npz"), "c.npz: no such file"),
        (GRID + 'set = "depth=2"', "A setting of pca cannot be 'depth'"),
        (GRID + "segments = 32", "is for video"),
        (GRID + "protocol = paper", "is no TOML"),
        ('table = "*.npz"\nseeds = 4000000', "the limit is 5,000,000"),
        ('features = "."\nalignment = "clip"', "--alignment cannot be 'clip'"),
        ('model = "pca"', "names no data"),
        (GRID + 'select = "test"', "select cannot be 'test'"),
        (GRID + "trials = 5", "goes with select"),
        (GRID + "transfer = true", "is for video"),
        (GRID + "set.xgboost.lr = {low = 0.1, high = 0.5}", "lr is a range"),
        (GRID + "set.xgboost.lr = {low = 0, high = 1, log = true}", "Write a range as"),
    ],
)
def test_a_wrong_key_or_value_is_refused_before_anything_runs(capsys, text, message):
    Path("g.toml").write_text(text)
    assert main(["bench", "g.toml"]) == 2 and not Path("results").exists()
    assert message in (printed := capsys.readouterr().err) and "g.toml" in printed


def write_wsadbench_release(folder):
    bags, labels, starts = planted_bags(8, crops=10)
    names = [
        f"Abuse/Abuse{n:03}_x264.mp4" if label else f"Normal/Normal_Videos_{n:03}_x264.mp4"
        for n, label in enumerate(labels)
    ]
    save_arrays(folder / "all_rgbs", dict(zip(names, bags, strict=True)))
    (folder / "splits").mkdir()
    (folder / "splits/Anomaly_Train.txt").write_text("\n".join(names[4:]))
    (folder / "splits/Anomaly_Test.txt").write_text("\n".join(names[:4]))
    spans = [
        f"Abuse {16 * start} {16 * start + 79}" if label else "Normal -1 -1"
        for label, start in zip(labels, starts, strict=True)
    ]
    (folder / "UCF_Annotation.txt").write_text("\n".join(f"{names[n]} 320 {spans[n]} -1 -1" for n in range(4)))


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.toml")))
@pytest.mark.usefixtures("undrawn")
def test_each_shipped_grid_runs_at_a_reduced_size(name):
    grid = tomllib.loads((SHIPPED / f"{name}.toml").read_text())
    assert set(grid["model"]) <= set(vadkit.available()["models"])
    Path("data").mkdir()
    if "features" in grid:
        write_wsadbench_release(Path("data/CV_by_I3D/UCF_Crime"))
    else:
        write_table("data/t.npz", rows=400, classes=np.where(np.arange(400) % 20, "dent", "crack"))
    ends = {key: [values[0], values[-1]] for key, values in grid.items() if isinstance(values, list) and key != "cases"}
    model = (
        {"model": "arnet", "set": "epochs=1"}
        if "arnet" in grid["model"]
        else {"model": "xgboost", "set": "iterations=5"}
    )
    few = {"flip_normal": 0.1, "flip_anomaly": 0} if name == "cleanlab" else {}
    result = run_grid(name, data="data", overrides=ends | model | few | {"seeds": 1})
    found = read_results(result["out"])
    assert len(found) == result["cells"] > 0 and not result["failed"] and found["ap"].notna().all()
    assert "table" in grid or set(found["data"] + found["backbone"]) == {"ucf-crimei3d"}
    if name in ("bags", "cleanlab", "ood", "video"):  # the others' reports have no part of their own
        assert "figures/summary.png" in vadkit.write_report(result["out"]).read_text()


def test_data_that_would_fail_every_cell_is_refused_and_a_cause_is_told_once(capsys):
    bags, labels, _ = planted_bags(8)
    save_arrays(Path("pooled"), {f"v{number}": bag for number, bag in enumerate(bags)})
    rows = [
        f"v{n},{'test' if n < 2 else 'train'},{label},5000,{'9,99' if label else ','}" for n, label in enumerate(labels)
    ]
    Path("l.csv").write_text("\n".join(["video,split,label,frames,start_frame,end_frame", *rows]))
    Path("v.toml").write_text('features = "pooled"\nlabels = "l.csv"\nmodel = ["arnet", "sultani"]\nseeds = 6')
    for flags in (["--dry-run"], []):
        assert main(["bench", "v.toml", *flags]) == 2 and not Path("results").exists()
        assert capsys.readouterr().err.count("--pooled") == 1
    assert main(["bench", "v.toml", "--dry-run", "--override", "pooled=True"]) == 0

    np.savez("a.npz", X=np.eye(20), y=np.zeros(20))
    for flags, said in ((["--dry-run"], 1), ([], 2)):  # as it happens, and in the summary
        capsys.readouterr()
        assert main(["bench", "g.toml", "--override", "model=xgboost", "set=iterations=2", *flags]) == 1
        printed = "".join(capsys.readouterr())
        assert printed.count("needs a known anomaly") == said and "3 more for this cause" in printed


@pytest.mark.parametrize("name", ["report.html", "results.csv", "tables/ap.tex"])
def test_a_folder_with_the_users_own_files_is_refused(name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    with pytest.raises(vadkit.VadkitError, match=f"holds {name.partition('/')[0]}, which a grid would write over"):
        run_grid("g.toml", out="out")
    assert [path.read_text() for path in Path("out").rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.usefixtures("undrawn")
def test_a_write_that_fails_is_named_and_leaves_the_earlier_report_whole(monkeypatch):
    def contents():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    def fail_at(name):
        def write(draft, *arguments):
            if name in draft.path.name:
                raise OSError(28, "No space left on device")
            whole(draft, *arguments)

        monkeypatch.setattr(Draft, "write", write)

    whole, one = Draft.write, {"model": "pca", "table": "a.npz", "label_ratio": 1}
    for name in ("grid.json", "pending.jsonl", "results.csv"):
        fail_at(name)
        with pytest.raises(vadkit.VadkitError, match=rf"{name}: cannot be written \(No space"):
            run_grid("g.toml", out="out", overrides=one)
    fail_at("nothing")
    assert run_grid("g.toml", out="out", overrides=one)["to_run"] == 0 and not Path("out/pending.jsonl").exists()
    vadkit.write_report("out")
    run_grid("g.toml", out="out", overrides=one | {"table": "b.npz"})
    before = contents()
    fail_at("ap.tex")
    with pytest.raises(vadkit.VadkitError, match=r"out/tables/ap.tex: cannot be written"):
        vadkit.write_report("out")
    assert contents() == before
    fail_at("nothing")
    assert "methods-2.tex" in vadkit.write_report("out").read_text() and not Path("out/tables/methods.tex").exists()


def test_a_plugins_results_from_the_first_format_are_kept(monkeypatch, caplog):
    one = {"model": "sklearn.naive_bayes:GaussianNB", "table": "a.npz", "label_ratio": 1}
    for code, to_run in [(None, 2), ("first", 0), ("first", 0), ("edited", 2)]:
        monkeypatch.setattr("vadkit.bench.models.plugin_code", lambda _, code=code: code)
        assert run_grid("g.toml", out="out", overrides=one)["to_run"] == to_run
        assert read_results("out")["ap"].notna().tolist() == [True, True]
    assert caplog.text.count("without a record of their plugin's code") == 1


def test_a_stored_selection_opens_whole_and_has_nothing_to_run_again():
    formats = Path(__file__).parents[1] / "formats"
    shutil.copytree(formats / "3/grid", "stored")
    result = run_grid(formats / "3/grid.toml", out="stored")
    assert (result["stored"], result["to_run"], len(result["selected"])) == (4, 0, 1)
    assert read_results("stored")["ap"].notna().sum() == 2


def test_a_video_cell_keeps_the_key_that_the_release_gave_it():
    """A new option must not make every stored cell run again."""
    release = Path(__file__).parents[1] / "formats/2/release"
    Path("v.toml").write_text(f'features = "{release.as_posix()}"\nmodel = "iforest"')
    run_grid("v.toml", out="out")
    assert read_results("out")["key"].tolist() == ["512033fe8b55b5c90a24fd24"]
