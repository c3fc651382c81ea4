"""Another program's scores, joined to the labels."""

import math
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vadkit._io.files import map_array, read_text
from vadkit._io.paths import PathLike
from vadkit.data.features.arrays import Bag
from vadkit.data.features.base import Features
from vadkit.data.features.ids import IdIndex, without_extension
from vadkit.data.features.layouts import array_names, group_files
from vadkit.data.features.meta import Meta
from vadkit.data.features.opening import open_features
from vadkit.data.features.timeline import CLIP_FRAMES, Row
from vadkit.data.labels.csv_file import NoHeader, VideoLabel, read_label_csv
from vadkit.data.labels.datasets.lines import split_line
from vadkit.data.labels.joining import join_rows
from vadkit.data.labels.loading import LabelFiles, Labels, join_labels, load_labels, read_label_files
from vadkit.data.labels.truth import Truth, settle_truth
from vadkit.data.labels.values import MAX_FRAMES
from vadkit.errors import VadkitError, check_choice, some
from vadkit.eval.timings import find_timings

LEVELS = ("frame", "clip", "segment")
_MAX_CROPS = 10


class _Scores(Features):
    """Each video's (rows, crops), seen as features of one value."""

    holds = "scores"

    def __init__(self, path: Path, arrays: dict[str, np.ndarray], level: str) -> None:
        super().__init__(path)
        self._entries, self.row = arrays, Row(level)
        self.timings: dict[str, Meta] = {}

    def _meta(self, video: str) -> Meta:
        return self.timings.get(video, {})

    def _open(self, video: str) -> Bag:
        return self._entries[video][..., None]


def _checked(array: np.ndarray, name: str) -> np.ndarray:
    """Give (rows, crops)."""
    rows = (
        np.atleast_1d(array.squeeze()) if array.shape[:1] != (1,) or array.size > _MAX_CROPS else array.reshape(1, -1)
    )
    if (
        rows.ndim > 2
        or not 0 < len(rows) <= MAX_FRAMES
        or rows.size > _MAX_CROPS * len(rows)
        or rows.dtype.kind not in "fiub"
    ):
        raise VadkitError(
            f"{name}: holds {array.dtype} of shape {array.shape}. Save scores as (rows,) or (rows, crops)."
        )
    if not np.isfinite(rows := np.array(rows, float).reshape(len(rows), -1)).all():
        raise VadkitError(f"{name}: has scores that are NaN or infinite. Check what made them.")
    return rows


def _read_folder(folder: Path) -> dict[str, np.ndarray]:
    arrays = {}
    for video, streams in group_files(folder, [name for name in array_names(folder) if name[-4:] == ".npy"]).items():
        crops = [_checked(map_array(folder / name), str(folder / name)) for name in streams[0].values()]
        if len({len(crop) for crop in crops}) > 1:
            raise VadkitError(f"{folder}: the crops of {video} differ in length. Score it again.")
        arrays[video] = np.hstack(crops)
    if not arrays:
        raise VadkitError(f"{folder}: holds no .npy scores. Save one array a video, named by its id.")
    return arrays


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            if sum(member.file_size for member in file.zip.infolist()) > 8 * MAX_FRAMES:
                raise ValueError(f"it unpacks to over {8 * MAX_FRAMES / 1e9:g} GB")
            arrays = {name: np.asarray(file[name]) for name in file}
    except (OSError, ValueError, EOFError, MemoryError, TypeError, zipfile.BadZipFile) as error:
        raise VadkitError(f"{path}: is no archive of plain arrays ({error}). Save it with numpy.savez.") from error
    return {without_extension(name): _checked(array, f"{path}: {name}") for name, array in arrays.items()}


def _vector_order(path: Path, read: LabelFiles, order: PathLike | None) -> list[str]:
    lists = read.annotations.plain_lists("test") if read.annotations else []
    if order is None and len(lists) != 1:
        raise VadkitError(
            f"{path}: is one long vector, which names no videos. Give the list that it follows as --order FILE, "
            "which may be the label file."
        )
    if order is None:
        return list(dict.fromkeys(row.video for row in lists[0].rows))
    try:
        names = [row.video for row in read_label_csv(Path(order)) if row.split in (None, "test")]
    except NoHeader:
        lines = filter(None, map(str.strip, read_text(Path(order)).split("\n")))
        names = [split_line(line)[0] if read.annotations else without_extension(line) for line in lines]
    return list(dict.fromkeys(names))


