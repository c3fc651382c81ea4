"""What a camera's normal footage did not show, so that its rate of false alarms says nothing of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vadkit.data.clock_time import time_at, time_in_name
from vadkit.data.features import cells as layout
from vadkit.data.features.timeline import ASSUMED_FPS
from vadkit.data.sampling import evenly
from vadkit.mil.video_model import VideoPart
from vadkit.scene.recognition import by_camera


@dataclass(frozen=True)
class CoverageConfig:
    dark: float = 0.25  # the median brightness, from 0 to 1
    colourless: float = 0.004  # the spread of the colour over the picture, as under an infrared lamp
    most_videos: int = 200
    steps_a_video: int = 12


COVERAGE = CoverageConfig()
_TIMES_OF_DAY = "00:00 to 06:00", "06:00 to 12:00", "12:00 to 18:00", "18:00 to 24:00"


def _lights(parts: Sequence[VideoPart]) -> set[str]:
    lights = set()
    for part in evenly(parts, COVERAGE.most_videos):
        cells = part.store.cells(part.video)
        for step in evenly(part.rows, COVERAGE.steps_a_video):
            own = cells[step].astype(np.float32)
            if np.median(own[..., layout.GREY]) < COVERAGE.dark:
                lights.add("dark")
            else:
                lights.add("grey" if own[..., layout.COLOUR].std(axis=(0, 1)).max() < COVERAGE.colourless else "day")
    return lights


def _missing_hours(parts: Sequence[VideoPart]) -> list[str]:
    """Go by the times in the files' names, if all have one."""
    seen = set()
    for part in parts:
        began = time_in_name(part.video)
        if began is None:
            return []
        start, end = part.timeline.at_rate(ASSUMED_FPS).times[[part.rows.start, part.rows.stop]]
        seen |= {time_at(began, float(seconds)).hour // 6 for seconds in [*np.arange(start, end, 600), end]}
    return [name for quarter, name in enumerate(_TIMES_OF_DAY) if quarter not in seen]


def not_covered(normal: Sequence[VideoPart]) -> dict[str, list[str]]:
    """Give what each camera's footage lacks, in words. Grey pictures alone may be day or night."""
    lacking = {}
    for camera, parts in by_camera(normal).items():
        lights = _lights(parts)
        missing = ["night"] if lights == {"day"} else []
        missing += ["daylight in colour"] if "day" not in lights else []
        if missing := missing + _missing_hours(parts):
            lacking[camera] = missing
    return lacking
