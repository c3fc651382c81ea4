"""What video labels teach of the looks: a linear model that starts from the events' words.

It reads the best of the latest looks. Held-out videos, of other cameras where there are any, decide how far it goes:
one event's words as they are, a learnt mix of the words, or the embeddings too. They also decide its share of the
score, which is none where the motion does as well alone.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
    inverse_penalty: float = 0.03
    best_looks: int = 2  # whose mean counts
    window_steps: int = 20  # for which a look counts
    most_looks: int = 80  # of a video
    searches: int = 2  # for each video's best looks
    folds: int = 10
    shares: tuple[float, ...] = (0.25, 0.5, 0.7, 0.85)  # of the score that are tried; the rest is the motion's
    clear_gain: float = 0.03  # of video AUC; looks come seldom, so they blur when an event happens
    learning_gain: float = 0.01  # by which a freer model must beat a simpler one
    lowest_score: float = 0.02  # of a cell, below which its odds mean nothing


PROBE = ProbeConfig()
Learner = Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]  # from bags and their labels to weights


def _inputs(vocabulary: Vocabulary, sighting: Sighting) -> np.ndarray:
    margins = event_margins(vocabulary, sighting.vector[None], np.array([sighting.facts]))[0].clip(PROBE.lowest_margin)
    return np.hstack([PROBE.margin_scale * margins, PROBE.struggle_scale * sighting.struggle, sighting.vector])


def _best(evidence: Sequence[float] | np.ndarray) -> float:
    """A look that is missing counts as a usual one."""
    return float(np.sort(evidence)[-PROBE.best_looks :].sum() / PROBE.best_looks)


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
        self._recent: deque[tuple[int, float]] = deque()

    def push(self, sightings: Sequence[Sighting]) -> float:
        probe = self._probe
        self._step += 1
        for sighting in sightings:
            if sighting.kind is not LookKind.EMPTY:
                evidence = (_inputs(probe.vocabulary, sighting) - probe.usual) @ probe.weights
                self._recent.append((self._step, float(evidence)))
        while self._recent and self._step - self._recent[0][0] >= PROBE.window_steps:
            self._recent.popleft()
        return _best([evidence for _, evidence in self._recent])


def _bag(part: VideoPart, vocabulary: Vocabulary) -> np.ndarray:
    """Give (looks, inputs). Of a long video, keep those that are most like an event, and some others."""
    events, half = len(vocabulary.events), PROBE.most_looks // 2
    looks = np.array([_inputs(vocabulary, sighting) for _, sighting in sightings_in(part)], np.float32)
    looks = looks.reshape(-1, events + 1 + vocabulary.ordinary.shape[1])
    highest = np.argsort(-looks[:, :events].max(axis=1))[:half]
    return looks[sorted({*highest.tolist(), *evenly(range(len(looks)), half)})]


def _fit(scales: np.ndarray, bags: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Give the weights that tell the videos apart by their best looks."""
    from sklearn.linear_model import LogisticRegression  # slow to load, and scoring does without it

    chosen = np.array([bag.sum(axis=0) / max(1, len(bag)) for bag in bags])
    for _ in range(PROBE.searches):
        model = LogisticRegression(C=PROBE.inverse_penalty, class_weight="balanced", max_iter=300)
        weights = model.fit(chosen * scales, labels).coef_[0] * scales
        best = (bag[np.argsort(bag @ weights)[-PROBE.best_looks :]] for bag in bags)
        chosen = np.array([looks.sum(axis=0) / PROBE.best_looks for looks in best])
    return weights.astype(np.float32)


def _choose_event(events: int, bags: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Give the weights that read only the event whose words tell the videos apart best."""
    aucs = [_auc(np.array([_best(bag[:, event]) for bag in bags]), labels) for event in range(events)]
    return (np.arange(bags[0].shape[1]) == np.argmax(aucs)).astype(np.float32)


def _folds(parts: Sequence[VideoPart], labels: np.ndarray) -> np.ndarray:
    """Keep each camera's videos together, unless a label would then be left with one camera."""
    names = np.array([part.camera.name for part in parts])
    if min(len(set(names[labels == label])) for label in (0, 1)) < 2:
        names = np.array([part.video for part in parts])
    return np.unique(names, return_inverse=True)[1] % PROBE.folds


def _auc(peaks: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(np.sign(peaks[labels == 1, None] - peaks[labels == 0]) + 1) / 2)


def _held_out_peaks(learn: Learner, bags: Sequence[np.ndarray], labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    peaks = np.zeros(len(bags))
    for fold in np.unique(folds):
        others = np.flatnonzero(folds != fold).tolist()
        if len(set(labels[others])) == 2:
            weights = learn([bags[index] for index in others], labels[others])
            peaks[folds == fold] = [_best(bags[index] @ weights) for index in np.flatnonzero(folds == fold).tolist()]
    return peaks


def learn_probe(parts: Sequence[VideoPart], by_motion: np.ndarray, vocabulary: Vocabulary) -> LookProbe | None:
    """`by_motion` is each video's highest held-out score. Give None unless the looks clearly improve on it."""
    labels, motion = np.array([part.label for part in parts]), _log_odds(by_motion)
    to_beat = _auc(motion, labels) + PROBE.clear_gain
    if to_beat >= 1:
        return None
    bags = [_bag(part, vocabulary) for part in parts]
    normal = [bag.mean(axis=0) for bag, label in zip(bags, labels, strict=True) if len(bag) and not label]
    if not normal:
        return None
    usual, events, folds = np.mean(normal, axis=0), len(vocabulary.events), _folds(parts, labels)
    bags = [bag - usual for bag in bags]
    learners: list[Learner] = [partial(_choose_event, events)]
    for scale in PROBE.embedding_scales:
        learners.append(partial(_fit, np.where(np.arange(len(usual)) <= events, 1, scale)))
    probe = None
    for learn in learners:
        peaks = _held_out_peaks(learn, bags, labels, folds)
        # On the scale of the motion's odds, so that a share means what it says.
        gain = max(motion.std(), 0.5) / max(peaks.std(), 1e-6)
        aucs = [_auc((1 - share) * motion + share * gain * peaks, labels) for share in PROBE.shares]
        if max(aucs) > to_beat:
            mixing = np.array([motion.mean() - gain * peaks.mean(), PROBE.shares[np.argmax(aucs)]], np.float32)
            probe = LookProbe(vocabulary, usual, np.float32(gain) * learn(bags, labels), mixing)
            to_beat = max(aucs) + PROBE.learning_gain
    return probe
