"""The truth's masks: for each video a folder of numbered images, or one array (frames, height, width)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vadkit._io.files import map_array, walk_files
from vadkit.data.features.ids import IdIndex
from vadkit.errors import VadkitError, some

_IMAGES = (".png", ".bmp", ".tif", ".tiff", ".gif", ".jpg")
MASKS_SUFFIX = "_gt"


def _by_video(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for name in walk_files(folder, ".npy", *_IMAGES):
        video = name[:-4] if name.lower().endswith(".npy") else name.rpartition("/")[0]
        files.setdefault(video, []).append(folder / name)
    # UCSD keeps the masks Test001_gt beside the frames Test001, and the later name wins here.
    return {video.removesuffix(MASKS_SUFFIX): files[video] for video in sorted(files)}


def find_masks(folder: Path, videos: Sequence[str]) -> dict[str, list[Path]]:
    """Give each video's files, in the order of its frames."""
    files = _by_video(folder)
    index = IdIndex(files)
    found = {video: index.find_anywhere(video) for video in videos}
    if missing := [video for video, names in found.items() if len(names) != 1]:
        raise VadkitError(f"{folder}: has no masks of {some(missing, 5)}. Give a folder of images or a .npy for each.")
    return {
        video: sorted(files[name], key=lambda path: [*map(int, re.findall(r"\d+", path.stem))])
        for video, (name,) in found.items()
    }


def read_masks(files: list[Path], frames: int | None = None) -> Iterator[np.ndarray]:
    """Yield each frame's (height, width), which is true on the anomaly."""
    stack = map_array(files[0]) if files[0].suffix.lower() == ".npy" else None
    count = len(files if stack is None else stack)
    if frames not in (None, count) or (stack is not None and stack.ndim != 3):
        raise VadkitError(f"{files[0]}: its video has {frames} frames and {count} masks. Give one picture a frame.")
    if stack is not None:
        yield from (mask > 0 for mask in stack)
        return
    for file in files:
        try:
            with Image.open(file) as image:
                grey = np.asarray(image.convert("L"))
        except (OSError, SyntaxError) as error:
            raise VadkitError(f"{file}: is no image ({error}). Restore it.") from error
        yield grey > grey.max() // 2
