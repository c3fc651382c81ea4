"""A camera learns its first run from its first minutes, and learns again from samples of the days that follow."""

import logging
import math
import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vadkit.data.detections.marked import Marked
from vadkit.data.features.timeline import Row
from vadkit.errors import VadkitError
from vadkit.extract.streaming import FeatureRow
from vadkit.watch.archive import Archive
from vadkit.watch.recall import Recall
from vadkit.watch.runs import RELEARNT, LoadedRun, relearnt_runs, run_digest
from vadkit.watch.stores import evidence_stores, stored_recipe
from vadkit.watch.trainer import BackgroundTraining, ConfirmedEvent, relearn, train_first_run
from vadkit.watch.usual_footage import SAMPLES_AN_HOUR, UsualFootage, unseen_parts_of_day

log = logging.getLogger(__name__)

_VIDEO_SECONDS = 120.0  # of the first minutes: the most that is held in memory, and that a kill loses
_LEAST_SAMPLE_SECONDS, _SAMPLE_SECONDS = 15.0, 60.0
_SAMPLE_EVERY_SECONDS = 600.0  # until an hour of the day has its share, after which it is once a day
_DAY_SECONDS = 23 * 3600.0  # a little less, so that what is done daily keeps its hour
_NEW_SHARE = 0.2  # of the stored footage, for which the camera learns again before a day has passed
_KEPT_RUNS, _MOST_EVENTS = 3, 100


class FirstLearning:
    """It is called in the camera's own thread. A stream goes on during the training."""

    def __init__(self, loaded: LoadedRun, archive: Archive) -> None:
        self.loaded, self._archive = loaded, archive
        self._usual = UsualFootage(archive.folder, loaded.choice.settings.name)
        self._usual.set_aside_unless(loaded.extractor.recipes[0])
        self._rows: list[FeatureRow] = []
        self._began, self._held_seconds = 0.0, 0.0
        self._training: BackgroundTraining | None = None
        self._is_stopped = False

    @property
    def seconds_left(self) -> float:
        wanted = 60 * (self.loaded.choice.settings.learn_minutes or 0)
        return max(0.0, wanted - self._usual.seconds - self._held_seconds)

    def add(self, row: FeatureRow, epoch: float) -> None:
        if self._training:
            return
        if not self._rows:
            self._began = epoch + row.start
        self._rows.append(row)
        self._held_seconds = row.end - self._rows[0].start
        if len(self._rows) > 1 and (self._held_seconds >= _VIDEO_SECONDS or not self.seconds_left):
            self.store_held()

    def store_held(self) -> None:
        """Call it at every break in the footage too."""
        rows, self._rows, self._held_seconds = self._rows, [], 0.0
        if len(rows) > 1:
            with self._archive.trying():
                self._usual.add(rows, self._began, self.loaded.extractor, is_sample=False)
        if self.seconds_left < 1e-6 and not (self._training or self._is_stopped):
            settings = self.loaded.choice.settings
            log.info("%s: has seen enough, and is learning what is usual.", settings.name)
            task = partial(train_first_run, self._usual.store, Path(settings.run), settings.ignore)
            self._training = BackgroundTraining(task)

    def has_run(self, *, can_wait: bool) -> bool:
        if not self._training or not (can_wait or self._training.failure.done()):
            return False
        failure = self._training.failure.result()
        if failure and not self._is_stopped:
            raise VadkitError(f"its run could not be trained; a restart tries again. {failure}")
        return not self._is_stopped

    def stop(self) -> None:
        self._is_stopped = True
        if self._training:
            self._training.stop()


