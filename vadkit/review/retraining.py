"""The page's button for learning from the marks."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from vadkit._io.paths import unused_path
from vadkit.errors import VadkitError
from vadkit.review.live_folder import Snapshot


def marked_runs(snapshot: Snapshot) -> list[str]:
    return sorted({snapshot.detections.videos[video].run for video in snapshot.marked.videos})


class Retraining:
    """Runs the command itself, so that the server stays small and the page says just what the command says."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.outcome = ""  # of the latest

    def run(self, run: Path, marks: Path) -> None:
        if not self._lock.acquire(blocking=False):
            raise VadkitError("Another training is under way. Wait for it.")
        try:
            out = unused_path(run.with_name(f"{run.name}-marked"))
            command = [
                sys.executable,
                "-P",
                "-m",
                "vadkit",
                "train",
                f"--from={run}",
                f"--marks={marks}",
                f"--out={out}",
            ]
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            done = subprocess.run(
                command, capture_output=True, text=True, errors="replace", env=environment, check=False
            )
        finally:
            self._lock.release()
        if done.returncode:
            raise VadkitError(
                done.stderr.rpartition("vadkit train: ")[2].strip()[-2000:] or "The training was stopped."
            )
        warnings = [line for line in done.stderr.splitlines() if line.startswith("warning: ")]
        self.outcome = "\n".join([done.stdout.strip(), *warnings, f"To use it, give {out} to detect or watch."])
