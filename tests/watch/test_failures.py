"""Nothing fails quietly, and no receiver, file or disk stops the alerts to another."""

import errno
import json
import os
import resource
import shutil
import socket
import subprocess
import threading
from contextlib import closing, suppress
from itertools import repeat

import pytest

from tests.helpers import wait_until
from tests.watch.rig import ENGINE, THRESHOLD, ThreadWatch, watch_command, write_site
from vadkit._io.drafts import Draft
from vadkit.data.detections.folder import Detections
from vadkit.errors import VadkitError
from vadkit.watch import camera, watching
from vadkit.watch.alerts import Alerts, receivers
from vadkit.watch.printing import Printer
from vadkit.watch.recall import Recall
from vadkit.watch.site import read_site
from vadkit.watch.watching import watch_site

ALERT = {"id": "gate/1/start", "camera": "gate", "state": "start"}


def states(alerts):
    return [alert["state"] for alert in alerts]


def test_a_printer_outlives_a_full_device_and_waits_for_no_reader(caplog):
    stop = threading.Event()
    with open("/dev/full", "w") as full:
        printer = Printer(full, "output")
        printer.write("one\n"), printer.write("two\n")
        printer.close(stop)
    assert caplog.text.count("output: takes no more lines (No space left on device)") == 1
    reading, writing = os.pipe()
    with open(reading) as reader, open(writing, "w") as writer:
        printer, lines = Printer(writer, "output"), [f"{number:999}\n" for number in range(500)]  # past a pipe's size
        for line in lines:
            printer.write(line)
        assert [reader.readline() for _ in lines] == lines
        printer.close(stop)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [">/dev/full", ">/dev/full 2>&1", "| head -1", ">&-"])
def test_the_command_goes_on_whatever_becomes_of_its_output(fault, hall_run, hall_video, hook, tmp_path):
    site = write_site(tmp_path, {"a": hall_video, "b": hall_video}, run=hall_run, threshold=THRESHOLD, webhook=hook.url)
    result = subprocess.run(["bash", "-o", "pipefail", "-c", f'"$@" {fault}', "watch", *watch_command(site)])
    assert result.returncode == 0 and sorted(states(hook.alerts)) == ["end", "end", "start", "start"]


def test_a_denied_alert_fails_the_check_and_waits_until_it_is_allowed(broker, tmp_path):
    def allow(topics):
        broker.close()
        broker.access_list.write_text(f"user vadkit\ntopic readwrite {topics}\n")
        broker.start()

    site = read_site(write_site(tmp_path, {"gate": "rtsp://127.0.0.1/unused"}, mqtt=broker.address()))
    allow("homeassistant/#")
    with pytest.raises(OSError, match="denies the topic vadkit/gate/check: Not authorized"):
        receivers(site)["mqtt"].check()
    with closing(Alerts(site)) as alerts:
        alerts.send(ALERT, b"still")
        wait_until(lambda: "denies the topic vadkit/gate/incident" in "".join(alerts.troubles))
        assert list(site.out.glob("outbox/mqtt/*.json"))
        allow("vadkit/+/incident")  # a denied still, status or discovery holds up no alert
        wait_until(lambda: not list(site.out.glob("outbox/mqtt/*.json")))


def test_a_broker_without_mqtt_5_is_still_used_and_the_log_says_what_that_costs(tmp_path, caplog):
    def serve(server):
        for answer in (1, 0):  # an unacceptable version, and then accepted
            with server.accept()[0] as connection:
                versions.append(connection.recv(999).partition(b"MQTT")[2][0])
                connection.sendall(bytes([0x20, 2, 0, answer]))
                if message := connection.recv(999):
                    connection.sendall(b"\x40\x02" + message[-2:])
                    connection.recv(999)

    with socket.create_server(("127.0.0.1", 0)) as server:
        versions, url = [], f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=serve, args=(server,), daemon=True).start()
        receivers(read_site(write_site(tmp_path, {"gate": "rtsp://127.0.0.1/unused"}, mqtt=url)))["mqtt"].check()
    assert versions == [5, 4] and "has no MQTT 5" in caplog.text


