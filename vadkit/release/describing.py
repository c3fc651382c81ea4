"""Summaries of features, for `release info` and for a release's data card."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from vadkit._io.paths import PathLike
from vadkit.data.features.foreign import AmbiguousAxes
from vadkit.data.features.hub import HubRelease
from vadkit.data.features.opening import open_features
from vadkit.data.features.release import Release
from vadkit.data.labels.csv_file import VideoLabel
from vadkit.data.labels.loading import NoLabels, load_labels
from vadkit.errors import VadkitError, some

# The header is what the Hugging Face Hub reads of a data set's card. Its viewer cannot show HDF5 shards.
_CARD = """---
license: unknown
pretty_name: Video features
task_categories:
- video-classification
tags:
- vadkit
- anomaly-detection
viewer: false
---

# Video features

{videos:,} videos, {rows:,} rows and {size}, packed by vadkit {vadkit}. HDF5 shards: {shards}.

- Each video is an array (rows, crops, dim), with crops {crops}, dim {dim} and type {dtype}.
- {row_meaning}{cells}
- {labels}

## Recipe

{recipe}

## Use

    sha256sum -c SHA256SUMS              # or: vadkit release verify .
    vadkit train --features .            # or, from the Hub: --features hf://datasets/OWNER/NAME
    vadkit eval --scores SCORES --features .

`manifest.json` gives each video's `shard` and `dataset`, which h5py opens, and its `offset`, `dtype` and `shape`,
which numpy can map. Any subset of the shards is usable.
"""
_CELLS = """
- Each video also has float16 `cells` (steps, rows, columns, dim): {steps:,} steps and {size} in all."""


def _cell_summary(shapes: Sequence[Sequence[int]]) -> dict[str, int]:
    return {"steps": sum(shape[0] for shape in shapes), "bytes": 2 * sum(map(math.prod, shapes))}


def _array_summary(arrays: Iterable[tuple[Sequence[int], Any]]) -> dict[str, Any]:
    kinds: Counter[Any] = Counter((*shape, np.dtype(dtype)) for shape, dtype in arrays)
    return {
        "rows": sum(kind[0] * count for kind, count in kinds.items()),
        "bytes": sum(math.prod(kind[:3]) * kind[3].itemsize * count for kind, count in kinds.items()),
        "crops": _one_or_all({kind[1] for kind in kinds}),
        "dim": _one_or_all({kind[2] for kind in kinds}),
        "dtype": _one_or_all({kind[3].name for kind in kinds}),
    }


def _one_or_all(values: set[Any]) -> Any:
    return values.pop() if len(values) == 1 else sorted(values)


def _label_counts(labels: Sequence[VideoLabel]) -> dict[str, int]:
    kinds = (f"{label.split or ''} {'abnormal' if label.label else 'normal'}".strip() for label in labels)
    return dict(sorted(Counter(kinds).items()))


def info(path: PathLike, *, axes: str | None = None) -> dict[str, Any]:
    """Summarise features from their headers, without reading them, as `vadkit release info` does.

    Args:
        path: A store, a release or a folder of arrays.
        axes: `clips-first` or `crops-first`, for someone else's arrays whose shapes do not tell.
    """
    store, failed = open_features(path, axes=axes), {}
    arrays: list[tuple[Sequence[int], Any]] = []
    cells: list[Sequence[int]] = []
    for video in store:
        try:
            if isinstance(store, HubRelease):  # whose shards need not be downloaded for this
                entry = store.manifest["videos"][video]
                arrays.append((entry["shape"], entry["dtype"]))
                if "cells" in entry:
                    cells.append(entry["cells"]["shape"])
                continue
            bag = store.bag(video)
            arrays.append((bag.shape, bag.dtype))
            if store.has_cells:
                cells.append(store.cells(video).shape)
        except AmbiguousAxes:
            raise
        except VadkitError as error:
            failed[video] = str(error)
    try:
        labels = load_labels(store, []).videos
    except NoLabels:
        labels = []
    except VadkitError as error:
        labels, failed["labels"] = [], str(error)
    shards = {}
    if isinstance(store, Release):
        shards = {"shards": len(store.manifest["shards"]), "absent_shards": sorted(store.absent_shards)}
    return {
        "path": str(store.path),
        "kind": store.kind,
        "videos": len(store),
        **_array_summary(arrays),
        "pooled": store.pooled,
        **({"cells": _cell_summary(cells)} if store.has_cells else {}),
        **shards,
        "labels": _label_counts(labels),
        "classes": dict(sorted(Counter(name for label in labels for name in label.classes).items())),
        "recipe": store.recipe or "unknown",
        "failed": failed,
    }


def licence_id(licence: str) -> str:
    """Spell it as the Hub does: `CC BY 4.0` is `cc-by-4.0`."""
    spelled = "-".join(licence.lower().split())
    if not re.fullmatch(r"[a-z][a-z0-9.+_-]{0,60}", spelled):
        raise VadkitError(f"--license cannot be {licence!r}. Give the Hub's id of one, such as cc-by-4.0, or other.")
    return spelled


def with_licence(card: bytes, licence: str) -> bytes:
    """Name the licence in the card's header, and keep whatever else its publisher wrote."""
    line = f"license: {licence}\n".encode()
    if not (header := re.match(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?)^---", card, re.S | re.M)):
        return b"---\n" + line + b"---\n\n" + card
    other_keys = re.sub(rb"^license:.*\n(?:[ -].*\n)*", b"", header[1], flags=re.M)
    return b"---\n" + line + other_keys + card[header.end(1) :]


def data_card(manifest: dict[str, Any], labels: Sequence[VideoLabel]) -> str:
    summary = _array_summary((entry["shape"], entry["dtype"]) for entry in manifest["videos"].values())
    counts = some(f"{count:,} {kind}" for kind, count in _label_counts(labels).items())
    recipe = [f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in (manifest["recipe"] or {}).items()]
    cells = _cell_summary([entry["cells"]["shape"] for entry in manifest["videos"].values() if "cells" in entry])
    return _CARD.format(
        **summary,
        cells=_CELLS.format(steps=cells["steps"], size=tqdm.format_sizeof(cells["bytes"], "B"))
        if cells["steps"]
        else "",
        videos=len(manifest["videos"]),
        size=tqdm.format_sizeof(summary["bytes"], "B"),
        shards=len(manifest["shards"]),
        vadkit=manifest["vadkit"],
        row_meaning="Rows are equal divisions of each video." if manifest["pooled"] else "Rows are clips of 16 frames.",
        labels=f"`labels.csv` has {counts}. Frames count from 0, the end excluded." if labels else "It has no labels.",
        recipe="\n".join(recipe) or "Unknown: the features were imported, so new videos cannot be matched to them.",
    )
