"""A whole watch: starting its parts, reporting on them, taking up changes, and ending them in order."""

import logging
import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from queue import Empty
from typing import Any

import msgspec

from vadkit._io.documents import encode_json, heading
from vadkit._io.drafts import publish
from vadkit._io.paths import PathLike
from vadkit.data.detections.folder import file_state
from vadkit.data.detections.site_state import (
    HEARTBEAT_SECONDS,
    STATUS_FILE,
    STATUS_VERSION,
    Adjustment,
    read_adjustments,
)
from vadkit.errors import VadkitError, describe
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.checking import check_site
from vadkit.watch.liveness import SignsOfLife, notify_systemd
from vadkit.watch.outbox import Alert, Statuses
from vadkit.watch.reporting import Outage, outage_paths
from vadkit.watch.runs import RunLoader
from vadkit.watch.site import Site, read_site
from vadkit.watch.supervision import CameraSupervisor

log = logging.getLogger(__name__)

_REPORT_SECONDS, _ADJUST_SECONDS, _REFRESH_SECONDS = 0.2, 0.5, 30.0
_DRIFTING = "time", "kept_since", "false_alarms_given"  # the fields of a status whose change is no news


def watch_site(
    site: PathLike,
    *,
    check: bool = False,
    stop: threading.Event | None = None,
    device: str = "auto",
    engine: str = "auto",
) -> Generator[dict[str, Any], None, None] | dict[str, Any]:
    """Watch a site's cameras, send alerts and keep the evidence, as `vadkit watch` does.

    Args:
        site: A TOML file that names the cameras and the receivers.
        check: Whether only to try each camera and each receiver.
        stop: Ends the watch cleanly when it is set.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        engine: What runs the networks: `auto`, `torch` or `openvino`.

    Returns:
        A generator of alerts. The watch runs from the request for the first one until `stop` is set, the generator
        is closed, or no camera is left. With `check`, it is a dictionary of what `passed`, what `failed`, and
        `warnings`.
    """
    site_file, loader = _SiteFile(Path(site)), RunLoader(device, engine)
    if not check:
        return _watch(site_file, loader, stop or threading.Event())
    with closing(loader):
        return check_site(site_file.site, loader)


def _watch(site_file: "_SiteFile", loader: RunLoader, stop: threading.Event) -> Generator[Alert, None, None]:
    site = site_file.site
    with ExitStack() as stack:
        stack.callback(loader.close)
        archive = stack.enter_context(closing(Archive(site.out, site.max_bytes)))
        alerts = stack.enter_context(closing(Alerts(site)))
        watch = _Watch(site_file, loader, archive, alerts, stop)
        stack.enter_context(watch.running())
        while not stop.is_set() and watch.has_cameras:
            with suppress(Empty):
                yield alerts.told.get(timeout=_REPORT_SECONDS)
    while not alerts.told.empty():
        yield alerts.told.get()
    failures = [each.failure for each in watch.supervisors.values() if each.failure]
    if failures and not stop.is_set():
        raise VadkitError("\n".join(["No camera is left to watch.", *failures]))


class _SiteFile:
    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        self._read_state = self._seen_state = file_state(path) if path.is_file() else ()
        self.site = read_site(path)
        self.refusal: str | None = None  # why its latest version is not in force

    def has_new_version(self) -> bool:
        """Read it if it has been saved again, and has then stayed as it is from one call to the next."""
        state, earlier = file_state(self._path) if self._path.is_file() else (), self._seen_state
        self._seen_state = state
        if state == self._read_state or state != earlier:
            return False
        self._read_state = state
        try:
            site = read_site(self._path)
            if site.out != self.site.out:
                raise VadkitError(f"{self._path}: another out takes a restart.")
        except (VadkitError, OSError) as error:
            self.refusal = f"The changed site file was not taken up. {error}"
            log.warning("%s", self.refusal)
            return False
        self.site, self.refusal = site, None
        log.info("%s: has changed, and is taken up.", self._path)
        return True


