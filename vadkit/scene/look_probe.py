"""What video labels teach of the looks: a linear model that starts from the events' words.

It reads the mean of the latest looks. A whole picture's embedding says much about the room and little about the event,
so the embeddings count only where videos of other cameras bear them out, and the model only where motion falls short.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from vadkit.data.features.steps import LookKind
from vadkit.data.sampling import evenly
from vadkit.mil.video_model import VideoPart
from vadkit.scene.sightings import Sighting, event_margins, sightings_in
from vadkit.scene.vocabulary import Vocabulary


@dataclass(frozen=True)
class ProbeConfig:
    """The scales say how freely each input is learnt. They were chosen on half of the sources of the fight clips."""

    margin_scale: float = 150.0
    struggle_scale: float = 15.0
    embedding_scales: tuple[float, ...] = (0.0, 10.0)  # that are tried
    lowest_margin: float = -0.06
    inverse_penalty: float = 0.3
    window_looks: int = 7
    window_steps: int = 20
    most_windows: int = 80  # of a video
    searches: int = 2  # for each video's highest window
    folds: int = 10
    shares: tuple[float, ...] = (0.0, 0.25, 0.5, 0.7, 0.85)  # of the score that are tried; the rest is the motion's
    clear_gain: float = 0.03  # of video AUC; looks come seldom, so they blur when an event happens
    lowest_score: float = 0.02  # of a cell, below which its odds mean nothing


PROBE = ProbeConfig()


def _inputs(vocabulary: Vocabulary, sighting: Sighting) -> np.ndarray:
    margins = event_margins(vocabulary, sighting.vector[None], np.array([sighting.facts]))[0].clip(PROBE.lowest_margin)
    return np.hstack([PROBE.margin_scale * margins, PROBE.struggle_scale * sighting.struggle, sighting.vector])


def _window(values: Sequence[np.ndarray] | Sequence[float]) -> np.ndarray:
    """Average as if one usual look were among them, so that evidence grows with the looks."""
    return np.sum(values, axis=0) / (len(values) + 1)


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(PROBE.lowest_score, 1 - 1e-4))


class LookProbe(NamedTuple):
    vocabulary: Vocabulary
    usual: np.ndarray  # the mean inputs of normal looks
    weights: np.ndarray
    mixing: np.ndarray  # its bias, and its share of the score

    def blend(self, scores: np.ndarray, evidence: float) -> np.ndarray:
        """Move the cells' scores by what the looks say, which leaves their order as it is."""
        bias, share = self.mixing
        return expit((1 - share) * _log_odds(scores) + share * (bias + evidence)) * (scores / PROBE.lowest_score).clip(
            max=1
        )

    def state(self) -> dict[str, np.ndarray]:
        return {"probe/usual": self.usual, "probe/weights": self.weights, "probe/mixing": self.mixing}

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], vocabulary: Vocabulary) -> Self | None:
        if "probe/weights" not in state:
            return None
        return cls(vocabulary, state["probe/usual"], state["probe/weights"], state["probe/mixing"])


class ProbeReader:
    """Takes one camera's steps in order."""

    def __init__(self, probe: LookProbe) -> None:
        self._probe, self._step = probe, 0
        self._recent: deque[tuple[int, float]] = deque(maxlen=PROBE.window_looks)

    def push(self, sightings: Sequence[Sighting]) -> float:
        probe = self._probe
        self._step += 1
        for sighting in sightings:
            if sighting.kind is not LookKind.EMPTY:
                evidence = (_inputs(probe.vocabulary, sighting) - probe.usual) @ probe.weights
                self._recent.append((self._step, float(evidence)))
        return float(_window([value for step, value in self._recent if self._step - step < PROBE.window_steps]))


