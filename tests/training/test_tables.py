import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit
from vadkit.cli import main
from vadkit.data.tables.table import Table
from vadkit.eval import apply_platt, calibration_error, fit_platt
from vadkit.protocols import Protocol
from vadkit.training.drivers import find_drivers, probes_a_row
from vadkit.training.row_learners import RowLearner
from vadkit.training.row_splits import split_table


@pytest.fixture(autouse=True)
def payments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, is_fraud = np.random.default_rng(0), np.arange(400) % 10 == 0
    frame = pd.DataFrame(
        {
            "payment id": np.arange(400) + 7000,
            "amount": (random.normal(2000, 300, 400) + 2500 * is_fraud).round(2),
            "hour": np.where(np.arange(400) % 9 == 0, np.nan, random.integers(0, 24, 400)),
            "country": random.choice(["DE", "FR"], 400),
            "note": [f"=note, {number}" for number in range(400)],
            "fraud": np.where(np.arange(400) < 300, is_fraud, np.nan),
        }
    )
    frame.to_csv("clean.csv", index=False)
    return frame


def train(capsys, *arguments, table="clean.csv", status=0):
    assert (
        main(["train", "--table", table, "--label-column", "fraud", "--model", "xgboost", "--json", *arguments])
        == status
    )
    printed = capsys.readouterr()
    return printed.err if status else json.loads(printed.out)


def test_a_table_trains_is_evaluated_again_and_ranks_new_rows(capsys, payments):
    result = train(capsys, "--platt")
    assert result["auc"] == 1 and result["ece"] < 0.1 and (result["train_rows"], result["test_rows"]) == (280, 90)
    assert vadkit.open_run(result["run"]).encoding["left_out"] == ["payment id", "note"]
    assert main(["eval", result["run"], "--json"]) == 0 and json.loads(capsys.readouterr().out) == result
    assert main(["eval", result["run"]]) == main(["report", result["run"]]) == 0

    new = payments[300:].drop(columns="fraud").assign(country="ES", score="-3").iloc[:, ::-1].rename(columns=str.upper)
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    assert main(["detect", result["run"], "new.csv", "--threshold", "0.1"]) == 0
    ranked = pd.read_csv("detections/ranked.csv")
    assert sorted(ranked["PAYMENT ID"][:10]) == list(range(7300, 7400, 10))
    assert 0 < ranked["flagged"].sum() == (ranked["score"] >= 0.1).sum()
    assert (ranked["PAYMENT ID"] - ranked["row"] == 7300).all() and ranked["probability"].is_monotonic_decreasing
    assert ranked["NOTE"].str.startswith("'=note").all() and (ranked["input score"] == -3).all()
    new.drop(columns="HOUR").to_csv("new.csv")
    assert main(["detect", result["run"], "new.csv"]) == 2 and "has no column hour" in capsys.readouterr().err


def german(frame):
    amounts = frame["amount"].map(lambda value: f"{value:,.2f} €".translate(str.maketrans(",.", ".,")))
    text = frame.assign(amount=amounts).rename(columns=str.title).to_csv(index=False, sep=";", decimal=",", na_rep="")
    return "\ufeffPayments, March;;;;;\r\n;;;;;\r\n" + text.replace("\n", "\r\n;;;;;\r\n")


def worded(frame):
    changed = frame.assign(fraud=frame["fraud"].map({0: "No", 1: " YES"}), amount=frame["amount"].map("{:,}".format))
    return changed.to_csv(sep="\t", na_rep="N/A")


