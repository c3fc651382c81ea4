"""How far the figures would move with another draw of test videos. Frames of one video are not independent."""

import numpy as np

from vadkit.eval.ranking import Ranking, curve_figures

RESAMPLES = 1000
_BINS = 1024


def resampled_figures(ranking: Ranking, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Give each figure (RESAMPLES,), NaN where a draw cannot support it. The same labels give the same draws."""
    random, times_drawn = np.random.default_rng(0), np.zeros((RESAMPLES, len(labels)))
    for members in (np.flatnonzero(labels == label) for label in np.unique(labels)):
        times_drawn[:, members] = random.multinomial(len(members), np.full(len(members), 1 / len(members)), RESAMPLES)
    anomalous, normal = ranking.histograms(_BINS)
    anomalous = times_drawn @ anomalous
    with np.errstate(invalid="ignore", divide="ignore"):
        overall = curve_figures(anomalous, times_drawn @ normal)
        within_abnormal = curve_figures(anomalous, (times_drawn * labels) @ normal)
    return {"auc": overall["auc"], "ap": overall["ap"], "abnormal_auc": within_abnormal["auc"]}


def interval(values: np.ndarray) -> list[float] | None:
    """Give the central 95%."""
    return np.nanpercentile(values, [2.5, 97.5]).tolist() if np.isfinite(values).any() else None
