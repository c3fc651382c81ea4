"""Opening the detections folders of earlier releases, one version at a time."""

from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from msgspec.structs import replace

from vadkit._io.documents import Count, checked
from vadkit._io.files import map_array
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident, IncidentKind
from vadkit.data.detections.neighbours import with_moved_neighbours
from vadkit.data.features.meta import Meta
from vadkit.data.features.store import array_path, read_meta
from vadkit.data.features.timeline import ASSUMED_FPS, CLIP_FRAMES, Row, Timeline

_FAULTS = "the camera is covered", "the camera was turned", "the picture is frozen"


class _IncidentRow(TypedDict):
    video: str
    start: float
    end: float
    start_frame: Count
    end_frame: Count
    score: float


class _FirstSummary(TypedDict):
    run: str
    threshold: float
    incidents: list[_IncidentRow]


def from_version_1(folder: Path, summary: dict[str, Any], ids: list[str]) -> dict[str, Footage]:
    """Version 1 had no records. Its scores, incidents and features tell what they would hold."""
    if not ids:
        return {}
    rows = checked(summary, _FirstSummary, folder, "Detect again into another --out.")["incidents"]
    fps = next((row["end_frame"] / row["end"] for row in rows if row["end"]), ASSUMED_FPS)
    videos = {}
    for video in ids:
        stores = [store for store in sorted(folder.glob("features/*")) if array_path(store, video).exists()]
        meta: Meta = read_meta(stores[0], video) if stores else {}
        frames = map_array(folder / "scores" / f"{video}.npy")
        timeline = Timeline.recorded(meta, Row.CLIP, -(-len(frames) // CLIP_FRAMES), len(frames)).at_rate(fps)
        videos[video] = Footage(
            id=video,
            run=summary["run"],
            threshold=summary["threshold"],
            source=meta.get("source", {}),
            features=[store.relative_to(folder).as_posix() for store in stores],
            row=Row.CLIP,
            borders=timeline.borders.tolist(),
            times=timeline.times.tolist(),
            scores=np.asarray(frames[::CLIP_FRAMES], float).tolist(),
        )
    for row in (row for row in rows if row["video"] in videos):
        spans: dict[str, Any] = {key: value for key, value in row.items() if key in Incident.__struct_fields__}
        videos[row["video"]].incidents.append(Incident(**spans, peak=(row["start"] + row["end"]) / 2))
    return videos


def from_version_2(footage: Footage, folder: Path) -> Footage:
    """Version 2 told a fault by its reason alone, and had absolute paths and no ids. A rank becomes a number."""
    incidents = []
    for incident in footage.incidents:
        kind = IncidentKind.FAULT if incident.reason in _FAULTS else IncidentKind.UNUSUAL
        known = replace(incident, kind=kind, camera=footage.camera)
        incidents.append(known.identified(footage.fingerprint + footage.id))
    return replace(with_moved_neighbours(footage, folder), incidents=incidents)
