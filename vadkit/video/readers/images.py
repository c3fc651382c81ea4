"""A folder of numbered images as one video."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vadkit.errors import VadkitError, some
from vadkit.video.readers.base import Frame, Header, Reader, check_frame_size, too_large
from vadkit.video.sources import frame_files


def load_image(path: Path) -> Image.Image | None:
    try:
        # check_frame_size is stricter than Pillow's warning, and says why.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            opened = Image.open(path)
        with opened as image:
            check_frame_size(*image.size)
            image.load()
            return ImageOps.exif_transpose(image)
    except Image.DecompressionBombError as error:
        raise too_large(f"over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from error
    except (OSError, SyntaxError):  # Pillow raises SyntaxError for a broken PNG
        return None


def to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip instead of scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGB"))


class ImageFolderReader(Reader):
    name = "pillow"

    def read_header(self) -> Header:
        return Header(len(frame_files(self.path)[0]))

    def frames(self) -> Iterator[Frame]:
        files, others = frame_files(self.path)
        if others:
            self.warnings.append(f"left out, being named unlike the frames: {some(f.name for f in others)}")
        # A file's number fixes its place, so even an unreadable first frame needs a stand-in.
        last_good = next(filter(None, map(load_image, files)), None)
        if last_good is None:
            raise VadkitError("none of its images can be read. Export the frames again.")
        unreadable = []
        for index, file in enumerate(files):
            image = load_image(file)
            if image is None:
                unreadable.append(file.name)
            last_good = image or last_good
            yield Frame(index / self.fps if self.fps else None, partial(to_rgb, last_good), held=image is None)
        if unreadable:
            self.warnings.append(f"unreadable: {some(unreadable)}")
