"""The report on a grid: one page, with each table and figure also as files."""

import io
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from vadkit._io.drafts import publish
from vadkit._io.folders import locked, staged
from vadkit.bench.analysis import conclusion, published, sections
from vadkit.bench.analysis.comparisons import Comparison, comparisons
from vadkit.bench.analysis.study import Study, studies_by_modality
from vadkit.bench.analysis.tables import ResultTable
from vadkit.bench.results import read_description, read_results
from vadkit.data.tables.files import encode_csv
from vadkit.errors import VadkitError
from vadkit.report.formats import latex, markdown
from vadkit.report.pages import REPORT_FILE, write_page

_TITLES = {"tabular": "Tables", "image": "Images", "text": "Text", "video": "Video"}
_LEAK_IN_A_FIGURE = "Protocol paper: in tables of under 1,000 rows, test rows leak into training."


def _save(figure: Figure, path: Path, caption: str) -> None:
    """Lay the figure out once for both files, since that takes longer than drawing it."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)
    box = figure.get_tightbbox().padded(0.1)
    for ending in ("png", "pdf"):
        figure.savefig(content := io.BytesIO(), format=ending, dpi=120, bbox_inches=box, metadata={"Title": caption})
        publish(path.with_suffix(f".{ending}"), content.getbuffer())


def _written(item: sections.Item, folder: Path) -> dict[str, Any]:
    shown = item._asdict() | {"table": None, "is_figure": False, "content": None}
    if isinstance(item.content, Figure):
        _save(item.content, folder / "figures" / item.name, item.caption)
        return shown | {"is_figure": True}
    if isinstance(table := item.content, ResultTable):
        path = folder / "tables" / item.name
        publish(path.with_suffix(".md"), markdown(table.text, item.caption, table.best).encode(errors="replace"))
        publish(
            path.with_suffix(".tex"), latex(table.text, item.caption, table.best, item.name).encode(errors="replace")
        )
        publish(path.with_suffix(".csv"), encode_csv(table.numbers))
        return shown | {"table": table}
    return shown | {"caption": item.content}


def _linked_files(page: Path) -> set[str]:
    return set(
        re.findall(
            r'href="((?:figures|tables)/[\w-]+\.\w+)"', page.read_text(errors="replace") if page.exists() else ""
        )
    )


def _in_words(study: Study, compared: list[Comparison], count: int) -> dict[str, Any]:
    is_tallied = len(compared) > conclusion.MOST_AT_THE_TOP
    findings = {each.title: conclusion.finding(each, study.metric) for each in compared if study.has(study.metric)}
    return {
        "warnings": list(conclusion.selection_warnings(study)),
        "overall": list(conclusion.overall(study, compared)),
        "findings": findings,
        "is_tallied": is_tallied,
        "losses": list(conclusion.baseline_tally(compared)) if is_tallied else [],
        "comparisons": count,
    }


def _for_modality(item: sections.Item, study: Study, leak: str | None, *, is_mixed: bool) -> sections.Item:
    """A table or a figure leaves the page for someone's paper, so each says by itself what it is of."""
    if isinstance(item.content, str):
        return item
    if is_mixed:
        item = item._replace(name=f"{study.modality}-{item.name}", caption=f"{_TITLES[study.modality]}. {item.caption}")
    if leak and isinstance(item.content, Figure):
        item.content.supxlabel(_LEAK_IN_A_FIGURE, fontsize=8, color="#5b6675")
    return item._replace(caption=f"{item.caption} {leak}") if leak else item


class _Report(NamedTuple):
    folder: Path
    stage: Path  # where its files are written first
    compare: Path | None
    is_mixed: bool  # whether it has several modalities
    progress: bool

    def write_part(self, study: Study, matched: pd.DataFrame) -> dict[str, Any]:
        """Write one modality's files, and give what the page shows of it."""
        compared, count = comparisons(study)
        leak, prefix = published.leak_note(study), f"{study.modality}-" if self.is_mixed else ""
        items = [
            _written(_for_modality(item, study, leak, is_mixed=self.is_mixed), self.stage)
            for item in sections.items(study, compared, matched, self.compare, self.folder, progress=self.progress)
            if item.content is not None
        ]
        by_data = study.by_data(study.metric).rename(index=dict(enumerate(study.titles)), level="scenario")
        by_data = by_data.rename_axis(["scenario", "data"]).reset_index()
        publish(self.stage / "tables" / f"{prefix}by-data.csv", encode_csv(by_data))
        notes = published.settings_notes(study)
        if self.compare is None:
            notes += published.matching_notes(study, matched)
        about = {"study": study, "title": _TITLES[study.modality], "prefix": prefix, "leak": leak, "notes": notes}
        return about | {"contents": items} | _in_words(study, compared, count)


def write_grid_page(folder: Path, compare: Path | None, *, progress: bool) -> Path:
    if (results := read_results(folder)).empty:
        raise VadkitError(f"{folder}: holds no cells. Run vadkit bench again.")
    studies, page = studies_by_modality(results, read_description(folder)["tables"]), folder / REPORT_FILE
    theirs = published.read_figures(compare) if compare else None
    matches = [published.matched_cells(study, theirs) for study in studies]
    if compare and all(matched.empty for matched in matches):
        raise VadkitError(
            f"{compare}: has no figure for this grid's methods, data and labels. A mean over several files matches "
            "only a grid that has them all. Give another file."
        )
    with locked(folder):
        earlier = _linked_files(page)
        with (
            staged(folder, REPORT_FILE) as stage,
            matplotlib.rc_context({"text.parse_math": False}),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            for name in ("figures", "tables"):
                (stage / name).mkdir()
            report = _Report(folder, stage, compare, len(studies) > 1, progress)
            parts = list(map(report.write_part, studies, matches))
            write_page("grid.html", stage, parts=parts, title=folder.resolve().name)
        for name in earlier - _linked_files(page):  # a paper must not go on including a table that is out of date
            (folder / name).unlink(missing_ok=True)
    return page
