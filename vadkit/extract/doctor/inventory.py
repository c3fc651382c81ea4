"""The machine, its libraries and its weights, without any name or path that is its owner's."""

import os
import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch

from vadkit import __version__
from vadkit._io.files import file_sha256
from vadkit._runtime.machine import cache_folder, find_gpus, usable_cores

_LIBRARIES = ("torch", "openvino", "av", "opencv-python-headless", "timm", "transformers", "scikit-learn", "numpy")
# pytorchvideo publishes no checksums. These are what other public projects recorded of their downloads.
KINETICS_FILES = {
    "i3d": ("I3D_8x8_R50.pyth", None),
    "x3d": ("X3D_M.pyth", "eb9583d5f5a988a5c5f06f75760b070a5c9715794bd3b0536b78bd30595dcf67"),
    "sf50": ("SLOWFAST_8x8_R50.pyth", "454f39e1c1f985df2bee2aa27887ed53ff56e74ed8b8cca11203a1a1264d7cc2"),
    "sf": ("SLOWFAST_8x8_R101.pyth", "62966206aa4c1e06262aa48f600e24d871469c7a92c23aa08636776944df3e94"),
    "mvit": ("MVIT_B_32x3_f294077834.pyth", "ee62dd4c41f4cf0622a690c55bb3fea5c5685443cf0b4cb444327961047e5064"),
}


def _from_kernel(path: str, pattern: str) -> str | None:
    with suppress(OSError):
        if match := re.search(pattern, Path(path).read_text()):
            return match[1]
    return None


def _describe_gpu(device: str) -> dict[str, Any]:
    gpu = torch.cuda.get_device_properties(device)
    return {"name": gpu.name, "memory_gb": round(gpu.total_memory / 2**30, 1), "capability": f"{gpu.major}.{gpu.minor}"}


def describe_machine() -> dict[str, Any]:
    gpus, fault = find_gpus()
    versions = {"vadkit": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    cuda = {"driver": _from_kernel("/proc/driver/nvidia/version", r" (\d+\.[\d.]+) "), "cuda": torch.version.cuda}
    if gpus:
        with suppress(RuntimeError):  # a cuDNN that does not fit shows when its device is tried
            cuda["cudnn"] = str(torch.backends.cudnn.version())
    return {
        "system": platform.platform(),
        "processor": _from_kernel("/proc/cpuinfo", r"model name\s*: (.+)") or platform.machine(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "cores": usable_cores(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        "gpus": {device: _describe_gpu(device) for device in gpus},
        "gpu_fault": fault,
        "versions": versions | {name: found for name, found in cuda.items() if found},
    }


def check_kinetics_weights(backbone: str, given: str | None) -> list[dict[str, Any]]:
    """Hash those in the cache, and the user's file for this backbone. `matches` is None where no hash is known."""
    files = [(name, cache_folder("weights") / file, "cache") for name, (file, _) in KINETICS_FILES.items()]
    if backbone in KINETICS_FILES and given not in (None, "random"):
        files.append((backbone, Path(str(given)), "--weights"))
    checks = []
    for name, path, origin in files:
        if path.is_file():
            found, (file, known) = file_sha256(path), KINETICS_FILES[name]
            matches = found == known if known else None
            checks.append({"backbone": name, "file": file, "from": origin, "sha256": found, "matches": matches})
    return checks