@pytest.mark.parametrize("spelling", [german, worded, None], ids=["german", "worded", "parquet"])
def test_a_table_as_people_save_it_gives_the_clean_ones_scores(capsys, payments, spelling):
    other = Path("other.CSV" if spelling else "other.parquet")
    other.write_bytes(spelling(payments).encode() if spelling else payments.to_parquet())
    first, second = (
        vadkit.open_run(train(capsys, "--model=iforest", table=name)["run"]) for name in ("clean.csv", str(other))
    )
    assert np.array_equal(first.scores, second.scores)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("a,fraud\n1,0\n2,0\n\n3x,1\n4,1", [], "line 5: a '3x' is no finite number"),
        ("a,fraud\n1,0\ninf,0\n3,1", [], "line 3: a 'inf' is no finite number"),
        ('a,fraud\n"1,200",0\n2,1', [], "line 2: a '1,200' could be thousands or decimals"),
        ("a,fraud\n1,0\n2,maybe", [], "line 3: fraud 'maybe' is no label"),
        ("a,fraud\n1,0\n2,1,5", [], "line 3"),
        ("a,A,fraud\n1,1,0", [], "more than one column a"),
        ("a,b\n1,0", [], "has no column fraud, only a, b"),
        ("1,0\n2,1", [], "has no header"),
        ("a,fraud\n1,0\n2,", [], "use --model iforest"),
        ("a,fraud\n1,0\n2,1", ["--label-ratio", "5"], "--label-count"),
        ("a,fraud\n1,0\n2,1", ["--segments", "8"], "is for video"),
        ("a,fraud\n1,0\n2,1", ["--model", "arnet"], "Add --bag-size"),
    ],
)
def test_mistakes_are_refused_by_name(capsys, text, arguments, message):
    Path("bad.csv").write_text(text)
    assert message in train(capsys, *arguments, table="bad.csv", status=2) and not Path("runs").exists()


def test_a_pickle_in_an_npz_is_refused(capsys):
    np.savez("bad.npz", X=np.array([[{}]], object), y=[0])
    assert "bad.npz: cannot be read" in train(capsys, table="bad.npz", status=2)


def test_with_only_anomalies_labelled_every_label_trains(capsys, payments):
    payments.assign(fraud=payments["fraud"].replace(0, np.nan)).to_csv("few.csv")
    result = train(capsys, table="few.csv")
    assert result["known_anomalies"] == 30 and result["auc"] is None and "both kinds" in result["reasons"]["auc"]


def test_nothing_of_the_test_rows_reaches_the_model(capsys, payments, monkeypatch):
    seen, fit = [], RowLearner.fit
    monkeypatch.setattr(RowLearner, "fit", lambda self, rows, *a, **k: seen.append(rows) or fit(self, rows, *a, **k))
    tested = vadkit.open_run(train(capsys)["run"]).rows
    payments.loc[tested, ["amount", "hour", "country"]] = 1e6, 99, "XX"
    payments.to_csv("clean.csv", index=False)
    train(capsys)
    assert np.array_equal(*seen)


@pytest.mark.parametrize("model", ["arnet", "devnet"])
def test_bags_train_a_mil_method_or_a_detector_that_then_ranks_rows(model):
    labels = np.arange(2000) % 16 == 0
    np.savez("t.npz", X=np.random.default_rng(0).normal(size=(2000, 16)) + 4 * labels[:, None], y=labels)
    settings = {"epochs": 10, "lr": 0.01}
    run = vadkit.train_table("t.npz", model=model, bag_size=10, settings=settings)
    assert run.metrics["ap"] == run.metrics["row_ap"] > 0.9 and run.metrics["bag_ap"] > 0.9
    assert all(each["row"] % 16 == 0 for each in vadkit.rank_rows(run.path, "t.npz")["top"])
    paper = vadkit.train_table("t.npz", model=model, bag_size=10, protocol="paper", settings={**settings, "epochs": 3})
    assert paper.metrics["ap"] < 0.5 and paper.metrics["row_ap"] > 0.9


def test_platt_recovers_a_sigmoid_and_ece_is_as_worked_by_hand():
    random = np.random.default_rng(0)
    scores = random.normal(500, 100, 20_000)
    labels = random.random(20_000) < apply_platt(scores, 0.02, -12)
    assert fit_platt(labels, scores) == pytest.approx((0.02, -12), rel=0.05)
    assert apply_platt([0, 1], *fit_platt([0, 0, 1], [0, 0, 1])) == pytest.approx([1 / 4, 2 / 3], abs=1e-4)
    assert calibration_error([0, 1, 1, 1], [0.12, 0.18, 0.95, 1])["ece"] == pytest.approx((0.35 + 0.025) / 2)


