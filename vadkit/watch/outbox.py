"""Alerts on their way to one receiver. They wait on disk, a file each, and leave in order."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypedDict

from vadkit._io.documents import encode_json, heading, read_versioned
from vadkit._io.drafts import publish, remove_dead_drafts
from vadkit.errors import VadkitError
from vadkit.inference.live_source import waits

log = logging.getLogger(__name__)

ALERT_VERSION = 1
MOST_WAITING = 10_000
TIMEOUT_SECONDS = 5.0
_IDLE_SECONDS = 1.0

Alert = dict[str, Any]
Statuses = Mapping[str, Mapping[str, Any]]  # by camera, as JSON


class _Essentials(TypedDict):
    id: str
    camera: str
    state: str


class _StoredAlert(TypedDict):
    alert: _Essentials


class Rejected(OSError):
    """The receiver will never take this alert."""


class Receiver(ABC):
    """Each call raises OSError, with words that are safe to show, if the receiver is down."""

    name: str
    settings: object  # all that it was made from, so that a changed site file replaces only those that differ
    ready_at = 0.0  # by the monotonic clock; until then it is up, but would not hear an alert

    @abstractmethod
    def check(self) -> None:
        """Try it, without setting off whatever an alert does."""

    @abstractmethod
    def send(self, alert: Alert) -> None:
        """Return once it has the alert."""

    def tell(self, statuses: Statuses) -> None:  # noqa: B027 - not every receiver wants them
        """Take the cameras' statuses. This comes before any alert, and about once a second."""

    def close(self) -> None:  # noqa: B027 - not every receiver holds a connection
        """Say goodbye."""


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
        return dict(read_versioned(path, _StoredAlert, kind="alert", newest=ALERT_VERSION)["alert"])
    except VadkitError as error:
        log.warning("An alert is passed over. %s", error)
        return None


def remove_alert(path: Path) -> None:
    with suppress(OSError):  # at worst, the alert is sent again
        path.unlink()


def cause_of(error: Exception) -> str:
    """Word a receiver's failure. Only an OSError's own words are known to hold no password."""
    return str(error.strerror or error) if isinstance(error, OSError) else type(error).__name__


@dataclass
class _WaitingAlert:
    path: Path
    unsaved: Alert | None = None  # while the disk is full


class Outbox:
    """Its `receiver` may be replaced at any time, and the new one gets the alerts that wait."""

    def __init__(self, folder: Path, receiver: Receiver) -> None:
        self._folder, self.receiver = folder, receiver
        self.trouble: str | None = None  # why the receiver takes no alerts
        self._waiting = deque[_WaitingAlert]()
        with suppress(OSError):
            self._waiting.extend(map(_WaitingAlert, sorted(folder.glob(f"{'[0-9]' * 12}.json"))))
            remove_dead_drafts(folder)
        self._numbers = count(int(self._waiting[-1].path.stem) + 1 if self._waiting else 0)
        self._lock, self._has_work, self._closing = threading.Lock(), threading.Event(), threading.Event()
        self._statuses: Statuses = {}
        self._thread = threading.Thread(target=self._serve, name=folder.name, daemon=True)
        self._thread.start()

    def put(self, alert: Alert) -> None:
        with self._lock:
            path = self._folder / f"{next(self._numbers):012}.json"
            self._waiting.append(_WaitingAlert(path, None if write_alert(path, alert) else alert))
            is_over = len(self._waiting) > MOST_WAITING
            if is_over:
                remove_alert(self._waiting.popleft().path)
        if is_over:
            log.warning("%s: %d alerts are waiting, so the oldest is dropped.", self.receiver.name, MOST_WAITING)
        self._has_work.set()

    def tell(self, statuses: Statuses) -> None:
        """Only the latest are worth sending, so none are stored."""
        self._statuses = statuses
        self._has_work.set()

    def _serve(self) -> None:
        receiver, pauses, is_last = self.receiver, waits(), False
        while not is_last:
            is_last = self._closing.is_set()
            self._has_work.clear()
            try:
                if receiver is not self.receiver:
                    earlier, receiver = receiver, self.receiver
                    earlier.close()
                self._deliver(receiver)
            except Exception as error:  # nobody is there to start this thread again
                if not self.trouble:
                    log.warning(
                        "%s: takes no alerts (%s). They wait in %s.", receiver.name, cause_of(error), self._folder
                    )
                self.trouble = f"{receiver.name}: takes no alerts ({cause_of(error)})."
                self._save_unsaved()
                self._closing.wait(next(pauses))
            else:
                if self.trouble:
                    log.warning("%s: is back, and gets the alerts that waited.", receiver.name)
                pauses, self.trouble = waits(), None
                if not self._closing.is_set():
                    self._has_work.wait(_IDLE_SECONDS)
        receiver.close()

    def _deliver(self, receiver: Receiver) -> None:
        receiver.tell(self._statuses)
        while self._waiting:
            delay = receiver.ready_at - time.monotonic()
            if delay > TIMEOUT_SECONDS:
                return
            time.sleep(max(0.0, delay))
            first = self._waiting[0]
            if alert := first.unsaved or read_alert(first.path):
                try:
                    receiver.send(alert)
                except Rejected as error:
                    log.warning("%s: rejected the alert %s (%s).", receiver.name, alert["id"], error)
                remove_alert(first.path)
            with self._lock:
                if self._waiting[0] is first:
                    self._waiting.popleft()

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
