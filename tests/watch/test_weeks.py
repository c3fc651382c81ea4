"""What goes wrong in weeks without attention, with the command itself and the real servers."""

import json
import signal
import time
from base64 import b64decode
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest

import vadkit
from scripts.servers import ESCAPED_PASSWORD, MediaMtx
from tests.helpers import flashing_frames, wait_until, write_video
from tests.watch.rig import CODING, ENGINE, THRESHOLD, decoded, hall, watching, write_site
from vadkit.data.detections.folder import Detections
from vadkit.watch.watching import watch_site

pytestmark = pytest.mark.slow


@pytest.fixture
def site(hall_run, rtsp, tmp_path):
    def write(*cameras, **top):
        sources = {name: rtsp.address(name, "${PASSWORD}") for name in cameras or ["gate"]}
        return write_site(tmp_path, sources, run=hall_run, threshold=THRESHOLD, down_seconds=600, **top)

    return write


@pytest.fixture(scope="module")
def h265_video(tmp_path_factory):
    x265 = {"codec": "libx265", "x265-params": "log-level=none:pools=none"}
    return write_video(tmp_path_factory.mktemp("h265") / "hall.mp4", hall(200, (75, 125)), **CODING, **x265)


def once(alerts):
    return list(dict.fromkeys(alert["id"] for alert in alerts))


def test_h264_and_h265_by_tcp_and_by_udp_and_hls(servers, hall_run, hall_video, h265_video, tmp_path):
    videos = {"h264": hall_video, "hevc": h265_video}
    with closing(MediaMtx(tmp_path, "tcp")) as tcp, closing(MediaMtx(tmp_path, "udp")) as udp:
        cameras = {
            f"{codec} {kind}": server.address(codec)
            for codec in videos
            for kind, server in (("tcp", tcp), ("udp", udp))
        }
        cameras["h264 hls"] = f"http://viewer:{ESCAPED_PASSWORD}@127.0.0.1:{tcp.hls_port}/h264/index.m3u8"
        with (
            tcp.camera("h264", videos["h264"]),
            tcp.camera("hevc", videos["hevc"]),
            udp.camera("h264", videos["h264"]),
            udp.camera("hevc", videos["hevc"]),
            watching(write_site(tmp_path, cameras, run=hall_run, threshold=THRESHOLD)) as watch,
        ):
            for name in cameras:
                end = watch.until(lambda name=name: watch.alerts(camera=name, state="end"))[0]
                codec, frames = decoded(end["excerpt"])
                assert codec == name[:4] and len(frames) > 10 and end["still"] and not any(f.is_corrupt for f in frames)
    assert udp.log.read_text().count("with UDP") >= 2 and "with UDP" not in tcp.log.read_text()


def test_a_camera_that_drops_stalls_and_changes_size_holds_up_no_other(site, rtsp, hall_video, tmp_path):
    large = write_video(tmp_path / "large.mp4", hall(200, (75, 125), scale=2), **CODING)
    with rtsp.camera("yard", hall_video), watching(site("gate", "yard", ignore=[[0, 0, 160, 16]])) as watch:
        with rtsp.camera("gate", hall_video) as camera:
            assert watch.next_alert(camera="gate", state="end")["box"][0] < 160
            camera.send_signal(signal.SIGSTOP)
            watch.reaches("gate", "down")
            assert watch.health("gate")["cause"] == "it stopped sending"
            watch.next_alert(camera="yard", state="start")
            camera.send_signal(signal.SIGCONT)
            watch.reaches("gate", "watching", "behind")
        watch.reaches("gate", "down")
        watch.next_alert(camera="yard", state="start")
        with rtsp.camera("gate", large):
            end = watch.next_alert(camera="gate", state="end")
    assert decoded(end["excerpt"])[1][0].width == 320 and end["box"][1] >= 32
    assert watch.health("gate")["reconnections"] >= 2 and "now 320 × 240" in "".join(watch.log)


