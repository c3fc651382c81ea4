"""Naming each thing from the looks at it, and knowing light and weather by sight."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vadkit.data.features.steps import NO_TRACK, LookKind
from vadkit.scene.measuring.tracks import overlap
from vadkit.scene.sightings import Sighting
from vadkit.scene.vocabulary import LIGHT, SCENERY, WEATHER, Vocabulary


@dataclass(frozen=True)
class NamingConfig:
    earlier_share: float = 0.5  # the weight of a thing's earlier looks beside its latest
    clear_lead: float = 0.01  # the cosine by which light or weather must beat every thing
    same_thing: float = 0.15  # the overlap by which a new track takes the name of one that has just ended
    merging_growth: float = 1.7  # the ratio by which a box changes in a step where things meet or part
    inheriting_steps: int = 15  # after a look, lest a name wander through a crowd
    reach_cells: float = 0.8  # how far from a thing's box the middle of its highest cell may lie


NAMING = NamingConfig()


class NamedThing(NamedTuple):
    vector: np.ndarray
    name: str | None
    is_nuisance: bool  # whether it is clearly light or weather
    box: np.ndarray
    names_by_look: tuple[str, ...] = ()  # what its last two looks each took it for
    steps: int = 0  # since its last look
    is_guess: bool = False  # whether it has met or left another since, and so may be that other


class ThingNamer:
    """Takes one camera's steps in order, and remembers a name for each track that has had a look."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._named: dict[int, NamedThing] = {}

    def step(self, sightings: list[Sighting], tracks: np.ndarray) -> None:
        boxes = {int(track["track"]): np.array(track["box"]) for track in tracks if track["track"] != NO_TRACK}
        earlier, self._named = self._named, {}
        for track, named in earlier.items():
            heir: int | None = track
            if track not in boxes:
                heir = self._heir(named.box, boxes) if named.steps < NAMING.inheriting_steps else None
            if heir is not None and (heir == track or heir not in earlier):
                growth = np.prod(boxes[heir][2:] - boxes[heir][:2]) / np.prod(named.box[2:] - named.box[:2])
                is_guess = named.is_guess or heir != track or max(growth, 1 / growth) > NAMING.merging_growth
                self._named[heir] = named._replace(box=boxes[heir], steps=named.steps + 1, is_guess=is_guess)
        for sighting in sightings:
            if sighting.kind in (LookKind.MOVER, LookKind.STOPPED):
                before = self._named.get(sighting.track)
                vector = sighting.vector + NAMING.earlier_share * before.vector if before else sighting.vector
                named = self._name(vector / np.linalg.norm(vector), sighting.box)
                earlier_names = before.names_by_look[-1:] if before else ()
                by_this_look = next(iter(self._vocabulary.likeness_by_name(sighting.vector)))
                self._named[sighting.track] = named._replace(names_by_look=(*earlier_names, by_this_look))

    @staticmethod
    def _heir(box: np.ndarray, boxes: dict[int, np.ndarray]) -> int | None:
        """Tracks end where things meet and part."""
        if not boxes:
            return None
        overlaps = overlap(np.array(list(boxes.values())), box)
        return list(boxes)[overlaps.argmax()] if overlaps.max() >= NAMING.same_thing else None

    def _name(self, vector: np.ndarray, box: np.ndarray) -> NamedThing:
        likeness = self._vocabulary.likeness_by_name(vector)
        best = next(iter(likeness))
        thing = next(name for name in likeness if name not in (LIGHT, WEATHER, SCENERY))
        is_clearly_none = likeness[best] - likeness[thing] > NAMING.clear_lead
        return NamedThing(vector, None if is_clearly_none else thing, is_clearly_none and best != SCENERY, box)

    def name_at(self, row: int, column: int, grid: tuple[int, ...]) -> str | None:
        """Name the smallest thing at a cell."""
        cells, found = np.array(grid[::-1]), []
        point = np.array([column + 0.5, row + 0.5])
        for named in self._named.values():
            distance = np.maximum(named.box[:2] * cells - point, point - named.box[2:] * cells).max()
            if named.name and distance <= NAMING.reach_cells:
                found.append((max(0.0, distance), np.prod(named.box[2:] - named.box[:2]), named.name))
        return min(found)[2] if found else None

    @property
    def named(self) -> list[NamedThing]:
        return list(self._named.values())
