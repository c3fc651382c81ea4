import re
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

import vadkit
from tests.helpers import write_table
from vadkit.bench.analysis import conclusion, paper_tables, statistics, tables
from vadkit.bench.analysis import page as grid_page
from vadkit.bench.analysis.comparisons import comparisons, holm
from vadkit.bench.analysis.meta_features import meta_features
from vadkit.bench.analysis.published import matched_cells, read_figures
from vadkit.bench.analysis.study import Study
from vadkit.bench.cell_figures import encode_resampled
from vadkit.report.formats import latex, markdown


@pytest.mark.parametrize(("data_sets", "expected"), [(47, 1.98), (61, 1.73), (13, 3.76)])
def test_the_papers_critical_differences(data_sets, expected):
    assert round(statistics.critical_difference(10, data_sets), 2) == expected


def test_the_papers_tables_give_its_means_and_ranks(shared):
    path, wanted = shared.parent / "paper/tabular.csv", "modality == 'tabular' and metric == 'ap' and labels == 'ratio'"
    rows = pd.read_csv(path).query(wanted)
    names = {"dataset": "data", "method": "model", "level": "label_ratio", "value": "ap"}
    study = Study(rows.rename(columns=names).drop(columns=["table", "labels"]).assign(seed=0, status="ok"))
    means = study.means("ap").set_axis(study.scenarios["label_ratio"]).stack().dropna()
    printed = pd.read_csv(path.with_name("summary.csv")).query(f"{wanted} and table in (23, 24) and condition.isna()")
    printed = printed.set_index(["level", "method"]).reindex(means.index).dropna(subset="value")
    differing = (printed["value"] - means).abs().gt(0.001)
    assert len(printed) > 100 and {method for _, method in differing[differing].index} <= {"soelntl"}
    ranks = study.scenario("ap", 2).rank(axis=1, ascending=False, method="min").stack()
    ties = study.scenario("ap", 2).rank(axis=1, ascending=False, method="max").stack()
    theirs = rows.query("level == 0.1").set_index(["dataset", "method"])["rank"].reindex(ranks.index)
    assert len(ranks) == 47 * 18 and theirs.between(ranks, ties).all()
    matched = matched_cells(study, read_figures(path)).dropna(subset="ours")
    assert len(matched) == len(rows) and matched["ours"].equals(matched["published"])


def results(score, models="abc"):
    cells = product(models, ["x", "y", "z"], [0.1, 1.0], [0, 1])
    frame = pd.DataFrame(cells, columns=["model", "data", "label_ratio", "seed"]).assign(status="ok")
    return frame.assign(ap=frame.apply(score, axis=1))


def test_one_missing_seed_is_shown_and_is_in_no_mean_or_rank():
    frame = results(lambda cell: ord(cell.model) / 200, "abcd")
    frame.loc[0, ["status", "ap"]] = "timeout", np.nan
    study = Study(frame)
    assert tables.means_table(study, "ap").text.set_index("method").loc["a"].tolist() == [
        "missing 1 of 6",
        "0.485 ± 0.000 (4)",
    ]
    test = statistics.rank_test(study.scenario("ap", 0))
    assert test.mean_ranks.to_dict() == {"d": 1, "c": 2, "b": 3} and test.statistic == pytest.approx(6)
    assert statistics.cliques(test) == [(1, 2), (2, 3)]


def test_anova_finds_the_planted_shares():
    frame = results(lambda cell: 2 * (cell.label_ratio == 1) + cell.seed + 1e-6 * np.sin(cell.name))
    shares = statistics.anova(Study(frame))["share, %"]
    assert shares[["label_ratio", "seed"]].tolist() == pytest.approx([80, 20], abs=1e-3) and "data × method" in shares


def test_anova_tests_a_term_against_the_residual_as_the_textbook_does():
    noise = np.random.default_rng(0)
    frame = results(lambda cell: (cell.label_ratio == 1) + noise.normal())
    table = statistics.anova(Study(frame))
    between = np.square(frame.groupby("label_ratio")["ap"].transform("mean") - frame["ap"].mean()).sum()
    total = np.square(frame["ap"] - frame["ap"].mean()).sum()
    freedom = 36 - 1 - (2 + 1 + 2 + 1) - (2 + 4 + 2)  # the cells, less the mean, the factors and their pairs
    ratio = between / (table.loc["residual", "share, %"] / 100 * total / freedom)
    expected = [100 * between / total, ratio, stats.f.sf(ratio, 1, freedom)]
    assert table.loc["label_ratio"].tolist() == pytest.approx(expected)


