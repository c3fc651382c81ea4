"""A new run from an earlier one and marks."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from vadkit._io.addresses import is_hub_address
from vadkit._io.paths import find_moved, unused_path
from vadkit.alarms.thresholds import run_threshold
from vadkit.data.cameras import IgnoredRegions
from vadkit.data.labels.corpus import Corpus, open_corpus
from vadkit.data.labels.loading import Labels
from vadkit.data.labels.marks import withdrawn_marks
from vadkit.data.labels.splits import Split
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError, some
from vadkit.mil.registry import load_video_model
from vadkit.mil.video_model import FitContext
from vadkit.training.marks_changes import changes
from vadkit.training.marks_kept import read_kept_pieces, write_kept_pieces
from vadkit.training.marks_learning import learn_marks, lessons_among
from vadkit.training.marks_reading import MarkedRows, by_mark, read_pieces
from vadkit.training.saving import save_run
from vadkit.training.testing import score_tests
from vadkit.training.video_parts import parts_of

log = logging.getLogger(__name__)


def retrain(run: Run, marks: Sequence[Path], *, out: Path | None, device: str, progress: bool) -> Run:
    """Learn from these files, and again from the marks that taught the run, but for any that have been withdrawn."""
    pieces, origins = _read(run, marks)
    out = out or unused_path(run.path.absolute().with_name(f"{run.path.resolve().name.removesuffix('-marked')}-marked"))
    lessons = lessons_among(pieces)
    records = _records(lessons, origins, out)
    old, old_calibration = load_video_model(run, device), Calibration.read(run, run.row)
    corpus, context = _corpus(run, pieces), FitContext(progress=progress, work=out.absolute().parent)
    started = time.perf_counter()
    training = parts_of(corpus.store, corpus.split.train, old.reads, IgnoredRegions.read(run.config.get("ignore", ())))
    model, calibration = learn_marks(old, old_calibration, training, lessons, context)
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
    _refuse_lost_events(new.config["changes"]["marks"])
    saved = save_run(new, model, calibration, partial(write_kept_pieces, lessons))
    context.delete_checkpoints()
    return saved


def _refuse_lost_events(outcomes: Sequence[Mapping[str, Any]]) -> None:
    events = [each for each in outcomes if each["verdict"] == "event"]
    if lost := [f"{each['video']} at {each['start']:g} s" for each in events if each["before"] and not each["after"]]:
        raise VadkitError(
            f"The new run would miss confirmed events that the old one finds: {some(lost, 10)}. It was not saved. "
            "Check the false alarms that look like them, and take back or narrow those marks."
        )


def _file_of(run: Run, record: Mapping[str, Any]) -> Path:
    """Give the file that one of the run's marks came from, where it lies now."""
    beside = Path(os.path.abspath(run.path / record.get("relative", record["file"])))
    return (
        beside if beside.is_file() else find_moved(Path(record["file"]), run.path, Path.is_file) or Path(record["file"])
    )


def _read(run: Run, given: Sequence[Path]) -> tuple[list[MarkedRows], dict[str, Path]]:
    """Give the footage of the files' folders with what else the run keeps, and each mark's file by its digest."""
    if missing := [file for file in given if not file.is_file()]:
        raise VadkitError(f"{some(missing)}: no such file. Give the marks.csv of a detections folder.")
    kept, records = read_kept_pieces(run), run.config.get("marks", ())
    origins = {record.get("digest", record["file"]): _file_of(run, record) for record in records}
    if not kept and (gone := {file for file in origins.values() if not file.is_file()}):
        log.warning("%s: is gone, and the run holds no copy, so the new run forgets its marks.", some(gone))
    files = [*(file for file in origins.values() if file.is_file()), *given]
    pieces: list[MarkedRows] = []
    withdrawn: set[str] = set()
    for file in dict.fromkeys(each.parent.resolve() / each.name for each in files):
        try:
            withdrawn |= withdrawn_marks(file)
            own = read_pieces(file, run, {piece.mark.digest for piece in kept if piece.mark})
        except VadkitError as error:
            if not kept or any(map(file.samefile, given)):
                raise
            log.warning("%s The run's own copy of that file's marks is used.", error)
            continue
        origins |= {piece.mark.digest: file for piece in own if piece.mark}
        pieces += own
    marked = [piece for piece in pieces if piece.kind in ("event", "normal")]
    kept = _apart_from([piece for piece in kept if piece.mark and piece.mark.digest not in withdrawn], marked)
    others = _apart_from([piece for piece in pieces if piece.kind not in ("event", "normal")], kept)
    if not any(piece.kind in ("event", "normal") for piece in [*marked, *kept]):
        raise VadkitError(f"{some(given)}: has no marks. Make some with vadkit review, or type them.")
    return [*marked, *kept, *others], origins


def _apart_from(pieces: Sequence[MarkedRows], others: Sequence[MarkedRows]) -> list[MarkedRows]:
    """Leave out those that share footage with one of the others."""
    spans = defaultdict(list)
    for other in others:
        spans[other.footage.fingerprint or other.footage.id].append(other.times[[0, -1]])
    apart = []
    for piece in pieces:
        first, last = piece.times[[0, -1]]
        if not any(start < last and first < end for start, end in spans[piece.footage.fingerprint or piece.footage.id]):
            apart.append(piece)
    return apart


def _records(lessons: Sequence[MarkedRows], origins: Mapping[str, Path], out: Path) -> list[dict[str, Any]]:
    records = []
    for mark, pieces in by_mark(lessons).items():
        file = origins.get(mark.digest, out)
        said = {name: getattr(mark, name) for name in ("start", "end", "verdict", "box", "event_class", "digest")}
        records.append(
            {"file": str(file), "relative": os.path.relpath(file, out), "video": pieces[0].footage.id, **said}
        )
    count = Counter(record["verdict"] for record in records)
    log.info("Learning from %d marks of events and %d of normal footage.", count["event"], count["normal"])
    return records


def _find(run: Run, names: Sequence[str]) -> list[Path] | None:
    """A run keeps its inputs' paths as they were typed, which was most likely in a folder above it."""
    for folder in (Path(), *run.path.absolute().parents):
        paths = [Path(name) if is_hub_address(name) else folder / name for name in names]
        if all(is_hub_address(path) or path.exists() for path in paths):
            return paths
    moved = [find_moved(Path(name), run.path) for name in names if os.path.isabs(name)]
    return list(filter(None, moved)) if all(moved) and len(moved) == len(names) else None


def _corpus(run: Run, pieces: Sequence[MarkedRows]) -> Corpus:
    """Open the run's own videos. A test video with a mark tests no more."""
    config, count = run.config, len(run.config["features"])
    if (found := _find(run, [*config["features"], *config["labels"]])) is None:
        log.warning("%s: the run's own videos are not found, so they are not used.", some(config["features"]))
        return Corpus(pieces[0].whole.store, [], Labels([]), Split([], [], config["split"]), [])
    keys = "dataset", "convention", "axes", "pooled", "seed", "normal"
    reading: dict[str, Any] = {key: config.get(key) for key in keys}
    corpus = open_corpus(found[:count], found[count:], **reading, is_normal=True)
    run.check_features(corpus.store, corpus.folders, "Put the run's own features back.")
    learnt = [piece.footage for piece in pieces if piece.kind != "unseen"]
    # Where features do not tell their source, the name must do.
    marked = {each.fingerprint if each.fingerprint.startswith("sha256:") else each.id for each in learnt}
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
