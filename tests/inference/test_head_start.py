"""A single video is scored while it is extracted."""

import numpy as np
import pytest

import vadkit
from tests.scene.test_real_camera import extract, film, record
from vadkit.inference.head_start import HeadStart


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("walkway")
    for number in (1, 2):
        record(folder / f"videos/normal/{number}.mp4", film(shared, f"Train{number:03}"))
    vadkit.train(extract(folder / "videos", folder / "normal"), out=folder / "run", progress=False)
    record(folder / "long.mp4", [*film(shared, "Test004"), *film(shared, "Train003")], gap=20)
    return folder


@pytest.mark.parametrize("maps", [False, True])
def test_it_gives_what_the_stored_features_give(site, tmp_path, monkeypatch, maps):
    fitted, fits = [], HeadStart.fits
    monkeypatch.setattr(HeadStart, "fits", lambda *arguments: fitted.append(fits(*arguments)) or fitted[-1])

    def detect():
        options = {"threshold": 0.5, "maps": maps, "excerpts": False, "progress": False}
        incidents = vadkit.detect(site / "run", site / "long.mp4", out=tmp_path, **options)["incidents"]
        arrays = [np.load(tmp_path / kind / "long.npy") for kind in ("scores", "maps")[: 1 + maps]]
        return [{key: row[key] for key in ("start", "end", "x", "y", "width", "reason")} for row in incidents], arrays

    (early, early_arrays), (stored, stored_arrays) = detect(), detect()
    assert fitted == [True, False] and early and early == stored
    for found, expected in zip(early_arrays, stored_arrays, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)