def test_meta_features_of_a_plane_with_a_far_cluster():
    random, labels = np.random.default_rng(0), (np.arange(500) < 11).astype(int)
    found = meta_features((random.random((500, 2)) + 9 * labels[:, None]).repeat(3, axis=1), labels)
    assert found["intrinsic dimension"] == pytest.approx(2, abs=0.3) and found["effective rank"] < 2
    assert (found["border share (N1)"], found["anomaly clustering"], found["forest's F1 score"]) == (1 / 500, 1, 1)


def test_the_border_share_is_that_of_scipys_spanning_tree():
    rows, labels = minmax_scale(np.random.default_rng(0).random((150, 3))), (np.arange(150) < 40).astype(int)
    first, second = minimum_spanning_tree(cdist(rows, rows)).nonzero()
    assert meta_features(rows, labels)["border share (N1)"] == (labels[first] != labels[second]).sum() / 150


def seeds_of(**models):
    rows = [{"model": name, "seed": seed, "ap": ap} for name, aps in models.items() for seed, ap in enumerate(aps)]
    frame = pd.DataFrame(rows).assign(data="x", test_rows=100, test_anomalies=30)
    return frame.assign(status=frame["ap"].isna().map({True: "failed", False: "ok"}))


def test_the_conclusion_names_ties_whom_the_best_beats_and_who_is_below_the_baseline():
    best, near, low = [0.8, 0.82, 0.84], [0.85, 0.7, 0.83], [0.2, 0.21, 0.25]
    ((comparison,), _) = comparisons(Study(seeds_of(a=best, b=best, c=near, d=low, e=[0.99, 0.99, np.nan])))
    _, text, warnings = conclusion.finding(comparison, "ap")
    assert text == "a and b tie for the highest AP, 0.820. a beats d significantly. Its lead over c is not significant."
    assert warnings == ["d does not beat the blind baseline in AP (0.300, from chance)."]
    found = {each.other: each.p_value for each in comparison.differences("ap") if each.leader == "a"}
    assert found == pytest.approx(
        {"b": 1, "c": stats.ttest_rel(best, near).pvalue, "d": stats.ttest_rel(best, low).pvalue}
    )
    table = paper_tables.methods_table(comparison, "ap")
    assert table.text["AP"].tolist()[-2:] == ["missing", "0.300"] and table.best == {(0, 1), (1, 1)}
    ((comparison,), _) = comparisons(Study(seeds_of(a=[0.2], b=[0.1])))
    _, text, (warning,) = conclusion.finding(comparison, "ap")
    assert "cannot be tested" in text and warning.startswith("No method beats")
    assert next(conclusion.baseline_tally([comparison] * 4)).endswith("4 comparisons: a in 4 and b in 4.")
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.parametrize(("shared", "is_significant"), [(1, True), (0, False)])
def test_a_lead_that_every_seed_shows_must_also_survive_other_test_videos(shared, is_significant):
    frame, moves = seeds_of(a=[0.8, 0.81, 0.82], b=[0.75, 0.761, 0.769]), np.random.default_rng(0).normal(0, 0.05, 1000)
    resampled = [encode_resampled({"ap": moves * (1 if name == "a" else shared)}, {"ap": 0}) for name in frame["model"]]
    ((comparison,), _) = comparisons(Study(frame.assign(resampled=resampled, test_videos=50)))
    assert (comparison.differences("ap")[0].p_value < 0.05) == is_significant


def test_many_data_sets_are_compared_by_wilcoxons_test():
    gaps = [0.1, 0.2, -0.05, 0.3, 0.15, 0.25, 0.12]
    frame = seeds_of(a=0.5 + np.array(gaps), b=[0.5] * 7)
    ((comparison,), _) = comparisons(Study(frame.assign(data=frame["seed"].astype(str), seed=0)))
    assert comparison.differences("ap")[0].p_value == pytest.approx(2 * 2 / 2**7)  # two sums of ranks are as small


def over_data_sets(**models):
    frame = seeds_of(**models)
    return Study(frame.assign(data=frame["seed"].astype(str), seed=0))


