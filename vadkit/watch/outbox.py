"""Alerts on their way to one receiver. They wait on disk, a file each, and leave in order."""

import logging
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypedDict

from vadkit._io.documents import encode_json, heading, read_versioned
from vadkit._io.drafts import publish, remove_dead_drafts
from vadkit.errors import VadkitError
from vadkit.inference.live_source import waits

log = logging.getLogger(__name__)

ALERT_VERSION = 1
MOST_WAITING = 10_000
TIMEOUT_SECONDS = 5.0

Alert = dict[str, Any]
Health = Mapping[str, Mapping[str, Any]]  # by camera


class _Essentials(TypedDict):
    id: str
    camera: str
    state: str


class _Stored(TypedDict):
    alert: _Essentials


class Rejected(OSError):
    """The receiver will never take this alert."""


class Receiver(Protocol):
    """Each call raises OSError, with words that are safe to show, if the receiver is down."""

    name: str

    def check(self) -> None: ...
    def tell(self, health: Health) -> None: ...
    def send(self, alert: Alert) -> None: ...
    def close(self) -> None: ...


def write_alert(path: Path, alert: Alert) -> bool:
    """Tell whether the disk took it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        publish(path, encode_json({**heading("alert", ALERT_VERSION), "alert": alert}), is_footage=True)  # its still
    except OSError:
        return False
    return True


def read_alert(path: Path) -> Alert | None:
    try:
        return dict(read_versioned(path, _Stored, kind="alert", newest=ALERT_VERSION)["alert"])
    except VadkitError as error:
        log.warning("An alert is passed over. %s", error)
        return None


def remove(path: Path) -> None:
    with suppress(OSError):  # at worst, the alert is sent again
        path.unlink()


@dataclass
class _Waiting:
    path: Path
    unsaved: Alert | None = None  # while the disk is full


class Outbox:
    def __init__(self, folder: Path, receiver: Receiver) -> None:
        self._folder, self._receiver = folder, receiver
        remove_dead_drafts(folder)
        self._waiting = deque(map(_Waiting, sorted(folder.glob(f"{'[0-9]' * 12}.json"))))
        self._numbers = count(int(self._waiting[-1].path.stem) + 1 if self._waiting else 0)
        self._lock, self._has_work, self._closing = threading.Lock(), threading.Event(), threading.Event()
        self._health: Health = {}
        self._thread = threading.Thread(target=self._serve, name=folder.name, daemon=True)
        self._thread.start()

    def put(self, alert: Alert) -> None:
        with self._lock:
            path = self._folder / f"{next(self._numbers):012}.json"
            self._waiting.append(_Waiting(path, None if write_alert(path, alert) else alert))
            if len(self._waiting) > MOST_WAITING:
                remove(self._waiting.popleft().path)
                log.warning("%s: %d alerts are waiting, so the oldest is dropped.", self._receiver.name, MOST_WAITING)
        self._has_work.set()

    def tell(self, health: Health) -> None:
        """Only the latest health is worth sending, so none is stored."""
        self._health = health
        self._has_work.set()

    def _serve(self) -> None:
        pauses, is_down, is_last = waits(), False, False
        while not is_last:
            is_last = self._closing.is_set()
            self._has_work.clear()
            try:
                self._receiver.tell(self._health)
                if self._send_all() and is_down:
                    log.warning("%s: is back, and has had the alerts that waited.", self._receiver.name)
                pauses, is_down = waits(), False
                self._has_work.wait(0 if self._closing.is_set() else 1)
            except OSError as error:
                if not is_down:
                    cause = error.strerror or error
                    log.warning("%s: takes no alerts (%s). They wait in %s.", self._receiver.name, cause, self._folder)
                is_down = True
                self._save_unsaved()
                self._closing.wait(next(pauses))
        self._receiver.close()

    def _send_all(self) -> bool:
        """Tell whether there were any."""
        had_any = bool(self._waiting)
        while self._waiting:
            first = self._waiting[0]
            if alert := first.unsaved or read_alert(first.path):
                try:
                    self._receiver.send(alert)
                except Rejected as error:
                    log.warning("%s: rejected the alert %s (%s).", self._receiver.name, alert["id"], error)
                remove(first.path)
            with self._lock:
                if self._waiting[0] is first:
                    self._waiting.popleft()
        return had_any

    def _save_unsaved(self) -> None:
        with self._lock:
            for each in self._waiting:
                if each.unsaved and not write_alert(each.path, each.unsaved):
                    return
                each.unsaved = None

    def close(self) -> None:
        """Try once more, for a few seconds. What is left waits for the next start."""
        self._closing.set()
        self._has_work.set()
        self._thread.join(TIMEOUT_SECONDS)
