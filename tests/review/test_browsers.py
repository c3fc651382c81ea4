# ruff: noqa: F811 - the fixtures are imported
import time
from itertools import pairwise

import pytest
from msgspec.structs import replace
from selenium.webdriver import Keys

import vadkit
from tests.browsers import browser, matrix, page  # noqa: F401
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import write_video
from tests.review.conftest import MARKUP
from vadkit.data.detections.incident import Box
from vadkit.data.labels.marks import Mark, read_marks
from vadkit.video.sources import describe_source

PLAYING = "all('video').filter((video) => !video.paused)"
DOUBLE_SECONDS = 0.7  # within which the page takes the same verdict again for a double click


def act(page, button, key=None):
    """Use the keyboard where there is one, and wait for the page to be drawn again."""
    page.press(key) if key and not page.is_phone else page.point(button)
    page.until("one('main').ariaBusy !== 'true'")


def marks_in(folder):
    file = folder / "marks.csv"
    return [(mark.start, mark.end, mark.verdict) for mark in read_marks(file)] if file.exists() else []


def clock_reaches(page, seconds, within=""):
    shown = page.until(f"(time => time >= {seconds} && time)(one('{within} incident-player').now)")
    assert shown < seconds + 6


def shows_frame(page, seconds, within=""):
    """Wait until the video element has decoded that second of its clip."""
    video = f"one('{within} video')"
    return page.until(f"{video}.readyState >= 2 && !{video}.seeking && Math.abs({video}.currentTime - {seconds}) < 0.3")


def hold_players(page):
    """Let nothing play on, so that where it starts can be read at leisure."""
    page.js("void (HTMLMediaElement.prototype.play = async () => {})")


@matrix("chromium-desktop")
def test_the_report_shows_the_moment_that_was_clicked(page, folder):
    page.open(folder / "report.html")
    assert page.text("h1") == "3 incidents in 2 of 3 videos"
    assert page.js("all('.numbers a').map((each) => each.text)") == ["1", "2", "3"]
    hold_players(page)
    page.point("#incident-1 [type=range]", 0.6)  # of 1 s to 6 s, before anything has played
    assert shows_frame(page, 3, "#incident-1")
    page.point(".strip svg", 0.8)  # in the second band, whose excerpt starts at 13 s
    assert shows_frame(page, 3, "#incident-2")
    page.point(".strip svg", 0.5)
    assert "nothing to play at 0:10.0" in page.text("#moment .notice")

    page.type("[type=search]", "cellar")
    assert page.text(".unmatched") == "No name contains “cellar”."
    page.type("[type=search]", " YARD ")
    assert page.texts("b") == [MARKUP, f"#3 {MARKUP}"]
    page.point(".conclusion a")
    page.until("one('#incident-1').checkVisibility()")
    assert page.js("one('[type=search]').value") == ""


@matrix()
def test_the_report_plays_one_at_a_time_and_hides_nothing(page, folder):
    page.open(folder / "report.html")
    for number, seconds in (1, 2), (2, 13.2):
        page.point(f".numbers a[href='#incident-{number}']")
        clock_reaches(page, seconds, f"#incident-{number}")
    assert page.js(f"{PLAYING}.map((video) => video.closest('article').id)") == ["incident-2"]
    assert page.js("all('.stills, #curves').every((each) => each.scrollWidth <= each.clientWidth)")
    assert page.box("#curves")["bottom"] + 1 >= page.js("all('.strip').at(-1).getBoundingClientRect().bottom")
    assert page.text(".still") == "0:02.0"
    page.point(".still")
    page.until("one('dialog img').clientWidth > 330")
    page.press(Keys.ESCAPE)


@matrix()
def test_a_peak_below_the_threshold_plays_from_the_videos_own_file(page, tmp_path):
    source = write_video(tmp_path / "a #1.mp4", 250)
    video = footage("gate/a", seconds=10, source=describe_source(source))
    write_detections(tmp_path / "out", video)
    page.open(vadkit.write_report(tmp_path / "out"))
    hold_players(page)
    page.point(".strip svg", 0.7)
    assert shows_frame(page, 7, "#moment")
    write_video(source, 50)
    page.driver.refresh()
    page.point(".strip svg", 0.1)
    assert "has changed since it was scored" in page.until("one('#moment .notice').textContent")


