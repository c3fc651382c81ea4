"""A grid's models, each with the settings that it is to try."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vadkit._runtime.literals import parse_value
from vadkit._runtime.settings import model_key
from vadkit.bench.cells import Part, as_text, combinations
from vadkit.bench.grid import Axes
from vadkit.errors import VadkitError
from vadkit.mil.model import model_name, plugin_code
from vadkit.mil.registry import DEFAULT_ON_STEPS, own_model_name
from vadkit.protocols import Protocol
from vadkit.protocols.paper.settings import paper_settings, spell_settings
from vadkit.training.row_learners import create_learner, table_model_name
from vadkit.training.video_options import VideoOptions


class Range(NamedTuple):
    low: float
    high: float
    log: bool = False


Space = dict[str, list[Any] | Range]


class GridModel(NamedTuple):
    name: str
    spaces: list[Space]
    device: str
    protocol: Protocol  # only as far as it decides the model
    is_for_table: bool
    code: str | None  # of a plugin

    @property
    def has_choices(self) -> bool:
        return len(self.spaces) > 1 or any(len(values) > 1 for values in self.spaces[0].values())

    def part(self, settings: dict[str, Any]) -> Part:
        """Whatever is wrong with a setting is refused here."""
        if self.is_for_table:
            resolved = create_learner(self.name, settings, self.protocol, self.device).settings
        else:
            name = DEFAULT_ON_STEPS if self.name == "auto" else self.name
            model = VideoOptions(model=name, settings=settings, device=self.device).make_model(name)
            resolved = dict(model.options.settings)
        taken = paper_settings(self.name) if self.protocol.is_paper else {}
        options, code = (
            {"model": self.name, "settings": settings, "device": self.device},
            {"code": self.code} if self.code else {},
        )
        identity = self.name + as_text(resolved) + (self.code or "")
        columns = {"model": self.name, "set": spell_settings(settings), **code}
        return Part(options, columns, identity, self.name + as_text(taken | settings))

    def parts(self) -> list[Part]:
        """Give one for each combination of the settings."""
        for key in (key for space in self.spaces for key, values in space.items() if isinstance(values, Range)):
            raise VadkitError(f'{key} is a range, which needs select = "validation" and a number of trials. Add both.')
        parts = (self.part(settings) for space in self.spaces for settings in combinations(space, space))
        return list({part.identity: part for part in parts}.values())


def models(axes: Axes, *, has_cells: bool) -> Iterator[GridModel]:
    def video_model_name(spelling: str) -> str:
        if has_cells and model_key(spelling) == "auto":
            return "auto"  # which the labels decide
        return own_model_name(spelling) or model_name(spelling)

    canonical = table_model_name if "table" in axes else video_model_name
    protocol = Protocol(protocol=axes.get("protocol", ["clean"])[0], bag_size=axes.get("bag_size", [None])[0])
    for name in dict.fromkeys(canonical(str(spelling)) for spelling in axes.get("model", ["auto"])):
        spaces = [_space(given, name, canonical) for given in axes.get("set", [{}])]
        code = plugin_code(name)
        for device in axes.get("device", ["auto"]):
            yield GridModel(name, spaces, str(device), protocol, "table" in axes, code)


def _space(given: Any, model: str, canonical: Callable[[str], str]) -> Space:
    """Take a table of settings, in which a list is an axis and an inner table is one model's; or KEY=VALUE text."""
    if isinstance(given, str) and all("=" in each for each in given.split()):
        return {key: [parse_value(value)] for key, _, value in (each.partition("=") for each in given.split())}
    if not isinstance(given, dict):
        raise VadkitError(f'set cannot be {given!r}. Write set = "lr=0.01", or the settings under [set].')
    merged = {key: value for key, value in given.items() if not isinstance(value, dict) or _is_range(value)}
    for name in sorted(given.keys() - merged.keys()):
        merged |= given[name] if canonical(name) == model else {}
    return {key: _values(key, value) for key, value in merged.items()}


def _is_range(value: Any) -> bool:
    return isinstance(value, dict) and bool({"low", "high"} & set(value))


def _values(key: str, value: Any) -> list[Any] | Range:
    if not _is_range(value):
        listed = value if isinstance(value, list) and value else [value]
        return [None if each == "None" else each for each in listed]  # TOML has no null
    low, high, log = value.get("low"), value.get("high"), value.get("log", False)
    are_numbers = {type(low), type(high)} <= {int, float} and isinstance(log, bool) and set(value) <= set(Range._fields)
    if not (are_numbers and low < high < float("inf") and (low > 0 or not log)):
        raise VadkitError(f"{key} cannot be {value}. Write a range as {key} = {{low = 0.001, high = 0.1, log = true}}.")
    return Range(low, high, log)
