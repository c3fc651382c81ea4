"""The process that runs cells, one after another."""

import json
import sys
import time
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from vadkit import __version__
from vadkit._io.folders import new_folder
from vadkit._runtime.children import serve
from vadkit._runtime.machine import device_for_worker
from vadkit.bench.cell_figures import encode_resampled, flat_figures
from vadkit.bench.inputs import fit_on_table, open_videos
from vadkit.bench.results import KEPT_RUNS, WORK
from vadkit.bench.tuning import MEASURES
from vadkit.data.runs.video import write_run
from vadkit.detectors.registry import DETECTORS
from vadkit.errors import VadkitError
from vadkit.eval.results import scored_run
from vadkit.eval.summary import summarise
from vadkit.mil.methods import METHODS
from vadkit.mil.video_model import FitContext
from vadkit.protocols.paper.settings import spell_settings
from vadkit.training.row_learners import create_learner
from vadkit.training.testing import score_tests
from vadkit.training.video_options import VideoOptions
from vadkit.training.videos import UnsavedRun, fit_videos


@cache
def _versions(extra: str | None) -> str:
    own = [*packages_distributions().get(extra, ())] if extra else []
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "torch", *own[:1])]
    return ", ".join([f"vadkit {__version__}", "python {}.{}".format(*sys.version_info), *libraries])


def _fit_videos(options: dict[str, Any], work: Path) -> UnsavedRun:
    features, labels = (list(map(Path, options.pop(key, ()))) for key in ("features", "labels"))
    context = FitContext(work=work)
    fitted = fit_videos(features, labels, VideoOptions(**options), context)
    context.delete_checkpoints()
    return fitted


def _transfer(fitted: UnsavedRun, target: dict[str, Any]) -> dict[str, Any]:
    """Test on the videos that a cell of that data set, with this seed, is tested on."""
    run = fitted.run
    try:
        corpus = open_videos(target | {"seed": run.config["seed"]})
        run.check_features(corpus.store, corpus.folders, "Extract both with one recipe.")
        return flat_figures(summarise(score_tests(fitted.model, corpus, run.config["alignment"]).videos))
    except VadkitError as error:
        return {"cause": str(error)}


def _validation(metrics: dict[str, Any], measure: str) -> dict[str, Any]:
    if "validation" not in metrics:
        raise VadkitError("there are no validation rows to select on. Mark some, or add validation = 0.2 to the grid.")
    figures = flat_figures({"validation": metrics["validation"]})
    if measure not in figures:
        reason = next(iter(metrics["validation"]["reasons"].values()))
        raise VadkitError(f"the validation split gives no figure to select on: {reason}. Raise the share validation.")
    return figures


def _outcome(options: dict[str, Any], folder: Path, keep_as: str | None) -> dict[str, Any]:
    is_trial, targets = options.pop("is_trial", False), options.pop("targets", ())
    run: Any
    if is_table := "table" in options:
        make_learner = partial(create_learner, options["model"], options["settings"], device=options["device"])
        run = fit_on_table(options, make_learner)
    else:
        run = (fitted := _fit_videos(options, folder / WORK)).run
    costs = {key: run.config[key] for key in ("fit_seconds", "score_seconds", "parameters")}
    if is_trial:
        return _validation(run.metrics, MEASURES["table" if is_table else "features"][0]) | costs
    if keep_as and not (kept := folder / KEPT_RUNS / keep_as).exists():
        with new_folder(kept) as draft:
            run.write(draft) if is_table else write_run(run, draft)
    found = {"cause": run.metrics["reasons"].get("ap"), "auc": None, "ap": None, **flat_figures(run.metrics), **costs}
    if is_table:
        found["paper_data_set"] = run.config["paper_data_set"]
    if "changed_settings" in run.config:
        found["changed_settings"] = spell_settings(run.config["changed_settings"])
    if run.metrics.get("intervals"):
        found["resampled"] = encode_resampled(scored_run(run).resampled(), run.metrics)
    if targets:
        tested = [{"features": store, "labels": labels, **_transfer(fitted, each)} for store, labels, each in targets]
        found["transfer"] = json.dumps(tested)
    return found


def run_cell(options: dict[str, Any], folder: Path, keep_as: str | None = None, number: int = 0) -> dict[str, Any]:
    """`folder` is the grid's, and `number` this worker's, which decides its GPU."""
    started = time.perf_counter()
    try:
        device = device_for_worker(options["device"], number)
        outcome = _outcome(options | {"device": device}, folder, keep_as)
    except Exception as error:  # whatever one method does, the rest go on
        cause = str(error) if isinstance(error, VadkitError) else f"{type(error).__name__}: {error}"
        return {"status": "failed", "cause": cause[:2000], "seconds": time.perf_counter() - started}
    return {
        "status": "ok",
        **outcome,
        "seconds": time.perf_counter() - started,
        "device": device,
        "versions": _versions(getattr((METHODS | DETECTORS).get(options["model"]), "extra", None)),
    }


if __name__ == "__main__":
    import torch

    torch.optim.SGD([torch.zeros(1)])  # the first optimiser loads torch's compiler, which no cell's time should hold

    serve(lambda request, _send: request is None or run_cell(*request))  # None asks whether it is ready
