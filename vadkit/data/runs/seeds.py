"""The folder that `--seeds` writes: a run for each seed, and the spread of their figures."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

import msgspec

from vadkit._io.documents import Count, encode_json, heading, read_versioned
from vadkit._io.drafts import publish
from vadkit._io.paths import PathLike
from vadkit.data.runs.folders import RUN_FILE

log = logging.getLogger(__name__)

SEEDS_VERSION = 1
_SUMMARY_FILE = "summary.json"
_FIGURES = (
    *("auc", "ap", "ap_trapezoid", "abnormal_auc", "video_auc", "false_alarm_rate"),
    *("macro_auc", "padded_macro_auc", "eer", "rbdc", "tbdc"),
)


class _SeedsSummary(TypedDict):
    seeds: Annotated[list[Count], msgspec.Meta(min_length=1)]


def seed_runs(folder: PathLike) -> list[Path]:
    """Give the runs of a folder of seeds, and none for any other folder."""
    if Path(folder, RUN_FILE).exists() or not (path := Path(folder, _SUMMARY_FILE)).is_file():
        return []
    seeds = read_versioned(path, _SeedsSummary, kind="seeds", newest=SEEDS_VERSION)["seeds"]
    return [Path(folder, f"seed{seed}") for seed in seeds]


def one_run(folder: PathLike) -> Path:
    """Of several seeds take the first, since taking the best would be a choice made on test data."""
    if not (runs := seed_runs(folder)):
        return Path(folder)
    log.info("%s: holds %d seeds. Using the first, %s; name another's folder to use that.", folder, len(runs), runs[0])
    return runs[0]


def _mean(figures: Sequence[Any]) -> dict[str, float] | None:
    if not all(figures):
        return None
    keys = (key for key in figures[0] if all(isinstance(own[key], float) for own in figures))
    return {key: statistics.fmean(own[key] for own in figures) for key in keys}


def _beside_paper(figures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What runs of the protocol `paper` say of it, for their mean."""
    if "paper" not in figures[0]:
        return {}
    published = {
        metric: cell | {"difference": statistics.fmean(own[metric] for own in figures) - cell["value"]}
        for metric, cell in figures[0]["published"].items()
        if all(metric in own["published"] for own in figures)
    }
    counts = {key: statistics.fmean(own[key] for own in figures) for key in ("test_rows", "test_rows_also_in_training")}
    return {"protocol": "paper", "paper": figures[0]["paper"], "published": published, **counts}


def summarise_seeds(configs: Sequence[Mapping[str, Any]], figures: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    each = {key: [own[key] for own in figures] for key in _FIGURES if key in figures[0]}
    known = {key: values for key, values in each.items() if None not in values}
    return {
        **{key: value for key, value in configs[0].items() if key in ("model", "table")},
        "seeds": [config["seed"] for config in configs],
        **{key: statistics.fmean(known[key]) if key in known else None for key in each},
        "std": {key: statistics.stdev(known[key]) if key in known and len(figures) > 1 else None for key in each},
        "each_seed": each,
        **{
            key: _mean([own.get(key) for own in figures])
            for key in ("map", "class_map", "validation")
            if key in figures[0]
        },
        **_beside_paper(figures),
        "baselines": figures[0]["baselines"],
        "reasons": {key: reason for own in figures for key, reason in own["reasons"].items()},
    }


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    publish(folder / _SUMMARY_FILE, encode_json({**heading("seeds", SEEDS_VERSION), **summary}))
