"""Detections folders made straight from records, since extraction is costly."""

import numpy as np

from vadkit._io.folders import staged
from vadkit.data.detections.folder import SUMMARY_FILE, claim_detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Incident
from vadkit.data.features.timeline import Row

FPS = 25
SUMMARY = {"threshold": 0.5, "threshold_source": "given", "model": "scene", "run": "run", "warnings": [], "failed": {}}


def footage(video, *spans, seconds=60, **fields):
    """Give a video with a row a second, and an incident at each (start, end, score)."""
    scores = np.full(seconds, 0.1)
    for start, end, score in spans:
        scores[int(start) : int(end)] = score
    incidents = [
        Incident(
            start=start, end=end, start_frame=int(start * FPS), end_frame=int(end * FPS), score=score, peak=start + 0.5
        ).identified(video)
        for start, end, score in spans
    ]
    times = list(map(float, range(seconds + 1)))
    fields = {"camera": video.rpartition("/")[0], "run": "run", "threshold": 0.5, "row": Row.STEP} | fields
    borders = list(range(0, seconds * FPS + 1, FPS))
    return Footage(id=video, borders=borders, times=times, scores=scores.tolist(), incidents=incidents, **fields)


def write_detections(folder, *videos):
    with claim_detections(folder) as detections, staged(folder, SUMMARY_FILE) as stage:
        detections.summary = dict(SUMMARY)
        for each in videos:
            detections.add(each)
        detections.write(stage)
    detections.unwritten.clear()
    return detections