class _Watch:
    """One thread reports, and must stay quick. Another adjusts, which may mean loading a network."""

    def __init__(
        self, site_file: _SiteFile, loader: RunLoader, archive: Archive, alerts: Alerts, stop: threading.Event
    ) -> None:
        self._site_file, self._loader, self._archive, self._alerts = site_file, loader, archive, alerts
        self._stop, self._signs = stop, SignsOfLife()
        self.supervisors: dict[str, CameraSupervisor] = {}  # replaced, never changed, since three threads read it
        self._adjustments: dict[str, Adjustment] = {}
        self._adjustments_refusal: str | None = None
        self._changing = threading.Lock()  # held while every camera may be between two sources
        self._news: Statuses = {}
        self._written_at = self._told_at = self._refreshed_at = -math.inf

    @property
    def _site(self) -> Site:
        return self._site_file.site

    @property
    def has_cameras(self) -> bool:
        if not self._changing.acquire(blocking=False):
            return True
        try:
            return any(each.is_running for each in self.supervisors.values())
        finally:
            self._changing.release()

    @contextmanager
    def running(self) -> Iterator[None]:
        """At the end, the adjusting stops first, and a last report follows the cameras."""
        with ExitStack() as stack:
            stack.callback(_guarded(lambda: self._report(is_last=True)))
            stack.enter_context(_repeating(self._report, _REPORT_SECONDS, "reporting"))
            stack.callback(self._stop_cameras)
            names = [camera.name for camera in self._site.cameras]
            log.info("Watching %s. The incidents go to %s.", ", ".join(names), self._site.out)
            with suppress(OSError):
                for path in outage_paths(self._alerts):
                    if path.stem not in names:
                        Outage(path.stem, self._archive, self._alerts).remove()
            self._follow_site(is_new=True)
            notify_systemd("READY=1")
            stack.enter_context(_repeating(self._adjust, _ADJUST_SECONDS, "adjusting"))
            yield

    def _stop_cameras(self) -> None:
        notify_systemd("STOPPING=1")
        for supervisor in self.supervisors.values():
            supervisor.stop()
        for supervisor in self.supervisors.values():
            supervisor.join()

    def _adjust(self) -> None:
        is_new = self._site_file.has_new_version()
        if is_new:
            self._archive.max_bytes = self._site.max_bytes
            self._alerts.use_receivers(self._site)
        with self._changing:
            self._follow_site(is_new=is_new)
        if time.monotonic() - self._refreshed_at > _REFRESH_SECONDS:
            self._refreshed_at = time.monotonic()
            self._archive.refresh()
            if marked := self._archive.marked():
                for supervisor in self.supervisors.values():
                    supervisor.tend(marked)

    def _follow_site(self, *, is_new: bool) -> None:
        self._read_adjustments()
        earlier, supervisors = self.supervisors, {}
        for settings in self._site.cameras:
            known = earlier.get(settings.name)
            supervisors[settings.name] = known or CameraSupervisor(settings, self._loader, self._archive, self._alerts)
        self.supervisors = supervisors
        for name in earlier.keys() - supervisors.keys():
            earlier[name].remove()
        for settings in self._site.cameras:
            if not self._stop.is_set():
                adjustment = self._adjustments.get(settings.name, Adjustment())
                supervisors[settings.name].follow(settings, adjustment, may_retry=is_new)
                supervisors[settings.name].keep(adjustment)

    def _read_adjustments(self) -> None:
        refusal = None
        try:
            self._adjustments = read_adjustments(self._site.out)
        except (VadkitError, OSError) as error:
            refusal = f"The page's changes are not taken up. {error}"
            if refusal != self._adjustments_refusal:
                log.warning("%s", refusal)
        self._adjustments_refusal = refusal

    def _report(self, *, is_last: bool = False) -> None:
        """Publish the statuses when they change, and now and then to show that they are current."""
        supervisors = self.supervisors
        for supervisor in supervisors.values():
            supervisor.check()
        statuses, now = self._statuses(supervisors), time.monotonic()
        news = {camera: status | dict.fromkeys(_DRIFTING) for camera, status in statuses.items()}
        is_news, self._news = is_last or news != self._news, news
        if is_news or now - self._told_at > _REFRESH_SECONDS:
            self._told_at = now
            self._alerts.tell(statuses)
        if is_news or now - self._written_at > HEARTBEAT_SECONDS - 2 * _REPORT_SECONDS:
            self._written_at = now
            self._write(supervisors, statuses)
        if not (is_last or any(each.is_stuck for each in supervisors.values())):
            self._signs.feed_watchdog()
            if not self._alerts.troubles:  # a restart would not mend a receiver, but someone must hear of it
                self._signs.beat(self._site.heartbeat)

    def _statuses(self, supervisors: dict[str, CameraSupervisor]) -> dict[str, dict[str, Any]]:
        troubles = [*self._alerts.troubles, self._archive.trouble, self._signs.trouble, self._adjustments_refusal]
        now, statuses = datetime.now().astimezone().replace(microsecond=0), {}
        for camera, supervisor in supervisors.items():
            status = supervisor.status(now)
            status.refusal = self._site_file.refusal or status.refusal
            status.warnings = [trouble for trouble in troubles if trouble]
            statuses[camera] = {"camera": camera, **msgspec.to_builtins(status), "time": now.isoformat()}
        return statuses

    def _write(self, supervisors: dict[str, CameraSupervisor], statuses: Statuses) -> None:
        if not self._archive.is_open:
            return
        for supervisor in supervisors.values():
            with self._archive.trying():
                supervisor.write_picture()
        with self._archive.trying():
            document = {**heading("status", STATUS_VERSION), "cameras": statuses}
            publish(self._archive.folder / STATUS_FILE, encode_json(document))


def _guarded(task: Callable[[], None]) -> Callable[[], None]:
    """Log a failure, and each that differs from the one before, since nobody is there to start the task again."""
    latest = None

    def call() -> None:
        nonlocal latest
        try:
            task()
        except Exception as error:
            if describe(error) != latest:
                log.error("The watch's %s starts again after %s", threading.current_thread().name, describe(error))
            latest = describe(error)

    return call


@contextmanager
def _repeating(task: Callable[[], None], seconds: float, name: str) -> Iterator[None]:
    ended, call = threading.Event(), _guarded(task)

    def repeat() -> None:
        while not ended.wait(seconds):
            call()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
