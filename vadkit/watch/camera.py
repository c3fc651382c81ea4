"""One camera's source, in a thread of its own: from its footage to alerts and evidence."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing

from vadkit.data.cameras import Size
from vadkit.data.detections.incident import IncidentKind
from vadkit.errors import VadkitError, describe
from vadkit.extract.streaming import FeatureRow
from vadkit.inference.camera_stream import CameraStream
from vadkit.inference.live_source import LiveSource, stretches, waits
from vadkit.video.cutting import Piece
from vadkit.video.live.messages import Delivery
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.evidence import Moment, RecentFootage
from vadkit.watch.learning import FirstLearning
from vadkit.watch.recall import Recall
from vadkit.watch.reporting import IncidentReporter
from vadkit.watch.runs import LoadedRun, RunLoader, run_digest
from vadkit.watch.site import about
from vadkit.watch.stores import compact_rows

log = logging.getLogger(__name__)

STUCK_SECONDS = 120.0  # on one piece of footage, after which the watch has hung
_BEHIND_SECONDS = 30.0  # for which dropped footage shows in the state
_REPEATED_ERRORS = 3
_RATE_HOURS, _LEAST_RATE_SECONDS = 24, 60.0  # of footage, over which false alarms are counted


class FalseAlarmCount:
    """The unusual incidents that a run has raised in the last day of footage."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._raised: deque[tuple[float, str]] = deque()

    def add(self, moment: Moment) -> None:
        self._seconds += moment.step.end - moment.step.start
        for incident in moment.step.opened:
            if incident.kind is IncidentKind.UNUSUAL:
                self._raised.append((self._seconds, incident.id))
        while self._raised and self._raised[0][0] < self._seconds - 3600 * _RATE_HOURS:
            self._raised.popleft()

    def per_hour(self, confirmed: set[str]) -> float | None:
        """Each counts until someone confirms it."""
        if self._seconds < _LEAST_RATE_SECONDS:
            return None
        count = sum(incident not in confirmed for _, incident in list(self._raised))
        return count / min(self._seconds / 3600, _RATE_HOURS)


