"""Finding the faults in footage that was given as normal, so that they are neither learnt nor set the threshold.

No model is there yet, so a fault must be evident from the camera's commonest views, and must be rare.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vadkit.data.cameras import ignored_cells
from vadkit.data.features.cells import STEP_SECONDS
from vadkit.data.features.timeline import ASSUMED_FPS
from vadkit.data.sampling import evenly
from vadkit.errors import some
from vadkit.mil.video_model import VideoPart
from vadkit.scene.camera_learning import MOST_FIXED_VIEWS, chunks_of
from vadkit.scene.faults import FAULTS, Fault, Pause, evident_fault, is_blank
from vadkit.scene.thumbnails import Thumbnail, seen_pixels
from vadkit.scene.views import group_stills, median_of, nearest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingFaultsConfig:
    usual_share: float = 0.25  # of a camera's footage: what it shows this often is no fault, such as a dark room
    lasting_seconds: float = 120.0  # a picture that shows something for this long is a view, such as the night's
    margin_steps: int = 2  # left out on either side, where the hand comes and goes
    chunk_steps: int = 25  # of which one still is made
    least_stills: int = 16
    most_stills: int = 100


TRAINING_FAULTS = TrainingFaultsConfig()


class _UsualPictures(NamedTuple):
    views: list[Thumbnail]  # none, unless the camera keeps to them
    contrast: float

    @classmethod
    def of(cls, parts: Sequence[VideoPart]) -> "_UsualPictures":
        config = TRAINING_FAULTS
        chunks = evenly(chunks_of(parts, config.chunk_steps, config.least_stills), config.most_stills)
        stills = [chunk.still() for chunk in chunks]
        contrast = float(np.median([still.contrast for still in stills]))
        seconds = sum(float(part.seconds.sum()) for part in parts)
        views, shown = [], 0.0
        for group in group_stills(stills):
            share, view = len(group) / len(stills), median_of([stills[index] for index in group])
            is_lasting = share * seconds >= config.lasting_seconds and not is_blank(view, contrast)
            if share >= config.usual_share or is_lasting:
                views.append(Thumbnail(view.grey, view.detail, stills[group[0]].seen))
                shown += share
        is_fixed = len(views) <= MOST_FIXED_VIEWS and shown >= 1 - config.usual_share
        return cls(views if is_fixed else [], contrast)

    def fault(self, picture: Thumbnail) -> Fault | None:
        if is_blank(picture, self.contrast):
            return Fault.COVERED
        views = [view for view in self.views if view.grey.shape == picture.grey.shape]
        place, match = nearest(picture, views)
        return evident_fault(picture, views[place], match) if views else None


def _stretches(is_true: np.ndarray) -> list[slice]:
    borders = np.flatnonzero(np.diff(is_true, prepend=False, append=False))
    return [slice(start, end) for start, end in borders.reshape(-1, 2).tolist()]


def _find_faults(part: VideoPart, usual: _UsualPictures) -> list[tuple[slice, Fault]]:
    """Give the steps of each fault, counted from the part's first."""
    faults: list[Fault | None] = []
    pause = Pause()
    for block in part.blocks():
        ignored = ignored_cells(part.camera.ignored, block.steps.cells.shape[1:3])
        seen = seen_pixels(ignored)
        for cells, seconds in zip(block.steps.cells, block.seconds, strict=True):
            pause.step(cells if ignored is None else cells * ~ignored[..., None], seconds)
            faults.append(usual.fault(Thumbnail.of(cells, seen)))
            if pause.has_stopped_a_crowd:  # which was a fault since the pause began
                for index in range(len(faults))[: -round(pause.seconds / STEP_SECONDS) - 1 : -1]:
                    if faults[index] is Fault.FROZEN:
                        break
                    faults[index] = faults[index] or Fault.FROZEN
    found = []
    for steps in _stretches(np.array([fault is not None for fault in faults])):
        fault = faults[(steps.start + steps.stop) // 2]
        if fault and part.seconds[steps].sum() > FAULTS.confirmed_seconds:
            found.append((steps, fault))
    return found


def without_faults(normal: Sequence[VideoPart]) -> list[VideoPart]:
    """Cut the faults out of one camera's normal videos, and say what was cut."""
    config, usual = TRAINING_FAULTS, _UsualPictures.of(normal)
    kept, described, faulty_steps = [], [], 0
    for part in normal:
        is_sound = np.ones(len(part), bool)
        for steps, fault in _find_faults(part, usual):
            is_sound[max(0, steps.start - config.margin_steps) : steps.stop + config.margin_steps] = False
            faulty_steps += steps.stop - steps.start
            rows = part.rows[steps]
            start, end = part.timeline.at_rate(ASSUMED_FPS).times[[rows.start, rows.stop]]
            described.append(f"{part.video} from {start:.1f} to {end:.1f} s, where {fault.value}")
        kept += [part[steps] for steps in _stretches(is_sound)]
    if not described or not kept or faulty_steps > config.usual_share * sum(map(len, normal)):
        return list(normal)
    log.warning("A fault is no normal footage, so training leaves out %s.", some(described, 5))
    return kept
