"""The Hugging Face Hub's library, without its telemetry. Nothing here imports torch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

_TELEMETRY_SWITCH = threading.Lock()


@contextmanager
def quiet_hub() -> Iterator[ModuleType]:
    """The hub's library has one switch for its telemetry, for the whole process. It is put back after the call."""
    import huggingface_hub
    from huggingface_hub import constants

    with _TELEMETRY_SWITCH:
        # Not through the environment, which timm's import of this library may already have read.
        before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
        try:
            yield huggingface_hub
        finally:
            constants.HF_HUB_DISABLE_TELEMETRY = before