def test_a_camera_without_its_run_is_a_fault_that_outlasts_a_restart_and_ends_with_its_footage(
    hall_run, hall_video, tmp_path
):
    site = write_site(tmp_path, {"gate": hall_video}, run="run", threshold=THRESHOLD)
    starts = []
    for _ in range(2):
        with pytest.raises(VadkitError, match=r"(?s)No camera is left.*run: no such run"):
            starts.extend(watch_site(site, **ENGINE))
    assert starts == [starts[0]] * 2 and starts[0]["kind"] == "fault" and "no such run" in starts[0]["reason"]

    shutil.copytree(hall_run, tmp_path / "run")
    cameras = {"gate": hall_video, "yard": {"source": hall_video, "run": "typo"}}
    alerts = []
    with pytest.raises(VadkitError, match="typo: no such run"):
        alerts.extend(watch_site(write_site(tmp_path, cameras, run="run", threshold=THRESHOLD), **ENGINE))
    (end,) = (alert for alert in alerts if alert["incident"] == starts[0]["incident"])
    assert end["state"] == "end" and "interrupted" not in end
    assert states(alert for alert in alerts if alert["kind"] == "unusual") == ["start", "end"]
    (stored,) = Detections.read(tmp_path / "incidents").videos[end["incident"]].incidents
    assert (stored.kind, stored.end) == ("fault", pytest.approx(end["seconds"], abs=0.01))


def test_a_camera_whose_thread_keeps_failing_is_a_fault(hall_run, hall_video, tmp_path, monkeypatch):
    monkeypatch.setattr(camera, "waits", lambda: repeat(0.01))
    monkeypatch.setattr(camera.WatchedCamera, "_watch", lambda _: 1 / 0)
    with closing(ThreadWatch(write_site(tmp_path, {"gate": hall_video}, run=hall_run))) as watch:
        (fault,) = watch.until(watch.alerts)
    assert fault["reason"] == "camera not watched: vadkit keeps failing with ZeroDivisionError"


def test_a_watch_starts_and_alerts_where_it_can_make_no_file(hall_run, hall_video, hook, tmp_path, monkeypatch, caplog):
    def refuse(path, **_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))

    site = write_site(tmp_path, {"gate": hall_video}, run=hall_run, threshold=THRESHOLD, webhook=hook.url)
    monkeypatch.setattr(Draft, "claim", refuse)
    assert states(watch_site(site, **ENGINE)) == states(hook.alerts) == ["start", "end"]
    assert hook.alerts[0]["still_jpeg"] and "evidence is not being kept (No space left on device)" in caplog.text


@pytest.mark.slow
def test_a_camera_opens_where_no_byte_can_be_written(hall_run, hall_video, rtsp, hook, tmp_path):
    site = write_site(tmp_path, {"gate": rtsp.address("gate")}, run=hall_run, threshold=THRESHOLD, webhook=hook.url)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with rtsp.camera("gate", hall_video), subprocess.Popen(watch_command(site), **limit, **quiet) as watch:
        try:
            wait_until(lambda: watch.poll() is not None or "end" in states(hook.alerts), 240)
        finally:
            watch.terminate()
    assert watch.returncode == 0 and {alert["kind"] for alert in hook.alerts} == {"unusual"}


def test_an_outage_ends_when_the_camera_returns_and_a_hang_stops_the_signs_of_life(
    hall_run, hall_video, rtsp, hook, tmp_path, monkeypatch
):
    def notices():
        found = []
        with suppress(BlockingIOError):
            while True:
                found.append(systemd.recv(99).decode())
        return found

    def let_pass(reports):
        wanted = len(calls) + reports
        wait_until(lambda: len(calls) >= wanted)

    calls, report, may_go_on = [], watching._Watch._report, threading.Event()
    monkeypatch.setattr(watching._Watch, "_report", lambda *given, **more: calls.append(report(*given, **more)))
    monkeypatch.setenv("NOTIFY_SOCKET", f"@vadkit-test-{os.getpid()}")
    heartbeat = {"url": hook.url, "seconds": 1}
    site = write_site(tmp_path, {"gate": rtsp.address("gate")}, run=hall_run, down_seconds=0, heartbeat=heartbeat)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
        systemd.bind(f"\0vadkit-test-{os.getpid()}")
        with closing(ThreadWatch(site)) as watch:
            start = watch.until(lambda: watch.alerts(kind="fault"))[0]
            watch.until(lambda: "READY=1" in notices())
            with rtsp.camera("gate", hall_video):
                watch.until(lambda: watch.alerts(incident=start["incident"], state="end"))
                watch.until(lambda: hook.heartbeats and "WATCHDOG=1" in notices())

                has_hung = threading.Event()
                monkeypatch.setattr(Recall, "add", lambda *_: has_hung.set() or may_go_on.wait(240))
                monkeypatch.setattr(camera, "STUCK_SECONDS", 0)
                has_hung.wait(240)
                let_pass(2)
                notices()
                wait_until(lambda: "heartbeat" not in [thread.name for thread in threading.enumerate()])
                heartbeats = hook.heartbeats
                let_pass(7)
                is_silent = not notices() and hook.heartbeats == heartbeats
                may_go_on.set()
    assert is_silent and json.loads((watch.out / "status.json").read_text())["cameras"]["gate"]["state"] == "stopped"
