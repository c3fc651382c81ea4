"""A covered, turned or frozen camera."""

from collections import deque
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Self

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.scene.background import BACKGROUND
from vadkit.scene.thumbnails import NUDGE, SAME_VIEW, Match, Thumbnail, grow, quantile


@dataclass(frozen=True)
class FaultConfig:
    """Flicker is in levels of 255, contrast in shares of full brightness, and likeness from 0 to 1."""

    score: float = 0.9  # of every cell
    confirmed_seconds: float = 1.1  # for which a camera must be covered or turned
    blank_contrast: float = 0.003
    blank_share: float = 0.25  # of the least contrast of normal footage
    hidden_ratio: float = 0.3  # of the view's edges, below which a place is hidden
    glare: float = 0.9  # the brightness that hides a place by itself
    clear_likeness: float = 0.8  # from which nothing can be hidden
    covered_share: float = 0.38  # of the view's structure, where the picture still matches it
    lost_covered_share: float = 0.45  # the same where it does not
    wholly_covered_share: float = 0.9
    unshifted_likeness: float = 0.7  # from which no large shift is looked for
    shift_gain: float = 0.15  # of likeness, which a large shift must bring
    shift_gain_at_limit: float = 0.03  # the same where the best small shift is the largest
    unrelated_likeness: float = 0.35  # below which a picture is no view of the same place in another light
    grain: float = 0.04  # the median flicker of a working sensor
    dead_flicker: float = 0.3  # which a frozen picture's liveliest cells stay below
    stirred_steps: int = 8  # for which an encoder may go on refining even a frozen picture
    stirred_movers: float = 0.2  # cells, which end a pause at once
    moving_share: float = 0.25  # of a cell, from which it holds a mover
    frozen_seconds: tuple[float, float, float] = (3.0, 1.5, 1.5)  # after 0, 1 and more movers
    pause_margin: float = 3.0  # times the longest pause of normal footage, which is added to that
    endless_share: float = 0.4  # of some steps: a pause this long may well outlast them


FAULTS = FaultConfig()
_ENDLESS = 1e9  # seconds
_MOST_MOVERS = 2  # that a pause counts


class Fault(StrEnum):
    COVERED = "the camera is covered"
    TURNED = "the camera was turned"
    FROZEN = "the picture is frozen"


class Diagnosis(NamedTuple):
    fault: Fault
    is_confirmed: bool
    is_blinding: bool = True  # or else the footage is still scored, since it may be another camera's


def _is_dead(cells: np.ndarray) -> bool:
    if cells[..., layout.CHANGED].any():
        return False
    flicker = cells[..., layout.FLICKER]
    return quantile(flicker, 0.5) < FAULTS.grain and quantile(flicker, 0.98) < FAULTS.dead_flicker


def _count_movers(cells: np.ndarray) -> int:
    """Count the separate movers that are not at the edge, where they may be leaving."""
    moving = (cells[1:-1, 1:-1, layout.MOVING] > FAULTS.moving_share).astype(np.uint8)
    return min(_MOST_MOVERS, cv2.connectedComponents(grow(moving))[0] - 1)


class Pause:
    """How long the picture has not changed at all, and how many movers it stopped."""

    def __init__(self) -> None:
        self.seconds, self.movers = 0.0, 0
        self._lively_steps = 0
        self._latest: deque[np.ndarray] = deque(maxlen=3)

    def step(self, cells: np.ndarray, seconds: float) -> None:
        if _is_dead(cells):
            if not self.seconds:
                self.movers = max(map(_count_movers, self._latest), default=0)
            self.seconds += seconds
            self._lively_steps = 0
            self._latest.clear()
            return
        self._lively_steps += 1
        self._latest.append(cells)
        if self._lively_steps > FAULTS.stirred_steps or cells[..., layout.MOVING].sum() > FAULTS.stirred_movers:
            self.seconds = 0.0

    @property
    def has_stopped_a_crowd(self) -> bool:
        """Several movers who stop at once show a freeze on any camera."""
        return self.movers == _MOST_MOVERS and self.seconds > FAULTS.frozen_seconds[_MOST_MOVERS]


class WorkingRange(NamedTuple):
    """What a working camera has been seen to do."""

    longest_pauses: np.ndarray  # seconds, after 0, 1 and more movers
    least_grain: np.ndarray
    least_contrast: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, seen: np.ndarray | None) -> Self:
        """Take some consecutive steps (steps, rows, columns, dim)."""
        pause, longest = Pause(), np.zeros(_MOST_MOVERS + 1)
        for step in cells:
            pause.step(step, layout.STEP_SECONDS)
            longest[: pause.movers + 1] = np.maximum(longest[: pause.movers + 1], pause.seconds)
        if longest[0] > FAULTS.endless_share * len(cells) * layout.STEP_SECONDS:
            longest[longest == longest[0]] = _ENDLESS
        contrast = min(Thumbnail.of(step, seen).contrast for step in cells[::10])
        flicker = np.median(cells[..., layout.FLICKER].astype(np.float32))
        return cls(longest, np.array(flicker), np.array(contrast))

    def join(self, other: Self) -> "WorkingRange":
        return WorkingRange(
            np.maximum(self.longest_pauses, other.longest_pauses),
            np.minimum(self.least_grain, other.least_grain),
            np.minimum(self.least_contrast, other.least_contrast),
        )

    def is_frozen(self, pause: Pause) -> bool:
        has_grain = self.least_grain > FAULTS.grain / 5
        if not has_grain and pause.movers < _MOST_MOVERS:
            return False  # it has no grain to miss
        usual = FAULTS.pause_margin * self.longest_pauses[pause.movers]
        return bool(pause.seconds > FAULTS.frozen_seconds[pause.movers] + usual)