def test_declared_kinds_and_the_decimal_mark_reach_the_run_and_its_new_rows():
    rows = [f"{each % 3};{'12.500' if each % 10 == 0 else 900 + each};{each};{each % 10 == 0}" for each in range(60)]
    Path("t.csv").write_text("\n".join(["Shop;amount;n;label", *rows]))
    with pytest.raises(vadkit.VadkitError, match="kind of Shop cannot be 'word'"):
        vadkit.train_table("t.csv", model="iforest", column_kinds={"shop": "word"})
    flags = "--table t.csv --model iforest --out run --decimal comma --column-kinds shop=category n=ignore"
    assert main(["train", *flags.split()]) == 0
    run = vadkit.open_run("run")
    assert run.encoding["categories"] == {"Shop": ["0", "1", "2"]} and list(run.encoding["medians"]) == ["amount"]
    Path("new.csv").write_text("shop;amount\n1;930\n1;13.000\n")
    assert vadkit.rank_rows(run.path, "new.csv")["top"][0]["driven_by"].startswith("amount = 13.000 (usually 9")


def test_each_flagged_row_names_the_column_that_was_altered_in_it(payments):
    run = vadkit.train_table("clean.csv", model="lof", ignore_columns=["fraud"])
    assert len(pd.read_csv(run.rows_path / "ranked.csv")) == 400
    new = payments[1:9].assign(hour=12.0, amount=2000.0).reset_index(drop=True)
    new.loc[2, "amount"], new.loc[5, "hour"] = 20_000, 99
    new.to_csv("new.csv", index=False)
    result = vadkit.rank_rows(run.path, "new.csv", threshold=3)
    named = pd.read_csv(result["ranked"], index_col="row")["driven_by"].dropna().str.partition(" (")[0]
    assert result["flagged"] == 2 and named.to_dict() == {2: "amount = 20000.0", 5: "hour = 99.0"}
    assert "hour = 99.0 (usually" in Path(result["report"]).read_text()
    with pytest.raises(vadkit.VadkitError, match="is a run"):
        vadkit.rank_rows(run.path, "new.csv", out=run.path)


@pytest.mark.parametrize("columns", [5, 700])
@pytest.mark.parametrize("combine", [np.minimum, np.maximum], ids=["only together", "each suffices"])
def test_drivers_are_found_at_a_bounded_cost(columns, combine):
    probes = []

    def score(rows):
        probes.append(len(rows))
        return combine(rows[:, 1], rows[:, -1])

    rows = np.random.default_rng(0).normal(0, 100, (3, columns))
    rows[:, [1, -1]] = [[1, 1], [2, 2], [0, 0]]
    found = find_drivers(score, rows, np.zeros(columns), np.arange(columns))
    assert found == [[1, columns - 1], [1, columns - 1], []] and sum(probes) <= 3 * probes_a_row(columns) <= 450


def test_test_labels_reach_no_weight_and_no_validation_figure(payments):
    table = payments.assign(split=np.where(np.arange(400) % 3 == 0, "Test", "train"), amount=payments["amount"] % 2400)
    options = {"model": "xgboost", "label_column": "fraud", "split_column": "split", "validation": 0.3}
    runs = []
    for fraud in (table["fraud"], table["fraud"].mask(table["split"] == "Test", 1 - table["fraud"])):
        table.assign(fraud=fraud).to_csv("t.csv", index=False)
        runs.append(vadkit.train_table("t.csv", label_count=10, **options))
    first, second = runs
    assert (first.path / "model.safetensors").read_bytes() == (second.path / "model.safetensors").read_bytes()
    assert first.metrics["validation"] == second.metrics["validation"] and "split" not in first.encoding["categories"]
    assert first.metrics["auc"] == pytest.approx(1 - second.metrics["auc"]) and first.metrics["auc"] != 0.5
    assert (first.metrics["validation"]["known_anomalies"], first.metrics["known_anomalies"]) == (3, 7)
    assert vadkit.eval.evaluate_run(first.path)["validation"] == first.metrics["validation"]


@pytest.mark.parametrize("options", [{"label_count": 8}, {"protocol": "paper"}, {"bag_size": 4}])
def test_validation_takes_training_rows_with_their_weak_labels_and_leaves_the_test_alone(options):
    opened, labels, protocol = Table(Path("clean.csv")), (np.arange(400) % 10 == 0).astype(int), Protocol(**options)
    (whole, _), (rest, taken) = (split_table(opened, [], {}, labels, protocol, None, share) for share in (None, 0.25))
    assert np.array_equal(whole.test, rest.test) and not np.isin(taken.rows, rest.train).any()
    assert len(taken.rows) + len(rest.train) == len(whole.train) == pytest.approx(4 * len(taken.rows), rel=0.2)
    assert 0 < taken.labels.sum() == whole.labels.sum() - rest.labels.sum()


