"""What this machine offers: cores, devices and a cache folder."""

import ctypes
import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from vadkit.errors import VadkitError

log = logging.getLogger(__name__)


def usable_cores() -> int:
    """Count the cores that this process may use, which under Slurm is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def small_arrays_on_one_thread() -> Iterator[None]:
    """Keep OpenCV and BLAS from sharing out work so small that their threads cost more than they save."""
    import cv2
    from threadpoolctl import threadpool_limits

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        cv2.setNumThreads(threads)


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("VADKIT_CACHE") or user_cache_path("vadkit")) / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VadkitError(
            f"{folder}: the cache cannot be made ({error.strerror}). Set VADKIT_CACHE to a writable folder."
        ) from error
    return folder


def _has_code_for(gpu: int) -> bool:
    """Machine code runs on later GPUs of its own generation, and PTX (`compute_`) on any later one."""
    import torch

    own = torch.cuda.get_device_capability(gpu)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))  # none for ROCm
    return not built or any(
        (int(major), int(minor)) <= own and (kind == "compute" or int(major) == own[0]) for kind, major, minor in built
    )


def _has_gpu_driver() -> bool:
    """NVIDIA's, or AMD's."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists() or Path("/dev/dxg").exists()
    return True


def find_gpus() -> tuple[list[str], str | None]:
    """Name the GPUs that torch can use, and say why it cannot use the others."""
    if "torch" not in sys.modules and not _has_gpu_driver():  # loading it takes seconds
        return [], None
    import torch

    count = torch.cuda.device_count()  # by the driver's management library, so it counts unusable ones too
    if not torch.cuda.is_available():
        if count:
            return [], (
                f"there is a GPU, but CUDA does not start. Most often the NVIDIA driver is too old for torch's CUDA "
                f"{torch.version.cuda}: update it, or install a torch that is built for the CUDA that nvidia-smi shows."
            )
        if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
            return [], "there is an NVIDIA driver, but this torch is built without CUDA. Install its CUDA build."
        return [], None
    unfit = [gpu for gpu in range(count) if not _has_code_for(gpu)]
    names = ", ".join(f"cuda:{gpu} ({torch.cuda.get_device_name(gpu)})" for gpu in unfit)
    fault = f"torch {torch.__version__} has no code for {names}. Install a build for another version of CUDA."
    return [f"cuda:{gpu}" for gpu in range(count) if gpu not in unfit], fault if unfit else None


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def resolve_devices(request: str) -> list[str]:
    """Turn `auto`, `cpu`, `cuda` (every GPU) or `cuda:0,cuda:1` into torch device names."""
    names = [name.strip().lower() for name in request.split(",")]
    if set(names) == {"cpu"}:
        return names
    if names != ["auto"] and not all(re.fullmatch(r"cuda(:\d+)?", name) for name in names):
        raise VadkitError(f"--device cannot be {request!r}. Use auto, cpu, cuda or cuda:0,cuda:1.")
    gpus, fault = find_gpus()
    if names != ["auto"] and not (gpus and set(names) <= {"cuda", *gpus}):
        remedy = f": {fault} Or use" if fault else ". Use --device auto or"
        raise VadkitError(
            f"--device {request}: torch finds {', '.join(gpus) or 'no CUDA device'} here{remedy} --device cpu."
        )
    if not {"auto", "cuda"} & set(names):
        return names
    if fault:
        _warn_once(f"Going on with {', '.join(gpus) or 'the CPU'}: {fault}")
    return gpus or ["cpu"]


def device_for_worker(request: str, worker: int) -> str:
    """Deal the requested devices out in turn to workers that are numbered from 0."""
    devices = resolve_devices(request)
    return devices[worker % len(devices)]


@contextmanager
def repeatable_on(device: str) -> Iterator[None]:
    """Make training on a GPU add its numbers in a fixed order, so that a seed repeats. A CPU does so anyway."""
    if device == "cpu":
        yield
        return
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # without it, older torch calls cuBLAS unrepeatable
    mode, tunes = torch.get_deterministic_debug_mode(), torch.backends.cudnn.benchmark
    # An operation without a repeatable kernel only warns, unless the caller has asked for errors.
    torch.set_deterministic_debug_mode(max(1, mode))
    torch.backends.cudnn.benchmark = False  # tuning picks kernels by the clock
    try:
        with sdpa_kernel(SDPBackend.MATH):  # the fused kernels' gradients repeat only where errors are asked for
            yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        torch.backends.cudnn.benchmark = tunes
