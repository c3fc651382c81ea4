"""Choosing what the network looks at. A look is costly, so each camera has a budget, and spends it on what is new.

The choice needs no model. So the looks can be stored, and words and thresholds can change with no second extraction.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vadkit.data.features import cells as layout
from vadkit.data.features.steps import NO_TRACK, TRACK, LookKind, look_record
from vadkit.scene.measuring.grid import CELL_PIXELS
from vadkit.scene.measuring.steps import CellCutter, GridStep
from vadkit.scene.measuring.tracks import Thing, ThingTracker, cells_under
from vadkit.video.cutting import MeasuredStep

LOOK_PIXELS = 160  # a side; 224 costs twice as much, and at 128 the network no longer knows a person who is down
SURE_SOLIDITY = 0.5  # below which a thing that has stopped may be a part of the background that a lamp has lit
WHOLE_BOX = 0.0, 0.0, 1.0, 1.0


@dataclass(frozen=True)
class LookConfig:
    """These decide the stored looks, so a change needs a new version of the steps."""

    looks_a_second: float = 0.4
    saved_looks: float = 5.0  # the most that a quiet spell saves up, and what a video starts with
    reserved_looks: float = 2.0  # which only what is urgent may spend
    crop_margin: float = 1.5  # times the thing's longer side
    least_crop: float = 0.2  # picture heights
    least_side: float = 0.05  # picture heights: the network can make nothing of a smaller thing
    full_side: float = 0.2  # above which size adds no worth
    upright_width: float = 0.6  # times its height: a thing that is no wider is upright
    group_width: float = 1.5  # and one that is wider may be several
    group_height: float = 0.33  # picture heights: unless it is this high, like one person who lies near the camera
    least_solidity: float = 0.25
    fast: float = 1.6  # times the usual speed of this camera's movers, which makes a look urgent
    tall: float = 2.0  # times their usual height over width, as a person is among cars; likewise
    usual_seconds: float = 30.0  # over which those are averaged
    mover_seconds: float = 1.5  # between the first two looks at a mover; each wait is twice the last
    overdue_seconds: float = 5.0  # by when any mover should have had them
    longest_mover_seconds: float = 6.0
    staying_seconds: float = 0.75  # after which a thing counts as stopped
    lively: float = 0.7  # times the usual speed: a group that mills about in one place has not stopped
    least_travel: float = 0.015  # picture heights, of a thing that came rather than appeared
    stopped_seconds: float = 1.5  # between the first two looks at it
    longest_stopped_seconds: float = 30.0
    whole_seconds: float = 8.0  # between looks at a whole picture that changes
    lost_whole_seconds: float = 1.1  # where there are no tracks, as when the camera moves
    still_whole_seconds: float = 60.0
    background_steps: int = 4  # between updates of the full-size background


CONFIG = LookConfig()


class _Wish(NamedTuple):
    worth: float  # 1 or more is urgent
    kind: LookKind
    thing: Thing | None = None
    part: np.ndarray | None = None  # the box to look at, where that is not the thing's


class _History(NamedTuple):
    """The looks of one kind at one thing."""

    looks: int = 0
    latest: float = -math.inf  # seconds


def _shrunk(part: np.ndarray) -> np.ndarray:
    while min(part.shape[:2]) >= 4 * LOOK_PIXELS:  # halving averages as INTER_AREA does, at a fraction of its cost
        part = cv2.resize(part, (part.shape[1] // 2, part.shape[0] // 2))
    method = cv2.INTER_AREA if min(part.shape[:2]) > LOOK_PIXELS else cv2.INTER_CUBIC
    return cv2.resize(part, (LOOK_PIXELS, LOOK_PIXELS), interpolation=method)


def crop(frame: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Cut a square around a box, whose sides are shares of the frame, and give it the network's size."""
    size = np.array(frame.shape[1::-1])
    corners = box.reshape(2, 2) * size
    side = max(CONFIG.crop_margin * np.ptp(corners, axis=0).max(), CONFIG.least_crop * size[1], 1)
    width, height = sides = np.minimum(round(side), size)
    left, top = (corners.mean(axis=0) - sides / 2).round().clip(0, size - sides).astype(int)
    return _shrunk(frame[top : top + height, left : left + width])


