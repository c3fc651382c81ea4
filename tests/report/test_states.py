"""The pages of runs and grids, in each browser and at each width."""

# ruff: noqa: F811 - the fixtures are imported
import numpy as np
import pytest

import vadkit
from tests.browsers import browser, matrix, page  # noqa: F401
from tests.helpers import planted_bags, save_arrays, write_table


def train(folder, *, is_misled):
    """A misled model's test labels put each event where it is not."""
    bags, labels, starts = planted_bags(46, crops=1)
    save_arrays(folder / "arrays", {f"v{number}": bag for number, bag in enumerate(bags)})
    starts = np.where(np.asarray(starts) < 8, 15, 0) if is_misled else starts
    rows = [
        f"v{number},{'train' if number < 40 else 'test'},{label},320,"
        + (f"{16 * start},{16 * start + 80}" if label else ",")
        for number, (label, start) in enumerate(zip(labels, starts, strict=True))
    ]
    (folder / "l.csv").write_text("\n".join(["video,split,label,frames,start_frame,end_frame", *rows]))
    settings = {"epochs": 2, "min_steps": 60, "lr": 1e-3}
    options = {"model": "arnet", "settings": settings, "calibration": "none", "progress": False}
    return vadkit.train(folder / "arrays", labels=folder / "l.csv", out=folder / "run", **options)


@matrix("chromium-desktop")
def test_a_model_that_agrees_with_six_labels(page, tmp_path):
    run = train(tmp_path, is_misled=False)
    page.open(run.path / "report.html")
    assert "anomaly better than a blind guess" in page.text(".conclusion")
    assert "rest on only 6 test videos, 3 of them abnormal" in page.text(".warning")
    assert page.texts("#suspects") and not page.texts("#suspects .strip")
    assert f"epochs: {len(run.config['losses'])} were run in all, with a setting of 2" in page.text("pre")


@matrix("chromium-desktop")
def test_a_model_that_loses_to_its_baselines(page, tmp_path):
    run = train(tmp_path, is_misled=True)
    page.open(run.path / "report.html")
    assert "no better than a blind guess" in page.text(".conclusion") and not page.texts("#suspects")
    aucs = {
        each.video: vadkit.eval.evaluate_videos([each], run.scores)["abnormal_auc"] for each in run.truth if each.label
    }
    assert page.texts("#worst b") == sorted(aucs, key=aucs.get)
    assert f"AUC {min(aucs.values()):.2f}" in page.text("#worst .strip")


@pytest.fixture(scope="session")
def grid_page(tmp_path_factory):
    """Two methods separate every table, and so tie. The third fails on one known anomaly."""
    folder = tmp_path_factory.mktemp("grid")
    for seed in range(2):
        write_table(folder / f"{seed}.npz", seed=seed, rows=100, shift=20)
    grid = (
        'table = "*.npz"\nmodel = ["sklearn.linear_model:LogisticRegression", "sklearn.svm:SVC", "sklearn.svm:NuSVC"]'
    )
    (folder / "g.toml").write_text(f"{grid}\nlabel_count = 1\nseeds = 2")
    assert vadkit.bench.run_grid(folder / "g.toml", data=folder, out=folder / "out")["failed"]
    return vadkit.write_report(folder / "out")


@matrix()
def test_a_grid_with_failed_cells_and_ties(page, grid_page):
    page.open(grid_page)
    assert "tie" in page.text("#conclusion") and "no score in 4" in page.text("#conclusion")
    assert page.text("td.rank").startswith("missing")