def test_a_size_that_changes_within_one_connection_is_no_incident(hall_run, tmp_path):
    parts = [hall(200), hall(300, (200, 250), scale=2)]
    joined = [write_video(tmp_path / f"{n}.ts", frames, **CODING).read_bytes() for n, frames in enumerate(parts)]
    (tmp_path / "joined.ts").write_bytes(b"".join(joined))
    _, end = watch_site(write_site(tmp_path, {"gate": "joined.ts"}, run=hall_run, threshold=THRESHOLD), **ENGINE)
    assert {frame.width for frame in decoded(end["excerpt"])[1]} == {320} and end["box"][1] > 60


def test_a_process_that_cannot_keep_up_drops_frames_says_so_and_is_current_again(site, rtsp, h265_video):
    with rtsp.camera("gate", h265_video), watching(site()) as watch:
        watch.reaches("gate", "watching", "behind")
        watch.process.suspend()  # its decoder goes on receiving
        time.sleep(20)
        watch.process.resume()
        watch.until(lambda: watch.health("gate")["dropped_seconds"] > 10)
        assert watch.health("gate")["state"] == "behind" and watch.health("gate")["reconnections"] == 0
        watch.next_alert(state="start")
        end = watch.next_alert(state="end")
        late = datetime.now(UTC) - datetime.fromisoformat(end["time"])
    assert "frames are dropped" in "".join(watch.log) and late.total_seconds() < 10
    assert {alert["reason"] for alert in watch.alerts()} == {"faster than usual here"}


def test_a_broker_and_a_webhook_that_go_away_get_everything_in_order(site, rtsp, hall_video, broker, heard, hook):
    with rtsp.camera("gate", hall_video), watching(site(mqtt=broker.address(), webhook=hook.url)) as watch:
        watch.until(lambda: hook.alerts and heard.raw("vadkit/gate/incident"))
        broker.close(), hook.close()
        watch.until(lambda: all(len(list(watch.out.glob(f"outbox/{kind}/*.json"))) > 3 for kind in ("mqtt", "webhook")))
        told = once(watch.alerts())
        broker.start(), hook.start()
        watch.until(lambda: told[-1] in once(hook.alerts) and told[-1] in once(heard.json("vadkit/gate/incident")))
    assert once(hook.alerts)[: len(told)] == once(heard.json("vadkit/gate/incident"))[: len(told)] == told
    assert "".join(watch.log).count("takes no alerts") == 3  # with Home Assistant


def test_alerts_go_on_while_the_disk_takes_nothing_and_evidence_resumes(site, rtsp, hall_video, hook):
    with rtsp.camera("gate", hall_video), watching(site(webhook=hook.url)) as watch:
        before = watch.next_alert(state="end")
        watch.process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))  # every write fails, as on a full disk
        watch.next_alert(state="start", still=None)
        during = watch.next_alert(state="end", excerpt=None)
        sent = watch.until(lambda: [alert for alert in hook.alerts if alert["id"] == during["id"]])
        assert b64decode(sent[0]["still_jpeg"]).startswith(b"\xff\xd8")
        assert before["incident"] in Detections.read(watch.out).videos
        watch.process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        watch.next_alert(state="start")
        after = watch.next_alert(state="end")
        assert {before["incident"], during["incident"], after["incident"]} <= set(Detections.read(watch.out).videos)
        assert after["excerpt"].rpartition("/")[2] in vadkit.write_report(watch.out).read_text()
    assert "evidence is not being kept" in "".join(watch.log)


