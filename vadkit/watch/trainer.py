"""Training a camera's runs in a process of their own, which gives its memory back and holds up no camera."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from vadkit._runtime.children import LOST, Child, Send, serve
from vadkit.data.cameras import Camera, Region
from vadkit.data.features.opening import open_features
from vadkit.errors import VadkitError, some
from vadkit.inference.predictor import Predictor
from vadkit.mil.video_model import VideoPart, judge_part
from vadkit.training.videos import train
from vadkit.watch.runs import RunChoice, predictor_for

_one_at_a_time = threading.Lock()  # cameras that start together also finish together


class ConfirmedEvent(NamedTuple):
    store: Path
    video: str
    start: float
    end: float


def train_first_run(store: Path, run: Path, ignored: Sequence[Region]) -> None:
    train(store, ignore=ignored, device="cpu", out=run, progress=False)


def relearn(store: Path, choice: RunChoice, run: Path, events: Sequence[ConfirmedEvent]) -> None:
    """Adapt the given run to the store, and keep the result only if it finds each event that the run in use finds."""
    candidate = run.with_name("candidate")
    shutil.rmtree(candidate, ignore_errors=True)  # a killed process's
    train(store, from_run=choice.given, device="cpu", out=candidate, progress=False)
    old = predictor_for(choice, "cpu", "auto")
    new = predictor_for(choice._replace(run=str(candidate), is_relearnt=True), "cpu", "auto")
    lost = [event.video for event in events if _finds(old, choice, event) and not _finds(new, choice, event)]
    if lost:
        shutil.rmtree(candidate)
        raise VadkitError(f"It would no longer find the confirmed events {some(lost)}.")
    candidate.rename(run)


def _finds(predictor: Predictor, choice: RunChoice, event: ConfirmedEvent) -> bool:
    features, settings = open_features(event.store), choice.settings
    size = features.meta(event.video)["width"], features.meta(event.video)["height"]
    camera = Camera(settings.name).ignoring(settings.ignore, size)
    part = VideoPart.whole(features, event.video, predictor.model.reads, camera)
    times, threshold = part.timeline.times, predictor.threshold_for().rule.threshold
    return any(
        judgement.score >= threshold or any(alarm.is_confirmed for alarm in judgement.alarms)
        for judgement, start, end in zip(judge_part(predictor.model, part), times[:-1], times[1:], strict=True)
        if start <= event.end and event.start <= end
    )


class BackgroundTraining:
    """Calls one of the functions above in a child process. `failure` gives its cause, or None once all is well."""

    def __init__(self, task: Callable[[], None]) -> None:
        self.failure = Future[str | None]()
        self._child: Child | None = None
        self._is_stopped = False
        threading.Thread(target=self._run, args=(task,), name="training", daemon=True).start()

    def _run(self, task: Callable[[], None]) -> None:
        failure: str | None = "It was stopped."
        try:
            with _one_at_a_time, closing(Child(__name__, {"OPENBLAS_NUM_THREADS": "1"})) as self._child:
                if not self._is_stopped:
                    self._child.send(task)
                    failure = self._child.receive(None)
        except (OSError, *LOST):
            failure = "Its process died, perhaps for want of memory."
        finally:
            self.failure.set_result(failure)

    def stop(self) -> None:
        self._is_stopped = True
        if self._child:
            self._child.process.kill()


def _answer(task: Callable[[], None], _send: Send) -> str | None:
    os.nice(5)  # the cameras that have a run come first
    try:
        task()
    except (VadkitError, OSError) as error:
        return str(error)
    return None


if __name__ == "__main__":
    serve(_answer)
