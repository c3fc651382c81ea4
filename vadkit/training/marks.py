"""A new run from an earlier one and marks."""

import logging
import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from vadkit._io.addresses import is_hub_address
from vadkit._io.paths import unused_path
from vadkit.alarms.thresholds import run_threshold
from vadkit.data.cameras import IgnoredRegions
from vadkit.data.labels.corpus import Corpus, open_corpus
from vadkit.data.labels.loading import Labels
from vadkit.data.labels.splits import Split
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError, some
from vadkit.mil.registry import load_video_model
from vadkit.mil.video_model import FitContext
from vadkit.training.marks_changes import changes
from vadkit.training.marks_learning import learn_marks
from vadkit.training.marks_reading import Piece, read_pieces
from vadkit.training.saving import save_run
from vadkit.training.testing import score_tests
from vadkit.training.video_parts import parts_of

log = logging.getLogger(__name__)


def retrain(run: Run, marks: Sequence[Path], *, out: Path | None, device: str, progress: bool) -> Run:
    """Learn from these files, and again from those that the run itself learnt from."""
    records, pieces = _read(run, marks)
    out = out or unused_path(run.path.absolute().with_name(f"{run.path.resolve().name.removesuffix('-marked')}-marked"))
    old, old_calibration = load_video_model(run, device), Calibration.read(run, run.row)
    corpus, context = _corpus(run, pieces), FitContext(progress=progress, work=out.absolute().parent)
    started = time.perf_counter()
    training = parts_of(corpus.store, corpus.split.train, old.reads, IgnoredRegions.read(run.config.get("ignore", ())))
    model, calibration = learn_marks(old, old_calibration, training, pieces, context)
    fitted = time.perf_counter()
    tests = score_tests(model, corpus, run.config["alignment"])
    config = {
        **({"features": list(map(os.path.abspath, corpus.folders))} if corpus.folders else {}),
        **({"labels": list(map(os.path.abspath, corpus.labels.files))} if corpus.folders else {}),
        "losses": list(model.losses),
        "epochs_run": len(model.losses),
        "videos": corpus.split.counts(),
        "calibration": run_threshold(tests.videos, calibration) if calibration else None,
        "from": str(run.path),
        "marks": records,
        "fit_seconds": fitted - started,
        "score_seconds": time.perf_counter() - fitted,
    }
    new = tests.entered_in(replace(run, path=out, config=run.config | config), calibration)
    new.config["changes"] = changes(run, new, (old, model), (old_calibration, calibration), pieces)
    saved = save_run(new, model, calibration)
    context.delete_checkpoints()
    return saved


def _read(run: Run, given: Sequence[Path]) -> tuple[list[dict[str, Any]], list[Piece]]:
    if missing := [file for file in given if not file.is_file()]:
        raise VadkitError(f"{some(missing)}: no such file. Give the marks.csv of a detections folder.")
    earlier = list(dict.fromkeys(Path(record["file"]) for record in run.config.get("marks", ())))
    if gone := [file for file in earlier if not file.is_file()]:
        log.warning("%s: is gone, so the new run forgets those marks. If it has moved, give it too.", some(gone))
    records: list[dict[str, Any]] = []
    pieces: list[Piece] = []
    for file in dict.fromkeys(each.parent.resolve() / each.name for each in [*earlier, *given] if each not in gone):
        marks, own = read_pieces(file, run)
        records += [{"file": str(file), **asdict(mark)} for mark in marks]
        pieces += own
    if not (count := Counter(record["verdict"] for record in records)):
        raise VadkitError(f"{some(given)}: has no marks. Make some with vadkit review, or type them.")
    log.info("Learning from %d marks of events and %d of normal footage.", count["event"], count["normal"])
    return [{key: value for key, value in each.items() if key not in ("note", "origin")} for each in records], pieces


def _find(run: Run, names: Sequence[str]) -> list[Path] | None:
    """A run keeps its inputs' paths as they were typed, which was most likely in a folder above it."""
    for folder in (Path(), *run.path.absolute().parents):
        paths = [Path(name) if is_hub_address(name) else folder / name for name in names]
        if all(is_hub_address(path) or path.exists() for path in paths):
            return paths
    return None


def _corpus(run: Run, pieces: Sequence[Piece]) -> Corpus:
    """Open the run's own videos. A test video with a mark tests no more."""
    config, count = run.config, len(run.config["features"])
    if (found := _find(run, [*config["features"], *config["labels"]])) is None:
        log.warning("%s: the run's own videos are not found, so they are not used.", some(config["features"]))
        return Corpus(pieces[0].store, [], Labels([]), Split([], [], config["split"]), [])
    keys = "dataset", "convention", "axes", "pooled", "seed", "normal"
    reading: dict[str, Any] = {key: config.get(key) for key in keys}
    corpus = open_corpus(found[:count], found[count:], **reading, is_normal=True)
    run.check_features(corpus.store, corpus.folders, "Put the run's own features back.")
    learnt = [piece.footage for piece in pieces if piece.kind != "unseen"]
    marked = {each.source.get("fingerprint", each.id) for each in learnt}
    labels = {label.video: label for label in corpus.labels.videos}
    tested = [each for each in run.truth if each.video in labels]
    truth = [
        each
        for each in tested
        if corpus.store.meta(each.video).get("source", {}).get("fingerprint", each.video) not in marked
    ]
    if len(truth) < len(tested):
        log.info("%d test videos have marks, so the new run is tested without them.", len(tested) - len(truth))
    train = [labels[video] for video in run.train_videos if video in labels]
    split = corpus.split._replace(train=train, test=[labels[each.video] for each in truth])
    return corpus._replace(split=split, truth=truth)
