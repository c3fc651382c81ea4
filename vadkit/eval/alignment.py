"""Which frames each of a video's scores stands for."""

from typing import NamedTuple

import numpy as np

from vadkit.data.store import CLIP_FRAMES
from vadkit.data.truth import MAX_FRAME_GAP, Truth
from vadkit.errors import VadkitError

ALIGNMENTS = ("frame", "grid")


class Aligned(NamedTuple):
    truth: Truth
    mask: np.ndarray  # whether each frame is anomalous
    scores: np.ndarray
    anomalous: np.ndarray  # frames under each score
    normal: np.ndarray


def row_borders(rows: int, frames: int, *, pooled: bool) -> np.ndarray:
    """Give the first frame of each row, and then `frames`: padding is trimmed, and a dropped tail extended."""
    if pooled:
        return -(-np.arange(rows + 1) * frames // rows)
    return np.append(np.minimum(np.arange(rows) * CLIP_FRAMES, frames), frames)


def align(truth: Truth, scores: np.ndarray, alignment: str, *, pooled: bool) -> Aligned:
    """Lay scores (rows, crops) over a video's frames.

    "frame" averages the crops and counts real frames. "grid" counts every crop, and padding as normal.
    """
    rows, crops = scores.shape
    frames = truth.frames or rows * CLIP_FRAMES
    if not pooled and abs(frames - rows * CLIP_FRAMES) >= MAX_FRAME_GAP:
        raise VadkitError(
            f"{truth.video}: has {frames} frames, but {rows} scores cover {rows * CLIP_FRAMES}. If they are "
            "equal divisions of the video, say that they are pooled."
        )
    mask = truth.mask(frames)
    if alignment == "grid" and not pooled:
        mask = np.pad(mask, (0, max(0, rows * CLIP_FRAMES - frames)))
    borders = row_borders(rows, len(mask), pooled=pooled)
    anomalous = np.diff(np.append(0, np.cumsum(mask))[borders])
    normal = np.diff(borders) - anomalous
    if alignment == "grid":
        return Aligned(truth, mask, scores.ravel(), anomalous.repeat(crops), normal.repeat(crops))
    return Aligned(truth, mask, scores.mean(axis=1), anomalous, normal)
