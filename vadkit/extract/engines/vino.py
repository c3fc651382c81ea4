"""The OpenVINO engine: each core runs the compiled network on one view at a time."""

import hashlib
import io
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from vadkit._io.drafts import publish
from vadkit._runtime.machine import cache_folder
from vadkit.data.features.recipe import CropWindow, Recipe
from vadkit.errors import describe
from vadkit.extract.engines.base import Engine, EngineUnavailable, Pixels, Rows
from vadkit.extract.frozen import FrozenBackbone

# OpenVINO and NNCF report their use over the network, unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402

log = logging.getLogger(__name__)

# Every stream holds its own activations, so past this many, cores share a stream.
_MAX_STREAMS = 16
_GRAPH_SOURCES = "vino.py", "folding.py", "framewise.py", "winograd.py", "int8.py", "int8_linear.py"


def _convert(backbone: FrozenBackbone, precision: str) -> Any:
    import torch

    from vadkit.extract.engines.folding import fold_batch_norms
    from vadkit.extract.engines.framewise import start_frame_by_frame
    from vadkit.extract.engines.winograd import use_winograd

    network = backbone.network()
    log.info("Compiling %s for this processor; later runs reuse it.", backbone.recipe.backbone)
    # Winograd would magnify bfloat16's rounding, and on the small maps of steps' pictures its larger kernels cost more.
    if precision == "float32" and not backbone.recipe.has_steps:
        network = use_winograd(start_frame_by_frame(fold_batch_norms(network)))
    example = torch.zeros(1, *backbone.recipe.view_shape)
    try:
        with torch.no_grad():
            program = torch.export.export(network, (example,), strict=False)
        return ov.convert_model(program, input=[example.shape])
    except Exception as error:  # an operation that the exporter or OpenVINO lacks
        raise EngineUnavailable(f"OpenVINO cannot convert {backbone.recipe.backbone} ({_cause(error)})") from error


def _cause(error: Exception) -> str:
    """OpenVINO's message opens with a place in its own source, and ends with a summary."""
    _, has_summary, summary = str(error).partition("Summary:")
    return " ".join(summary.split())[:300] if has_summary else describe(error)


def _cache_path(core: Any, backbone: FrozenBackbone, precision: str, config: dict[str, Any]) -> Path:
    processor = [core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    processor.append(np.show_config("dicts")["SIMD Extensions"].get("found"))
    facts = backbone.recipe, backbone.code, precision, config, processor, ov.get_version()
    key = hashlib.sha256(repr(facts).encode())
    # The code that shapes the graph is part of the key, so that no upgrade runs a stale one.
    here = Path(__file__).parent
    for source in [*sorted(here.parent.glob("backbones/*.py")), *(here / name for name in _GRAPH_SOURCES)]:
        key.update(source.read_bytes())
    return cache_folder("openvino") / f"{key.hexdigest()[:32]}.blob"


def _import_cached(core: Any, path: Path, config: dict[str, Any]) -> Any:
    """Return None for a missing or damaged file. It ends with its checksum, as OpenVINO would not notice."""
    with suppress(OSError, ValueError, RuntimeError):
        content = np.fromfile(path, np.uint8)
        if hashlib.sha256(content[:-32].data).digest() == content[-32:].tobytes():
            return core.import_model(ov.Tensor(content[:-32]), "CPU", config)
    return None


def _compile(core: Any, backbone: FrozenBackbone, precision: str, config: dict[str, Any]) -> Any:
    path = _cache_path(core, backbone, precision, config)
    if (compiled := _import_cached(core, path, config)) is not None:
        return compiled
    model = _convert(backbone, precision)
    if precision == "int8" and backbone.recipe.look_network:
        from vadkit.extract.engines.int8_linear import round_linear_layers

        round_linear_layers(model)
    elif precision == "int8":
        from vadkit.extract.engines.int8 import quantise

        model = quantise(core, model, backbone.recipe)
    try:
        compiled = core.compile_model(model, "CPU", config)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[-300:]
        raise EngineUnavailable(f"OpenVINO cannot compile {backbone.recipe.backbone} ({cause})") from error
    blob = compiled.export_model()
    blob.seek(0, io.SEEK_END)
    blob.write(hashlib.sha256(blob.getbuffer()).digest())
    try:
        publish(path, blob.getbuffer())
    except OSError as error:
        log.warning("%s: the compiled model is not cached (%s).", path.parent, error.strerror)
    return compiled


def _clip_preprocessor(recipe: Recipe) -> Callable[[Pixels], np.ndarray]:
    import torch

    from vadkit.extract.preprocess import Preprocessor

    preprocess = Preprocessor(recipe, "cpu")
    return lambda runs: preprocess([torch.from_numpy(run) for run in runs]).numpy()


def _picture_preprocessor(recipe: Recipe) -> Callable[[Pixels], np.ndarray]:
    """A step's picture has the network's size already, so a network that is compiled runs without torch."""
    mean, std = np.array([recipe.mean, recipe.std], np.float32)
    return lambda runs: (runs[0] * (1 / (255 * std)) - mean / std).transpose(3, 0, 1, 2)


class OpenVinoEngine(Engine):
    def __init__(self, backbone: FrozenBackbone, *, cores: int, precision: str) -> None:
        core = ov.Core()
        if precision == "bfloat16" and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            precision = "float32"
        self._streams = min(cores, _MAX_STREAMS)
        self._recipe, self._views = backbone.recipe, backbone.recipe.views()
        batch_clips = -(-2 * self._streams // len(self._views))
        super().__init__(name="openvino", device="cpu", precision=precision, batch_clips=batch_clips)
        self.decoding_cores = cores
        config = {
            # Left alone, OpenVINO picks a lower precision wherever the processor has one.
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bfloat16" else "f32",
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": cores,
            # Pinned, two commands on one machine would both take its first cores.
            "ENABLE_CPU_PINNING": False,
        }
        compiled = _compile(core, backbone, precision, config)
        self._idle_requests: SimpleQueue[Any] = SimpleQueue()
        for _ in range(self._streams):
            self._idle_requests.put(compiled.create_infer_request())
        self._preprocess = (_picture_preprocessor if backbone.recipe.has_steps else _clip_preprocessor)(backbone.recipe)
        self._thread_pools = ThreadpoolController()

    @contextmanager
    def running(self) -> Iterator[None]:
        # torch only resizes here, and its idle threads would spin on OpenVINO's cores.
        if torch := sys.modules.get("torch"):
            torch.get_num_threads()  # torch sets a thread's count on first use, which would undo the limit
        with self._thread_pools.limit(limits=1, user_api="openmp"):
            self._pool = ThreadPoolExecutor(self._streams)
            try:
                yield
            finally:
                self._pool.shutdown(cancel_futures=True)

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        pending = []
        for pixels in clips:
            with self.stopwatch.timing("transfer", time.thread_time):
                clip = self._preprocess(pixels)
            pending += [self._pool.submit(self._infer, clip, view) for view in self._views]
        shape = len(clips), self._recipe.crops, -1
        return lambda: (np.stack([each.result() for each in pending]).reshape(shape), self.record)

    def _infer(self, clip: np.ndarray, view: CropWindow) -> np.ndarray:
        self._raise_if_stopping()
        request = self._idle_requests.get()
        try:
            with self.stopwatch.timing("transfer", time.thread_time):
                request.get_input_tensor().data[0] = view.cut(clip)
            with self.stopwatch.timing("network"):
                request.start_async()
                request.wait()
            return request.get_output_tensor().data.copy()
        finally:
            self._idle_requests.put(request)
