"""Which of a folder's videos a new detection found again. Those keep their ids, and so their marks.

Footage is known by its content. It may have moved or grown, and other footage may have taken its name.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.stored_features import StoredFeatures
from vadkit.data.features.arrays import Bag
from vadkit.data.features.ids import bare_name
from vadkit.data.sampling import evenly
from vadkit.errors import VadkitError
from vadkit.video.sources import source_state

log = logging.getLogger(__name__)

_SAMPLED_ROWS = 64  # which tell most footage apart without reading the rest
# The same footage, even if it is encoded again, differs from itself by less than this share of its own change from one
# row to the next, both in a usual row and in the worst.
_MOST_DIFFERENCE = 0.5
_UNFINISHED_STEPS = (
    4  # at the end of a file that is being written, where frames that are stored out of order are missing
)
_ROUNDING = 1e-3  # of a row's length


def give_ids(detections: Detections, scored: Sequence[Footage]) -> dict[str, str]:
    """Give each scored video's id in the folder, by its name in its store. An id never passes to other footage."""
    ids = {name: old.id for name, old in _find_earlier(detections, scored).items()}
    taken = {*detections.videos, *detections.fingerprints, *(new.id for new in scored)}
    for new in (each for each in scored if each.id not in ids):
        holder = detections.videos.get(new.id)
        if not holder and detections.fingerprints.get(new.id, new.fingerprint) == new.fingerprint:
            ids[new.id] = new.id
            continue
        ids[new.id] = next(name for name in _other_names(new, holder) if name not in taken)
        taken.add(ids[new.id])
        log.info(
            "%s: is other footage than the folder has under that name, so it is listed as %s.", new.id, ids[new.id]
        )
    return ids


def _find_earlier(detections: Detections, scored: Sequence[Footage]) -> dict[str, Footage]:
    features = StoredFeatures(detections.folder)
    by_content, by_name = defaultdict(list), defaultdict(list)
    for old in detections.videos.values():
        by_content[old.fingerprint].append(old)
        by_name[bare_name(old.stored_as or old.id)].append(old)
    found: dict[str, Footage] = {}
    taken: set[str] = set()

    def match(candidates: Callable[[Footage], list[Footage]], is_same: Callable[[Footage, Footage], bool]) -> None:
        for new in scored:
            if new.id not in found:
                old = next((each for each in candidates(new) if each.id not in taken and is_same(each, new)), None)
                if old:
                    found[new.id] = old
                    taken.add(old.id)

    match(lambda new: by_content[new.fingerprint], _is_in_place)
    match(lambda new: by_content[new.fingerprint], _has_moved)
    match(lambda new: by_name[bare_name(new.id)], _seems_same)
    match(lambda new: by_name[bare_name(new.id)], lambda old, new: _has_grown(old, new, features))
    return found


def _is_in_place(old: Footage, new: Footage) -> bool:
    if "path" in new.source:
        return old.source.get("path") == new.source["path"]
    return (old.stored_as or old.id) == new.id


def _has_moved(old: Footage, new: Footage) -> bool:
    """A copy under another name is another video for as long as the original is there."""
    return bare_name(old.stored_as or old.id) == bare_name(new.id) or source_state(old.source) in ("gone", "changed")


def _seems_same(old: Footage, new: Footage) -> bool:
    """Earlier releases recorded no fingerprint for some features, so their store or their scores must tell."""
    if old.fingerprint or old.id != new.id or len(old.scores) != len(new.scores):
        return False
    return old.features == new.features or np.allclose(old.scores, new.scores, atol=1e-4)


def _has_grown(old: Footage, new: Footage, features: StoredFeatures) -> bool:
    if old.borders[-1] > new.borders[-1] or "path" not in old.source or "path" not in new.source:
        return False
    if old.source["path"] != new.source["path"] and source_state(old.source) == "same":
        return False
    with suppress(VadkitError, OSError):
        return _begins_with_bytes(new, old) or _begins_with_features(new, old, features)
    return False


def _begins_with_bytes(new: Footage, old: Footage) -> bool:
    path, left, digest = Path(new.source["path"]), old.source.get("bytes", 0), hashlib.sha256()
    if not path.is_file() or left >= new.source.get("bytes", 0) or old.began != new.began:
        return False
    with path.open("rb") as file:
        while block := file.read(min(left, 1 << 20)):
            digest.update(block)
            left -= len(block)
    return old.fingerprint == f"sha256:{digest.hexdigest()}"


def _begins_with_features(new: Footage, old: Footage, features: StoredFeatures) -> bool:
    """Most recorders write a file's head again when they finish it, so its bytes cannot tell."""
    arrays = []
    for footage in (old, new):
        store, name = features.store_of(footage), features.name_of(footage)
        if store is None or name is None:
            return False
        arrays.append(store.cells(name) if store.has_cells else store.bag(name))
    before, after = arrays
    rows = len(before)
    if old.borders[-1] < new.borders[-1] and before.ndim == 4:  # the cells of steps
        rows -= _UNFINISHED_STEPS
    elif old.borders[-1] not in new.borders:  # the last row was cut short
        rows -= 1
    if rows < 1 or before.shape[1:] != after.shape[1:] or len(after) < rows:
        return False
    return _are_alike(before, after, evenly(range(rows), _SAMPLED_ROWS)) and _are_alike(before, after, range(rows))


def _are_alike(before: Bag, after: Bag, rows: Iterable[int]) -> bool:
    differences, changes, lengths = [], [], []
    for row in rows:
        pair = np.asarray(before[max(0, row - 1) : row + 1], np.float32)
        differences.append(np.linalg.norm(np.asarray(after[row : row + 1], np.float32) - pair[-1]))
        changes.append(np.linalg.norm(pair[-1] - pair[0]))
        lengths.append(np.linalg.norm(pair[-1]))
    rounding = _ROUNDING * np.median(lengths)
    return all(figure(differences) <= _MOST_DIFFERENCE * figure(changes) + rounding for figure in (np.median, np.max))


def _other_names(new: Footage, holder: Footage | None) -> Iterator[str]:
    """Name a video whose own name is taken: after its folders if it lies elsewhere, or else with a number."""
    path = new.source.get("path")
    if path and holder and path != holder.source.get("path"):
        name = new.id
        for folder in reversed(Path(path).parts[1 : -len(Path(new.id).parts)]):
            name = f"{folder.lstrip('.') or 'folder'}/{name}"
            yield name
    yield from (f"{new.id}-{number}" for number in count(2))
