"""Named arrays with a versioned JSON description, in one safetensors file, which holds no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from vadkit._io.documents import Schema, check_version, checked
from vadkit._io.drafts import publish
from vadkit.errors import VadkitError, describe, our_fault


class DamagedArrays(ValueError):
    """Raised within `open_tensor_file` for arrays that vadkit cannot have written."""


def write_tensor_file(
    path: Path, description: Mapping[str, Any], arrays: dict[str, np.ndarray], *, is_footage: bool = False
) -> None:
    contiguous = {key: np.asarray(value, order="C") for key, value in arrays.items()}
    content = safetensors.numpy.save(contiguous, metadata={"vadkit": json.dumps(description)})
    publish(path, content, is_footage=is_footage)


@contextmanager
def open_tensor_file(
    path: Path, schema: type[Schema], *, kind: str, newest: int
) -> Iterator[tuple[Schema, dict[str, np.ndarray]]]:
    """Yield the description and the arrays. The file is called damaged only where that is certain."""
    remedy = "Restore it, or train again."
    try:
        with safetensors.safe_open(path, framework="numpy") as opened:
            description = json.loads((opened.metadata() or {})["vadkit"])
        arrays = safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError, KeyError, json.JSONDecodeError) as error:
        raise VadkitError(f"{path}: is missing, damaged or no vadkit {kind}. {remedy}") from error
    check_version(description, path, newest, remedy)
    try:
        yield checked(description, schema, path, remedy), arrays
    except DamagedArrays as error:
        raise VadkitError(f"{path}: is damaged ({error}). {remedy}") from error
    except (KeyError, TypeError, RuntimeError) as error:
        raise VadkitError(
            f"{path}: was read, but its {kind} could not be built. Unless the file was edited, "
            f"{our_fault(describe(error))}"
        ) from error
