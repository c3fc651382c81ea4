"""Handing each alert to every receiver, and ending the incidents that a killed watch left open."""

import threading
from base64 import b64encode
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from vadkit.watch.outbox import Alert, Outbox, Receiver, Statuses, read_alert, remove_alert, write_alert
from vadkit.watch.site import Site
from vadkit.watch.webhook import WebhookReceiver


def receivers(site: Site) -> dict[str, Receiver]:
    found: dict[str, Receiver] = {}
    if site.webhook:
        found["webhook"] = WebhookReceiver(site.webhook)
    if site.mqtt:
        from vadkit.watch.home_assistant import HomeAssistantReceiver
        from vadkit.watch.mqtt import MqttReceiver

        cameras = [camera.name for camera in site.cameras]
        found["mqtt"] = MqttReceiver(site.mqtt, cameras, site.out)
        if site.mqtt.discovery:
            found["home-assistant"] = HomeAssistantReceiver(site.mqtt, cameras, site.out)
    return found


class Alerts:
    """Any thread may send one, and none waits for a receiver."""

    def __init__(self, site: Site) -> None:
        self.folder = site.out / "outbox"
        self.told: SimpleQueue[Alert] = SimpleQueue()  # for the watch's caller
        self._outboxes: dict[str, Outbox] = {}
        self._open: dict[str, list[str]] = defaultdict(list)  # the ids of each camera's open incidents
        self._lock = threading.Lock()
        self.use_receivers(site)
        with suppress(OSError):
            for path in sorted(self.folder.glob("unfinished/*.json")):
                if alert := read_alert(path):
                    self.send(alert, None)
                    remove_alert(path)

    def use_receivers(self, site: Site) -> None:
        outboxes = {}
        for kind, receiver in receivers(site).items():
            outboxes[kind] = self._outboxes.get(kind) or Outbox(self.folder / kind, receiver)
            if outboxes[kind].receiver.settings != receiver.settings:
                outboxes[kind].receiver = receiver
        earlier, self._outboxes = self._outboxes, outboxes
        for kind in earlier.keys() - outboxes.keys():
            earlier[kind].close()

    @property
    def troubles(self) -> list[str]:
        """A sentence for each receiver that takes no alerts."""
        return [outbox.trouble for outbox in self._outboxes.values() if outbox.trouble]

    def open_incidents(self, camera: str) -> list[str]:
        return list(self._open.get(camera, ()))

    def _unfinished_path(self, alert: Alert) -> Path:
        """A camera may have several incidents open."""
        return self.folder / "unfinished" / f"{alert['id'].rpartition('/')[0].replace('/', '-')}.json"

    def promise(self, end: Alert) -> None:
        """Store the end that the next start will send, should this process not live to send the true one."""
        write_alert(self._unfinished_path(end), end | {"interrupted": True})

    def send(self, alert: Alert, still: bytes | None) -> None:
        camera, incident = alert["camera"], alert["id"].rpartition("/")[0]
        with self._lock:
            others = [each for each in self._open[camera] if each != incident]
            self._open[camera] = [*others, incident] if alert["state"] == "start" else others
            alert = alert | {"open_incidents": self.open_incidents(camera)}
            for outbox in self._outboxes.values():
                outbox.put(alert | {"still_jpeg": b64encode(still).decode() if still else None})
            self.told.put(alert)
        if alert["state"] == "end":
            remove_alert(self._unfinished_path(alert))

    def tell(self, statuses: Statuses) -> None:
        for outbox in self._outboxes.values():
            outbox.tell(statuses)

    def close(self) -> None:
        with ThreadPoolExecutor() as pool:
            pool.map(Outbox.close, self._outboxes.values())