def _lengths_by_frames(total: int, frames: np.ndarray, level: str) -> np.ndarray | None:
    """Find how the tails were treated: kept, padded to a clip, or dropped with or without a frame for the flow."""
    clips = [-(-frames // CLIP_FRAMES), frames // CLIP_FRAMES, (frames - 1) // CLIP_FRAMES]
    candidates = clips if level == "clip" else [frames, *(each * CLIP_FRAMES for each in clips)]
    return next((lengths for lengths in candidates if lengths.sum() == total and lengths.all()), None)


def _read_vector(
    path: Path, read: LabelFiles, level: str, order: PathLike | None, features: Features | None
) -> dict[str, np.ndarray]:
    vector, videos = _checked(map_array(path), str(path)), _vector_order(path, read, order)
    lengths: np.ndarray | None
    if features is not None:
        rows = [VideoLabel(video=video, label=0, origin=str(order or path)) for video in videos]
        found = join_rows(features, rows, str(order or path), published=True, may_lack=lambda _row: False)
        clips = np.array([features.outline(video).shape[0] for video in found])
        lengths = clips * CLIP_FRAMES if level == "frame" else clips
    elif level == "segment":
        lengths = np.full(len(videos), len(vector) // len(videos))
    else:
        index, frames = IdIndex(videos), dict.fromkeys(videos, 0)
        for row in [*read.rows, *(read.annotations.rows + read.annotations.masks if read.annotations else ())]:
            frames |= dict.fromkeys(index.find_anywhere(row.video) if row.frames else (), row.frames or 0)
        lengths = _lengths_by_frames(len(vector), np.array(list(frames.values())), level)
    if lengths is None or lengths.sum() != len(vector):
        raise VadkitError(
            f"{path}: its {len(vector):,} scores do not divide among the {len(videos)} listed videos. Check --level; "
            "and give the scored features as --features, or labels with frame counts, which tell each video's length."
        )
    return dict(zip(videos, np.split(vector, lengths.cumsum()[:-1]), strict=True))


def load_scores(
    path: Path,
    label_files: Sequence[Path],
    *,
    dataset: str | None,
    convention: str | None,
    level: str,
    order: PathLike | None,
    features: PathLike | None,
    fps: float | None = None,
    normal: str | Sequence[str] | None = None,
) -> tuple[list[Truth], dict[str, np.ndarray], Labels]:
    """Give the test videos' truth and their scores (rows, crops). Without label files, take the features' own."""
    check_choice("--level", level, LEVELS)
    if fps is not None and not 0 < fps < math.inf:
        raise VadkitError(f"--fps cannot be {fps}. Give the videos' frames a second, such as 25.")
    scored = None if features is None else open_features(features)
    labelled = scored if scored is not None and scored.label_files and not (label_files or normal) else None
    if labelled is not None:
        label_files = labelled.label_files
    read = read_label_files(label_files, dataset, convention)
    if path.is_dir():
        arrays = _read_folder(path)
    elif path.is_file() and path.suffix.lower() == ".npz":
        arrays = _read_npz(path)
    elif path.is_file() and path.suffix.lower() == ".npy":
        arrays = _read_vector(path, read, level, order, scored)
    else:
        raise VadkitError(f"{path}: is no folder, .npz or .npy file. Save one array a video, named by its id.")
    store = _Scores(path, arrays, level)
    if (label_files or dataset) and not normal:
        labels = join_labels(store, read, may_lack=lambda row: row.split not in (None, "test"))
    else:
        labels = load_labels(store, label_files, dataset, normal=normal)
    if labelled is not None:  # its CSV may have been made from a public data set's own files
        labels = labels._replace(
            dataset=labels.dataset or labelled.dataset, convention=labels.convention or labelled.convention
        )
    if not (tests := [label for label in labels.videos if label.split in (None, "test")]):
        raise VadkitError(f"{path}: none of its videos is a test video. Check --labels.")
    store.timings = find_timings(path, tests, scored, fps)
    unequal = [
        f"{label.video} ({store.timeline(label.video, label.frames).frames} frames, {len(arrays[label.video])} scores)"
        for label in tests
        if not store.timeline(label.video, label.frames).fits
    ]
    if unequal:
        raise VadkitError(
            f"{path}: there is not one score a {level} for {some(unequal, 3)}. Say what a score stands for with "
            "--level frame, clip (16 frames) or segment (an equal division)."
        )
    try:
        return [settle_truth(store, label) for label in tests], arrays, labels
    except VadkitError as error:
        raise VadkitError(f"{error} Check --level too, which is {level}.") from error
