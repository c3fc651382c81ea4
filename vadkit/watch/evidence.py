"""What is kept of an incident: a short video of a detections folder, with its excerpt, stills and features."""

import hashlib
import os
import re
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from vadkit.data.detections.folder import MEDIA
from vadkit.data.detections.footage import Footage, Found
from vadkit.eval.tracking import Incident, Step
from vadkit.video.excerpts.packet_buffer import PacketBuffer as Reel
from vadkit.video.live.messages import Delivery
from vadkit.watch.outbox import Alert
from vadkit.watch.stores import Seen, timeline_of

LEAD_SECONDS, MOST_SECONDS = 5.0, 60.0
WATCHED_ID = re.compile(r"[^/]+/\d{8}-\d{6}-[0-9a-f]{4}")
_REMEMBERED_SECONDS = 30.0  # an incident may have begun well before its score reached the threshold


class Moment(NamedTuple):
    step: Step
    seen: Seen


class Recent:
    """A camera's last half minute."""

    def __init__(self) -> None:
        self.reel, self.epoch, self.moments = Reel(), 0.0, deque[Moment]()
        self.evidence: Evidence | None = None  # of the incident under way, which gets what comes too

    def add_packets(self, delivery: Delivery) -> None:
        self.reel = Reel(delivery.header, self.reel.packets + delivery.packets)
        self.reel, self.epoch = self.reel.since(delivery.piece.start - _REMEMBERED_SECONDS), delivery.epoch
        if self.evidence and not self.evidence.is_full:
            self.evidence.reel.packets += delivery.packets

    def add(self, moment: Moment) -> None:
        self.moments.append(moment)
        while self.moments[0].step.start < moment.step.start - _REMEMBERED_SECONDS:
            self.moments.popleft()
        if self.evidence and not self.evidence.is_full:
            self.evidence.moments.append(moment)


class Evidence:
    def __init__(self, camera: str, incident: Incident, recent: Recent) -> None:
        self._camera, self._epoch, self._raised_by = camera, recent.epoch, recent.moments[-1].step
        self.id = f"{camera}/{self._time(incident.start):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        self._name = f"{MEDIA}/{hashlib.sha256(self.id.encode()).hexdigest()[:20]}"
        self.reel = recent.reel.since(max(incident.start - LEAD_SECONDS, recent.moments[0].step.start))
        begins = min(incident.start, self.reel.packets[0].seconds if self.reel.packets else incident.start)
        self.moments = [each for each in recent.moments if each.step.end > begins + 1e-3]
        self._stills: dict[float, bytes | None] = {}

    @property
    def is_full(self) -> bool:
        return self.moments[-1].step.end - self._raised_by.start >= MOST_SECONDS

    def _time(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(self._epoch + seconds, UTC).astimezone()

    def _shown(self, incident: Incident) -> list[Step]:
        """Choose the steps for the stills: the one that raised the alert, the highest and the last."""
        steps = [step for step, _ in self.moments if incident.start <= step.start < incident.end]
        return [self._raised_by, max(steps, key=lambda step: step.score), steps[-1]]

    def still(self, place: int, incident: Incident) -> tuple[str, bytes | None]:
        step = self._shown(incident)[place]
        if step.start not in self._stills:
            self._stills[step.start] = self.reel.still(_middle(step), step.box, self.moments[0].seen.row.size)
        return f"{self._name}-{place}.jpg", self._stills[step.start]

    def alert(self, state: str, incident: Incident, folder: Path, still: str | None, excerpt: str | None) -> Alert:
        start, end = (self._time(each).isoformat(timespec="milliseconds") for each in (incident.start, incident.end))
        return {
            **{"id": f"{self.id}/{state}", "camera": self._camera, "state": state},
            **{"time": start if state == "start" else end, "score": incident.score},
            **{"box": incident.box and list(incident.box), "reason": incident.reason},
            **{"incident": self.id, "seconds": round(incident.end - incident.start, 3)},
            **{"still": still and str(folder / still), "excerpt": excerpt and str(folder / excerpt)},
        }

    def record(self, incident: Incident, **about: object) -> tuple[Footage, dict[str, bytes]]:
        """Give its video as it stands, with the media by their paths. `about` has more fields of the video."""
        seen, zero = [each.seen for each in self.moments], self.moments[0].step.start
        timeline, files, shown = timeline_of(seen), {}, self._shown(incident)
        start, end = round(max(0.0, incident.start - zero), 6), round(incident.end - zero, 6)
        start_frame, end_frame = timeline.frames_at([start, end]).tolist()
        spans = {"start": start, "end": end, "start_frame": start_frame, "end_frame": end_frame}
        found: Found = msgspec.structs.replace(incident.found(_middle(shown[1]) - zero), **spans)
        for place, step in enumerate(shown):
            path, still = self.still(place, incident)
            if still:
                files[path] = still
                found.stills.append((path, _middle(step) - zero))
        if excerpt := self.reel.until(seen[-1].row.end).excerpt():
            found.excerpt, found.excerpt_start = self._name + excerpt[0], round(self.reel.packets[0].seconds - zero, 6)
            files[found.excerpt] = excerpt[1]
        own = {
            **{"id": self.id, "camera": self._camera, "began": self._time(zero), "size": seen[0].row.size},
            **{"row": timeline.row, "borders": timeline.borders.tolist(), "times": timeline.times.tolist()},
            **{"scores": [each.step.score for each in self.moments], "incidents": [found]},
        }
        return Footage(**own, **about), files  # type: ignore[arg-type]


def _middle(step: Step) -> float:
    return (step.start + step.end) / 2
