"""Searching footage for a phrase, with no run."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from vadkit._io.addresses import is_hub_address, safe_address
from vadkit._io.paths import PathLike, as_paths
from vadkit._runtime.progress import progress_bar
from vadkit.data.cameras import Camera, camera_of
from vadkit.data.clock_time import Recorded, join_consecutive
from vadkit.data.detections.folder import SUMMARY_FILE, Detections, claim_detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import Box, Incident, IncidentKind
from vadkit.data.detections.neighbours import moved_source
from vadkit.data.detections.stored_features import StoredFeatures, fingerprint_in
from vadkit.data.features.base import Features
from vadkit.data.features.opening import open_features
from vadkit.data.features.timeline import ASSUMED_FPS, Timeline
from vadkit.errors import VadkitError, some
from vadkit.extract.settings import Settings, check_fps
from vadkit.inference.excerpts import add_excerpts
from vadkit.inference.inputs import extract_inputs, holds_features, sources_in
from vadkit.inference.results import add_results
from vadkit.mil.video_model import VideoPart
from vadkit.mil.words_model import WordsScorer, searched_rows
from vadkit.words.moments import RankedMoment, find_moments
from vadkit.words.phrases import PhraseEncoder, clean_phrase
from vadkit.words.query import MATCH, Query

log = logging.getLogger(__name__)

_LEAST_MOMENTS = 10  # listed even where fewer match, since a weak match may be the one
_EXCERPTS = 10  # each takes about as long as searching an hour of looks
_NO_RUN = ""


class _Target(NamedTuple):
    """A video to search."""

    store: Features
    name: str  # in the store
    known: Footage  # all that its record will say, but for the rows, scores and incidents


class _Scored(NamedTuple):
    footage: Footage  # as yet without incidents
    timeline: Timeline
    boxes: list[Box | None]
    moments: list[RankedMoment]
    phrase: str


@dataclass
class SearchResult:
    videos: list[Footage] = field(default_factory=list)  # whose incidents are the moments
    failed: dict[str, str] = field(default_factory=dict)  # why each of the others could not be searched

    def ranked(self) -> list[tuple[Footage, Incident]]:
        """Give every moment with its video, the best first."""
        moments = [(video, moment) for video in self.videos for moment in video.incidents]
        return sorted(moments, key=lambda pair: (-pair[1].score, pair[0].id))


def find(
    text: str,
    videos: PathLike | Sequence[PathLike],
    *,
    out: PathLike = "found",
    top: int | None = None,
    backbone: str | None = None,
    weights: PathLike | None = None,
    excerpts: bool = True,
    fps: float | None = None,
    device: str = "auto",
    progress: bool = True,
) -> dict[str, Any]:
    """Search footage for what a phrase describes, and write a detections folder, as `vadkit find` does.

    Args:
        text: What to look for, such as `a person on a bicycle`, in any language that the network knows.
        videos: Video files or folders of them; or one store of an image-text network; or one detections folder.
        out: The folder to write. It keeps the features of videos, so the next search of them is quick.
        top: How many moments to list. By default, all that match, and at least the ten best.
        backbone: What extracts video files: `scene`, which is the default, `siglip2` or `hf:REPO`.
        weights: The network's checkpoint, if it is not the publisher's or has moved.
        excerpts: Whether to write stills and excerpts of the ten best moments.
        fps: The frame rate of frame folders and raw streams.
        device: Where video files are extracted: `auto`, `cpu`, `cuda` or GPUs, such as `cuda:0,cuda:1`.
        progress: Whether to show progress bars.

    Returns:
        What `--json` prints: the moments as `incidents`, the best first, how many are `matches`, `warnings`, and what
        `failed`.
    """
    phrase, paths, folder = clean_phrase(text), as_paths(videos), Path(os.path.abspath(out))
    check_fps(fps)
    _check_top(top)
    is_stored = _check_inputs(paths, folder)
    if is_stored and (backbone or fps):
        raise VadkitError(f"{safe_address(paths[0])}: is extracted already. Leave out --backbone and --fps.")
    checkpoint = None if weights is None else "random" if weights == "random" else os.path.abspath(weights)
    # Whatever can be refused is refused before the folder is made.
    if is_stored:
        targets, failed = _stored_targets(paths[0], folder)
        if not targets:
            raise _nothing_to_search(failed)
        queries = _queries(phrase, targets, checkpoint)
    else:
        from vadkit.extract.frozen import FrozenBackbone  # it brings torch, which stored looks do without

        settings = Settings(backbone=backbone or "scene", crops=1, weights=checkpoint, device=device)
        network = FrozenBackbone(settings)
        query = Query.of(PhraseEncoder(network.recipe, checkpoint), [phrase])

    with claim_detections(Path(out)) as detections:
        if any(video.run for video in detections.videos.values()):
            raise VadkitError(f"{out}: holds a run's incidents, which a search would replace. Choose another --out.")
        warnings, extracted = [], 0
        if not is_stored:
            sources = sources_in(paths)
            inputs = extract_inputs(sources, [(settings, network)], folder / "features", fps=fps, progress=progress)
            targets, failed = _targets_in_store(inputs.store, inputs.videos, folder)
            failed, queries = inputs.failed | failed, {inputs.store.path: query}
            warnings, extracted = inputs.warnings, inputs.extracted
        result = _search(targets, queries, top, failed, progress=progress)
        summary = _summary(phrase, result, targets)
        summary["extracted"] = extracted
        faults = add_excerpts(folder, result.videos, _EXCERPTS, progress=progress) if excerpts else []
        for warning in [*summary["warnings"], *faults]:
            log.warning("%s", warning)
        summary["warnings"] += [*warnings, *faults]
        return add_results(detections, result.videos, summary, excerpts=False, progress=progress)


def search_detections(detections: Detections, text: str, *, top: int | None = None) -> SearchResult:
    """Search the stored looks of a detections folder as `find` does, and write nothing. The videos keep their ids."""
    phrase = clean_phrase(text)
    _check_top(top)
    targets, failed = _targets_in_detections(detections, Path(os.path.abspath(detections.folder)))
    return _search(targets, _queries(phrase, targets, None), top, failed, progress=False)


def _check_top(top: int | None) -> None:
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise VadkitError(f"--top cannot be {top!r}. Give how many moments to list, such as 20.")


def _check_inputs(paths: Sequence[Path], folder: Path) -> bool:
    """Say whether the input is a store or a detections folder, and not footage."""
    if not paths:
        raise VadkitError("Nothing to search was named. Give videos, a store or a detections folder.")
    if missing := [safe_address(path) for path in paths if not (is_hub_address(path) or path.exists())]:
        raise VadkitError(f"{some(missing)}: no such file or folder. Put a phrase of several words in quotes.")
    is_stored = any((path / SUMMARY_FILE).is_file() or holds_features(path) for path in paths)
    if is_stored and len(paths) > 1:
        raise VadkitError(f"{some(map(safe_address, paths))}: give one store, one detections folder or only footage.")
    is_searched_again = (paths[0] / SUMMARY_FILE).is_file() and paths[0].resolve() == folder.resolve()
    if not is_searched_again and any(folder.resolve().is_relative_to(path.resolve()) for path in paths):
        raise VadkitError(f"{folder}: lies inside the input, where it would pass for a part of it. Give another --out.")
    return is_stored


def _path_from(folder: Path, store: Path) -> str:
    """A record names a store inside its own folder by a relative path."""
    store = Path(os.path.abspath(store))
    return str(store.relative_to(folder) if store.is_relative_to(folder) else store)


def _stored_targets(path: Path, folder: Path) -> tuple[list[_Target], dict[str, str]]:
    if (path / SUMMARY_FILE).is_file():
        return _targets_in_detections(Detections.read(path), folder)
    store = open_features(path)
    PhraseEncoder.of(store)  # refuses features that words cannot be compared with
    return _targets_in_store(store, list(store), folder)


def _targets_in_detections(detections: Detections, folder: Path) -> tuple[list[_Target], dict[str, str]]:
    stored, targets, failed = StoredFeatures(detections.folder), [], {}
    for video in detections.videos.values():
        store, name = stored.store_of(video), stored.name_of(video)
        if store is None or name is None:
            failed[video.id] = f"{video.id}: {detections.folder} has no features of it. Search the video itself."
            continue
        try:
            PhraseEncoder.of(store)  # refuses features that words cannot be compared with
        except VadkitError as error:
            failed[video.id] = str(error)
            continue
        features = [_path_from(folder, each) for each in stored.folders_of(video)]
        known = replace(video, run=_NO_RUN, threshold=MATCH, features=features, retired=[])
        targets.append(_Target(store, name, known))
    return targets, failed


def _targets_in_store(store: Features, names: Sequence[str], folder: Path) -> tuple[list[_Target], dict[str, str]]:
    records, recorded, failed = {}, [], {}
    for name in names:
        try:
            part, meta = _whole_video(store, name), store.meta(name)
            source = moved_source(meta.get("source", {}), store.path)
            timeline = part.timeline.at_rate(ASSUMED_FPS)
            records[name] = Footage(
                id=name,
                camera=camera_of(name),
                run=_NO_RUN,
                threshold=MATCH,
                source={**source, "fingerprint": fingerprint_in(store, name)},
                features=[_path_from(folder, store.path)],
                size=part.size,
                **_rows(timeline, np.zeros(len(timeline))),
            )
        except VadkitError as error:
            failed[name] = str(error)
            continue
        recorded.append(Recorded(name, source.get("path", name), meta.get("created"), timeline.times[-1], part.size))
    for recording in join_consecutive(recorded, None):
        for name, before in zip(recording, [None, *recording], strict=False):
            records[name].began, records[name].continues = recording[name], before
    return [_Target(store, name, record) for name, record in records.items()], failed


def _whole_video(store: Features, name: str) -> VideoPart:
    part = VideoPart.whole(store, name, searched_rows(store), Camera())
    if not (part.timeline.frames and part.timeline.fits):
        raise VadkitError(f"{store.path}: the rows of {name} do not fit a known length. Extract the video again.")
    return part


def _rows(timeline: Timeline, scores: np.ndarray) -> dict[str, Any]:
    """Give the fields of a record that have a value for each row."""
    borders, times = timeline.borders.tolist(), timeline.times.tolist()
    return {"row": timeline.row, "borders": borders, "times": times, "scores": scores.tolist()}


def _queries(phrase: str, targets: Sequence[_Target], weights: str | None) -> dict[Path, Query]:
    stores = {target.store.path: target.store for target in targets}
    return {path: Query.of(PhraseEncoder.of(store, weights), [phrase]) for path, store in stores.items()}


def _nothing_to_search(failed: dict[str, str]) -> VadkitError:
    return VadkitError(next(iter(failed.values()), "There is no finished video to search. Extract some first."))


def _score(target: _Target, query: Query) -> _Scored:
    """Each video is scored by itself."""
    part, scorer = _whole_video(target.store, target.name), WordsScorer(query)
    judgements = [judgement for block in part.blocks() for judgement in scorer.push(block)]
    scores = np.array([judgement.score for judgement in judgements], np.float32)
    timeline = part.timeline.at_rate(ASSUMED_FPS)
    footage = replace(target.known, incidents=[], **_rows(timeline, scores))
    boxes = [judgement.box for judgement in judgements]
    return _Scored(footage, timeline, boxes, find_moments(scores, part.gaps), query.phrases[0])


def _search(
    targets: Sequence[_Target],
    queries: dict[Path, Query],
    top: int | None,
    failed: dict[str, str],
    *,
    progress: bool,
) -> SearchResult:
    result, scored = SearchResult(failed=dict(failed)), []
    with progress_bar("Searching", total=len(targets), unit="videos", show=progress) as bar:
        for target in targets:
            try:
                scored.append(_score(target, queries[target.store.path]))
            except VadkitError as error:
                result.failed[target.known.id] = str(error)
            bar.update()
    if not scored:
        raise _nothing_to_search(result.failed)

    moments = [(video, moment) for video in scored for moment in video.moments]
    moments.sort(key=lambda pair: -pair[1].score)
    count = top or max(_LEAST_MOMENTS, sum(moment.score >= MATCH for _, moment in moments))
    for video, moment in sorted(moments[:count], key=lambda pair: pair[1].rows.start):
        video.footage.incidents.append(_incident(video, moment))
    result.videos = [video.footage for video in scored]
    return result


def _incident(video: _Scored, moment: RankedMoment) -> Incident:
    footage, seconds = video.footage, video.timeline.seen_seconds

    def of_row(row: int) -> Incident:
        start, box = footage.times[row], video.boxes[row]
        return Incident(
            kind=IncidentKind.EVENT,
            camera=footage.camera,
            start=start,
            end=start + float(seconds[row]),
            start_frame=footage.borders[row],
            end_frame=footage.borders[row + 1],
            score=footage.scores[row],
            peak=start + float(seconds[row]) / 2,
            box=box,
            reason=video.phrase,
            track=((round(start, 3), *box),) if box else (),
        )

    return reduce(Incident.followed_by, map(of_row, moment.rows))


def _summary(phrase: str, result: SearchResult, targets: Sequence[_Target]) -> dict[str, Any]:
    matches = sum(moment.score >= MATCH for _, moment in result.ranked())
    warnings = []
    if any(recipe and recipe.random_weights for target in targets for recipe in target.store.recipes):
        warnings.append("The network's weights are random, so these scores mean nothing.")
    if not matches:
        warnings.append(f'Nothing looks more like "{phrase}" than like ordinary things. These moments come nearest.')
    return {
        "text": phrase,
        "model": "words",
        "threshold": MATCH,
        "threshold_source": f'as like "{phrase}" as like ordinary things',
        "matches": matches,
        "warnings": warnings,
        "failed": result.failed,
    }
