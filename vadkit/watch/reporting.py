"""From a camera's incidents to their alerts and their videos in the folder. A camera that gives no footage is one."""

import math
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident, IncidentKind
from vadkit.data.detections.site_state import picture_path
from vadkit.data.features.timeline import Row
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.evidence import Evidence, Moment, RecentFootage, alert_of, media_stem, new_video_id, time_of_day
from vadkit.watch.outbox import Alert, read_alert, remove_alert, write_alert
from vadkit.watch.runs import LoadedRun
from vadkit.watch.stores import write_features

_SAVE_SECONDS = 10.0  # the most of an open incident's evidence that a kill loses
_PROLONG_OUTAGE_SECONDS = 60.0


class IncidentReporter:
    """It is called in the camera's own thread. Each call takes the run that judges the footage now."""

    def __init__(self, recent: RecentFootage, archive: Archive, alerts: Alerts) -> None:
        self._recent, self._archive, self._alerts = recent, archive, alerts

    def add(self, moment: Moment, loaded: LoadedRun) -> None:
        self._recent.add(moment)
        for incident in moment.step.opened:
            self._start(incident, loaded)
        for incident in moment.step.incidents:
            evidence = self._recent.evidence[incident.id]
            if incident.end - evidence.saved_until > _SAVE_SECONDS:
                self._save_so_far(evidence, incident, loaded)
        if moment.step.closed:
            self.end(moment.step.closed, loaded)

    def _start(self, incident: Incident, loaded: LoadedRun) -> None:
        evidence = self._recent.evidence[incident.id] = Evidence(incident, self._recent)
        path, still = evidence.still(0, incident)
        folder, written = self._archive.folder, self._archive.put(path, still)
        self._alerts.promise(alert_of("end", incident, evidence.epoch, folder, written))
        self._alerts.send(alert_of("start", incident, evidence.epoch, folder, written), still)
        self._save_so_far(evidence, incident, loaded)

    def _save_so_far(self, evidence: Evidence, incident: Incident, loaded: LoadedRun) -> None:
        if evidence.is_saved_in_full:
            stored = self._archive.prolong(incident.id, round(incident.end - evidence.zero, 6))
        else:
            stored = self._save(evidence, incident, loaded)
        evidence.saved_until, evidence.is_saved_in_full = incident.end, evidence.is_full
        self._alerts.promise(self._end_alert(evidence, incident, stored))

    def end(self, incident: Incident, loaded: LoadedRun) -> None:
        if incident.id not in self._recent.evidence:  # it was still in doubt when the footage broke off
            self._start(incident, loaded)
        evidence = self._recent.evidence.pop(incident.id)
        stored = self._save(evidence, incident, loaded)
        self._alerts.send(self._end_alert(evidence, incident, stored), evidence.still(1, incident)[1])

    def _save(self, evidence: Evidence, incident: Incident, loaded: LoadedRun) -> Incident:
        """Enter it in the folder, and give it with those of its files that are there."""
        footage, files = evidence.record(incident, loaded)
        if incident.id in self._recent.evidence and not evidence.is_full:
            footage.features = []  # a training may be reading the folder, so they are stored once they stop growing
        rows, source = [each.row for each in evidence.moments], f"for {footage.camera}, {loaded.threshold_source}"
        self._archive.enter(
            footage,
            files,
            lambda store: write_features(store, footage.id, rows, loaded.extractor),
            {"run": footage.run, "threshold": footage.threshold, "threshold_source": source},
        )
        return footage.incidents[0]

    def _end_alert(self, evidence: Evidence, incident: Incident, stored: Incident | None) -> Alert:
        highest, _ = evidence.still(1, incident)
        still = highest if stored and highest in stored.media else None
        excerpt = stored.excerpt if stored else None
        return alert_of("end", incident, evidence.epoch, self._archive.folder, still, excerpt)


def outage_paths(alerts: Alerts) -> list[Path]:
    """List the files of the outages that are open, each named after its camera."""
    return sorted(alerts.folder.glob("outages/*.json"))


class Outage:
    """The fault of a camera that is not watched. Its start is stored, so that it outlasts a restart of the watch."""

    def __init__(self, camera: str, archive: Archive, alerts: Alerts) -> None:
        self._camera, self._archive, self._alerts = camera, archive, alerts
        self._path = alerts.folder / "outages" / f"{camera}.json"
        self._start: Alert | None = None
        self._began = 0.0  # Unix time
        with suppress(OSError, KeyError, TypeError, ValueError):
            if self._path.exists() and (stored := read_alert(self._path)):
                self._began, self._start = datetime.fromisoformat(stored["time"]).timestamp(), stored
        self._told_at = self._saved_at = -math.inf  # in this process, by the monotonic clock
        self._is_removed = False
        self._lock = threading.Lock()

    def go_on(self, cause: str, since: float) -> None:
        """Say that the camera has not been watched since that Unix time."""
        with self._lock:
            if self._is_removed:
                return
            if self._start is None:
                self._begin(cause, since)
            elif self._told_at == -math.inf:  # under the same id, for the receivers that this process has
                self._tell(self._start, None)
            if time.monotonic() - self._saved_at > _PROLONG_OUTAGE_SECONDS:
                self._saved_at = time.monotonic()
                self._archive.prolong(self._start_id, time.time() - self._began)

    @property
    def _start_id(self) -> str:
        assert self._start
        return self._start["id"].rpartition("/")[0]

    def _begin(self, cause: str, since: float) -> None:
        video, seconds = new_video_id(self._camera, since), max(time.time() - since, 1e-3)
        last_picture = None
        with suppress(OSError):
            last_picture = picture_path(self._archive.folder, self._camera).read_bytes()
        still = self._archive.put(f"{media_stem(video)}-0.jpg", last_picture)
        incident = Incident(
            id=video,
            kind=IncidentKind.FAULT,
            camera=self._camera,
            start=0.0,
            end=seconds,
            start_frame=0,
            end_frame=1,
            score=1.0,
            peak=0.0,
            alerted=seconds,
            reason=f"camera not watched: {cause}",
            stills=((still, 0.0),) if still else (),
        )
        self._began, self._start = since, alert_of("start", incident, since, self._archive.folder, still)
        write_alert(self._path, self._start)
        self._tell(self._start, last_picture)
        footage = Footage(
            id=video,
            camera=self._camera,
            run="",
            threshold=1.0,
            began=time_of_day(since),
            row=Row.STEP,
            borders=[0, 1],
            times=[0.0, seconds],
            scores=[1.0],
            incidents=[incident],
        )
        self._archive.enter(footage, {}, lambda _: None, {})
        self._saved_at = time.monotonic()

    def _tell(self, start: Alert, still: bytes | None) -> None:
        self._told_at = time.monotonic()
        self._alerts.send(start, still)

    def end_if_before(self, watched_at: float) -> None:
        """Say that footage was judged at that time of the monotonic clock."""
        with self._lock:
            if watched_at > self._told_at:
                self._end({})

    def remove(self) -> None:
        """The camera has left the site."""
        with self._lock:
            self._is_removed = True
            self._end({"interrupted": True})

    def _end(self, remarks: Alert) -> None:
        if self._start is None:
            return
        now = time.time()
        ended = {
            "id": f"{self._start_id}/end",
            "state": "end",
            "time": time_of_day(now).isoformat(timespec="milliseconds"),
            "seconds": round(now - self._began, 3),
        }
        self._alerts.send(self._start | ended | remarks, None)
        remove_alert(self._path)
        self._archive.prolong(self._start_id, now - self._began)
        self._start = None
