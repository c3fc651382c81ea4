"""The CUDA engine: uint8 goes up through pinned memory while the batch before it is computed."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from vadkit._runtime.machine import usable_cores
from vadkit.errors import describe
from vadkit.extract.engines.base import DeviceUnavailable, Pixels, Rows
from vadkit.extract.engines.eager import TorchEngine, is_out_of_memory, too_little_memory
from vadkit.extract.engines.half import HalfPrecisionGuard
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings

# Past this many frames a batch, a GPU is full and only the wait for a batch grows.
_MAX_FRAMES_AT_ONCE = 1024
_MAX_VIEWS_AT_ONCE = 128
_BYTES_A_GPU_DECODER = 1 << 30  # a process's CUDA context, and its frames


def start_cuda(backbone: FrozenBackbone, settings: Settings, device: str) -> "CudaEngine":
    try:
        return CudaEngine(backbone, settings, device)
    except RuntimeError as error:  # also torch.OutOfMemoryError and torch.AcceleratorError
        if is_out_of_memory(error):
            raise too_little_memory(device, backbone.recipe.backbone) from error
        raise DeviceUnavailable(f"{device} cannot be used ({describe(error)})") from error


class CudaEngine(TorchEngine):
    queue_bytes = 512 << 20

    def __init__(self, backbone: FrozenBackbone, settings: Settings, device: str) -> None:
        super().__init__(backbone, device, compile=settings.compile)
        is_half = settings.precision == "auto"
        self._guard = HalfPrecisionGuard(self.record, self._network, self._device.type, enabled=is_half)
        self._uploads = torch.cuda.Stream(self._device)
        self._spans: list[tuple[str, torch.cuda.Event, torch.cuda.Event]] = []
        # torch keeps cuDNN's tuned kernels for each thread, and never frees them. Callers' threads come and go,
        # as with each video on Dask, so all work is queued from this one.
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(self._prepare_thread).result()
        bytes_a_view = self._thread.submit(self._bytes_a_view).result()
        free_bytes = torch.cuda.mem_get_info(self._device)[0]
        self.decoding_cores = max(1, usable_cores() - 1)
        if settings.decoder == "cuda":  # its processes start later, and may take a third of the memory
            self.decoding_cores = max(1, min(self.decoding_cores, free_bytes // 3 // _BYTES_A_GPU_DECODER))
            free_bytes -= self.decoding_cores * _BYTES_A_GPU_DECODER
        frames_a_view = len(self._recipe.frames_used)
        views = min(free_bytes // 2 // bytes_a_view, _MAX_VIEWS_AT_ONCE, _MAX_FRAMES_AT_ONCE // frames_a_view)
        self._set_batch(1 << max(1, views).bit_length() - 1)

    def _prepare_thread(self) -> None:
        torch.cuda.set_device(self._device)
        # torch only copies on the processor here, and its idle threads would spin on the decoders' cores.
        torch.get_num_threads()  # torch sets a thread's count on first use, which would undo the limit
        threadpool_limits(1, user_api="openmp")  # OpenMP keeps it for this thread alone

    def _bytes_a_view(self) -> int:
        """Measure it in float32, to which any network may have to go back."""
        torch.cuda.reset_peak_memory_stats(self._device)
        before = torch.cuda.memory_allocated(self._device)
        with torch.inference_mode():
            self._network(torch.zeros(1, *self._recipe.view_shape, device=self._device))
        return max(1, torch.cuda.max_memory_allocated(self._device) - before)

    @contextmanager
    def running(self) -> Iterator[None]:
        # These switches belong to the process, and other consumers still need them when this one ends.
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # or "float32" would keep ten bits of mantissa
        yield

    def submit(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        return self._thread.submit(self._enqueue, clips).result()

    def _enqueue(self, clips: Sequence[Pixels]) -> Callable[[], Rows]:
        host = self._features(clips).to("cpu", non_blocking=True)  # into pinned memory, valid once `done`
        done = torch.cuda.Event(blocking=True)
        done.record()
        spans, self._spans = self._spans, []
        record = dict(self.record)

        def collect() -> Rows:
            done.synchronize()
            for stage, start, end in spans:
                self.stopwatch.add(stage, start.elapsed_time(end) / 1000)
            if record["precision"] == "float16" and not host.isfinite().all():
                self._guard.give_up("float16 overflowed")
                return self.submit(clips)()
            return host.numpy(), record

        return collect

    def _to_device(self, clips: Sequence[Pixels]) -> list[list[Tensor]]:
        compute = torch.cuda.current_stream()
        with torch.cuda.stream(self._uploads):
            uploaded = [
                [run.pin_memory().to(self._device, non_blocking=True) for run in runs]
                for runs in super()._to_device(clips)
            ]
        for run in chain.from_iterable(uploaded):
            run.record_stream(compute)  # or its memory could go to the next upload while still being read
        compute.wait_stream(self._uploads)
        return uploaded

    def _forward(self, batch: Tensor) -> Tensor:
        with self._guard.casting(batch):
            return super()._forward(batch).float()

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        """Time on the device: the host only queues the work."""
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        yield
        end.record()
        self._spans.append((stage, start, end))
