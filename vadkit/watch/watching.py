"""A whole watch: starting its parts, reporting their health, and ending them in order."""

import logging
import math
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from queue import Empty
from typing import Any

from vadkit._io.documents import encode_json, heading
from vadkit._io.drafts import publish
from vadkit._io.paths import PathLike
from vadkit.data.detections.folder import claim_detections
from vadkit.errors import VadkitError
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.camera import WatchedCamera
from vadkit.watch.checking import check_site
from vadkit.watch.models import Models
from vadkit.watch.outbox import Alert
from vadkit.watch.site import Site, about, read_site

log = logging.getLogger(__name__)

STATUS_FILE, STATUS_VERSION = "status.json", 1
_POLL_SECONDS, _REFRESH_SECONDS = 0.2, 30.0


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
        check: Whether only to try each camera, the broker and the webhook.
        stop: Ends the watch cleanly when it is set.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        engine: What runs the networks: `auto`, `torch` or `openvino`.

    Returns:
        A generator of alerts. The watch runs from the request for the first one until `stop` is set, the generator
        is closed, or no camera is left. With `check`, it is a dictionary of what `passed` and what `failed`.
    """
    settings, models = read_site(Path(site)), Models(device, engine)
    if not check:
        return _watch(settings, models, stop or threading.Event())
    with closing(models):
        return check_site(settings, models)


def _watch(site: Site, models: Models, stop: threading.Event) -> Generator[Alert, None, None]:
    cameras: list[WatchedCamera] = []
    with ExitStack() as stack:
        stack.callback(models.close)
        archive = Archive(stack.enter_context(claim_detections(site.out)), site.max_bytes)
        alerts = stack.enter_context(closing(Alerts(site)))
        for settings in (each for each in site.cameras if not stop.is_set()):
            with about(f"{site.path}: camera {settings.name}"):
                cameras.append(WatchedCamera(settings, models, archive, alerts))
        log.info("Watching %s. The incidents go to %s.", ", ".join(each.name for each in cameras), site.out)
        stack.enter_context(_running(cameras, archive, alerts))
        while not stop.is_set() and any(camera.thread.is_alive() for camera in cameras):
            with suppress(Empty):
                yield alerts.told.get(timeout=_POLL_SECONDS)
    while not alerts.told.empty():
        yield alerts.told.get()
    if not stop.is_set() and (faults := "\n".join(camera.fault for camera in cameras if camera.fault)):
        raise VadkitError(f"No camera is left to watch.\n{faults}")


@contextmanager
def _running(cameras: Sequence[WatchedCamera], archive: Archive, alerts: Alerts) -> Iterator[None]:
    ended = threading.Event()
    reporter = threading.Thread(target=_report, args=(cameras, archive, alerts, ended), name="health", daemon=True)
    for thread in (*(camera.thread for camera in cameras), reporter):
        thread.start()
    try:
        yield
    finally:
        for camera in cameras:
            camera.stop()
        for camera in cameras:
            camera.thread.join()
        ended.set()
        reporter.join()


def _report(cameras: Sequence[WatchedCamera], archive: Archive, alerts: Alerts, ended: threading.Event) -> None:
    """Publish the health when it changes, and now and then to show that it is current."""
    told, refreshed_at, is_last = None, -math.inf, False
    while not is_last:
        is_last, health = ended.wait(_POLL_SECONDS), [camera.health() for camera in cameras]
        is_due = is_last or time.monotonic() - refreshed_at > _REFRESH_SECONDS
        if is_due or health != told:
            told, now = health, datetime.now().astimezone().isoformat(timespec="seconds")
            alerts.tell(by_camera := {each["camera"]: each | {"time": now} for each in health})
            with archive.trying():
                status = {**heading("status", STATUS_VERSION), "cameras": by_camera}
                publish(archive.folder / STATUS_FILE, encode_json(status))
        if is_due:
            refreshed_at = time.monotonic()
            archive.refresh()
