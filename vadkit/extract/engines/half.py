"""float16 arithmetic, for as long as it proves close to float32 on the user's own footage."""

import logging
from typing import Any

import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)

MAX_RELATIVE_ERROR = 0.01


class HalfPrecisionGuard:
    """Measures float16's error on the first batch, and keeps the engine's record of it true."""

    def __init__(self, record: dict[str, Any], network: nn.Module, device_type: str, *, enabled: bool) -> None:
        self._record, self._network, self._device_type = record, network, device_type
        self.enabled = enabled

    def casting(self, batch: Tensor) -> torch.autocast:
        """Return the context in which to run the network on `batch`."""
        if self.enabled and "precision_error" not in self._record:
            self._measure(batch[:1])
        return torch.autocast(self._device_type, torch.float16, enabled=self.enabled)

    def give_up(self, cause: str) -> None:
        if self.enabled:
            log.warning("%s: %s, so it goes on in float32.", self._record["device"], cause)
        self.enabled = False
        self._record["precision"] = "float32"
        self._record.pop("precision_error", None)

    def _measure(self, view: Tensor) -> None:
        exact = self._network(view)
        with torch.autocast(self._device_type, torch.float16):
            error = float((self._network(view).float() - exact).norm() / exact.norm())
        if error <= MAX_RELATIVE_ERROR:
            self._record.update(precision="float16", precision_error=error)
        else:
            self.give_up(f"float16 is off by {error:.1%}")