def test_a_kill_loses_nothing_and_sigterm_ends_cleanly(site, rtsp, hall_video, covered_video, broker, heard, hook):
    path, hook.status = site("gate", "dark", mqtt=broker.address(), webhook=hook.url), 503
    with rtsp.camera("gate", hall_video), rtsp.camera("dark", covered_video):
        with watching(path) as first:
            finished = first.next_alert(camera="gate", state="end")
            (unfinished,) = first.until(lambda: first.alerts(camera="dark"))
            first.until(lambda: unfinished["incident"] in Detections.read(first.out).videos)
            decoders = first.process.children()
        wait_until(lambda: heard.raw("vadkit/status") == [b"online", b"offline"])
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in decoders))
        hook.status = 204
        with watching(path) as second:
            second.until(lambda: second.alerts(camera="dark", state="start"))
            second.process.terminate()
            assert second.wait() == 0
    interrupted, start, end = second.alerts(camera="dark")
    assert interrupted["interrupted"] and interrupted["incident"] == unfinished["incident"]
    assert end["incident"] == start["incident"] and end["state"] == "end" and "interrupted" not in end
    assert set(once(first.alerts() + second.alerts())) <= set(once(hook.alerts))
    kept = Detections.read(second.out).videos
    for alert in (finished, unfinished, end):
        assert decoded(second.out / kept[alert["incident"]].incidents[0].excerpt)[1]
    assert not list(second.out.glob("outbox/*/*.json")) and heard.json("vadkit/dark/status")[-1]["state"] == "stopped"


def test_a_new_camera_learns_across_a_restart_and_then_alerts(rtsp, hall_video, tmp_path):
    calm = write_video(tmp_path / "calm.mp4", hall(200), **CODING)
    path = write_site(tmp_path, {"gate": rtsp.address("gate")}, learn_minutes=0.5, backbone="motion", down_seconds=600)
    with rtsp.camera("gate", calm), watching(path) as watch:
        watch.reaches("gate", "learning", "behind")
        time.sleep(5)
        watch.process.terminate()
        assert watch.wait() == 0 and not watch.alerts()
    with watching(path) as watch:
        with rtsp.camera("gate", calm):
            watch.until(lambda: "its run is saved" in "".join(watch.log))
        with rtsp.camera("gate", hall_video):
            watch.next_alert(state="start", reason="faster than usual here")
    learnt = vadkit.open_features(watch.out / "learning/gate")
    assert len(learnt) > 1 and sum(learnt.meta(video)["seconds"] for video in learnt) == pytest.approx(30, abs=1)
    assert vadkit.detect(watch.out / "runs/gate", hall_video, out=tmp_path / "found", **ENGINE)["incidents"]


def test_a_run_on_clips_is_watched_too(flash_run, tmp_path):
    video = write_video(tmp_path / "flash.mp4", flashing_frames(200, (96, 128)), **CODING)
    _, end = watch_site(write_site(tmp_path, {"gate": video}, run=flash_run, threshold=0.5), **ENGINE)
    (expected,) = vadkit.detect(flash_run, video, out=tmp_path / "found", threshold=0.5, **ENGINE)["incidents"]
    own = Detections.read(tmp_path / "incidents").videos[end["incident"]]
    assert (own.incidents[0].start, own.incidents[0].end) == pytest.approx(
        (expected["start"], expected["end"]), abs=0.65
    )
    assert len(vadkit.open_features(tmp_path / "incidents" / own.features[0])[own.id]) == len(own.scores)


def test_memory_threads_and_open_files_stay_flat_over_reconnections(site, rtsp, broker, hook, tmp_path):
    """Fifteen rounds, each of which is as long as the quick test: a connection, an incident and a drop."""
    video, rounds = write_video(tmp_path / "busy.mp4", hall(100, (25, 58)), **CODING), []
    with watching(site(mqtt=broker.address(), webhook=hook.url, max_gigabytes=0.002)) as watch:
        for number in range(15):
            with rtsp.camera("gate", video):
                watch.next_alert(state="start"), watch.next_alert(state="end")
                time.sleep(8 if number % 2 else 0)
                family = [watch.process, *watch.process.children()]
                rounds.append(
                    [
                        sum(map(each, family))
                        for each in (_megabytes, psutil.Process.num_threads, psutil.Process.num_fds)
                    ]
                )
            watch.reaches("gate", "down")
            if number % 3 == 0:
                broker.close(), broker.start()
    print(json.dumps(rounds))
    early, late = (list(map(min, zip(*part, strict=True))) for part in (rounds[2:6], rounds[-4:]))
    assert late[0] < early[0] + 10 and late[1] <= early[1] and late[2] <= early[2]
    assert 0 < len(Detections.read(watch.out).videos) < len(watch.alerts(state="end"))


def _megabytes(process):
    return process.memory_info().rss // 10**6