def _windows(looks: Sequence[tuple[int, np.ndarray]], usual: np.ndarray, events: int) -> np.ndarray:
    """Give (windows, inputs) for one video: of a long one, those that are most like an event and some others."""
    windows = []
    for end, (now, _) in enumerate(looks, 1):
        if end == len(looks) or looks[end][0] > now:
            latest = looks[max(0, end - PROBE.window_looks) : end]
            windows.append(_window([inputs - usual for step, inputs in latest if now - step < PROBE.window_steps]))
    stacked = np.array(windows or [np.zeros_like(usual)], np.float32)
    half = PROBE.most_windows // 2
    highest = np.argsort(-stacked[:, :events].max(axis=1))[:half]
    return stacked[sorted({*highest.tolist(), *evenly(range(len(stacked)), half)})]


def _fit(bags: Sequence[np.ndarray], labels: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Give the weights that tell the videos apart by their highest windows."""
    from sklearn.linear_model import LogisticRegression  # slow to load, and scoring does without it

    chosen = np.array([bag.mean(axis=0) for bag in bags])
    for _ in range(PROBE.searches):
        model = LogisticRegression(C=PROBE.inverse_penalty, class_weight="balanced", max_iter=300)
        weights = model.fit(chosen * scales, labels).coef_[0] * scales
        chosen = np.array([bag[(bag @ weights).argmax()] for bag in bags])
    return weights.astype(np.float32)


def _folds(parts: Sequence[VideoPart], labels: np.ndarray) -> np.ndarray:
    """Keep each camera's videos together, unless a label would then be left with one camera."""
    names = np.array([part.camera.name for part in parts])
    if min(len(set(names[labels == label])) for label in (0, 1)) < 2:
        names = np.array([part.video for part in parts])
    return np.unique(names, return_inverse=True)[1] % PROBE.folds


def _auc(peaks: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(np.sign(peaks[labels == 1, None] - peaks[labels == 0]) + 1) / 2)


def learn_probe(parts: Sequence[VideoPart], by_motion: np.ndarray, vocabulary: Vocabulary) -> LookProbe | None:
    """`by_motion` is each video's highest held-out score. Give None unless the looks clearly improve on it."""
    labels = np.array([part.label for part in parts])
    motion = _log_odds(by_motion)
    best, to_beat = None, _auc(motion, labels) + PROBE.clear_gain
    if to_beat >= 1:
        return None
    looks = [
        [(step, _inputs(vocabulary, each).astype(np.float16)) for step, each in sightings_in(part)] for part in parts
    ]
    normal = [
        np.mean([inputs for _, inputs in own], axis=0, dtype=np.float32)
        for own, part in zip(looks, parts, strict=True)
        if own and not part.label
    ]
    if not normal:
        return None
    usual, events = np.mean(normal, axis=0), len(vocabulary.events)
    bags, folds = [_windows(own, usual, events) for own in looks], _folds(parts, labels)
    for embedding_scale in PROBE.embedding_scales:
        scales = np.where(np.arange(len(usual)) <= events, 1, embedding_scale)
        peaks = _held_out_peaks(bags, labels, folds, scales)
        # On the scale of the motion's odds, so that a share means what it says.
        gain = max(motion.std(), 0.5) / max(peaks.std(), 1e-6)
        bias = motion.mean() - gain * peaks.mean()
        for share in PROBE.shares[1:]:
            auc = _auc((1 - share) * motion + share * gain * peaks, labels)
            if auc > to_beat:
                best, to_beat = (scales, gain, np.array([bias, share], np.float32)), auc
    if best is None:
        return None
    scales, gain, mixing = best
    return LookProbe(vocabulary, usual, np.float32(gain) * _fit(bags, labels, scales), mixing)


def _held_out_peaks(
    bags: Sequence[np.ndarray], labels: np.ndarray, folds: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    peaks = np.zeros(len(bags))
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold)
        if len(set(labels[others])) == 2:
            weights = _fit([bags[index] for index in others], labels[others], scales)
            peaks[folds == fold] = [(bags[index] @ weights).max() for index in np.flatnonzero(folds == fold)]
    return peaks
