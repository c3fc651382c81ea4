"""A whole `vadkit embed`."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from vadkit._io.drafts import publish
from vadkit._io.paths import PathLike
from vadkit._runtime.machine import resolve_devices, usable_cores
from vadkit._runtime.progress import progress_bar
from vadkit._runtime.settings import model_key
from vadkit.data.tables.files import WRITTEN_ENDINGS, encode_embeddings
from vadkit.embedding import encoders
from vadkit.embedding.items import list_images, list_texts
from vadkit.errors import VadkitError, check_choice
from vadkit.video.readers.images import load_image, to_rgb

log = logging.getLogger(__name__)

_BATCH = 16
Batches = Iterator[tuple[list[int], list[Any]]]  # the items' places, and what the encoder takes


def embed(
    *,
    images: PathLike | None = None,
    texts: PathLike | None = None,
    encoder: str | None = None,
    out: PathLike | None = None,
    normal: Sequence[str] = (),
    text_column: str = "text",
    label_column: str | None = None,
    weights: PathLike | None = None,
    device: str = "auto",
    progress: bool = True,
) -> dict[str, Any]:
    """Turn images or texts into a table with a row for each, as `vadkit embed` does.

    Args:
        images: A folder of images. The class of an image is the folder that holds it.
        texts: Instead of `images`, a table of texts, or a `.txt` file with one text on each line.
        encoder: For images, `resnet18` (the default), `vit` or `timm:NAME`. For texts, `bert` (the default) or
            `roberta`. For either, `hf:REPOSITORY`.
        out: The new `.npz`, `.parquet` or `.csv` file. The default is an `.npz` named after the input and the encoder.
        normal: The classes that are normal, if they are not `normal` and `good`. All others are anomalies.
        text_column: The column of `texts` that holds the texts.
        label_column: The column of `texts` that holds the labels, if it is not `label`.
        weights: A local copy of the encoder, which is a checkpoint for timm and otherwise a model's folder.
        device: `auto`, `cpu`, `cuda` or one GPU, such as `cuda:1`.
        progress: Whether to show a progress bar.

    Returns:
        What `--json` prints, which has the path of the `table`, its counts, and the images that `failed`.
    """
    if (images is None) == (texts is None):
        raise VadkitError("Give either --images FOLDER or --texts FILE.")
    source, known = Path(images or texts or ""), encoders.IMAGE_ENCODERS if images else encoders.TEXT_ENCODERS
    name = known.get(model_key(encoder or next(iter(known))), str(encoder))
    if not name.startswith(("timm:", "hf:") if images else "hf:"):
        check_choice("--encoder", name, [*known, *(["timm:NAME"] if images else []), "hf:REPOSITORY"])
    path = Path(out or f"{source.resolve().stem}-{name.partition(':')[2].rpartition('/')[2]}.npz")
    check_choice("The ending of --out", path.suffix.lower(), WRITTEN_ENDINGS)
    if path.exists():
        raise VadkitError(f"{path}: is already there, and vadkit overwrites no table. Choose another --out.")
    normal = [normal] if isinstance(normal, str) else normal
    items = list_images(source, normal) if images else list_texts(source, text_column, label_column, normal)
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = encoders.TimmEncoder if name.startswith("timm:") else encoders.TransformersImageEncoder
    network: Any = (kind if images else encoders.TextEncoder)(
        name, os.fspath(weights) if weights else None, resolve_devices(device)[0]
    )
    failed: dict[str, str] = {}
    rows: dict[int, np.ndarray] = {}
    batches = _image_batches(source, items["id"], network.prepare, failed) if images else _text_batches(items["text"])
    with progress_bar("Embedding", total=len(items), unit="rows", show=progress) as bar, torch.inference_mode():
        for places, batch in batches:
            rows.update(zip(places, network(batch).cpu().numpy().copy(), strict=True))
            bar.update(len(rows) + len(failed) - bar.n)
    if not rows:
        raise VadkitError(next(iter(failed.values())))
    if texts and network.cut:
        log.warning("%s: %d texts are cut at the encoder's limit of tokens.", source, network.cut)
    kept = items.loc[sorted(rows)]
    publish(path, encode_embeddings(kept, np.stack([rows[place] for place in kept.index]), path.suffix.lower(), name))
    counts = {key: int((kept["label"] == label).sum()) for key, label in (("anomalies", 1), ("normal", 0))}
    return {"table": str(path), "encoder": name, "rows": len(kept), **counts, "failed": failed}


def _image_batches(
    folder: Path, ids: pd.Series, prepare: Callable[[np.ndarray], Any], failed: dict[str, str]
) -> Batches:
    def read(name: str) -> Any:
        try:
            if (image := load_image(folder / name)) is None:
                raise VadkitError("is damaged, or no image. Save it again.")
            return prepare(to_rgb(image))
        except VadkitError as error:
            failed[name] = f"{folder / name}: {error}"
            return None

    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(ids), _BATCH):
            found = enumerate(pool.map(read, ids[start : start + _BATCH]), start)
            if ready := {place: each for place, each in found if each is not None}:
                yield list(ready), list(ready.values())


def _text_batches(texts: pd.Series) -> Batches:
    """Texts of like length go together, so that little is padded."""
    order = texts.str.len().sort_values(ascending=False, kind="stable").index
    for start in range(0, len(order), _BATCH):
        yield list(places := order[start : start + _BATCH]), texts[places].tolist()
