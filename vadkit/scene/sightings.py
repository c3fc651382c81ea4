"""Looks, with what their motion adds to them; and those of the normal footage, which set each event's threshold."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple, Self

import cv2
import numpy as np

from vadkit.data.cameras import Edges, ignored_cells
from vadkit.data.features import cells as layout
from vadkit.data.features.steps import LookKind
from vadkit.mil.video_model import VideoPart
from vadkit.scene.corrections import camera_code
from vadkit.scene.vocabulary import Vocabulary


@dataclass(frozen=True)
class SightingConfig:
    """The constants of a struggle were fitted on half of the sources of the fight clips."""

    struggle_steps: int = 5
    struggle_speed: float = 0.08  # picture heights a second, below which motion counts for less
    usual_struggle: float = 0.3
    ignored_share: float = 0.3  # of the cells of a thing or of the whole picture, from which its looks are ignored
    most_kept: int = 500  # normal looks of a camera
    most_kept_in_all: int = 6000
    kept_for_each_event: int = 12  # those that are most like it
    alike: float = 0.85  # the cosine from which a normal look raises a threshold in full
    falloff: float = 0.1  # the margin by which it raises it less, for each unit of cosine below that
    headroom: float = 0.003  # the margin above a normal look
    doubt: float = 2.5  # standard errors of the normal looks' margins, which are added to that
    marked_headroom: float = 0.012  # and above a false alarm that was marked, since others like it will vary


SIGHTINGS = SightingConfig()
_ANGLES = np.arange(8) * np.pi / 4
_HEADINGS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1).astype(np.float32)


def cells_of(box: np.ndarray, grid: Sequence[int]) -> tuple[slice, slice]:
    return Edges(*box.tolist()).cells(grid)


def struggle(recent: Iterable[np.ndarray], box: np.ndarray) -> float:
    """Give the share of the brisk motion in a box that cancels out among neighbouring cells, from 0 to 1."""
    moving = cancelled = speeds = 0.0
    for cells in recent:
        window = cells_of(box, cells.shape[:2])
        by_heading = cv2.blur(cells[..., layout.DIRECTIONS].astype(np.float32), (3, 3))[window]
        moving += by_heading.sum()
        cancelled += by_heading.sum() - np.linalg.norm(by_heading @ _HEADINGS, axis=-1).sum()
        own = cells[window].astype(np.float32)
        speeds += (own[..., layout.SPEED] * (own[..., layout.MOVING] + layout.FEW_MOVERS)).sum()
    return float(cancelled / (moving + 1) * min(1, speeds / (moving + 1) / SIGHTINGS.struggle_speed))


class Sighting(NamedTuple):
    """One look."""

    vector: np.ndarray
    kind: LookKind
    track: int
    box: np.ndarray  # left, top, right and bottom, as shares of the picture
    struggle: float

    @property
    def facts(self) -> tuple[float, float, float]:
        """Its kind, its longer side and its struggle."""
        return self.kind, float((self.box[2:] - self.box[:2]).max()), self.struggle


def event_margins(vocabulary: Vocabulary, vectors: np.ndarray, facts: np.ndarray) -> np.ndarray:
    """Map looks (n, dim) and their facts (n, 3) to (n, events). What is too small for an event gets minus infinity."""
    _, sides, struggles = facts.T
    margins = vocabulary.margins(vectors)
    margins += np.outer(struggles - SIGHTINGS.usual_struggle, [event.struggle_weight for event in vocabulary.events])
    margins[sides[:, None] < [event.least_side for event in vocabulary.events]] = -np.inf
    return margins


class SightingReader:
    """Takes a camera's steps in order."""

    def __init__(self) -> None:
        self._recent: deque[np.ndarray] = deque(maxlen=SIGHTINGS.struggle_steps)

    def push(self, cells: np.ndarray, looks: np.ndarray, ignored: np.ndarray | None) -> list[Sighting]:
        """Give the looks of one step, less those at things in its `ignored` cells (rows, columns)."""
        self._recent.append(cells if ignored is None else cells * ~ignored[..., None])
        sightings = []
        for look in looks:
            box = np.array(look["box"])
            if ignored is not None and ignored[cells_of(box, ignored.shape)].mean() >= SIGHTINGS.ignored_share:
                continue
            vector, kind = look["vector"].astype(np.float32), LookKind(look["kind"])
            sightings.append(Sighting(vector, kind, int(look["track"]), box, struggle(self._recent, box)))
        return sightings


def sightings_in(part: VideoPart) -> Iterator[tuple[int, Sighting]]:
    """Give each look at something with its step, counted from the part's first."""
    reader, first = SightingReader(), 0
    for block in part.blocks():
        steps = block.steps
        ignored = ignored_cells(part.camera.ignored, steps.cells.shape[1:3])
        borders = np.searchsorted(steps.looks["step"], range(len(steps) + 1))
        for index, (start, end) in enumerate(pairwise(borders.tolist())):
            for sighting in reader.push(steps.cells[index], steps.looks[start:end], ignored):
                if sighting.kind is not LookKind.EMPTY:
                    yield first + index, sighting
        first += len(steps)


