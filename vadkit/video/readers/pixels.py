"""From a decoded frame to upright RGB."""

from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

# The colour matrices of H.273 that FFmpeg's scaler takes.
KNOWN_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_YCGCO, _FOR_HDR = 8, {10, 11, 14}
_BT2020_PRIMARIES = 9
_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)
_NO_CHROMA = np.array([0, 128, 128], np.float32)


def _stand_in_matrix(frame: av.VideoFrame) -> Colorspace | None:
    """Give the nearest matrix to one that the scaler refuses, and None for one that it takes."""
    if frame.colorspace in KNOWN_MATRICES:
        return None
    is_wide = frame.colorspace in _FOR_HDR or frame.color_primaries == _BT2020_PRIMARIES
    return Colorspace.BT2020 if is_wide else Colorspace.ITU709


class Converter:
    """Turns and mirrors a video's frames as its first one asks."""

    def __init__(self, first: av.VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.swaps_sides = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self.swaps_sides else (d < 0, a < 0)
        self._reformatter = VideoReformatter()

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        if frame.colorspace == _YCGCO:
            rgb = self._from_ycgco(frame)
        else:
            matrix = _stand_in_matrix(frame)
            rgb = self._reformatter.reformat(frame, format="rgb24", src_colorspace=matrix, threads=1).to_ndarray()
        return self._turn(rgb) if self.swaps_sides or any(self._flips) else rgb

    def _from_ycgco(self, frame: av.VideoFrame) -> np.ndarray:
        """The scaler only enlarges the chroma and stretches the range, since it is told that the matrix stays."""
        same: Any = {"src_colorspace": Colorspace.ITU601, "dst_colorspace": Colorspace.ITU601}
        full = self._reformatter.reformat(frame, format="yuv444p", dst_color_range=ColorRange.JPEG, threads=1, **same)
        ycgco = np.moveaxis(full.to_ndarray(), 0, -1) - _NO_CHROMA
        return (ycgco @ _YCGCO_TO_RGB.T).clip(0, 255).astype(np.uint8, order="C")

    def _turn(self, rgb: np.ndarray) -> np.ndarray:
        import cv2  # slow to load, but numpy copies three-byte pixels several times slower

        rgb = cv2.transpose(rgb) if self.swaps_sides else rgb
        for axis in np.flatnonzero(self._flips):
            rgb = cv2.flip(rgb, int(axis))
        return rgb
