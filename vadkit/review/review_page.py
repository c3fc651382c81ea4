"""What the review page shows for an address. All its state is in the address, so Back and reloading work."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from vadkit.data.detections.footage import Footage
from vadkit.report.detection_page import Card, bands_of, percent_of, scale_of, strip_of, with_media_in
from vadkit.review.live_folder import Snapshot
from vadkit.review.sources import is_at_hand

_FILTERS = "show", "camera", "day", "state", "order"
_ROWS_A_PAGE, _MOST_BANDS, _MOST_MARKS, _MARKS_LISTED = 50, 200, 500, 8
Item = Card | Footage


def _video(item: Item) -> Footage:
    return item.video if isinstance(item, Card) else item


def _time(item: Item) -> datetime | None:
    return item.time if isinstance(item, Card) else item.began


def _day(item: Item) -> str:
    return time.date().isoformat() if (time := _time(item)) else "unknown"


def _camera(item: Item) -> str:
    return _video(item).camera or "unnamed"


def _in_time(item: Item) -> tuple[float, str, float]:
    return (
        time.timestamp() if (time := _time(item)) else 0,
        _video(item).id,
        item.found.start if isinstance(item, Card) else 0,
    )


class ReviewPage:
    def __init__(self, snapshot: Snapshot, query: Mapping[str, str]) -> None:
        self.snapshot, self.filters = snapshot, {key: query[key] for key in _FILTERS if query.get(key)}
        videos = snapshot.detections.videos
        self.shows_videos = self.filters.get("show") == "videos" or not snapshot.cards
        everything: list[Any] = snapshot.cards
        if self.shows_videos:
            everything = sorted(videos.values(), key=lambda video: -max(video.scores))
        if order := self.filters.get("order"):
            everything = sorted(everything, key=_in_time, reverse=order == "newest")
        self.cameras, self.days = sorted(set(map(_camera, videos.values()))), sorted(set(map(_day, everything)))
        places = [place for place, item in enumerate(everything) if self._passes(item)]
        self.items = [everything[place] for place in places]
        self.current = self._chosen(query) or next(iter(self.items), None)
        # The current one may have left the list, as when it has just been marked.
        here = next((place for place, item in enumerate(everything) if item is self.current), -1)
        before, after = bisect_left(places, here), bisect_right(places, here)
        self.previous = self.items[before - 1] if before else None
        self.next = self.items[after] if after < len(places) else None
        self.first_row = max(0, min(before, len(places) - 1)) // _ROWS_A_PAGE * _ROWS_A_PAGE
        self.rows, self.rows_a_page = self.items[self.first_row :][:_ROWS_A_PAGE], _ROWS_A_PAGE

    def _passes(self, item: Item) -> bool:
        camera, day, state = map(self.filters.get, ("camera", "day", "state"))
        is_in_state = not state or not isinstance(item, Card) or self.state(item) == state
        return is_in_state and (not camera or _camera(item) == camera) and (not day or _day(item) == day)

    def _chosen(self, query: Mapping[str, str]) -> Item | None:
        """A link from before another detection leads to the video, or else to the top of the list."""
        video = self.snapshot.detections.videos.get(query.get("video", ""))
        with suppress(KeyError, ValueError):
            return self.snapshot.card(query["video"], float(query["start"]))
        return video

    def state(self, card: Card) -> str:
        return self.snapshot.states[card.rank - 1]

    def link(self, item: Item) -> str:
        start = {"start": round(item.found.start, 3)} if isinstance(item, Card) else {}
        return "?" + urlencode({**self.filters, "video": _video(item).id, **start}, errors="surrogateescape")

    def stage(self) -> dict[str, Any]:
        """Give what the player and the curve need."""
        assert self.current
        video, detections = _video(self.current), self.snapshot.detections
        card = with_media_in(self.current, detections.folder) if isinstance(self.current, Card) else None
        near = [each for each in self.snapshot.cards if each.video.id in (video.id, video.continues)]
        near = sorted(near, key=lambda each: each is not self.current)[:_MOST_BANDS]
        bands = bands_of(near, following := detections.following())[video.id]
        start = card.found.start if card else 0
        marks = sorted(self.snapshot.marked.by_video.get(video.id, ()), key=lambda mark: abs(mark.start - start))
        return {
            "video": video,
            "card": card,
            "key": quote(video.id, errors="surrogateescape"),
            "strip": strip_of(video, bands, scale_of([video])),
            "has_source": is_at_hand(video),
            "following": following.get(video.id),
            "marks": [(mark, *percent_of(video, mark.start, mark.last)) for mark in marks[:_MOST_MARKS]],
            "listed": sorted(marks[:_MARKS_LISTED] if card else marks[:_MOST_MARKS], key=lambda mark: mark.start),
            "mark_count": len(marks),
        }
