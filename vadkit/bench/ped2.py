"""A whole `vadkit bench ped2`: UCSD Ped2's usual split, from its footage to its figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vadkit._io.drafts import publish
from vadkit._io.folders import writing
from vadkit._io.paths import PathLike, unused_path
from vadkit.data.labels.csv_file import VideoLabel, encode_label_csv
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError, some
from vadkit.eval.masks import MASKS_SUFFIX, find_masks, read_masks
from vadkit.extract.job import extract_features
from vadkit.training.videos import train

_TRAINING = [f"Train{number:03}" for number in range(1, 17)]
_TESTS = [f"Test{number:03}" for number in range(1, 13)]
_FPS = 10  # its folders of frames state no rate
_REMEDY = "Give the folder UCSDped2, or one with videos/ and masks/ of the same names."


def _find_footage(root: Path) -> tuple[list[Path], Path]:
    """Give the videos, and the folder of the masks: of the makers' own layout, or of one with video files."""
    if (root / "Test" / f"{_TESTS[0]}{MASKS_SUFFIX}").is_dir():
        found, masks = {path.name: path for path in root.glob("T*/T*")}, root / "Test"
    else:
        found, masks = {path.stem: path for path in root.glob("videos/T*")}, root / "masks"
    if missing := [name for name in _TRAINING + _TESTS if name not in found]:
        raise VadkitError(f"{root}: lacks {some(missing, 3)}. {_REMEDY}")
    if "Train017" in found:
        raise VadkitError(f"{root}: has more than Ped2's 16 training videos, as Ped1 has. {_REMEDY}")
    return [found[name] for name in _TRAINING + _TESTS], masks


def _labels(masks: Path) -> list[VideoLabel]:
    """A test frame is anomalous where its mask shows anything."""
    labels = [VideoLabel(video=name, label=0, origin=str(masks), split="train") for name in _TRAINING]
    for name, files in find_masks(masks, _TESTS).items():
        is_anomalous = [mask.any() for mask in read_masks(files)]
        edges = np.flatnonzero(np.diff([False, *is_anomalous, False])).tolist()
        intervals = tuple(zip(edges[::2], edges[1::2], strict=True))
        labels.append(
            VideoLabel(
                video=name, label=1, origin=str(masks), split="test", frames=len(is_anomalous), intervals=intervals
            )
        )
    return labels


def _write_truth(folder: Path, masks: Path) -> Path:
    """Put the masks beside the labels, where training and evaluation look for them."""
    labels, link, content = folder / "labels.csv", folder / "masks", encode_label_csv(_labels(masks))
    if labels.exists() and labels.read_bytes() != content:
        raise VadkitError(f"{labels}: holds other labels, and vadkit overwrites none. Choose another --out.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        publish(labels, content)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(masks.resolve(), target_is_directory=True)
    return labels


def run_ped2(
    data: PathLike,
    *,
    out: PathLike | None = None,
    backbone: str = "scene",
    model: str = "auto",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Run:
    """Learn from UCSD Ped2's 16 normal videos and test on its 12 others, as `vadkit bench ped2` does.

    Args:
        data: The makers' folder `UCSDped2`, or a folder with `videos/Train001.mp4` and so on, and `masks/Test001/`.
        out: The folder for the labels, the features and the run. The default is `results/ped2`.
        backbone: What describes the footage. Its features are kept for a rerun.
        model: A model that learns from normal footage alone.
        settings: The model's settings.
        seed: The seed of its training.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        progress: Whether to show progress bars.

    Returns:
        The run.
    """
    root, folder = Path(data), Path(out or "results/ped2")
    videos, masks = _find_footage(root / "UCSDped2" if (root / "UCSDped2").is_dir() else root)
    labels, store = _write_truth(folder, masks), folder / "features" / backbone.replace(":", "-").replace("/", "-")
    fps = _FPS if videos[0].is_dir() else None
    summary = extract_features(videos, backbone=backbone, out=store, fps=fps, device=device, progress=progress)
    if summary.failed:
        raise VadkitError(f"The benchmark needs every video. {next(iter(summary.failed.values()))}")
    run = unused_path(folder / "run")
    return train(
        store, labels=labels, model=model, settings=settings, seed=seed, device=device, out=run, progress=progress
    )
