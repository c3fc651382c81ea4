"""What a gesture writes, and what the page then lists."""

import re
from datetime import datetime
from html import unescape

from msgspec.structs import replace

import vadkit
from tests.data.detections.drawn import footage, write_detections
from vadkit.data.detections.incident import IncidentKind
from vadkit.data.labels.marks import Mark, read_marks

FIRST = {"incident": 1, "end": 5}


def heading(client, query=""):
    return re.search("<h1>(.*)</h1>", client.get(f"/?{query}").text)[1]


def listed(client, query):
    rows = re.search("<nav>(.*)</nav>", client.get(f"/?{query}").text, re.S)[1]
    return [unescape(name) for name in re.findall(r"([^ >]+)</b>", rows)]


def mark(client, start, end="", verdict="event"):
    return client.post("/mark", json={"video": "gate/monday", "start": start, "end": end, "verdict": verdict})


def test_a_changed_verdict_keeps_its_note_and_a_typed_event_and_is_undone(client, folder):
    file = folder / "marks.csv"
    file.write_text("video,start,end,verdict,note\nmonday,0:03,,event,a fox\nmonday,2,5,event,seen twice\n")
    before = read_marks(file)
    answer = client.post("/verdict", json={**FIRST, "verdict": "normal"}).json
    assert answer["said"] == "Marked #1, 0:02.0 to 0:05.0 of gate/monday, as a false alarm."
    assert read_marks(file) == [before[0], Mark("monday", 2, 5, "normal", note="seen twice")]
    assert client.post("/verdict", json={**FIRST, "verdict": "normal"}).json["undo"] is None
    client.post("/change", json=answer["undo"])
    assert read_marks(file) == before


def test_no_mark_is_written_that_was_not_meant(client, folder):
    assert "ends at 0:20.0, before 9:00.0" in mark(client, "10", "9:00").text
    assert "ends before it starts" in mark(client, "10", "9").text
    assert "no start" in mark(client, "").text
    assert not (folder / "marks.csv").exists()
    assert mark(client, "10").json["said"] == "Marked 0:10.0 of gate/monday as an event."
    assert "already marked" in mark(client, "10.4").json["said"]
    mark(client, "18", "20.5")
    assert "already marked" in mark(client, "18").json["said"]
    assert read_marks(folder / "marks.csv") == [
        Mark("gate/monday", 10, None, "event"),
        Mark("gate/monday", 18, 20, "event"),
    ]


def test_a_verdict_covers_only_what_was_shown(client, folder):
    write_detections(folder, footage("live/1", (5, 19, 0.9)))
    verdict = {"incident": 4, "verdict": "normal"}
    client.post("/verdict", json={**verdict, "end": 5.8})
    assert heading(client, "camera=live") == "1 of 1 incident from live to review"
    assert "It went on after it was marked" in client.get("/?camera=live").text
    client.post("/verdict", json={**verdict, "end": 19})
    assert heading(client, "camera=live") == "Every incident from live is reviewed"
    assert read_marks(folder / "marks.csv") == [Mark("live/1", 5, 19, "normal")]


def test_a_verdict_says_when_it_covers_another_incident(client, folder):
    video = footage("hall/1", (5, 15, 0.9))
    fall = replace(video.incidents[0], kind=IncidentKind.EVENT, reason="a person is down", score=0.6)
    video.incidents.append(fall.identified("hall/1"))
    write_detections(folder, video)
    assert 'data-incident="5"' in client.get("/?kind=event").text and listed(client, "kind=fault") == []
    said = client.post("/verdict", json={"incident": 5, "end": 15, "verdict": "event"}).json["said"]
    assert said == "Confirmed #5, 0:05.0 to 0:15.0 of hall/1. That also holds for #4, at the same time."


def test_a_day_has_all_that_touches_it(client, folder):
    write_detections(folder, footage("night/late", (25, 35, 0.6), began=datetime(2026, 3, 3, 23, 59, 30)))
    assert listed(client, "day=2026-03-04&show=videos") == listed(client, "day=2026-03-04") == ["night/late"]
    assert "night/late" in listed(client, "day=2026-03-03")
    assert heading(client, "day=2026-03-02") == "2 of 2 incidents on 2026-03-02 to review"
    assert '<option selected value="2025-01-01">' in client.get("/?day=2025-01-01").text


def test_each_file_counts_an_incident_that_runs_across_two(client, folder):
    write_detections(folder, footage("lane/1", (55, 70, 0.6)), footage("lane/2", continues="lane/1"))
    for text in client.get("/?camera=lane&show=videos").text, vadkit.write_report(folder).read_text():
        assert re.search(r'lane/2</b><span class="soft">(\d+) incident', text)[1] == "1"


def test_a_missed_event_is_marked_by_the_clock_and_exported(client, folder):
    when = {"camera": "gate", "day": "2026-03-02", "verdict": "event"}
    assert (
        "no footage of gate at 2026-03-02 14:06:00" in client.post("/clock-time", json={**when, "start": "14:06"}).text
    )
    client.post("/clock-time", json={**when, "start": "14:05:08", "end": "14:05:10"})
    assert read_marks(folder / "marks.csv") == [Mark("gate/monday", 8, 10, "event")]
    with client.post("/export-stretch", json={"video": "gate/monday", "start": 8, "end": 10}) as reply:
        assert reply.headers["X-File-Name"] == "gate_2026-03-02_14-05-08.mp4"


def test_the_report_follows_the_verdicts(folder):
    with vadkit.serve_review(folder):
        (folder / "marks.csv").write_text("video,start,end,verdict\nmonday,2,5,normal\n")
    report = (folder / "report.html").read_text()
    assert re.findall(r'id="incident-(\d)"', report) == ["2", "3", "1"]
    assert 'that is no false alarm is <a href="#incident-2">' in report
