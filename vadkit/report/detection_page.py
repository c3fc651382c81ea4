"""The report on new footage: a page that opens from disk."""

import os
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.marked import Marked
from vadkit.errors import VadkitError
from vadkit.report.cards import (
    Card,
    Clip,
    bands_of,
    cards_of,
    curve_of,
    excerpt_clip,
    playlist_of,
    state_of,
    with_media_in,
)
from vadkit.report.pages import write_page
from vadkit.video.sources import source_state

MAX_EXCERPTS, MAX_CARDS = 200, 2000
_BROWSER_ENDINGS = ".mp4", ".m4v", ".mov", ".webm", ".mkv"


def read_marks_or_fault(detections: Detections) -> Marked:
    """Marks that cannot be read keep nobody from the footage."""
    try:
        return Marked.read(detections)
    except VadkitError as error:
        marked = Marked(detections, [])
        marked.faults.append(str(error))
        return marked


def _source_clip(folder: Path, video: Footage, offset: float) -> Clip | None:
    """Link to the video's own file, for the moments that no excerpt holds. The browser may not know its codec."""
    path = Path(video.source.get("path", ""))
    if path.suffix.lower() not in _BROWSER_ENDINGS or source_state(video.source) != "same":
        return None
    link = quote(os.path.relpath(path, folder), errors="surrogateescape")
    return Clip(src=link, start=video.times[0] + offset, end=video.times[-1] + offset, is_source=True)


def _playlist(folder: Path, shown: Card | Footage) -> dict[str, Any]:
    excerpt = excerpt_clip(shown.incident) if isinstance(shown, Card) else None
    return playlist_of(shown, [excerpt] if excerpt else [], partial(_source_clip, folder))


def write_detection_page(detections: Detections, folder: Path, marked: Marked | None = None) -> Path:
    cards, marked = cards_of(detections), marked or read_marks_or_fault(detections)
    states = {card.number: state_of(card, marked) for card in cards}
    cards.sort(key=lambda card: states[card.number] == "false alarm")
    bands = bands_of(cards[:MAX_CARDS])
    videos = sorted(detections.videos.values(), key=lambda video: -max(video.scores))
    return write_page(
        "detections.html",
        folder,
        summary=detections.to_json(),
        count=len(cards),
        states=states,
        state_counts=Counter(states.values()),
        incident_counts=Counter(span.video.id for card in cards for span in card.spans),
        cards=[with_media_in(card, folder, detections.folder) for card in cards[:MAX_CARDS]],
        curves=[curve_of(video, bands[video.id]) for video in videos],
        playlist_of=partial(_playlist, detections.folder),
        most_excerpts=MAX_EXCERPTS,
    )
