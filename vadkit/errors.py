"""The one exception that bad input raises, and helpers for wording it."""

from collections.abc import Collection, Iterable
from importlib.util import find_spec


class VadkitError(ValueError):
    """What vadkit raises for bad input. This `ValueError`'s message names the file, the cause and the remedy."""


def some(names: Iterable[object], most: int = 10) -> str:
    """List names for a message, counting those past the first `most`."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def describe(error: BaseException) -> str:
    """Give an exception's kind and the first line of its message."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__


def our_fault(cause: str) -> str:
    """Word a failure for which the user's input is not to blame."""
    return f"vadkit or one of its libraries failed ({cause}). Report this, with the output of `vadkit doctor`."


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise VadkitError(f"{option} cannot be {value!r}. Choose from: {some(choices, 50)}.")


def require_extra(extra: str, user: str) -> None:
    """Each extra is named after the package that it brings."""
    if find_spec(extra) is None:
        raise VadkitError(f'{user} needs the {extra} extra. In a clone of vadkit, run: pip install ".[{extra}]"')


def missing_package(error: ModuleNotFoundError) -> str:
    """Word the refusal for a package that a full install has, and the light one leaves out."""
    package = str(error.name).partition(".")[0]
    return f"this needs {package}, which is not installed. For all that vadkit needs, run in its clone: pip install ."
