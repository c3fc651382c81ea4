"""What the review page shows for an address. All its state is in the address, so Back and reloading work."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from vadkit.data.clock_time import time_at
from vadkit.data.detections.footage import Footage
from vadkit.data.detections.incident import IncidentKind
from vadkit.data.labels.marks import Mark
from vadkit.report.cards import (
    STATES,
    Card,
    Clip,
    Curve,
    bands_of,
    curve_of,
    has_outgrown_verdict,
    percent_of,
    playlist_of,
    with_media_in,
)
from vadkit.review.live_folder import Snapshot
from vadkit.review.playback import excerpt_clips, source_clip
from vadkit.review.searching import Search
from vadkit.review.site_control import CameraTile
from vadkit.review.sources import is_at_hand

ROWS_A_PAGE = 50
_MOST_BANDS, _MOST_MARKS, _MARKS_LISTED = 200, 500, 8
Item = Card | Footage


def _video(item: Item) -> Footage:
    return item.video if isinstance(item, Card) else item


def _seconds(item: Item) -> tuple[float, float]:
    return (item.incident.start, item.incident.end) if isinstance(item, Card) else (item.times[0], item.times[-1])


def _days(item: Item) -> list[str]:
    """Give every day that it touches."""
    began = _video(item).began
    if not began:
        return ["unknown"]
    start, end = _seconds(item)
    first, last = time_at(began, start).date(), time_at(began, max(start, end - 1e-3)).date()
    return [(first + timedelta(days)).isoformat() for days in range((last - first).days + 1)]


def _camera(item: Item) -> str:
    return _video(item).camera or "unnamed"


def _in_time(item: Item) -> tuple[float, str, float]:
    video, start = _video(item), _seconds(item)[0]
    return video.began.timestamp() + start if video.began else 0, video.id, start


class Filter(NamedTuple):
    title: str
    options: list[str]
    default: str
    value: str

    @classmethod
    def of(cls, title: str, options: list[str], given: str | None, default: str = "") -> "Filter":
        """One that is on is always among the options, so that it never reads as off."""
        default = default or options[0]
        value = given or default
        return cls(title, options if value in options else [*options, value], default, value)


class OnShow(NamedTuple):
    """The incident or the video that is on show."""

    video: Footage
    card: Card | None
    key: str  # the video's id, safe in an address
    playlist: dict[str, Any]
    curve: Curve
    following: Footage | None
    drawn_marks: list[tuple[Mark, float, float]]  # with the left edge and the width on the curve
    listed_marks: list[Mark]
    mark_count: int
    has_outgrown_verdict: bool


class ReviewPage:
    def __init__(
        self, snapshot: Snapshot, tiles: Sequence[CameraTile], search: Search | None, query: Mapping[str, str]
    ) -> None:
        self._stored_videos = snapshot.detections.videos
        if search:
            snapshot = search.laid_over(snapshot)
        self.snapshot, self.tiles, self.search = snapshot, tiles, search
        self.videos = list(snapshot.detections.videos.values())
        self.shows_videos = not search and (query.get("show") == "videos" or not (snapshot.cards or tiles))
        self.filters = self._read_filters(query)
        self._chosen_filters = {name: each.value for name, each in self.filters.items() if each.value != each.default}
        self.counts = Counter(snapshot.state(card) for card in snapshot.cards if self._is_in_scope(card))
        everything = self._in_order()
        places = [place for place, item in enumerate(everything) if self._passes(item)]
        self.items = [everything[place] for place in places]
        self.current = self._chosen(query) or next(iter(self.items), None)
        # The current one may have left the list, as when it has just been marked.
        here = next((place for place, item in enumerate(everything) if item is self.current), -1)
        before, after = bisect_left(places, here), bisect_right(places, here)
        self.previous = self.items[before - 1] if before else None
        self.next = self.items[after] if after < len(places) else None
        self.first_row = max(0, min(before, len(places) - 1)) // ROWS_A_PAGE * ROWS_A_PAGE
        self.rows = self.items[self.first_row : self.first_row + ROWS_A_PAGE]

    def _read_filters(self, query: Mapping[str, str]) -> dict[str, Filter]:
        """A watch's page opens with today's incidents, the newest first."""
        cameras = sorted({*map(_camera, self.videos), *(tile.name for tile in self.tiles)})
        days = sorted({day for video in self.videos for day in _days(video)}, reverse=bool(self.tiles))
        orders = ["highest score", "newest", "oldest"]
        order = query.get("order") if query.get("order") in orders else None
        is_live = self.tiles and not self.search
        filters = {}
        if (self.snapshot.cards or self.tiles) and not self.search:
            filters["show"] = Filter.of("Show", ["incidents", "videos"], "videos" if self.shows_videos else None)
        filters["order"] = Filter.of("Order", orders, order, "newest" if is_live else "")
        filters["camera"] = Filter.of("Camera", ["all", *cameras], query.get("camera"))
        filters["day"] = Filter.of("Day", ["today", "all", *days] if is_live else ["all", *days], query.get("day"))
        if not (self.shows_videos or self.search):
            filters["state"] = Filter.of("State", ["all", *STATES], query.get("state"))
            filters["kind"] = Filter.of("Kind", ["all", *(kind.value for kind in IncidentKind)], query.get("kind"))
        return filters

    def _in_order(self) -> Sequence[Item]:
        items: Sequence[Item] = self.snapshot.cards
        if self.shows_videos:
            items = sorted(self.videos, key=lambda video: -max(video.scores))
        order = self.filters["order"].value
        return items if order == "highest score" else sorted(items, key=_in_time, reverse=order == "newest")

    def _is_in_scope(self, item: Item) -> bool:
        camera, day = self.filters["camera"].value, self.filters["day"].value
        if camera not in ("all", _camera(item)):
            return False
        if day == "today":
            return date.today().isoformat() in _days(item) or self.is_open(item)
        return day == "all" or day in _days(item)

    def _passes(self, item: Item) -> bool:
        if isinstance(item, Card) and not self.search:
            state, kind = self.filters["state"].value, self.filters["kind"].value
            if state not in ("all", self.snapshot.state(item)) or kind not in ("all", item.incident.kind):
                return False
        return self._is_in_scope(item)

    def _chosen(self, query: Mapping[str, str]) -> Item | None:
        """A link to a moment leads to the incident that holds it. One to what is gone leads to the top of the list."""
        with suppress(KeyError, ValueError):
            return self.snapshot.card(int(query["incident"]))
        video = self.snapshot.detections.videos.get(query.get("video", ""))
        with suppress(KeyError, ValueError):
            seconds = float(query["at"])
            for card in self.snapshot.cards:
                if card.video is video and card.incident.start - 1e-3 <= seconds < card.incident.end:
                    return card
        return video

    @property
    def scope(self) -> str:
        """Say which incidents the heading counts, in words that follow "incidents"."""
        camera, day = self.filters["camera"].value, self.filters["day"].value
        when = {"all": "", "today": " today", "unknown": " of unknown date"}.get(day, f" on {day}")
        return when if camera == "all" else f" from {camera}{when}"

    @property
    def unreviewed_elsewhere(self) -> int:
        states = map(self.snapshot.state, self.snapshot.cards)
        return sum(state == "unreviewed" for state in states) - self.counts["unreviewed"]

    @property
    def timed_cameras(self) -> list[str]:
        """Give those whose footage can be found by the time of day."""
        timed = {video.camera for video in self.videos if video.began}
        return sorted(timed | {tile.name for tile in self.tiles})

    @property
    def day_in_view(self) -> str:
        day = _days(self.current)[0] if self.current and not self.tiles else "unknown"
        return date.today().isoformat() if day == "unknown" else day

    def is_open(self, item: Item) -> bool:
        """Tell whether a watch that is alive says that the incident goes on."""
        living = (tile for tile in self.tiles if tile.state not in ("silent", "stopped"))
        return isinstance(item, Card) and any(item.incident.id in tile.status.open_incidents for tile in living)

    def link(self, item: Item | None = None, **changes: object) -> str:
        query: dict[str, object] = dict(self._chosen_filters)
        if self.search:
            query["text"] = self.search.text
        if isinstance(item, Card):
            query["incident"] = item.number
        elif item:
            query["video"] = item.id
        return "?" + urlencode(query | changes, errors="surrogateescape")

    def _excerpts(self, video: Footage, card: Card | None) -> list[Clip]:
        """Without its source, as in a watch's folder, a video is seen through its incidents' excerpts."""
        incidents = [card.incident] if card else []
        if not is_at_hand(video):
            incidents += self._stored_videos[video.id].incidents[:_MOST_BANDS]
        clips: dict[str, Clip] = {}
        for incident in incidents:
            for clip in excerpt_clips(self.snapshot.detections.folder, video, incident):
                clips[clip["src"]] = clip
        return list(clips.values())

    def stage(self) -> OnShow | None:
        if not self.current:
            return None
        video, detections, marked = _video(self.current), self.snapshot.detections, self.snapshot.marked
        card = with_media_in(self.current, detections.folder) if isinstance(self.current, Card) else None
        near = [each for each in self.snapshot.cards if any(span.video is video for span in each.spans)]
        near.sort(key=lambda each: each is not self.current)
        start = _seconds(self.current)[0]
        marks = sorted(marked.by_video.get(video.id, ()), key=lambda mark: abs(mark.start - start))
        return OnShow(
            video=video,
            card=card,
            key=quote(video.id, errors="surrogateescape"),
            playlist=playlist_of(card or video, self._excerpts(video, card), source_clip),
            curve=curve_of(video, bands_of(near[:_MOST_BANDS])[video.id]),
            following=detections.following().get(video.id),
            drawn_marks=[(mark, *percent_of(video, mark.start, mark.last)) for mark in marks[:_MOST_MARKS]],
            listed_marks=sorted(marks[: _MARKS_LISTED if card else _MOST_MARKS], key=lambda mark: mark.start),
            mark_count=len(marks),
            has_outgrown_verdict=card is not None and has_outgrown_verdict(card, marked),
        )
