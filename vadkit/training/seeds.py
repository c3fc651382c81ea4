"""The same training with several seeds, and how far its figures spread."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vadkit._io.addresses import is_hub_address
from vadkit._io.files import stamp, walk_files
from vadkit._io.paths import PathLike, as_paths, unused_path
from vadkit.data.features.opening import open_features
from vadkit.data.labels.corpus import only_store
from vadkit.data.runs.folders import check_unused, run_name
from vadkit.data.runs.opening import open_run
from vadkit.data.runs.seeds import summarise_seeds, write_summary
from vadkit.data.runs.table import SEEDS_DRAFT_SUFFIX
from vadkit.errors import VadkitError
from vadkit.training.tables import train_table
from vadkit.training.videos import train

log = logging.getLogger(__name__)

MAX_SEEDS = 1000


def train_seeds(
    features: PathLike | Sequence[PathLike] | None = None,
    *,
    seeds: Sequence[int],
    out: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Train once for each seed, as `vadkit train --seeds` does. A rerun keeps the seeds that were finished.

    Args:
        features: As for `train`.
        seeds: The seeds.
        out: The folder to write, which must be new. It gets a run for each seed.
        progress: Whether to show progress bars.
        **options: Those of `train`, or of `train_table` if `table` is among them.

    Returns:
        The figures' means, with their sample deviations under `std`, and the `runs`.
    """
    if not 1 <= len(seeds) <= MAX_SEEDS or len(set(seeds)) != len(seeds):
        raise VadkitError(f"--seeds must name from 1 to {MAX_SEEDS:,} different seeds, such as 0 1 2.")
    train_one = train_table if "table" in options else train
    if "table" in options:
        data = [Path(options["table"]).stem]
    else:
        options["features"] = as_paths(features) or [only_store()]
        data = [store.resolve().name for store in options["features"]]
    if out is not None:
        check_unused(Path(out))
    parent = Path("runs") if out is None else Path(out).absolute().parent
    draft = parent / f".{_digest(seeds, options)}{SEEDS_DRAFT_SUFFIX}"
    try:
        for number, seed in enumerate(seeds, 1):
            log.info("Seed %s (%d of %d)", seed, number, len(seeds))
            if not (draft / f"seed{seed}").exists():
                train_one(seed=seed, out=draft / f"seed{seed}", progress=progress, **options)
    finally:
        with suppress(OSError):
            draft.rmdir()  # where nothing is worth keeping
    runs = [open_run(draft / f"seed{seed}") for seed in seeds]
    write_summary(draft, summary := summarise_seeds([run.config for run in runs], [run.metrics for run in runs]))
    folder = Path(out) if out is not None else unused_path(parent / f"{run_name(summary['model'], *data)}-seeds")
    draft.rename(folder)
    return {**summary, "runs": [str(folder / f"seed{seed}") for seed in seeds]}


def _digest(seeds: Sequence[int], options: dict[str, Any]) -> str:
    given = [path for key in ("features", "labels", "table") for path in as_paths(options.get(key))]
    files = [path / name for path in given for name in walk_files(path, ".npy", ".h5", ".txt", ".csv")]
    inputs = stamp([path for path in [*given, *files] if path.is_file()])
    commits = [open_features(path).path for path in given if is_hub_address(path)]
    return hashlib.sha256(repr((list(seeds), sorted(options.items()), inputs, *commits)).encode()).hexdigest()[:24]
