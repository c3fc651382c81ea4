"""An incident as the report and the review page both show it: its card, its band on a curve, and what plays it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
from msgspec.structs import replace

from vadkit.data.clock_time import time_at
from vadkit.data.detections.folder import Detections
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import MOST_TRACK_POINTS, Incident
from vadkit.data.detections.marked import Marked
from vadkit.report.pages import Scale, strip_path

State = Literal["unreviewed", "confirmed", "false alarm"]
STATES: tuple[State, ...] = ("unreviewed", "confirmed", "false alarm")
_MARGIN_SECONDS = 1.0  # that play before and after an incident
_PEAK_SECONDS = 0.2  # half of a step
_UNSEEN_SECONDS = 2.0  # by which an incident may outlast a verdict on it
_NARROW_GAP, _WIDE_GAP = 10.0, 3.5  # between bands' numbers, in percent of a phone's curve and of a desktop's
_LEAST_HEIGHT = 0.4  # the share of a curve's height that the scores keep, however far off the threshold is
_LEAST_RISE = 0.1  # a rise of this share of the way to the threshold fills a curve; smaller ones are noise
_LONG_SECONDS, _MOST_PEAKS = 120.0, 40  # on a longer curve, a finger is wider than a peak


class IncidentPart(NamedTuple):
    """An incident's share of one video, in that video's seconds."""

    video: Footage
    start: float
    end: float
    offset: float  # added to those, it gives seconds of the video in which the incident starts


class Card(NamedTuple):
    video: Footage  # in which it starts
    incident: Incident
    spans: Sequence[IncidentPart] = ()

    @property
    def number(self) -> int:
        return self.incident.number

    @property
    def time(self) -> datetime | None:
        return self.video.began and time_at(self.video.began, self.incident.start)


def cards_of(detections: Detections) -> list[Card]:
    following = detections.following()
    cards = []
    for video, incident in detections.ranked():
        spans: list[IncidentPart] = []
        for part, start, end in video.stretches(incident.start, incident.end, following):
            offset = spans[-1].offset + spans[-1].video.times[-1] - part.times[0] if spans else 0.0
            spans.append(IncidentPart(part, start, min(end, part.times[-1]), offset))
        cards.append(Card(video, incident, spans))
    return cards


def has_outgrown_verdict(card: Card, marked: Marked) -> bool:
    """Tell whether it went on after it was called a false alarm, so that nobody has seen the rest."""
    marks = [mark for mark in marked.by_video.get(card.video.id, ()) if mark.verdict == "normal" and mark.end]
    ends = [mark.last for mark in marks if abs(mark.start - card.incident.start) < 1e-2]
    return bool(ends) and card.incident.end - max(ends) > _UNSEEN_SECONDS


def state_of(card: Card, marked: Marked) -> State:
    verdict = marked.verdict(card.video, card.incident)
    if verdict == "event":
        return "confirmed"
    return "false alarm" if verdict and not has_outgrown_verdict(card, marked) else "unreviewed"


def with_media_in(card: Card, *folders: Path) -> Card:
    """Leave out the files that are missing, and a still that shows the same moment as another."""

    def exists(file: str | None) -> bool:
        return bool(file) and any((folder / str(file)).is_file() for folder in folders)

    files = {round(seconds, 1): (file, seconds) for file, seconds in card.incident.stills if exists(file)}
    excerpt = card.incident.excerpt if exists(card.incident.excerpt) else None
    stills = tuple(files[key] for key in sorted(files))
    return card._replace(incident=replace(card.incident, excerpt=excerpt, stills=stills))


class Band(NamedTuple):
    card: Card
    span: IncidentPart
    left: float  # this and the width are in percent
    width: float
    label: Literal["always", "wide", ""]  # when there is room for its number


def percent_of(video: Footage, start: float, end: float) -> tuple[float, float]:
    """Give a stretch's left edge and its width on the curve, wide enough to see."""
    left, right = (100 * Scale(video.times[0], video.times[-1]).share([start, end]).clip(0, 1)).tolist()
    return round(min(left, 99.6), 2), round(max(right - left, 0.4), 2)


def _label_at(middle: float, labelled: Iterable[Band]) -> Literal["always", "wide", ""]:
    gaps = [(abs(band.left + band.width / 2 - middle), band.label) for band in labelled]
    if any(gap < _WIDE_GAP for gap, _ in gaps):
        return ""
    return "wide" if any(gap < _NARROW_GAP and label == "always" for gap, label in gaps) else "always"


