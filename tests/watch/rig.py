"""Footage, receivers and a running watch for the tests."""

import json
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import av
import numpy as np
import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from scripts.servers import PASSWORD
from tests.helpers import wait_until
from vadkit.watch.watching import watch_site

CODING = {"g": "25", "preset": "veryfast"}
ENGINE = {"engine": "torch", "device": "cpu"}
THRESHOLD = 0.55


def hall(count, *hurries, scale=1):
    """Someone paces to and fro every 200 frames, and goes four times as fast in each (start, end) of `hurries`."""
    random = np.random.default_rng(0)
    room, walker = (
        random.integers(0, 256, (*size, 3), np.uint8).repeat(8, 0).repeat(8, 1) for size in ((15, 20), (4, 3))
    )
    paces = [4 if any(start <= number < end for start, end in hurries) else 1 for number in range(count)]
    frames = [room // 4 + 40 for _ in range(count)]
    for frame, walked in zip(frames, np.cumsum(paces), strict=True):
        left = 20 + abs(walked % 200 - 100)
        frame[40:72, left : left + 24] = walker
    return [frame.repeat(scale, 0).repeat(scale, 1) for frame in frames]


def write_site(folder, cameras, **top):
    """`cameras` maps names to sources, or to all their keys. A receiver is given by its address, or likewise."""

    def lines(table):
        return [f"{key} = {json.dumps(value, default=str)}" for key, value in table.items()]

    receivers = {kind: top.pop(kind) for kind in ("mqtt", "webhook", "heartbeat") if kind in top}
    text = lines(top)
    for name, own in cameras.items():
        text += ["[[camera]]", *lines({"name": name, **(own if isinstance(own, dict) else {"source": own})})]
    for kind, url in receivers.items():
        text += [f"[{kind}]", *lines(url if isinstance(url, dict) else {"url": url})]
    path = folder / "site.toml"
    path.write_text("\n".join(text))
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return container.streams.video[0].name, list(container.decode(video=0))


class Hook:
    """A webhook, which can be closed and started again on the same port."""

    def __init__(self):
        self.alerts, self.logins, self.status, self.port = [], set(), 204, 0
        self.heartbeats = 0
        self.start()

    def start(self):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                alert, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.logins.add(self.headers["Authorization"])
                hook.alerts += [alert] if status == 204 else []
                self.send_response(alert.get("answer", status))
                self.end_headers()

            def do_GET(self):
                hook.heartbeats += 1
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/alerts"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Subscriber:
    """Hears every topic. The broker keeps its messages while it is away."""

    def __init__(self, port, name="test", *, is_clean=False):
        self.messages, subscribed = [], threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, clean_session=is_clean)
        client.username_pw_set("vadkit", PASSWORD)
        client.reconnect_delay_set(0.1, 0.5)
        client.on_message = lambda _client, _data, message: self.messages.append((message.topic, message.payload))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(60)

    def publish(self, topic, content=""):
        self._client.publish(topic, content, qos=1).wait_for_publish()

    def raw(self, topic):
        return [payload for own, payload in self.messages if own == topic]

    def json(self, topic):
        return list(map(json.loads, self.raw(topic)))

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


def retained(port):
    """Give what the broker holds for a new subscriber, by topic."""
    with closing(Subscriber(port, "newcomer", is_clean=True)) as subscriber:
        subscriber.publish("marker")
        wait_until(lambda: subscriber.raw("marker"))
        return {topic: payload for topic, payload in subscriber.messages if topic != "marker"}


def watch_command(site):
    return [sys.executable, "-m", "vadkit", "watch", str(site), "--engine=torch", "--device=cpu"]


class Watch:
    """The command, with what it has printed so far."""

    def __init__(self, site):
        self.process = psutil.Popen(watch_command(site), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self.out, self.lines, self.log = site.parent / "incidents", [], []
        streams = (self.lines, self.process.stdout), (self.log, self.process.stderr)
        self._readers = [threading.Thread(target=lines.extend, args=(stream,)) for lines, stream in streams]
        for reader in self._readers:
            reader.start()

    def alerts(self, **wanted):
        return [alert for alert in map(json.loads, list(self.lines)) if wanted.items() <= alert.items()]

    def health(self, camera):
        path = self.out / "status.json"
        cameras = json.loads(path.read_text())["cameras"] if path.exists() else {}
        return cameras.get(camera, {"state": None})

    def until(self, condition):
        def holds():
            found = condition()
            assert found or self.process.poll() is None, "".join(self.log)
            return found or time.sleep(0.1)

        return wait_until(holds, 240)

    def next_alert(self, **wanted):
        before = len(self.alerts(**wanted))
        return self.until(lambda: self.alerts(**wanted)[before:])[0]

    def reaches(self, camera, *states):
        self.until(lambda: self.health(camera)["state"] in states)

    def wait(self):
        for reader in self._readers:
            reader.join()
        return self.process.wait()


class ThreadWatch(Watch):
    """The same in this process, which spares the imports and lets a test set constants."""

    def __init__(self, site):
        self.out, self.lines, self._stop = site.parent / "incidents", [], threading.Event()
        alerts = map(json.dumps, watch_site(site, stop=self._stop, **ENGINE))
        self._thread = threading.Thread(target=self.lines.extend, args=(alerts,))
        self._thread.start()

    def until(self, condition):
        def holds():
            found = condition()
            assert found or self._thread.is_alive()
            return found or time.sleep(0.1)

        return wait_until(holds, 240)

    def close(self):
        self._stop.set()
        self._thread.join()


@contextmanager
def watching(site):
    watch = Watch(site)
    try:
        yield watch
    finally:
        if watch.process.poll() is None:
            watch.process.kill()
        watch.wait()
        print("".join(watch.log + watch.lines))
    assert "Traceback" not in "".join(watch.log) and "starts again" not in "".join(watch.log)
