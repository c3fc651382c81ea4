"""Signs of life for those outside, who notice when they stop: systemd's watchdog, and a heartbeat to a URL."""

import logging
import math
import os
import socket
import threading
import time
from contextlib import suppress

from vadkit.watch.outbox import cause_of
from vadkit.watch.site import HeartbeatAddress
from vadkit.watch.webhook import http_status

log = logging.getLogger(__name__)

_WATCHDOG_SECONDS = 1.0


def notify_systemd(message: str) -> None:
    """Send a line of sd_notify(3). Outside systemd there is no socket, and nothing happens."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        is_abstract = address.startswith("@")
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto(message.encode(), f"\0{address[1:]}" if is_abstract else address)


def send_heartbeat(address: HeartbeatAddress) -> None:
    status = http_status(address, "GET")
    if status >= 300:
        raise OSError(f"HTTP status {status}")


class SignsOfLife:
    """It has no clock of its own, so the signs stop when its caller hangs."""

    def __init__(self) -> None:
        self.trouble: str | None = None  # why the heartbeat is not taken
        self._watchdog_at = self._heartbeat_at = -math.inf
        self._sender: threading.Thread | None = None

    def feed_watchdog(self) -> None:
        if time.monotonic() - self._watchdog_at >= _WATCHDOG_SECONDS:
            self._watchdog_at = time.monotonic()
            notify_systemd("WATCHDOG=1")

    def beat(self, address: HeartbeatAddress | None) -> None:
        """Send a heartbeat if one is due, without waiting for the answer."""
        if address is None:
            self.trouble = None
        elif time.monotonic() - self._heartbeat_at >= address.seconds and not (
            self._sender and self._sender.is_alive()
        ):
            self._heartbeat_at = time.monotonic()
            self._sender = threading.Thread(target=self._send, args=(address,), name="heartbeat", daemon=True)
            self._sender.start()

    def _send(self, address: HeartbeatAddress) -> None:
        try:
            send_heartbeat(address)
        except OSError as error:
            trouble = f"{address.name}: takes no heartbeat ({cause_of(error)})."
            if not self.trouble:
                log.warning("%s", trouble)
            self.trouble = trouble
        else:
            self.trouble = None
