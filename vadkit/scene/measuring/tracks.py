"""Following each mover, and going on following it when it stops.

Movers are matched from step to step by their boxes. What has stopped is kept by its pixels instead, so it stays one
thing while people gather round it and cars pass before it.
"""

import math
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.scene.measuring.foreground import Foreground, Window
from vadkit.scene.measuring.grid import CELL_PIXELS
from vadkit.scene.measuring.steps import GridStep


@dataclass(frozen=True)
class TrackingConfig:
    """Pixels are those of the shrunk picture, which has about 270 a side."""

    least_pixels: int = 16  # the area within a mover's outline
    least_stopped_pixels: int = 40
    most_movers: int = 24
    most_stopped: int = 16
    least_overlap: float = 0.1  # of two boxes that are one mover, as a share of their union
    coasting_seconds: float = 0.9  # for which a mover may go unseen
    staying_overlap: float = 0.6  # of a mover's box with where it was, while it stays in its place
    going_speed: float = 0.015  # picture heights a second: a slow group does not stay, though its box seems to
    going_overlap: float = 0.88  # with which it stays all the same, so that an arm does not move a body
    going_share: float = 0.6  # of its speed that must have one direction
    travel_seconds: float = 6.0  # for which a place remembers that something came
    stopping_seconds: float = 0.75  # for which the pixels of a thing must keep their colour
    part_stopping_seconds: float = 2.7  # or those of a part of one, such as one person of a group
    settling_seconds: float = 2.5  # within which parts that stop one after another are one thing
    leaving_seconds: float = 1.1  # for which most of a stopped thing must be gone
    least_remaining: float = 0.35  # the share of its pixels that make it still there
    least_solidity: float = 0.2  # of a stopped thing; with less, it is light or shadow
    longest_still_seconds: float = 3600.0  # after which it is part of the background
    lost_share: float = 0.45  # of the picture: with more foreground, the background is of no use
    lost_seconds: float = 1.5  # after which a new one is begun
    camera_speed: float = 0.015  # picture heights a second, above which the camera is moving
    gap_seconds: float = 2.0  # a longer step is no footage


CONFIG = TrackingConfig()
_MARGIN = 3  # pixels around a patch, so that its outline lies within its window
_HALO = np.ones((7, 7), np.uint8)


class _Patch(NamedTuple):
    """Connected pixels."""

    box: np.ndarray  # left, top, right, bottom
    window: Window
    mask: np.ndarray  # bool, within the window


@dataclass(eq=False)
class Thing:
    id: int
    box: np.ndarray  # left, top, right and bottom, in pixels of the shrunk picture
    speed: float = 0.0  # picture heights a second
    seconds: float = 0.0  # since it was first seen
    still_seconds: float = 0.0
    solidity: float = 1.0
    travelled: float = 0.0  # picture heights, lately and in one direction; leaves and water go nowhere
    anchor: np.ndarray | None = None  # its box when it began to stay
    unseen_seconds: float = 0.0
    pixels: int = 0  # of a stopped thing, at its largest


def _patches(mask: np.ndarray, least_pixels: int, most: int) -> list[_Patch]:
    """Give the largest ones first."""
    mask = mask.view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [contour for contour in contours if cv2.contourArea(contour) >= least_pixels]
    patches = []
    for contour in sorted(large, key=cv2.contourArea, reverse=True)[:most]:
        left, top, width, height = cv2.boundingRect(contour)
        box = np.array([left, top, left + width, top + height], np.float32)
        rows, columns = window = _window(box)
        inside = cv2.fillPoly(np.zeros_like(mask[window]), [contour], 1, offset=(-columns.start, -rows.start))
        patches.append(_Patch(box, window, (inside & mask[window]) > 0))
    return patches


def _window(box: np.ndarray) -> Window:
    left, top, right, bottom = box.astype(int).tolist()
    return slice(max(0, top - _MARGIN), bottom + _MARGIN), slice(max(0, left - _MARGIN), right + _MARGIN)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def _shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    corners = np.maximum(first[..., :2], second[..., :2]), np.minimum(first[..., 2:], second[..., 2:])
    return _area(np.concatenate(corners, axis=-1))


def overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Give the share of their union that boxes (..., 4) have in common."""
    shared = _shared_area(first, second)
    return shared / (_area(first) + _area(second) - shared + 1e-9)


def cells_under(box: np.ndarray) -> Window:
    left, top, right, bottom = (box / CELL_PIXELS).tolist()
    return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))


def _motion_in(box: np.ndarray, cells: np.ndarray) -> tuple[float, np.ndarray]:
    """Give the speed and the (x, y) velocity of what was followed within a box, in picture heights a second."""
    own = cells[cells_under(box)][..., : layout.VELOCITY.stop].reshape(-1, layout.VELOCITY.stop)
    movers = own[:, layout.MOVING]
    means = (movers + layout.FEW_MOVERS) @ own / (movers.sum() + layout.FEW_MOVERS / 2)
    return float(means[layout.SPEED]), means[layout.VELOCITY]


class ThingTracker:
    """Takes the steps of one unbroken stretch in order.

    Attributes:
        movers: Those seen in the latest step.
        stopped: The things that have stopped and are still there.
        is_lost: Whether the latest picture could not be compared with a background, as when the camera moves.
    """

    def __init__(self, picture: np.ndarray) -> None:
        self._ids = count()
        self._start(picture)

    def _start(self, picture: np.ndarray) -> None:
        self._foreground = Foreground(picture)
        self._followed: list[Thing] = []
        self.stopped: list[Thing] = []
        self._owners = np.full(picture.shape[:2], -1, np.int32)  # the id of the stopped thing at each pixel
        self._still_seconds = np.zeros(picture.shape[:2], np.float32)
        self._travel = np.zeros((picture.shape[0] // CELL_PIXELS, picture.shape[1] // CELL_PIXELS, 2), np.float32)
        self._lost_seconds = 0.0
        self.is_lost = True

    @property
    def movers(self) -> list[Thing]:
        return [thing for thing in self._followed if not thing.unseen_seconds]

    @property
    def things(self) -> list[Thing]:
        """All that are followed, also the movers that are out of sight for a moment."""
        return [*self._followed, *self.stopped]

    @property
    def is_empty(self) -> np.ndarray:
        """uint8: 1 where the latest picture shows the background."""
        is_taken = self._foreground.mask | (self._owners >= 0)
        return 1 - cv2.dilate(is_taken, _HALO)

    def push(self, step: GridStep) -> None:
        seconds, foreground = step.end - step.start, self._foreground
        foreground.compare(step.picture)
        is_camera_moving = step.cells[0, 0, layout.CAMERA_SPEED] > CONFIG.camera_speed
        share = float(foreground.mask.mean())
        self.is_lost = share > (CONFIG.lost_share / 3 if is_camera_moving else CONFIG.lost_share)
        if seconds > CONFIG.gap_seconds:
            self._followed, seconds = [], layout.STEP_SECONDS
        self._travel *= np.exp(-seconds / CONFIG.travel_seconds)
        self._travel += step.cells[..., layout.VELOCITY] * seconds
        if self.is_lost and is_camera_moving:
            self._start(step.picture)
        elif self.is_lost:
            self._wait_for_view(seconds)
        else:
            self._lost_seconds = 0.0
            self._keep_stopped(seconds)
            self._find_stopped(seconds)
            self._follow_movers(step, seconds)
            foreground.learn(seconds, cv2.dilate((self._owners >= 0).astype(np.uint8), _HALO) > 0)

    def _wait_for_view(self, seconds: float) -> None:
        """A bus or a glare passes. A cut or the switch to infrared does not, and only what has stopped outlasts it."""
        self._followed = []
        self._lost_seconds += seconds
        is_steady = self._foreground.is_changing.mean() < CONFIG.lost_share / 3
        if is_steady or self._lost_seconds > CONFIG.lost_seconds:
            self._foreground.accept(self._owners < 0)
            self._foreground.learn(seconds, self._owners >= 0)
            self._still_seconds[:] = 0

    def _keep_stopped(self, seconds: float) -> None:
        for thing in list(self.stopped):
            window = _window(thing.box)
            own = self._owners[window] == thing.id
            remaining = own & (self._foreground.mask[window] > 0)
            thing.seconds += seconds
            thing.still_seconds += seconds
            is_there = remaining.sum() >= CONFIG.least_remaining * thing.pixels
            if is_there and not self._foreground.is_changing[window][own].mean() > CONFIG.least_remaining:
                is_there = not self._foreground.is_ghost(window, own)
            thing.unseen_seconds = 0.0 if is_there else thing.unseen_seconds + seconds
            if thing.still_seconds > CONFIG.longest_still_seconds:
                self._absorb(window, own)
                self._forget(thing)
            elif thing.unseen_seconds > CONFIG.leaving_seconds:
                self._forget(thing)

    def _forget(self, thing: Thing) -> None:
        self._owners[self._owners == thing.id] = -1
        self.stopped.remove(thing)

    def _absorb(self, window: Window, mask: np.ndarray) -> None:
        is_near = cv2.dilate(mask.view(np.uint8), _HALO) > 0
        is_moving = self._foreground.is_changing[window] & (self._foreground.mask[window] > 0)
        self._foreground.accept(is_near & ~is_moving & ((self._owners[window] < 0) | mask), window)

    def _find_stopped(self, seconds: float) -> None:
        foreground = self._foreground
        is_holding = (foreground.mask > 0) & ~foreground.is_changing
        self._still_seconds += seconds
        self._still_seconds *= is_holding
        has_stopped = (self._still_seconds >= CONFIG.stopping_seconds) & (self._owners < 0)
        parts = _patches(has_stopped, CONFIG.least_pixels, CONFIG.most_stopped)
        if not parts:
            return
        patches = _patches(foreground.mask & (self._owners < 0), CONFIG.least_pixels, CONFIG.most_movers)
        boxes = np.array([patch.box for patch in patches])
        for patch in parts:
            if foreground.is_ghost(patch.window, patch.mask):
                self._absorb(patch.window, patch.mask)
                continue
            # The plain middle of a slow bus keeps its colour too, but its ends do not.
            whole = patches[_shared_area(boxes, patch.box).argmax()]
            is_most_of_it = has_stopped[whole.window][whole.mask].mean() > 0.7
            if is_most_of_it and _shared_area(whole.box, patch.box):
                self._stop(whole)
            elif self._still_seconds[patch.window][patch.mask].mean() > CONFIG.part_stopping_seconds:
                self._stop(patch)

    def _stop(self, patch: _Patch) -> None:
        mask = patch.mask & (self._owners[patch.window] < 0)
        if not mask.any():
            return
        solidity = self._foreground.solidity(patch.window, patch.mask)
        neighbours = self._owners[patch.window]
        settling = (each for each in self.stopped if each.still_seconds < CONFIG.settling_seconds)
        thing = next((each for each in settling if (neighbours == each.id).any()), None)
        if thing:
            thing.box = np.concatenate([np.minimum(thing.box, patch.box)[:2], np.maximum(thing.box, patch.box)[2:]])
        elif solidity < CONFIG.least_solidity or mask.sum() < CONFIG.least_stopped_pixels:
            self._absorb(patch.window, mask)
            return
        else:
            thing = self._mover_that_was(patch) or Thing(next(self._ids), patch.box)
            thing.box, thing.speed, thing.solidity, thing.unseen_seconds = patch.box, 0.0, solidity, 0.0
            thing.still_seconds = max(thing.still_seconds, CONFIG.stopping_seconds)
            thing.travelled = max(thing.travelled, self._travelled(patch.box))
            self.stopped.append(thing)
        self._owners[patch.window][mask] = thing.id
        thing.pixels += int(mask.sum())
        if len(self.stopped) > CONFIG.most_stopped:
            smallest = min(self.stopped, key=lambda each: each.pixels)
            self._foreground.accept(self._owners == smallest.id)
            self._forget(smallest)

    def _travelled(self, box: np.ndarray) -> float:
        return float(np.linalg.norm(self._travel[cells_under(box)], axis=-1).max())

    def _mover_that_was(self, patch: _Patch) -> Thing | None:
        overlaps = overlap(np.array([thing.box for thing in self._followed]).reshape(-1, 4), patch.box)
        if overlaps.max(initial=0) < CONFIG.staying_overlap / 2:
            return None
        return self._followed.pop(overlaps.argmax())

    def _follow_movers(self, step: GridStep, seconds: float) -> None:
        foreground = self._foreground
        is_mover = (foreground.mask > 0) & ((self._owners < 0) | foreground.is_changing)
        patches = _patches(is_mover, CONFIG.least_pixels, CONFIG.most_movers)
        motions = [_motion_in(patch.box, step.cells) for patch in patches]
        pixels_a_height = step.picture.shape[0] * seconds
        shifts = [np.tile(velocity, 2) * pixels_a_height for _, velocity in motions]
        known = self._match(patches, shifts)
        for thing in self._followed:
            thing.seconds += seconds
            thing.unseen_seconds += seconds
        for index, (patch, (speed, velocity)) in enumerate(zip(patches, motions, strict=True)):
            if index not in known:
                known[index] = Thing(next(self._ids), patch.box)
                self._followed.append(known[index])
            thing = known[index]
            thing.box, thing.speed, thing.unseen_seconds = patch.box, speed, 0.0
            thing.solidity = foreground.solidity(patch.window, patch.mask)
            is_going = np.hypot(*velocity) > max(CONFIG.going_speed, CONFIG.going_share * speed)
            least_overlap = CONFIG.going_overlap if is_going else CONFIG.staying_overlap
            if thing.anchor is not None and overlap(thing.anchor, patch.box) >= least_overlap:
                thing.still_seconds += seconds
            else:
                thing.anchor, thing.still_seconds, thing.travelled = patch.box, 0.0, self._travelled(patch.box)
        self._followed = [thing for thing in self._followed if thing.unseen_seconds < CONFIG.coasting_seconds]

    def _match(self, patches: list[_Patch], shifts: list[np.ndarray]) -> dict[int, Thing]:
        """Pair patches with the movers that were where they are, or where their motion says that they came from."""
        if not (patches and self._followed):
            return {}
        boxes = np.array([patch.box for patch in patches])[:, None]
        earlier = np.array([thing.box for thing in self._followed])
        overlaps = np.maximum(overlap(boxes, earlier), overlap(boxes - np.array(shifts)[:, None], earlier))
        pairs = {}
        while overlaps.max() >= CONFIG.least_overlap:
            patch, thing = np.unravel_index(overlaps.argmax(), overlaps.shape)
            pairs[int(patch)] = self._followed[thing]
            overlaps[patch] = overlaps[:, thing] = 0
        return pairs
