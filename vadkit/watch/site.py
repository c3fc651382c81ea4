"""Reading a site's TOML file."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import quote, unquote, urlsplit

import msgspec
from msgspec import Meta, Struct

from vadkit._io.addresses import safe_address
from vadkit._io.files import read_text
from vadkit.alarms.threshold_options import ThresholdOptions
from vadkit.data.cameras import read_regions
from vadkit.errors import VadkitError, some
from vadkit.eval.incidents import MERGE_SECONDS
from vadkit.inference.live_source import source_name
from vadkit.words import clean_phrases

LEARN_MINUTES = 30.0
_LEAST_RECALL_MINUTES = 3  # from which a camera can take its samples of everyday footage
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
# A camera that gives one key of a pair does not inherit the other.
_RIVALS = {"threshold": "false_alarms_per_hour", "false_alarms_per_hour": "threshold", "learn_minutes": "run"}

Table = TypeVar("Table", bound=Struct)


class CameraSettings(Struct, kw_only=True):
    name: str
    source: str
    run: str = ""
    learn_minutes: Annotated[float, Meta(gt=0, le=10_080)] | None = None
    false_alarms_per_hour: float | None = None
    threshold: float | None = None
    min_seconds: float = 0.0
    merge_seconds: float = MERGE_SECONDS
    ignore: list[Any] = []
    events: list[str] | str = []
    backbone: Literal["scene", "motion"] = "scene"  # for a camera that learns
    weights: str | None = None
    fps: Annotated[float, Meta(gt=0, le=1000)] | None = None
    down_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 15.0
    recall_minutes: Annotated[float, Meta(ge=0, le=1440)] = 30.0
    keep_learning: bool | None = None  # by default, if it learns its own run

    @property
    def must_learn(self) -> bool:
        return self.learn_minutes is not None and not os.path.exists(self.run)


class Address(Struct, kw_only=True):
    url: str

    @property
    def name(self) -> str:
        return safe_address(self.url) if "://" in self.url else "url"

    @property
    def login(self) -> tuple[str, str] | None:
        parts = urlsplit(self.url)
        return None if parts.username is None else (unquote(parts.username), unquote(parts.password or ""))

    def checked(self, *schemes: str) -> Self:
        try:
            parts = urlsplit(self.url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", self.url):
                return self
        except ValueError:  # its message may quote a password
            pass
        raise VadkitError(
            f"{self.name} is no address. Write {schemes[0]}://HOST:PORT or {schemes[1]}://HOST:PORT, with a password "
            "as USER:${NAME}@ before the host."
        )


class Broker(Address, kw_only=True):
    topic: Annotated[str, Meta(pattern=r"^[^+#$/\x00][^+#\x00]*(?<!/)$")] = "vadkit"
    discovery: Annotated[str, Meta(pattern=r"^[^+#\x00]*$")] = "homeassistant"


class HttpAddress(Address, kw_only=True):
    headers: dict[Annotated[str, Meta(pattern=r"^[\w-]+$")], Annotated[str, Meta(pattern=r"^[ -~]*\Z")]] = {}


class HeartbeatAddress(HttpAddress, kw_only=True):
    seconds: Annotated[float, Meta(ge=1, le=86_400)] = 60.0


class _Top(Struct, kw_only=True):
    out: str = "incidents"
    max_gigabytes: Annotated[float, Meta(gt=0)] = 10.0
    camera: list[dict[str, Any]] | dict[str, Any] = []
    mqtt: dict[str, Any] | None = None
    webhook: dict[str, Any] | None = None
    heartbeat: dict[str, Any] | None = None


class Site(Struct, kw_only=True):
    path: Path
    out: Path
    max_bytes: float
    cameras: list[CameraSettings]
    mqtt: Broker | None
    webhook: HttpAddress | None
    heartbeat: HeartbeatAddress | None


@contextmanager
def about(place: object) -> Iterator[None]:
    """Say where a fault is, and name the file's keys in place of the options of `detect`."""
    try:
        yield
    except VadkitError as error:
        options = "ignore|threshold|false-alarms-per-hour|min-seconds|merge-seconds|weights"
        message = re.sub(rf"--({options})\b", lambda found: found[1].replace("-", "_"), str(error))
        message = re.sub(r"--event\b", "events", message)
        raise VadkitError(f"{place}: {message}") from None


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    return _VARIABLE.sub(_variable, value) if isinstance(value, str) else value


