"""A release on the Hugging Face Hub. Each file is fetched into the Hub's cache when it is first needed."""

import logging
from pathlib import Path
from typing import NamedTuple

from vadkit._io.addresses import HUB_ADDRESS
from vadkit._runtime.hub import quiet_hub
from vadkit.data.features.release import MANIFEST_FILE, Release
from vadkit.errors import VadkitError

log = logging.getLogger(__name__)


class _Location(NamedTuple):
    repository: str
    kind: str  # dataset or model
    revision: str | None
    folder: str  # within the repository

    def download(self, name: str) -> Path:
        with quiet_hub() as hub:
            return Path(
                hub.hf_hub_download(
                    self.repository, name, subfolder=self.folder, repo_type=self.kind, revision=self.revision
                )
            )


def _failure(address: str, name: str, error: Exception) -> VadkitError:
    cause = " ".join(str(error).split("\n\n")[:2]).strip().replace("\n", " ")
    return VadkitError(
        f"{address}: {name} could not be downloaded ({cause}). Check the address and the connection. A private or "
        "gated release needs HF_TOKEN."
    )


def _find_manifest(address: str) -> tuple[_Location, Path]:
    """As on the Hub, an address without `datasets/` is a model's. Where there is no such model, it is a data set's."""
    if not (parts := HUB_ADDRESS.fullmatch(address)):
        raise VadkitError(f"{address}: names no repository. Write hf://datasets/OWNER/NAME[@REVISION][/FOLDER].")
    for kind in ["dataset"] if parts["datasets"] else ["model", "dataset"]:
        location = _Location(parts["repository"], kind, parts["revision"], parts["folder"].strip("/"))
        try:
            return location, location.download(MANIFEST_FILE)
        except Exception as error:  # the hub's HTTP library, and so its exceptions, change between releases
            last_error = error
    raise _failure(address, MANIFEST_FILE, last_error) from last_error


class HubRelease(Release):
    """`path` is its folder in the cache. Every file comes from the commit that its manifest came from."""

    def __init__(self, address: str) -> None:
        location, manifest = _find_manifest(address)
        snapshot = manifest.parents[len(Path(location.folder).parts)]
        self._address, self._location = address, location._replace(revision=snapshot.name)
        self._failures: dict[str, Exception] = {}  # so that each video of a lost shard does not wait for it again
        super().__init__(manifest.parent)

    def _is_absent(self, name: str) -> bool:
        return False

    def file(self, name: str) -> Path:
        if not (self.path / name).exists() and name not in self._failures:
            log.info("%s: downloading %s.", self._address, name)
            try:
                self._location.download(name)
            except Exception as error:
                self._failures[name] = error
        if name in self._failures:
            raise _failure(self._address, name, self._failures[name]) from self._failures[name]
        return super().file(name)
