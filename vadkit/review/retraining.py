"""Training a new run from the page's marks, in the background."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from vadkit._io.paths import unused_path
from vadkit.data.labels.marks import Verdict
from vadkit.errors import VadkitError
from vadkit.review.live_folder import Snapshot
from vadkit.review.site_control import CameraTile

_REFUSAL = "vadkit train: "


class Candidate(NamedTuple):
    """A run that has marks to learn from."""

    run: str
    cameras: list[str]
    marks: int


def candidates_of(snapshot: Snapshot, tiles: Sequence[CameraTile]) -> list[Candidate]:
    """A watched camera goes on from the run that it uses now, whichever one raised the incident."""
    in_use = {tile.name: tile.status.run for tile in tiles}
    cameras: dict[str, set[str]] = defaultdict(set)
    counts: dict[str, int] = defaultdict(int)
    for name, marks in snapshot.marked.by_video.items():
        video = snapshot.detections.videos[name]
        if run := in_use.get(video.camera) or video.run:
            cameras[run].add(video.camera)
            counts[run] += len(marks)
    return [Candidate(run, sorted(cameras[run] - {""}), counts[run]) for run in sorted(counts)]


class MarkEffect(msgspec.Struct):
    """Whether the old run and the new one raise an incident at a mark."""

    video: str
    start: float
    verdict: Verdict
    before: bool
    after: bool


@dataclass
class Training:
    candidate: Candidate
    out: Path
    started: float = field(default_factory=time.monotonic)
    step: str = "Starting."  # the latest thing that the command said
    is_over: bool = False
    failure: str = ""
    warnings: list[str] = field(default_factory=list)
    effects: list[MarkEffect] = field(default_factory=list)

    @property
    def seconds(self) -> int:
        return round(time.monotonic() - self.started)

    def effects_on(self, verdict: Verdict, *, is_raised: bool) -> list[MarkEffect]:
        """Of normal footage, only what was a false alarm or has become one is of interest."""
        own = [each for each in self.effects if each.verdict == verdict and each.after == is_raised]
        return [each for each in own if verdict == "event" or each.before or each.after]


class Retrainer:
    """Runs `vadkit train` as a child, so that the server stays small. Every tab sees the same `latest`."""

    def __init__(self) -> None:
        self.latest: Training | None = None
        self._lock = threading.Lock()
        self._child: subprocess.Popen[str] | None = None

    def start(self, candidate: Candidate, marks_file: Path) -> None:
        with self._lock:
            if self.latest and not self.latest.is_over:
                raise VadkitError("A training is under way. Wait for it.")
            run = marks_file.parent / candidate.run
            out = unused_path(run.with_name(f"{run.name.partition('-marked')[0]}-marked"))
            self.latest = Training(candidate, out)
        options = [f"--from={run}", f"--marks={marks_file}", f"--out={out}", "--json"]
        threading.Thread(target=self._train, args=(self.latest, options), daemon=True).start()

    def stop(self) -> None:
        if self._child:
            self._child.terminate()

    def _train(self, training: Training, options: list[str]) -> None:
        try:
            result = json.loads(self._run_command(training, options))
            training.effects = msgspec.convert(result["changes"]["marks"], list[MarkEffect])
        except (VadkitError, OSError, ValueError) as error:
            training.failure = str(error)
        finally:
            training.is_over = True

    def _run_command(self, training: Training, options: list[str]) -> bytes:
        command = [sys.executable, "-P", "-m", "vadkit", "train", *options]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        said = []
        with tempfile.TemporaryFile() as result:
            self._child = subprocess.Popen(
                command, stdout=result, stderr=subprocess.PIPE, text=True, errors="replace", env=environment
            )
            with self._child as child:
                assert child.stderr
                for line in filter(None, map(str.strip, child.stderr)):
                    said.append(line)
                    if line.startswith("warning: "):
                        training.warnings.append(line.removeprefix("warning: "))
                    elif not line.startswith(_REFUSAL):
                        training.step = line.partition("%|")[0].rstrip("0123456789: ")  # a bar's title alone
            if child.returncode:
                _, is_refused, cause = "\n".join(said).rpartition(_REFUSAL)
                raise VadkitError(cause[:2000] if is_refused else f"It stopped with status {child.returncode}.")
            result.seek(0)
            return result.read()
