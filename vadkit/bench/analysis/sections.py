"""The parts of a grid's report, in order."""

import logging
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from vadkit._runtime.progress import progress_bar
from vadkit.bench.analysis import figures, paper_tables, statistics, tables
from vadkit.bench.analysis.comparisons import Comparison
from vadkit.bench.analysis.conclusion import rank_verdict
from vadkit.bench.analysis.meta_features import stored_meta_features
from vadkit.bench.analysis.published_tables import among_published_table, means_beside_published, papers_tables
from vadkit.bench.analysis.study import METRICS, Study
from vadkit.bench.analysis.tables import ResultTable, as_table
from vadkit.bench.analysis.transfer import transfer_tables
from vadkit.bench.analysis.trials import tuning_table
from vadkit.bench.results import read_description
from vadkit.errors import VadkitError, some
from vadkit.protocols.ood import RATES
from vadkit.protocols.paper.published import CREDIT

log = logging.getLogger(__name__)

_NUMERIC = (
    *("label_ratio", "label_count", "unlabelled", "flip_normal", "flip_anomaly"),
    *("bag_size", "bag_probability", "segments", "smooth"),
)
_MOST_DIAGRAMS, _LEAST_TABLES = 6, 5


class Item(NamedTuple):
    name: str  # of its files
    heading: str  # shown where it changes
    content: ResultTable | Figure | str | None
    caption: str = ""
    is_folded: bool = False  # on the page, until it is asked for


def _compared(study: Study, comparison: Comparison, ending: str) -> Iterator[Item]:
    title, metric, cells = comparison.title, study.metric, comparison.cells
    units = cells["name" if comparison.is_across_data else "seed"].nunique()
    spread = f"the mean ± the standard deviation over {units} {comparison.units}" if units > 1 else "one seed"
    caption = f"Results on {title}: {spread}. The best is in bold."
    if comparison.has("stage"):
        caption += " Tuned settings were selected on validation data."
    if not comparison.is_across_data and comparison.has("test_videos"):
        caption += f" There are {cells['test_videos'].max():,.0f} test videos."
    if ranked := [model for model in study.models_ranked_by_settings if model in set(cells["model"])]:
        caption += f" The settings of {some(ranked)} are compared on test data."
    yield Item(f"methods{ending}", title, paper_tables.methods_table(comparison, metric), caption)
    for name in ("auc", "ap"):
        caption = f"{METRICS[name]} by class on {title}, each class with all the normal videos: {spread}."
        yield Item(
            f"classes-{name}{ending}",
            title,
            paper_tables.classes_table(comparison, name, metric),
            caption,
            name != "auc",
        )
    caption = f"Class-agnostic mAP at each temporal IoU on {title}: {spread}."
    yield Item(f"localisation{ending}", title, paper_tables.localisation_table(comparison, metric), caption, True)
    caption = f"95% intervals on {title} from resampling the test videos, with their ends averaged over the seeds."
    yield Item(f"intervals{ending}", title, paper_tables.intervals_table(comparison, metric), caption, True)
    caption = f"Paired tests on {title}, by {comparison.test}."
    yield Item(f"paired{ending}", title, paper_tables.paired_table(comparison, metric), caption, True)


def _scores(study: Study, compared: list[Comparison], is_single: bool) -> Iterator[Item]:
    if len((missing := tables.missing_table(study)).text):
        yield Item(
            "missing",
            "Cells without a score",
            missing,
            "The cells without a score, by cause. No mean or rank hides one.",
        )
    for number, comparison in enumerate(compared, 1):
        yield from _compared(study, comparison, "" if is_single else f"-{number}")
    caption = (
        "The settings that were tried, with their mean figures on validation data. Ties go to the first in the grid."
    )
    yield Item("tuning", "Selection on validation data", tuning_table(study), caption)
    for metric, matrix in transfer_tables(study):
        caption = f"{METRICS[metric]} by training set and test set, the mean over the seeds."
        yield Item(f"transfer-{metric}", "Transfer", matrix, caption, metric not in (study.metric, "auc"))
    spread = "data sets" if study.cells["name"].nunique() > 1 else "seeds"
    for metric in filter(study.has, dict.fromkeys([study.metric, *METRICS])):
        caption = f"{METRICS[metric]}: the mean over seeds and data sets ± the deviation between {spread} (and rank)."
        yield Item(
            metric,
            "Means in each scenario",
            tables.means_table(study, metric),
            caption,
            is_single or metric not in (study.metric, "auc"),
        )
    if "cleanlab" in study.factors:
        caption = f"{METRICS[study.metric]} gained by Cleanlab, in points."
        yield Item("cleanlab", "Cleanlab", tables.cleanlab_table(study), caption)


def _ranks(study: Study) -> Iterator[Item]:
    found = {number: statistics.rank_test(study.scenario(study.metric, number)) for number in study.scenarios.index}
    heading = f"Ranks by {METRICS[study.metric]}"
    if not (tests := {number: test for number, test in found.items() if test}):
        yield Item("friedman", heading, "Friedman's test needs three methods with every score on two data sets.")
        return
    caption = (
        f"{heading}: Friedman's test, and Nemenyi's critical difference at 0.05, of the methods that lack no cell."
    )
    yield Item("friedman", heading, tables.friedman_table(study, tests), caption)
    for number in filter(tests.get, study.some_scenarios(_MOST_DIAGRAMS)):
        diagram = figures.critical_difference_diagram(tests[number], study.titles[number], study.metric)
        caption = f"Mean ranks by {METRICS[study.metric]} over the data sets. {rank_verdict(tests[number])}"
        yield Item(f"ranks-{number + 1}", heading, diagram, caption)


