"""A grid's cells, each named by a hash of what decides its result."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple


class Part(NamedTuple):
    """What many cells share, so that each of a million costs only a hash."""

    options: dict[str, Any]  # for training
    columns: dict[str, Any]  # for the results
    identity: str  # whatever decides the result
    place: str  # the same without the inputs' content, the model's defaults and a plugin's code


class Cell(NamedTuple):
    data: Part
    protocol: Part
    model: Part

    @property
    def key(self) -> str:
        return hashed([part.identity for part in self])

    @property
    def slot(self) -> str:
        """A result with this slot and another key is out of date."""
        return hashed([part.place for part in self])

    @property
    def key_without_code(self) -> str:
        """What its key was in the first format, which did not follow a plugin's code."""
        identity = self.model.identity.removesuffix(self.model.columns.get("code", ""))
        return hashed([self.data.identity, self.protocol.identity, identity])

    @property
    def slot_without_paper_settings(self) -> str:
        """What its slot was in the second format, where the protocol `paper` kept vadkit's settings."""
        place = self.model.columns["model"] + as_text(self.model.options.get("settings"))
        return hashed([self.data.place, self.protocol.place, place])

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for part in self for key, value in part.options.items()}

    def record(self, outcome: Mapping[str, Any]) -> dict[str, Any]:
        columns = {key: value for part in self for key, value in part.columns.items()}
        return {"key": self.key, "slot": self.slot, **columns, **outcome}


def hashed(texts: list[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:24]


def as_text(value: Any) -> str:
    """1 and 1.0 are one value."""

    def whole(each: Any) -> Any:
        if isinstance(each, dict):
            return {key: whole(inner) for key, inner in each.items()}
        return int(each) if isinstance(each, float) and each.is_integer() else each

    return json.dumps(whole(value), sort_keys=True)


def combinations(axes: Mapping[str, Any], keys: Any) -> Iterator[dict[str, Any]]:
    names = [key for key in axes if key in keys]
    return (dict(zip(names, values, strict=True)) for values in product(*(axes[key] for key in names)))
