"""From features and labels to a run folder."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from vadkit._io.paths import PathLike, as_paths, unused_path
from vadkit._runtime.machine import small_arrays_on_one_thread
from vadkit.alarms.thresholds import run_threshold
from vadkit.data.cameras import IgnoredRegions, RegionSpelling
from vadkit.data.features.timeline import Row
from vadkit.data.labels.corpus import Corpus, open_corpus
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.folders import check_unused, run_name
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import VadkitError, check_choice
from vadkit.eval.summary import validation_figures
from vadkit.mil.callbacks import Epoch, TensorBoard
from vadkit.mil.registry import load_video_model
from vadkit.mil.video_model import FitContext, VideoModel, VideoPart, score_part
from vadkit.training.fitting import CalibratedModel, calibrate, fit_and_calibrate, fit_anew, normal_hours
from vadkit.training.marks import retrain
from vadkit.training.marks_kept import copy_kept_pieces
from vadkit.training.saving import save_run
from vadkit.training.testing import score_tests, scored_rows
from vadkit.training.video_options import VideoOptions
from vadkit.training.video_parts import describe_cameras, parts_of, with_label

logger = logging.getLogger(__name__)


class UnsavedRun(NamedTuple):
    run: Run
    model: VideoModel
    calibration: Calibration | None
    corpus: Corpus


def fit_videos(
    features: list[Path], labels: list[Path], options: VideoOptions, context: FitContext, earlier: Run | None = None
) -> UnsavedRun:
    """Train and test a model, or adapt that of an `earlier` run."""
    reading = {key: getattr(options, key) for key in ("dataset", "convention", "normal", "axes", "pooled", "seed")}
    corpus = open_corpus(features, labels, **reading, is_normal=earlier is not None)
    if options.validation:
        corpus = corpus._replace(split=corpus.split.carved(options.validation, options.seed))
    given = _model_to_adapt(earlier, corpus, options.device) if earlier else options.model_for(corpus)
    with small_arrays_on_one_thread() if given.reads is Row.STEP else nullcontext():
        return _fit_and_test(given, corpus, options, context, earlier)


def _fit_and_test(
    given: VideoModel, corpus: Corpus, options: VideoOptions, context: FitContext, earlier: Run | None
) -> UnsavedRun:
    started = time.perf_counter()
    parts, validation = _training_parts(given, corpus, IgnoredRegions.read(options.ignore))
    if earlier:
        model, parts, calibration = _adapt(given, parts, validation)
    else:
        # A public data set's protocol trains on all of its split, and has no use for a threshold.
        is_public = corpus.labels.dataset and options.calibration == "auto" and not normal_hours(validation)
        fit, how = partial(fit_anew, given.options, context), "none" if is_public else options.calibration
        model, parts, calibration = fit_and_calibrate(fit, parts, validation, how, by_camera=given.knows_cameras)
    fitted = time.perf_counter()
    tests = score_tests(model, corpus, options.alignment)
    config = {
        **_config(model, corpus, options),
        **({"cameras": describe_cameras(parts), "ignore": options.ignore} if model.knows_cameras else {}),
        **model.describe_training(parts),
        "calibration": run_threshold(tests.videos, calibration) if calibration else None,
        **({"from": str(earlier.path), "marks": earlier.config.get("marks", [])} if earlier else {}),
        "fit_seconds": fitted - started,
        "score_seconds": time.perf_counter() - fitted,
    }
    videos = list(dict.fromkeys(part.video for part in parts))
    run = Run(
        path=Path(), config=config, recipe=corpus.store.recipe, train_videos=videos, row=scored_rows(model, corpus)
    )
    run = tests.entered_in(run, calibration)
    if validation:
        peaks = [score_part(model, part).max() for part in validation]
        run.metrics["validation"] = validation_figures([part.label for part in validation], peaks)
    return UnsavedRun(run, model, calibration, corpus)


def _training_parts(
    model: VideoModel, corpus: Corpus, ignored: IgnoredRegions
) -> tuple[Sequence[VideoPart], Sequence[VideoPart]]:
    """Give the training footage without its faults, and the validation videos."""
    if ignored.entries and not model.has_maps:
        raise VadkitError(f"{model.options.name} sees no places, so it cannot --ignore one. Use --backbone scene.")
    training = parts_of(corpus.store, corpus.split.train, model.reads, ignored)
    ignored.check_names({part.camera.name for part in training})
    return model.without_faults(training), parts_of(corpus.store, corpus.split.validation, model.reads, ignored)


def _model_to_adapt(run: Run, corpus: Corpus, device: str) -> VideoModel:
    for warning in run.check_features(corpus.store, corpus.folders, "Extract the new footage as the run's was."):
        logger.warning("%s", warning)
    if any(label.label for label in corpus.split.train):
        logger.info("--from learns from the normal videos alone. The abnormal ones only try the threshold.")
    if not any(corpus.store.timeline(label.video).clock for label in corpus.split.train if not label.label):
        raise VadkitError(f"{corpus.store.path}: its frame rate is unknown. Extract it again with --fps.")
    return load_video_model(run, device)


def _adapt(model: VideoModel, parts: Sequence[VideoPart], validation: Sequence[VideoPart]) -> CalibratedModel:
    """Give a model for new cameras, with a threshold from their footage."""

    def fit(some: Sequence[VideoPart]) -> VideoModel:
        return model.adapted(with_label(some, 0))

    if model.knows_cameras or normal_hours(validation):
        return fit_and_calibrate(fit, parts, validation, "auto", by_camera=model.knows_cameras)
    logger.info("%s learns no camera's view, so it stays as it is and gets a new threshold.", model.options.name)
    return CalibratedModel(fit(parts), parts, calibrate([(model, parts)], "which the model has not seen"))


def train(
    features: PathLike | Sequence[PathLike] | None = None,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    normal: str | Sequence[str] | None = None,
    axes: str | None = None,
    model: str = "auto",
    segments: int = 32,
    pooled: bool = False,
    alignment: str = "frame",
    smooth: int = 1,
    calibration: str = "auto",
    validation: float | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    from_run: PathLike | None = None,
    marks: PathLike | Sequence[PathLike] | None = None,
    ignore: Iterable[RegionSpelling] = (),
    events: str | Iterable[str] = (),
    callbacks: Sequence[Callable[[Epoch], object]] = (),
    log: str | None = None,
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Learn from videos' features, evaluate on the test videos and write a run, as `vadkit train` does.

    Args:
        features: A store, a release or a folder of arrays; several are fused. By default, the one under `features/`.
        labels: CSV files, or a public data set's own files. By default the videos' folders give the labels.
        dataset: The public data set that the labels belong to, such as `ucf-crime`.
        convention: How that data set counts frames: `1-inclusive`, `0-inclusive` or `0-exclusive`.
        normal: Instead of `labels`, the folders that hold the normal videos. Those beside them hold abnormal ones.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
        model: A name from `vadkit list`, or a plugin. `auto` chooses by the features and the labels.
        segments: The number of equal parts that each training video is pooled to.
        pooled: Whether the arrays' rows are equal divisions of each video instead of clips.
        alignment: How scores meet frames: `frame`, or `grid` as in WSADBench.
        smooth: The odd number of clips that each score is averaged over.
        calibration: How a threshold is found: `auto`, `cross-fit` or `none`.
        validation: The share of the training videos to set aside and score, unless the labels have a validation split.
        seed: The seed of the weights, the batches and a held-out split.
        settings: The model's own settings, as `--set` gives them.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        from_run: A run to teach `marks`, or to adapt to the normal footage in `features`. It is `--from`.
        marks: The `marks.csv` of one or more detections folders.
        ignore: Regions to leave out of learning, the threshold and all later scoring. Each is (x, y, width, height) in
            pixels, or the text `[CAMERA:]X,Y,WIDTH,HEIGHT`.
        events: What to look for, in words, such as `a person climbing the fence`. It is `--event`.
        callbacks: Functions that are given a `vadkit.mil.Epoch` after each epoch of each fit that the run makes.
        log: `tensorboard` logs the losses in `tensorboard/` beside the run.
        out: The folder to write, which must be new. By default it is one under `runs/`.
        progress: Whether to show progress bars.

    Returns:
        The run, opened.
    """
    given = locals()
    checked = VideoOptions(**{field.name: given[field.name] for field in fields(VideoOptions)})
    earlier = None if from_run is None else open_video_run(from_run)
    if marks and (not earlier or features or labels or checked.ignore):
        raise VadkitError("--marks corrects a run. Give --from RUN with it, and no --features, --labels or --ignore.")
    if earlier and (
        not (features or marks) or settings or (model, segments, smooth, calibration) != ("auto", 32, 1, "auto")
    ):
        raise VadkitError(
            f"--from keeps the model of {earlier.path}. Give --marks FILE, or a new camera's normal footage as "
            "--features STORE, and no --model, --set, --segments, --smooth or --calibration."
        )
    if earlier and checked.events:
        raise VadkitError(f"--from keeps the events of {earlier.path}. Leave out --event, or train without --from.")
    if earlier and (callbacks or log):
        raise VadkitError("--from has no epochs to report. Leave out --log and callbacks.")
    if out is not None:
        check_unused(Path(out))
    if earlier and marks:
        return retrain(
            earlier, as_paths(marks), out=None if out is None else Path(out), device=device, progress=progress
        )
    work = Path("runs").absolute() if out is None else Path(out).absolute().parent
    if log is not None:
        check_choice("--log", log, ["tensorboard"])
        callbacks = [*callbacks, TensorBoard(work / log / (Path(out).name if out else f"{run_name(model)}-seed{seed}"))]
    context = FitContext(progress=progress, work=work, callbacks=callbacks)
    unsaved = fit_videos(as_paths(features), as_paths(labels), checked, context, earlier)
    stores, chosen = [folder.resolve().name for folder in unsaved.corpus.folders], unsaved.model.options
    wanted = Path("runs", f"{run_name(chosen.name, *stores)}-seed{chosen.seed}")
    run = replace(unsaved.run, path=unused_path(wanted) if out is None else Path(out))
    saved = save_run(run, unsaved.model, unsaved.calibration, partial(copy_kept_pieces, earlier) if earlier else None)
    context.delete_checkpoints()
    return saved


def _config(model: VideoModel, corpus: Corpus, options: VideoOptions) -> dict[str, Any]:
    return {
        "model": model.options.name,
        "segments": model.options.segments,
        "seed": model.options.seed,
        "smooth": model.options.smooth,
        "settings": dict(model.options.settings),
        **({"events": list(model.options.events)} if model.options.events else {}),
        "parameters": model.parameter_count(),
        "epochs_run": len(model.losses),
        "losses": list(model.losses),
        "device": model.options.device,
        "features": list(map(str, corpus.folders)),
        "labels": list(map(str, corpus.labels.files)),
        "dataset": corpus.labels.dataset,
        "convention": corpus.labels.convention,
        "normal": options.normal,
        "pooled": corpus.store.pooled,
        "split": corpus.split.method,
        "videos": corpus.split.counts(),
        "weights_files": corpus.store.weights_files,
        "alignment": options.alignment,
        "axes": options.axes,
    }