def _spread_out(vectors: np.ndarray, kept: Iterable[int], count: int) -> list[int]:
    """Add the looks that are least like any that is kept, so that rare sights stay for words that come later."""
    chosen, vectors = sorted(set(kept)), vectors.astype(np.float32)
    nearest = (vectors @ vectors[chosen].T).max(axis=1)
    while len(chosen) < count:
        nearest[chosen] = np.inf
        chosen.append(int(nearest.argmin()))
        nearest = np.maximum(nearest, vectors @ vectors[chosen[-1]])
    return sorted(chosen)


class KnownLooks(NamedTuple):
    """Looks that are known to show no event. A new one must be more like an event than those that resemble it."""

    vectors: np.ndarray  # float16 (looks, dim)
    facts: np.ndarray  # (looks, 3)
    cameras: np.ndarray  # by `camera_code`
    headrooms: np.ndarray

    @classmethod
    def of(cls, sightings: Sequence[Sighting], camera: str | None, dim: int, headroom: float) -> Self:
        return cls(
            vectors=np.array([each.vector for each in sightings], np.float16).reshape(-1, dim),
            facts=np.array([each.facts for each in sightings], np.float32).reshape(-1, 3),
            cameras=np.full(len(sightings), camera_code(camera)),
            headrooms=np.full(len(sightings), headroom, np.float32),
        )

    @classmethod
    def learn(cls, normal: Mapping[str, Sequence[VideoPart]], vocabulary: Vocabulary) -> Self:
        """Keep a bounded sample of each camera's looks."""
        most = max(1, min(SIGHTINGS.most_kept, SIGHTINGS.most_kept_in_all // len(normal)))
        dim, samples = vocabulary.ordinary.shape[1], []
        for camera, parts in normal.items():
            sample = cls.of([], camera, dim, SIGHTINGS.headroom)
            for part in parts:
                sightings = (sighting for _, sighting in sightings_in(part))
                while some := list(islice(sightings, SIGHTINGS.most_kept)):
                    sample = cls.join([sample, cls.of(some, camera, dim, SIGHTINGS.headroom)])
                    if len(sample.vectors) > 2 * most:
                        sample = sample.thinned(vocabulary, most)
            samples.append(sample.thinned(vocabulary, most))
        return cls.join(samples)

    @classmethod
    def join(cls, parts: Iterable["KnownLooks"]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def select(self, chosen: np.ndarray | list[int]) -> Self:
        return type(self)(*(array[chosen] for array in self))

    def thinned(self, vocabulary: Vocabulary, most: int) -> Self:
        if len(self.vectors) <= most:
            return self
        count = max(1, min(SIGHTINGS.kept_for_each_event, most // (2 * len(vocabulary.events))))
        highest = np.argsort(-self.margins(vocabulary), axis=0)[:count]
        return self.select(_spread_out(self.vectors, highest.ravel().tolist(), most))

    def of_camera(self, camera: str | None) -> Self:
        """A camera that has no normal looks of its own goes by all."""
        is_own = self.cameras == camera_code(camera)
        return self.select(is_own) if is_own.any() else self

    def margins(self, vocabulary: Vocabulary) -> np.ndarray:
        """Give (looks, events). A mover says nothing of what needs a thing that has stopped."""
        margins = event_margins(vocabulary, self.vectors, self.facts)
        is_mover = self.facts[:, 0] == LookKind.MOVER
        margins[np.outer(is_mover, [event.is_still for event in vocabulary.events])] = -np.inf
        return margins

    def state(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}/{name}": array for name, array in self._asdict().items()}

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], prefix: str) -> Self:
        return cls(*(state[f"{prefix}/{name}"] for name in cls._fields))


def _doubt(margins: np.ndarray) -> float:
    """The fewer the normal looks, the further those to come will pass the highest of them."""
    margins = margins[np.isfinite(margins)]
    return float(SIGHTINGS.doubt * margins.std() / np.sqrt(len(margins))) if len(margins) else 0.0


class EventThresholds:
    """One camera's. A bag that passes for a body raises the threshold most for what looks like that bag."""

    def __init__(self, vocabulary: Vocabulary, normal: KnownLooks, events: KnownLooks) -> None:
        """`events` are looks that a person marked as events."""
        self._least = np.array([event.least_margin for event in vocabulary.events], np.float32)
        self._normal, self._marked = normal.vectors.astype(np.float32), events.vectors.astype(np.float32)
        margins = normal.margins(vocabulary)
        self._ceilings = margins + normal.headrooms[:, None] + [_doubt(each) for each in margins.T]
        # A marked event that its words only just missed lowers their least margin for what looks like it.
        margins = event_margins(vocabulary, events.vectors, events.facts)
        is_near_miss = (margins == margins.max(axis=1, keepdims=True)) & (margins > 0)
        self._floors = np.where(is_near_miss, margins - events.headrooms[:, None], np.inf)

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        """Give the margin that a look must reach for each event."""
        to_normal, to_marked = self._normal @ vector, self._marked @ vector
        least = np.minimum(self._least, self._floors[to_marked >= SIGHTINGS.alike].min(axis=0, initial=np.inf))
        ceilings = self._ceilings - SIGHTINGS.falloff * (SIGHTINGS.alike - to_normal).clip(0)[:, None]
        is_nearer = to_normal >= to_marked.max(where=to_marked >= SIGHTINGS.alike, initial=-1)
        return np.maximum(least, ceilings[is_nearer].max(axis=0, initial=-np.inf))