@matrix("chromium-desktop")
def test_a_verdict_is_one_mark_and_space_only_pauses(page, folder, address):
    page.open(address)
    clock_reaches(page, 1.2)
    place = page.box("#confirm")
    page.point("#reject", times=2)
    page.until("one('#heading .rank').textContent === '#2' && one('main').ariaBusy !== 'true'")
    assert page.text("#said") == "Marked #1, 0:02.0 to 0:05.0 of gate/monday, as a false alarm."
    page.press(Keys.SPACE + Keys.ENTER)
    page.until(f"!{PLAYING}.length && one('main').ariaBusy !== 'true'")
    assert read_marks(folder / "marks.csv") == [Mark("gate/monday", 2, 5, "normal", (10, 20, 30, 30))]

    act(page, "#confirm", "c")
    assert page.text("#heading b") == f"#3 {MARKUP}" and "nothing to play" in page.text(".notice")
    assert page.box("#confirm") == place
    page.driver.refresh()
    assert page.text("h1") == "1 of 3 incidents to review"
    act(page, "#undo", "u")
    assert marks_in(folder) == [(2, 5, "normal")] and page.text("#heading b") == "#2 gate/monday"


@matrix()
def test_only_the_marks_that_were_meant(page, folder, address):
    page.open(address)
    page.type("#from", f"0:08{Keys.ENTER}")
    assert page.text("output") == "0:08.0"
    page.type("#to", f"9:00{Keys.ENTER}")
    assert marks_in(folder) == []
    act(page, "#missed", "m")
    assert "ends at 0:20.0" in page.text("#message") and marks_in(folder) == []

    page.point("#curve svg", 0.55)
    assert not page.texts("#message")
    for _ in range(2):
        act(page, "#missed", "m")
    assert marks_in(folder) == [(pytest.approx(11, abs=0.2), None, "event")]
    page.js("void (HTMLAnchorElement.prototype.click = function () { window.saved = this.download })")
    page.point("[data-export]")
    assert page.until("window.saved").startswith("gate_2026-03-02_14-05-1")
    page.point(".play")
    clock_reaches(page, 12.3)  # the next part
    assert page.js(f"{PLAYING}[0].videoWidth") == 96

    page.point("#curve svg", 0.15, 0.3, 0.5)
    act(page, "#usual")
    assert marks_in(folder)[1] == (pytest.approx(3, abs=0.2), pytest.approx(10, abs=0.2), "normal")
    page.point("#curve svg", 0.8)  # in the other incident's band
    page.until("one('#heading .rank').textContent === '#2'")
    assert shows_frame(page, 3)


@matrix()
def test_the_keys_work_after_a_filter_and_the_end_of_a_day_is_told(page, folder, address):
    page.open(address)
    page.choose("#day", "2026-03-02")
    page.until("all('nav a').length === 2")
    page.choose("#state", "unreviewed")
    page.until("location.search.includes('unreviewed')")
    for _ in range(2):
        page.press("f")
        time.sleep(DOUBLE_SECONDS)
        page.until("one('main').ariaBusy !== 'true'")
    assert marks_in(folder) == [(2, 5, "normal"), (14, 17, "normal")]
    assert page.js("[one('#state').value, document.activeElement.id]") == ["unreviewed", "state"]
    assert page.text("#said").endswith("Every incident on 2026-03-02 is reviewed.")

    write_detections(folder, footage("gate/later", (1, 2, 0.99)))  # while the filter has the focus
    assert "New: gate" in page.until("one('#news').checkVisibility() && one('#news').textContent")
    assert page.js("one('#stage').dataset.incident") == "2"
    page.js("history.go(-3)")
    page.until("one('#day').value === 'all'")


