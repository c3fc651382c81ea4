"""The report on new footage. The review page is made of the same parts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from vadkit.data.clock_time import time_at
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage, Found
from vadkit.report.pages import Scale, strip_path, write_page

MAX_EXCERPTS, MAX_CARDS = 200, 2000
_LABEL_GAPS = 10.0, 3.5  # between bands' numbers, in percent of a narrow curve and of a wide one


class Card(NamedTuple):
    rank: int  # from 1, as its row of incidents.csv
    video: Footage
    found: Found

    @property
    def time(self) -> datetime | None:
        return self.video.began and time_at(self.video.began, self.found.start)


class Band(NamedTuple):
    card: Card
    left: float  # this and the width are in percent
    width: float
    label: str  # "always", "wide" or "": when there is room for its number


def cards_of(detections: Detections) -> list[Card]:
    return [Card(rank, *pair) for rank, pair in enumerate(detections.ranked(), 1)]


def bands_of(cards: Iterable[Card], following: dict[str, Footage]) -> dict[str, list[Band]]:
    """Give each video's bands. Where they crowd, the earlier cards get the numbers."""
    bands: dict[str, list[Band]] = defaultdict(list)
    labelled: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for card in cards:
        for video, start, end in card.video.stretches(card.found.start, card.found.end, following):
            left, width = percent_of(video, start, end)
            gaps = [(abs(left + width / 2 - middle), kind) for middle, kind in labelled[video.id]]
            is_clear = all(gap >= _LABEL_GAPS[kind != "always"] for gap, kind in gaps)
            label = "always" if is_clear else "wide" if min(gaps)[0] >= _LABEL_GAPS[1] else ""
            labelled[video.id] += [(left + width / 2, label)] * bool(label)
            bands[video.id].append(Band(card, left, width, label))
    return bands


def percent_of(video: Footage, start: float, end: float) -> tuple[float, float]:
    """Give a stretch's left edge and its width on the curve, wide enough to see."""
    left, right = (100 * Scale(video.times[0], video.times[-1]).share([start, end]).clip(0, 1)).tolist()
    return round(min(left, 99.6), 2), round(max(right - left, 0.4), 2)


def strip_of(video: Footage, bands: Sequence[Band], scale: Scale) -> dict[str, Any]:
    path = strip_path(np.array(video.scores), np.array(video.times) - video.times[0], scale)
    return {"video": video, "bands": bands, "path": path, "guide": round(97 - 94 * scale.share(video.threshold), 1)}


def scale_of(videos: Iterable[Footage]) -> Scale:
    ends = ([min(video.scores), max(video.scores), video.threshold] for video in videos)
    return Scale.around(np.concatenate([[0], *ends]))


def with_media_in(card: Card, *folders: Path) -> Card:
    """Leave out the files that are missing."""

    def exists(file: str | None) -> bool:
        return bool(file) and any((folder / str(file)).is_file() for folder in folders)

    excerpt, stills = card.found.excerpt, [still for still in card.found.stills if exists(still[0])]
    return card._replace(found=replace(card.found, excerpt=excerpt if exists(excerpt) else None, stills=stills))


def write_detection_page(detections: Detections, folder: Path) -> Path:
    videos, cards = sorted(detections.videos.values(), key=lambda video: -max(video.scores)), cards_of(detections)
    bands, scale = bands_of(cards[:MAX_CARDS], detections.following()), scale_of(videos)
    return write_page(
        "detections.html",
        folder,
        summary=detections.to_json(),
        count=len(cards),
        flagged=len({card.video.id for card in cards}),
        cards=[with_media_in(card, folder, detections.folder) for card in cards[:MAX_CARDS]],
        strips=[strip_of(video, bands[video.id], scale) for video in videos],
        scale=scale,
        most_excerpts=MAX_EXCERPTS,
    )
