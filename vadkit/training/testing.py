"""A model on test videos: those of its own data set, or of another."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vadkit._io.paths import PathLike, as_paths
from vadkit.alarms.thresholds import default_rule
from vadkit.data.features.timeline import Row
from vadkit.data.labels.corpus import Corpus, open_test_corpus
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.maps import MOST_MAP_VALUES, as_stored
from vadkit.data.runs.seeds import seed_runs, summarise_seeds
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import some
from vadkit.eval.places import evaluate_places, with_places
from vadkit.eval.summary import summarise
from vadkit.eval.videos import ScoredVideos
from vadkit.mil.registry import load_video_model
from vadkit.mil.video_model import VideoModel, judge_part
from vadkit.training.video_parts import part_of

log = logging.getLogger(__name__)


class ScoredTests(NamedTuple):
    """What a run keeps of its test videos."""

    videos: ScoredVideos
    highest_cells: dict[str, np.ndarray]
    maps: dict[str, np.ndarray]
    class_scores: dict[str, dict[str, np.ndarray]]
    predicted_classes: dict[str, str]

    def entered_in(
        self, run: Run, calibration: Calibration | None, threshold: float | None = None, masks: PathLike | None = None
    ) -> Run:
        """Give the run with these videos as its tests, and their figures as its own."""
        tested = replace(
            run,
            truth=self.videos.truth,
            scores=self.videos.as_given,
            timelines=self.videos.timelines,
            metrics=summarise(self.videos, default_rule(calibration), threshold, self.class_scores),
            highest_cells=self.highest_cells,
            maps=self.maps,
            class_scores=self.class_scores,
            predicted_classes=self.predicted_classes,
        )
        return replace(tested, metrics=with_places(tested.metrics, evaluate_places(tested, masks)))


def scored_rows(model: VideoModel, corpus: Corpus) -> Row:
    return Row.STEP if model.reads is Row.STEP else corpus.store.row


def score_tests(model: VideoModel, corpus: Corpus, alignment: str) -> ScoredTests:
    scores, timelines, highest_cells, predicted_classes = {}, {}, {}, {}
    class_scores: dict[str, dict[str, np.ndarray]] = {}
    maps: dict[str, list[np.ndarray]] = {}
    room_for_maps = MOST_MAP_VALUES if any(truth.intervals for truth in corpus.truth) else 0
    for label, truth in zip(corpus.split.test, corpus.truth, strict=True):
        part = part_of(corpus.store, label, model.reads, truth.frames)
        by_crop, cells = [], []
        for judgement in judge_part(model, part):
            by_crop.append(
                np.array([judgement.highest], np.float32) if judgement.by_crop is None else judgement.by_crop
            )
            if judgement.map is not None:
                cells.append([*np.unravel_index(judgement.map.argmax(), judgement.map.shape), *judgement.map.shape])
                room_for_maps -= judgement.map.size
                if room_for_maps >= 0:
                    maps.setdefault(label.video, []).append(as_stored(judgement.map))
        scores[label.video], timelines[label.video] = np.array(by_crop), part.timeline
        if cells:
            highest_cells[label.video] = np.array(cells, np.int16)
        for name, own in model.class_scores(part).items():
            class_scores.setdefault(name, {})[label.video] = own
        if likeliest := model.likeliest_class(part):
            predicted_classes[label.video] = likeliest
    videos = ScoredVideos(corpus.truth, scores, timelines, alignment)
    whole_maps = {video: np.stack(own) for video, own in maps.items()} if room_for_maps >= 0 else {}
    return ScoredTests(videos, highest_cells, whole_maps, class_scores, predicted_classes)


def evaluate_transfer(
    run: PathLike,
    features: PathLike | Sequence[PathLike],
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    normal: str | Sequence[str] | None = None,
    axes: str | None = None,
    pooled: bool = False,
    alignment: str | None = None,
    threshold: float | None = None,
    masks: PathLike | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Test a run on another data set, as `vadkit eval RUN --features STORE` does. Nothing is written.

    Args:
        run: A folder that `train` or `train_seeds` wrote.
        features: The other data set's features, made as the run's were.
        labels: Its labels. Their test videos are used, or all the videos where they give no split.
        dataset: The public data set that the labels belong to, such as `ucf-crime`.
        convention: How that data set counts frames: `1-inclusive`, `0-inclusive` or `0-exclusive`.
        normal: Instead of `labels`, the folders that hold the normal videos.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
        pooled: Whether the arrays' rows are equal divisions of each video instead of clips.
        alignment: How scores meet frames: `frame` or `grid`. By default it is the run's own.
        threshold: Where false alarms and events are counted. By default that is 0.5 and the run's own threshold.
        masks: A folder of the truth's masks, to judge where a `scene` run points.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
    """
    reading: dict[str, Any] = {"dataset": dataset, "convention": convention, "axes": axes, "pooled": pooled}
    corpus = open_test_corpus(as_paths(features), as_paths(labels), **reading, normal=normal)
    runs, figures = list(map(open_video_run, seed_runs(run) or [Path(run)])), []
    for warning in runs[0].check_features(corpus.store, corpus.folders, "Extract these videos as the run's were."):
        log.warning("%s", warning)
    if seen := sorted({each.video for each in corpus.truth} & set(runs[0].train_videos)):
        log.warning("The run trained on videos of these names, so the figures may flatter it: %s.", some(seen, 3))
    for each in runs:
        model = load_video_model(each, device)
        scored = score_tests(model, corpus, alignment or each.config["alignment"])
        calibration = Calibration.read(each, scored_rows(model, corpus))
        relabelled = replace(each, config=each.config | {"labels": list(map(str, corpus.labels.files))})
        figures.append(scored.entered_in(relabelled, calibration, threshold, masks).metrics)
    about = {
        "features": list(map(str, corpus.folders)),
        "split": corpus.split.method,
        "dataset": corpus.labels.dataset,
        "convention": corpus.labels.convention,
    }
    if seed_runs(run):
        return (
            summarise_seeds([each.config for each in runs], figures)
            | about
            | {"runs": [str(each.path) for each in runs]}
        )
    return {
        "run": str(run),
        "model": runs[0].config["model"],
        "train_videos": len(runs[0].train_videos),
        **about,
        **figures[0],
    }
