"""One camera, in a thread of its own: from its footage to alerts and evidence."""

import hashlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from vadkit.data.cameras import Size
from vadkit.data.detections.incident import Incident
from vadkit.errors import VadkitError
from vadkit.extract.streaming import FeatureRow
from vadkit.inference.camera_stream import CameraStream
from vadkit.inference.live_source import LiveSource, stretches, waits
from vadkit.inference.predictor import Predictor
from vadkit.video.cutting import Piece
from vadkit.video.live.messages import Delivery
from vadkit.watch.alerts import Alerts
from vadkit.watch.archive import Archive
from vadkit.watch.evidence import Evidence, Moment, Recent
from vadkit.watch.learning import Learner
from vadkit.watch.models import Models
from vadkit.watch.site import CameraSettings, about
from vadkit.watch.stores import Seen, see, stored_recipe, write_features

log = logging.getLogger(__name__)

_SAVE_SECONDS = 10.0  # the most of an open incident's evidence that a kill loses
_BEHIND_SECONDS = 30.0  # for which dropped footage shows in the health


class WatchedCamera:
    def __init__(self, settings: CameraSettings, models: Models, archive: Archive, alerts: Alerts) -> None:
        self._settings, self._models, self._archive, self._alerts = settings, models, archive, alerts
        self.name, self.fault = settings.name, ""  # why it has stopped for good
        self._predictor, self._extractor = models.open(settings)
        self._learner = None if self._predictor else Learner(settings, self._extractor, archive)
        self._source = LiveSource(settings.source, fps=settings.fps, give_up_after=math.inf, camera=self.name)
        self._recent, self._stopping = Recent(), threading.Event()
        self._stream: CameraStream | None = None  # which outlives each connection
        self._first_size: Size | None = None
        self.thread = threading.Thread(target=self._run, name=f"camera {self.name}", daemon=True)

    def stop(self) -> None:
        self._stopping.set()
        self._source.stop()
        if learner := self._learner:
            learner.stop()

    def health(self) -> dict[str, Any]:
        source, learner = self._source, self._learner
        states = {
            "failed": self.fault,
            "stopped": self._stopping.is_set() or not self.thread.is_alive(),
            "down": source.trouble,
            "connecting": not self._first_size,
            "behind": time.monotonic() - source.dropped_at < _BEHIND_SECONDS,
            "learning": learner,
        }
        return {
            "camera": self.name,
            "state": next((state for state, holds in states.items() if holds), "watching"),
            "cause": self.fault or source.trouble,
            "reconnections": source.reconnections,
            "dropped_seconds": round(source.dropped_seconds),
            "learn_minutes_left": math.ceil(learner.seconds_left / 60) if learner else None,
        }

    def _run(self) -> None:
        self._announce()
        for pause in waits():
            try:
                with about(self.name):
                    return self._watch()
            except VadkitError as error:
                self.fault = str(error).replace(f"{self.name}: {self.name} (", f"{self.name} (", 1)
                return log.error("%s", self.fault)
            except Exception as error:  # nobody is there to start it again
                log.error("%s: starts again after %s: %s", self.name, type(error).__name__, error)
            if self._stopping.wait(pause):
                return

    def _announce(self) -> None:
        if predictor := self._predictor:
            chosen = predictor.threshold_for()
            log.info("%s: threshold %.3g: %s.", self.name, chosen.rule.threshold, chosen.source.replace("--", ""))
        elif self._learner:
            minutes = self._learner.seconds_left / 60
            log.info("%s: has no run, and takes the next %.3g minutes for normal. Then it alerts.", self.name, minutes)

    def _watch(self) -> None:
        with closing(self._source.connections(self._extractor.cut)) as connections:
            for size, deliveries in stretches(connections):
                self._first_size = self._first_size or size
                if size != self._first_size:
                    log.warning("%s: its picture is now %d × %d. Ignored regions are scaled to it.", self.name, *size)
                seen = see(self._extractor, map(self._unpack, deliveries))
                if self._learner and self._learner.take(seen, can_wait=not self._source.is_stream):
                    self._predictor, self._learner = self._models.predictor(self._settings), None
                    log.info("%s: its run is saved in %s.", self.name, self._settings.run)
                    self._announce()
                if self._predictor:
                    self._score(self._predictor, seen)
        if self._learner:
            self._learner.wait()

    def _unpack(self, delivery: Delivery) -> Piece:
        self._recent.add_packets(delivery)
        return delivery.piece

    def _score(self, predictor: Predictor, seen: Iterator[Seen]) -> None:
        """Take one stretch. An incident ends with it."""
        recent, unjudged = self._recent, deque[Seen]()
        stream = self._stream = self._stream or predictor.camera_stream(self.name, identify=recent.identify)

        def row(each: Seen) -> FeatureRow:
            unjudged.append(each)
            return each.row

        recent.moments.clear()
        try:
            for step in stream.judge_live(map(row, seen), self.name):
                recent.add(Moment(step, unjudged.popleft()))
                for incident in step.opened:
                    self._start(incident)
                for incident in step.incidents:
                    evidence = recent.evidence[incident.id]
                    if incident.end - evidence.saved_until > _SAVE_SECONDS:
                        self._save_so_far(evidence, incident)
                if step.closed:
                    self._end(step.closed)
        finally:
            for incident in stream.interrupt():
                self._end(incident)

    def _start(self, incident: Incident) -> None:
        evidence = self._recent.evidence[incident.id] = Evidence(incident, self._recent)
        path, still = evidence.still(0, incident)
        folder, written = self._archive.folder, self._archive.put(path, still)
        self._alerts.promise(evidence.alert("end", incident, folder, written, None))
        self._alerts.send(evidence.alert("start", incident, folder, written, None), still)
        self._save_so_far(evidence, incident)

    def _save_so_far(self, evidence: Evidence, incident: Incident) -> None:
        evidence.saved_until = math.inf if evidence.is_full else incident.end
        self._alerts.promise(self._save(evidence, incident))

    def _end(self, incident: Incident) -> None:
        if incident.id not in self._recent.evidence:  # it was still in doubt when the footage broke off
            self._start(incident)
        evidence = self._recent.evidence.pop(incident.id)
        self._alerts.send(self._save(evidence, incident), evidence.still(1, incident)[1])

    def _save(self, evidence: Evidence, incident: Incident) -> dict[str, Any]:
        """Enter it in the folder, and give the alert for its end."""
        assert self._predictor
        chosen, recipe, run = self._predictor.threshold_for(), stored_recipe(self._extractor), self._settings.run
        stores = [f"features/watch-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]}"] if recipe else []
        footage, files = evidence.record(incident, run=run, threshold=chosen.rule.threshold, features=stores)
        self._archive.enter(
            footage,
            files,
            lambda store: write_features(store, evidence.id, [each.seen for each in evidence.moments], self._extractor),
            {"run": run, "threshold": footage.threshold, "threshold_source": f"for {self.name}, {chosen.source}"},
        )
        found = footage.incidents[0]
        still = evidence.still(1, incident)[0]
        return evidence.alert(
            "end", incident, self._archive.folder, still if still in found.media else None, found.excerpt
        )
