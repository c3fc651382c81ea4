"""From a decoded frame to upright RGB."""

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

# FFmpeg's scaler refuses any other matrix of H.273. The ffmpeg command long read them all as BT.601, except that it
# took BT.2020's constant luminance for the usual kind.
_KNOWN_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_STAND_INS = {10: Colorspace.BT2020}


class Converter:
    """Turns and mirrors a video's frames as its first one asks."""

    def __init__(self, first: av.VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.swaps_sides = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self.swaps_sides else (d < 0, a < 0)
        self._reformatter = VideoReformatter()

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        matrix = None if frame.colorspace in _KNOWN_MATRICES else _STAND_INS.get(frame.colorspace, Colorspace.ITU601)
        rgb = self._reformatter.reformat(frame, format="rgb24", src_colorspace=matrix, threads=1).to_ndarray()
        return self._turn(rgb) if self.swaps_sides or any(self._flips) else rgb

    def _turn(self, rgb: np.ndarray) -> np.ndarray:
        import cv2  # slow to load, but numpy copies three-byte pixels several times slower

        rgb = cv2.transpose(rgb) if self.swaps_sides else rgb
        for axis in np.flatnonzero(self._flips):
            rgb = cv2.flip(rgb, int(axis))
        return rgb
