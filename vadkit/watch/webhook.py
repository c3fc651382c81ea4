"""Alerts as HTTP POST requests."""

import json
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit, urlunsplit

from vadkit.watch.outbox import TIMEOUT_SECONDS, Alert, Receiver, Rejected
from vadkit.watch.site import HttpAddress

_ABOUT_THE_ALERT = (400, 409, 413, 415, 422)  # to try again would only hold up the alerts behind it
_UNKNOWN_METHOD = (400, 405, 501)


def http_status(address: HttpAddress, method: str, body: bytes | None = None) -> int:
    """Make one request. http.client knows no proxy and follows no redirect, so only the named host is contacted."""
    parts, headers = urlsplit(address.url), {"Content-Type": "application/json", **address.headers}
    if address.login:
        headers["Authorization"] = f"Basic {b64encode(':'.join(address.login).encode()).decode()}"
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    target = urlunsplit(("", "", parts.path or "/", parts.query, ""))
    try:
        with closing(kind(parts.netloc.rpartition("@")[2], timeout=2 * TIMEOUT_SECONDS)) as connection:
            connection.request(method, target, body, headers)
            return connection.getresponse().status
    except (HTTPException, UnicodeError) as error:  # its message may quote the address
        raise OSError(type(error).__name__) from None


class WebhookReceiver(Receiver):
    """It gets alerts alone, since its owner acts on every request."""

    def __init__(self, address: HttpAddress) -> None:
        self.name = f"webhook {address.name}"
        self.settings = self._address = address

    def check(self) -> None:
        status = http_status(self._address, "OPTIONS")
        if status >= 300 and status not in _UNKNOWN_METHOD:
            raise OSError(f"HTTP status {status}")

    def send(self, alert: Alert) -> None:
        status = http_status(self._address, "POST", json.dumps(alert).encode())
        if status in _ABOUT_THE_ALERT:
            raise Rejected(f"HTTP status {status}")
        if status >= 300:
            raise OSError(f"HTTP status {status}")
