"""Engines run any backbone: one for each device."""

import logging
from typing import TYPE_CHECKING

from vadkit._runtime.machine import resolve_devices, usable_cores
from vadkit.errors import describe
from vadkit.extract.engines.base import DeviceUnavailable, Engine, EngineUnavailable
from vadkit.extract.settings import Settings

if TYPE_CHECKING:
    from vadkit.extract.frozen import FrozenBackbone

log = logging.getLogger(__name__)

_COST_OF_TORCH = "but takes up to three times as long"


def start_engines(backbone: "FrozenBackbone", settings: Settings, most: int | None = None) -> list[Engine]:
    if not backbone.has_network:
        return [_idle_engine()]
    is_cpu_only = settings.engine == "openvino" and settings.device == "auto"
    devices = resolve_devices("cpu" if is_cpu_only else settings.device)
    cores = max(1, usable_cores() // len(devices[:most]))
    engines, faults = [], []
    for device in devices:
        try:
            engines.append(_start(backbone, settings, device, cores))
        except DeviceUnavailable as error:
            if settings.device not in ("auto", "cuda"):  # the user named this very GPU
                raise
            faults.append(error.cause)
        if len(engines) == most:
            break
    if not engines and (settings.device != "auto" or settings.decoder == "cuda"):
        raise DeviceUnavailable(". ".join(faults))
    if faults:
        names = ", ".join(engine.record["device"] for engine in engines)
        log.warning("%s. Going on with %s.", ". ".join(faults), names or "the CPU")
    return engines or [_start(backbone, settings, "cpu", usable_cores())]


def _idle_engine() -> Engine:
    """It is never given a picture, and leaves every core to the decoders."""
    engine = Engine(name="none", device="cpu", precision="float32", batch_clips=8)
    engine.decoding_cores = usable_cores()
    return engine


def _start(backbone: "FrozenBackbone", settings: Settings, device: str, cores: int) -> Engine:
    if device != "cpu":
        from vadkit.extract.engines.cuda import start_cuda

        return start_cuda(backbone, settings, device)
    if settings.engine == "torch" or settings.compile:
        return _start_torch(backbone, settings)
    try:
        return _start_openvino(backbone, settings, cores)
    except EngineUnavailable as error:
        if settings.engine == "openvino":
            raise
        reason = f"{error.cause}. torch stands in, with the same features, {_COST_OF_TORCH}."
    log.warning("%s", reason)
    engine = _start_torch(backbone, settings)
    engine.fallback_reason = reason
    return engine


def _start_torch(backbone: "FrozenBackbone", settings: Settings) -> Engine:
    from vadkit.extract.engines.eager import TorchEngine

    return TorchEngine(backbone, "cpu", compile=settings.compile)


def _start_openvino(backbone: "FrozenBackbone", settings: Settings, cores: int) -> Engine:
    try:
        from vadkit.extract.engines.vino import OpenVinoEngine
    except ImportError as error:  # it has no build for some processors
        raise EngineUnavailable(f"OpenVINO cannot be loaded ({describe(error)})") from error
    precision = settings.precision
    if precision == "auto" and backbone.recipe.look_network:
        precision = "int8"  # which changes a look far less than moving its crop by a pixel does
    elif precision == "auto":
        precision = "bfloat16" if settings.fast else "float32"
    return OpenVinoEngine(backbone, cores=cores, precision=precision)
