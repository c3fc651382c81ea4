import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vadkit

MARKUP = "=<img src=x onerror=alert(1)>"
FORMATS = Path(__file__).parents[1] / "formats"


def train(folder, labels, **options):
    """The ids stand after many columns, and a title and an empty line stand above the header."""
    is_far, random = np.arange(200) % 10 == 0, np.random.default_rng(0)
    readings = {f"x{place}": random.normal(size=200) + 9 * is_far for place in range(14)}
    frame = pd.DataFrame({**readings, "Ticket No": MARKUP, "order_id": 500 + np.arange(200), "label": labels(is_far)})
    (folder / "t.csv").write_text("Readings\n\n" + frame.to_csv(index=False))
    return vadkit.train_table(folder / "t.csv", model="iforest", settings={"trees": 20}, out=folder / "run", **options)


def first_row(page):
    headings, cells = (page.locator("#leading tr").nth(row).locator("th, td").all_inner_texts() for row in (0, 1))
    return dict(zip(headings[::-1], cells[::-1], strict=True))


def test_the_pages_show_ids_lines_and_probabilities_as_text_and_fit_a_phone(tmp_path, browse):
    run = train(tmp_path, lambda is_far: is_far, platt=True)
    ranked = vadkit.rank_rows(run.path, tmp_path / "t.csv", out=tmp_path / "out", threshold=0.5)
    lines = (tmp_path / "t.csv").read_text().splitlines()
    for path, conclusion in [
        (Path(ranked["report"]), f"{ranked['flagged']} of its 200 rows are flagged"),
        (run.rows_path / "ranked.html", "most anomalous of its 60 test rows"),
    ]:
        page, top = browse(path), pd.read_csv(path.with_name("ranked.csv")).iloc[0]
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.inner_text("h1") == "t.csv, ranked by iforest" and conclusion in page.inner_text("h1 + p")
        shown = first_row(page)
        assert shown["Ticket No"] == MARKUP and shown["probability"] == f"{top['probability']:.3f}"
        assert f",{shown['order_id']}," in lines[int(shown["line"]) - 1] and shown["order_id"] == str(top["order_id"])
        assert page.evaluate("document.documentElement.scrollWidth") == 390

    page = browse(run.path / "report.html")
    assert "better than chance. Among the 6 test rows" in page.inner_text("h1 + p")
    assert first_row(page) == {key: shown[key] for key in ("rank", "line", "score", "probability", "label")}
    page.click("text=with their ids and values")
    assert first_row(page) == shown


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (lambda is_far: ~is_far, "does worse than chance"),
        (lambda is_far: np.arange(200) % 40 == 1, "does not show that the model beats chance"),
        (lambda is_far: None, "how well is unknown"),
    ],
)
def test_the_conclusion_claims_only_what_the_test_shows(tmp_path, labels, words):
    page = (train(tmp_path, labels).path / "report.html").read_text()
    assert words in page and "Labels to check" not in page


def test_a_run_of_format_1_gets_a_page_without_values(tmp_path):
    page = vadkit.write_report(shutil.copytree(FORMATS / "2/table-run", tmp_path / "run")).read_text()
    assert "Leading test rows" in page and "ranked.csv" not in page


def test_the_page_of_a_run_of_format_2_says_that_it_holds_rows(tmp_path):
    page = vadkit.write_report(shutil.copytree(FORMATS / "3/table-run", tmp_path / "run")).read_text()
    assert "holds the rows' values" in page and 'href="ranked.csv"' in page
