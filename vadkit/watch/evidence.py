"""What is kept of an incident: a short video of a detections folder, with its excerpt, stills and features."""

import hashlib
import os
import re
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vadkit.alarms.tracker import Step
from vadkit.data.detections.folder import MEDIA
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.video.excerpts.packet_buffer import PacketBuffer
from vadkit.video.live.messages import Delivery
from vadkit.watch.outbox import Alert
from vadkit.watch.stores import Seen, timeline_of

LEAD_SECONDS, MOST_SECONDS = 5.0, 60.0
WATCHED_ID = re.compile(r"[^/]+/\d{8}-\d{6}-[0-9a-f]{4}")
_REMEMBERED_SECONDS = 30.0  # an incident may have begun well before its score reached the threshold


def _time_of_day(epoch: float, seconds: float) -> datetime:
    return datetime.fromtimestamp(epoch + seconds, UTC).astimezone()


class Moment(NamedTuple):
    step: Step
    seen: Seen


class Recent:
    """A camera's last half minute."""

    def __init__(self) -> None:
        self.buffer, self.epoch, self.moments = PacketBuffer(), 0.0, deque[Moment]()
        self.evidence: dict[str, Evidence] = {}  # by id, of the incidents under way, which get what comes too

    def identify(self, incident: Incident) -> Incident:
        """Give an incident the id that its video will have in the folder."""
        began = _time_of_day(self.epoch, incident.start)
        return replace(incident, id=f"{incident.camera}/{began:%Y%m%d-%H%M%S}-{os.urandom(2).hex()}")

    def _collecting(self) -> list["Evidence"]:
        return [evidence for evidence in self.evidence.values() if not evidence.is_full]

    def add_packets(self, delivery: Delivery) -> None:
        self.buffer = PacketBuffer(delivery.header, self.buffer.packets + delivery.packets)
        self.buffer, self.epoch = self.buffer.since(delivery.piece.start - _REMEMBERED_SECONDS), delivery.epoch
        for evidence in self._collecting():
            evidence.buffer.packets += delivery.packets

    def add(self, moment: Moment) -> None:
        self.moments.append(moment)
        while self.moments[0].step.start < moment.step.start - _REMEMBERED_SECONDS:
            self.moments.popleft()
        for evidence in self._collecting():
            evidence.moments.append(moment)


class Evidence:
    def __init__(self, incident: Incident, recent: Recent) -> None:
        self.id, self._epoch, self._raised_by = incident.id, recent.epoch, recent.moments[-1].step
        self.saved_until = incident.end
        self._name = f"{MEDIA}/{hashlib.sha256(self.id.encode()).hexdigest()[:20]}"
        self.buffer = recent.buffer.since(max(incident.start - LEAD_SECONDS, recent.moments[0].step.start))
        begins = min(incident.start, self.buffer.packets[0].seconds if self.buffer.packets else incident.start)
        self.moments = [each for each in recent.moments if each.step.end > begins + 1e-3]
        self._stills: dict[float, bytes | None] = {}

    @property
    def is_full(self) -> bool:
        return self.moments[-1].step.end - self._raised_by.start >= MOST_SECONDS

    def _shown(self, incident: Incident) -> list[Step]:
        """Choose the steps for the stills: the one that raised the alert, the highest and the last."""
        steps = [step for step, _ in self.moments if incident.start <= step.start < incident.end] or [self._raised_by]
        return [self._raised_by, max(steps, key=lambda step: step.score), steps[-1]]

    def still(self, place: int, incident: Incident) -> tuple[str, bytes | None]:
        step = self._shown(incident)[place]
        if step.start not in self._stills:
            self._stills[step.start] = self.buffer.still(_middle(step), step.box, self.moments[0].seen.row.size)
        return f"{self._name}-{place}.jpg", self._stills[step.start]

    def alert(self, state: str, incident: Incident, folder: Path, still: str | None, excerpt: str | None) -> Alert:
        time = _time_of_day(self._epoch, incident.start if state == "start" else incident.end)
        return {
            "id": f"{incident.id}/{state}",
            "camera": incident.camera,
            "state": state,
            "time": time.isoformat(timespec="milliseconds"),
            "score": incident.score,
            "box": list(incident.box) if incident.box else None,
            "kind": incident.kind.value,
            "reason": incident.reason,
            "thing": incident.thing,
            "incident": incident.id,
            "seconds": round(incident.end - incident.start, 3),
            "still": str(folder / still) if still else None,
            "excerpt": str(folder / excerpt) if excerpt else None,
        }

    def record(
        self, incident: Incident, *, run: str, threshold: float, features: list[str]
    ) -> tuple[Footage, dict[str, bytes]]:
        """Give its video as it stands, with the media by their paths."""
        seen, zero = [each.seen for each in self.moments], self.moments[0].step.start
        timeline, files, stills = timeline_of(seen), {}, []
        for place, step in enumerate(self._shown(incident)):
            path, still = self.still(place, incident)
            if still:
                files[path] = still
                stills.append((path, _middle(step) - zero))
        start, end = round(max(0.0, incident.start - zero), 6), round(incident.end - zero, 6)
        start_frame, end_frame = timeline.frames_at([start, end]).tolist()
        stored = replace(incident.timed_from(zero, 0), start=start, end=end, stills=tuple(stills))
        stored = replace(stored, start_frame=start_frame, end_frame=end_frame)
        if excerpt := self.buffer.until(seen[-1].row.end).excerpt():
            ending, content = excerpt
            files[self._name + ending] = content
            excerpt_start = round(self.buffer.packets[0].seconds - zero, 6)
            stored = replace(
                stored, excerpt=self._name + ending, excerpt_start=excerpt_start, excerpt_end=float(timeline.times[-1])
            )
        footage = Footage(
            id=self.id,
            camera=incident.camera,
            run=run,
            threshold=threshold,
            features=features,
            began=_time_of_day(self._epoch, zero),
            size=seen[0].row.size,
            row=timeline.row,
            borders=timeline.borders.tolist(),
            times=timeline.times.tolist(),
            scores=[each.step.score for each in self.moments],
            incidents=[stored],
        )
        return footage, files


def _middle(step: Step) -> float:
    return (step.start + step.end) / 2
