"""Incidents as they happen."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

from vadkit._io.paths import PathLike
from vadkit.data.clock_time import parse_start_time
from vadkit.data.detections.incident import Incident
from vadkit.eval.incidents import MERGE_SECONDS
from vadkit.inference.live_source import LiveSource, stretches
from vadkit.inference.predictor import open_predictor

log = logging.getLogger(__name__)


def follow(
    run: PathLike,
    source: PathLike,
    *,
    threshold: float | None = None,
    false_alarms_per_hour: float | None = None,
    min_seconds: float = 0.0,
    merge_seconds: float = MERGE_SECONDS,
    give_up_after: float = 60.0,
    ignore: Iterable[str | Sequence[float]] = (),
    events: str | Iterable[str] = (),
    start_time: str | datetime | None = None,
    weights: PathLike | Sequence[PathLike] | None = None,
    fps: float | None = None,
    device: str = "auto",
    engine: str = "auto",
) -> Iterator[dict[str, Any]]:
    """Watch a stream or a growing file, as `vadkit detect --follow` does.

    Args:
        run: A folder that `train` wrote.
        source: A stream's address, or a file that is still being written.
        threshold: The score that starts an incident. By default it is the run's own.
        false_alarms_per_hour: The rate to keep to on normal footage, instead of a threshold.
        min_seconds: Shorter incidents are dropped.
        merge_seconds: Incidents this close are one.
        give_up_after: The seconds to wait for more footage.
        events: More events to raise, in words, such as `a person climbing the fence`. It is `--event`.
        ignore: Regions (x, y, width, height), in pixels, to leave out besides those that the run was trained without.
        start_time: The time of day of the first frame, such as `2026-03-01 14:05:00`.
        weights: The backbone's checkpoint, if it has moved.
        fps: The frame rate of a raw stream.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        engine: What runs the backbone: `auto`, `torch` or `openvino`.

    Yields:
        Each incident twice: once when its `state` is `open`, and once when it is `closed`.
    """
    live, began = LiveSource(str(source), fps=fps, give_up_after=give_up_after), parse_start_time(start_time)
    predictor = open_predictor(
        run,
        threshold=threshold,
        false_alarms_per_hour=false_alarms_per_hour,
        min_seconds=min_seconds,
        merge_seconds=merge_seconds,
        ignore=ignore,
        events=events,
        weights=weights,
        device=device,
        engine=engine,
    )
    chosen, cut = predictor.threshold_for(), predictor.extractor.cut
    log.info("Threshold %.3g: %s.", chosen.rule.threshold, chosen.source)
    log.info("Following %s, with a delay of %s.", live.name, predictor.delay)

    def message(state: str, incident: Incident) -> dict[str, Any]:
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        return {"video": live.name, "state": state, **incident.to_row(began), "at": now}

    stream = predictor.camera_stream("")
    with closing(live.connections(cut)) as connections:
        for _, deliveries in stretches(connections):
            rows = predictor.extractor.rows(delivery.piece for delivery in deliveries)
            for step in stream.judge_live(rows, live.name):
                yield from (message("open", incident) for incident in step.opened)
                if step.closed:
                    yield message("closed", step.closed)
            yield from (message("closed", incident) for incident in stream.interrupt())
