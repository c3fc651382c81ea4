"""A whole detection: features, scores, incidents and the report."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vadkit._io.addresses import is_hub_address, safe_address
from vadkit._io.paths import PathLike, as_paths
from vadkit._runtime.machine import small_arrays_on_one_thread
from vadkit._runtime.progress import progress_bar
from vadkit.alarms.thresholds import Threshold
from vadkit.data.cameras import Camera, camera_among
from vadkit.data.clock_time import Recorded, join_consecutive, parse_start_time
from vadkit.data.detections.folder import claim_detections, write_frames
from vadkit.data.features.timeline import ASSUMED_FPS, Row
from vadkit.errors import VadkitError, some
from vadkit.eval.incidents import MERGE_SECONDS
from vadkit.extract.settings import check_fps
from vadkit.inference.camera_stream import UNFAMILIAR
from vadkit.inference.head_start import HeadStart
from vadkit.inference.inputs import Inputs, extract_inputs, open_inputs, sources_in
from vadkit.inference.predictor import Predictor, open_predictor
from vadkit.inference.recordings import Recording, score_recording
from vadkit.inference.results import add_results, footage_of
from vadkit.inference.true_events import evaluate_recordings
from vadkit.mil.video_model import VideoPart
from vadkit.video.sources import Source

# No threshold that is of use flags so much of so long a stretch.
_MUCH_FLAGGED, _LONG_SECONDS = 0.4, 60.0


def detect(
    run: PathLike,
    videos: PathLike | Sequence[PathLike],
    *,
    out: PathLike = "detections",
    threshold: float | None = None,
    false_alarms_per_hour: float | None = None,
    min_seconds: float = 0.0,
    merge_seconds: float = MERGE_SECONDS,
    labels: PathLike | Sequence[PathLike] | None = None,
    maps: bool = False,
    excerpts: bool = True,
    ignore: Iterable[str | Sequence[float]] = (),
    events: str | Iterable[str] = (),
    start_time: str | datetime | None = None,
    weights: PathLike | Sequence[PathLike] | None = None,
    fps: float | None = None,
    device: str = "auto",
    engine: str = "auto",
    progress: bool = True,
) -> dict[str, Any]:
    """Find the incidents in new footage and write a report on them, as `vadkit detect` does.

    Args:
        run: A folder that `train` wrote.
        videos: Video files, folders of them, or a store with the run's recipe.
        out: The folder to add to. Only footage that is scored again has its results replaced.
        threshold: The score that starts an incident. By default it is the run's own.
        false_alarms_per_hour: The rate to keep to on normal footage, instead of a threshold.
        min_seconds: Shorter incidents are dropped.
        merge_seconds: Incidents this close are one.
        labels: Files with the true events, to count those that are found.
        maps: Whether to write each video's score maps. It needs a `scene` run.
        excerpts: Whether to write stills and excerpts for the report.
        events: More events to raise, in words, such as `a person climbing the fence`. It is `--event`.
        ignore: Regions (x, y, width, height), in pixels, to leave out besides those that the run was trained without.
        start_time: The time of day of each camera's first frame, such as `2026-03-01 14:05:00`.
        weights: The backbone's checkpoint, if it has moved.
        fps: The frame rate of frame folders, raw streams and imported features.
        device: `auto`, `cpu`, `cuda` or GPUs, such as `cuda:0,cuda:1`.
        engine: What runs the backbone: `auto`, `torch` or `openvino`.
        progress: Whether to show progress bars.

    Returns:
        What `--json` prints: the `incidents` of these inputs, highest score first, the `threshold`, `warnings`, what
        `failed`, and the folder's other videos, which are `kept`.
    """
    check_fps(fps)
    paths, folder, began = as_paths(videos), Path(out), parse_start_time(start_time)
    local = [Path(run), *(path for path in paths if not is_hub_address(path)), *as_paths(labels)]
    if missing := [safe_address(path) for path in local if not path.exists()]:
        raise VadkitError(f"{some(missing)}: no such file or folder. A stream's address needs --follow.")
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
    if maps and not predictor.model.has_maps:
        raise VadkitError(f"{run}: sees no places, so it has no --maps. Train on --backbone scene.")
    if any(folder.resolve().is_relative_to(path.resolve()) for path in paths):
        raise VadkitError(f"{folder}: lies inside the input, where its excerpts would pass for footage. Give --out.")
    inputs = open_inputs(predictor.run, paths)
    chosen = predictor.threshold_for(inputs.store.row if inputs else Row.CLIP)
    backbones = [] if inputs else predictor.backbones
    with (
        claim_detections(folder) as detections,
        TemporaryDirectory(prefix=".maps", dir=folder) as scratch,
        small_arrays_on_one_thread() if predictor.model.reads is Row.STEP else nullcontext(),
    ):
        head_start = None
        if inputs is None:
            sources = sources_in(paths)
            head_start = _head_start(predictor, sources, keep_maps=maps)
            listeners = {sources[0]: head_start.add} if head_start else {}
            inputs = extract_inputs(
                sources, backbones, folder / "features", fps=fps, listeners=listeners, progress=progress
            )
        recordings = []
        map_files: dict[str, Path] = {}
        for recording in _score_all(predictor, inputs, began, fps, head_start, keep_maps=maps, progress=progress):
            recordings.append(recording)
            if maps:
                map_files |= _write_maps(recording, Path(scratch))
        if not recordings:
            raise VadkitError(next(iter(inputs.failed.values()), f"{inputs.store.path}: holds no finished video."))
        _warn_of_unfamiliar(recordings, inputs)
        figures = evaluate_recordings(recordings, inputs.store, as_paths(labels), chosen.rule) if labels else None
        summary = {**_summary(predictor, chosen, inputs), "events": figures}
        scored = footage_of(recordings, inputs, folder, summary["run"], summary["threshold"])
        return add_results(
            detections, scored, summary, given=paths, maps=map_files, excerpts=excerpts, progress=progress
        )


def _head_start(predictor: Predictor, sources: Sequence[Source], *, keep_maps: bool) -> HeadStart | None:
    """Of several videos, one may turn out to continue another, so only a single video is scored as it is extracted."""
    if len(sources) != 1 or predictor.model.reads is not Row.STEP:
        return None
    camera = camera_among(predictor.model.cameras, sources[0].id, str(sources[0].path))
    return HeadStart(predictor.camera_stream(camera, stored=Row.STEP).new_scorer, keeps_maps=keep_maps)


def _summary(predictor: Predictor, chosen: Threshold, inputs: Inputs) -> dict[str, Any]:
    return {
        **chosen.to_json(),
        "release": chosen.rule.release,
        "threshold_source": chosen.source,
        "min_seconds": chosen.rule.min_seconds,
        "merge_seconds": chosen.rule.merge_seconds,
        "model": predictor.run.config["model"],
        "run": str(predictor.run.path),
        "extracted": inputs.extracted,
        "warnings": [*filter(None, [chosen.warning]), *inputs.warnings],
        "failed": inputs.failed,
    }


def _write_maps(recording: Recording, folder: Path) -> dict[str, Path]:
    files = {video.id: folder / f"{video.id}.npy" for video in recording.videos}
    for video in recording.videos:
        frames = math.gcd(*np.diff(video.timeline.borders).tolist())  # as coarse as gives each frame its step's map
        write_frames(files[video.id], video.maps, video.timeline, frames)
        video.maps = np.empty(0)
    return files


def _timed_videos(predictor: Predictor, inputs: Inputs, fps: float | None) -> dict[str, VideoPart]:
    store, parts = inputs.store, {}
    for video in inputs.videos:
        try:
            part = VideoPart.whole(store, video, predictor.model.reads, Camera())
            if not part.timeline.fits:
                raise VadkitError(
                    f"{store.files(video)[0]}: has {len(part)} {part.timeline.row}s, which do not fit the video's "
                    f"{part.timeline.frames:,} frames. Delete it, and extract the video again."
                )
            parts[video] = part
        except VadkitError as error:
            inputs.failed[video] = str(error)
    if not all(part.timeline.frames for part in parts.values()):
        raise VadkitError(f"{store.path}: is pooled, and the videos' lengths are unknown. Give clips.")
    if untimed := [video for video, part in parts.items() if not (part.timeline.clock or fps)]:
        inputs.warn(f"{some(untimed, 3)}: the frame rate is unknown, so times assume {ASSUMED_FPS:g}. Give --fps.")
    return {video: replace(part, timeline=part.timeline.at_rate(fps or ASSUMED_FPS)) for video, part in parts.items()}


def _score_all(
    predictor: Predictor,
    inputs: Inputs,
    began: datetime | None,
    fps: float | None,
    head_start: HeadStart | None,
    *,
    keep_maps: bool,
    progress: bool,
) -> Iterator[Recording]:
    """Add to the inputs' failures and warnings."""
    parts, recorded = _timed_videos(predictor, inputs, fps), []
    for video, part in parts.items():
        meta = inputs.store.meta(video)
        path = meta.get("source", {}).get("path", video)
        recorded.append(Recorded(video, path, meta.get("created"), float(part.timeline.times[-1]), part.size))
    waiting = join_consecutive(recorded, began)[::-1]
    with progress_bar("Scoring", total=len(parts), unit="videos", show=progress) as bar:
        while waiting:
            videos = waiting.pop()
            try:
                joined = [parts[video] for video in videos]
                yield score_recording(predictor, joined, videos, keep_maps=keep_maps, head_start=head_start)
                bar.update(len(videos))
            except VadkitError as error:
                if len(videos) > 1:  # so that one bad video fails alone
                    waiting += [{video: time} for video, time in videos.items()]
                else:
                    inputs.failed.update(dict.fromkeys(videos, str(error)))


def _warn_of_unfamiliar(recordings: list[Recording], inputs: Inputs) -> None:
    seconds = sum(video.timeline.seen_seconds.sum() for each in recordings for video in each.videos)
    flagged = sum(finding.incident.end - finding.incident.start for each in recordings for finding in each.findings)
    if strange := [video.id for each in recordings if each.is_unfamiliar for video in each.videos]:
        inputs.warn(f"{some(strange, 3)}: {UNFAMILIAR}")
    elif seconds >= _LONG_SECONDS and flagged >= _MUCH_FLAGGED * seconds:
        inputs.warn(f"{flagged / seconds:.0%} of the footage is flagged. Unless that much happened, it {UNFAMILIAR}")
