"""From a table to a run folder."""

import logging
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from vadkit import protocols
from vadkit._io.folders import new_folder
from vadkit._io.paths import PathLike, unused_path
from vadkit._runtime.settings import plain
from vadkit.data.runs.folders import MODEL_FILE, check_unused, run_name
from vadkit.data.runs.table import TableRun, rows_folder_for
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.kinds import IGNORE, KINDS
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval.probabilities import fit_platt
from vadkit.eval.rows import evaluate_rows, validation_figures
from vadkit.protocols import Protocol, Supervision
from vadkit.protocols.paper.data_sets import Shape, identify
from vadkit.report.table_page import write_table_page
from vadkit.training.ranked_rows import write_own_rows
from vadkit.training.row_learners import BagLearner, RowLearner, changed_settings, create_learner
from vadkit.training.row_splits import split_table

log = logging.getLogger(__name__)


def train_table(
    table: PathLike,
    *,
    model: str = "auto",
    label_column: str | None = None,
    ignore_columns: Sequence[str] = (),
    column_kinds: Mapping[str, str] | None = None,
    decimal: str | None = None,
    split_column: str | None = None,
    validation: float | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> TableRun:
    """Do what `vadkit train --table` does.

    Args:
        table: A CSV, Parquet or `.npz` file.
        model: A detector, or with `bag_size` a MIL method.
        label_column: The column with 1 for an anomaly, 0 for a normal row and nothing for an unlabelled one. The
            default is `label`.
        ignore_columns: Columns that are no features.
        column_kinds: `number`, `category` or `ignore`, for each column whose kind is not to be guessed.
        decimal: `point` or `comma`: the decimal mark of numbers that can be read in two ways, such as 1.200.
        split_column: A column that says `train`, `validation` or `test`, in place of a split by the seed.
        validation: The share of the training rows to hold out and score, by the labels that training is given.
            Its figures are under `validation` in the run's metrics.
        settings: The model's settings. Under the protocol `paper`, the others are the paper's.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        out: The run's folder. The default is a new one under `runs/`. The ranked rows go in a folder beside it.
        progress: Whether to show progress.
        **options: The fields of `vadkit.protocols.Protocol`.

    Returns:
        The run, as it was written.
    """
    protocol = Protocol(**{key: plain(value) for key, value in options.items()})
    learner = create_learner(model, settings or {}, protocol, device)
    if out is not None:
        check_unused(Path(out))
    opened = Table(Path(table), [label_column or "label"], decimal)
    choices: dict[str, Any] = {"column_kinds": column_kinds, "split_column": split_column, "validation": validation}
    run = fit_table(opened, learner, protocol, label_column, ignore_columns, progress=progress, **choices)
    if run.metrics["test_rows_also_in_training"] > 0.05 * run.rows.size:
        log.warning(
            "%s: %d test rows are copies of training rows, which flatters.",
            table,
            run.metrics["test_rows_also_in_training"],
        )
    wanted = Path("runs", f"{run_name(learner.name, opened.path.stem)}-seed{protocol.seed}")
    path = unused_path(wanted) if out is None else Path(out)
    run = replace(run, path=path, rows_folder=rows_folder_for(path, wanted.name))
    _save(run, learner, opened)
    return TableRun.read(path)


def _save(run: TableRun, learner: RowLearner | BagLearner, table: Table) -> None:
    """Whatever holds the table's rows goes to a folder of its own, so that sharing the run shares none of them."""
    assert run.rows_path is not None
    try:
        with new_folder(run.path) as folder:
            with new_folder(run.rows_path) as rows_folder:
                write_own_rows(run, learner, table, rows_folder)
                if learner.keeps_rows:
                    learner.save(rows_folder / MODEL_FILE)
            if not learner.keeps_rows:
                learner.save(folder / MODEL_FILE)
            run.write(folder)
            write_table_page(run, folder)
    except BaseException:
        shutil.rmtree(run.rows_path, ignore_errors=True)
        raise


def _class_as_feature(table: Table, labels: np.ndarray, train: np.ndarray) -> list[str]:
    """`class` names the kind of anomaly, and so gives the label away, unless one of its values has both labels."""
    if not (name := table.find("class")):
        return []
    classes, known = table.categories(name).to_numpy()[train], labels[train]
    shared = set(classes[known == 0]) & set(classes[known == 1])
    return [name] if shared - {""} else []


def _declared_kinds(table: Table, column_kinds: Mapping[str, str], taken: Sequence[str | None]) -> dict[str, str]:
    declared = dict(zip(table.require(column_kinds, "Check --column-kinds."), column_kinds.values(), strict=True))
    for name, kind in declared.items():
        check_choice(f"The kind of {name}", kind, KINDS)
        if name in taken and kind != IGNORE:
            raise VadkitError(f"{table.path}: {name} holds the labels or the split. Leave it out of --column-kinds.")
    return declared


def split_columns(table: Table, label_column: str | None, ignored: Sequence[str]) -> tuple[str | None, list[str]]:
    """Give the labels' column and the features'. `id` and `class`, the kind of anomaly, are neither."""
    if label_column is not None and not (label_column == "y" and table.path.suffix.lower() == ".npz"):
        table.require([label_column], "Check --label-column.")
    label = table.find(label_column or "label") or table.find("label")
    ignored = table.require([ignored] if isinstance(ignored, str) else ignored, "Check --ignore-columns.")
    others = {label, table.find("id"), table.find("class"), *ignored}
    return label, [name for name in table.frame.columns if name not in others]


def fit_table(
    table: Table,
    learner: RowLearner | BagLearner,
    protocol: Protocol,
    label_column: str | None,
    ignore_columns: Sequence[str],
    *,
    progress: bool,
    column_kinds: Mapping[str, str] | None = None,
    split_column: str | None = None,
    validation: float | None = None,
) -> TableRun:
    """Fit the learner, and give a run that is not written anywhere."""
    ignore_columns = [ignore_columns] if isinstance(ignore_columns, str) else ignore_columns
    label_column, features = split_columns(table, label_column, ignore_columns)
    if split_column is not None:
        (split_column,) = table.require([split_column], "Check --split-column.")
    declared = _declared_kinds(table, dict(column_kinds or {}), [label_column, split_column])
    features = [name for name in {**dict.fromkeys(features), **declared} if name != split_column]
    features, labels = [name for name in features if declared.get(name) != IGNORE], table.labels(label_column)
    if learner.needs_labels and not (labels == 1).any():
        cause = f"no row has a 1 in {label_column}" if label_column else f"it has only {some(table.frame.columns)}"
        raise VadkitError(
            f"{table.path}: {learner.name} needs a known anomaly, and {cause}. Name the labels with --label-column "
            "or, without any, use --model iforest."
        )
    given, held_out = split_table(table, features, declared, labels, protocol, split_column, validation)
    taken = {label_column, split_column, *declared, *map(table.find, ignore_columns)}
    if not protocol.ood:
        features += [name for name in _class_as_feature(table, labels, given.train) if name not in taken]
    encoding = Encoding.learn(table, features, given.train, declared)
    rows, weak, counts = encoding.apply(table), given.labels, dict(given.facts)
    if protocol.cleanlab:
        cleaned = protocols.clean_labels(rows[given.train], weak, protocol.seed)
        counts["inverted_by_cleanlab"] = None if cleaned is None else int((cleaned != weak).sum())
        weak = weak if cleaned is None else cleaned
    started = time.perf_counter()
    learnt = learner.fit(rows[given.train], weak, progress=progress)
    fitted = time.perf_counter()

    def score(places: np.ndarray) -> np.ndarray:
        return learner.score(rows[places]) if len(places) else np.empty(places.shape)

    scores = score(given.test)
    seconds = {"fit_seconds": fitted - started, "score_seconds": time.perf_counter() - fitted}
    if protocol.platt:
        learnt["sigmoid"] = fit_platt(labels[given.validation], score(given.validation))
    if held_out is not None:
        learnt["validation_figures"] = validation_figures(held_out.labels, score(held_out.rows))
    config = {
        "model": learner.name,
        "settings": learner.settings,
        "keeps_rows": learner.keeps_rows,
        **({"changed_settings": changed_settings(learner, protocol)} if protocol.is_paper else {}),
        "table": str(table.path),
        "paper_data_set": identify(table.path.absolute(), Shape(len(table), len(features), int((labels == 1).sum()))),
        "label_column": label_column,
        "column_kinds": declared,
        "split_column": split_column,
        "validation": plain(validation),
        **asdict(protocol),
        "counts": counts | _counts(rows, labels, given, weak),
        **learnt,
        **seconds,
    }
    run = TableRun(
        path=Path(),
        config=config,
        encoding=asdict(encoding),
        rows=given.test,
        labels=labels[given.test],
        scores=scores,
        test_sets={rate: np.isin(given.test, members) for rate, members in given.test_sets.items()},
        metrics={},
        lines=None if table.lines is None else table.lines[given.test],
    )
    return replace(run, metrics=evaluate_rows(run))


def _counts(rows: np.ndarray, labels: np.ndarray, given: Supervision, weak: np.ndarray) -> dict[str, Any]:
    contents = np.array([hash(row.tobytes()) for row in rows])
    is_anomaly = labels[given.train].reshape(len(weak), -1).max(axis=1) == 1
    return {
        "train_rows": given.train.size,
        "known_anomalies": int(weak.sum()),
        "hidden_anomalies": int(is_anomaly[weak == 0].sum()),
        "label_precision": float(is_anomaly[weak == 1].mean()) if weak.any() else None,
        "test_rows_also_in_training": int(np.isin(contents[given.test], contents[given.train]).sum()),
    }