def is_blank(picture: Thumbnail, usual_contrast: float) -> bool:
    return picture.contrast < min(FAULTS.blank_contrast, FAULTS.blank_share * usual_contrast)


def _hidden_pixels(picture: Thumbnail, view: Thumbnail, *, excuses_light: bool) -> np.ndarray:
    """Mark where the picture is nearly blank and the view is not. Dusk and glare may be excused."""
    now, usual = (cv2.blur(np.abs(each.edges), (7, 7)) for each in (picture, view))
    if excuses_light:
        usual *= min(1.0, picture.bright / view.bright) * (grow(picture.grey) < FAULTS.glare)
    return now < FAULTS.hidden_ratio * usual


def _share_of_structure(view: Thumbnail, pixels: np.ndarray) -> float:
    structure = np.square(view.pattern)
    return float((structure * pixels).sum() / (structure.sum() + 0.02 * structure.size))


def _matches_elsewhere(picture: Thumbnail, view: Thumbnail, is_hidden: np.ndarray) -> bool:
    """Whether what is not hidden shows the view. The cover's own edge counts as hidden."""
    is_open = ~grow(is_hidden.astype(np.uint8), 9).astype(bool)
    now, usual = picture.pattern[is_open], view.pattern[is_open]
    return bool(is_open.mean() > 0.03 and now @ usual > SAME_VIEW * np.linalg.norm(now) * np.linalg.norm(usual))


def _is_shifted(picture: Thumbnail, view: Thumbnail, near: Match) -> bool:
    is_at_limit = near.shift >= NUDGE
    if near.likeness >= FAULTS.unshifted_likeness and not is_at_limit:
        return False
    far = picture.match(view, reach=min(picture.grey.shape) // 2)
    gain = FAULTS.shift_gain_at_limit if is_at_limit else FAULTS.shift_gain
    return far.shift >= NUDGE and far.likeness > max(SAME_VIEW, near.likeness + gain)


def evident_fault(picture: Thumbnail, view: Thumbnail, match: Match) -> Fault | None:
    """Name a fault that one picture proves, since enough of it shows the view, or none of it shows anything."""
    if _is_shifted(picture, view, match):
        return Fault.TURNED
    if match.likeness >= FAULTS.clear_likeness:
        return None
    is_hidden = _hidden_pixels(picture, view, excuses_light=True)
    hidden = _share_of_structure(view, is_hidden)
    if hidden <= FAULTS.covered_share:
        return None
    shows_view = match.likeness >= SAME_VIEW or _matches_elsewhere(picture, view, is_hidden)
    return Fault.COVERED if shows_view or hidden > FAULTS.wholly_covered_share else None


class FaultFinder:
    """Follows one camera, also across breaks in its footage."""

    def __init__(self, working: WorkingRange, *, is_expected: bool) -> None:
        """`is_expected` says that the footage is known to be this camera's before any picture has shown that."""
        self._working, self._is_expected = working, is_expected
        self._pause = Pause()
        self._wrong_seconds = 0.0
        self._has_seen_view = False

    def interrupt(self) -> None:
        self._pause = Pause()

    def step(
        self, cells: np.ndarray, picture: Thumbnail, view: tuple[Thumbnail, Match] | None, seconds: float
    ) -> Diagnosis | None:
        """`view` is the background of a camera that is known to keep to it, and how the picture matches that."""
        self._pause.step(cells, seconds)
        if view is None:
            is_covered = is_blank(picture, self._working.least_contrast.item())
            suspected = Diagnosis(Fault.COVERED, is_confirmed=False) if is_covered else None
        else:
            suspected = self._against_view(picture, *view)
        self._wrong_seconds = self._wrong_seconds + seconds if suspected else 0.0
        if suspected and (suspected.fault is Fault.COVERED or self._wrong_seconds <= BACKGROUND.accepted_seconds):
            return suspected._replace(is_confirmed=self._wrong_seconds > FAULTS.confirmed_seconds)
        return Diagnosis(Fault.FROZEN, is_confirmed=True) if self._working.is_frozen(self._pause) else None

    def _against_view(self, picture: Thumbnail, view: Thumbnail, match: Match) -> Diagnosis | None:
        fault = evident_fault(picture, view, match)
        if match.likeness >= SAME_VIEW:
            self._has_seen_view = self._has_seen_view or fault is not Fault.TURNED
        elif fault is None:
            hidden = _share_of_structure(view, _hidden_pixels(picture, view, excuses_light=False))
            if hidden > (FAULTS.lost_covered_share if self._has_seen_view else FAULTS.wholly_covered_share):
                fault = Fault.COVERED
            elif self._has_seen_view:
                fault = Fault.TURNED
            elif self._is_expected and (match.likeness < FAULTS.unrelated_likeness or self._wrong_seconds):
                return Diagnosis(Fault.TURNED, is_confirmed=False, is_blinding=False)
        return Diagnosis(fault, is_confirmed=False) if fault else None