def test_a_method_that_wins_on_six_tables_is_judged_alike_by_the_words_and_the_diagram():
    study = over_data_sets(xgboost=[0.9] * 6, devnet=[0.8] * 6, iforest=[0.7] * 6)
    ((comparison,), _) = comparisons(study)
    text = conclusion.finding(comparison, "ap").text
    assert "It beats iforest significantly. Its lead over devnet is not significant." in text
    assert "6 data sets can never make a lead of one rank significant, even on all of them. That takes 11." in text
    assert statistics.cliques(statistics.rank_test(study.scenario("ap", 0))) == [(1, 2), (2, 3)]
    assert statistics.critical_difference(3, 11) < 1 < statistics.critical_difference(3, 10)


@pytest.mark.parametrize("seed", range(8))
def test_a_pair_is_significant_exactly_where_no_bar_joins_it(seed):
    random = np.random.default_rng(seed)
    study = over_data_sets(**{name: random.random(6 + seed) + place / 5 for place, name in enumerate("abcde")})
    ((comparison,), _), test = comparisons(study), statistics.rank_test(study.scenario("ap", 0))
    for pair in comparison.differences("ap"):
        better, worse = test.mean_ranks[[pair.leader, pair.other]]
        is_joined = any(start <= better and worse <= end for start, end in statistics.cliques(test))
        assert (
            is_joined == (pair.adjusted >= 0.05) == (worse - better < test.critical_difference or test.p_value > 0.05)
        )


@pytest.mark.parametrize(("models", "expected"), [("abc", "2 data sets can never reach"), ("ab", "can never differ")])
def test_the_conclusion_says_where_the_data_sets_are_too_few_for_any_significance(models, expected):
    study = over_data_sets(**{name: [ord(name) / 200] * 2 for name in models})
    assert expected in " ".join(conclusion.overall(study, comparisons(study)[0]))


def test_names_stay_text_in_markdown_and_latex():
    table = pd.DataFrame({"a_b": ["<b>|\\input{x} 5%"]})
    assert markdown(table, "").splitlines()[2] == r"| \<b\>\|\\input{x} 5% |"
    written = latex(table, "50% of a_b", {(0, 0)})
    assert all(text in written for text in (r"\textbackslash{}input\{x\} 5\%} \\", r"a\_b \\", r"{50\% of a\_b}"))


def test_a_grids_page_has_every_part_and_shows_a_failure(in_this_process, browse, monkeypatch):
    for seed in range(6):
        write_table(f"=<i>${seed}$.npz", seed=seed, rows=100, shift=0.5 + seed / 3)
    save, kinds = grid_page._save, set()

    def save_one_of_each_kind(figure, path, caption):
        kind = path.name.partition("-")[0]
        shutil.copy(next(path.parent.glob("*.png")), f"{path}.png") if kind in kinds else save(figure, path, caption)
        kinds.add(kind)

    monkeypatch.setattr(grid_page, "_save", save_one_of_each_kind)
    monkeypatch.setattr("vadkit.bench.analysis.meta_features._TREES", 5)
    # The last model fails on so few anomalies.
    models = 'model = ["pca", "lof", "sklearn.svm:NuSVC"]\nset.lof.neighbours = [5, 9]'
    Path("g.toml").write_text(f'table = "*.npz"\n{models}\nlabel_count = [1, 5]\nunlabelled = [20, 50]\nplatt = true')
    Path("theirs.csv").write_text("method;dataset;labels;level;metric;value\nPCA;=<i>$0$;count;5;ap;0,5")
    assert vadkit.bench.run_grid("g.toml", out="out")["failed"] and "\"'=<i>" in Path("out/results.csv").read_text()
    page = browse(vadkit.write_report("out"))
    assert page.locator("td.rank").first.inner_text().startswith("missing") and not page.locator("i").count()
    assert "settings of lof by test figures" in page.locator("h1 + .warning").inner_text()
    assert re.search("has the highest AP.*Of the 4 comparisons.*no score in 24", page.inner_text("#conclusion"), re.S)
    assert page.locator("#meta-features tr + tr td").nth(1).inner_text() == "100"
    assert {"Ranks by AP", "Overview of AP", "ANOVA of AP"} <= set(page.locator("h2").all_inner_texts())
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    drawn = {path.stem.partition("-")[0] for path in Path("out/figures").glob("*.png")}
    assert drawn == {"ranks", "curves", "surfaces", "radar", "summary", "reliability", "correlations"}
    assert {"ap", "missing", "friedman", "anova", "cost"} <= {path.stem for path in Path("out/tables").glob("*.tex")}
    with pytest.raises(vadkit.VadkitError, match="has no figure for this grid"):
        vadkit.write_report("out", compare="theirs.csv")