class LookChooser:
    """Says, step by step, which looks the budget allows."""

    def __init__(self) -> None:
        self._budget = CONFIG.saved_looks
        self._histories: dict[tuple[int, LookKind], _History] = {}
        self._usual_speed = self._usual_tallness = self._seconds_noted = 0.0
        self._has_changed = True  # since the last look at the whole picture

    def choose(self, step: GridStep, tracker: ThingTracker, *, is_last: bool) -> list[_Wish]:
        self._now, self._shape, self._cells = step.end, step.picture.shape[:2], step.cells
        seconds = step.end - step.start
        self._budget = min(CONFIG.saved_looks, self._budget + CONFIG.looks_a_second * seconds)
        self._has_changed |= step.moved
        things = [thing for thing in tracker.things if not thing.unseen_seconds and self._is_worth_a_look(thing)]
        stopped = [thing for thing in things if self._has_stopped(thing)]
        movers = [thing for thing in things if thing.seconds and thing not in stopped]
        self._note_movers(movers, seconds)
        wishes = [self._wish_for_whole(tracker.is_lost), *map(self._wish_for_mover, movers)]
        wishes += [] if tracker.is_lost else map(self._wish_for_stopped, stopped)
        best = max(wishes, key=lambda wish: wish.worth)
        needed = 1 if best.worth >= 1 else 1 + CONFIG.reserved_looks
        chosen = [best] if best.worth > 0 and self._budget >= needed else []
        if is_last:
            chosen += self._last_wishes(chosen, things)
        for wish in chosen:
            self._spend(wish)
        alive = {NO_TRACK, *(thing.id for thing in tracker.things)}
        self._histories = {key: history for key, history in self._histories.items() if key[0] in alive}
        return chosen

    def _history(self, kind: LookKind, thing: Thing | None) -> _History:
        return self._histories.get((thing.id if thing else NO_TRACK, kind), _History())

    def _spend(self, wish: _Wish) -> None:
        self._budget -= 1
        self._has_changed &= wish.kind is not LookKind.WHOLE
        looks = self._history(wish.kind, wish.thing).looks
        self._histories[wish.thing.id if wish.thing else NO_TRACK, wish.kind] = _History(looks + 1, self._now)

    def _sides(self, thing: Thing) -> np.ndarray:
        """Give its width and height, in picture heights."""
        return (thing.box[2:] - thing.box[:2]) / self._shape[0]

    def _is_worth_a_look(self, thing: Thing) -> bool:
        return bool(self._sides(thing).max() >= CONFIG.least_side and thing.solidity >= CONFIG.least_solidity)

    def _size(self, thing: Thing) -> float:
        """From 0 to 1."""
        return min(1.0, math.sqrt(self._sides(thing).prod()) / CONFIG.full_side)

    def _tallness(self, thing: Thing) -> float:
        width, height = self._sides(thing)
        return float(height / width)

    def _has_stopped(self, thing: Thing) -> bool:
        return thing.still_seconds >= CONFIG.staying_seconds and thing.speed <= CONFIG.lively * self._usual_speed

    def _note_movers(self, movers: list[Thing], seconds: float) -> None:
        if moving := [thing for thing in movers if thing.speed]:
            self._seconds_noted = min(self._seconds_noted + seconds, CONFIG.usual_seconds)
            share = min(1, seconds / self._seconds_noted)
            speed, tallness = np.median([(thing.speed, self._tallness(thing)) for thing in moving], axis=0).tolist()
            self._usual_speed += share * (speed - self._usual_speed)
            self._usual_tallness += share * (tallness - self._usual_tallness)

    def _is_due(self, history: _History, first_wait: float, longest_wait: float) -> bool:
        wait = min(first_wait * 2 ** min(history.looks - 1, 10), longest_wait)
        return self._now - history.latest >= wait

    def _wish_for_whole(self, is_lost: bool) -> _Wish:
        waited = self._now - self._history(LookKind.WHOLE, None).latest
        if is_lost:
            return _Wish(1.0 if waited >= CONFIG.lost_whole_seconds else 0.0, LookKind.WHOLE)
        wait = CONFIG.whole_seconds if self._has_changed else CONFIG.still_whole_seconds
        # In a busy scene it is put off, but not for ever.
        return _Wish(waited / wait / 2 if waited >= wait else 0.0, LookKind.WHOLE)

    def _wish_for_mover(self, thing: Thing) -> _Wish:
        history = self._history(LookKind.MOVER, thing)
        if not self._is_due(history, CONFIG.mover_seconds, CONFIG.longest_mover_seconds):
            return _Wish(0.0, LookKind.MOVER, thing)
        part, speed = self._fastest_part(thing)
        pace, size = speed / (CONFIG.fast * self._usual_speed + 1e-3), self._size(thing)
        is_entering = part[0] <= 0 or part[2] >= self._shape[1]
        if pace >= 1 and size > 1 / 3 and history.looks < 2 and not is_entering:
            return _Wish(1 + size * min(pace, 2) / 2, LookKind.MOVER, thing, part)
        is_tall = self._usual_tallness < 1 and self._tallness(thing) >= CONFIG.tall * max(self._usual_tallness, 0.75)
        if is_tall and thing.travelled >= CONFIG.least_travel and thing.seconds > 1 and history.looks < 2:
            return _Wish(2.0, LookKind.MOVER, thing)
        if not speed and size < 1:  # nothing in it could be followed
            return _Wish(0.0, LookKind.MOVER, thing)
        worth = 0.7 * size * min(1.0, 0.2 + pace) / math.sqrt(1 + history.looks)
        # What is small and slow gets its turn as well.
        if history.looks < 2 and thing.travelled >= CONFIG.least_travel:
            worth = max(worth, 0.9 * min(1.0, thing.seconds / CONFIG.overdue_seconds) ** 2)
        return _Wish(worth / 2 if is_entering else worth, LookKind.MOVER, thing, part)

    def _fastest_part(self, thing: Thing) -> tuple[np.ndarray, float]:
        """Give a box and its speed. People who overlap are one wide thing, of which a cyclist is the fast part."""
        width, height = thing.box[2:] - thing.box[:2]
        if width < CONFIG.group_width * height or height > CONFIG.group_height * self._shape[0]:
            return thing.box, thing.speed
        rows, columns = cells_under(thing.box)
        speeds = np.ascontiguousarray(self._cells[rows, columns, layout.SPEED])
        _, patches, extents, _ = cv2.connectedComponentsWithStats((speeds >= 0.7 * speeds.max()).view(np.uint8))
        left, top, across, down = extents[patches.flat[speeds.argmax()], :4] * CELL_PIXELS
        if across > width / 2:
            return thing.box, thing.speed
        middle = np.array([left + across / 2, top + down / 2]) + CELL_PIXELS * np.array([columns.start, rows.start])
        side = min(height, max(across, down) + 1.5 * CELL_PIXELS)
        corner = np.clip(middle - side / 2, thing.box[:2], thing.box[2:] - side)
        return np.concatenate([corner, corner + side]), max(thing.speed, float(speeds.max()))

    def _wish_for_stopped(self, thing: Thing) -> _Wish:
        """Two looks say what it is and that it stays so. If it may be the lit background, one at that comes between."""
        history = self._history(LookKind.STOPPED, thing)
        if self._now - history.latest > thing.still_seconds:  # it has moved since, as one who kneels and then falls
            history = self._histories[thing.id, LookKind.STOPPED] = _History(0, history.latest)
        width, height = self._sides(thing)
        # People who wait are common and upright, so whatever is lower comes first.
        worth = self._size(thing) * min(1.0, width / height)
        is_urgent = width > CONFIG.upright_width * height and thing.travelled >= CONFIG.least_travel
        shows_background = thing.solidity < SURE_SOLIDITY
        if history.looks and is_urgent and shows_background and not self._history(LookKind.EMPTY, thing).looks:
            return _Wish(1.3 + 2 * worth, LookKind.EMPTY, thing)
        if not self._is_due(history, CONFIG.stopped_seconds, CONFIG.longest_stopped_seconds):
            return _Wish(0.0, LookKind.STOPPED, thing)
        if history.looks < 2 and is_urgent:
            return _Wish(1 + 2 * worth + history.looks / 4, LookKind.STOPPED, thing)
        return _Wish(0.9 * worth if thing.travelled >= CONFIG.least_travel else worth / 2, LookKind.STOPPED, thing)

    def _last_wishes(self, chosen: list[_Wish], things: list[Thing]) -> list[_Wish]:
        """A recorder's clip often ends just after its event, so its end gets two looks beyond the budget."""
        wishes = [_Wish(1.0, LookKind.WHOLE)] if self._has_changed else []
        if things:
            largest = max(things, key=lambda thing: self._sides(thing).prod())
            has_stopped = self._has_stopped(largest)
            wishes.append(_Wish(1.0, LookKind.STOPPED if has_stopped else LookKind.MOVER, largest))
        taken = [wish.thing for wish in chosen]
        waits = [self._now - self._history(wish.kind, wish.thing).latest for wish in wishes]
        return [wish for wish, wait in zip(wishes, waits, strict=True) if wish.thing not in taken and wait > 0.7]