def test_one_known_anomaly_trains_and_gives_no_validation_figure():
    run = vadkit.train_table("clean.csv", model="iforest", label_column="fraud", label_count=1, validation=0.2)
    assert run.metrics["validation"]["ap"] is None and "known anomaly" in run.metrics["validation"]["reasons"]["ap"]


@pytest.mark.parametrize("release", ["3", "4"])
def test_a_stored_run_gives_its_scores(release):
    folder = Path(__file__).parents[1] / "formats" / release
    run = vadkit.open_run(folder / "table-run")
    ranked = pd.read_csv(vadkit.rank_rows(run.path, folder / "table.csv")["ranked"]).sort_values("row")
    np.testing.assert_allclose(ranked["score"].to_numpy()[run.rows], run.scores, atol=1e-6)
    assert run.metrics["validation"]["known_anomalies"] == 1 and run.encoding["marks"]["amount"] == ","


@pytest.mark.parametrize(("name", "usual"), [("cpu_time", 1e9), ("year_to_date", 45_000), ("amount_paid", 45_000)])
def test_the_column_that_matters_is_not_taken_for_a_date_or_an_id(name, usual):
    random, is_anomaly = np.random.default_rng(0), np.arange(400) % 20 == 0
    values = (usual * (random.normal(1, 0.005, 400) + 0.08 * is_anomaly)).astype(int)
    pd.DataFrame({name: values, "noise": random.random(400), "label": is_anomaly}).to_csv("t.csv", index=False)
    assert vadkit.train_table("t.csv", model="xgboost").metrics["ap"] == 1


def test_class_is_a_feature_unless_it_gives_the_label_away(payments):
    for cells, is_feature in [(payments["country"], True), (payments["fraud"].map({0: "fine", 1: "theft"}), False)]:
        payments.assign(Class=cells).to_csv("t.csv", index=False)
        run = vadkit.train_table("t.csv", model="ecod", label_column="fraud")
        assert ("Class" in run.encoding["categories"]) == is_feature


def test_a_run_and_a_folder_of_seeds_hold_no_row(payments):
    options = {"table": "clean.csv", "label_column": "fraud", "model": "ecod"}
    run = vadkit.train_table(**options, out="one")
    vadkit.train_seeds(**options, seeds=[0, 1], out="many")
    shared = b"".join(path.read_bytes() for top in ("one", "many") for path in Path(top).rglob("*") if path.is_file())
    leading = pd.read_csv(run.rows_path / "ranked.csv", dtype=str).iloc[0]
    assert leading["note"][2:].encode() not in shared and leading["amount"].encode() not in shared
    assert b"model.rows" not in shared and vadkit.detectors.load("many").n_features_in_ == 5


def test_a_run_that_is_sent_alone_ranks_rows_or_names_the_file_that_stayed():
    for model in ("iforest", "ecod"):
        run = vadkit.train_table("clean.csv", model=model, label_column="fraud")
        top = vadkit.rank_rows(run.path, "clean.csv")["top"]
        sent = shutil.copytree(run.path, Path("sent", model))
        if model == "ecod":
            with pytest.raises(vadkit.VadkitError, match=r"rows-of-ecod-clean.*holds its training rows"):
                vadkit.rank_rows(sent, "clean.csv")
            shutil.copy(run.rows_path / "model.safetensors", sent)
        assert vadkit.rank_rows(sent, "clean.csv")["top"] == top


def test_no_ranking_is_lost_to_the_next(payments):
    run, results = vadkit.train_table("clean.csv", model="ecod", label_column="fraud"), []
    for day in (payments[:10], payments[10:30], payments[10:30]):
        day.to_csv("today.csv", index=False)
        results.append(vadkit.rank_rows(run.path, "today.csv"))
    assert [len(pd.read_csv(each["ranked"])) for each in results] == [10, 20, 20]
    assert len(list(Path("detections/tables").iterdir())) == 2
    assert Path(results[0]["report"]).relative_to("detections").as_posix() in Path("detections/ranked.html").read_text()

    for path in (Path("detections/ranked.csv"), Path(results[1]["ranked"])):
        path.write_text(f"{path.read_text()}my note in {path.parent.name}\n")
    vadkit.rank_rows(run.path, "today.csv")
    assert sum("my note" in path.read_text() for path in Path("detections").rglob("ranked.csv")) == 2
    assert len(pd.read_csv("detections/ranked.csv")) == 20
