"""A moving average inside one video."""

import numpy as np
from scipy.ndimage import uniform_filter1d


def smooth_scores(scores: np.ndarray, clips: int) -> np.ndarray:
    """Average (clips, crops) over an odd number of clips. Near the ends, fewer are averaged."""
    if clips == 1:
        return scores
    sums, counts = (uniform_filter1d(each, clips, axis=0, mode="constant") for each in (scores, np.ones_like(scores)))
    return sums / counts
