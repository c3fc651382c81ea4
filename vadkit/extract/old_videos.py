"""Videos that an earlier release stored: which it may have misread, and whether it did."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from vadkit.data.features.meta import READER_VERSION, Meta
from vadkit.data.features.store import read_meta
from vadkit.data.features.store_writer import write_meta
from vadkit.data.features.timeline import CLIP_FRAMES
from vadkit.errors import VadkitError, some
from vadkit.extract.planning import share_among_decoders, stored_meta_of
from vadkit.video.process import Decoder
from vadkit.video.sources import Source

log = logging.getLogger(__name__)


def confirm_old_videos(store: Path, sources: Sequence[Source], fps: float | None) -> list[Source]:
    """Give the old videos whose features are right, and bring their descriptions up to date."""
    metas = {source: _old_meta(store, source, fps) for source in sources}
    old = {source: meta for source, meta in metas.items() if meta}
    confirmed = []

    def confirm(decoder: Decoder, source: Source) -> None:
        with suppress(VadkitError):  # it comes up again in the extraction, which reports it
            if meta := _confirmed_meta(decoder, source.path, old[source], fps):
                confirmed.append(source)
                with suppress(OSError):  # a store that is only read is checked each time
                    write_meta(store, source.id, {**meta, "reader_version": READER_VERSION})

    if old:
        log.info("Checking %d videos that an earlier release stored. This is done once.", len(old))
        share_among_decoders(list(old), confirm)
    if misread := sorted(source.id for source in old.keys() - confirmed):
        log.warning("%s: an earlier release may have misread them. They are extracted again.", some(misread))
    return confirmed


def _old_meta(store: Path, source: Source, fps: float | None) -> Meta | None:
    with suppress(VadkitError, OSError):
        if read_meta(store, source.id).get("reader_version", 0) < READER_VERSION:
            return stored_meta_of(store, source, fps)
    return None


def _confirmed_meta(decoder: Decoder, path: Path, meta: Meta, fps: float | None) -> dict[str, Any] | None:
    """Give None where the video must go through the network again."""
    if path.is_dir() or meta.get("decoder") == "decord":  # these are read as they always were
        return dict(meta)
    header = decoder.read_header(path)
    if header.has_rare_colours or meta.get("held_frames"):
        return None
    if not meta["has_timestamps"] or (header.is_plain and header.frames == meta["frames"] and _is_steady(meta)):
        return dict(meta)
    found = decoder.describe(path, fps)
    keys = ["frames", "width", "height", "held_frames"]
    if "step_start_frames" in meta:  # steps and speeds depend on the times
        keys += ["clip_start_seconds", "warnings"]
    return {**found, **meta, **_times(found)} if all(found[key] == meta.get(key) for key in keys) else None


def _times(description: dict[str, Any]) -> dict[str, Any]:
    keys = "fps", "has_timestamps", "seconds", "clip_start_seconds", "uneven_frame_seconds", "warnings"
    return {key: description[key] for key in keys if key in description}


def _is_steady(meta: Meta) -> bool:
    """Tell whether every clip lasts as long as its frames do at the mean rate, to half a frame."""
    starts, end, fps = meta["clip_start_seconds"], meta["seconds"], meta["fps"]
    if meta["warnings"] or "uneven_frame_seconds" in meta or not (starts and end and fps):
        return False
    frames = np.diff([*range(0, meta["frames"], CLIP_FRAMES), meta["frames"]])
    return bool(np.abs(np.diff([*starts, end]) * fps - frames).max() < 0.5)
