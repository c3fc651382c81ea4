"""The marks that taught a run, kept in its folder with the features that it needs to learn them again."""

import io
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from vadkit._io.documents import Count, encode_json, heading, read_versioned
from vadkit._io.drafts import publish
from vadkit.data.cameras import Camera
from vadkit.data.detections.footage import Footage
from vadkit.data.features.base import Features
from vadkit.data.features.steps import STEP_ARRAYS, Steps
from vadkit.data.features.timeline import Row
from vadkit.data.labels.marks import Mark
from vadkit.data.runs.video import Run
from vadkit.errors import VadkitError
from vadkit.mil.video_model import VideoPart
from vadkit.training.marks_reading import Kind, MarkedRows

KEPT_VERSION = 1
_FOLDER, _LIST_FILE = "marks", "pieces.json"


class _KeptPiece(msgspec.Struct):
    """Its features are in the .npz file that is named by its place in the list."""

    footage: Footage  # cut down to those
    rows: tuple[Count, Count]
    kind: Kind
    mark: Mark


class _KeptPieces(msgspec.Struct):
    pieces: list[_KeptPiece]


class _KeptFeatures(Features):
    def __init__(self, run: Run, count: int) -> None:
        super().__init__(run.path / _FOLDER)
        self.recipe, self.recipes = run.recipe, run.recipes
        self._entries = dict.fromkeys(map(str, range(count)))

    def files(self, video: str) -> list[Path]:
        return [self.path / f"{video}.npz"]

    def _arrays(self, video: str, *names: str) -> list[np.ndarray]:
        (file,) = self.files(video)
        try:
            with np.load(file, allow_pickle=False) as arrays:
                return [arrays[name] for name in names]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise VadkitError(f"{file}: is missing or damaged. Restore it, or give --from an earlier run.") from error

    def _open(self, video: str) -> np.ndarray:
        return self._arrays(video, "clips")[0]

    def steps(self, video: str) -> Steps:
        return Steps(*self._arrays(video, *STEP_ARRAYS))


def read_kept_pieces(run: Run) -> list[MarkedRows]:
    path = run.path / _FOLDER / _LIST_FILE
    if not path.exists():
        return []
    document = read_versioned(path, _KeptPieces, kind="kept-marks", newest=KEPT_VERSION)
    kept = msgspec.convert(document, _KeptPieces).pieces
    store, pieces = _KeptFeatures(run, len(kept)), []
    for name, each in zip(store, kept, strict=True):
        footage = each.footage
        whole = VideoPart(
            store=store,
            video=name,
            timeline=footage.timeline,
            rows=range(len(footage.scores)),
            size=footage.size,
            camera=Camera(footage.camera),
        )
        pieces.append(MarkedRows(whole, footage, slice(*each.rows), each.kind, each.mark))
    return pieces


def write_kept_pieces(pieces: Sequence[MarkedRows], run_folder: Path) -> None:
    folder, kept = run_folder / _FOLDER, []
    folder.mkdir()
    for number, piece in enumerate(pieces):
        part, footage = piece.in_context(), piece.footage
        first, end = part.rows.start, part.rows.stop
        if footage.row is Row.STEP:
            steps = part.steps()
            arrays = {name: getattr(steps, name) for name in STEP_ARRAYS}
        else:
            arrays = {"clips": part.clips()[:]}
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        publish(folder / f"{number}.npz", content.getvalue(), is_footage=True)
        cut = Footage(
            id=footage.id,
            camera=footage.camera,
            run="",
            threshold=footage.threshold,
            source={"fingerprint": footage.fingerprint},
            size=footage.size,
            row=footage.row,
            borders=[border - footage.borders[first] for border in footage.borders[first : end + 1]],
            times=footage.times[first : end + 1],
            scores=footage.scores[first:end],
        )
        assert piece.mark
        mark = replace(piece.mark, note="", origin="", extra=())
        kept.append(_KeptPiece(cut, (piece.rows.start - first, piece.rows.stop - first), piece.kind, mark))
    document = {**heading("kept-marks", KEPT_VERSION), **msgspec.to_builtins(_KeptPieces(kept))}
    publish(folder / _LIST_FILE, encode_json(document))


def copy_kept_pieces(earlier: Run, run_folder: Path) -> None:
    """Pass them on to a run that keeps what the marks taught."""
    if (earlier.path / _FOLDER).is_dir():
        shutil.copytree(earlier.path / _FOLDER, run_folder / _FOLDER)
