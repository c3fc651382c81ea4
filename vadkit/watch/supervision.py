"""Looking after one camera from outside its thread: its status, its outages, and the changes that it is to take up."""

import logging
import math
import os
import time
from datetime import datetime
from functools import partial

from vadkit._io.drafts import publish
from vadkit.alarms.thresholds import FALSE_ALARMS_PER_HOUR
from vadkit.data.detections.marked import Marked
from vadkit.data.detections.site_state import Adjustment, CameraStatus, picture_path
from vadkit.errors import VadkitError, describe
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.camera import STUCK_SECONDS, WatchedCamera
from vadkit.watch.evidence import LEAD_SECONDS, footage_of, new_video_id, time_of_day
from vadkit.watch.learning import Relearning
from vadkit.watch.reporting import Outage
from vadkit.watch.runs import RunChoice, RunLoader, choose_run
from vadkit.watch.site import CameraSettings, about
from vadkit.watch.stores import write_features
from vadkit.watch.usual_footage import unseen_parts_of_day

log = logging.getLogger(__name__)

_HANDOVER_SECONDS = 30.0  # for which a camera's old connection goes on while the new one gives nothing
_MOST_KEPT_SECONDS = 300.0  # of one missed event


class CameraSupervisor:
    """One thread calls `follow`, `keep` and `tend`, which may take long. Another calls the quick rest."""

    def __init__(self, settings: CameraSettings, loader: RunLoader, archive: Archive, alerts: Alerts) -> None:
        self.settings, self._loader, self._archive, self._alerts = settings, loader, archive, alerts
        self.camera: WatchedCamera | None = None  # there is none while no run can be loaded
        self._replaced: list[WatchedCamera] = []  # which go on until their successor has footage
        self._outage = Outage(settings.name, archive, alerts)
        self._relearning: Relearning | None = None
        self._tried: RunChoice | None = None
        self._load_failure: str | None = None
        self._learning_refusal: str | None = None
        self._confirmed: set[str] = set()  # the ids of its incidents that were marked as events
        self._kept: set[tuple[datetime, datetime]] = set()
        self._pictured: object = None

    @property
    def _cameras(self) -> list[WatchedCamera]:
        return [*self._replaced, self.camera] if self.camera else []

    @property
    def is_running(self) -> bool:
        return any(camera.thread.is_alive() for camera in self._cameras)

    @property
    def is_stuck(self) -> bool:
        return any(camera.is_stuck for camera in self._cameras)

    @property
    def failure(self) -> str | None:
        return self.camera.failure if self.camera else self._load_failure

    def follow(self, settings: CameraSettings, adjustment: Adjustment, *, may_retry: bool = False) -> None:
        """Take up whatever has changed. What has failed is tried again only if it `may_retry`."""
        self.settings, choice = settings, choose_run(settings, adjustment, self._archive.folder)
        camera = self.camera
        if camera and camera.learning and choice._replace(digest="") == camera.loaded.choice and not may_retry:
            self._tried = None
            return  # it loads its first run itself
        if choice == self._tried and not may_retry:
            return
        self._tried, self._load_failure = choice, None
        if camera and camera.failure and not may_retry:  # its password may have been refused
            return
        if camera and not camera.failure and choice == camera.loaded.choice:
            camera.refusal = None
        elif camera and choice.must_learn and camera.loaded.predictor and not may_retry:
            return  # its run was deleted, but it has it in memory
        elif not self._take(choice) and self.camera is None:
            self._fall_back(settings, choice)

    def _fall_back(self, settings: CameraSettings, refused: RunChoice) -> None:
        """A run that the page or the camera made may be gone, and the site file's is better than none."""
        plain = choose_run(settings, Adjustment(), self._archive.folder)._replace(run=settings.run, is_relearnt=False)
        failure = self._load_failure
        if plain.run != refused.run and self._take(plain):
            self._load_failure = failure

    def _take(self, choice: RunChoice) -> bool:
        try:
            with about(choice.settings.name):
                loaded = self._loader.load(choice)
                if self.camera and self.camera.can_take(loaded):
                    self.camera.loaded, self.camera.refusal = loaded, None
                else:
                    self._replace_camera(WatchedCamera(loaded, self._loader, self._archive, self._alerts))
        except Exception as error:  # whatever is wrong with one camera's run, the others are watched
            is_worded = isinstance(error, VadkitError)
            self._load_failure = str(error) if is_worded else f"{choice.settings.name}: {describe(error)}"
            log.error("%s", self._load_failure)
            return False
        return True

    def _replace_camera(self, successor: WatchedCamera) -> None:
        successor.thread.start()
        self._replaced = [camera for camera in self._cameras if camera.thread.is_alive()]
        self.camera = successor

    def keep(self, adjustment: Adjustment) -> None:
        """Enter the footage that a guard wants to mark as a missed event."""
        self._kept &= set(adjustment.keep)
        camera = self.camera
        if camera is None:
            return
        for start, end in set(adjustment.keep) - self._kept:
            seconds = min((end - start).total_seconds(), _MOST_KEPT_SECONDS)
            recalled = camera.recall.around(start.timestamp(), LEAD_SECONDS, max(0.0, seconds) + LEAD_SECONDS)
            if recalled:
                self._kept.add((start, end))
                video, loaded = new_video_id(camera.name, start.timestamp()), camera.loaded
                rows = [each.row for each in recalled.moments]
                write = partial(write_features, video=video, rows=rows, extractor=loaded.extractor)
                self._archive.enter(footage_of(video, recalled.moments, recalled.epoch, loaded), {}, write, {})

    def tend(self, marked: Marked) -> None:
        """Take note of the marks, and go on learning."""
        name, camera = self.settings.name, self.camera
        self._confirmed = {
            footage.id
            for footage in self._archive.videos_of(name)
            if any(marked.verdict(footage, incident) == "event" for incident in footage.incidents)
        }
        refusal = None
        if camera and camera.loaded.predictor and self.settings.keep_learning and camera.source.is_stream:
            try:
                self._relearning = self._relearning or Relearning(name, self._archive)
                self._relearning.tend(camera.loaded, camera.recall, marked, time.time())
                refusal = self._relearning.refusal
            except (VadkitError, OSError) as error:
                self._relearning, refusal = None, f"It cannot go on learning. {error}"
                if refusal != self._learning_refusal:
                    log.warning("%s: %s", name, refusal)
        self._learning_refusal = refusal

    def check(self) -> None:
        """Begin or end an outage, and end a handover."""
        camera = self.camera
        if camera is None:
            if self._load_failure:
                self._outage.go_on(self._load_failure, time.time())
            return
        times = [each.watched_at for each in self._cameras if each.watched_at is not None]
        quiet_seconds = time.monotonic() - max(times, default=camera.started_at)
        if cause := self._outage_cause(camera, quiet_seconds):
            self._outage.go_on(cause, time.time() - quiet_seconds)
        elif camera.watched_at is not None:
            self._outage.end_if_before(camera.watched_at)
        # A camera may refuse the new connection for as long as it serves the old one.
        if camera.state != "connecting" or time.monotonic() - camera.started_at > _HANDOVER_SECONDS:
            for replaced in self._replaced:
                replaced.stop()

    def _outage_cause(self, camera: WatchedCamera, quiet_seconds: float) -> str | None:
        if camera.failure:
            return camera.failure
        if error := camera.repeated_error:
            return f"vadkit keeps failing with {error}"
        if camera.state == "stopped" or not camera.source.is_stream:
            return None
        if camera.source.trouble and quiet_seconds >= self.settings.down_seconds:
            return camera.source.trouble
        if quiet_seconds > self.settings.down_seconds + STUCK_SECONDS:
            return "none of its footage gets through the model"
        return None

    def status(self, now: datetime) -> CameraStatus:
        camera, open_incidents = self.camera, self._alerts.open_incidents(self.settings.name)
        if camera is None:
            state = "failed" if self._load_failure else "connecting"
            return CameraStatus(state=state, time=now, cause=self._load_failure, open_incidents=open_incidents)
        choice, predictor, _ = camera.loaded
        learning, kept_since = camera.learning, camera.recall.since
        unseen = unseen_parts_of_day(predictor.run.train_videos) if predictor else []
        asked = choice.settings.false_alarms_per_hour or FALSE_ALARMS_PER_HOUR
        given = camera.false_alarms.per_hour(self._confirmed)
        return CameraStatus(
            state=camera.state,
            time=now,
            cause=camera.failure or camera.source.trouble,
            learn_minutes_left=math.ceil(learning.seconds_left / 60) if learning else None,
            size=camera.size,
            run=choice.run if predictor else None,
            given_run=choice.given if predictor else None,
            ignore=[(int(x), int(y), math.ceil(wide), math.ceil(high)) for x, y, wide, high in choice.settings.ignore],
            refusal=self._load_failure or camera.refusal or self._learning_refusal,
            open_incidents=open_incidents,
            kept_since=None if kept_since is None else time_of_day(kept_since),
            false_alarms_asked=asked if choice.settings.threshold is None else None,
            false_alarms_given=None if given is None else round(given, 2),
            not_yet_seen=["this view", *unseen] if camera.shows_new_view else unseen,
            reconnections=camera.source.reconnections,
            dropped_seconds=round(camera.source.dropped_seconds),
        )

    def write_picture(self) -> None:
        """Store its newest key frame, which is the one picture that is cheap to decode."""
        if not (camera := self.camera):
            return
        buffer, epoch = camera.recent.buffer.since(math.inf), camera.recent.epoch
        if not (buffer.packets and camera.size) or buffer.packets[0] is self._pictured:
            return
        key = self._pictured = buffer.packets[0]
        if picture := buffer.still(key.seconds, None, camera.size):
            path, taken = picture_path(self._archive.folder, camera.name), min(time.time(), epoch + key.seconds)
            path.parent.mkdir(parents=True, exist_ok=True)
            publish(path, picture)
            os.utime(path, (taken, taken))

    def stop(self) -> None:
        for camera in self._cameras:
            camera.stop()
        if self._relearning:
            self._relearning.stop()

    def join(self) -> None:
        for camera in self._cameras:
            camera.thread.join()

    def remove(self) -> None:
        """The camera has left the site."""
        self.stop()
        self.join()
        self._outage.remove()
        with self._archive.trying():
            picture_path(self._archive.folder, self.settings.name).unlink(missing_ok=True)