class Relearning:
    """Samples a camera's quiet footage, and now and then adapts the run that it was given to all that is stored."""

    def __init__(self, camera: str, archive: Archive) -> None:
        self._camera, self._archive = camera, archive
        self._usual = UsualFootage(archive.folder, camera)
        self._training: BackgroundTraining | None = None
        self._tried_at = -math.inf  # Unix time
        self._has_learnt_an_event = False
        self.refusal: str | None = None  # why the latest attempt gave no run

    def tend(self, loaded: LoadedRun, recall: Recall, marked: Marked, now: float) -> None:
        """Do whatever is due at this Unix time."""
        if self._training:  # the store stays as it is while it is read
            if not self._training.failure.done():
                return
            self._finish(self._training.failure.result())
        assert loaded.predictor
        before = {video.id for video in self._usual.videos}
        self._sample(loaded, recall, now)
        if self._usual.remove_within(list(self._spans_to_avoid(marked))):
            removed = before - {video.id for video in self._usual.videos}
            self._has_learnt_an_event |= not removed.isdisjoint(loaded.predictor.run.train_videos)
        if self._is_due(loaded, now):
            log.info("%s: is learning again, from %.0f minutes of its days.", self._camera, self._usual.seconds / 60)
            self._tried_at, self._has_learnt_an_event = now, False
            run = self._archive.folder / RELEARNT / self._camera / f"{run_digest(loaded.choice.given)}-{now:.0f}"
            events = list(self._confirmed_events(loaded, marked))[-_MOST_EVENTS:]
            self._training = BackgroundTraining(partial(relearn, self._usual.store, loaded.choice, run, events))

    def _finish(self, failure: str | None) -> None:
        self._training = None
        self.refusal = f"It keeps its run, and will try to learn again later. {failure}" if failure else None
        if self.refusal:
            log.warning("%s: %s", self._camera, self.refusal)
        for run in relearnt_runs(self._archive.folder, self._camera)[:-_KEPT_RUNS]:
            shutil.rmtree(run, ignore_errors=True)

    def _sample(self, loaded: LoadedRun, recall: Recall, now: float) -> None:
        if stored_recipe(loaded.extractor) is None:
            raise VadkitError("A run on fused features cannot go on learning. Set keep_learning = false.")
        samples = self._usual.samples
        if samples and 0 <= now - (samples[-1].began or 0) < _SAMPLE_EVERY_SECONDS:
            return
        if not (quiet := recall.quiet(_LEAST_SAMPLE_SECONDS, _SAMPLE_SECONDS)):
            return
        hour = time.localtime(quiet.began).tm_hour
        own = [sample.began or 0 for sample in samples if sample.hour == hour]
        is_new = not samples or abs(quiet.began - (samples[-1].began or 0)) > samples[-1].seconds
        if is_new and (len(own) < SAMPLES_AN_HOUR or now - own[-1] > _DAY_SECONDS):
            self._usual.add([each.row for each in quiet.moments], quiet.began, loaded.extractor, is_sample=True)

    def _spans_to_avoid(self, marked: Marked) -> Iterator[tuple[float, float]]:
        """Yield the Unix times of the camera's marked events, and of its incidents that nobody has called false."""
        for footage in self._archive.videos_of(self._camera):
            if footage.began:
                began = footage.began.timestamp()
                for mark in marked.by_video.get(footage.id, ()):
                    if mark.verdict == "event":
                        yield began + mark.start, began + mark.last
                for incident in footage.incidents:
                    if marked.verdict(footage, incident) != "normal":
                        yield began + incident.start, began + incident.end

    def _confirmed_events(self, loaded: LoadedRun, marked: Marked) -> Iterator[ConfirmedEvent]:
        for footage in self._archive.videos_of(self._camera):
            is_same_kind = (footage.row is Row.STEP) == loaded.extractor.cut.by_steps
            for store in evidence_stores(loaded.extractor):
                if is_same_kind and store in footage.features:
                    for mark in marked.by_video.get(footage.id, ()):
                        if mark.verdict == "event":
                            yield ConfirmedEvent(self._archive.folder / store, footage.id, mark.start, mark.last)

    def _is_due(self, loaded: LoadedRun, now: float) -> bool:
        videos, samples = self._usual.videos, self._usual.samples
        # Learning replaces what the run knew of this camera. So the store must hold that, or else a whole day.
        has_first_minutes = len(samples) < len(videos)
        if not videos or (not has_first_minutes and unseen_parts_of_day(video.id for video in videos)):
            return False
        learnt_at = max(self._tried_at, os.path.getmtime(loaded.choice.run))
        new_seconds = sum(sample.seconds for sample in samples if (sample.began or 0) > learnt_at)
        is_daily = new_seconds > 0 and now - learnt_at > _DAY_SECONDS
        return self._has_learnt_an_event or is_daily or new_seconds >= _NEW_SHARE * self._usual.seconds

    def stop(self) -> None:
        if self._training:
            self._training.stop()