def bands_of(cards: Iterable[Card]) -> dict[str, list[Band]]:
    """Give each video's bands. Where they crowd, the earlier cards get the numbers."""
    bands: dict[str, list[Band]] = defaultdict(list)
    labelled: dict[str, list[Band]] = defaultdict(list)
    for card in cards:
        for span in card.spans:
            left, width = percent_of(span.video, span.start, span.end)
            band = Band(card, span, left, width, _label_at(left + width / 2, labelled[span.video.id]))
            bands[span.video.id].append(band)
            if band.label:
                labelled[span.video.id].append(band)
    return bands


class Curve(NamedTuple):
    video: Footage
    bands: Sequence[Band]
    scale: Scale
    path: str
    guide: float | None  # the threshold's height, unless it is off the scale
    peaks: list[float]  # the seconds that a click nearby is taken to mean, the highest first


def scale_of(video: Footage) -> Scale:
    """Fit the video's own scores, and its threshold too unless that would flatten them."""
    low, high = min(video.scores), max(video.scores)
    whole = Scale.around(np.array([low, high, video.threshold]))
    reach = whole.high - whole.low
    if high - low >= _LEAST_HEIGHT * reach or high == low:
        return whole
    return Scale(low, max(high, low + _LEAST_RISE * reach))


def _peaks_of(video: Footage) -> list[float]:
    if video.times[-1] - video.times[0] < _LONG_SECONDS:
        return []
    scores, times = np.array(video.scores), np.array(video.times)
    around = np.pad(scores, 1, constant_values=-np.inf)
    rows = np.flatnonzero((scores > around[:-2]) & (scores >= around[2:]))
    rows = rows[np.argsort(-scores[rows], kind="stable")[:_MOST_PEAKS]]
    return ((times[rows] + times[rows + 1]) / 2).round(2).tolist()


def curve_of(video: Footage, bands: Sequence[Band]) -> Curve:
    scale = scale_of(video)
    path = strip_path(np.array(video.scores), np.array(video.times) - video.times[0], scale)
    guide = round(97 - 94 * float(scale.share(video.threshold)), 1)
    return Curve(video, bands, scale, path, guide if 0 <= guide <= 100 else None, _peaks_of(video))


class Clip(TypedDict):
    """A file that a player can show. The times are on the player's clock."""

    src: str
    start: float
    end: float | None  # if that is known before the browser has opened it
    is_source: NotRequired[bool]  # a video's own file, which is some other video if its length is not this
    part_seconds: NotRequired[int]  # it comes in parts of this length, whose number takes the place of PART in `src`
    zero: NotRequired[float]  # where the first of those starts


SourceClip = Callable[[Footage, float], Clip | None]  # how a page reaches a whole video, moved by an offset


def _track_of(card: Card) -> list[list[float]]:
    """Give each second at which the box changes, and the new box in shares of the picture. An empty one is none."""
    incident, size = card.incident, card.video.size
    if not (incident.box and all(size)):
        return []
    if incident.track:
        is_cut_off = len(incident.track) >= MOST_TRACK_POINTS
        track = [*incident.track, (incident.track[-1][0] if is_cut_off else incident.end, 0, 0, 0, 0)]
    else:  # an earlier release kept only the peak's box, which is wrong at any other time
        track = [(incident.peak - _PEAK_SECONDS, *incident.box), (incident.peak + _PEAK_SECONDS, 0, 0, 0, 0)]
    return (np.array(track) / (1, *size, *size)).round(4).tolist()


def excerpt_clip(incident: Incident) -> Clip | None:
    return (
        Clip(src=incident.excerpt, start=incident.excerpt_start, end=incident.excerpt_end) if incident.excerpt else None
    )


def playlist_of(shown: Card | Footage, excerpts: Sequence[Clip], source_clip: SourceClip) -> dict[str, Any]:
    """Give what incident.js's player needs. It plays from `begin` to `stop`, from the first clip that has the time."""
    if not isinstance(shown, Card):
        clips = [*excerpts, source_clip(shown, 0.0)]
        return {"begin": shown.times[0], "stop": shown.times[-1], "clips": list(filter(None, clips)), "track": []}
    incident, last = shown.incident, shown.spans[-1]
    clips = [*excerpts, *(source_clip(span.video, span.offset) for span in shown.spans)]
    return {
        "begin": max(shown.video.times[0], incident.start - _MARGIN_SECONDS),
        "stop": max(incident.end, min(incident.end + _MARGIN_SECONDS, last.video.times[-1] + last.offset)),
        "incident": [incident.start, incident.end],
        "clips": list(filter(None, clips)),
        "track": _track_of(shown),
    }
