"""A new table's rows, the most anomalous first."""

import hashlib
import math
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.drafts import publish
from vadkit._io.folders import locked, new_folder, staged
from vadkit._io.paths import PathLike
from vadkit.data.runs.folders import RUN_FILE
from vadkit.data.runs.seeds import one_run
from vadkit.data.runs.table import RANKED_FILE, RANKING_PAGE, TableRun
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.files import encode_csv
from vadkit.data.tables.table import Table
from vadkit.errors import VadkitError
from vadkit.report.table_page import ranking_page
from vadkit.training.ranked_rows import ranked_rows
from vadkit.training.row_learners import load_learner

_LISTED = 10
_KEPT_FOLDER, _NAME_LETTERS = "tables", 50
# What each of our files has near its start.
_SIGNS = {RANKED_FILE: b"rank,score,row,", RANKING_PAGE: "· vadkit</title>".encode()}


def rank_rows(
    run: PathLike,
    table: PathLike,
    *,
    out: PathLike = "detections",
    threshold: float | None = None,
    decimal: str | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Do what `vadkit detect RUN TABLE` does: write `ranked.csv`, and the page `ranked.html`.

    Args:
        run: The folder of a run on a table.
        table: The new rows, with the columns that the run was trained on.
        out: The folder to write to. It holds the latest ranking, and a copy of each below `tables/`.
        threshold: The score from which a row is flagged.
        decimal: `point` or `comma`: the decimal mark of numbers that can be read in two ways, such as 1.200.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.

    Returns:
        The paths `ranked` and `report` of the copy that stays, the numbers of `rows` and of those `flagged`, and the
        `top` rows.
    """
    opened, folder = TableRun.read(one_run(run)), Path(out)
    if threshold is not None and math.isnan(threshold):
        raise VadkitError("--threshold cannot be nan. Give the score from which a row is flagged.")
    _check_ours(folder, Path(table))
    encoding = Encoding(**opened.encoding)
    new = Table(Path(table), encoding.columns, decimal)
    rows, learner = encoding.apply(new, is_new=True), load_learner(opened.path, opened.config, device)
    ranked = ranked_rows(opened, learner, new, rows, np.arange(len(new)), learner.score(rows), threshold)
    summary = {
        "model": opened.config["model"],
        "table": str(table),
        "rows": len(new),
        "flagged": None if threshold is None else int(ranked["flagged"].sum()),
        "top": ranked.iloc[:_LISTED, : -new.frame.shape[1]].to_dict("records"),
    }
    content, name = encode_csv(ranked), Path(table).name
    kept = Path(_KEPT_FOLDER, f"{Path(table).stem[:_NAME_LETTERS]}-{_digest(content)}")
    with locked(folder), staged(folder, last=RANKING_PAGE) as stage:
        _keep_unknown_ranking(folder)
        others = [path.as_posix() for path in _kept_rankings(folder) if path.parent != kept]
        (stage / kept).mkdir(parents=True)
        if not (folder / kept / RANKED_FILE).exists():  # else it is the same, or the user has worked in it
            publish(stage / kept / RANKED_FILE, content)
        publish(stage / kept / RANKING_PAGE, ranking_page(opened, name, ranked, len(new), threshold=threshold))
        publish(stage / RANKED_FILE, content)
        publish(stage / RANKING_PAGE, ranking_page(opened, name, ranked, len(new), threshold=threshold, others=others))
    return {**summary, "ranked": str(folder / kept / RANKED_FILE), "report": str(folder / kept / RANKING_PAGE)}


def _digest(content: bytes) -> str:
    """A ranking is kept by its content, since a table's name is often the same each day."""
    return hashlib.sha256(content).hexdigest()[:8]


def _keep_unknown_ranking(folder: Path) -> None:
    """The latest ranking has no copy if the user has edited it, or if an earlier vadkit wrote it."""
    if not (latest := folder / RANKED_FILE).exists():
        return
    digest = _digest(latest.read_bytes())
    if not any(folder.glob(f"{_KEPT_FOLDER}/*-{digest}")):
        with new_folder(folder / _KEPT_FOLDER / f"earlier-{digest}") as copy:
            for path in (latest, folder / RANKING_PAGE):
                if path.exists():
                    shutil.copy2(path, copy)


def _kept_rankings(folder: Path) -> list[Path]:
    """Give their pages, the newest first."""
    pages = sorted(folder.glob(f"{_KEPT_FOLDER}/*/{RANKING_PAGE}"), key=lambda page: -page.stat().st_mtime)
    return [page.relative_to(folder) for page in pages]


def _check_ours(folder: Path, table: Path) -> None:
    if (folder / RUN_FILE).exists():
        raise VadkitError(f"{folder}: is a run, which is to hold no rows. Choose another --out.")
    for path in (path for name in _SIGNS if (path := folder / name).exists()):
        with path.open("rb") as file:
            is_ours = _SIGNS[path.name] in file.read(2000)
        if not is_ours or path.resolve() == table.resolve():
            raise VadkitError(f"{path}: is there already, and would be replaced. Choose another --out.")