@matrix()
def test_an_incident_plays_across_two_files_and_its_box_follows(page, tmp_path):
    sources = [describe_source(write_video(tmp_path / f"{number}.avi", 100, codec="mpeg4")) for number in (1, 2)]
    first = footage("lane/1", (3, 6, 0.9), seconds=4, source=sources[0], size=(96, 64))
    track = (3, 0, 0, 24, 32), (5, 48, 32, 24, 32)
    first.incidents[0] = replace(first.incidents[0], box=Box(0, 0, 24, 32), track=track)
    write_detections(tmp_path / "out", first, footage("lane/2", seconds=4, source=sources[1], continues="lane/1"))
    with vadkit.serve_review(tmp_path / "out") as server:
        page.open(server.address)
        clock_reaches(page, 7)
        assert "lane/2" in page.js("one('video').currentSrc")
        page.until("one('.play').textContent === 'Play'")
        lefts = []
        for share in 0.1, 0.4, 0.7, 0.9:  # of 2 s to 7 s
            page.point("[type=range]", share)
            box, picture = page.box(".box"), page.box("video")
            lefts.append(round((box["left"] - picture["left"]) / picture["width"], 2) if box["width"] else None)
        assert lefts == [None, 0, 0.5, None]


@matrix()
def test_a_message_goes_with_its_cause(page, folder, monkeypatch):
    monkeypatch.setenv("VADKIT_REVIEW_KEY", "a-key-that-outlasts-a-restart")
    (folder / "marks.csv").write_text("video,start,verdict\nmonday,3,perhaps\n")
    with vadkit.serve_review(folder) as server:
        page.open(server.address)
        act(page, "#confirm", "c")
        assert "line 2" in page.text("#message")
        (folder / "marks.csv").unlink()
        page.until("!all('.warning').some((each) => each.checkVisibility())")
    assert "does not answer" in page.until("one('#trouble').textContent")
    with vadkit.serve_review(folder, port=int(page.js("location.port"))):
        page.until("one('#trouble').hidden")


@matrix()
@pytest.mark.parametrize("served", [False, True], ids=["disk", "served"])
def test_a_missing_excerpt(page, folder, address, served):
    for file in folder.glob("media/*.webm"):
        file.unlink()
    page.open(address if served else folder / "report.html")
    if served:
        clock_reaches(page, 2)
    else:
        page.point(".play")
        assert "missing" in page.until("one('#incident-1 .notice').textContent")


STATES = {
    "none": (2, 0, "No incident in 2 videos"),
    "over-200": (1, 250, "250 incidents"),
    "many": (1000, 10, "10,000 incidents"),
}


@pytest.fixture(scope="session")
def states(tmp_path_factory):
    root = tmp_path_factory.mktemp("states")
    for state, (videos, each, _) in STATES.items():
        spans = [(4 * place, 4 * place + 2, 0.55 + place * 37 % 101 / 250) for place in range(each)]
        write_detections(
            root / state, *(footage(f"cam{n % 7}/{n}", *spans, seconds=4 * each + 9) for n in range(videos))
        )
        vadkit.write_report(root / state)
    return root


@matrix()
@pytest.mark.parametrize("served", [False, True], ids=["disk", "served"])
@pytest.mark.parametrize("state", STATES)
def test_each_state_opens_with_its_count(page, states, served, state):
    (states / state / "marks.csv").unlink(missing_ok=True)
    with vadkit.serve_review(states / state) as server:
        page.open(server.address if served else states / state / "report.html")
        assert STATES[state][2] in page.text("h1")
        boxes = page.js("[...one('.numbers').children].map((each) => each.getBoundingClientRect().toJSON())")
        middles = sorted(box["x"] + box["width"] / 2 for box in boxes if box["width"])
        assert bool(middles) == (state != "none") and all(b - a > 15 for a, b in pairwise(middles))
        if served and middles:
            act(page, "#confirm", "c")
            assert "1 confirmed" in page.text("header") and page.text("#heading .rank") == "#2"
