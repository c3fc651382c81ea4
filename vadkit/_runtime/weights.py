"""Fetching, reading and hashing checkpoints. No code in one is ever run."""

import hashlib
import logging
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.request import urlopen

from tqdm import tqdm

from vadkit._io.drafts import SUFFIX, Draft, publish
from vadkit._runtime.hub import quiet_hub
from vadkit._runtime.machine import cache_folder
from vadkit.errors import VadkitError

if TYPE_CHECKING:
    from torch import Tensor

log = logging.getLogger(__name__)


_OTHER_MEANS = "Fetch it by other means and pass it as --weights FILE."
_SETTLED_SECONDS = 2.0
_CACHED_ONLY = ContextVar("cached_only", default=False)


class NotCached(VadkitError):
    """Weights would have to be downloaded, within `cached_only`."""


@contextmanager
def cached_only() -> Iterator[None]:
    token = _CACHED_ONLY.set(True)
    try:
        yield
    finally:
        _CACHED_ONLY.reset(token)


def _announce_download(address: str) -> None:
    if _CACHED_ONLY.get():
        raise NotCached(f"{address}: is not in the cache.")
    log.info("Downloading %s", address)


def _download_failure(address: str, error: Exception, remedy: str = _OTHER_MEANS) -> VadkitError:
    cause = str(error).strip().partition("\n")[0]
    return VadkitError(f"{address}: could not be downloaded ({cause}). {remedy}")


def download_url(address: str) -> Path:
    path = cache_folder("weights") / address.rpartition("/")[2]
    if path.exists():
        return path
    with Draft.claim(path.with_name(f".{path.name}{SUFFIX}")) as draft:
        if path.exists():  # another process fetched it while we waited
            return path
        _announce_download(address)
        try:
            with urlopen(address, timeout=30) as response:
                promised = response.length
                with (
                    tqdm.wrapattr(response, "read", total=promised, desc=path.name, disable=None) as source,
                    draft.path.open("wb") as copy,
                ):
                    shutil.copyfileobj(source, copy)
                    size = copy.tell()
            if promised not in (None, size):
                raise OSError(f"the connection ended after {size} of {promised} bytes")
            read_checkpoint(draft.path)  # or a proxy's login page would stay in the cache
        except (OSError, HTTPException) as error:
            raise _download_failure(address, error) from error
        except VadkitError as error:
            raise _download_failure(address, ValueError("the reply is no checkpoint")) from error
        draft.publish(path, size)
    return path


def download_model_folder(repository: str) -> Path:
    """Fetch a model's settings, vocabulary and safetensors: no code and no pickle."""
    wanted = {"allow_patterns": ["*.json", "*.txt", "*.model", "*.safetensors"], "ignore_patterns": ["*/*"]}
    try:
        with quiet_hub() as hub:
            return Path(hub.snapshot_download(repository, **wanted))
    except Exception as error:  # the hub's HTTP library, and so its exceptions, change between releases
        raise _download_failure(repository, error, "Check the name, or give a copy as --weights FOLDER.") from error


def download_from_hub(repository: str, filename: str, remedy: str = _OTHER_MEANS) -> Path:
    """Use the cached copy where there is one: a store's weights must not change under it."""
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(repository, filename)
    if isinstance(cached, str):
        return Path(cached)
    address = huggingface_hub.hf_hub_url(repository, filename)
    _announce_download(address)
    try:
        with quiet_hub() as hub:
            return Path(hub.hf_hub_download(repository, filename))
    except Exception as error:
        raise _download_failure(address, error, remedy) from error


def read_checkpoint(path: Path) -> dict[str, "Tensor"]:
    """Read safetensors, or a torch file of tensors, bare or under `model_state` or `state_dict`."""
    import torch
    from safetensors.torch import load_file

    if not path.is_file():
        raise VadkitError(f"{path}: no such weights file. Check --weights.")
    remedy = "Download it again, or give another file as --weights."
    try:
        content = (
            load_file(path)
            if path.suffix.lower() == ".safetensors"
            else torch.load(path, map_location="cpu", weights_only=True)
        )
    except Exception as error:  # a damaged pickle can raise anything
        raise VadkitError(
            f"{path}: is cut short, or is no checkpoint of plain tensors ({type(error).__name__}). {remedy}"
        ) from error
    for key in ("model_state", "state_dict", "model"):
        if isinstance(content, dict) and isinstance(content.get(key), dict):
            content = content[key]
    if not (isinstance(content, dict) and content and all(map(torch.is_tensor, content.values()))):
        raise VadkitError(f"{path}: holds no state dict. {remedy}")
    return content


def hash_weights(state: dict[str, "Tensor"]) -> str:
    """Hash names, shapes and values, so that the same weights agree in any container."""
    digest = hashlib.sha256()
    for name, tensor in sorted(state.items()):
        if tensor.is_floating_point():  # the rest are counters, which some copies leave out
            digest.update(f"{name} {tuple(tensor.shape)}".encode())
            digest.update(tensor.detach().float().contiguous().numpy().data)
    return f"sha256:{digest.hexdigest()}"


def hash_checkpoint(path: Path, read: Callable[[Path], dict[str, "Tensor"]], reader: str) -> str:
    """Hash what `read`, which is known as `reader`, finds in a file. That is remembered until the file is touched."""
    note = None
    with suppress(OSError, VadkitError):  # no note yet, no cache, or a file of which `read` will say what is wrong
        status = path.stat()
        stamp = reader, path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        note = cache_folder("hashes") / hashlib.sha256(ascii(stamp).encode()).hexdigest()
        if re.fullmatch(rb"sha256:[0-9a-f]{64}", known := note.read_bytes()):
            return known.decode()
    found = hash_weights(read(path))
    # A file that is written again within one tick of its clock keeps its stamp.
    if note and time.time() - status.st_ctime > _SETTLED_SECONDS:
        with suppress(OSError):
            publish(note, found.encode())
    return found
