"""What is kept of an incident: a short video of a detections folder, with its excerpt, stills and features."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from vadkit.alarms.tracker import Step
from vadkit.data.detections.folder import MEDIA
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.extract.streaming import FeatureRow
from vadkit.video.excerpts.packet_buffer import PacketBuffer
from vadkit.video.live.messages import Delivery
from vadkit.watch.outbox import Alert
from vadkit.watch.runs import LoadedRun
from vadkit.watch.stores import evidence_stores, timeline_of

LEAD_SECONDS, MOST_SECONDS = 5.0, 60.0
WATCHED_ID = re.compile(r"[^/]+/\d{8}-\d{6}-[0-9a-f]{4}")
REMEMBERED_SECONDS = 30.0  # an incident may have begun well before its score reached the threshold


def time_of_day(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time, UTC).astimezone()


def new_video_id(camera: str, unix_time: float) -> str:
    return f"{camera}/{time_of_day(unix_time):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"


def media_stem(video: str) -> str:
    return f"{MEDIA}/{hashlib.sha256(video.encode()).hexdigest()[:20]}"


def alert_of(
    state: str, incident: Incident, epoch: float, folder: Path, still: str | None, excerpt: str | None = None
) -> Alert:
    """`epoch` is the Unix time of the incident's second 0. The files are paths below `folder`."""
    time = time_of_day(epoch + (incident.start if state == "start" else incident.end))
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


class Moment(NamedTuple):
    step: Step
    row: FeatureRow


def footage_of(video: str, moments: Sequence[Moment], epoch: float, loaded: LoadedRun) -> Footage:
    """Describe some consecutive moments as a video without incidents."""
    assert loaded.predictor
    timeline = timeline_of([each.row for each in moments])
    return Footage(
        id=video,
        camera=loaded.choice.settings.name,
        run=loaded.choice.run,
        threshold=loaded.predictor.threshold_for().rule.threshold,
        features=evidence_stores(loaded.extractor),
        began=time_of_day(epoch + moments[0].step.start),
        size=moments[0].row.size,
        row=timeline.row,
        borders=timeline.borders.tolist(),
        times=timeline.times.tolist(),
        scores=[each.step.score for each in moments],
    )


class RecentFootage:
    """A camera's last half minute."""

    def __init__(self) -> None:
        self.buffer, self.moments = PacketBuffer(), deque[Moment]()
        self.epoch = 0.0  # the Unix time of the camera's second 0
        self.evidence: dict[str, Evidence] = {}  # by id, of the incidents under way, which get what comes too

    def identify(self, incident: Incident) -> Incident:
        """Give an incident the id that its video will have in the folder."""
        return replace(incident, id=new_video_id(incident.camera, self.epoch + incident.start))

    def _collecting(self) -> list["Evidence"]:
        return [evidence for evidence in self.evidence.values() if not evidence.is_full]

    def add_packets(self, delivery: Delivery) -> None:
        joined = PacketBuffer(delivery.header, self.buffer.packets + delivery.packets)
        self.buffer, self.epoch = joined.since(delivery.piece.start - REMEMBERED_SECONDS), delivery.epoch
        for evidence in self._collecting():
            evidence.buffer.packets += delivery.packets

    def add(self, moment: Moment) -> None:
        self.moments.append(moment)
        while self.moments[0].step.start < moment.step.start - REMEMBERED_SECONDS:
            self.moments.popleft()
        for evidence in self._collecting():
            evidence.moments.append(moment)


class Evidence:
    def __init__(self, incident: Incident, recent: RecentFootage) -> None:
        self.id, self.epoch, self._raised_by = incident.id, recent.epoch, recent.moments[-1].step
        self.saved_until = incident.end
        self.is_saved_in_full = False
        self.buffer = recent.buffer.since(max(incident.start - LEAD_SECONDS, recent.moments[0].step.start))
        begins = min(incident.start, self.buffer.packets[0].seconds if self.buffer.packets else incident.start)
        self.moments = [each for each in recent.moments if each.step.end > begins + 1e-3]
        self._stills: dict[float, bytes | None] = {}

    @property
    def is_full(self) -> bool:
        return self.moments[-1].step.end - self._raised_by.start >= MOST_SECONDS

    @property
    def zero(self) -> float:
        """The camera's second at which its video begins."""
        return self.moments[0].step.start

    def _shown(self, incident: Incident) -> list[Step]:
        """Choose the steps for the stills: the one that raised the alert, the highest and the last."""
        steps = [step for step, _ in self.moments if incident.start <= step.start < incident.end] or [self._raised_by]
        return [self._raised_by, max(steps, key=lambda step: step.score), steps[-1]]

    def still(self, place: int, incident: Incident) -> tuple[str, bytes | None]:
        step = self._shown(incident)[place]
        if step.start not in self._stills:
            self._stills[step.start] = self.buffer.still(_middle(step), step.box, self.moments[0].row.size)
        return f"{media_stem(self.id)}-{place}.jpg", self._stills[step.start]

    def record(self, incident: Incident, loaded: LoadedRun) -> tuple[Footage, dict[str, bytes]]:
        """Give its video as it stands, with the media by their paths."""
        footage, zero = footage_of(self.id, self.moments, self.epoch, loaded), self.zero
        files, stills = {}, []
        for place, step in enumerate(self._shown(incident)):
            path, still = self.still(place, incident)
            if still:
                files[path] = still
                stills.append((path, _middle(step) - zero))
        start, end = round(max(0.0, incident.start - zero), 6), round(incident.end - zero, 6)
        start_frame, end_frame = footage.timeline.frames_at([start, end]).tolist()
        stored = replace(incident.timed_from(zero, 0), start=start, end=end, stills=tuple(stills))
        stored = replace(stored, start_frame=start_frame, end_frame=end_frame)
        if excerpt := self.buffer.until(self.moments[-1].row.end).excerpt():
            ending, content = excerpt
            path = media_stem(self.id) + ending
            files[path] = content
            excerpt_start = round(self.buffer.packets[0].seconds - zero, 6)
            stored = replace(stored, excerpt=path, excerpt_start=excerpt_start, excerpt_end=footage.times[-1])
        footage.incidents = [stored]
        return footage, files


def _middle(step: Step) -> float:
    return (step.start + step.end) / 2