class WatchedCamera:
    """Other threads may read its public attributes, and give it another `loaded` that it `can_take`."""

    def __init__(self, loaded: LoadedRun, loader: RunLoader, archive: Archive, alerts: Alerts) -> None:
        settings = loaded.choice.settings
        self.name = settings.name
        self.loaded = self._in_use = loaded  # the second follows the first at the next row
        self.source = LiveSource(settings.source, fps=settings.fps, give_up_after=math.inf, camera=self.name)
        self.recent = RecentFootage()
        self.recall = Recall(archive.folder, self._recall_seconds)
        self.learning = None if loaded.predictor else FirstLearning(loaded, archive)
        self.false_alarms = FalseAlarmCount()
        self.size: Size | None = None  # of its first picture, in whose pixels the ignored regions are
        self.failure: str | None = None  # why it has stopped for good
        self.refusal: str | None = None  # why it has not taken the latest run
        self.started_at = time.monotonic()
        self.watched_at: float | None = None  # when it last finished with a piece of footage
        self.thread = threading.Thread(target=self._run, name=f"camera {self.name}", daemon=True)
        self._loader, self._archive, self._extractor = loader, archive, loaded.extractor
        self._reporter = IncidentReporter(self.recent, archive, alerts)
        self._stream: CameraStream | None = None  # which outlives each connection
        self._busy_since: float | None = None
        self._errors: deque[tuple[float, str]] = deque(maxlen=_REPEATED_ERRORS)
        self._stopping = threading.Event()

    @property
    def _recall_seconds(self) -> float:
        """A file has no time of day by which its footage could be asked for."""
        return 60 * self.loaded.choice.settings.recall_minutes if self.source.is_stream else 0.0

    def can_take(self, loaded: LoadedRun) -> bool:
        """Tell whether it can go on with the same connection and features."""
        old, new = self.loaded.choice.settings, loaded.choice.settings
        return (
            self.failure is None
            and (old.source, old.fps) == (new.source, new.fps)
            and self._extractor.recipes == loaded.extractor.recipes
            and self._extractor.cut.by_steps == loaded.extractor.cut.by_steps
            and (loaded.predictor is not None or (self.learning is not None and old.run == new.run))
        )

    def stop(self) -> None:
        self._stopping.set()
        self.source.stop()
        if learning := self.learning:
            learning.stop()

    @property
    def state(self) -> str:
        if self.failure:
            return "failed"
        if self._stopping.is_set() or not self.thread.is_alive():
            return "stopped"
        if self.source.trouble:
            return "down"
        if not self.size:
            return "connecting"
        if time.monotonic() - self.source.dropped_at < _BEHIND_SECONDS:
            return "behind"
        return "learning" if self.learning else "watching"

    @property
    def is_stuck(self) -> bool:
        """A file may wait for its training for any time."""
        since, may_wait = self._busy_since, self.learning is not None and not self.source.is_stream
        return since is not None and not may_wait and time.monotonic() - since > STUCK_SECONDS

    @property
    def shows_new_view(self) -> bool:
        return self._stream is not None and self._stream.shows_new_view

    @property
    def repeated_error(self) -> str | None:
        """The kind of error with which its thread keeps starting again, though some footage may get through."""
        errors = list(self._errors)
        is_repeated = len(errors) == _REPEATED_ERRORS and time.monotonic() - errors[0][0] < STUCK_SECONDS
        return errors[-1][1] if is_repeated else None

    def _run(self) -> None:
        self._announce()
        with closing(self.recall):
            for pause in waits():
                try:
                    with about(self.name):
                        return self._watch()
                except VadkitError as error:
                    self.failure = str(error).replace(f"{self.name}: {self.name} (", f"{self.name} (", 1)
                    return log.error("%s", self.failure)
                except Exception as error:  # nobody is there to start it again
                    log.error("%s: starts again after %s", self.name, describe(error))
                    self._errors.append((time.monotonic(), type(error).__name__))
                finally:
                    self._busy_since = None
                if self._stopping.wait(pause):
                    return

    def _announce(self) -> None:
        if predictor := self._in_use.predictor:
            threshold = predictor.threshold_for().rule.threshold
            log.info("%s: threshold %.3g: %s.", self.name, threshold, self._in_use.threshold_source)
        elif self.learning:
            minutes = self.learning.seconds_left / 60
            log.info("%s: has no run, and takes the next %.3g minutes for normal. Then it alerts.", self.name, minutes)

    def _watch(self) -> None:
        with closing(self.source.connections(self._extractor.cut)) as connections:
            for size, deliveries in stretches(connections):
                self.size = self.size or size
                if size != self.size:
                    log.warning("%s: its picture is now %d × %d. Ignored regions are scaled to it.", self.name, *size)
                rows = compact_rows(self._extractor, self._pieces(deliveries))
                if self.learning:
                    self._learn(self.learning, rows)
                if not self.learning:
                    self._judge(rows)
        if self.learning:
            self.learning.has_run(can_wait=True)

    def _pieces(self, deliveries: Iterator[Delivery]) -> Iterator[Piece]:
        for delivery in deliveries:
            self._busy_since = time.monotonic()
            self.recent.add_packets(delivery)
            yield delivery.piece
            self._busy_since, self.watched_at = None, time.monotonic()

    def _learn(self, learning: FirstLearning, rows: Iterator[FeatureRow]) -> None:
        """Use up one stretch, or as much of it as it takes to have a run."""
        try:
            for row in rows:
                learning.loaded = self.loaded
                learning.add(row, self.recent.epoch)
                if not self.loaded.predictor and learning.has_run(can_wait=not self.source.is_stream):
                    choice = self.loaded.choice
                    self.loaded = self._loader.load(choice._replace(digest=run_digest(choice.run)))
                    log.info("%s: its run is saved in %s.", self.name, choice.run)
                if self.loaded.predictor:
                    learning.stop()
                    self._in_use, self.learning = self.loaded, None
                    return self._announce()
        finally:
            learning.store_held()

    def _new_stream(self, loaded: LoadedRun) -> CameraStream:
        assert loaded.predictor
        return loaded.predictor.camera_stream(self.name, identify=self.recent.identify)

    def _judge(self, rows: Iterator[FeatureRow]) -> None:
        """Take one stretch. An incident ends with it."""
        stream = self._stream = self._stream or self._new_stream(self._in_use)
        unjudged = deque[FeatureRow]()

        def noted(row: FeatureRow) -> FeatureRow:
            if self.loaded is not self._in_use:
                self._switch(stream, self.loaded)
            unjudged.append(row)
            return row

        self.recent.moments.clear()
        try:
            for step in stream.judge_live(map(noted, rows), self.name):
                moment = Moment(step, unjudged.popleft())
                self._reporter.add(moment, self._in_use)
                self.recall.add(moment, self.recent.epoch)
                self.false_alarms.add(moment)
                self._archive.count_watched(step.end - step.start)
        finally:
            self.recall.note_break()
            for incident in stream.interrupt():
                self._reporter.end(incident, self._in_use)

    def _switch(self, stream: CameraStream, loaded: LoadedRun) -> None:
        try:
            with about("The change was not taken up"):
                stream.switch_to(self._new_stream(loaded))
        except VadkitError as error:
            self.loaded, self.refusal = self._in_use, str(error)
            log.warning("%s: %s", self.name, error)
            return
        if loaded.choice.given != self._in_use.choice.given:
            self.false_alarms = FalseAlarmCount()
        self._in_use, self.recall.seconds = loaded, self._recall_seconds
        log.info("%s: has taken up the change, and uses %s.", self.name, loaded.choice.run)
        self._announce()
