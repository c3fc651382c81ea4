"""Handing each alert to every receiver, and ending the incidents that a killed watch left open."""

from base64 import b64encode
from pathlib import Path
from queue import SimpleQueue

from vadkit.watch.outbox import Alert, Health, Outbox, Receiver, read_alert, remove, write_alert
from vadkit.watch.site import Site
from vadkit.watch.webhook import WebhookReceiver


def receivers(site: Site) -> dict[str, Receiver]:
    found: dict[str, Receiver] = {"webhook": WebhookReceiver(site.webhook)} if site.webhook else {}
    if site.mqtt:
        from vadkit.watch.mqtt import MqttReceiver

        found["mqtt"] = MqttReceiver(site)
    return found


class Alerts:
    def __init__(self, site: Site) -> None:
        self.told: SimpleQueue[Alert] = SimpleQueue()  # for the caller
        self._outboxes = [Outbox(site.out / "outbox" / kind, each) for kind, each in receivers(site).items()]
        self._unfinished = site.out / "outbox" / "unfinished"
        for path in sorted(self._unfinished.glob("*.json")):
            if alert := read_alert(path):
                self.send(alert, None)
                remove(path)

    def _unfinished_path(self, alert: Alert) -> Path:
        """A camera may have several incidents open."""
        return self._unfinished / f"{alert['id'].rpartition('/')[0].replace('/', '-')}.json"

    def promise(self, end: Alert) -> None:
        """Store the end that the next start will send, should this process not live to send the true one."""
        write_alert(self._unfinished_path(end), end | {"interrupted": True})

    def send(self, alert: Alert, still: bytes | None) -> None:
        for outbox in self._outboxes:
            outbox.put(alert | {"still_jpeg": b64encode(still).decode() if still else None})
        self.told.put(alert)
        if alert["state"] == "end":
            remove(self._unfinished_path(alert))

    def tell(self, health: Health) -> None:
        for outbox in self._outboxes:
            outbox.tell(health)

    def close(self) -> None:
        for outbox in self._outboxes:
            outbox.close()
