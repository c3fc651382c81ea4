"""Scoring footage against phrases, with no training. `find` and `--model words` share this one way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from vadkit.data.features.steps import NO_TRACK, LookKind, Steps
from vadkit.words.motion import MOTION_KINDS, STILL_PHRASES, RecentMotion, motion_weights
from vadkit.words.phrases import PhraseEncoder
from vadkit.words.scoring import ORDINARY, likeness

MATCH = 0.5  # the score of footage that is as like a phrase as it is like ordinary things
# In cosines. It is one unit of a score's log-odds, and what one spread of a phrase's motion is worth.
_MARGIN_UNIT = 0.02
_RIVALS = 3  # the ordinary things most like a picture. One alone could be the very thing that is asked for.


@dataclass(frozen=True, eq=False)
class Query:
    """Phrases, with all that scoring needs of the text half."""

    phrases: tuple[str, ...]
    vectors: np.ndarray  # (phrases, dim)
    ordinary: np.ndarray  # (ordinary things, dim)
    motion_weights: np.ndarray  # (phrases, kinds of motion)

    @classmethod
    def of(cls, encoder: PhraseEncoder, phrases: Sequence[str]) -> Self:
        groups = [phrases, ORDINARY, STILL_PHRASES, *(kind.phrases for kind in MOTION_KINDS.values())]
        together = encoder.encode([phrase for group in groups for phrase in group])  # one load of the text half
        vectors, ordinary, still, *kinds = np.split(together, np.cumsum([len(group) for group in groups[:-1]]))
        directions = np.array([kind.mean(axis=0) for kind in kinds]) - still.mean(axis=0)
        return cls(tuple(phrases), vectors, ordinary, motion_weights(vectors - ordinary.mean(axis=0), directions))

    def log_odds(self, pictures: np.ndarray) -> np.ndarray:
        """Map embeddings (..., dim) to (..., phrases). What follows the embedding in a longer vector is left out."""
        pictures = pictures[..., : self.vectors.shape[1]]
        rivals = np.sort(likeness(pictures, self.ordinary))[..., -_RIVALS:]
        return (likeness(pictures, self.vectors) - rivals.mean(axis=-1, keepdims=True)) / _MARGIN_UNIT


class Matches(NamedTuple):
    """How well each row of some footage matches its best phrase."""

    scores: np.ndarray  # (rows, crops), from 0 to 1
    phrases: np.ndarray  # (rows,): the place of that phrase in the query
    edges: np.ndarray  # (rows, 4): left, top, right and bottom as shares of the picture; NaN for the whole picture


def match_clips(query: Query, clips: np.ndarray) -> Matches:
    """Score clips (clips, crops, dim), which have no motion and no places."""
    scores = expit(query.log_odds(clips))
    best = scores.mean(axis=1).argmax(axis=1)
    return Matches(scores[np.arange(len(clips)), :, best], best, np.full((len(clips), 4), np.nan, np.float32))


class StepMatcher:
    """Scores one camera's steps as they come.

    Looks are rare, so each holds until the next one at the same thing, or until that thing has gone.
    """

    def __init__(self, query: Query) -> None:
        self._query = query
        self._whole = np.zeros(len(query.phrases), np.float32)  # the log-odds of the latest whole picture
        self._things: dict[int, np.ndarray] = {}  # and of each track's latest crop
        self._motions = [
            (RecentMotion(kind), weights)
            for kind, weights in zip(MOTION_KINDS.values(), query.motion_weights.T, strict=True)
            if weights.any()
        ]

    def push(self, steps: Steps) -> Matches:
        """Take the next steps, whose cells are float32."""
        log_odds, edges = self._appearance(steps)
        for motion, weights in self._motions:
            log_odds += motion.push(steps.cells)[:, None] * weights
        rows, best = np.arange(len(steps)), log_odds.argmax(axis=1)
        return Matches(expit(log_odds[rows, best])[:, None], best, edges[rows, best])

    def _appearance(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """Give log-odds (steps, phrases), and the edges (steps, phrases, 4) of any thing that raised them."""
        looks = steps.looks[steps.looks["kind"] != LookKind.EMPTY]
        seen: list[list[tuple[int, np.ndarray]]] = [[] for _ in range(len(steps))]
        if len(looks):
            for look, own in zip(looks, self._query.log_odds(looks["vector"]), strict=True):
                seen[look["step"]].append((int(look["track"]), own))
        boxes: list[dict[int, list[float]]] = [{} for _ in range(len(steps))]
        for step, track, box in zip(*(steps.tracks[field].tolist() for field in ("step", "track", "box")), strict=True):
            boxes[step][track] = box

        log_odds = np.empty((len(steps), len(self._whole)), np.float32)
        edges = np.full((*log_odds.shape, 4), np.nan, np.float32)
        for step in range(len(steps)):
            self._things.update(seen[step])
            self._whole = self._things.pop(NO_TRACK, self._whole)
            self._things = {track: own for track, own in self._things.items() if track in boxes[step]}
            best = self._whole
            for track, own in self._things.items():
                edges[step, own > best] = boxes[step][track]
                best = np.maximum(best, own)
            # A crop shows what the whole picture is too coarse for, but out of its context it is easier to mistake.
            log_odds[step] = (self._whole + best) / 2
        return log_odds, edges
