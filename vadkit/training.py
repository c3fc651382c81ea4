"""From features and labels to a run folder."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vadkit.data.corpus import Corpus, open_corpus
from vadkit.data.runs import MODEL_FILE, Run, check_unused, new_run_folder, open_video_run, write_run
from vadkit.errors import check_choice
from vadkit.eval.alignment import ALIGNMENTS
from vadkit.eval.calibration import FALSE_ALARMS_PER_HOUR, Calibration
from vadkit.eval.results import run_events
from vadkit.eval.videos import ScoredVideos
from vadkit.fitting import CALIBRATIONS, Fitter
from vadkit.mil import Model
from vadkit.paths import PathLike, as_paths, unused_path
from vadkit.report.curves import plot_scores
from vadkit.report.run_page import write_run_page


def train(
    features: PathLike | Sequence[PathLike] | None = None,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    axes: str | None = None,
    model: str = "auto",
    segments: int = 32,
    pooled: bool = False,
    alignment: str = "frame",
    smooth: int = 1,
    calibration: str = "auto",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    out: PathLike | None = None,
    progress: bool = True,
) -> Run:
    """Do what `vadkit train` does; the arguments are its options, and `settings` is `--set`."""
    check_choice("--alignment", alignment, ALIGNMENTS)
    check_choice("--calibration", calibration, CALIBRATIONS)
    make_model = partial(Model, model, segments, seed, device, settings or {}, smooth)
    name = make_model().name
    corpus = open_corpus(
        as_paths(features),
        as_paths(labels),
        dataset=dataset,
        convention=convention,
        axes=axes,
        pooled=pooled,
        seed=seed,
    )
    if out is not None:
        check_unused(Path(out))
    wanted = Path(out) if out is not None else Path("runs", f"{run_name(name, corpus.folders)}-seed{seed}")
    store, truth = corpus.store, corpus.truth
    fitter = Fitter(make_model, corpus, wanted.absolute().parent, progress=progress)
    learner, training, calibrated = fitter.run(calibration)
    scores = {each.video: learner.score_crops(store.bag(each.video)) for each in truth}
    classified = truth if len(learner.classes) > 1 else []
    scored = ScoredVideos(truth, scores, alignment, "segment" if corpus.pooled else "clip")
    run = Run(
        path=wanted if out is not None else unused_path(wanted),
        config=_config(learner, corpus, calibrated) | {"alignment": alignment, "axes": axes},
        recipe=store.recipe,
        train_videos=[label.video for label in training],
        truth=truth,
        scores=scores,
        metrics={**scored.evaluate(), "events": run_events(scored, calibrated)},
        predicted_classes={each.video: next(iter(learner.classify(store.bag(each.video)))) for each in classified},
    )
    with new_run_folder(run.path) as folder:
        write_run(run, folder)
        learner.save(folder / MODEL_FILE)
        write_run_page(run, folder)
        if calibrated:
            calibrated.write(folder)
        if truth:
            plot_scores(run, folder / "scores.png")
    fitter.forget()
    return open_video_run(run.path)


def run_name(model: str, stores: Sequence[Path]) -> str:
    return "-".join([model, "+".join(store.resolve().name for store in stores)]).rstrip("-")


def _config(learner: Model, corpus: Corpus, calibration: Calibration | None) -> dict[str, Any]:
    rate = FALSE_ALARMS_PER_HOUR
    return {
        "model": learner.name,
        "segments": learner.segments,
        "seed": learner.seed,
        "smooth": learner.smooth,
        "settings": learner.settings,
        "epochs_run": len(learner.losses),
        "losses": learner.losses,
        "device": learner.device,
        "features": list(map(str, corpus.folders)),
        "labels": list(map(str, corpus.labels.files)),
        "dataset": corpus.labels.dataset,
        "convention": corpus.labels.convention,
        "pooled": corpus.pooled,
        "split": corpus.split.method,
        "weights_files": corpus.store.weights_files,
        "calibration": calibration and {"threshold": calibration.rule(rate).threshold, **calibration.describe(rate)},
    }
