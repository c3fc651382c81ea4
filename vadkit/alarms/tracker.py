"""The tracker: from one camera's scored steps to its incidents, as the steps come.

Faults, each named event and the merely unusual are followed side by side, so that none can silence another.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from vadkit.data.detections.incident import Box, Incident, IncidentKind
from vadkit.eval.incidents import Rule


class Alarm(NamedTuple):
    """A fault or a named event, which a model judges by a threshold of its own. It is repeated for as long as it holds.

    Attributes:
        kind: `fault` or `event`.
        reason: What it is, in words. Events with different reasons are different incidents.
        score: How strong it is at this step.
        box: Where it is.
        thing: What it concerns, such as `a person`.
        is_confirmed: Whether it has reached its threshold. Its incident then starts where the alarm first came.
        is_blinding: Whether the picture is of no use meanwhile, so that nothing in it counts as unusual.
    """

    kind: IncidentKind
    reason: str
    score: float
    box: Box | None = None
    thing: str | None = None
    is_confirmed: bool = True
    is_blinding: bool = False


class Step(NamedTuple):
    """A row of features, with what the model made of it. Not every model says where, why or what."""

    start: float
    end: float
    start_frame: int
    end_frame: int
    score: float
    box: Box | None = None  # the most unusual place, however low its score
    reason: str | None = None
    map: np.ndarray | None = None  # (rows, columns)
    thing: str | None = None
    alarms: tuple[Alarm, ...] = ()
    is_before_gap: bool = False  # whether footage is missing between its end and the next step's start
    incidents: tuple[Incident, ...] = ()  # those that it belongs to, as far as they have come; the most pressing first
    opened: tuple[Incident, ...] = ()  # those that are to be alerted now
    closed: Incident | None = None  # one that is now known to be over

    @property
    def incident(self) -> Incident | None:
        """The most pressing incident that it belongs to."""
        return self.incidents[0] if self.incidents else None


class _Trail:
    """The steps of one cause, as they grow into an incident."""

    def __init__(self) -> None:
        self.incident: Incident | None = None  # the stretches that were confirmed, which may still be joined
        self.is_growing = False  # whether the latest step is part of it
        self._unconfirmed: Incident | None = None

    def extend(self, step: Incident, *, is_confirmed: bool) -> None:
        stretch = self._unconfirmed.followed_by(step) if self._unconfirmed else step
        self.is_growing = self.is_growing or is_confirmed
        self._unconfirmed = None if self.is_growing else stretch
        if self.is_growing:
            self.incident = self.incident.followed_by(stretch) if self.incident else stretch

    def pause(self) -> None:
        self.is_growing, self._unconfirmed = False, None


_Cause = tuple[IncidentKind, str]
_UNUSUAL: _Cause = IncidentKind.UNUSUAL, ""
_FAULT: _Cause = IncidentKind.FAULT, ""


class Tracker:
    """Its unusual incidents are the spans that `Rule.find` gives for a whole curve without faults or gaps.

    Args:
        rule: When a score makes an incident, and how incidents of every kind are merged and dropped.
            It may be replaced between steps, as may `lag_rows`.
        identify: Gives an incident its id, when it opens.
        camera: The name that the incidents carry.
        lag_rows: How many later rows a live score waits for.
    """

    def __init__(
        self, rule: Rule, identify: Callable[[Incident], Incident], camera: str = "", lag_rows: int = 0
    ) -> None:
        self.rule, self._identify, self._camera, self.lag_rows = rule, identify, camera, lag_rows
        self._trails: dict[_Cause, _Trail] = {}
        self._doubted: list[Step] = []  # steps that may turn out to be the start of a fault
        self._is_blind = False
        self._opened: list[Incident] = []
        self._closed: deque[Incident] = deque()

    def add(self, step: Step) -> Step:
        """Give the step with its `incidents`, and with any that it has `opened` or `closed`."""
        alert_time = step.end + self.lag_rows * (step.end - step.start)
        self._follow_alarms(step, alert_time)
        self._follow_score(step, alert_time)
        growing = [trail.incident for trail in self._trails.values() if trail.is_growing]
        incidents = [each for each in growing if each and each.alerted is not None]
        incidents.sort(key=lambda incident: list(IncidentKind).index(incident.kind))
        if step.is_before_gap:
            self._close_all()
        opened, self._opened = self._opened, []
        # Where two end at once, the second is told with the next step.
        closed = self._closed.popleft() if self._closed else None
        return step._replace(incidents=tuple(incidents), opened=tuple(opened), closed=closed)

    def finish(self) -> list[Incident]:
        """End the footage, and give the incidents that no step has closed."""
        for step in self._doubted:
            self._follow_unusual(step, self._doubted[-1].end)
        self._close_all()
        closed = list(self._closed)
        self._closed.clear()
        self._opened = []
        return closed

    def _follow_alarms(self, step: Step, alert_time: float) -> None:
        alarms = {_FAULT if each.kind is IncidentKind.FAULT else (each.kind, each.reason): each for each in step.alarms}
        for cause in [cause for cause in self._trails if cause != _UNUSUAL and cause not in alarms]:
            self._pause(cause, step.end)
        for cause, alarm in alarms.items():
            self._extend(cause, step, alarm, alert_time)

    def _follow_score(self, step: Step, alert_time: float) -> None:
        """What covers a lens or turns a camera is unusual too, but it is reported once, as the fault."""
        blinding = [alarm for alarm in step.alarms if alarm.is_blinding]
        fault = self._trails.get(_FAULT)
        has_fault = fault is not None and fault.incident is not None
        self._is_blind = has_fault and (self._is_blind or bool(blinding))
        if self._is_blind:
            self._doubted = []
            self._pause(_UNUSUAL, step.end)
            return
        self._doubted.append(step)
        if not blinding or step.is_before_gap:
            for due in self._doubted:
                self._follow_unusual(due, alert_time)
            self._doubted = []

    def _follow_unusual(self, step: Step, alert_time: float) -> None:
        if not self.rule.holds(step.score):
            self._pause(_UNUSUAL, step.end)
            return
        is_confirmed = step.score >= self.rule.threshold
        alarm = Alarm(IncidentKind.UNUSUAL, step.reason or "", step.score, step.box, step.thing, is_confirmed)
        self._extend(_UNUSUAL, step, alarm, alert_time)

    def _extend(self, cause: _Cause, step: Step, alarm: Alarm, alert_time: float) -> None:
        own = Incident(
            kind=alarm.kind,
            camera=self._camera,
            start=step.start,
            end=step.end,
            start_frame=step.start_frame,
            end_frame=step.end_frame,
            score=alarm.score,
            peak=(step.start + step.end) / 2,
            box=alarm.box,
            reason=alarm.reason or None,
            thing=alarm.thing,
            track=((round(step.start, 3), *alarm.box),) if alarm.box else (),
        )
        trail = self._trails.setdefault(cause, _Trail())
        trail.extend(own, is_confirmed=alarm.is_confirmed)
        incident = trail.incident
        if incident and incident.alerted is None and self.rule.is_long_enough(incident.end - incident.start):
            trail.incident = self._identify(replace(incident, alerted=alert_time))
            self._opened.append(trail.incident)

    def _pause(self, cause: _Cause, now: float) -> None:
        if trail := self._trails.get(cause):
            trail.pause()
            if trail.incident is None or self.rule.is_apart(now - trail.incident.end):
                self._close(cause)

    def _close(self, cause: _Cause) -> None:
        incident = self._trails.pop(cause).incident
        if incident and incident.alerted is not None:
            self._closed.append(incident)

    def _close_all(self) -> None:
        for cause in list(self._trails):
            self._close(cause)
        self._doubted, self._is_blind = [], False
