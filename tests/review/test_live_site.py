"""The page on a real watch, whose cameras replay a walkway through an RTSP server."""

# ruff: noqa: F811 - the fixtures are imported
import subprocess
from datetime import datetime, timedelta

import pytest

import vadkit
from scripts.servers import free_port
from tests.browsers import browser, matrix, page  # noqa: F401
from tests.watch.conftest import rtsp, servers  # noqa: F401
from tests.watch.rig import watching, write_site
from vadkit.data.detections.site_state import read_status
from vadkit.data.labels.marks import read_marks

IDLE = "one('main').ariaBusy !== 'true'"
HAS_ENDED = "!one('#heading').textContent.includes('still going on')"


@pytest.fixture(scope="session")
def recordings(shared, tmp_path_factory):
    """Eighteen seconds, in whose second half a cyclist passes, in two codecs."""
    folder, source = tmp_path_factory.mktemp("recordings"), shared / "ucsd-ped2" / "videos" / "Test002.mp4"
    for codec in "libx264", "libx265":
        coding = ["-c:v", codec, "-preset", "ultrafast", "-crf", "18", "-g", "10", "-bf", "0"]
        subprocess.run(
            ["ffmpeg", "-nostdin", "-v", "error", "-i", source, *coding, folder / f"{codec}.mp4"], check=True
        )
    return folder


@pytest.fixture
def watch(rtsp, recordings, walkway_run, tmp_path):
    cameras = {name: rtsp.address(name, "${PASSWORD}") for name in ("gate", "yard")}
    site = write_site(tmp_path, {**cameras, "dead": f"rtsp://127.0.0.1:{free_port()}/live"}, run=walkway_run)
    with (
        rtsp.camera("gate", recordings / "libx264.mp4"),
        rtsp.camera("yard", recordings / "libx265.mp4"),
        watching(site) as running,
    ):
        running.reaches("yard", "watching", "behind")
        yield running


def open_an_incident(page, server, camera):
    page.open(server.address)
    page.choose("#camera", camera)
    page.until(f"one('#stage').dataset.incident && one('#stage').dataset.video.startsWith('{camera}')", seconds=200)


@matrix()
def test_a_guards_shift(page, watch, request):
    with vadkit.serve_review(watch.out) as server:
        page.open(server.address)
        page.until("all('.camera img').filter((picture) => picture.naturalWidth).length === 2")
        page.until("one('[data-camera=dead]').textContent.includes('Not watched')")

        open_an_incident(page, server, "yard")
        under_review = page.js("one('#stage').dataset.incident")
        page.until(HAS_ENDED)
        page.until("one('incident-player').now > Number(one('#stage').dataset.end) - 1")
        assert page.js("one('video').videoWidth") == 360
        stills = page.js("all('.still').map((each) => each.textContent)")
        assert len(set(stills)) == len(stills) > 0
        page.until("one('#news').checkVisibility()", seconds=200)
        assert page.js("one('#stage').dataset.incident") == under_review
        page.keep_picture(f"{request.node.name}-news")

        page.point("[data-camera=gate] .view")
        page.point("#canvas .picture", (0.1, 0.1), (0.3, 0.2), (0.5, 0.3))
        page.keep_picture(f"{request.node.name}-region")
        page.point("#save-region")
        (region,) = watch.until(lambda: read_status(watch.out)["gate"].ignore)
        assert region == pytest.approx((36, 24, 144, 48), abs=3)

        watch.process.kill()
        page.until("all('.camera.unwatched').length === 3 && document.title.startsWith('⚠')")
        page.js("scrollTo(0, 0)")
        page.keep_picture(f"{request.node.name}-killed")


@matrix()
def test_corrections_reach_the_watch_and_are_taken_back(page, watch, walkway_run):
    with vadkit.serve_review(watch.out) as server:
        open_an_incident(page, server, "gate")
        page.until(HAS_ENDED)
        page.point("#reject")
        page.until(IDLE)
        page.point("[data-post=train]")
        page.until("one('[data-post=use-run], #learning > .warning')", seconds=400)
        assert page.texts("[data-post=use-run]") == ["Use it for gate"], page.text("#learning")
        page.point("[data-post=use-run]")
        page.until("one('.in-use')?.textContent.includes('gate uses run-marked')", seconds=200)
        assert read_status(watch.out)["yard"].run == str(walkway_run)
        page.point("[data-post=leave-run]")
        watch.until(lambda: read_status(watch.out)["gate"].run == str(walkway_run))

        missed = (datetime.now() - timedelta(seconds=15)).replace(microsecond=0)
        page.point("#by-clock summary")
        for name, value in ("camera", "yard"), ("day", f"{missed:%F}"), ("start", f"{missed:%T}"):
            page.js(f"void (one('#clock-time [name={name}]').value = '{value}')")
        page.point("#clock-time [value=event]")
        page.until(IDLE)
        last = read_marks(watch.out / "marks.csv")[-1]
        assert last.video.startswith("yard/") and last.end is None, page.texts("#message")
