import io
import json
import re
import socket
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import av
import pytest
from werkzeug.test import Client

import vadkit
from tests.data.detections.drawn import footage, write_detections
from tests.helpers import frame_number
from vadkit.data.labels.marks import read_marks
from vadkit.review.access import KeyCheck
from vadkit.review.live_folder import LiveFolder
from vadkit.review.retraining import Retrainer
from vadkit.review.routes import create_app
from vadkit.review.server import host_in_address

FIRST = {"incident": 1, "end": 5}


def status_of(address, body=None, **headers):
    content = body and json.dumps(body).encode()
    try:
        with urlopen(Request(address, content, {"Content-Type": "application/json", **headers})) as reply:
            return reply.status
    except HTTPError as refusal:
        with refusal:
            return refusal.code


def page_of(address):
    with urlopen(address) as reply:
        return reply.url


def test_the_command_prints_its_address_and_a_mark_outlasts_a_kill(folder):
    command = [sys.executable, "-m", "vadkit", "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert re.fullmatch(r"http://127.0.0.1:\d+/\?key=[0-9a-f]{32}", address)
            assert status_of(f"{page_of(address)}verdict", {**FIRST, "verdict": "event"}) == 200
            with pytest.raises(vadkit.VadkitError, match="another --port"):
                vadkit.serve_review(folder, port=urlsplit(address).port)
        finally:
            server.kill()
    assert [mark.verdict for mark in read_marks(folder / "marks.csv")] == ["event"]


def test_nothing_is_served_or_changed_without_the_key(folder, address):
    root, excerpt = address.partition("?")[0], next(folder.glob("media/*.webm")).name
    with vadkit.serve_review(folder) as other:
        wrong = other.address.partition("=")[2]
    for path in "", f"media/{excerpt}", "part/0?video=gate/monday":
        assert status_of(page_of(address) + path) == 200
        assert status_of(root + path) == status_of(f"{root}{wrong}/{path}") == 403
    assert status_of(f"{root}?key={wrong}") == status_of(f"{root}?key=%C3%A9") == 403
    assert status_of(f"{root}verdict", {**FIRST, "verdict": "event"}) == 403
    assert not (folder / "marks.csv").exists()


def test_a_chosen_host_and_a_lasting_key(folder, monkeypatch):
    monkeypatch.setenv("VADKIT_REVIEW_KEY", "short")
    with pytest.raises(vadkit.VadkitError, match="16 or more"):
        vadkit.serve_review(folder)
    monkeypatch.setenv("VADKIT_REVIEW_KEY", "a-key-of-the-sites-own")
    with vadkit.serve_review(folder, host="127.0.0.2") as server:
        assert re.fullmatch(r"http://127.0.0.2:\d+/\?key=a-key-of-the-sites-own", server.address)
        assert status_of(server.address) == 200
    assert [host_in_address(each) for each in ("0.0.0.0", "::1")] == [socket.gethostname(), "[::1]"]


def test_on_a_network_any_name_of_the_machine_serves(folder):
    client = Client(KeyCheck(create_app(LiveFolder(folder), Retrainer()), "the-key", is_local=False))
    assert client.get("/the-key/", headers={"Host": "recorder.example"}).status_code == 200
    assert client.get("/", headers={"Host": "recorder.example"}).status_code == 403


def test_another_sites_requests_are_refused(folder, address):
    page = page_of(address)
    foreign = {"Host": "other.example"}, {"Origin": "http://localhost:1"}, {"Origin": "null"}
    for headers in *foreign, {"Sec-Fetch-Site": "cross-site"}:
        assert status_of(f"{page}verdict", {**FIRST, "verdict": "event"}, **headers) == 403
        assert status_of(f"{page}part/0?video=gate/monday", **headers) == 403
    assert not (folder / "marks.csv").exists()


def test_footage_is_its_owners_alone_unless_the_user_says_otherwise(folder, tmp_path, monkeypatch):
    def export_mode():
        return Path(vadkit.export_incident(folder, 1, out=tmp_path)["file"]).stat().st_mode & 0o777

    assert {file.stat().st_mode & 0o777 for file in folder.glob("media/*")} == {export_mode()} == {0o600}
    monkeypatch.setenv("VADKIT_FOOTAGE_MODE", "640")
    assert export_mode() == 0o640
    monkeypatch.setenv("VADKIT_FOOTAGE_MODE", "group")
    with pytest.raises(vadkit.VadkitError, match="Give 600"):
        export_mode()


def test_only_the_incidents_media_are_served(client, folder):
    (folder / "media" / "private.jpg").write_text("private")
    excerpt = next(folder.glob("media/*.webm"))
    with client.get(f"/media/{excerpt.name}", headers={"Range": "bytes=0-3"}) as reply:
        assert reply.data == excerpt.read_bytes()[:4]
    for path in "/media/private.jpg", "/media/../detections.json", "/detections.json", "/part/4?video=gate/monday":
        assert client.get(path).status_code == 404


def test_a_part_shows_the_frames_of_its_time(client):
    with av.open(io.BytesIO(client.get("/part/2?video=gate/monday").data)) as part:
        shown = {frame_number(frame.to_ndarray(format="rgb24")): frame.time for frame in part.decode(video=0)}
    assert shown == {number: pytest.approx(number / 25 - 12) for number in range(300, 451, 2)}


def test_the_page_follows_the_folder_and_names_a_bad_row(client, folder):
    before = client.get("/version").text
    write_detections(folder, footage("caf\udce9", (1, 2, 0.95)))  # a file name in Latin-1
    assert client.get("/version").text != before and "4 of 4 incidents" in client.get("/").text
    assert 'data-video="caf%E9"' in client.get("/?video=caf%E9&at=1&order=oldest").text
    client.post("/verdict", json={"incident": 4, "end": 2, "verdict": "event"})
    assert "3 of 4 incidents" in client.get("/").text
    (folder / "marks.csv").write_text("video,start,verdict\nmonday,3,perhaps\n")
    assert "line 2" in client.get("/").text
    assert "line 2" in client.post("/verdict", json={**FIRST, "verdict": "event"}).text
