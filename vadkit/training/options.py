"""Which of `vadkit train`'s options are for video, and which for a table."""

import inspect
from collections.abc import Collection
from dataclasses import fields

from vadkit.errors import VadkitError
from vadkit.protocols import Protocol

PROTOCOL_OPTIONS = {field.name for field in fields(Protocol)}
_FLAGS = {"from_run": "from", "events": "event"}


def video_options() -> set[str]:
    from vadkit.training.videos import train

    return set(inspect.signature(train).parameters)


def table_options() -> set[str]:
    from vadkit.training.tables import train_table  # which takes seconds to load

    return set(inspect.signature(train_table).parameters) - {"options"} | PROTOCOL_OPTIONS


def check_kind(given: Collection[str]) -> None:
    is_table = "table" in given
    if strays := sorted(set(given) - (table_options() if is_table else video_options())):
        remedy = "is for video, not for a --table. Leave it out" if is_table else "is for a table. Add --table FILE"
        flag = _FLAGS.get(strays[0], strays[0].replace("_", "-"))
        raise VadkitError(f"--{flag} {remedy}.")
