"""A camera without a run: its first minutes are stored as normal footage, and a run is trained on them."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from uuid import uuid4

from vadkit._runtime.children import LOST, Child
from vadkit.data.cameras import camera_of
from vadkit.data.features.opening import open_features
from vadkit.data.features.store import STORE_FILE
from vadkit.errors import VadkitError
from vadkit.inference.shared_networks import SharingExtractor
from vadkit.watch.archive import Archive
from vadkit.watch.site import CameraSettings
from vadkit.watch.stores import Seen, write_features

log = logging.getLogger(__name__)

_VIDEO_SECONDS = 120.0  # the most that is held in memory, and that a kill loses
_one_at_a_time = threading.Lock()  # cameras that start together also finish together


class Learner:
    def __init__(self, camera: CameraSettings, extractor: SharingExtractor, archive: Archive) -> None:
        self._camera, self._extractor, self._archive = camera, extractor, archive
        self._store, self._seen = archive.folder / "learning" / camera.name, list[Seen]()
        stored = open_features(self._store) if (self._store / STORE_FILE).exists() else None
        self._videos = len(stored or ())
        self._stored_seconds = sum(stored.meta(video)["seconds"] or 0.0 for video in stored) if stored else 0.0
        self._training: Future[None] | None = None
        self._child: Child | None = None
        self._is_stopped = False

    @property
    def _held_seconds(self) -> float:
        return seen[-1].row.end - seen[0].row.start if (seen := self._seen) else 0.0

    @property
    def seconds_left(self) -> float:
        return max(0.0, 60 * (self._camera.learn_minutes or 0) - self._stored_seconds - self._held_seconds)

    def take(self, seen: Iterator[Seen], *, can_wait: bool) -> bool:
        """Use up one stretch until the run is there, and tell whether it is. A stream goes on during the training."""
        try:
            for each in seen:
                if not self._training:
                    self._seen.append(each)
                    if len(self._seen) > 1 and (self._held_seconds >= _VIDEO_SECONDS or not self.seconds_left):
                        self._store_held()
                if self._training and (can_wait or self._training.done()):
                    self._training.result()
                    return not self._is_stopped
        finally:
            self._store_held()
        return False

    def _store_held(self) -> None:
        seen, seconds, self._seen = self._seen, self._held_seconds, []
        folder = f"normal/{self._camera.name}"
        folder = folder if camera_of(f"{folder}/0") == self._camera.name else "normal"  # one may be called `test`
        if len(seen) > 1:
            with self._archive.trying():
                write_features(self._store, f"{folder}/{self._videos:04}-{uuid4().hex[:4]}", seen, self._extractor)
                self._stored_seconds, self._videos = self._stored_seconds + seconds, self._videos + 1
        if not (self.seconds_left or self._training or self._is_stopped):
            self._training = Future()
            threading.Thread(target=self._train, args=(self._training,), name="training", daemon=True).start()

    def _train(self, result: Future[None]) -> None:
        """It has a process of its own, which gives its memory back and holds up no camera."""
        try:
            with _one_at_a_time, closing(Child("vadkit.watch.trainer", {"OPENBLAS_NUM_THREADS": "1"})) as self._child:
                if not self._is_stopped:
                    log.info("%s: has seen enough, and is learning what is usual.", self._camera.name)
                    self._child.send((self._store, Path(self._camera.run), self._camera.ignore))
                fault = None if self._is_stopped else self._child.receive(None)
        except (OSError, *LOST):
            fault = "Its process died, perhaps for want of memory."
        if fault and not self._is_stopped:
            result.set_exception(VadkitError(f"its run could not be trained; a restart tries again. {fault}"))
        else:
            result.set_result(None)

    def wait(self) -> None:
        if self._training:
            self._training.result()

    def stop(self) -> None:
        self._is_stopped = True
        if self._child:
            self._child.process.kill()
