"""What a run keeps of the footage that its model was not fitted on. Thresholds are found on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, NotRequired, Self, TypedDict

import numpy as np

from vadkit._io.documents import Count
from vadkit._io.tensor_files import open_tensor_file, write_tensor_file
from vadkit.data.cameras import Region
from vadkit.data.features.timeline import Row
from vadkit.data.runs.video import Run

CALIBRATION_FILE = "calibration.safetensors"
CALIBRATION_VERSION = 3  # 2 added the abnormal videos; 3 adds the hot spots and false events, and holds no fault
CROSS_FITTED = "each part scored by a model that had not learnt from it"
_FAULT_SCORE_OF_VERSION_2 = np.float32(0.9)


class HeldOutScores(NamedTuple):
    """An unbroken stretch of footage, without faults."""

    scores: np.ndarray  # (rows,)
    seconds: np.ndarray  # of each row
    # Where the model has maps, their highest peaks (rows, peaks, 3), each as its share of the score, x and y in pixels.
    hot_spots: np.ndarray | None = None
    false_events: int = 0


class _CalibrationFile(TypedDict):
    format_version: int
    method: str
    abnormal_seconds: NotRequired[float]
    false_events: NotRequired[Count]


@dataclass(frozen=True)
class Calibration:
    """The normal stretches lie end to end, each followed by a row of no length that scores minus infinity."""

    scores: np.ndarray
    seconds: np.ndarray  # of each row
    method: str  # a phrase for the output
    abnormal_peaks: np.ndarray = field(default_factory=lambda: np.empty(0))  # each abnormal video's highest score
    abnormal_seconds: float = 0.0  # their median length
    hot_spots: np.ndarray | None = None
    false_events: int = 0  # the named events that the normal footage raised, whatever the threshold

    @classmethod
    def of(cls, normal: Sequence[HeldOutScores], method: str, abnormal: Sequence[HeldOutScores] = ()) -> Self:
        spots = [np.pad(each.hot_spots, ((0, 1), (0, 0), (0, 0))) for each in normal if each.hot_spots is not None]
        return cls(
            scores=np.concatenate([np.append(each.scores, -np.inf) for each in normal]),
            seconds=np.concatenate([np.append(each.seconds, 0) for each in normal]),
            method=method,
            abnormal_peaks=np.array([each.scores.max() for each in abnormal], float),
            abnormal_seconds=float(np.median([each.seconds.sum() for each in abnormal] or 0)),
            hot_spots=np.concatenate(spots) if spots else None,
            false_events=sum(each.false_events for each in normal),
        )

    @classmethod
    def read(cls, run: Run, row: Row) -> Self | None:
        """Give None unless it was found on rows of this kind: segments average away the peaks that clips have."""
        path = run.path / CALIBRATION_FILE
        if row is not run.row or not path.exists():
            return None
        with open_tensor_file(path, _CalibrationFile, kind="calibration", newest=CALIBRATION_VERSION) as (
            saved,
            arrays,
        ):
            calibration = cls(
                scores=arrays["scores"],
                seconds=arrays["seconds"],
                method=saved["method"],
                abnormal_peaks=arrays.get("abnormal_peaks", np.empty(0)),
                abnormal_seconds=saved.get("abnormal_seconds", 0.0),
                hot_spots=arrays.get("hot_spots"),
                false_events=saved.get("false_events", 0),
            )
        return calibration if saved["format_version"] == CALIBRATION_VERSION else calibration._upgraded(row)

    def _upgraded(self, row: Row) -> Self:
        """Earlier versions counted a camera's faults as normal footage, which set the threshold above every event."""
        method = CROSS_FITTED if self.method.startswith("cross-fitted") else self.method
        is_fault = self.scores == _FAULT_SCORE_OF_VERSION_2
        if row is not Row.STEP or self.seconds[is_fault].sum() == self.seconds.sum():
            return replace(self, method=method)
        return replace(self, method=method, scores=self.scores[~is_fault], seconds=self.seconds[~is_fault])

    def write(self, run: Path) -> None:
        described = {
            "method": self.method,
            "abnormal_seconds": self.abnormal_seconds,
            "false_events": self.false_events,
        }
        arrays = {"scores": self.scores, "seconds": self.seconds, "abnormal_peaks": self.abnormal_peaks}
        if self.hot_spots is not None:
            arrays["hot_spots"] = self.hot_spots
        write_tensor_file(run / CALIBRATION_FILE, {"format_version": CALIBRATION_VERSION, **described}, arrays)

    @property
    def hours(self) -> float:
        return float(self.seconds.sum() / 3600)

    @cached_property
    def usual(self) -> float:
        """The median score of normal footage."""
        return float(np.median(self.scores[np.isfinite(self.scores)]))

    def ignoring(self, regions: Sequence[Region]) -> Self:
        """Give the scores of what lies outside some regions. Where all of a row's hot spots go, its lowest stands."""
        if self.hot_spots is None or not regions:
            return self
        shares, x, y = np.moveaxis(self.hot_spots.astype(np.float32), -1, 0)
        is_ignored = np.zeros(shares.shape, bool)
        for left, top, width, height in regions:
            is_ignored |= (left <= x) & (x <= left + width) & (top <= y) & (y <= top + height)
        kept = np.where(is_ignored, shares.min(axis=1, keepdims=True), shares).max(axis=1)
        scores = np.multiply(self.scores, kept, out=self.scores.copy(), where=np.isfinite(self.scores))
        return replace(self, scores=scores)
