"""Which of `vadkit train`'s options are for video, and which for a table."""

import inspect
from collections.abc import Collection
from dataclasses import fields

from vadkit.errors import VadkitError
from vadkit.protocols import Protocol
from vadkit.training.tables import train_table
from vadkit.training.videos import train

VIDEO_OPTIONS = set(inspect.signature(train).parameters)
PROTOCOL_OPTIONS = {field.name for field in fields(Protocol)}
TABLE_OPTIONS = set(inspect.signature(train_table).parameters) - {"options"} | PROTOCOL_OPTIONS
_FLAGS = {"from_run": "from", "events": "event"}


def check_kind(given: Collection[str]) -> None:
    is_table = "table" in given
    if strays := sorted(set(given) - (TABLE_OPTIONS if is_table else VIDEO_OPTIONS)):
        remedy = "is for video, not for a --table. Leave it out" if is_table else "is for a table. Add --table FILE"
        flag = _FLAGS.get(strays[0], strays[0].replace("_", "-"))
        raise VadkitError(f"--{flag} {remedy}.")