def _plots(study: Study) -> Iterator[Item]:
    numeric, metric = [each for each in _NUMERIC if each in study.factors], METRICS[study.metric]
    heading = f"Curves and surfaces of {metric}"
    for factor in numeric:
        yield Item(f"curves-{factor}", heading, figures.curves(study, factor), f"Mean {metric} along {factor}.")
    for first, second in combinations(numeric, 2):
        caption = f"Mean {metric} by {first} and {second}."
        yield Item(f"surfaces-{first}-{second}", heading, figures.surfaces(study, first, second), caption)
    if study.has("ood0_ap"):
        yield Item(
            "curves-ood", heading, figures.ood_curves(study, RATES), "Mean AP by the share of unknown anomalies."
        )
    yield Item(
        "radar", f"Overview of {metric}", figures.radar(study), f"Each method's rank by {metric} in each scenario."
    )
    yield Item("summary", f"Overview of {metric}", figures.summary_plot(study), f"Mean {metric} against its deviation.")
    if study.has("reliability"):
        yield Item(
            "reliability", "Reliability", figures.reliability_diagrams(study), "Test rows of all data sets together."
        )


def _meta(study: Study, folder: Path, progress: bool) -> Iterator[Item]:
    described = read_description(folder)["tables"]
    files = dict(study.cells.reindex(columns=["name", "table"]).drop_duplicates().dropna().to_numpy().tolist())
    if len(files := {name: file for name, file in files.items() if file in described}) < _LEAST_TABLES:
        return
    found, causes = {}, {}
    with progress_bar("Meta-features", total=len(files), unit="tables", show=progress) as bar:
        for name, file in files.items():
            try:
                found[name] = stored_meta_features(folder, described[file])
            except (VadkitError, ValueError) as error:
                causes[name] = error
            bar.update()
    if causes:
        log.warning("No meta-features for %s. The first cause: %s", some(list(causes), 3), next(iter(causes.values())))
    if (meta := pd.DataFrame(found).T.dropna(how="all")).empty:
        return
    table = as_table(meta.rename_axis("data"), 2, dict.fromkeys(("rows", "columns"), tables.count))
    yield Item("meta-features", "Meta-features", table, "Measures of each table, taken on up to 2,000 rows.")
    for number in study.some_scenarios(_MOST_DIAGRAMS):
        if (scores := study.scenario(study.metric, number)).shape[1] > 1:
            values, title = statistics.gap_correlations(meta, scores), study.titles[number]
            caption = f"Spearman's correlation with the best method's lead in {METRICS[study.metric]}: {title}."
            if number in study.some_scenarios(2):
                figure = figures.correlations(values, title, study.metric)
                yield Item(f"correlations-{number + 1}", "Meta-features", figure, caption)
            yield Item(f"correlations-{number + 1}", "Meta-features", as_table(values, 2), caption, True)


def _beside_published(study: Study, matched: pd.DataFrame, source: Path | None) -> Iterator[Item]:
    heading = "Beside the published figures"
    if not matched.empty:
        caption = "The means over seeds and then over files, with the deviation between the seeds' means."
        caption += f" {CREDIT if source is None else _about_source(matched, source)}"
        yield Item("published", heading, means_beside_published(study, matched), caption)
    for metric in ("ap", "auc") if source is None else ():
        caption = f"Mean {METRICS[metric]} of this grid's methods and of the paper's, all on the same files. {CREDIT}"
        yield Item(f"among-published-{metric}", heading, among_published_table(study, metric), caption, True)


def _about_source(matched: pd.DataFrame, source: Path) -> str:
    about = f"The published figures are those of {source}."
    if (matched["dataset"] == "").all():
        about += " It names no data sets, so its means may be over others."
    if not matched["is_paper"].all():
        about += " WSADBench's are for the protocol paper, whose leak raises them on small tables."
    return about


def _papers_tables(study: Study, matched: pd.DataFrame) -> Iterator[Item]:
    for number, subject, table in papers_tables(study, matched):
        caption = (
            f"The paper's Table {number}{': ' if subject else ''}{subject}. Each entry is the mean ± the deviation "
            f"between seeds (and the published figure, and the difference). {CREDIT}"
        )
        yield Item(f"paper-table-{number}", "The paper's tables", table, caption, True)


def items(
    study: Study,
    compared: list[Comparison],
    matched: pd.DataFrame,
    source: Path | None,
    folder: Path,
    *,
    progress: bool,
) -> Iterator[Item]:
    """`matched` has published figures: those of the user's file `source`, or else the paper's."""
    yield from _beside_published(study, matched, source)
    yield from _scores(study, compared, is_single=len(compared) == 1)
    if not study.has(study.metric):
        return
    yield from _ranks(study)
    yield from _plots(study)
    anova, metric = statistics.anova(study), METRICS[study.metric]
    table = anova if isinstance(anova, str) else as_table(anova, 1, {"p": tables.p_value})
    yield Item("anova", f"ANOVA of {metric}", table, f"Each term's share of the sum of squares of {metric}.")
    yield from _meta(study, folder, progress)
    yield Item("cost", "Cost", tables.cost_table(study), "The cost of each method: medians over its cells.")
    if source is None and not matched.empty:
        yield from _papers_tables(study, matched)