class LookCutter(CellCutter):
    """Adds to each step the things in it, and the pictures for the network."""

    def __init__(self, spare_cores: int = 0) -> None:
        super().__init__(spare_cores)
        self._tracker: ThingTracker | None = None
        self._chooser = LookChooser()
        self._steps = 0

    def complete(self, step: GridStep, measured: MeasuredStep, *, is_last: bool) -> MeasuredStep:
        if self._tracker is None:
            self._tracker = ThingTracker(step.picture)
        else:
            self._tracker.push(step)
        self._learn_background(step.frame, self._tracker)
        scale = np.tile(step.picture.shape[1::-1], 2).astype(np.float32)
        chosen = self._chooser.choose(step, self._tracker, is_last=is_last)
        looks, pictures = np.zeros(len(chosen), look_record(0)), []
        for look, (_, kind, thing, part) in zip(looks, chosen, strict=True):
            look["kind"], look["track"], look["box"] = kind, NO_TRACK, WHOLE_BOX
            if thing:
                look["track"], look["box"] = thing.id, (thing.box if part is None else part) / scale
            source = self._background if kind is LookKind.EMPTY else step.frame
            pictures.append(crop(source, look["box"]) if thing else _shrunk(source))
        return measured._replace(pictures=pictures, tracks=self._records(self._tracker, scale), looks=looks)

    def _learn_background(self, frame: np.ndarray, tracker: ThingTracker) -> None:
        """Keep the empty scene at full size, so that its crops are as sharp as the others."""
        if not self._steps or self._background.shape != frame.shape:
            self._background: np.ndarray = frame.copy()
        elif self._steps % CONFIG.background_steps == 0 and not tracker.is_lost:
            is_empty = cv2.resize(tracker.is_empty, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(frame, is_empty, self._background)
        self._steps += 1

    @staticmethod
    def _records(tracker: ThingTracker, scale: np.ndarray) -> np.ndarray:
        rows = [
            (
                0,
                thing.id,
                thing.box / scale,
                thing.speed,
                thing.seconds,
                thing.still_seconds,
                thing.travelled,
                thing.solidity,
            )
            for thing in (*tracker.movers, *tracker.stopped)
        ]
        if tracker.is_lost:
            rows.append((0, NO_TRACK, np.array(WHOLE_BOX), 0.0, 0.0, 0.0, 0.0, 1.0))
        return np.array(rows, TRACK)
