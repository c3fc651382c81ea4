"""What a camera's looks are compared with: the things that it may see, and the events that matter.

The phrases were fixed on normal footage and on training splits. A run keeps their vectors, so it needs the network's
text half only when it is given new words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from vadkit.words import PhraseEncoder

LIGHT, WEATHER, SCENERY = "light", "weather", "scenery"  # the names that are no things
ORDINARY: dict[str, tuple[str, ...]] = {
    "a person": (
        *("a person walking", "a person standing", "a person running"),
        *("a person sitting", "a person crouching", "a person bending over"),
        *("a person on a skateboard", "a person pushing a pram"),  # which a small walker passes for too readily
    ),
    "people": ("people walking", "people talking", "a crowd of people"),
    "a bicycle": ("a person riding a bicycle", "a bicycle"),
    "a motorcycle": ("a motorcycle",),
    "a car": ("a car", "cars on a road"),
    "a cart": ("a small utility cart", "a golf cart"),
    "a van": ("a van",),
    "a truck": ("a truck",),
    "a bus": ("a bus",),
    "a boat": ("a boat",),
    "an animal": ("a dog", "a cat", "a deer", "a bird"),
    "a bag": ("a bag", "rubbish bags"),
    "a box": ("a cardboard box",),
    "a chair": ("a chair",),
    "a door": ("a door",),
    LIGHT: (
        *("a bright light", "headlights at night", "a patch of light on the ground"),
        *("a shadow on the ground", "reflections on a wet road"),
    ),
    WEATHER: ("falling snow", "rain", "a blurry insect"),
    SCENERY: (
        *("an empty street", "an empty room", "an empty floor", "a pavement", "grass", "trees and bushes"),
        *("a building", "a wall", "water", "clouds in the sky", "a dark blurry picture", "furniture"),
    ),
}
PEOPLE = frozenset({"a person", "people", "a bicycle"})  # who may pass for each other, as may the vehicles
VEHICLES = frozenset({"a car", "a cart", "a van", "a truck", "a bus"})
_RIVALS = 5  # the ordinary phrases that are most like a look; their mean is steadier than the best alone
_OPPOSED_SHARE = 0.5


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that raises an incident of its own. Margins are differences of cosines."""

    reason: str
    phrases: tuple[str, ...]
    # The same things in their usual state. Dimness and blur weaken them as they do the event, so its margin holds.
    opposites: tuple[str, ...] = ()
    thing: str | None = None
    least_margin: float = 0.02  # however little the normal footage is like it
    least_side: float = 0.0  # of a thing that can show it, as a share of the picture
    is_still: bool = False  # whether it needs a thing that has stopped, and lasts for as long as that stays
    struggle_weight: float = 0.0  # the margin that motion in all directions at once adds
    lasting_seconds: float = 35.0  # after the last look that showed it

    @property
    def opposed_share(self) -> float:
        """How much its opposites count against it. The rest is for whatever ordinary things a look is most like."""
        return _OPPOSED_SHARE if self.opposites else 0.0

    def vector(self, encoder: PhraseEncoder) -> np.ndarray:
        vector = encoder.encode(self.phrases).mean(axis=0)
        return vector - self.opposed_share * encoder.encode(self.opposites).mean(axis=0) if self.opposites else vector

    @classmethod
    def in_words(cls, phrase: str) -> Self:
        return cls(reason=phrase, phrases=(phrase,))


DEFAULT_EVENTS = (
    Event(
        reason="a person is down",
        phrases=("a person lying on the ground", "a person lying on the floor", "a person lying face down"),
        opposites=("a person walking", "a person standing", "a person running"),
        thing="a person",
        least_margin=0.012,
        is_still=True,
        lasting_seconds=70.0,
    ),
    Event(
        reason="a fight",
        phrases=("people fighting", "a person punching another person", "a violent brawl"),
        thing="people",
        least_margin=0.018,
        least_side=0.1,
        struggle_weight=0.15,
        lasting_seconds=12.0,
    ),
    Event(reason="fire or smoke", phrases=("fire and flames", "something burning"), thing="fire", least_margin=0.015),
    # A small crop of anything dim is as grey and soft as smoke.
    Event(reason="fire or smoke", phrases=("thick smoke",), thing="smoke", least_margin=0.015, least_side=0.25),
)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    names: Sequence[str]  # of each ordinary phrase's thing
    ordinary: np.ndarray  # (phrases, dim)
    events: Sequence[Event]
    event_vectors: np.ndarray  # (events, dim)

    @classmethod
    def encode(cls, encoder: PhraseEncoder, own_phrases: Sequence[str]) -> Self:
        """Take the default events, and those in the user's own words."""
        events = [*DEFAULT_EVENTS, *map(Event.in_words, own_phrases)]
        names: list[str] = []
        phrases: list[str] = []
        for name, its_phrases in ORDINARY.items():
            names += [name] * len(its_phrases)
            phrases += its_phrases
        # All at once, so that the text half is loaded once.
        vectors = encoder.encode(sum(([*event.phrases, *event.opposites] for event in events), phrases))
        return cls(names, vectors[: len(phrases)], events, np.array([event.vector(encoder) for event in events]))

    def with_phrases(self, encoder: PhraseEncoder, phrases: Sequence[str]) -> Self:
        known = {event.reason.casefold() for event in self.events}
        new = [phrase for phrase in phrases if phrase.casefold() not in known]
        if not new:
            return self
        vectors = np.concatenate([self.event_vectors, encoder.encode(new)])
        return replace(self, events=[*self.events, *map(Event.in_words, new)], event_vectors=vectors)

    def margins(self, vectors: np.ndarray) -> np.ndarray:
        """Map looks (..., dim) to how much more each is like each event than like anything ordinary: (..., events)."""
        vectors = vectors.astype(np.float32)
        rivals = np.sort(vectors @ self.ordinary.T)[..., -_RIVALS:]
        rivals_shares = np.array([1 - event.opposed_share for event in self.events], np.float32)
        return vectors @ self.event_vectors.T - rivals_shares * rivals.mean(axis=-1, keepdims=True)

    def likeness_by_name(self, vector: np.ndarray) -> dict[str, float]:
        """Give a look's best likeness to each name, the highest first."""
        likeness = self.ordinary @ vector
        found: dict[str, float] = {}
        for phrase in np.argsort(-likeness):
            found.setdefault(self.names[phrase], float(likeness[phrase]))
        return found

    def state(self) -> dict[str, np.ndarray]:
        return {"words/ordinary": self.ordinary, "words/events": self.event_vectors}

    @classmethod
    def restore(cls, state: Mapping[str, np.ndarray], names: Sequence[str], events: Sequence[Event]) -> Self:
        return cls(names, state["words/ordinary"], events, state["words/events"])
