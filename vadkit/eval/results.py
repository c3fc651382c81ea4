"""What `vadkit eval` evaluates: a run, its seeds or another program's scores, alone or against others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vadkit._io.paths import PathLike, as_paths
from vadkit.data.features.timeline import Row
from vadkit.data.runs.calibration import Calibration
from vadkit.data.runs.folders import RUN_FILE, is_table_run
from vadkit.data.runs.opening import open_run
from vadkit.data.runs.seeds import seed_runs, summarise_seeds
from vadkit.data.runs.table import TableRun
from vadkit.data.runs.video import Run, open_video_run
from vadkit.errors import VadkitError
from vadkit.eval.comparing import compare_scores
from vadkit.eval.incidents import Rule
from vadkit.eval.places import evaluate_map_files, evaluate_places, with_places
from vadkit.eval.rows import evaluate_rows
from vadkit.eval.score_files import load_scores
from vadkit.eval.summary import summarise
from vadkit.eval.videos import ScoredVideos


def scored_run(run: Run, alignment: str | None = None) -> ScoredVideos:
    return ScoredVideos(run.truth, run.scores, run.timelines, alignment or run.config["alignment"])


def _runs(path: PathLike) -> list[Path]:
    """Give a folder's seeds, or the run that it is, or nothing."""
    return seed_runs(path) or [Path(path)] * Path(path, RUN_FILE).exists()


def _scored_runs(path: PathLike, alignment: str | None) -> list[ScoredVideos]:
    return [scored_run(open_video_run(each), alignment) for each in _runs(path)]


def _scored_files(path: PathLike, labels: list[Path], alignment: str, **reading: Any) -> tuple[ScoredVideos, Any]:
    truth, values, found = load_scores(Path(path), labels, **reading)
    return ScoredVideos.in_rows(truth, values, Row(reading["level"]), alignment), found


def evaluate_run(
    run: PathLike,
    *,
    alignment: str | None = None,
    compare: PathLike | None = None,
    level: str = "frame",
    threshold: float | None = None,
    masks: PathLike | None = None,
) -> dict[str, Any]:
    """Work out a run's figures again from its test scores, as `vadkit eval RUN` does.

    Args:
        run: A folder that `train` or `train_seeds` wrote.
        alignment: How scores meet frames: `frame` or `grid`. By default it is the run's own.
        compare: Another run, a folder of seeds or another program's scores, on the same test videos.
        level: What one of that program's scores stands for: `frame`, `clip` or `segment`.
        threshold: Where false alarms and events are counted. By default that is 0.5 and the run's own threshold.
        masks: A folder of the truth's masks, to judge where a `scene` run points.
    """
    first = next(iter(_runs(run)), Path(run))
    if is_table_run(first) and (alignment or compare or masks or threshold is not None):
        raise VadkitError(f"{run}: was trained on a table. Leave out the options, which are all for video.")
    if seeds := seed_runs(run):
        figures = [evaluate_run(each, alignment=alignment, threshold=threshold, masks=masks) for each in seeds]
        result = {**summarise_seeds([open_run(each).config for each in seeds], figures), "runs": list(map(str, seeds))}
    elif is_table_run(first):
        return evaluate_rows(TableRun.read(first))
    else:
        result = _evaluate_run(open_video_run(run), alignment, threshold, masks)
    if compare is None:
        return result
    ours, config = _scored_runs(run, alignment), open_run(first).config
    if not (theirs := _scored_runs(compare, ours[0].alignment)):
        files = as_paths(config["labels"])
        reading = {
            "dataset": config.get("dataset"),
            "convention": config.get("convention"),
            "order": None,
            "features": None,
        }
        theirs = [_scored_files(compare, files, ours[0].alignment, level=level, **reading)[0]]
    return {**result, "comparison": compare_scores(ours, theirs, str(compare))}


def _evaluate_run(run: Run, alignment: str | None, threshold: float | None, masks: PathLike | None) -> dict[str, Any]:
    scored, calibration, where = scored_run(run, alignment), Calibration.read(run, run.row), evaluate_places(run, masks)
    chosen = run.config.get("calibration")
    rule = Rule(chosen["threshold"], calibration.usual) if chosen and calibration else None
    result = summarise(scored, rule, threshold, run.class_scores)
    result |= {key: run.metrics[key] for key in ("validation",) if key in run.metrics}
    result |= {"calibration": chosen} if rule else {}
    return with_places(result, where)


def evaluate_scores(
    scores: PathLike,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    dataset: str | None = None,
    convention: str | None = None,
    normal: str | Sequence[str] | None = None,
    level: str = "frame",
    order: PathLike | None = None,
    features: PathLike | None = None,
    alignment: str = "frame",
    compare: PathLike | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    maps: PathLike | None = None,
    masks: PathLike | None = None,
) -> dict[str, Any]:
    """Evaluate any other program's scores, as `vadkit eval --scores` does.

    Args:
        scores: A folder with a `.npy` for each video, an `.npz`, or one long `.npy`.
        labels: CSV files, or a public data set's own files.
        dataset: The public data set that the labels belong to, such as `ucf-crime`.
        convention: How that data set counts frames: `1-inclusive`, `0-inclusive` or `0-exclusive`.
        normal: Instead of `labels`, the folders that hold the normal videos.
        level: What one score stands for: `frame`, `clip` or `segment`.
        order: The list that a long `.npy` follows.
        features: The features that were scored, which give the videos' lengths and rates. Without `labels`, a
            release's own are used.
        alignment: How scores meet frames: `frame` or `grid`.
        compare: A run, a folder of seeds, or more scores of the same form.
        threshold: Where false alarms and events are counted. By default it is 0.5.
        fps: The videos' frame rate, for labels that give times.
        maps: A folder with a `.npy` of shape (frames or steps, rows, columns) for each video, for `rbdc` and `tbdc`.
        masks: The folder of the truth's masks that those maps are judged by.
    """
    if (maps is None) != (masks is None):
        raise VadkitError("With --scores, --maps and --masks go together. Give both, or neither.")
    reading: dict[str, Any] = {
        "dataset": dataset,
        "convention": convention,
        "level": level,
        "order": order,
        "features": features,
    }
    reading |= {"normal": normal, "fps": fps}
    scored, found = _scored_files(scores, as_paths(labels), alignment, **reading)
    result = summarise(scored, threshold=threshold)
    if maps is not None and masks is not None:
        result = with_places(result, evaluate_map_files(scored.truth, scored.timelines, Path(maps), Path(masks)))
    if compare:
        theirs = _scored_runs(compare, alignment) or [_scored_files(compare, as_paths(labels), alignment, **reading)[0]]
        result["comparison"] = compare_scores([scored], theirs, str(compare))
    return {**result, "scores": str(scores), "level": level, "dataset": found.dataset, "convention": found.convention}
