"""The rule for incidents that the user asked for."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

from vadkit.alarms.thresholds import Threshold, calibrated_threshold
from vadkit.data.cameras import Region
from vadkit.data.features.timeline import Row
from vadkit.data.runs.calibration import CALIBRATION_FILE, Calibration
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError
from vadkit.eval.incidents import Rule

log = logging.getLogger(__name__)

_MAX_SECONDS = 1e8


class NoCalibration(VadkitError):
    """The run can give scores, but no threshold."""


@dataclass(frozen=True)
class ThresholdOptions:
    threshold: float | None
    per_hour: float | None
    min_seconds: float
    merge_seconds: float

    def __post_init__(self) -> None:
        for option, seconds in (("--min-seconds", self.min_seconds), ("--merge-seconds", self.merge_seconds)):
            if not 0 <= seconds < _MAX_SECONDS:
                raise VadkitError(f"{option} cannot be {seconds}. Give 0 or more seconds.")
        if self.threshold is not None and self.per_hour is not None:
            raise VadkitError("--threshold and --false-alarms-per-hour both set the threshold. Give one.")
        if self.threshold is not None and not math.isfinite(self.threshold):
            raise VadkitError(f"--threshold cannot be {self.threshold}. Give a number.")
        if self.per_hour is not None and not 1e-9 <= self.per_hour <= 1e9:
            raise VadkitError(f"--false-alarms-per-hour cannot be {self.per_hour}. Give a rate above 0, such as 10.")

    def choose(self, run: Run, row: Row, ignored: Sequence[Region] = ()) -> Threshold:
        """`row` is what the threshold will be applied to, and `ignored` what is left out besides the run's regions."""
        if self.threshold is not None:
            own = Calibration.read(run, run.row)
            usual = own.ignoring(ignored).usual if own else 0.0
            return Threshold(Rule(self.threshold, usual, self.min_seconds, self.merge_seconds), "given as --threshold")
        if calibration := Calibration.read(run, row):
            watched = calibration.ignoring(ignored)
            chosen = calibrated_threshold(watched, self.per_hour, self.min_seconds, self.merge_seconds)
            if ignored and watched is calibration:
                chosen = chosen._replace(source=f"{chosen.source}; that counts the ignored regions, so expect fewer")
            if chosen.warning:
                log.warning("%s", chosen.warning)
            return chosen
        if (run.path / CALIBRATION_FILE).exists():
            raise NoCalibration(
                f"{run.path}: its threshold was found on {run.row}s, and its rate of false alarms would not hold on "
                f"the {row}s of this input. Give --threshold, or train on features that are {row}s."
            )
        raise NoCalibration(
            f"{run.path}: has no calibration, which needs normal training footage with a known frame rate. "
            "Give --threshold, or train again with --calibration cross-fit."
        )
