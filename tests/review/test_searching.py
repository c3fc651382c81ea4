# ruff: noqa: F811 - the fixtures are imported
import re
from html import unescape

import pytest
from selenium.webdriver import Keys

import vadkit
from tests.browsers import browser, matrix, page  # noqa: F401
from tests.helpers import flashing_frames, write_video
from tests.words.tiny import write_network
from vadkit.data.detections.folder import Detections
from vadkit.data.labels.marks import read_marks
from vadkit.inference.finding import search_detections
from vadkit.review.live_folder import LiveFolder
from vadkit.review.retraining import Retrainer
from vadkit.review.routes import create_app

PHRASE = "a <b>fire"


@pytest.fixture(scope="module")
def searchable(tmp_path_factory):
    root = tmp_path_factory.mktemp("searchable")
    write_network(root / "network")
    for name, flash in ("a", (16, 48)), ("b", (64, 96)):
        write_video(root / "videos" / f"{name}.mp4", flashing_frames(128, flash))
    options = {"backbone": f"hf:{root / 'network'}", "excerpts": False, "progress": False}
    vadkit.find("a person", root / "videos", out=root / "detections", **options)
    return root / "detections"


def test_a_folder_without_looks_says_why_it_cannot_be_searched(client):
    refusal = client.post("/search", json={"text": "a bicycle"})
    assert refusal.status_code == 400 and "no features" in refusal.text


def test_the_page_lists_what_find_finds_in_its_order(searchable):
    text = create_app(LiveFolder(searchable), Retrainer()).test_client().get("/", query_string={"text": PHRASE}).text
    expected = [video.id for video, _ in search_detections(Detections.read(searchable), PHRASE).ranked()]
    assert re.findall(r"</span> (\w+)</b>", text.partition("<nav>")[2]) == expected != []
    assert PHRASE not in text and f"like “{PHRASE}”</h1>" in unescape(text)


@matrix()
def test_a_moment_is_found_played_and_marked(page, searchable):
    (searchable / "marks.csv").unlink(missing_ok=True)
    with vadkit.serve_review(searchable) as server:
        page.open(server.address)
        page.type("#search input", f"a fire{Keys.ENTER}")
        page.until("one('h1').textContent.includes('a fire') && one('video').currentTime > 0", seconds=200)
        page.press("fm")
        page.until("one('#said').textContent.startsWith('Marked')")
        assert [mark.verdict for mark in read_marks(searchable / "marks.csv")] == ["event"]
        page.point("header a")
        page.until("one('h1').textContent.includes('to review') || one('h1').textContent.includes('reviewed')")
        assert page.js("one('#search input').value") == ""
