"""Training from the page, for each kind of video model."""

# ruff: noqa: F811 - the fixtures are imported
import pytest

import vadkit
from tests.browsers import browser, matrix, page  # noqa: F401
from tests.helpers import planted_bags, wait_until, write_store


def test_a_refusal_is_shown_in_the_commands_own_words(client, folder):
    (folder / "marks.csv").write_text("video,start,end,verdict\nmonday,2,5,normal\n")
    assert client.post("/train", json={"run": "another"}).status_code == 400
    client.post("/train", json={"run": "run"})
    assert "Training, " in client.get("/").text
    wait_until(lambda: "Training, " not in client.get("/").text)
    assert f"No run was made. {folder / 'run'}" in client.get("/").text


@pytest.fixture(scope="session")
def scene_detections(shared, walkway_run, tmp_path_factory):
    """Bicycles and a cart."""
    videos = [shared / "ucsd-ped2" / "videos" / f"Test00{number}.mp4" for number in (1, 2, 4)]
    folder = tmp_path_factory.mktemp("day") / "detections"
    vadkit.detect(walkway_run, videos, out=folder, progress=False)
    return folder


@pytest.fixture(scope="session")
def clip_detections(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    bags, labels, _ = planted_bags(46, crops=1)
    kinds = ["abnormal" if label else "normal" for label in labels]
    write_store(root / "store", {f"{kinds[number]}/v{number}": bags[number] for number in range(40)})
    write_store(root / "day", {f"v{number}": bags[number] for number in range(40, 46)})
    settings = {"epochs": 2, "min_steps": 60, "lr": 1e-3}
    run = vadkit.train(root / "store", model="arnet", settings=settings, out=root / "run", progress=False)
    vadkit.detect(run.path, root / "day", out=root / "detections", progress=False)
    return root / "detections"


@matrix()
@pytest.mark.parametrize("kind", ["scene", "clip"])
def test_progress_lasts_in_every_tab_and_the_outcome_is_told(page, request, kind):
    folder = request.getfixturevalue(f"{kind}_detections")
    (folder / "marks.csv").unlink(missing_ok=True)
    with vadkit.serve_review(folder) as server:
        page.open(server.address)
        for button in "#confirm", "#reject":
            page.point(button)
            page.until("one('main').ariaBusy !== 'true'")
        page.point("[data-post=train]")
        page.until("one('#learning progress')")
        page.point("#previous")
        page.open(server.address)  # as another tab would
        assert "Training, " in page.text("#learning")
        page.until("!one('#learning progress')", seconds=300)
        outcome = page.text("#learning")
        page.js("one('#learning').scrollIntoView()")
    assert "has learnt 2 marks" in outcome and "Found: 1 of 1 event" in outcome and "1 of 1 false alarm" in outcome
    assert "vadkit detect" in outcome and len(outcome) < 1000