def _variable(found: re.Match[str]) -> str:
    if found[1] not in os.environ:
        raise VadkitError(f"{found[1]} is not set in the environment. Set it, as in: export {found[1]}=...")
    before, after = found.string[: found.start()], found.string[found.end() :]
    # A password may hold any character, and some would end its part of the address.
    is_login = re.search(r"://[^/@]*$", before) and re.match(r"[^/]*@", after)
    return quote(os.environ[found[1]], safe=":", errors="surrogateescape") if is_login else os.environ[found[1]]


def _table(kind: type[Table], table: dict[str, Any], *also: str) -> Table:
    keys = [*kind.__struct_fields__, *also]
    if unknown := [key for key in table if key not in keys]:
        raise VadkitError(f"has no key {some(unknown)}. Choose from: {some(keys, 30)}.")
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        raise VadkitError(f"{str(error).replace('$.', '')}. Correct it, as docs/watch.md shows.") from None


def _camera(own: dict[str, Any], defaults: dict[str, Any], folder: Path, out: Path) -> CameraSettings:
    inherited = {key: value for key, value in defaults.items() if key not in map(_RIVALS.get, own)}
    camera = _table(CameraSettings, inherited | own)
    if not _NAME.fullmatch(camera.name):
        raise VadkitError("its name will name folders and topics. Use up to 64 letters, digits, spaces, . _ and -.")
    if "://" not in camera.source:  # it may be a mistyped address, whose name must be made safe
        path = folder / os.path.expanduser(camera.source)
        camera.source = str(path) if os.path.isfile(path) else source_name(camera.source)
    source_name(camera.source)
    if not camera.run:
        camera.learn_minutes = camera.learn_minutes or LEARN_MINUTES
    camera.run = str(folder / os.path.expanduser(camera.run) if camera.run else out / "runs" / camera.name)
    can_recall = camera.recall_minutes >= _LEAST_RECALL_MINUTES
    if camera.keep_learning and not can_recall:
        raise VadkitError(f"keep_learning needs {_LEAST_RECALL_MINUTES} recall_minutes or more. Raise them.")
    if camera.keep_learning is None:
        camera.keep_learning = can_recall and camera.learn_minutes is not None
    if camera.weights not in (None, "random"):
        camera.weights = str(folder / os.path.expanduser(str(camera.weights)))
    camera.events = list(clean_phrases(camera.events))
    is_one_region = camera.ignore and isinstance(camera.ignore[0], int | float)
    camera.ignore = read_regions([camera.ignore] if is_one_region else camera.ignore)
    ThresholdOptions(camera.threshold, camera.false_alarms_per_hour, camera.min_seconds, camera.merge_seconds)
    return camera


def read_site(path: Path) -> Site:
    text, folder = read_text(path), Path(os.path.abspath(path)).parent
    with about(path):
        try:
            content = _expanded(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise VadkitError(f"is no valid TOML: {error}. Correct it, with text in straight quotes.") from None
        top = _table(_Top, content, *CameraSettings.__struct_fields__[2:])
        defaults = {key: value for key, value in content.items() if key not in _Top.__struct_fields__}
        out, cameras = folder / os.path.expanduser(top.out), []
        for number, table in enumerate([top.camera] if isinstance(top.camera, dict) else top.camera, 1):
            with about(f"camera {table.get('name') or number}"):
                cameras.append(_camera(table, defaults, folder, out))
        if not cameras:
            raise VadkitError("names no camera. Add a [[camera]] with a name and a source.")
        names = Counter(camera.name.casefold() for camera in cameras)
        names += Counter(camera.run for camera in cameras if camera.must_learn)
        if shared := [name for name, count in names.items() if count > 1]:
            raise VadkitError(f"several cameras have {shared[0]}. Give each its own name, and its own run to learn.")
        with about("[mqtt]"):
            mqtt = None if top.mqtt is None else _table(Broker, top.mqtt).checked("mqtt", "mqtts")
        with about("[webhook]"):
            webhook = None if top.webhook is None else _table(HttpAddress, top.webhook).checked("http", "https")
        with about("[heartbeat]"):
            heartbeat = (
                None if top.heartbeat is None else _table(HeartbeatAddress, top.heartbeat).checked("http", "https")
            )
    return Site(
        path=path,
        out=out,
        max_bytes=top.max_gigabytes * 1e9,
        cameras=cameras,
        mqtt=mqtt,
        webhook=webhook,
        heartbeat=heartbeat,
    )
